//! Messages whose route refuses a loss, while costs change around them.

use proto::records::Sum;

use super::*;

const RULE: &str = "refuse_loss = true";

impl Rig {
    /// The costs are those of `carrier` and `spare`.
    fn reprice(&mut self, costs: [u32; 2], rule: &str, keys: &str) {
        let supplier = |name, port, cost| {
            format!(
                "[suppliers.{name}]\naddress = 'localhost:{port}'\nsystem_id = 'us'\n\
                 password = 'pw'\ncurrency = 'EUR'\ncosts = {{ '*' = {cost} }}\n{keys}\n"
            )
        };
        let text = supplier("carrier", 1, costs[0])
            + &supplier("spare", 2, costs[1])
            + &format!("[[routes]]\nsuppliers = ['carrier', 'spare']\n{rule}");
        self.view.catalogue.replace(Catalogue::parse(&text).unwrap());
    }

    /// Its customer has paid 5 EUR.
    fn paid(&self, text: &str) -> Outbound {
        let mut outbound = self.with_choice(1);
        let message = &mut outbound.message;
        let currency = u32::from_be_bytes(*b"\0EUR");
        message.price = Some(Sum { nanos: 5_000_000_000, currency });
        (message.refuses_loss, message.fallbacks) = (Some(true), Vec::new());
        message.contents[0].body = text.to_owned().into();
        outbound
    }

    /// How many PDUs the carrier got, who got the message from it for a loss, and how it failed.
    fn fate(&mut self) -> (usize, Vec<String>, Vec<(State, Cause)>) {
        self.serve(2 * SECOND, |_| Ok(b"id"));
        let moves = self.events().into_iter().filter(|event| event.cause() == Cause::Loss);
        (self.submits.len(), moves.map(|event| event.supplier).collect(), self.endings())
    }
}

#[test]
fn a_waiting_message_is_weighed_again_as_it_leaves() {
    for (costs, rule, fate) in [
        ([5, 1], RULE, (1, vec![], vec![])),
        ([6, 5], RULE, (0, vec!["spare".into()], vec![])),
        ([6, 6], RULE, (0, vec![], vec![(State::Rejected, Cause::Loss)])),
        ([6, 6], "", (1, vec![], vec![])),
    ] {
        let mut rig = Rig::new("");
        rig.reprice([1, 1], RULE, "");
        rig.offer(rig.paid("text"));
        rig.reprice(costs, rule, "");
        assert_eq!(rig.fate(), fate, "{costs:?}");
    }
}

#[test]
fn a_message_that_is_moved_to_a_dearer_supplier_comes_back() {
    let mut rig = Rig::new("");
    rig.reprice([1, 6], RULE, "");
    let mut moved = rig.paid("text");
    moved.message.supplier = "spare".into();
    rig.offer(moved);
    assert_eq!(rig.fate(), (1, vec!["carrier".into()], vec![]));
}

#[test]
fn a_message_that_is_begun_is_finished_whatever_it_costs() {
    let mut rig = Rig::new("");
    rig.reprice([6, 6], RULE, "");
    let mut begun = rig.paid("text");
    begun.message.contents = rig.with_choice(2).message.contents;
    begun.tries.taken = vec![1];
    rig.offer(begun);
    assert_eq!(rig.fate(), (1, vec![], vec![]));
}

#[test]
fn a_supplier_that_gets_a_long_text_whole_charges_for_every_part() {
    const WHOLE: &str = "profile.long_messages = 'payload'";
    let mut rig = Rig::new(WHOLE);
    rig.reprice([2, 2], RULE, WHOLE);
    for length in [306, 307] {
        rig.offer(rig.paid(&"a".repeat(length)));
    }
    rig.serve(2 * SECOND, |_| Ok(b"id"));
    let attempts = rig.attempts().into_iter();
    let seen = attempts.map(|it| (it.message.parts_in(it.taken.len()), it.failure.is_some()));
    assert_eq!(Vec::from_iter(seen), [(0, true), (2, false)]);
}
