//! An event as one line of JSON.

use proto::events::{Cause, Direction, Event, Kind, State};
use serde_json::{Value, json};

use crate::output::defuse;

pub fn line(event: &Event) -> String {
    // Taken apart in full, so that a new field cannot be forgotten.
    let Event {
        message_id,
        sequence,
        time,
        kind,
        direction,
        customer,
        supplier,
        source,
        destination,
        accepted_at,
        state,
        cause,
        peer_error,
        parts,
        part_ids,
        supplier_ids,
        retry_at,
        text,
        route,
        catalogue_version,
        detail,
        expires_at,
        price_nanos: _,
        price_currency,
        cost_nanos: _,
        cost_currency,
    } = event;
    let fields = [
        ("message_id", json!(message_id)),
        ("sequence", json!(sequence)),
        ("time", rfc_3339(*time)),
        ("kind", word(*kind, Kind::as_str_name)),
        ("direction", word(*direction, Direction::as_str_name)),
        ("customer", json!(customer)),
        ("supplier", json!(supplier)),
        ("source", json!(source)),
        ("destination", json!(destination)),
        ("accepted_at", rfc_3339(*accepted_at)),
        ("state", word(*state, State::as_str_name)),
        ("cause", word(*cause, Cause::as_str_name)),
        ("peer_error", json!(peer_error)),
        ("parts", json!(parts)),
        ("part_ids", json!(part_ids)),
        ("supplier_ids", json!(supplier_ids)),
        ("retry_at", rfc_3339(*retry_at)),
        ("text", json!(text)),
        ("route", json!(route)),
        ("catalogue_version", json!(catalogue_version)),
        ("detail", json!(detail)),
        ("expires_at", rfc_3339(*expires_at)),
        ("price", decimal(event.price())),
        ("price_currency", json!(price_currency)),
        ("cost", decimal(event.cost())),
        ("cost_currency", json!(cost_currency)),
    ];
    let filled = fields.iter().filter(|(_, value)| !is_empty(value));
    let members: Vec<_> = filled.map(|(name, value)| format!("\"{name}\":{value}")).collect();
    format!("{{{}}}\n", defuse(&members.join(",")))
}

fn is_empty(value: &Value) -> bool {
    value == 0 || value == "" || value.as_array().is_some_and(Vec::is_empty)
}

fn decimal(money: Option<money::Money>) -> Value {
    money.map(|money| money.amount.to_string()).unwrap_or_default().into()
}

/// A time beyond the calendar stays a number.
fn rfc_3339(milliseconds: u64) -> Value {
    match i64::try_from(milliseconds).map(jiff::Timestamp::from_millisecond) {
        Ok(Ok(time)) if milliseconds > 0 => format!("{time:.3}").into(),
        _ => milliseconds.into(),
    }
}

/// A value that a newer version added stays a number.
fn word<E: TryFrom<i32>>(number: i32, name: fn(&E) -> &'static str) -> Value {
    match E::try_from(number).ok().and_then(|known| name(&known).split_once('_')) {
        Some((_prefix, word)) if number != 0 => word.to_lowercase().into(),
        _ => number.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fields_keep_the_schemas_order_and_empty_ones_are_left_out() {
        let event = Event {
            message_id: "ab".into(),
            time: 1_800_000_000_500,
            kind: Kind::ReceiptDropped.into(),
            direction: Direction::Mt.into(),
            cause: Cause::NoRoute.into(),
            parts: 2,
            part_ids: vec!["c".into(), "d".into()],
            ..Event::default()
        };
        let expected = concat!(
            r#"{"message_id":"ab","time":"2027-01-15T08:00:00.500Z","kind":"receipt_dropped","#,
            r#""direction":"mt","cause":"no_route","parts":2,"part_ids":["c","d"]}"#,
        );
        assert_eq!(line(&event), format!("{expected}\n"));
    }

    #[test]
    fn values_that_we_cannot_name_stay_numbers() {
        let event = Event { time: u64::MAX, kind: 99, ..Event::default() };
        assert_eq!(line(&event), "{\"time\":18446744073709551615,\"kind\":99}\n");
    }

    #[test]
    fn a_peers_text_stays_text_and_reads_back() {
        let text = "да\x1b[2J\n\x7f\u{9b}\u{202e}\"";
        let line = line(&Event { text: text.into(), ..Event::default() });
        assert_eq!(line.trim_end(), r#"{"text":"да\u001b[2J\n\u007f\u009b\u202e\""}"#);
        assert_eq!(serde_json::from_str::<Value>(&line).unwrap()["text"], text);
    }
}
