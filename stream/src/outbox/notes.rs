//! What takers and an outbox say to each other.

use bytes::Bytes;

use crate::Address;

/// From a taker. Each one says in full where the taker stands, so that any may be lost.
#[derive(Clone, prost::Message)]
pub struct Demand {
    #[prost(message, required, tag = "1")]
    pub taker: Address,
    /// Counts the times that the taker has left, which sets late notes apart.
    #[prost(uint64, tag = "2")]
    pub epoch: u64,
    #[prost(string, tag = "3")]
    pub owner: String,
    /// Milliseconds by the taker's own clock.
    #[prost(uint64, tag = "4")]
    pub at: u64,
    /// The term of the last grant that the taker saw.
    #[prost(fixed64, optional, tag = "5")]
    pub term: Option<u64>,
    /// The most cost that it wants to hold.
    #[prost(uint32, tag = "6")]
    pub room: u32,
    /// Asks for a grant even if there is nothing to lease.
    #[prost(bool, tag = "7")]
    pub confirm: bool,
    #[prost(message, repeated, tag = "8")]
    pub settled: Vec<Settled>,
    #[prost(bool, tag = "9")]
    pub leave: bool,
    /// The lowest lease that it holds.
    #[prost(uint64, optional, tag = "10")]
    pub oldest: Option<u64>,
}

#[derive(Clone, prost::Message)]
pub struct Settled {
    #[prost(uint64, tag = "1")]
    pub lease: u64,
    /// Absent for an item that is handed back untried.
    #[prost(bytes = "bytes", optional, tag = "2")]
    pub outcome: Option<Bytes>,
}

/// To a taker, after a commit.
#[derive(Clone, prost::Message)]
pub struct Grant {
    #[prost(message, required, tag = "1")]
    pub from: Address,
    #[prost(uint64, tag = "2")]
    pub epoch: u64,
    /// Changes when the outbox has forgotten the taker, and with it the taker's leases.
    #[prost(fixed64, tag = "3")]
    pub term: u64,
    /// The `at` of the latest demand.
    #[prost(uint64, tag = "4")]
    pub echo: u64,
    /// The outbox is about to move or stop: finish, and leave.
    #[prost(bool, tag = "5")]
    pub recall: bool,
    #[prost(message, repeated, tag = "6")]
    pub leases: Vec<Lease>,
}

#[derive(Clone, prost::Message)]
pub struct Lease {
    #[prost(uint64, tag = "1")]
    pub id: u64,
    #[prost(message, required, tag = "2")]
    pub filed: Filed,
}

/// An item as it is stored, with what is needed to lease it unread.
#[derive(Clone, prost::Message)]
pub struct Filed {
    #[prost(uint32, tag = "1")]
    pub cost: u32,
    #[prost(uint64, tag = "2")]
    pub expires_at: u64,
    #[prost(bytes = "bytes", tag = "3")]
    pub item: Bytes,
}
