//! When messages leave a supplier. Only `carrier` has a link: tests say how the others stand.

use view::Standing;

use super::*;

impl Rig {
    fn standing(&self) -> Standing {
        self.view.links.standing("carrier")
    }

    /// The supplier's host goes away.
    fn kill(&mut self) {
        self.is_refusing = true;
        let sessions = self.link.binds.iter_mut().filter_map(|bind| bind.session.as_mut());
        sessions.for_each(|session| session.end_input(smpp::CloseReason::PeerClosed));
    }

    /// Each event's kind and supplier, but for delays.
    fn story(&mut self) -> Vec<String> {
        let events = self.events().into_iter().filter(|event| event.kind() != Kind::Delayed);
        events.map(|event| format!("{:?} {}", event.kind(), event.supplier)).collect()
    }

    /// Sends a message each tenth of a second, from these customers in turn.
    fn trickle(&mut self, seconds: usize, customers: &[&str], reply: Reply) {
        for customer in customers.iter().cycle().take(10 * seconds) {
            let mut outbound = self.with_choice(1);
            outbound.message.customer = customer.to_string();
            // As the assembler would.
            if self.view.links.admits("carrier") {
                self.offer(outbound);
            }
            self.serve(SECOND / 10, |_| reply);
        }
    }
}

const DOWN: &str = "SupplierDown carrier";
const FAILING: &str = "SupplierFailing carrier";
const PROBED: &str = "SupplierProbed carrier";
const RESTORED: &str = "SupplierRestored carrier";
const TO_SPARE: &str = "Rerouted spare";

#[test]
fn waiting_messages_that_have_a_choice_leave_a_link_that_dies_and_new_ones_return() {
    let mut rig = Rig::new("rate = 1");
    rig.wait(SECOND / 2);
    (0..3).for_each(|_| rig.offer(rig.with_choice(2)));
    rig.send(1);
    rig.kill();
    rig.wait(SECOND / 5);
    assert_eq!(rig.story(), [DOWN, TO_SPARE, TO_SPARE, TO_SPARE]);
    rig.offer(rig.with_choice(1));
    assert_eq!(rig.story(), [TO_SPARE]);

    rig.is_refusing = false;
    rig.serve(2 * SECOND, |_| Ok(b"id"));
    rig.offer(rig.with_choice(1));
    rig.serve(2 * SECOND, |_| Ok(b"id"));
    assert_eq!((rig.story(), rig.submits.len()), (vec![RESTORED.into()], 2));
}

#[test]
fn a_start_and_a_brief_rebind_reroute_nothing() {
    let mut rig = Rig::new("window = 1");
    (0..5).for_each(|_| rig.offer(rig.with_choice(1)));
    rig.wait(SECOND);
    rig.kill();
    rig.is_refusing = false;
    rig.serve(5 * SECOND, |_| Ok(b"id"));
    assert_eq!((rig.story(), rig.attempts().len()), (vec![], 5));
    rig.link.stop();
    rig.wait(SECOND);
    assert_eq!((rig.story(), rig.standing()), (vec![], Standing::Unknown));
}

#[test]
fn a_link_whose_connection_hangs_is_down_after_its_grace() {
    let mut rig = Rig::new("");
    rig.link.binds[0].reconnect_at = rig.now.instant + 60 * SECOND;
    rig.offer(rig.with_choice(1));
    rig.wait(SECOND * 29 / 10);
    assert_eq!(rig.standing(), Standing::Unknown);
    rig.wait(SECOND / 5);
    assert_eq!(rig.story(), [DOWN, TO_SPARE]);
}

#[test]
fn a_scheduled_message_leaves_only_when_it_falls_due() {
    let mut rig = Rig::new("");
    rig.kill();
    rig.wait(SECOND);
    let mut scheduled = rig.with_choice(1);
    scheduled.tries.not_before = Some((rig.now.wall + 5 * SECOND).0);
    rig.offer(scheduled);
    rig.wait(4 * SECOND);
    assert_eq!(rig.story(), [DOWN]);
    rig.wait(2 * SECOND);
    assert_eq!(rig.story(), [TO_SPARE]);
}

#[test]
fn a_message_never_moves_once_a_part_is_accepted() {
    for is_refused in [false, true] {
        let mut rig = Rig::new("window = 1");
        rig.offer(rig.with_choice(2));
        rig.wait(SECOND);
        rig.answer(0, Ok(b"id"));
        rig.wait(SECOND);
        if is_refused {
            rig.answer(1, Err(Status::SUBMIT_FAILED));
            rig.wait(SECOND);
        }
        rig.kill();
        rig.wait(5 * SECOND);
        assert_eq!(rig.story(), [DOWN]);
        assert_eq!(rig.endings() == [(State::Rejected, Cause::Refused)], is_refused);
    }
}

#[test]
fn an_unanswered_message_moves_with_a_warning_unless_it_must_never_repeat() {
    for (setting, causes, endings) in [
        ("resend", &[Cause::Unanswered, Cause::SupplierDown][..], &[][..]),
        ("never_repeat", &[], &[(State::Unknown, Cause::Unanswered)]),
    ] {
        let mut rig = Rig::new(&format!("on_unanswered = '{setting}'"));
        rig.offer(rig.with_choice(2));
        rig.wait(SECOND);
        // The refusal of one part does not show that the other was not taken.
        rig.answer(0, Err(Status::SUBMIT_FAILED));
        rig.wait(SECOND);
        rig.kill();
        rig.wait(3 * SECOND);
        let events = rig.events().into_iter().filter(|event| event.sequence > 0);
        assert_eq!(Vec::from_iter(events.map(|event| event.cause())), causes);
        assert_eq!(rig.endings(), endings);
    }
}

#[test]
fn with_every_choice_down_a_message_waits_and_then_takes_the_first_to_recover() {
    let mut rig = Rig::new("");
    ["spare", "last"].iter().for_each(|name| rig.view.links.set(name, Standing::Down));
    rig.offer(rig.with_choice(1));
    rig.kill();
    rig.wait(10 * SECOND);
    assert_eq!(rig.story(), [DOWN]);
    rig.view.links.set("last", Standing::Up);
    rig.wait(SECOND);
    assert_eq!(rig.story(), ["Rerouted last"]);
}

#[test]
fn a_message_never_returns_to_a_supplier_that_refused_it() {
    let mut rig = Rig::new("");
    ["spare", "last"].iter().for_each(|name| rig.view.links.set(name, Standing::Down));
    rig.offer(rig.with_choice(1));
    rig.serve(10 * SECOND, |_| Err(Status::INVALID_SOURCE));
    assert_eq!(rig.story(), [TO_SPARE, "SupplierDown spare"]);
    assert_eq!((rig.submits.len(), rig.endings()), (1, vec![]));
}

#[test]
fn a_text_that_its_supplier_cannot_carry_takes_a_fallback_or_else_is_rejected() {
    for has_choice in [true, false] {
        let mut rig = Rig::new("profile.alphabets = ['gsm']");
        let mut outbound = rig.with_choice(1);
        outbound.message.header.data_coding = 8;
        outbound.message.contents[0].body = vec![0x4F, 0x60].into();
        outbound.message.fallbacks.retain(|_| has_choice);
        rig.offer(outbound);
        rig.wait(SECOND);
        assert_eq!(rig.story() == [TO_SPARE], has_choice);
        assert_eq!(rig.endings() == [(State::Rejected, Cause::Alphabet)], !has_choice);
    }
}

#[test]
fn links_that_flap_move_a_message_only_so_often() {
    let mut rig = Rig::new("");
    let mut outbound = rig.with_choice(1);
    (outbound.message.supplier, outbound.message.fallbacks) = ("last".into(), vec!["spare".into()]);
    rig.offer(outbound);
    for names in [["last", "spare"], ["spare", "last"]].iter().cycle().take(30) {
        rig.view.links.set(names[0], Standing::Down);
        rig.view.links.set(names[1], Standing::Up);
        rig.wait(SECOND);
    }
    assert_eq!(rig.story().iter().filter(|it| it.starts_with("Rerouted")).count(), 20);
}

#[test]
fn a_supplier_that_is_bound_but_failing_is_stepped_around_probed_and_restored() {
    for (status, customers) in
        [(Status::SYSTEM_ERROR, &["acme"][..]), (Status(0x400), &["acme", "globex"])]
    {
        let mut rig = Rig::new("");
        rig.trickle(5, customers, Err(status));
        assert_eq!((rig.standing(), &rig.story()[0][..]), (Standing::Failing, FAILING));
        rig.attempts();

        // A probe that fails costs its message only the try.
        rig.serve(3 * SECOND, |_| Err(status));
        let (submits, _) = (rig.submits.len(), rig.story());
        rig.trickle(6, customers, Err(status));
        assert_eq!(rig.story(), [PROBED, TO_SPARE]);
        assert_eq!((rig.submits.len() - submits, rig.endings()), (1, vec![]));

        rig.trickle(9, customers, Ok(b"id"));
        assert_eq!(rig.story(), [PROBED, RESTORED]);
        assert!(rig.attempts().len() > 10 && rig.standing() == Standing::Up);
    }
}

#[test]
fn bad_numbers_and_a_few_stuck_messages_do_not_make_a_supplier_failing() {
    let mut rig = Rig::new("");
    rig.trickle(10, &["acme", "globex"], Err(Status::INVALID_DESTINATION));
    rig.trickle(10, &["acme"], Err(Status(0x400)));
    (0..5).for_each(|_| rig.offer(rig.with_choice(1)));
    rig.serve(20 * SECOND, |_| Err(Status::QUEUE_FULL));
    assert_eq!((rig.story(), rig.standing()), (vec![], Standing::Up));
}

#[test]
fn a_failing_supplier_that_nothing_probes_is_trusted_again_until_its_next_fault() {
    let mut rig = Rig::new("");
    rig.trickle(5, &["acme", "globex"], Err(Status(0x400)));
    rig.wait(70 * SECOND);
    assert_eq!(rig.story(), [FAILING, TO_SPARE, RESTORED]);
    rig.offer(rig.with_choice(1));
    rig.serve(2 * SECOND, |_| Err(Status(0x400)));
    assert_eq!(rig.standing(), Standing::Failing);
}

#[test]
fn a_removed_suppliers_messages_take_their_fallbacks() {
    let mut rig = Rig::new("");
    let mut outbound = rig.with_choice(1);
    outbound.message.supplier = "old".into();
    outbound.message.fallbacks.insert(0, "older".into());
    rig.offer(outbound);
    rig.wait(2 * SECOND);
    assert_eq!(rig.story(), [TO_SPARE]);
}
