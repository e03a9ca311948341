//! Works off one webhook queue. No I/O, and time is passed in.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::{Duration, Instant};

use catalogue::url::Url;
use catalogue::{Catalogue, Customer};
use edge::Now;
use proto::records::{Answer, Answers, Delivery};
use proto::topics::DELIVERIES;
use stream::outbox::{ANNEX, Taker, Ticket};
use stream::{Address, Outgoing, Reach};

use super::breaker::{Breaker, Failure};
use super::queue::{MO_URL, RECEIPT_URL, TAKEN};
use super::style::{self, Notice, Request, Style};
use crate::hush::Hush;

/// How long an endpoint with nothing to do keeps its taker.
const LINGER: Duration = Duration::from_mins(1);
/// A customer's endpoints share this many times its `concurrency` equally.
const SHARES: usize = 4;

/// One try of one delivery.
pub struct Call {
    pub customer: Arc<Customer>,
    pub url: Url,
    /// The URL is from the catalogue, and so may lead anywhere.
    pub is_operators: bool,
    pub is_retry: bool,
    pub style: &'static dyn Style,
    /// Those not yet taken, each with its index.
    pub requests: Vec<(u32, Request)>,
}

pub struct Endpoint {
    pub taker: Taker<Delivery>,
    pub out: Outgoing,
    customer_name: String,
    name: String,
    customer: Option<Arc<Customer>>,
    /// Its share of the customer's connections.
    pub most: usize,
    breaker: Breaker,
    in_flight: usize,
    busy_at: Instant,
    is_stopping: bool,
    hush: Hush<1>,
    /// The log's last word on it is a failure.
    is_blamed: bool,
}

impl Endpoint {
    pub fn new(queue: &str, address: Address, now: Now) -> Self {
        let (customer_name, name) = queue.split_once(ANNEX).unwrap_or((queue, ""));
        let taker = Taker::new(&DELIVERIES, queue, address, Reach::ThisNode, now.instant);
        Self {
            taker: taker.in_step(now.wall),
            out: Outgoing::default(),
            customer_name: customer_name.into(),
            name: name.into(),
            customer: None,
            most: 0,
            breaker: Breaker::new(now.instant),
            in_flight: 0,
            busy_at: now.instant,
            is_stopping: false,
            hush: Hush::default(),
            is_blamed: false,
        }
    }

    /// `endpoints` is how many the customer has on this node, with this one.
    pub fn follow(&mut self, catalogue: &Catalogue, endpoints: usize, now: Now) {
        let customer = catalogue.customer(&self.customer_name);
        if customer.map(Arc::as_ptr) != self.customer.as_ref().map(Arc::as_ptr) {
            // The new settings may be the mend.
            if customer.map(|it| &it.webhook) != self.customer.as_ref().map(|it| &it.webhook) {
                self.breaker = Breaker::new(now.instant);
            }
            self.customer = customer.cloned();
        }
        let concurrency = customer.map_or(1, |it| it.webhook.concurrency);
        self.most = (SHARES * concurrency / endpoints.max(1)).clamp(1, concurrency);
    }

    pub fn stop(&mut self) {
        self.is_stopping = true;
    }

    /// The next call to make, if there is room for one. Each must be [finished](Self::finish).
    pub fn start(&mut self, now: Now) -> Option<(Ticket, Call)> {
        let window = self.window(now.instant);
        self.taker.want(2 * window as u32);
        // Past its tenure, another node may have been given the same deliveries.
        while self.in_flight < window && self.taker.tenure() > Some(now.instant) {
            let (ticket, delivery) = self.taker.take(now.wall)?;
            self.busy_at = now.instant;
            match self.call(&delivery, now) {
                None => self.taker.settle(ticket, &Answers::default()),
                Some(call) if call.requests.is_empty() => {
                    self.taker.settle(ticket, &Answers { answers: vec![answer(0, TAKEN)] });
                }
                Some(call) => {
                    self.in_flight += 1;
                    return Some((ticket, call));
                }
            }
        }
        None
    }

    /// `failure` is that of the request after the `taken` ones.
    pub fn finish(
        &mut self,
        ticket: Ticket,
        call: &Call,
        taken: usize,
        failure: Option<Failure>,
        now: Instant,
    ) {
        (self.in_flight, self.busy_at) = (self.in_flight - 1, now);
        let statuses = std::iter::repeat_n(TAKEN, taken).chain([None]);
        let answers = call.requests.iter().zip(statuses).map(|((at, _), it)| answer(*at, it));
        self.taker.settle(ticket, &Answers { answers: answers.collect() });

        let (customer, origin) = (&self.customer_name, &call.url.origin);
        if let Some(failure) = failure {
            self.breaker.failed(&failure, call.is_retry, now);
            if let Some(skipped) = self.hush.allow(now) {
                tracing::warn!(
                    customer,
                    "customer {customer}: webhook at {origin}: {failure}{skipped}"
                );
                self.is_blamed = true;
            }
        } else {
            self.breaker.succeeded(self.most);
            if std::mem::take(&mut self.is_blamed) {
                tracing::info!(
                    customer,
                    "customer {customer}: webhook at {origin} acknowledges again"
                );
            }
        }
    }

    /// Tells the mailbox what is new. Returns when to look again, or `None` once it has left.
    pub fn flush(&mut self, now: Instant) -> Option<Instant> {
        let resumes_at = self.breaker.resumes_at;
        let is_spare = now >= self.busy_at.max(resumes_at) + LINGER;
        if self.in_flight == 0 && (self.is_stopping || self.taker.is_recalled() || is_spare) {
            self.taker.leave(now, &mut self.out);
            return None;
        }
        self.taker.flush(now, &mut self.out);
        let beat = self.taker.wake_at();
        Some(if resumes_at > now { beat.min(resumes_at) } else { beat })
    }

    fn window(&self, now: Instant) -> usize {
        let is_open = !self.is_stopping && self.customer.is_some();
        if is_open { self.breaker.window(self.most, now) } else { 0 }
    }

    /// The catalogue's URLs are read now, so that a backlog follows a change to them.
    fn call(&self, delivery: &Delivery, now: Now) -> Option<Call> {
        let customer = self.customer.as_ref()?;
        let webhook = &customer.webhook;
        let (url, style) = match self.name.as_str() {
            RECEIPT_URL => (Cow::Borrowed(webhook.receipt_url.as_ref()?), style::of(webhook.style)),
            MO_URL => (Cow::Borrowed(webhook.mo_url.as_ref()?), style::of(webhook.style)),
            _ => {
                let callback = delivery.message.callback.as_ref()?;
                (Cow::Owned(Url::parse(&callback.url).ok()?), style::of_callback(callback.style()))
            }
        };
        let tlv_names = &customer.tlv_names;
        let notice = Notice { delivery, webhook, tlv_names, target: &url.target, now: now.wall };
        let requests = (1..).zip(style.requests(&notice));
        let requests = requests.filter(|(at, _)| !delivery.tries.taken.contains(at)).collect();
        let is_operators = matches!(self.name.as_str(), RECEIPT_URL | MO_URL);
        let (customer, url) = (customer.clone(), url.into_owned());
        let is_retry = delivery.tries.count > 0;
        Some(Call { customer, url, is_operators, is_retry, style, requests })
    }
}

fn answer(index: u32, status: Option<u32>) -> Answer {
    Answer { index, status, ..Answer::default() }
}
