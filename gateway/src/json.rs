//! How the API's replies and the webhooks spell what they share.

use proto::events;
use serde::Serialize;
use stream::Timestamp;
use utoipa::ToSchema;
pub use web::word;

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Pending,
    Sent,
    Delivered,
    Undeliverable,
    Expired,
    Rejected,
    Deleted,
    Unknown,
}

impl From<events::State> for State {
    fn from(state: events::State) -> Self {
        match state {
            events::State::Pending => Self::Pending,
            events::State::Sent => Self::Sent,
            events::State::Delivered => Self::Delivered,
            events::State::Undeliverable => Self::Undeliverable,
            events::State::Expired => Self::Expired,
            events::State::Rejected => Self::Rejected,
            events::State::Deleted => Self::Deleted,
            events::State::Unknown | events::State::Unspecified => Self::Unknown,
        }
    }
}

pub fn time(at: Timestamp) -> String {
    web::time(at.0)
}
