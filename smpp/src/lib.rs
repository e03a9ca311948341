//! SMPP 3.4 as peers really speak it.
//!
//! [`Session`] is the protocol for both ends of a connection. It does no I/O and takes the time
//! as an argument; [`Socket`] moves its bytes over tokio. [`receipt`] and [`time`] read and write
//! the two formats that travel inside a message. A [`Tap`] sees the frames, and [`describe`] puts
//! them in words.
//!
//! No input from a peer causes a panic, and every message sent gets exactly one [`Answer`].
//! replace_sm, submit_multi, outbind and the broadcast commands are refused as unsupported.

mod alarm;
mod bind;
mod codec;
pub mod describe;
mod query;
pub mod receipt;
mod session;
mod sm;
mod socket;
mod status;
pub mod time;

pub use alarm::Alarm;
pub use bind::{Bind, BindKind, VERSION_3_4};
pub use query::{Cancel, Query, QueryReport};
pub use session::{
    Answer, CloseReason, Dialect, Event, Fault, Request, Session, SessionConfig, Tap, Way,
};
pub use sm::{Address, Sm, Tlv};
pub use socket::Socket;
pub use status::Status;
