//! What the supplier, the customer and the bench share for running plain logic on tokio.

use std::future::poll_fn;
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::{Context, Poll, Waker};

use smpp::{Session, Socket};
use tokio::sync::Notify;
use tokio::task::{JoinSet, unconstrained};
use tokio_util::task::AbortOnDropHandle;

/// State that a task of its own keeps moving.
pub trait Drive: Send + 'static {
    /// Does the work that is ready, and arranges to be woken for more.
    fn turn(&mut self, cx: &mut Context<'_>);
}

/// A handle on such state. Dropping it ends the task, and with it any connections, abruptly.
pub struct Driven<S> {
    shared: Arc<Shared<S>>,
    _task: AbortOnDropHandle<()>,
}

struct Shared<S> {
    state: Mutex<(S, Waker)>,
    turned: Notify,
}

impl<S> Shared<S> {
    fn lock(&self) -> MutexGuard<'_, (S, Waker)> {
        self.state.lock().expect("the simulator's task panicked")
    }
}

impl<S: Drive> Driven<S> {
    pub fn spawn(state: S) -> Self {
        let state = Mutex::new((state, Waker::noop().clone()));
        let shared = Arc::new(Shared { state, turned: Notify::new() });
        let own = Arc::clone(&shared);
        // Tokio's budget would end each turn at the same sockets, and starve those after them.
        let task = tokio::spawn(unconstrained(poll_fn(move |cx| {
            // Told first, so that after a panic the waiters meet the poisoned lock and do not hang.
            let (state, waker) = &mut *own.lock();
            own.turned.notify_waiters();
            waker.clone_from(cx.waker());
            state.turn(cx);
            Poll::Pending
        })));
        Self { shared, _task: AbortOnDropHandle::new(task) }
    }

    pub fn read<R>(&self, read: impl FnOnce(&S) -> R) -> R {
        read(&self.shared.lock().0)
    }

    /// Changes the state and has the task act on it.
    pub fn update<R>(&self, change: impl FnOnce(&mut S) -> R) -> R {
        let (state, waker) = &mut *self.shared.lock();
        waker.wake_by_ref();
        change(state)
    }

    /// Tries after each turn until `attempt` gives a value, and has the task act on any change.
    pub async fn wait<R>(&self, mut attempt: impl FnMut(&mut S) -> Option<R>) -> R {
        loop {
            let turned = {
                let (state, waker) = &mut *self.shared.lock();
                if let Some(value) = attempt(state) {
                    waker.wake_by_ref();
                    return value;
                }
                self.shared.turned.notified()
            };
            turned.await;
        }
    }
}

/// Connections that are writing their last bytes.
#[derive(Default)]
pub struct Closing(JoinSet<()>);

impl Closing {
    pub fn add<T: Send + 'static>(&mut self, socket: Socket, mut session: Session<T>) {
        self.0.spawn(async move { socket.close(&mut session).await });
    }

    pub fn reap(&mut self, cx: &mut Context<'_>) {
        while let Poll::Ready(Some(_)) = self.0.poll_join_next(cx) {}
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
