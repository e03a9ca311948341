//! Blocks of entries as lines of CSV (RFC 4180). The same block always gives the same bytes.

use std::fmt::Write;

use catalogue::sheet::inert;
use proto::bills::entries;
use proto::events::Cause;
use proto::exports::{Entries, Line};
use proto::records::{Id, Sum};

use crate::names::calendar;

pub const HEADER: &str = "message_id,accepted_at,ended_at,customer,supplier,source,destination,\
    reference,supplier_id,state,cause,peer_error,parts,sent_parts,price,currency,cost,\
    cost_currency\r\n";

#[derive(Debug, thiserror::Error)]
#[error("a stored block of records is damaged; restore the data from a backup")]
pub struct Damaged;

pub fn lines(blocks: &[Entries]) -> Result<String, Damaged> {
    let mut out = String::new();
    for block in blocks {
        let block = lz4_flex::decompress_size_prepended(&block.bytes).or(Err(Damaged))?;
        for entry in entries(&block) {
            entry.and_then(|entry| write_line(&entry.line()?, &mut out)).ok_or(Damaged)?;
        }
    }
    Ok(out)
}

fn write_line(line: &Line, out: &mut String) -> Option<()> {
    let id = Id { high: line.id_high, low: line.id_low };
    write!(out, "{id},{:.3},{:.3},", calendar(line.accepted_at), calendar(line.ended_at)).ok()?;
    let Line { customer, supplier, source, destination, reference, supplier_id, .. } = line;
    for text in [customer, supplier, source, destination, reference, supplier_id] {
        write_text(text.as_deref().unwrap_or_default(), out);
    }
    write_word(line.state().as_str_name(), out);
    write_word(if line.cause() == Cause::None { "" } else { line.cause().as_str_name() }, out);
    write_text(line.peer_error(), out);
    if let Some(parts) = line.parts {
        write!(out, "{parts}").ok()?;
    }
    write!(out, ",{}", line.sent_parts).ok()?;
    write_sum(line.price, out)?;
    write_sum(line.cost, out)?;
    out.push_str("\r\n");
    Some(())
}

/// `CAUSE_NO_ROUTE` as `no_route`, which is how events spell it.
fn write_word(name: &str, out: &mut String) {
    out.extend(name.chars().skip_while(|c| *c != '_').skip(1).map(|c| c.to_ascii_lowercase()));
    out.push(',');
}

fn write_sum(sum: Option<Sum>, out: &mut String) -> Option<()> {
    let Some(sum) = sum else { return out.write_str(",,").ok() };
    let money = sum.money()?;
    write!(out, ",{},{}", money.amount, money.currency).ok()
}

fn write_text(bytes: &[u8], out: &mut String) {
    let text = String::from_utf8_lossy(bytes);
    let quote = if text.contains(['"', ',', ';']) { "\"" } else { "" };
    out.push_str(quote);
    inert(&text).for_each(|c| if c == '"' { out.push_str("\"\"") } else { out.push(c) });
    out.extend([quote, ","]);
}

#[cfg(test)]
mod tests {
    use money::Money;
    use proto::bills::Bill;
    use proto::events::State;
    use proto::records::{Callback, Ending, Message};

    use super::*;

    fn cell(text: &[u8]) -> String {
        let mut out = String::new();
        write_text(text, &mut out);
        out.strip_suffix(',').unwrap().into()
    }

    /// The line, and the size that its entry promised.
    fn line(message: &Message, ending: &Ending, sent_parts: usize, id: &[u8]) -> (String, usize) {
        let mut block = Vec::new();
        Bill { message, ending, sent_parts, supplier_id: id }.write(1_800_000_001_500, &mut block);
        let most = entries(&block).next().unwrap().unwrap().most_csv_bytes;
        let bytes = lz4_flex::compress_prepend_size(&block).into();
        (lines(&[Entries { bytes }]).unwrap(), most as usize)
    }

    fn euros(amount: &str) -> Option<Sum> {
        Sum::of(Money { amount: amount.parse().unwrap(), currency: "EUR".parse().unwrap() })
    }

    #[test]
    fn a_line_has_every_column_and_exact_amounts() {
        let mut message = Message {
            id: Id { high: 1, low: 0xab },
            customer: "acme".into(),
            supplier: "carrier".into(),
            accepted_at: 1_800_000_000_000,
            callback: Some(Callback { reference: Some("a,b".into()), ..Default::default() }.into()),
            priced_parts: Some(2),
            price: euros("17999999999.000000001"),
            cost: euros("0.0000001"),
            ..Message::default()
        };
        (message.header.source, message.header.destination) = ("Shop".into(), "+4477".into());
        let mut ending = Ending::new(State::Undeliverable, Cause::Network, Default::default());
        ending.peer_error = "027".into();

        let (line, _) = line(&message, &ending, 3, b"f1");
        assert_eq!(
            line,
            "000000000000000100000000000000ab,2027-01-15T08:00:00.000Z,2027-01-15T08:00:01.500Z,\
             acme,carrier,Shop,+4477,\"a,b\",f1,undeliverable,network,027,2,3,\
             17999999999.000000001,EUR,0.0000001,EUR\r\n"
        );
    }

    #[test]
    fn no_text_becomes_a_formula_and_a_phone_number_stays_as_it_is() {
        for (text, expected) in [
            ("=1+1", "'=1+1"),
            ("@SUM(A1)", "'@SUM(A1)"),
            ("-2+3", "'-2+3"),
            ("+1+1", "'+1+1"),
            ("＝1", "'＝1"),
            ("\t =1", "'  =1"),
            ("a\r\n=1", "a  =1"),
            ("\u{202E}=1", "' =1"),
            ("a;=1", "\"a;'=1\""),
            ("\"=1", "\"'\"\"=1\""),
            ("+447700900123", "+447700900123"),
            ("order-7", "order-7"),
        ] {
            assert_eq!(cell(text.as_bytes()), expected);
        }
    }

    #[test]
    fn any_record_is_one_line_of_all_columns_and_no_longer_than_was_promised() {
        let mut rng = fastrand::Rng::with_seed(1);
        let alphabets: [&[u8]; 4] = [b"=a", b"\xFF", b";=", b"\",;=+ \r\n\xC3\xA9\xFFa1"];
        for _ in 0..1000 {
            let mut text = || {
                let length = if rng.u8(..) == 0 { 3000 } else { rng.usize(..6) };
                let alphabet = alphabets[rng.usize(..4)];
                Vec::from_iter((0..length).map(|_| alphabet[rng.usize(..alphabet.len())]))
            };
            let mut message = Message { priced_parts: Some(255), ..Message::default() };
            (message.header.source, message.header.destination) = (text().into(), text().into());
            let (id, peer_error) = (text(), text().into());
            let sum = euros("1").map(|it| Sum { nanos: u64::MAX >> rng.u32(..64), ..it });
            (message.price, message.cost) = (sum, sum.filter(|_| rng.bool()));
            let (state, cause) = (rng.i32(2..9), rng.i32(0..64));
            let ending = Ending { state, cause, peer_error, ..Ending::default() };

            let (line, most) = line(&message, &ending, 255, &id);
            assert!(line.len() <= most && line.lines().count() == 1, "{line}");
            let file = HEADER.to_owned() + &line;
            let row =
                ::csv::Reader::from_reader(file.as_bytes()).records().next().unwrap().unwrap();
            let is_phone_number = |it: &str| it[1..].bytes().all(|byte| byte == b'1');
            assert!(row.iter().all(|it| {
                !it.trim().starts_with(['=', '+']) || it.starts_with("+1") && is_phone_number(it)
            }));
        }
    }
}
