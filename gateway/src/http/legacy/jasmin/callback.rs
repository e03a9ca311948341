//! The fields of Jasmin's callbacks, and the answer that they need.

use axum::http::Method;
use catalogue::{TlvKind, WebhookStyle};
use proto::events::State;
use proto::records::{Delivery, Ending, Message, callback};
use serde_json::{Map, Value, json};
use smpp::{Status, Tlv};

use crate::deliveries::state_of;
use crate::http::legacy::news::{self, News};
use crate::http::legacy::params::form;
use crate::http::legacy::{FORM, tlvs};
use crate::webhooks::style::{Notice, Reply, Request, Style};

/// The bits of `dlr-level`, which are also the values of `level`.
pub(super) const SUBMIT_RESULT: u32 = 1;
pub(super) const RECEIPT: u32 = 2;

/// Those that go in `tlv_params`.
const NAMED_TLVS: [(u16, &str); 3] = [
    (Tlv::USER_MESSAGE_REFERENCE, "user_message_reference"),
    (Tlv::SOURCE_PORT, "source_port"),
    (Tlv::DESTINATION_PORT, "destination_port"),
];

type Fields = Vec<(&'static str, Vec<u8>)>;

pub struct Jasmin;

impl Style for Jasmin {
    fn requests(&self, Notice { delivery, webhook, target, .. }: &Notice) -> Vec<Request> {
        let Some(fields) = fields(delivery) else { return Vec::new() };
        let is_get = match &delivery.message.callback {
            Some(callback) if !callback.url.is_empty() => callback.is_get(),
            _ => webhook.style == WebhookStyle::JasminGet,
        };
        let target = target.split('#').next().unwrap_or_default();
        let joint = if target.contains('?') { '&' } else { '?' };
        vec![match is_get {
            true => Request { target: format!("{target}{joint}{fields}"), ..Request::default() },
            false => Request {
                method: Method::POST,
                target: target.into(),
                headers: vec![("content-type", FORM.into())],
                body: fields.into(),
            },
        }]
    }

    fn is_taken(&self, Reply { status, body }: &Reply) -> bool {
        status.as_u16() < 400 && body.trim_ascii() == b"ACK/Jasmin"
    }
}

/// A query string or a form. `None` if the message's `dlr-level` leaves the event out.
pub(super) fn fields(Delivery { message, ending, .. }: &Delivery) -> Option<String> {
    let mut fields = vec![("id", message.id.uuid().into())];
    fields.extend(match ending {
        Some(ending) => receipt(message, ending)?,
        None => mo(message),
    });
    Some(form(fields))
}

fn receipt(message: &Message, ending: &Ending) -> Option<Fields> {
    // Another door's receipts come here if the customer's own URL has this style.
    let own = message.callback.as_ref().filter(|it| it.style() == callback::Style::Jasmin);
    let asks = |level| own.map_or(RECEIPT, |it| it.mask()) & level != 0;
    let status = match News::of(ending) {
        News::Taken if asks(SUBMIT_RESULT) => Status::OK,
        News::NeverTaken(status) if asks(SUBMIT_RESULT) => status.unwrap_or(Status::SUBMIT_FAILED),
        News::NeverTaken(_) | News::Ended(_) if asks(RECEIPT) => {
            return Some(handset_receipt(message, ending));
        }
        _ => return None,
    };
    Some(vec![
        ("level", "1".into()),
        ("message_status", status.name().unwrap_or("ESME_RUNKNOWNERR").into()),
        ("connector", news::supplier(message).into()),
    ])
}

fn handset_receipt(message: &Message, ending: &Ending) -> Fields {
    let id = String::from_utf8_lossy(ending.supplier_id()).to_ascii_uppercase();
    let id = if id.is_empty() { "ND" } else { id.trim_start_matches('0') };
    let error = String::from_utf8_lossy(news::network_error(ending));
    let date = |time_ms| news::digits(time_ms)[..10].into();
    vec![
        ("level", "2".into()),
        ("message_status", state_of(ending.state()).word().into()),
        ("connector", news::supplier(message).into()),
        ("id_smsc", id.into()),
        ("sub", "001".into()),
        ("dlvrd", if ending.state() == State::Delivered { "001" } else { "000" }.into()),
        ("subdate", date(message.accepted_at)),
        ("donedate", date(ending.at)),
        ("err", format!("{error:0>3}").into()),
        ("text", Vec::new()),
    ]
}

fn mo(message: &Message) -> Fields {
    let (header, body) = (&message.header, news::body(message));
    let mut fields = vec![
        ("from", header.source.to_vec()),
        ("to", header.destination.to_vec()),
        ("origin-connector", news::supplier(message).into()),
        ("content", body.to_vec()),
        ("binary", hex::encode(&body).into()),
        ("priority", header.priority_flag.to_string().into()),
        // The octet itself, not its digits.
        ("coding", vec![header.data_coding as u8]),
    ];
    let (mut named, mut custom) = (Map::new(), Vec::new());
    for tlv in tlvs::of(message) {
        match NAMED_TLVS.iter().find(|(tag, _)| u32::from(*tag) == tlv.tag) {
            Some(&(_, name)) => {
                let number = tlvs::read(Some(TlvKind::Integer(2)), &tlv.value);
                named.insert(name.into(), String::from_utf8_lossy(&number).into());
            }
            None => custom.push(json!({
                "tag": tlv.tag,
                "length": tlv.value.len(),
                "type": "OctetString",
                "value": hex::encode(&tlv.value),
            })),
        }
    }
    if !named.is_empty() {
        fields.push(("tlv_params", Value::from(named).to_string().into()));
    }
    if !custom.is_empty() {
        fields.push(("custom_tlvs", Value::from(custom).to_string().into()));
    }
    fields
}
