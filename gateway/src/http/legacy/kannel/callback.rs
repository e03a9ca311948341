//! Fills in the escapes of a `dlr-url` or a `get-url`.

use axum::body::Bytes;
use catalogue::TlvNames;
use catalogue::url::Url;
use proto::events::State;
use proto::records::callback;
use proto::records::{Callback, Delivery, Ending, Message};
use smpp::Address;
use smpp::receipt::Report;
use sms::Segment;

use super::event;
use crate::deliveries::state_of;
use crate::http::legacy::news::{self, News};
use crate::http::legacy::params::{encode, form, number};
use crate::http::legacy::tlvs;
use crate::webhooks::style::{Notice, Reply, Request, Style};

/// No URL can be longer, so filling in stops here.
const LONGEST_URL: usize = 64 << 10;

pub struct Kannel;

impl Style for Kannel {
    /// None if the mask leaves the event out, and one for each part that the client cut itself.
    fn requests(&self, notice: &Notice) -> Vec<Request> {
        let get = |target| Request { target, ..Request::default() };
        let Delivery { message, ending, .. } = notice.delivery;
        let (Some(ending), Some(first)) = (ending, &message.callback) else {
            return vec![get(Facts::of_mo(message, notice.tlv_names).fill(notice.target))];
        };
        let later = first.later.iter().filter_map(|it| Some((it, target(it, first, notice)?)));
        let callbacks = [(&**first, notice.target.into())].into_iter().chain(later);
        let fill = |(callback, target): (_, String)| {
            Some(Facts::of_receipt(message, ending, callback)?.fill(&target))
        };
        callbacks.filter_map(fill).map(get).collect()
    }

    /// Kannel would send the body to the handset. A callback may be repeated, so we do not.
    fn is_taken(&self, reply: &Reply) -> bool {
        reply.status.is_success()
    }
}

/// A delivery goes to one server, which must not be sent what was meant for another.
fn target(later: &Callback, first: &Callback, notice: &Notice) -> Option<String> {
    if later.url == first.url {
        return Some(notice.target.into());
    }
    let (later, first) = (Url::parse(&later.url).ok()?, Url::parse(&first.url).ok()?);
    (later.origin == first.origin).then_some(later.target)
}

/// What the escapes stand for.
struct Facts<'a> {
    message: &'a Message,
    handset: &'a [u8],
    other_party: &'a [u8],
    event: Option<u32>,
    time_ms: u64,
    body: Bytes,
    is_binary: bool,
    header: Bytes,
    data_coding: u8,
    supplier_id: &'a [u8],
    account: &'a str,
    url: &'a str,
    /// The group `smpp`, which is the only one.
    meta_data: Vec<(String, Vec<u8>)>,
}

impl<'a> Facts<'a> {
    /// Text is UTF-8 whatever its alphabet, as with Kannel's `mo-recode`.
    fn of_mo(message: &'a Message, names: &TlvNames) -> Self {
        let text = message.text();
        let elements = message.contents.first().map(|it| it.elements.clone()).unwrap_or_default();
        let meta_data = tlvs::of(message).iter().map(|tlv| match names.of(tlv.tag as u16) {
            Some((name, typed)) => (name.into(), tlvs::read(typed.kind, &tlv.value)),
            None => (format!("0x{:04X}", tlv.tag), tlv.value.to_vec()),
        });
        Self {
            message,
            handset: &message.header.source,
            other_party: &message.header.destination,
            event: None,
            time_ms: message.accepted_at,
            is_binary: text.is_none(),
            body: text.map_or_else(|| news::body(message), Bytes::from),
            header: sms::udh::write(None, &Segment { elements, body: Bytes::new() }),
            data_coding: message.header.data_coding as u8,
            supplier_id: b"",
            account: "",
            url: "",
            meta_data: meta_data.collect(),
        }
    }

    /// `None` if the mask does not ask for it.
    fn of_receipt(
        message: &'a Message,
        ending: &'a Ending,
        callback: &'a Callback,
    ) -> Option<Self> {
        let (news, error) = (News::of(ending), news::network_error(ending));
        // Another door's receipts come here if the customer's own URL has this style.
        let mask = match callback.style() {
            callback::Style::Kannel => callback.mask(),
            _ => event::DELIVERED | event::FAILED,
        };
        let event = event_of(news, mask)?;
        let supplier_id = ending.supplier_id();
        let body = match news {
            _ if event == event::TAKEN => "ACK/".into(),
            News::NeverTaken(Some(status)) => {
                format!("NACK/0x{:08x}/{}", status.0, status.name().unwrap_or("Unknown")).into()
            }
            News::NeverTaken(None) => {
                let cause = ending.cause().as_str_name().trim_start_matches("CAUSE_");
                format!("NACK/{}", cause.to_ascii_lowercase()).into()
            }
            _ => {
                let report = Report {
                    id: supplier_id,
                    state: state_of(ending.state()),
                    error: number(error).unwrap_or(0),
                    submitted_at_ms: message.accepted_at,
                    done_at_ms: ending.at,
                };
                report.to_sm(Address::default(), Address::default()).short_message
            }
        };
        Some(Self {
            message,
            handset: &message.submitted().destination,
            other_party: &message.submitted().source,
            event: Some(event),
            time_ms: ending.at,
            body,
            is_binary: false,
            header: Bytes::new(),
            data_coding: 0,
            supplier_id,
            account: callback.reference(),
            url: &callback.url,
            meta_data: Vec::from_iter(
                (!error.is_empty()).then(|| ("dlr_err".into(), error.into())),
            ),
        })
    }

    /// Takes a path and a query.
    fn fill(&self, template: &str) -> String {
        let (mut url, mut rest) = (String::new(), template);
        let mut words = self.words().skip(1);
        let mut is_in_path = true;
        while let Some((plain, escape)) = rest.split_once('%').filter(|_| url.len() <= LONGEST_URL)
        {
            url += plain;
            is_in_path &= !plain.contains('?');
            let (value, after) = self.escape(escape, &mut words).unwrap_or(("%".into(), escape));
            // A server may read these as steps in the path, even if they are escaped once.
            match is_in_path && value.bytes().all(|byte| byte == b'.') {
                true => url += &"%252E".repeat(value.len()),
                false => url += &value,
            }
            rest = after;
        }
        url + rest
    }

    /// The encoded value of the escape that `text` starts with, and what follows it.
    fn escape<'t>(
        &self,
        text: &'t str,
        words: &mut (impl Iterator<Item = &'t [u8]> + Clone),
    ) -> Option<(String, &'t str)> {
        let (code, rest) = text.split_at_checked(1)?;
        let Self { message, data_coding, .. } = *self;
        let value = match code {
            "%" => "%".into(),
            "#" => {
                let (group, rest) = rest.split_once('#')?;
                let (name, rest) = rest.split_once('#')?;
                let item = self.meta_data.iter().find(|it| group == "smpp" && it.0 == name);
                return Some((item.map(|(_, value)| encode(value)).unwrap_or_default(), rest));
            }
            "d" => or_unset(self.event),
            "p" => encode(self.handset),
            "P" => encode(self.other_party),
            "q" => with_plus(self.handset),
            "Q" => with_plus(self.other_party),
            "A" | "b" => encode(&self.body),
            "e" => hex::encode_upper(&self.body),
            "a" => join(self.words()),
            "k" => join(self.words().take(1)),
            "s" => join(words.take(1)),
            "S" => join(words.take(1)).replace("%2A", "~"),
            "r" => join(words.clone()),
            "F" => encode(self.supplier_id),
            "I" => message.id.uuid(),
            "i" => encode(news::supplier(message)),
            "n" => encode(&message.customer),
            "o" => encode(self.account),
            "t" => {
                let digits = news::digits(self.time_ms);
                let [y, m, d, hh, mm, ss] = [0, 2, 4, 6, 8, 10].map(|at| &digits[at..at + 2]);
                format!("20{y}-{m}-{d}+{hh}:{mm}:{ss}")
            }
            "T" => (self.time_ms / 1000).to_string(),
            "c" => u8::from(self.is_binary).to_string(),
            "C" => if self.is_binary { "8-BIT" } else { "UTF-8" }.into(),
            "O" => format!("{data_coding:02}"),
            "m" => or_unset(class(data_coding)),
            "M" => or_unset(indicator(data_coding)),
            "u" => encode(&self.header),
            "U" => hex::encode_upper(&self.header),
            "B" => encode(&message.header.service_type),
            "y" => message.header.priority_flag.to_string(),
            "R" => encode(self.url),
            "D" if !self.meta_data.is_empty() => {
                encode(format!("?smpp?{}", form(self.meta_data.iter().map(|(a, b)| (a, b)))))
            }
            "D" | "f" | "v" | "V" | "x" => String::new(),
            _ => return None,
        };
        Some((value, rest))
    }

    fn words(&self) -> impl Iterator<Item = &[u8]> + Clone {
        self.body.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty())
    }
}

fn event_of(news: News, mask: u32) -> Option<u32> {
    let (event, asked_by) = match news {
        News::Taken if mask & event::TAKEN != 0 => (event::TAKEN, event::TAKEN),
        // Without that bit, it can only be the supplier's ACCEPTD.
        News::Taken | News::UnderWay => (event::PENDING, event::PENDING),
        News::NeverTaken(_) => (event::REFUSED, event::REFUSED | event::FAILED),
        News::Ended(State::Delivered) => (event::DELIVERED, event::DELIVERED),
        // Its supplier does not say whether it arrived.
        News::Ended(State::Sent) => return None,
        News::Ended(_) => (event::FAILED, event::FAILED),
    };
    (mask & asked_by != 0).then_some(event)
}

fn join<'a>(words: impl Iterator<Item = &'a [u8]>) -> String {
    words.map(encode).collect::<Vec<_>>().join("+")
}

fn with_plus(number: &[u8]) -> String {
    number.strip_prefix(b"00").map_or_else(|| encode(number), |it| encode([b"+", it].concat()))
}

fn or_unset(number: Option<impl ToString>) -> String {
    number.map_or_else(|| "-1".into(), |number| number.to_string())
}

fn class(data_coding: u8) -> Option<u8> {
    (data_coding & 0x90 == 0x10 || data_coding >= 0xF0).then_some(data_coding & 3)
}

/// As the `mwi` parameter counts: 0 to 3 turn one on, and 4 to 7 turn it off.
fn indicator(data_coding: u8) -> Option<u8> {
    let off = if data_coding & 8 == 0 { 4 } else { 0 };
    (0xC0..0xF0).contains(&data_coding).then_some(off | data_coding & 3)
}
