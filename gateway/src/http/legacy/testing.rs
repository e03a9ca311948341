//! What the adapters' tests share.

use std::sync::LazyLock;

use catalogue::{Config, Customer};
use proto::events::{Cause, State};
use proto::records::{Callback, Content, Delivery, Ending, Header, Id, Message, Tlv};
use stream::Timestamp;

use super::params::Params;
use crate::webhooks::style::{Notice, Request, Style};

/// 2027-01-15 08:00:00 UTC.
pub const NOW: Timestamp = Timestamp(1_800_000_000_000);
pub const UUID: &str = "01a3185c-5000-4abc-8000-0000000000ff";

pub fn params(query: &str) -> Params {
    let mut params = Params::default();
    params.add_form(query.as_bytes()).unwrap();
    params
}

pub fn acme() -> &'static Customer {
    static ACME: LazyLock<Customer> = LazyLock::new(|| {
        let file = "[customers.acme]
            password = 's3cret'
            tlv_names = { entity = '0x1400', count = '0x1401:Int2' }";
        let config = Config::parse(file, "test.toml").unwrap();
        Customer::clone(config.catalogue.customer("acme").unwrap())
    });
    &ACME
}

pub fn requests(style: &dyn Style, target: &str, delivery: &Delivery) -> Vec<Request> {
    let Customer { webhook, tlv_names, .. } = acme();
    style.requests(&Notice { delivery, webhook, tlv_names, target, now: NOW })
}

pub fn tlvs(sm: &smpp::Sm) -> Vec<(u16, &[u8])> {
    sm.tlvs.iter().map(|tlv| (tlv.tag, &tlv.value[..])).collect()
}

fn message(source: &'static str, destination: &'static str) -> Message {
    Message {
        id: Id::parse(UUID.as_bytes()).unwrap(),
        customer: "acme".into(),
        supplier: "carrier".into(),
        accepted_at: NOW.0,
        header: Header { source: source.into(), destination: destination.into(), ..<_>::default() },
        ..Message::default()
    }
}

pub fn progress(state: State) -> Ending {
    Ending { is_intermediate: Some(true), ..ending(state, Cause::None, "") }
}

pub fn ending(state: State, cause: Cause, error: &'static str) -> Ending {
    let ending = Ending::new(state, cause, Timestamp(NOW.0 + 65_000));
    Ending { peer_error: error.into(), supplier_id: Some("00a1b2".into()), ..ending }
}

pub fn receipt(callback: Callback, ending: Ending) -> Delivery {
    let message = Message { callback: Some(callback.into()), ..message("A&B", "00447700900123") };
    Delivery { message, ending: Some(ending), ..Delivery::default() }
}

pub fn mo(data_coding: u32, parts: &[&[u8]], tlvs: &[(u32, &'static [u8])]) -> Delivery {
    let mut message = message("447700900123", "70123");
    message.header.data_coding = data_coding;
    let tlvs = Vec::from_iter(tlvs.iter().map(|&(tag, value)| Tlv { tag, value: value.into() }));
    for (body, index) in parts.iter().zip(1..) {
        let (body, tlvs) = (body.to_vec().into(), tlvs.clone());
        message.contents.push(Content { index, body, tlvs, ..Content::default() });
    }
    Delivery { message, ..Delivery::default() }
}
