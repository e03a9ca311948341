//! What takers and an outbox say to each other.

use bytes::Bytes;

use super::{Filing, Request};
use crate::{Address, Error, Record, Result};

/// To an outbox. It holds one or the other.
#[derive(Clone, prost::Message)]
pub struct Note {
    #[prost(message, optional, tag = "1")]
    pub demand: Option<Demand>,
    #[prost(message, optional, tag = "2")]
    pub asked: Option<Asked>,
}

#[derive(Clone, prost::Message)]
pub struct Asked {
    #[prost(message, required, tag = "1")]
    pub reply_to: Address,
    #[prost(string, tag = "2")]
    pub owner: String,
    #[prost(oneof = "Request", tags = "3, 4, 5, 6, 7, 8")]
    pub request: Option<Request>,
}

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
    /// The highest round of any grant that it saw in this term.
    #[prost(uint32, tag = "11")]
    pub round: u32,
}

impl Demand {
    pub fn note(self) -> Note {
        Note { demand: Some(self), asked: None }
    }
}

#[derive(Clone, prost::Message)]
#[prost(prost_path = "crate::wire")]
pub struct Settled {
    #[prost(uint64, tag = "1")]
    pub lease: u64,
    /// Absent for an item that is handed back untried.
    #[prost(bytes = "bytes", optional, tag = "2")]
    pub outcome: Option<Bytes>,
}

/// To a taker, after a commit.
#[derive(Clone, prost::Message)]
#[prost(prost_path = "crate::wire")]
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
    /// Rises when the taker is to hand back the earlier leases that it has not started.
    #[prost(uint32, tag = "7")]
    pub round: u32,
}

#[derive(Clone, prost::Message)]
#[prost(prost_path = "crate::wire")]
pub struct Lease {
    #[prost(uint64, tag = "1")]
    pub id: u64,
    #[prost(message, required, tag = "2")]
    pub filed: Filed,
    #[prost(uint32, tag = "3")]
    pub lane: u32,
    #[prost(uint64, tag = "4")]
    pub flow: u64,
}

/// An item as it is stored, with what is needed to lease it unread.
#[derive(Clone, prost::Message)]
#[prost(prost_path = "crate::wire")]
pub struct Filed {
    #[prost(uint32, tag = "1")]
    pub cost: u32,
    #[prost(uint64, tag = "2")]
    pub expires_at: u64,
    #[prost(bytes = "bytes", tag = "3")]
    pub item: Bytes,
    /// The halves of its id. Zero if it has none.
    #[prost(fixed64, tag = "4")]
    id_high: u64,
    #[prost(fixed64, tag = "5")]
    id_low: u64,
    #[prost(bool, tag = "6")]
    pub is_indexed: bool,
}

impl Filed {
    pub fn new(item: &impl Record, filing: &Filing) -> Self {
        let id = filing.id.map_or(0, u128::from_be_bytes);
        Self {
            cost: filing.cost.max(1),
            expires_at: filing.expires_at.0,
            item: item.to_bytes(),
            id_high: (id >> 64) as u64,
            id_low: id as u64,
            is_indexed: false,
        }
    }

    pub fn id(&self) -> Option<[u8; 16]> {
        let id = u128::from(self.id_high) << 64 | u128::from(self.id_low);
        (id != 0).then(|| id.to_be_bytes())
    }

    pub fn read<R: Record>(&self) -> Result<R> {
        decode(self.item.clone())
    }

    pub fn into_item<R: Record>(self) -> Result<R> {
        decode(self.item)
    }
}

pub fn decode<R: Record>(bytes: Bytes) -> Result<R> {
    R::decode(bytes).map_err(|_| Error::damaged("an item in an outbox"))
}
