//! The bench's customer over HTTP. It shares two cores with the gateway, so it speaks just enough
//! HTTP/1.1 for that gateway, straight on its sockets.

mod poster;
mod webhook;
mod wire;

pub use poster::{Poster, Requests};
pub use webhook::Webhook;
