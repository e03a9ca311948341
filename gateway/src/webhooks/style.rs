//! What a receiver expects to be sent, and what it says when it has taken that.

use axum::body::Bytes;
use axum::http::{Method, StatusCode};
use catalogue::{Webhook, WebhookStyle};
use proto::records::{Delivery, callback};
use stream::Timestamp;

use super::standard::Standard;
use crate::http::legacy::{Jasmin, Kannel};

pub trait Style: Sync {
    /// They are sent in order, and a retry skips those that were taken. So one delivery must give
    /// the same number at every try. With none, the delivery counts as taken.
    fn requests(&self, notice: &Notice) -> Vec<Request>;

    fn is_taken(&self, reply: &Reply) -> bool;
}

pub struct Notice<'a> {
    /// An MO, whole, or with an `ending` a final or an intermediate receipt.
    pub delivery: &'a Delivery,
    pub webhook: &'a Webhook,
    pub tlv_names: &'a catalogue::TlvNames,
    /// What follows the host and port in the URL, as it was written.
    pub target: &'a str,
    pub now: Timestamp,
}

/// It names no host, so no text that is put into it can choose one.
#[derive(Clone, Debug, Default)]
pub struct Request {
    pub method: Method,
    /// The path and query. What HTTP forbids is escaped later, and a fragment is dropped.
    pub target: String,
    pub headers: Vec<(&'static str, String)>,
    pub body: Bytes,
}

pub struct Reply {
    pub status: StatusCode,
    /// Empty if it was too long, or broke off.
    pub body: Bytes,
}

pub(super) fn of_callback(style: callback::Style) -> &'static dyn Style {
    of(match style {
        callback::Style::Standard => WebhookStyle::Standard,
        callback::Style::Kannel => WebhookStyle::Kannel,
        callback::Style::Jasmin => WebhookStyle::Jasmin,
    })
}

pub(super) fn of(style: WebhookStyle) -> &'static dyn Style {
    match style {
        WebhookStyle::Standard => &Standard,
        WebhookStyle::Kannel => &Kannel,
        WebhookStyle::Jasmin | WebhookStyle::JasminGet => &Jasmin,
    }
}
