//! A receipt as both products see it: the answer to the submit, or the network's word after it.

use axum::body::Bytes;
use proto::events::{Cause, State};
use proto::records::{Ending, Message};
use smpp::Status;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum News {
    /// The supplier has it.
    Taken,
    /// It ended before a supplier had all of it. With the supplier's status, if one refused it.
    NeverTaken(Option<Status>),
    UnderWay,
    /// It ended after it was taken.
    Ended(State),
}

impl News {
    pub fn of(ending: &Ending) -> Self {
        match (ending.is_intermediate(), ending.state(), ending.cause()) {
            (true, State::Sent, _) => Self::Taken,
            (true, ..) => Self::UnderWay,
            (_, state, Cause::None | Cause::Network | Cause::NoReceipt) => Self::Ended(state),
            _ => Self::NeverTaken(status(&ending.peer_error)),
        }
    }
}

fn status(peer_error: &[u8]) -> Option<Status> {
    let digits = str::from_utf8(peer_error).ok()?.strip_prefix("0x")?;
    u32::from_str_radix(digits, 16).ok().map(Status)
}

/// The `err:` of the supplier's receipt, or nothing.
pub fn network_error(ending: &Ending) -> &[u8] {
    match ending.cause() {
        // Where the state had no meaning, it stands before the code.
        Cause::Network => ending.peer_error.rsplit(|byte| *byte == b':').next().unwrap_or_default(),
        _ => b"",
    }
}

/// Receivers require a name, even for a message that was never routed.
pub fn supplier(message: &Message) -> &str {
    if message.supplier.is_empty() { "none" } else { &message.supplier }
}

/// The parts' bytes, joined.
pub fn body(message: &Message) -> Bytes {
    message.contents.iter().flat_map(|content| &content.body).copied().collect()
}

/// `YYMMDDhhmm`, and then the seconds, in UTC.
pub fn digits(time_ms: u64) -> String {
    String::from_utf8_lossy(&smpp::time::utc(time_ms)[..12]).into_owned()
}
