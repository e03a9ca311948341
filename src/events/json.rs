//! An event as JSON, for the topic and for a terminal alike.

use proto::events::{Cause, Direction, Event, Kind, State};
use serde::Serialize;

use crate::output::defuse;

pub fn record(event: &Event) -> Vec<u8> {
    object(event).into_bytes()
}

/// One line, without its end.
pub fn object(event: &Event) -> String {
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
    let mut out = Members(Vec::with_capacity(512));
    out.plain("message_id", message_id);
    out.plain("sequence", sequence);
    out.time("time", *time);
    out.word("kind", *kind, Kind::as_str_name);
    out.word("direction", *direction, Direction::as_str_name);
    out.plain("customer", customer);
    out.plain("supplier", supplier);
    out.plain("source", source);
    out.plain("destination", destination);
    out.time("accepted_at", *accepted_at);
    out.word("state", *state, State::as_str_name);
    out.word("cause", *cause, Cause::as_str_name);
    out.plain("peer_error", peer_error);
    out.plain("parts", parts);
    out.plain("part_ids", part_ids);
    out.plain("supplier_ids", supplier_ids);
    out.time("retry_at", *retry_at);
    out.plain("text", text);
    out.plain("route", route);
    out.plain("catalogue_version", catalogue_version);
    out.plain("detail", detail);
    out.time("expires_at", *expires_at);
    out.amount("price", event.price());
    out.plain("price_currency", price_currency);
    out.amount("cost", event.cost());
    out.plain("cost_currency", cost_currency);
    out.finish()
}

/// A record of the topic as `object` would give it, with whatever a newer version added.
pub fn reprint(record: &str) -> serde_json::Result<String> {
    #[derive(serde::Deserialize)]
    struct Least {
        #[serde(rename = "kind")]
        _kind: serde::de::IgnoredAny,
    }
    serde_json::from_str::<Least>(record)?;
    // In valid JSON these stand only between values.
    Ok(defuse(&record.replace(['\n', '\r', '\t'], "")))
}

/// An object so far. What is empty or zero is left out.
struct Members(Vec<u8>);

impl Members {
    fn plain<T: Serialize + Default + PartialEq>(&mut self, name: &str, value: &T) {
        if *value != T::default() {
            self.0.push(if self.0.is_empty() { b'{' } else { b',' });
            [b"\"", name.as_bytes(), b"\":"].iter().for_each(|piece| self.0.extend(*piece));
            serde_json::to_writer(&mut self.0, value).expect("an event has only text and numbers");
        }
    }

    fn time(&mut self, name: &str, milliseconds: u64) {
        if milliseconds != 0 {
            self.plain(name, &web::time(milliseconds));
        }
    }

    /// A value that a newer version added stays a number.
    fn word<E: TryFrom<i32>>(&mut self, name: &str, number: i32, spell: fn(&E) -> &'static str) {
        match E::try_from(number) {
            Ok(known) if number != 0 => self.plain(name, &web::word(spell(&known))),
            _ => self.plain(name, &number),
        }
    }

    fn amount(&mut self, name: &str, money: Option<money::Money>) {
        self.plain(name, &money.map(|money| money.amount.to_string()));
    }

    fn finish(mut self) -> String {
        self.0.extend_from_slice(if self.0.is_empty() { b"{}" } else { b"}" });
        defuse(&String::from_utf8_lossy(&self.0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn empty_fields_are_left_out_but_a_price_of_nothing_is_not() {
        assert_eq!(object(&Event::default()), "{}");
        let refunded = Event { price_currency: "EUR".into(), ..Event::default() };
        assert_eq!(object(&refunded), r#"{"price":"0","price_currency":"EUR"}"#);
    }

    #[test]
    fn a_value_that_we_cannot_name_stays_a_number_and_a_time_stays_a_time() {
        let event = Event { time: u64::MAX, kind: 99, ..Event::default() };
        assert_eq!(object(&event), r#"{"time":"9999-12-30T22:00:00.999Z","kind":99}"#);
    }

    #[test]
    fn a_peers_text_stays_text_and_reads_back() {
        let text = "да\x1b[2J\n\x7f\u{9b}\u{202e}\"";
        let line = object(&Event { text: text.into(), ..Event::default() });
        assert_eq!(line, r#"{"text":"да\u001b[2J\n\u007f\u009b\u202e\""}"#);
        assert_eq!(serde_json::from_str::<serde_json::Value>(&line).unwrap()["text"], text);
    }
}
