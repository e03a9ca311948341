//! Reads a request's body within bounds of size, time and memory.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Bytes, HttpBody};
use axum::http::StatusCode;
use tokio::time::timeout;

use super::budget::{Budget, Share};
use super::{Api, Caller};

const DEADLINE: Duration = Duration::from_secs(30);

/// Keep it until the request is answered: it counts against the memory that requests may take.
pub struct Body {
    pub bytes: Bytes,
    _share: Share,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BodyFault {
    #[error("the body has more than {0} bytes")]
    TooLarge(usize),
    #[error("the body did not arrive within {} seconds", DEADLINE.as_secs())]
    TooSlow,
    #[error("the body was cut short, or its chunks are malformed")]
    Broken,
    #[error("too many large requests are under way; try again")]
    NoRoom,
}

impl BodyFault {
    pub fn status(self) -> StatusCode {
        match self {
            Self::TooLarge(_) => StatusCode::PAYLOAD_TOO_LARGE,
            Self::TooSlow => StatusCode::REQUEST_TIMEOUT,
            Self::Broken => StatusCode::BAD_REQUEST,
            Self::NoRoom => StatusCode::TOO_MANY_REQUESTS,
        }
    }
}

impl Api {
    /// A body that announces more than `limit` bytes is refused unread. Bodies that must be read
    /// to find their caller share one customer's room.
    pub async fn read_body(
        &self,
        caller: Option<&Caller>,
        body: axum::body::Body,
        limit: usize,
    ) -> Result<Body, BodyFault> {
        let most = body.size_hint().exact().unwrap_or(limit as u64);
        if most > limit as u64 {
            return Err(BodyFault::TooLarge(limit));
        }
        let customer = caller.map_or("", |caller| &caller.customer.name);
        let gathering = gather(body, most as usize, &self.budget, customer);
        timeout(DEADLINE, gathering).await.or(Err(BodyFault::TooSlow))?
    }
}

/// Room is taken as the bytes come: many clients state no length, and a stranger may state any.
async fn gather(
    mut body: axum::body::Body,
    most: usize,
    budget: &Arc<Budget>,
    customer: &str,
) -> Result<Body, BodyFault> {
    let take = |bytes| budget.take(customer, bytes).ok_or(BodyFault::NoRoom);
    let (mut gathered, mut share) = (Vec::new(), take(0)?);
    while let Some(frame) = poll_fn(|cx| Pin::new(&mut body).poll_frame(cx)).await {
        let Ok(piece) = frame.or(Err(BodyFault::Broken))?.into_data() else { continue };
        let size = gathered.len() + piece.len();
        if size > most {
            return Err(BodyFault::TooLarge(most));
        }
        // A body that comes in one piece is not copied.
        if gathered.is_empty() && body.is_end_stream() {
            return Ok(Body { bytes: piece, _share: take(size)? });
        }
        if size > gathered.capacity() {
            let room = size.next_power_of_two().min(most);
            drop(share);
            share = take(room)?;
            gathered.reserve_exact(room - gathered.len());
        }
        gathered.extend_from_slice(&piece);
    }
    Ok(Body { bytes: gathered.into(), _share: share })
}

#[cfg(test)]
mod tests {
    use futures_util::{FutureExt, StreamExt, stream};

    use super::*;

    const MOST: usize = 4 << 20;

    /// How many of `count` bodies of unstated length are still read, once each has sent `pieces`.
    fn still_read(count: usize, pieces: &[usize]) -> usize {
        let budget = Arc::<Budget>::default();
        let mut bodies = Vec::from_iter((0..count).map(|_| {
            let pieces = Vec::from_iter(pieces.iter().map(|size| Ok(vec![b' '; *size])));
            let stalled = stream::iter(pieces).chain(stream::pending::<std::io::Result<_>>());
            Box::pin(gather(axum::body::Body::from_stream(stalled), MOST, &budget, "acme"))
        }));
        bodies.iter_mut().map(|it| it.now_or_never()).filter(Option::is_none).count()
    }

    #[test]
    fn a_body_counts_for_what_has_come_and_not_for_what_may() {
        assert_eq!(still_read(500, &[]), 500);
        assert_eq!(still_read(500, &[100, 100]), 500);
        assert_eq!(still_read(40, &[100, 1 << 19, 1 << 18]), 32);
    }
}
