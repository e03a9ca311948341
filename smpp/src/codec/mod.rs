//! Bytes to PDUs and back.
//!
//! rusmpp reads and writes the mandatory fields of messages and binds. Frames are cut here, so a
//! bad PDU cannot spill into the next, and TLVs stay raw. Fields that rusmpp refuses but real
//! peers use, such as long passwords and non-ASCII senders, take a lenient path.

pub mod decode;
pub mod encode;
#[cfg(test)]
mod tests;

use std::fmt;

use bytes::Buf;

use crate::{BindKind, Status};

pub const HEADER_LEN: usize = 16;

/// Room for the largest message_payload and everything around it.
pub const MAX_FRAME_LEN: usize = 70 * 1024;

/// A command_id.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Command(pub u32);

macro_rules! commands {
    ($($constant:ident = $id:literal,)*) => {
        impl Command {
            $(pub const $constant: Self = Self($id);)*

            fn name(self) -> Option<&'static str> {
                match self {
                    $(Self::$constant => Some(stringify!($constant)),)*
                    _ => None,
                }
            }
        }
    };
}

commands! {
    BIND_RECEIVER = 0x001,
    BIND_TRANSMITTER = 0x002,
    QUERY_SM = 0x003,
    SUBMIT_SM = 0x004,
    DELIVER_SM = 0x005,
    UNBIND = 0x006,
    REPLACE_SM = 0x007,
    CANCEL_SM = 0x008,
    BIND_TRANSCEIVER = 0x009,
    OUTBIND = 0x00B,
    ENQUIRE_LINK = 0x015,
    SUBMIT_MULTI = 0x021,
    ALERT_NOTIFICATION = 0x102,
    DATA_SM = 0x103,
    BROADCAST_SM = 0x111,
    QUERY_BROADCAST_SM = 0x112,
    CANCEL_BROADCAST_SM = 0x113,
    GENERIC_NACK = 0x8000_0000,
}

impl fmt::Display for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.name(), self.request().name()) {
            (Some(name), _) => f.write_str(&name.to_ascii_lowercase()),
            (None, Some(request)) => write!(f, "{}_resp", request.to_ascii_lowercase()),
            (None, None) => write!(f, "command_{:#010x}", self.0),
        }
    }
}

impl Command {
    const RESPONSE_BIT: u32 = Self::GENERIC_NACK.0;

    pub fn bind(kind: BindKind) -> Self {
        match kind {
            BindKind::Transmitter => Self::BIND_TRANSMITTER,
            BindKind::Receiver => Self::BIND_RECEIVER,
            BindKind::Transceiver => Self::BIND_TRANSCEIVER,
        }
    }

    pub fn bind_kind(self) -> Option<BindKind> {
        match self {
            Self::BIND_TRANSMITTER => Some(BindKind::Transmitter),
            Self::BIND_RECEIVER => Some(BindKind::Receiver),
            Self::BIND_TRANSCEIVER => Some(BindKind::Transceiver),
            _ => None,
        }
    }

    pub fn is_message(self) -> bool {
        matches!(self, Self::SUBMIT_SM | Self::DELIVER_SM | Self::DATA_SM)
    }

    /// Whether this response can end that request. Peers mix up the responses to messages.
    pub fn answers(self, request: Self) -> bool {
        self == Self::GENERIC_NACK
            || self == request.response()
            || self.request().is_message() && request.is_message()
    }

    pub fn is_response(self) -> bool {
        self.0 & Self::RESPONSE_BIT != 0
    }

    pub fn response(self) -> Self {
        Self(self.0 | Self::RESPONSE_BIT)
    }

    pub fn request(self) -> Self {
        Self(self.0 & !Self::RESPONSE_BIT)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    pub command: Command,
    pub status: Status,
    pub sequence: u32,
}

/// What stands at the front of a byte stream.
pub enum Frame<'a> {
    Whole(Header, &'a [u8]),
    Partial,
    /// An impossible command_length. Nothing says where the next PDU starts.
    Bad(u32),
}

pub fn frame(input: &[u8]) -> Frame<'_> {
    frame_up_to(MAX_FRAME_LEN, input)
}

pub fn frame_up_to(max_len: usize, input: &[u8]) -> Frame<'_> {
    let Some(&length) = input.first_chunk() else { return Frame::Partial };
    let length = u32::from_be_bytes(length);
    if !(HEADER_LEN..=max_len).contains(&(length as usize)) {
        return Frame::Bad(length);
    }
    let Some(mut rest) = input.get(4..length as usize) else { return Frame::Partial };
    let header = Header {
        command: Command(rest.get_u32()),
        status: Status(rest.get_u32()),
        sequence: rest.get_u32(),
    };
    Frame::Whole(header, rest)
}
