//! Each supplier's latest receipts that matched no message.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

use proto::history::{Newest, Unmatched, UnmatchedList};
use proto::records::Receipt;
use stream::{Context, Result, Table, Timestamp};

use crate::terms::is_same_number;

/// By supplier, so that a flood from one hides no other's.
const LISTS: Table<UnmatchedList> = Table::new(8);
const MOST: usize = 100;

pub fn apply(news: Vec<Unmatched>, max_age: Duration, cx: &mut Context) -> Result<()> {
    let mut by_supplier = BTreeMap::<String, Vec<Unmatched>>::new();
    for it in news {
        by_supplier.entry(it.receipt.supplier.clone()).or_default().push(it);
    }
    for (supplier, news) in by_supplier {
        let mut list = LISTS.take(cx, supplier.as_bytes())?.unwrap_or_default().receipts;
        for new in news {
            if new.has_matched {
                list.retain(|old| old.receipt != new.receipt);
                continue;
            }
            // The first few come before there is enough evidence.
            for old in list.iter_mut().filter(|old| old.settings == new.settings) {
                old.is_confirmed |= new.is_confirmed;
            }
            list.insert(list.partition_point(|old| time(old) <= time(&new)), new);
            list.drain(..list.len().saturating_sub(MOST));
        }
        keep(supplier.as_bytes(), list, max_age, cx);
    }
    Ok(())
}

pub fn on_due(row: &stream::DueRow, max_age: Duration, cx: &mut Context) -> Result<()> {
    if let Some((supplier, list)) = LISTS.claim(row)? {
        keep(supplier, list.receipts, max_age, cx);
    }
    Ok(())
}

pub fn newest(Newest { supplier, limit }: &Newest, cx: &Context) -> Result<Vec<Unmatched>> {
    let lists = match supplier.is_empty() {
        true => LISTS.all(cx)?.into_iter().map(|(_, list)| list).collect(),
        false => Vec::from_iter(LISTS.get(cx, supplier.as_bytes())?),
    };
    let mut all = Vec::from_iter(lists.into_iter().flat_map(|it| it.receipts.into_iter().rev()));
    all.sort_by_key(|it| Reverse(time(it)));
    all.truncate(*limit as usize);
    Ok(all)
}

/// Returns how many had the number, as their handset or anywhere in their words.
pub fn erase(number: &[u8], max_age: Duration, cx: &mut Context) -> Result<u64> {
    let digits = sms::number::normalise(number);
    let has_number =
        |Unmatched { receipt: Receipt { handset, ending, .. }, .. }: &mut Unmatched| {
            is_same_number(handset, number)
                || ending.raw().windows(digits.len().max(1)).any(|it| it == digits)
        };
    let mut erased = 0;
    for (supplier, UnmatchedList { mut receipts }) in LISTS.all(cx)? {
        let count = receipts.extract_if(.., has_number).count();
        if count > 0 {
            LISTS.take(cx, &supplier)?;
            keep(&supplier, receipts, max_age, cx);
        }
        erased += count as u64;
    }
    Ok(erased)
}

fn keep(supplier: &[u8], mut receipts: Vec<Unmatched>, max_age: Duration, cx: &mut Context) {
    receipts.retain(|it| time(it) + max_age > cx.now());
    if let Some(due) = receipts.first().map(|oldest| time(oldest) + max_age) {
        LISTS.insert(cx, supplier, &UnmatchedList { receipts }, Some(due));
    }
}

fn time(unmatched: &Unmatched) -> Timestamp {
    Timestamp(unmatched.receipt.ending.at)
}
