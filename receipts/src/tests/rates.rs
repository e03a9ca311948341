use State::{Delivered, Undeliverable};

use super::*;

/// Sends `count` messages in each minute. The first `delivered` of them are, and the rest get a
/// receipt in the `other` state, if any.
fn run(rig: &mut Rig, minutes: u64, count: u64, delivered: u64, other: Option<State>) {
    for _ in 0..minutes {
        for at in 0..count {
            let number = rig.driver.now().0 + at;
            rig.close(&message(&[number]), 1, &[&number.to_string()]);
            if let Some(state) = if at < delivered { Some(Delivered) } else { other } {
                rig.report(&number.to_string(), state);
            }
        }
        rig.wait(60);
    }
}

/// Lets the last minute be judged.
fn alerts(rig: &mut Rig) -> Vec<(Kind, String)> {
    rig.wait(300);
    let events = rig.events().into_iter().filter(|event| event.message_id.is_empty());
    events.map(|event| (event.kind(), event.detail)).collect()
}

fn used_to(delivered: u64) -> Rig {
    let mut rig = Rig::new();
    run(&mut rig, 4, 50, delivered, Some(Undeliverable));
    assert_eq!(alerts(&mut rig), []);
    rig
}

#[test]
fn failures_or_silence_raise_one_alert_and_recovery_another_even_across_restarts() {
    for other in [Some(Undeliverable), None] {
        let mut rig = used_to(45);
        rig.restart(60);
        run(&mut rig, 5, 50, 5, other);
        let detail = "10% of 50 messages were delivered within 5 minutes, against a usual 90%";
        assert_eq!(alerts(&mut rig), [(Kind::DeliveryCollapsed, detail.into())]);
        rig.restart(60);
        run(&mut rig, 3, 50, 45, other);
        let detail = detail.replace("10%", "90%");
        assert_eq!(alerts(&mut rig), [(Kind::DeliveryRecovered, detail)]);
        let told = rig.driver.take(&proto::topics::ALERTS);
        assert_eq!(Vec::from_iter(told.iter().map(|alert| alert.is_raised)), [true, false]);
    }
}

#[test]
fn a_quiet_supplier_is_judged_once_it_has_sent_enough() {
    let mut rig = used_to(45);
    run(&mut rig, 19, 5, 0, None);
    assert_eq!(alerts(&mut rig), []);
    run(&mut rig, 1, 5, 0, None);
    assert_eq!(alerts(&mut rig)[0].0, Kind::DeliveryCollapsed);
}

#[test]
fn neither_a_rate_that_was_always_low_nor_one_bad_minute_is_a_collapse() {
    let mut rig = used_to(10);
    run(&mut rig, 3, 50, 8, None);
    assert_eq!(alerts(&mut rig), []);

    let mut rig = used_to(45);
    for delivered in [0, 45, 0, 45] {
        run(&mut rig, 1, 50, delivered, None);
    }
    assert_eq!(alerts(&mut rig), []);
}

#[test]
fn receipts_that_our_own_downtime_held_up_are_no_collapse() {
    let mut rig = used_to(45);
    run(&mut rig, 3, 50, 0, None);
    rig.restart(600);
    assert_eq!(alerts(&mut rig), []);
}
