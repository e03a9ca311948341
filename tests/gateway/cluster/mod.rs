//! Several nodes under load, while they, their brokers and their suppliers fail.

mod books;
mod faults;
mod flow;
mod relay;
mod reporting;
mod rig;

use std::time::Instant;

use simulator::bench::Report;

use self::faults::{Fault, Site};
use self::flow::{Flow, MAX_UNCONFIRMED};
use self::rig::{Cluster, NODES};
use crate::harness::{Engine, seeded};

/// SMSLUICE_FAULT_ROUNDS=N gives the long form: N rounds, all but the first in random order.
#[test]
#[ignore = "starts three Kafka brokers: run scripts/test-all"]
fn every_fault_in_turn_loses_nothing_and_repeats_within_the_bound() {
    let rounds = std::env::var("SMSLUICE_FAULT_ROUNDS").map_or(1, |it| it.parse::<u64>().unwrap());
    let (mut rng, mut faults, mut site) = (seeded(), Fault::ALL, Site::start());
    let repeats = |site: &Site| -> Vec<u64> {
        site.cluster.flows.iter().map(Flow::progress).map(|it| it.repeated).collect()
    };
    // Judged fault by fault, so that a mild one leaves no room for a bad one.
    let mut allowed = repeats(&site);
    assert!(allowed.iter().all(|&count| count == 0), "repeats before any fault: {allowed:?}");
    for _ in 0..rounds {
        for fault in faults {
            let (victim, started, before) = (rng.usize(..NODES), Instant::now(), repeats(&site));
            println!("{fault:?} {victim}");
            site.suffer(fault, victim);
            let new = Vec::from_iter(repeats(&site).iter().zip(before).map(|(now, it)| now - it));
            println!("  calm after {:.1?}, with repeats {new:?}", started.elapsed());
            for (allowed, new) in allowed.iter_mut().zip(new) {
                *allowed += new.min(fault.repeats_allowed());
            }
        }
        rng.shuffle(&mut faults);
    }

    let reports = site.finish();
    assert!(reports.iter().any(|report| report.repeated > 0), "no fault caught a part in flight");
    for (report, allowed) in reports.iter().zip(allowed) {
        // A write that was answered "try later" may have been stored. It is then a message of its
        // own, whose receipt has an id that the customer never saw.
        let doubtful = report.receipts_unknown;
        assert!(doubtful <= report.try_later, "{report:#?}");
        assert!(report.repeated_with_new_reference <= doubtful, "{report:#?}");
        assert!(report.repeated <= allowed + doubtful, "{allowed} allowed: {report:#?}");
        // Every fault but the supplier's can repeat receipts.
        let crashes = rounds * (Fault::ALL.len() as u64 - 1);
        assert!(report.receipts_repeated <= crashes * MAX_UNCONFIRMED, "{report:#?}");
        let rest = Report { receipts_unknown: 0, repeated_with_new_reference: 0, ..report.clone() };
        assert!(rest.is_clean_but_for_repeats(), "{report:#?}");
    }
}

#[test]
#[ignore = "needs a Kafka broker: run scripts/test-all"]
fn a_rolling_restart_under_load_repeats_nothing_and_no_bind_is_refused() {
    let mut cluster = Cluster::start(Engine::shared_kafka(), |_| String::new());
    for node in 0..NODES {
        cluster.nodes[node].stop();
        // As an operator would: on to the next as soon as this one is ready.
        cluster.nodes[node].run();
    }
    cluster.await_calm();

    assert_eq!(cluster.binds_refused(), 0);
    for report in cluster.finish() {
        assert!(report.is_clean(), "{report:#?}");
        assert!(report.disconnects >= NODES as u64, "{report:#?}");
        assert_eq!((report.resubmitted_copies, report.resubmitted_receipts), (0, 0));
    }
}
