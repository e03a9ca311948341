//! What a client may ask about a message that it has submitted.

use bytes::Bytes;

use crate::Address;

/// The body of a query_sm.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Query {
    pub message_id: Bytes,
    pub source: Address,
}

/// The body of a query_sm_resp.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct QueryReport {
    pub message_id: Bytes,
    /// An absolute SMPP time, or empty until the state is final.
    pub final_date: Bytes,
    /// A message_state, as [`State::code`](crate::receipt::State::code) gives it.
    pub state: u8,
    pub error: u8,
}

/// The body of a cancel_sm. With an empty id it means every message between the two addresses.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Cancel {
    pub service_type: Bytes,
    pub message_id: Bytes,
    pub source: Address,
    pub destination: Address,
}
