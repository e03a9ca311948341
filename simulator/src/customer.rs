//! A small SMPP client.

use std::collections::VecDeque;
use std::io;
use std::sync::atomic::{AtomicU8, Ordering};
use std::task::Context;
use std::time::Instant;

use bytes::Bytes;
use smpp::receipt::{self, Receipt};
use smpp::{
    Alarm, Answer, Bind, CloseReason, Event, Request, Session, SessionConfig, Sm, Socket, Status,
};
use tokio::net::{TcpStream, ToSocketAddrs};
use tokio::sync::oneshot;

use crate::shell::{Closing, Drive, Driven};
use crate::text;

const WINDOW: usize = 256;

/// Beyond this many deliveries that nobody has taken, the gateway is told to try later.
const INBOX_CAP: usize = 100_000;

#[derive(Debug, thiserror::Error)]
pub enum CustomerError {
    #[error("cannot connect: {0}")]
    Connect(io::Error),
    /// The session is over. A refused bind ends this way too.
    #[error("{0}")]
    Closed(CloseReason),
    #[error("refused with {0}")]
    Refused(Status),
    #[error("no answer came, so the message may or may not have been accepted")]
    Unanswered,
    #[error(transparent)]
    TooLong(#[from] sms::TooLong),
    #[error("cannot read what the gateway delivered: {}", text::Shown(.0))]
    Unreadable(Box<Sm>),
}

/// A whole text from a handset.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Text {
    pub text: String,
    /// In the order of the text.
    pub parts: Vec<Sm>,
}

/// One bind to a gateway, kept alive by a task of its own. Dropping it cuts the connection.
///
/// A delivery is acknowledged only when a `next_` method takes it, so the gateway keeps whatever
/// is never taken. Those methods wait with no limit.
pub struct Customer {
    client: Driven<Client>,
    reference: AtomicU8,
}

type Tag = oneshot::Sender<Answer>;

struct Client {
    link: Result<(Socket, Session<Tag>), CloseReason>,
    bound: bool,
    leaving: bool,
    inbox: VecDeque<(Request, Sm)>,
    /// Acknowledged while looking for another kind of delivery.
    passed_over: VecDeque<Sm>,
    closing: Closing,
    alarm: Alarm,
}

impl Drive for Client {
    fn turn(&mut self, cx: &mut Context<'_>) {
        if let Some(reason) = self.exchange(cx)
            && let Ok((socket, session)) = std::mem::replace(&mut self.link, Err(reason))
        {
            self.closing.add(socket, session);
        }
        self.closing.reap(cx);
    }
}

impl Client {
    fn exchange(&mut self, cx: &mut Context<'_>) -> Option<CloseReason> {
        let (socket, session) = self.link.as_mut().ok()?;
        socket.read(cx, session);
        while let Some(event) = session.poll_event(Instant::now()) {
            match event {
                Event::Bound => self.bound = true,
                Event::Message { request, sm } => {
                    if self.leaving || self.inbox.len() + self.passed_over.len() >= INBOX_CAP {
                        session.respond(request, Err(Status::TRY_LATER));
                    } else {
                        self.inbox.push_back((request, sm));
                    }
                }
                // A caller that has stopped waiting no longer wants the answer.
                Event::Answered { tag, answer } => _ = tag.send(answer),
                Event::Closed(reason) => return Some(reason),
                _ => unreachable!("a client that only sends messages has no other events"),
            }
        }
        // Either side is ending the session, which would otherwise wait for these.
        if !session.is_bound() {
            for (request, _) in self.inbox.drain(..) {
                session.respond(request, Err(Status::TRY_LATER));
            }
        }
        socket.write(cx, session);
        self.alarm.set(cx, session.poll_timeout());
        None
    }

    fn respond(&mut self, request: Request, outcome: Result<(), Status>) {
        if let Ok((_, session)) = &mut self.link {
            session.respond(request, outcome.map(|()| &b""[..]));
        }
    }

    fn take(&mut self, wanted: impl Fn(&Sm) -> bool) -> Option<Sm> {
        if let Some(index) = self.passed_over.iter().position(&wanted) {
            return self.passed_over.remove(index);
        }
        let index = self.inbox.iter().position(|(_, sm)| wanted(sm));
        // What stands in front must be acknowledged too, or it could fill the gateway's window.
        for _ in 0..index.map_or(self.inbox.len(), |index| index + 1) {
            let (request, sm) = self.inbox.pop_front()?;
            self.respond(request, Ok(()));
            self.passed_over.push_back(sm);
        }
        index.and_then(|_| self.passed_over.pop_back())
    }

    fn ended<R>(&self) -> Option<Result<R, CustomerError>> {
        self.link.as_ref().err().map(|&reason| Err(CustomerError::Closed(reason)))
    }
}

impl Customer {
    pub async fn bind(gateway: impl ToSocketAddrs, bind: Bind) -> Result<Self, CustomerError> {
        let config = SessionConfig { window: WINDOW, ..SessionConfig::default() };
        let stream = tokio::time::timeout(config.bind_timeout, TcpStream::connect(gateway))
            .await
            .unwrap_or_else(|elapsed| Err(elapsed.into()))
            .map_err(CustomerError::Connect)?;
        let client = Driven::spawn(Client {
            link: Ok((Socket::new(stream), Session::client(config, bind, Instant::now()))),
            bound: false,
            leaving: false,
            inbox: VecDeque::new(),
            passed_over: VecDeque::new(),
            closing: Closing::default(),
            alarm: Alarm::default(),
        });
        client.wait(|client| if client.bound { Some(Ok(())) } else { client.ended() }).await?;
        Ok(Self { client, reference: AtomicU8::new(fastrand::u8(..)) })
    }

    /// Submits one PDU as it is, and returns its id.
    pub async fn submit(&self, sm: &Sm) -> Result<Bytes, CustomerError> {
        id(self.start_submit(sm).await?).await
    }

    /// Submits these without waiting between them, and returns what became of each.
    pub async fn submit_all(&self, parts: &[Sm]) -> Vec<Result<Bytes, CustomerError>> {
        let mut answers = Vec::with_capacity(parts.len());
        for sm in parts {
            answers.push(self.start_submit(sm).await);
        }
        let mut ids = Vec::with_capacity(parts.len());
        for answer in answers {
            ids.push(async { id(answer?).await }.await);
        }
        ids
    }

    /// The parts of a text under a fresh reference, each asking for a receipt.
    pub fn compose(&self, from: &str, to: &str, text: &str) -> Result<Vec<Sm>, sms::TooLong> {
        let mut parts =
            text::compose(from, to, text, self.reference.fetch_add(1, Ordering::Relaxed))?;
        parts.iter_mut().for_each(|sm| sm.registered_delivery = 1);
        Ok(parts)
    }

    /// Submits a text, asking for receipts, and returns the id of each part.
    pub async fn submit_text(
        &self,
        from: &str,
        to: &str,
        text: &str,
    ) -> Result<Vec<Bytes>, CustomerError> {
        self.submit_all(&self.compose(from, to, text)?).await.into_iter().collect()
    }

    async fn start_submit(&self, sm: &Sm) -> Result<oneshot::Receiver<Answer>, CustomerError> {
        let attempt = |client: &mut Client| {
            let Ok((_, session)) = &mut client.link else { return client.ended() };
            if !session.bind_kind().is_some_and(|kind| kind.can_send()) {
                return Some(Err(CustomerError::Refused(Status::INVALID_BIND_STATE)));
            }
            (session.room() > 0).then(|| {
                let (tag, answer) = oneshot::channel();
                session.send(Instant::now(), sm, tag);
                Ok(answer)
            })
        };
        self.client.wait(attempt).await
    }

    /// The next deliver_sm, not yet answered. The caller may [`respond`](Self::respond), or not.
    pub async fn receive(&self) -> Result<(Request, Sm), CustomerError> {
        self.client.wait(|client| client.inbox.pop_front().map(Ok).or_else(|| client.ended())).await
    }

    pub fn respond(&self, request: Request, outcome: Result<(), Status>) {
        self.client.update(|client| client.respond(request, outcome));
    }

    /// The next deliver_sm of any kind.
    pub async fn next_delivery(&self) -> Result<Sm, CustomerError> {
        self.next(|_| true).await
    }

    /// The next receipt, final or not. MOs that come first are acknowledged and kept.
    pub async fn next_receipt(&self) -> Result<Receipt, CustomerError> {
        let sm = self.next(receipt::is_receipt).await?;
        Receipt::parse(&sm).ok_or_else(|| CustomerError::Unreadable(Box::new(sm)))
    }

    /// The next part of an MO. Receipts that come first are acknowledged and kept.
    pub async fn next_mo(&self) -> Result<Sm, CustomerError> {
        self.next(|sm| !receipt::is_receipt(sm)).await
    }

    /// The next MO, once all its parts are here.
    pub async fn next_text(&self) -> Result<Text, CustomerError> {
        let place = |sm: &Sm| text::open(sm).ok()?.0;
        let first = self.next_mo().await?;
        let mut parts = Vec::new();
        if let Some(concat) = place(&first) {
            for index in (1..=concat.total).filter(|&index| index != concat.index) {
                let wanted = Some(sms::Concat { index, ..concat });
                parts.push(self.next(|sm| sm.source == first.source && place(sm) == wanted).await?);
            }
        }
        parts.insert(place(&first).map_or(0, |concat| usize::from(concat.index) - 1), first);
        match text::read(&parts) {
            Some(text) => Ok(Text { text, parts }),
            None => Err(CustomerError::Unreadable(Box::new(parts.swap_remove(0)))),
        }
    }

    async fn next(&self, wanted: impl Fn(&Sm) -> bool) -> Result<Sm, CustomerError> {
        loop {
            // `take` may acknowledge without finding anything, and only `update` sends that.
            if let Some(sm) = self.client.update(|client| client.take(&wanted)) {
                return Ok(sm);
            }
            let arrived = |client: &mut Client| match client.inbox.is_empty() {
                true => client.ended(),
                false => Some(Ok(())),
            };
            self.client.wait(arrived).await?;
        }
    }

    /// Waits until the session ends, and says why it did.
    pub async fn closed(&self) -> CloseReason {
        let closed = |client: &mut Client| client.link.as_ref().err().copied();
        self.client.wait(|client| closed(client).filter(|_| client.closing.is_empty())).await
    }

    /// Ends the session in good order. Deliveries not taken are answered with "try later".
    pub async fn unbind(self) -> Result<(), CustomerError> {
        self.client.update(|client| {
            client.leaving = true;
            if let Ok((_, session)) = &mut client.link {
                session.unbind(Instant::now());
            }
        });
        match self.closed().await {
            CloseReason::Unbound => Ok(()),
            reason => Err(CustomerError::Closed(reason)),
        }
    }
}

async fn id(answer: oneshot::Receiver<Answer>) -> Result<Bytes, CustomerError> {
    match answer.await {
        Ok(Answer::Accepted { message_id }) => Ok(message_id),
        Ok(Answer::Refused(status)) => Err(CustomerError::Refused(status)),
        Ok(Answer::Unanswered) | Err(_) => Err(CustomerError::Unanswered),
    }
}

#[cfg(test)]
mod tests {
    use smpp::BindKind;

    use super::*;
    use crate::{Supplier, SupplierOptions};

    async fn bind(supplier: &Supplier, kind: BindKind) -> Result<Customer, CustomerError> {
        Customer::bind(supplier.local_addr(), Bind::new(kind, "acme", "pw")).await
    }

    #[tokio::test]
    async fn a_long_text_goes_out_and_its_receipts_come_to_another_bind() {
        let supplier = Supplier::start(SupplierOptions::any_port()).await.unwrap();
        let transmitter = bind(&supplier, BindKind::Transmitter).await.unwrap();
        let text = "Привет! ".repeat(20);
        let ids = transmitter.submit_text("Acme", "+447700900123", &text).await.unwrap();
        transmitter.unbind().await.unwrap();
        assert_eq!(text::read(supplier.submits().iter().map(|submit| &submit.sm)), Some(text));

        let receiver = bind(&supplier, BindKind::Receiver).await.unwrap();
        assert_eq!(ids.len(), 3);
        for id in ids {
            assert_eq!(receiver.next_receipt().await.unwrap().id, id);
        }
        assert_eq!(supplier.wait_until(|totals| totals.held == 0).await.receipts_acknowledged, 3);
        supplier.stop().await;
        assert_eq!(receiver.closed().await, CloseReason::Unbound);
    }

    #[tokio::test]
    async fn a_receipt_is_found_behind_more_mos_than_a_window_holds() {
        let supplier = Supplier::start(SupplierOptions::any_port()).await.unwrap();
        let text = "long ".repeat(50);
        for _ in 0..600 {
            assert_eq!(supplier.send_mo("447700900123", "70123", &text), Ok(2));
        }
        let customer = bind(&supplier, BindKind::Transceiver).await.unwrap();
        let ids = customer.submit_text("Acme", "447700900123", "Hi").await.unwrap();
        assert_eq!(customer.next_receipt().await.unwrap().id, ids[0]);
        assert_eq!(customer.next_text().await.unwrap().text, text);
    }

    #[tokio::test]
    async fn what_is_never_taken_stays_with_the_sender() {
        let supplier = Supplier::start(SupplierOptions::any_port()).await.unwrap();
        supplier.send_mo("447700900123", "70123", "STOP").unwrap();
        bind(&supplier, BindKind::Receiver).await.unwrap().unbind().await.unwrap();
        let customer = bind(&supplier, BindKind::Receiver).await.unwrap();
        assert_eq!(customer.next_text().await.unwrap().text, "STOP");
    }

    #[tokio::test]
    async fn refusals_and_a_dropped_connection_are_told_apart() {
        let supplier = Supplier::start(SupplierOptions::any_port()).await.unwrap();
        let customer = bind(&supplier, BindKind::Transceiver).await.unwrap();
        supplier.script([Status::THROTTLED]);
        let sm = Sm::default();
        assert!(matches!(
            customer.submit(&sm).await,
            Err(CustomerError::Refused(Status::THROTTLED))
        ));

        supplier.adjust(|behaviour| behaviour.response_delay = std::time::Duration::MAX);
        let (answer, ()) = tokio::join!(customer.submit(&sm), async {
            supplier.wait_until(|totals| totals.accepted == 1).await;
            supplier.drop_binds();
        });
        assert!(matches!(answer, Err(CustomerError::Unanswered)));

        supplier.adjust(|behaviour| behaviour.password = Some("other".into()));
        let refused = CloseReason::BindRefused(Status::INVALID_PASSWORD);
        let outcome = bind(&supplier, BindKind::Transceiver).await;
        assert!(matches!(outcome, Err(CustomerError::Closed(reason)) if reason == refused));
    }
}
