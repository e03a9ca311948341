//! A book as bytes: its tariffs, then each destination as its distance from the one before.

use money::Currency;
use prost::encoding::{decode_varint, encode_varint};
use stream::Timestamp;

use crate::book::Step;
use crate::{Book, Destination};

impl Book {
    pub fn pack(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        let mut put = |number: u64| encode_varint(number, &mut bytes);
        let tariffs = self.bounds.len() as u32 - 1;
        put(self.currency().to_bits().into());
        put(tariffs.into());
        for tariff in (0..tariffs).map(|number| self.tariff(number)) {
            put(tariff.len() as u64);
            for step in tariff {
                let currency = step.currency.map_or(0, Currency::to_bits);
                put(step.from.0);
                put(step.nanos);
                put(u64::from(currency) << 1 | u64::from(step.is_carried));
            }
        }
        let mut last = 0;
        for (Destination(bits), tariff) in self.trie.entries() {
            // Symbols fill the top bits, so the low ones are mostly zero.
            let distance = bits - std::mem::replace(&mut last, bits);
            let zeros = (distance.trailing_zeros() / 4).min(15);
            put(distance >> (4 * zeros));
            put(u64::from(tariff) << 4 | u64::from(zeros));
        }
        bytes
    }

    /// `None` for bytes that [`Self::pack`] cannot have made.
    pub fn unpack(mut bytes: &[u8]) -> Option<Self> {
        let take = |bytes: &mut &[u8]| decode_varint(bytes).ok();
        let bytes = &mut bytes;
        let currency = Currency::from_bits(take(bytes)? as u32)?;
        let (tariffs, mut steps, mut bounds) = (take(bytes)?, Vec::new(), vec![0]);
        for _ in 0..tariffs {
            for _ in 0..take(bytes).filter(|length| *length > 0)? {
                let (from, nanos, flags) = (Timestamp(take(bytes)?), take(bytes)?, take(bytes)?);
                let currency = Currency::from_bits((flags >> 1) as u32);
                steps.push(Step { from, nanos, currency, is_carried: flags & 1 == 1 });
            }
            bounds.push(steps.len() as u32);
        }
        let (mut entries, mut last) = (Vec::new(), 0u64);
        while !bytes.is_empty() {
            let (distance, both) = (take(bytes)?, take(bytes)?);
            let (distance, tariff) = (distance << (4 * (both & 15)), both >> 4);
            last = last.checked_add(distance)?;
            let is_new = distance > 0 || entries.is_empty();
            if !is_new || tariff >= tariffs || !Destination(last).is_sound() {
                return None;
            }
            entries.push((Destination(last), tariff as u32));
        }
        Some(Self::new(&entries, steps, bounds, currency))
    }
}
