//! A message as a customer writes it.

use std::fmt;
use std::time::Duration;

use catalogue::Customer;
use proto::records::Callback;
use serde::de::{IgnoredAny, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use smpp::Sm;
use stream::Timestamp;
use utoipa::ToSchema;

use crate::http::{Submission, address};
use crate::webhooks::check_url;

pub const LARGEST_BATCH: usize = 1000;
const LONGEST_REFERENCE: usize = 255;

// Remembered keys depend on how this is serialized, so a new field must be skipped when absent.
#[derive(Deserialize, Serialize, ToSchema)]
#[serde(deny_unknown_fields, expecting = "a message, as an object")]
pub struct Message {
    /// The handset's number, in international form.
    #[schema(pattern = r"^\+?[0-9]{1,20}$", example = "+447700900123")]
    pub to: String,
    /// A number, or a name of up to 11 ASCII characters. Without it, the supplier chooses.
    #[schema(pattern = r"^([ -~]{0,11}|\+?[0-9*#]{1,20})$", example = "Acme")]
    pub from: Option<String>,
    /// Any text of up to 255 parts. It goes in the GSM alphabet if it can, or else in UCS-2.
    #[schema(min_length = 1, example = "Your code is 271828")]
    pub text: String,
    /// Not before this time, up to 366 days ahead.
    #[schema(format = DateTime)]
    pub send_at: Option<String>,
    /// For how many seconds after it may leave it is still worth sending.
    #[schema(minimum = 1, maximum = 4294967295_u32, format = Int64)]
    pub valid_for: Option<u32>,
    /// An http or https URL to post its receipt to, in place of the account's webhook.
    #[schema(max_length = 4096)]
    pub receipt_url: Option<String>,
    /// Your own name for it, which comes back in its receipt.
    #[schema(max_length = 255)]
    pub reference: Option<String>,
}

#[derive(Deserialize, Serialize, ToSchema)]
#[serde(deny_unknown_fields, expecting = "a batch, as an object")]
pub struct Batch {
    #[serde(deserialize_with = "up_to_one_too_many")]
    #[schema(min_items = 1, max_items = 1000)]
    pub messages: Vec<Message>,
}

/// A field, and what it must be.
pub type Mistake = (&'static str, String);

impl Message {
    pub fn submission(self, customer: &Customer, now: Timestamp) -> Result<Submission, Mistake> {
        let Self { to, from, text, send_at, valid_for, receipt_url, reference } = self;
        if text.is_empty() {
            return Err(("text", "must not be empty".into()));
        }
        if reference.as_ref().is_some_and(|it| it.chars().count() > LONGEST_REFERENCE) {
            return Err(("reference", "must have at most 255 characters".into()));
        }
        if let Some(url) = &receipt_url {
            check_url(url, &customer.webhook).map_err(|bad| ("receipt_url", bad.to_string()))?;
        }
        let has_webhook = receipt_url.is_some() || customer.webhook.receipt_url.is_some();
        let scheduled_at = send_at.as_deref().map(time).transpose()?.filter(|at| *at > now);
        let validity = valid_for.map(|seconds| Duration::from_secs(seconds.into()));
        let (alphabet, body) = sms::text::encode(&text);
        let sm = Sm {
            source: address(from.as_deref().unwrap_or_default()),
            destination: address(&to),
            registered_delivery: has_webhook.into(),
            data_coding: alphabet.data_coding(),
            short_message: body.into(),
            ..Sm::default()
        };
        Ok(Submission {
            sm,
            scheduled_at,
            valid_until: validity.map(|validity| scheduled_at.unwrap_or(now) + validity),
            callback: Callback {
                url: receipt_url.unwrap_or_default(),
                reference,
                ..<_>::default()
            },
        })
    }
}

fn time(text: &str) -> Result<Timestamp, Mistake> {
    let rule = "must be a time with its offset, like 2030-01-31T09:30:00Z";
    let time: jiff::Timestamp = text.parse().map_err(|_| ("send_at", rule.into()))?;
    Ok(Timestamp(time.as_millisecond().try_into().unwrap_or(0)))
}

/// The rest of an oversized batch is skipped, so that it takes no memory.
fn up_to_one_too_many<'de, D: Deserializer<'de>>(list: D) -> Result<Vec<Message>, D::Error> {
    struct Messages;

    impl<'de> Visitor<'de> for Messages {
        type Value = Vec<Message>;

        fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
            f.write_str("a list of messages")
        }

        fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Self::Value, A::Error> {
            let mut messages = Vec::new();
            while let Some(message) = list.next_element()? {
                messages.push(message);
                if messages.len() > LARGEST_BATCH {
                    while let Some(IgnoredAny) = list.next_element()? {}
                    break;
                }
            }
            Ok(messages)
        }
    }

    list.deserialize_seq(Messages)
}
