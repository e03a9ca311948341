//! The records on topics, the topics themselves, and the rows that stages keep.
//!
//! Only [`events`] is public. The rest may change with the data format.

pub mod accounting;
pub mod bills;
mod id;
pub mod journal;
mod message;
mod price;
pub mod tally;
mod text;
mod till;
pub mod topics;

pub use id::Ids;
pub use till::Till;

#[allow(clippy::large_enum_variant)]
mod generated {
    pub mod accounts {
        include!(concat!(env!("OUT_DIR"), "/smsluice.accounts.rs"));
    }
    pub mod alerts {
        include!(concat!(env!("OUT_DIR"), "/smsluice.alerts.rs"));
    }
    pub mod events {
        pub mod v1 {
            include!(concat!(env!("OUT_DIR"), "/smsluice.events.v1.rs"));
        }
    }
    pub mod exports {
        include!(concat!(env!("OUT_DIR"), "/smsluice.exports.rs"));
    }
    pub mod history {
        include!(concat!(env!("OUT_DIR"), "/smsluice.history.rs"));
    }
    pub mod rates {
        include!(concat!(env!("OUT_DIR"), "/smsluice.rates.rs"));
    }
    pub mod records {
        include!(concat!(env!("OUT_DIR"), "/smsluice.records.rs"));
    }
    pub mod state {
        include!(concat!(env!("OUT_DIR"), "/smsluice.state.rs"));
    }
    pub mod tallies {
        include!(concat!(env!("OUT_DIR"), "/smsluice.tallies.rs"));
    }
}

pub use generated::events::v1 as events;
pub use generated::{accounts, alerts, exports, history, rates, records, state};
