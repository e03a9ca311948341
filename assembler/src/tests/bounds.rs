//! How many groups an account has open, and the most that it may.

use view::{Load, View};

use super::*;
use crate::census::{MOST_MO_GROUPS, SLACK};

fn rig() -> (Rig, View) {
    let text = CATALOGUE.replace("validity", "max_open_groups = 10\nvalidity");
    let view = View::from(Current::new(Catalogue::parse(&text).unwrap()));
    let shared = view.clone();
    let topology = Topology::default().stage(&PARTS, move || Assembler::new(shared.clone(), false));
    let mut rig = Rig::new();
    rig.driver = Driver::new(topology);
    (rig, view)
}

fn under(reference: u32, index: u32) -> Part {
    Part { reference, ..part(index, 2, &format!("{reference}.{index}")) }
}

#[test]
fn open_groups_are_counted_through_a_restart_until_they_finish_or_time_out() {
    let (mut rig, view) = rig();
    let open = || {
        [(Load::OpenGroups, "acme"), (Load::OpenMoGroups, "carrier")]
            .map(|(load, account)| view.loads.gauge(load, account).total())
    };
    (0..3).for_each(|reference| _ = rig.send(under(reference, 1)));
    rig.send(mo(under(0, 2)));
    rig.send(part(1, 1, "single"));
    assert_eq!(open(), [3, 1]);
    rig.restart(1);
    assert_eq!(open(), [3, 1]);
    rig.send(under(1, 2));
    assert_eq!(open(), [2, 1]);
    rig.wait(TIMEOUT);
    assert_eq!(open(), [0, 0]);
    rig.wait(3600);
    assert_eq!(rig.driver.rows(), 0);
}

#[test]
fn a_customer_far_past_its_limit_has_new_groups_failed_at_once_but_finishes_open_ones() {
    let (mut rig, view) = rig();
    rig.send(under(1, 2));
    let mut other_task = view.loads.meter(Load::OpenGroups);
    other_task.set("acme", 2 * 10 + SLACK - 1);
    let id = rig.send(under(2, 2));
    assert_eq!(ids(&rig.results().failed[0].message), [id]);
    rig.send(under(1, 1));
    assert_eq!(rig.sent_texts(), ["1.1 1.2"]);
    rig.assert_done();
}

#[test]
fn a_supplier_past_its_bound_has_new_mo_parts_forwarded_alone_and_none_is_lost() {
    let (mut rig, view) = rig();
    rig.send(mo(under(1, 1)));
    let mut other_task = view.loads.meter(Load::OpenMoGroups);
    other_task.set("carrier", MOST_MO_GROUPS - 1);
    for part in [under(2, 1), under(2, 2), under(1, 2)] {
        rig.send(mo(part));
    }
    let delivered = Vec::from_iter(rig.deliveries().iter().map(|it| text(&it.message)));
    assert_eq!(delivered, ["2.1", "2.2", "1.1 1.2"]);
    rig.assert_done();
}
