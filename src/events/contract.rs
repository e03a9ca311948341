//! What consumers of the public topic rely on. A failure here means that a change may break them.

use prost::Message;
use proto::events::{Cause, Direction, Event, Kind, State};

use super::{as_json, json};

/// The lines of the schema, without comments.
fn schema() -> Vec<&'static str> {
    let lines = include_str!("../../proto/events.proto").lines();
    let lines = lines.map(|line| line.split_once("//").map_or(line, |(code, _)| code).trim());
    lines.filter(|line| !line.is_empty()).collect()
}

#[test]
fn every_name_number_and_type_is_as_published() {
    let (schema, published) = (schema(), Vec::from_iter(include_str!("contract.txt").lines()));
    for line in &published {
        assert!(schema.contains(line), "consumers rely on `{line}`: it must stay");
    }
    assert_eq!(schema, published, "to publish an addition for good, add it to contract.txt");
}

#[test]
fn the_manual_names_every_field_and_value() {
    let manual = include_str!("../../docs/events.md");
    for line in schema().into_iter().filter(|line| !line.ends_with(" = 0;")) {
        let Some((declared, _)) = line.split_once(" = ") else { continue };
        let name = match declared.rsplit_once(' ') {
            Some((_type, field)) => field.to_owned(),
            None if declared == "syntax" => continue,
            None => web::word(declared),
        };
        assert!(manual.contains(&format!("`{name}`")), "docs/events.md lacks `{name}`");
    }
}

#[test]
fn an_event_reads_as_the_same_json_from_either_format() {
    let event = Event {
        message_id: "ab".into(),
        sequence: 3,
        time: 1_800_000_000_500,
        kind: Kind::ReceiptDropped.into(),
        direction: Direction::Mt.into(),
        customer: "acme".into(),
        supplier: "carrier".into(),
        source: "Acme".into(),
        destination: "447700900123".into(),
        accepted_at: 1_800_000_000_000,
        state: State::Rejected.into(),
        cause: Cause::NoRoute.into(),
        peer_error: "0x0B".into(),
        parts: 2,
        part_ids: vec!["c".into(), "d".into()],
        supplier_ids: vec!["e".into()],
        retry_at: 1_800_000_001_000,
        text: "Hi".into(),
        route: "uk".into(),
        catalogue_version: 12,
        detail: "Why".into(),
        expires_at: 1_800_000_060_000,
        price_nanos: 31_000_000,
        price_currency: "EUR".into(),
        cost_nanos: 20_000_001,
        cost_currency: "USD".into(),
    };
    let published = concat!(
        r#"{"message_id":"ab","sequence":3,"time":"2027-01-15T08:00:00.500Z","#,
        r#""kind":"receipt_dropped","direction":"mt","customer":"acme","supplier":"carrier","#,
        r#""source":"Acme","destination":"447700900123","accepted_at":"2027-01-15T08:00:00.000Z","#,
        r#""state":"rejected","cause":"no_route","peer_error":"0x0B","parts":2,"#,
        r#""part_ids":["c","d"],"supplier_ids":["e"],"retry_at":"2027-01-15T08:00:01.000Z","#,
        r#""text":"Hi","route":"uk","catalogue_version":12,"detail":"Why","#,
        r#""expires_at":"2027-01-15T08:01:00.000Z","price":"0.031","price_currency":"EUR","#,
        r#""cost":"0.020000001","cost_currency":"USD"}"#,
    );
    assert_eq!(json::record(&event), published.as_bytes());
    for record in [event.encode_to_vec(), json::record(&event)] {
        assert_eq!(as_json(&record).unwrap(), published);
    }
}
