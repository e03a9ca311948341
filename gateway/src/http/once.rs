//! Submits a request that has an `Idempotency-Key`, by way of the stage that remembers such keys.

use std::future::poll_fn;
use std::time::Duration;

use aws_lc_rs::digest::{SHA256, digest};
use axum::body::Bytes;
use edge::Now;
use prost::Message;
use proto::records::{KeyedAnswer, KeyedRequest};
use proto::topics::REQUESTS;
use stream::{Address, Outgoing, Signal};
use tokio::time::timeout;
use web::Problem;

use super::submit::Prepared;
use super::{Api, Caller, Rejection, Submission};
use crate::credit::Hold;

/// A request is one record, and Kafka takes a million bytes.
pub const LARGEST_KEYED: usize = 900_000;
/// Less than clients wait, so that they hear why they should ask again.
const PATIENCE: Duration = Duration::from_secs(8);

pub struct Key {
    /// The customer's name, a NUL, and the key as it was given.
    name: Bytes,
    /// Of what the request asks for.
    digest: Bytes,
}

pub enum KeyedRejection {
    /// No submission could be made of it.
    Mistaken(Problem),
    Rejected(Rejection),
    /// The key was first used for another request.
    Reused,
    TooLarge,
}

impl Key {
    pub fn new(caller: &Caller, key: &[u8], request: &[u8]) -> Self {
        Self {
            name: [caller.customer.name.as_bytes(), key].join(&0).into(),
            digest: Bytes::copy_from_slice(digest(&SHA256, request).as_ref()),
        }
    }
}

impl Api {
    /// As [`submit`](Self::submit), but all or none are stored, and a repeat gets the first answer.
    pub(super) async fn submit_once(
        &self,
        caller: &Caller,
        key: Key,
        submissions: Result<Vec<Submission>, Problem>,
    ) -> Result<KeyedAnswer, KeyedRejection> {
        let mut request = KeyedRequest { key: key.name, ..KeyedRequest::default() };
        request.answer.digest = key.digest.clone();
        let (hold, refusal) = match self.admit_keyed(caller, submissions).await {
            Ok((Prepared { parts, accepted }, hold)) => {
                request.parts = parts.into_iter().map(|(_, part)| part).collect();
                request.answer.accepted = accepted;
                (hold, None)
            }
            // It may have been accepted before. A record, unlike a note, cannot overtake that one.
            Err(refusal) => (None, Some(refusal)),
        };
        let answer = timeout(PATIENCE, self.exchange(request, hold)).await.ok().flatten();
        let answer = answer.ok_or_else(|| KeyedRejection::Rejected(caller.unavailable()))?;
        match refusal {
            _ if answer.digest != key.digest => Err(KeyedRejection::Reused),
            Some(refusal) if !answer.is_repeat => Err(refusal),
            _ => Ok(answer),
        }
    }

    async fn admit_keyed(
        &self,
        caller: &Caller,
        submissions: Result<Vec<Submission>, Problem>,
    ) -> Result<(Prepared, Option<Hold>), KeyedRejection> {
        let (submissions, now) = (submissions.map_err(KeyedRejection::Mistaken)?, Now::read());
        let prepared = caller.prepare(submissions, &self.accounts.view, now);
        let mut prepared = prepared.map_err(KeyedRejection::Rejected)?;
        if prepared.parts.iter().map(|(_, part)| part.encoded_len()).sum::<usize>() > LARGEST_KEYED
        {
            return Err(KeyedRejection::TooLarge);
        }
        let hold = self.admit(caller, &mut prepared, now.instant).await;
        Ok((prepared, hold.map_err(KeyedRejection::Rejected)?))
    }

    /// Once the request is stored, its stage answers for the credit, which a repeat gets back.
    async fn exchange(
        &self,
        mut request: KeyedRequest,
        mut hold: Option<Hold>,
    ) -> Option<KeyedAnswer> {
        let (mut port, mut out) = (self.node.port(), Outgoing::default());
        Address { node: request.node, port: request.port } = port.address();
        out.store(&REQUESTS, &request.key, &request, 0);
        drop(request);
        port.send(&mut out);
        loop {
            let signal = poll_fn(|cx| port.poll_signal(cx)).await;
            if let Some(hold) = hold.take() {
                hold.settle(!matches!(signal, Signal::Refused(_)));
            }
            match signal {
                Signal::Stored(_) => {}
                Signal::Refused(_) => return None,
                Signal::Note(answer) => return KeyedAnswer::decode(answer).ok(),
            }
        }
    }
}
