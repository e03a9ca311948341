//! Reads a request's body within bounds of size, time and memory.

use std::future::poll_fn;
use std::pin::Pin;
use std::time::Duration;

use axum::body::{Bytes, HttpBody};
use axum::http::StatusCode;
use tokio::time::timeout;

use super::budget::Share;
use super::{Api, Caller};

const DEADLINE: Duration = Duration::from_secs(30);

/// Keep it until the request is answered: it counts against the memory that requests may take.
pub struct Body {
    pub bytes: Bytes,
    _share: Share,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BodyFault {
    #[error("the body has more than {0} bytes")]
    TooLarge(usize),
    #[error("the body did not arrive within {} seconds", DEADLINE.as_secs())]
    TooSlow,
    #[error("the body was cut short, or its chunks are malformed")]
    Broken,
    #[error("too many large requests are under way; try again")]
    NoRoom,
}

impl BodyFault {
    pub fn status(self) -> StatusCode {
        match self {
            Self::TooLarge(_) => StatusCode::PAYLOAD_TOO_LARGE,
            Self::TooSlow => StatusCode::REQUEST_TIMEOUT,
            Self::Broken => StatusCode::BAD_REQUEST,
            Self::NoRoom => StatusCode::TOO_MANY_REQUESTS,
        }
    }
}

impl Api {
    /// A body that announces more than `limit` bytes is refused unread. Bodies that must be read
    /// to find their caller share one customer's room.
    pub async fn read_body(
        &self,
        caller: Option<&Caller>,
        body: axum::body::Body,
        limit: usize,
    ) -> Result<Body, BodyFault> {
        let most = body.size_hint().exact().unwrap_or(limit as u64);
        if most > limit as u64 {
            return Err(BodyFault::TooLarge(limit));
        }
        let customer = caller.map_or("", |caller| &caller.customer.name);
        let _share = self.budget.take(customer, most as usize).ok_or(BodyFault::NoRoom)?;
        let bytes = timeout(DEADLINE, gather(body, limit)).await.or(Err(BodyFault::TooSlow))??;
        Ok(Body { bytes, _share })
    }
}

/// A body that comes in one piece is not copied.
async fn gather(mut body: axum::body::Body, limit: usize) -> Result<Bytes, BodyFault> {
    let mut gathered = Vec::new();
    while let Some(frame) = poll_fn(|cx| Pin::new(&mut body).poll_frame(cx)).await {
        let Ok(piece) = frame.or(Err(BodyFault::Broken))?.into_data() else { continue };
        if gathered.len() + piece.len() > limit {
            return Err(BodyFault::TooLarge(limit));
        }
        if gathered.is_empty() && body.is_end_stream() {
            return Ok(piece);
        }
        gathered.extend_from_slice(&piece);
    }
    Ok(gathered.into())
}
