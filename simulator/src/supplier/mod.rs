//! A simulated SMSC for a gateway to bind to.

mod centre;
mod event;
mod mailbox;
mod options;
mod server;
mod smsc;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::task::Context;
use std::time::{Duration, Instant};

use smpp::{Sm, Status};

pub use self::event::{BindId, Event, MessageId, Totals};
pub use self::mailbox::Delivery;
pub use self::options::{Behaviour, ReceiptIds, ReceiptOrder, ReceiptStyle, SupplierOptions};
pub use self::server::ListenError;
pub(crate) use self::server::Server;
pub use self::smsc::{BacklogFull, Smsc};
use crate::shell::{Drive, Driven};
use crate::text;

const SUBMITS_KEPT: usize = 100_000;
const STOP_TIMEOUT: Duration = Duration::from_secs(3);

/// A submit as the supplier saw it.
#[derive(Clone, Debug)]
pub struct Submit {
    pub bind: BindId,
    pub at: Instant,
    pub sm: Sm,
    pub outcome: Result<MessageId, Status>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum MoError {
    #[error(transparent)]
    TooLong(#[from] sms::TooLong),
    #[error(transparent)]
    BacklogFull(#[from] BacklogFull),
}

/// An [`Smsc`] that listens on a task of its own. Dropping it cuts its connections.
pub struct Supplier(Driven<Running>);

type Observer = Box<dyn FnMut(Event<'_>) + Send>;

struct Running {
    server: Server,
    observer: Option<Observer>,
    submits: VecDeque<Submit>,
    mo_reference: u8,
}

impl Drive for Running {
    fn turn(&mut self, cx: &mut Context<'_>) {
        let at = Instant::now();
        self.server.turn(cx, at, |event| match (&mut self.observer, event) {
            (Some(observer), _) => observer(event),
            (None, Event::Submit { bind, sm, outcome }) => {
                if self.submits.len() == SUBMITS_KEPT {
                    self.submits.pop_front();
                }
                self.submits.push_back(Submit { bind, at, sm: sm.clone(), outcome });
            }
            (None, _) => {}
        });
    }
}

impl Supplier {
    /// Starts a supplier that keeps its [`submits`](Self::submits).
    pub async fn start(options: SupplierOptions) -> Result<Self, ListenError> {
        Self::launch(options, None).await
    }

    /// Starts a supplier that keeps no submits, and calls `observer` with each event instead.
    /// The observer must not call back into the supplier.
    pub async fn start_observed(
        options: SupplierOptions,
        observer: impl FnMut(Event<'_>) + Send + 'static,
    ) -> Result<Self, ListenError> {
        Self::launch(options, Some(Box::new(observer))).await
    }

    async fn launch(
        options: SupplierOptions,
        observer: Option<Observer>,
    ) -> Result<Self, ListenError> {
        let server = Server::listen(options).await?;
        let running = Running { server, observer, submits: VecDeque::new(), mo_reference: 0 };
        Ok(Self(Driven::spawn(running)))
    }

    pub fn local_addr(&self) -> SocketAddr {
        self.0.read(|running| running.server.address)
    }

    pub fn totals(&self) -> Totals {
        self.0.read(|running| running.server.smsc.totals())
    }

    /// The latest 100,000 submits, accepted or not, oldest first.
    pub fn submits(&self) -> Vec<Submit> {
        self.0.read(|running| running.submits.iter().cloned().collect())
    }

    /// Waits, with no limit, until the totals meet a condition.
    pub async fn wait_until(&self, mut condition: impl FnMut(&Totals) -> bool) -> Totals {
        self.0.wait(|running| Some(running.server.smsc.totals()).filter(&mut condition)).await
    }

    pub fn adjust(&self, change: impl FnOnce(&mut Behaviour)) {
        self.0.update(|running| change(running.server.smsc.behaviour()));
    }

    /// Answers the next submits with these statuses, in order. `Status::OK` accepts.
    pub fn script(&self, statuses: impl IntoIterator<Item = Status>) {
        self.0.update(|running| running.server.smsc.script(statuses));
    }

    /// Sends a text from a handset, in as many parts as it needs, and returns how many.
    pub fn send_mo(&self, from: &str, to: &str, text: &str) -> Result<usize, MoError> {
        self.0.update(|running| {
            running.mo_reference = running.mo_reference.wrapping_add(1);
            let parts = text::compose(from, to, text, running.mo_reference)?;
            let count = parts.len();
            running.server.smsc.deliver(parts)?;
            Ok(count)
        })
    }

    /// Sends any deliver_sm as it is, and again until it is acknowledged. It counts as an MO.
    pub fn deliver(&self, sm: Sm) -> Result<(), BacklogFull> {
        self.0.update(|running| running.server.smsc.deliver(vec![sm]))
    }

    /// Cuts every connection without an unbind, and goes on listening.
    pub fn drop_binds(&self) {
        self.0.update(|running| running.server.smsc.drop_binds());
    }

    /// Stops listening and unbinds. A peer that takes over three seconds is cut off.
    pub async fn stop(self) -> Totals {
        self.0.update(|running| running.server.stop(Instant::now()));
        let idle = self.0.wait(|running| running.server.is_idle().then_some(()));
        let _ = tokio::time::timeout(STOP_TIMEOUT, idle).await;
        self.totals()
    }
}
