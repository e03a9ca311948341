//! The standard load. Any part can be made again from its number, so none has to be kept.

use bytes::Bytes;
use fastrand::Rng;
use smpp::{Address, Sm};

/// `#`, four hex digits for the run, ten for the part, and a space.
const TAG_LEN: usize = 16;
const SINGLE_LEN: usize = 160;
const PART_LEN: usize = 153;
const NUMBER_LEN: usize = 12;

/// Large enough that a gateway which compresses gains no more than it would on real traffic.
const PROSE_LEN: usize = 512 * 1024;

const PREFIXES: [&str; 8] = ["447", "4915", "3934", "9198", "9055", "3809", "6281", "5255"];
const SENDERS: [(u8, u8, &str); 6] = [
    (5, 0, "AcmeBank"),
    (5, 0, "ParcelCo"),
    (5, 0, "Verify"),
    (5, 0, "CityClinic"),
    (1, 1, "447700900001"),
    (1, 1, "12025550147"),
];

/// `9` stands for any digit and `*` for any letter. Every character is the same in GSM and ASCII.
const SENTENCES: [&str; 12] = [
    "Your verification code is 999999. Do not share it with anyone. ",
    "Parcel **999999999 is out for delivery and should arrive by 19:09. ",
    "A payment of 999.99 was made with the card ending 9999. Not you? Call us. ",
    "Reminder: your appointment is on 19/09 at 19:30, room 99. Reply C to cancel. ",
    "Track your order at example.com/t/******** ",
    "This weekend only: 90% off everything with code ****99! ",
    "Flight **999 now leaves from gate *99. Boarding closes at 09:45. ",
    "Your balance is 9,999.99 and your next bill is due in 9 days. ",
    "9999 is your login PIN. It expires in 9 minutes. ",
    "Your driver is 9 minutes away in a grey car, plate **99 ***. ",
    "We have your request (case 9999999) and will answer within 99 hours. ",
    "To opt out, text STOP to 79999. ",
];

/// Where a part stands. Parts are numbered from 0 across the run.
#[derive(Clone, Copy, Debug)]
pub struct Place {
    pub number: u64,
    /// From 1.
    pub index: u8,
    pub total: u8,
}

pub struct Load {
    seed: u64,
    /// Tells this run's parts from any that an earlier run left in the gateway.
    run: u16,
    prefix: Option<String>,
    prose: Vec<u8>,
    lengths: Rng,
}

/// What a part holds.
pub struct Content<'a> {
    sender: (u8, u8, &'static str),
    destination: [u8; NUMBER_LEN],
    reference: u8,
    tag: [u8; TAG_LEN],
    prose: &'a [u8],
}

impl Load {
    pub fn new(seed: u64, run: u16, prefix: Option<String>) -> Self {
        let mut rng = Rng::with_seed(seed);
        let mut prose = Vec::with_capacity(PROSE_LEN + SINGLE_LEN);
        while prose.len() < PROSE_LEN {
            prose.extend(SENTENCES[rng.usize(..SENTENCES.len())].bytes().map(|byte| match byte {
                b'9' => rng.u8(b'0'..=b'9'),
                b'*' => rng.u8(b'A'..=b'Z'),
                _ => byte,
            }));
        }
        Self { seed: rng.u64(..), run, prefix, prose, lengths: rng }
    }

    /// How many parts the next message has.
    pub fn next_total(&mut self) -> u8 {
        match self.lengths.u8(..10) {
            0..7 => 1,
            7..9 => 2,
            _ => 3,
        }
    }

    pub fn content(&self, place: Place) -> Content<'_> {
        let Place { number, index, total } = place;
        let first = number - u64::from(index - 1);
        let mut rng = Rng::with_seed(self.seed.wrapping_add(first));

        let mut destination = [0; NUMBER_LEN];
        write_digits::<10>(&mut destination, rng.u64(..));
        let country = PREFIXES[rng.usize(..PREFIXES.len())];
        let prefix = self.prefix.as_deref().unwrap_or(country);
        destination.iter_mut().zip(prefix.bytes()).for_each(|(digit, given)| *digit = given);

        let mut tag = *b"#               ";
        write_digits::<16>(&mut tag[1..5], self.run.into());
        write_digits::<16>(&mut tag[5..TAG_LEN - 1], number);

        let last_len = rng.usize(40..=if total == 1 { SINGLE_LEN } else { PART_LEN });
        let length = if index == total { last_len } else { PART_LEN };
        let start = rng.usize(..PROSE_LEN - 4 * SINGLE_LEN) + usize::from(index) * PART_LEN;
        Content {
            sender: SENDERS[rng.usize(..SENDERS.len())],
            destination,
            reference: rng.u8(..),
            tag,
            prose: &self.prose[start..][..length - TAG_LEN],
        }
    }

    pub fn sm(&self, place: Place) -> Sm {
        let content = self.content(place);
        let (source, destination) = content.addresses();
        let Content { reference, tag, prose, .. } = content;
        let header = [5, 0, 3, reference, place.total, place.index];
        let header = if place.total > 1 { &header[..] } else { &[] };
        Sm {
            source,
            destination,
            esm_class: if header.is_empty() { 0 } else { Sm::UDHI },
            registered_delivery: 1,
            short_message: [header, &tag, prose].concat().into(),
            ..Sm::default()
        }
    }

    /// A message's parts, one after another, make its JSON up to the closing brace. Nothing in them
    /// needs an escape.
    pub fn write_json(&self, place: Place, out: &mut Vec<u8>) {
        let Content { sender: (.., sender), destination, tag, prose, .. } = self.content(place);
        let mut write = |pieces: &[&[u8]]| pieces.iter().for_each(|it| out.extend_from_slice(it));
        if place.index == 1 {
            write(&[br#"{"from":""#, sender.as_bytes(), br#"","to":"+"#, &destination]);
            write(&[br#"","text":""#]);
        }
        write(&[&tag, prose, if place.index == place.total { b"\"" } else { b"" }]);
    }

    /// The number of the part that starts with this text, if it is one of this run's.
    pub fn identify(&self, text: &[u8]) -> Option<u64> {
        let [b'#', digits @ .., b' '] = text.first_chunk::<TAG_LEN>()? else { return None };
        let tag = u64::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()?;
        (tag >> 40 == u64::from(self.run)).then_some(tag & ((1 << 40) - 1))
    }
}

impl Content<'_> {
    /// The source and the destination.
    pub fn addresses(&self) -> (Address, Address) {
        let ((ton, npi, sender), number) = (self.sender, Bytes::copy_from_slice(&self.destination));
        (Address { ton, npi, text: sender.into() }, Address { ton: 1, npi: 1, text: number })
    }

    /// Whether this PDU, whose text is `text`, is that part unchanged.
    pub fn matches(&self, sm: &Sm, text: &[u8]) -> bool {
        text.split_at_checked(TAG_LEN) == Some((&self.tag, self.prose))
            && sm.source.text == self.sender.2
            && sm.destination.text == self.destination[..]
            && sm.data_coding == 0
    }
}

fn write_digits<const BASE: u64>(digits: &mut [u8], mut number: u64) {
    for digit in digits.iter_mut().rev() {
        *digit = b"0123456789abcdef"[(number % BASE) as usize];
        number /= BASE;
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use sms::Alphabet;

    use super::*;
    use crate::text;

    #[test]
    fn the_mix_is_standard_and_no_message_would_be_cut_differently() {
        let mut load = Load::new(1, 7, None);
        let (mut first, mut mix, mut destinations) = (0, [0_u32; 3], HashSet::new());
        for _ in 0..3_000 {
            let total = load.next_total();
            let place = |index| Place { number: first + u64::from(index) - 1, index, total };
            let parts: Vec<Sm> = (1..=total).map(|index| load.sm(place(index))).collect();
            let segments: Vec<_> = parts.iter().map(|sm| text::open(sm).unwrap().1).collect();
            let whole = sms::Segment::plain(sms::join(&segments));
            assert_eq!(text::read(&parts).unwrap().as_bytes(), whole.body);
            assert_eq!(sms::split(Alphabet::Gsm7, vec![whole]).unwrap(), segments);
            assert_eq!(load.identify(&segments[0].body), Some(first));
            destinations.extend(parts.into_iter().map(|sm| sm.destination));
            mix[usize::from(total) - 1] += 1;
            first += u64::from(total);
        }
        assert_eq!(mix.map(|count| (count + 150) / 300), [7, 2, 1]);
        assert_eq!(destinations.len(), 3_000);
    }
}
