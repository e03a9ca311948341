//! The guarantees, held against the ledger.

use std::collections::{BTreeMap, BTreeSet};

use proto::events::{Cause, Event, Kind, State};
use smpp::receipt;

use crate::ledger::{Journey, Ledger, Usage, is_success};
use crate::plan::Plan;
use crate::scene::Account;
use crate::text::{Fate, Text};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Promise {
    Stored,
    EndsOnce,
    BoundedRepeats,
    SupplierLimits,
    NoStalls,
    Unchanged,
    Failover,
    Money,
    NoPanic,
}

pub struct Breach {
    pub promise: Promise,
    pub detail: String,
}

type Check = Result<(), Breach>;

macro_rules! ensure {
    ($promise:ident, $holds:expr, $($detail:tt)+) => {
        let holds: bool = $holds;
        if !holds {
            return Err(Breach { promise: Promise::$promise, detail: format!($($detail)+) });
        }
    };
}

/// What must hold at any time.
pub fn safety(plan: &Plan, ledger: &Ledger) -> Check {
    ensure!(Unchanged, ledger.changed.is_empty(), "texts arrived as {:?}", ledger.changed);
    ledger.usage.iter().try_for_each(|(account, usage)| limits(plan, *account, usage))?;
    each_text(plan, ledger, |text, journey| {
        journey.messages.values().try_for_each(|events| history(plan, text, journey, events))?;
        ensure!(EndsOnce, journey.overtaken.is_empty(), "a receipt came before its response");
        journey.messages.values().try_for_each(|events| moves(plan, events))?;
        one_way(text, journey)?;
        copies(plan, text, journey)
    })?;
    repeats(plan, ledger)
}

/// What must hold once all has drained, but for the traffic of an account that is still absent.
pub fn completeness(plan: &Plan, ledger: &Ledger, absent: Option<Account>) -> Check {
    each_text(plan, ledger, |text, journey| {
        stored(plan, text, journey)?;
        if absent.is_some() {
            return Ok(());
        }
        for (id, events) in &journey.messages {
            ensure!(EndsOnce, ending(events).is_some(), "{id} never ended");
        }
        if text.is_mt() { receipts(plan, text, journey) } else { Ok(()) }
    })
}

fn each_text(plan: &Plan, ledger: &Ledger, check: impl Fn(&Text, &Journey) -> Check) -> Check {
    for (number, (text, journey)) in plan.texts.iter().zip(&ledger.journeys).enumerate() {
        check(text, journey)
            .map_err(|it| Breach { detail: format!("text {number}: {}", it.detail), ..it })?;
    }
    Ok(())
}

fn limits(plan: &Plan, account: Account, usage: &Usage) -> Check {
    let (limits, Usage { most_binds, widest_window, arrivals, .. }) = (plan.limits(account), usage);
    ensure!(SupplierLimits, *widest_window <= limits.window, "{account}: window {widest_window}");
    if let Account::Supplier(_) = account {
        let binds = limits.binds + plan.receiver_binds;
        ensure!(SupplierLimits, *most_binds <= binds, "{account} had {most_binds} binds");
        let is_crowded = |times: &&[u64]| times[times.len() - 1] - times[0] < 1000;
        let crowd = plan.rate.and_then(|rate| arrivals.windows(rate + 1).find(is_crowded));
        ensure!(SupplierLimits, crowd.is_none(), "{account} got parts at {crowd:?}");
    }
    Ok(())
}

fn stored(plan: &Plan, text: &Text, journey: &Journey) -> Check {
    let events = || journey.events().filter(|event| event.kind() == Kind::Accepted);
    for (id, sent) in journey.ids.iter().zip(&journey.sent) {
        let Some(id) = id else { continue };
        // An MO has no ids, and the id of a part that came twice may be an alias.
        let is_listed = text.is_mt() && (*sent == 1 || text.parts.len() == 1);
        let has = |event: &Event| !is_listed || event.part_ids.iter().any(|it| it == id);
        // The parts of a long message are accepted together, or when their time is up.
        let is_due = journey.ids.iter().all(Option::is_some);
        ensure!(
            Stored,
            !is_due || events().any(has),
            "{id:?} was acknowledged, but never accepted"
        );
    }
    let is_whole = journey.ids.iter().all(Option::is_some) && !plan.is_impatient;
    ensure!(Stored, !is_whole || journey.copies(text) > 0, "its parts were never joined");
    Ok(())
}

fn ending(events: &[Event]) -> Option<&Event> {
    events.iter().find(|event| event.kind() == Kind::Ended)
}

/// One message's events count up from its acceptance, and end it once, as the far side would.
fn history(plan: &Plan, text: &Text, journey: &Journey, events: &[Event]) -> Check {
    let id = &events[0].message_id;
    let numbers: Vec<_> = events.iter().map(|event| event.sequence).collect();
    ensure!(EndsOnce, (1..).zip(&numbers).all(|(a, b)| a == *b), "{id} has events {numbers:?}");
    let kinds: Vec<_> = events.iter().map(Event::kind).collect();
    let is_waiting = |kind: &&Kind| matches!(kind, Kind::Delayed | Kind::Rerouted);
    let rest = &kinds[1 + kinds[1..].iter().take_while(is_waiting).count()..];
    let is_in_order = matches!(
        rest.strip_prefix(&[Kind::Sent]).unwrap_or(rest),
        [] | [Kind::Ended] | [Kind::Ended, Kind::ReceiptAcknowledged | Kind::ReceiptDropped]
    );
    ensure!(EndsOnce, kinds[0] == Kind::Accepted && is_in_order, "{id} has events {kinds:?}");

    let Some(ending) = ending(events) else { return Ok(()) };
    let was_taken = journey.taken.iter().all(|takers| !takers.is_empty());
    let is_moved = plan.may_meet_change(text);
    let is_partial = text.is_broken() || (events[0].parts as usize) < text.pdus.len();
    let was_repeated = journey.sent.iter().any(|sent| *sent > 1);
    let is_true = match (ending.state(), ending.cause()) {
        (State::Delivered, _) if !text.is_mt() => was_taken || is_partial,
        (State::Delivered, _) => was_taken && (text.fate == Fate::Delivered || text.is_barred()),
        (State::Sent, _) => was_taken && !plan.has_receipts,
        (State::Undeliverable, Cause::Network) => was_taken && text.fate == Fate::Undeliverable,
        (State::Rejected, Cause::Refused) => match text.fate {
            Fate::Barred => !plan.has_fallbacks || is_moved,
            fate => matches!(fate, Fate::Refused | Fate::BarredLate),
        },
        (State::Rejected, Cause::Incomplete) => is_partial && (plan.is_impatient || was_repeated),
        (State::Rejected, Cause::NoRoute) => is_moved,
        (State::Expired, Cause::Validity) => text.has_validity(),
        (State::Expired, Cause::Retention) => plan.is_impatient,
        (State::Unknown, Cause::NoReceipt) => was_taken && (plan.is_impatient || is_moved),
        (State::Unknown, Cause::Unanswered) => plan.never_repeats && !plan.is_calm,
        _ => false,
    };
    ensure!(EndsOnce, is_true, "{id} ended as {:?}, {:?}", ending.state(), ending.cause());
    Ok(())
}

/// A message moves only for a reason, and never back to a supplier that refused it.
fn moves(plan: &Plan, events: &[Event]) -> Check {
    let mut refusers = Vec::new();
    for [before, event] in events.array_windows().filter(|[_, it]| it.kind() == Kind::Rerouted) {
        let Event { message_id: id, supplier: to, .. } = event;
        match event.cause() {
            Cause::Refused => refusers.push(&before.supplier),
            // It is routed anew.
            Cause::Moved => refusers.clear(),
            _ => {
                let is_needless = plan.is_calm && plan.absent.is_none();
                ensure!(Failover, !is_needless, "{id} left a supplier that was never down");
            }
        }
        ensure!(Failover, !refusers.contains(&to), "{id} went back to {to}, which refused it");
    }
    Ok(())
}

/// One supplier takes all of a message's parts, unless an answer was lost.
fn one_way(text: &Text, journey: &Journey) -> Check {
    let takers: BTreeSet<_> = journey.taken.iter().flatten().map(|it| it.0).collect();
    let is_excused = !text.is_mt()
        || journey.messages.len() > 1
        || journey.events().any(|it| (it.kind(), it.cause()) == (Kind::Delayed, Cause::Unanswered));
    ensure!(Failover, is_excused || takers.len() <= 1, "its parts were taken by {takers:?}");
    Ok(())
}

/// Each id that was given out has the receipt that it asked for, and no other.
fn receipts(plan: &Plan, text: &Text, journey: &Journey) -> Check {
    let endings: Vec<_> = journey.messages.values().filter_map(|events| ending(events)).collect();
    let is_dropped =
        plan.is_impatient && journey.events().any(|event| event.kind() == Kind::ReceiptDropped);
    for id in journey.ids.iter().flatten().chain(journey.receipts.keys()) {
        let lists = |events: &&Vec<Event>| events[0].part_ids.iter().any(|it| it == id);
        let mut states: Vec<_> = match journey.messages.values().find(lists) {
            Some(events) => ending(events).map(Event::state).into_iter().collect(),
            // An alias may stand for any copy, and loses track of one that is rerouted.
            None => endings.iter().map(|event| event.state()).collect(),
        };
        if journey.events().any(|event| event.kind() == Kind::Rerouted) {
            states.push(State::Unknown);
        }
        let seen = journey.receipts.get(id).map_or(&[][..], Vec::as_slice);
        let is_wanted = |state: &State| text.wants_receipt(is_success(*state));
        let is_owed = states.iter().all(is_wanted) && !is_dropped;
        ensure!(EndsOnce, !is_owed || seen.iter().any(|it| it.is_taken), "{id:?} got no receipt");
        for it in seen {
            let is_true = states.iter().any(|state| is_wanted(state) && word(*state) == it.state);
            let is_steady = it.state == seen[0].state;
            ensure!(EndsOnce, is_true && is_steady, "{id:?} was told {}, of {states:?}", it.state);
        }
    }
    Ok(())
}

fn word(state: State) -> receipt::State {
    match state {
        State::Sent => receipt::State::Accepted,
        State::Delivered => receipt::State::Delivered,
        State::Undeliverable => receipt::State::Undeliverable,
        State::Expired => receipt::State::Expired,
        State::Rejected => receipt::State::Rejected,
        _ => receipt::State::Unknown,
    }
}

/// The gateway makes no message of its own, and a repeat keeps its message's reference.
fn copies(plan: &Plan, text: &Text, journey: &Journey) -> Check {
    let sent = journey.sent.iter().copied().min().unwrap_or(0);
    let (copies, most) = (journey.copies(text), if plan.is_calm { sent.min(1) } else { sent });
    ensure!(BoundedRepeats, copies <= most, "it became {copies} messages");
    let references: BTreeSet<_> = journey.taken.iter().flatten().map(|it| it.1).collect();
    let messages = journey.messages.len();
    ensure!(BoundedRepeats, references.len() <= messages, "it came under {references:?}");
    Ok(())
}

fn repeats(plan: &Plan, ledger: &Ledger) -> Check {
    let mut repeats = BTreeMap::<Account, usize>::new();
    for (number, (text, journey)) in plan.texts.iter().zip(&ledger.journeys).enumerate() {
        for seen in journey.receipts.values() {
            let taken = seen.iter().filter(|it| it.is_taken).count();
            *repeats.entry(text.from).or_default() += taken.saturating_sub(1);
        }
        // An MO is forwarded even if it is incomplete.
        let copies = if text.is_mt() { journey.copies(text) } else { journey.messages.len() };
        let is_warning =
            |it: &&Event| (it.kind(), it.cause()) == (Kind::Delayed, Cause::Unanswered);
        let warnings = journey.events().filter(is_warning).count();
        for (part, takers) in journey.taken.iter().enumerate() {
            let extra = takers.len().saturating_sub(copies);
            // A text may be several messages at several suppliers. The warnings say whose repeat.
            let is_warned_of = |at: usize| {
                let taker = takers[at].0;
                let own = journey
                    .events()
                    .filter(is_warning)
                    .filter(|it| it.supplier == taker.to_string());
                takers[..at].iter().filter(|it| it.0 == taker).count() < own.count()
            };
            let mut blamed = Vec::from_iter(0..takers.len());
            blamed.sort_by_key(|at| !is_warned_of(*at));
            blamed[..extra].iter().for_each(|at| *repeats.entry(takers[*at].0).or_default() += 1);
            let most = if plan.never_repeats { 0 } else { warnings };
            ensure!(
                BoundedRepeats,
                !text.is_mt() || extra <= most,
                "text {number}: part {part} was repeated {extra} times, with {warnings} warnings"
            );
        }
    }
    for (account, repeats) in repeats {
        let excused = ledger.usage.get(&account).map_or(0, |usage| usage.excused);
        ensure!(BoundedRepeats, repeats <= excused, "{account}: {repeats} repeats, not {excused}");
    }
    Ok(())
}
