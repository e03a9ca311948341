//! The real stages, outbox and socket cores on a model cluster, in virtual time, under faults.
//!
//! A seed makes a [`Plan`]. The [`World`] plays it, the [`ledger`] notes what peers and the events
//! topic saw, and [`checks`] holds that against the guarantees. `docs/testing.md` is the manual.

/// Adds a line to the scene's trace. It costs nothing unless one is kept.
macro_rules! trace {
    ($scene:expr, $($line:tt)+) => {
        if let Some(lines) = &mut $scene.trace {
            lines.push(format!("{:>9.3}  {}", $scene.now as f64 / 1e3, format_args!($($line)+)));
        }
    };
}

mod bank;
mod checks;
mod faults;
mod host;
mod ledger;
mod net;
mod peer;
mod plan;
mod scene;
mod text;
mod world;

use std::collections::BTreeSet;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::thread;
use std::time::Instant;

use proto::events::{Cause, Kind};
use stream::simulated::Flaw;

use crate::checks::{Breach, Promise};
use crate::faults::Fault;
use crate::ledger::{Journey, Ledger};
use crate::plan::Plan;
use crate::world::World;

const SEEDS: Range<u64> = 0..1000;

fn play(plan: Plan, is_traced: bool) -> (Option<Breach>, Vec<String>) {
    let mut world = World::new(plan, is_traced);
    let played = catch_unwind(AssertUnwindSafe(|| world.play()));
    let panicked = |_| Err(Breach { promise: Promise::NoPanic, detail: "see above".into() });
    (played.unwrap_or_else(panicked).err(), world.scene.trace.unwrap_or_default())
}

/// `SIMULATION_SEEDS` is one seed, or a range such as `0..100000`.
fn chosen_seeds() -> Range<u64> {
    let Ok(text) = std::env::var("SIMULATION_SEEDS") else { return SEEDS };
    let number = |text: &str| text.parse::<u64>().expect("SIMULATION_SEEDS is N or FROM..TO");
    match text.split_once("..") {
        Some((from, to)) => number(from)..number(to),
        None => number(&text)..number(&text) + 1,
    }
}

/// The first few, in order. Each run has one thread, and each core takes a share of the seeds.
fn breaches(seeds: Range<u64>) -> Vec<(u64, Breach)> {
    let threads = thread::available_parallelism().map_or(1, usize::from);
    let search = |first| {
        let share = seeds.clone().skip(first).step_by(threads);
        Vec::from_iter(share.filter_map(|it| Some((it, play(Plan::new(it), false).0?))).take(5))
    };
    let mut breaches: Vec<_> = thread::scope(|scope| {
        let searches = Vec::from_iter((0..threads).map(|first| scope.spawn(move || search(first))));
        searches.into_iter().flat_map(|it| it.join().expect("a run's panic is caught")).collect()
    });
    breaches.sort_by_key(|(seed, _)| *seed);
    breaches
}

#[test]
fn every_seed_keeps_the_promises() {
    let (seeds, started_at) = (chosen_seeds(), Instant::now());
    let count = seeds.clone().count();
    let breaches = breaches(seeds.clone());
    if let Some(seed) = breaches.first().map(|it| it.0).or((count == 1).then_some(seeds.start)) {
        println!("{}", Plan::new(seed));
        play(Plan::new(seed), true).1.iter().for_each(|line| println!("{line}"));
    }
    for (seed, Breach { promise, detail }) in &breaches {
        println!("SIMULATION_SEEDS={seed} breaks {promise:?}: {detail}");
    }
    assert!(breaches.is_empty(), "the trace above is that of the first seed listed");
    println!("{count} seeds, {:.0} a second", count as f64 / started_at.elapsed().as_secs_f64());
}

#[test]
fn a_seed_always_gives_the_same_run() {
    for seed in 0..20 {
        let [first, second] = [(); 2].map(|()| play(Plan::new(seed), true).1);
        assert!(first == second, "seed {seed} gave two different runs");
    }
}

#[test]
fn the_seeds_reach_every_kind_of_failover() {
    // Several seeds for each, so that none is reached only by luck.
    let mut unseen = [
        (Kind::Rerouted, Cause::SupplierDown),
        (Kind::Rerouted, Cause::Refused),
        (Kind::Rerouted, Cause::Moved),
        (Kind::SupplierDown, Cause::None),
        (Kind::SupplierFailing, Cause::None),
        (Kind::SupplierProbed, Cause::None),
        (Kind::SupplierRestored, Cause::None),
    ]
    .repeat(3);
    for plan in SEEDS.map(Plan::new).filter(|plan| plan.has_fallbacks) {
        let mut world = World::new(plan, false);
        // Breaches are for the test of every seed to report.
        world.play().ok();
        let Ledger { journeys, about_suppliers, .. } = &world.scene.ledger;
        let events = journeys.iter().flat_map(Journey::events).chain(about_suppliers);
        let mut seen = BTreeSet::from_iter(events.map(|event| (event.kind(), event.cause())));
        unseen.retain(|it| !seen.remove(it));
        if unseen.is_empty() {
            return;
        }
    }
    panic!("too few seeds led to {unseen:?}");
}

/// Only plans with a fault that `exposes` the flaw are played, to save time.
#[track_caller]
fn assert_caught(flaw: Flaw, exposes: fn(Fault) -> bool, expected: Promise) {
    let catches = |seed: &u64| {
        let mut plan = Plan::new(*seed);
        plan.engine.flaw = Some(flaw);
        plan.faults.iter().any(|(_, fault)| exposes(*fault))
            && play(plan, false).0.is_some_and(|breach| breach.promise == expected)
    };
    let seed = (0..10 * SEEDS.end).find(catches).expect("no seed caught the flaw");
    println!("seed {seed} caught {flaw:?} as a breach of {expected:?}");
}

#[test]
fn an_answer_before_the_store_is_caught() {
    assert_caught(Flaw::AnswersBeforeStoring, |it| matches!(it, Fault::Crash(_)), Promise::Stored);
}

#[test]
fn notes_that_leave_before_their_commit_are_caught() {
    assert_caught(
        Flaw::NotesBeforeCommit,
        |it| matches!(it, Fault::Crash(_)),
        Promise::BoundedRepeats,
    );
}

#[test]
fn a_late_commit_that_is_not_fenced_is_caught() {
    assert_caught(Flaw::NoFencing, |it| matches!(it, Fault::Freeze(_)), Promise::EndsOnce);
}

#[test]
fn a_row_missing_from_the_changelog_is_caught() {
    assert_caught(Flaw::LosesRows, |it| matches!(it, Fault::Stop(_)), Promise::EndsOnce);
}

#[test]
fn a_node_that_keeps_its_links_while_cut_off_is_caught() {
    assert_caught(
        Flaw::UncheckedNotes,
        |it| matches!(it, Fault::CutOff(_)),
        Promise::SupplierLimits,
    );
}

#[test]
fn a_hand_over_just_after_an_interruption_is_caught() {
    assert_caught(
        Flaw::ForgetsLeases,
        |it| matches!(it, Fault::Interrupt(_)),
        Promise::SupplierLimits,
    );
}
