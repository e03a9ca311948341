//! A socket among many on one task, which costs nothing on a turn that another socket caused.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Wake, Waker};

use smpp::{Session, Socket};
use tokio::net::TcpStream;

pub struct Wire {
    socket: Socket,
    bell: Arc<Bell>,
    /// Rings the bell.
    waker: Waker,
    was_rung: bool,
}

struct Bell {
    is_rung: AtomicBool,
    task: Waker,
}

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.is_rung.store(true, Ordering::Release);
        self.task.wake_by_ref();
    }
}

impl Wire {
    /// It must stay on the task of `cx`, and be read on this turn.
    pub fn new(stream: TcpStream, cx: &Context<'_>) -> Self {
        let bell = Arc::new(Bell { is_rung: AtomicBool::new(true), task: cx.waker().clone() });
        Self { socket: Socket::new(stream), waker: Arc::clone(&bell).into(), bell, was_rung: false }
    }

    pub fn read<T>(&mut self, session: &mut Session<T>) {
        self.was_rung = self.bell.is_rung.swap(false, Ordering::Acquire);
        let cx = &mut Context::from_waker(&self.waker);
        // The second look nearly always finds nothing, and so saves the task a turn.
        if self.was_rung && self.socket.poll_read(cx, session).is_ready() {
            self.socket.read(cx, session);
        }
    }

    pub fn write<T>(&mut self, session: &mut Session<T>) {
        if self.was_rung || !session.output().is_empty() {
            self.socket.write(&mut Context::from_waker(&self.waker), session);
        }
    }

    pub fn into_socket(self) -> Socket {
        self.socket
    }
}
