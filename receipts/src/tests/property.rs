use fastrand::Rng;

use super::*;

enum Step {
    /// The next of this message's attempts, which keep their order.
    Attempt(usize),
    Other(Box<result::Kind>),
}

/// Adds one message's steps, and returns its attempts and the state that it must end in.
fn script(rig: &Rig, rng: &mut Rng, at: usize, steps: &mut Vec<Step>) -> (Vec<Attempt>, State) {
    let number = 10 * at as u64;
    let message = message(&[number, number + 1]);
    let aliases = Message { handles: vec![handle(number + 2)], ..message.clone() };
    steps.push(Step::Other(result::Kind::Aliases(aliases).into()));

    let ids: Vec<_> = (0..rng.u8(1..=4)).map(|part| format!("{at}x{part}")).collect();
    let (mut failure, mut is_silent) = (None, false);
    for id in &ids {
        let failures = [State::Undeliverable, State::Expired];
        let state = failures.get(rng.usize(..12)).copied().unwrap_or(State::Delivered);
        let receipt = match rng.u8(..3) {
            0 => rig.receipt(id, state),
            1 => rig.receipt(&format!("00{}", id.to_uppercase()), state),
            _ => Receipt {
                text_id: Some(id.clone().into()),
                ..rig.receipt(&format!("t{id}"), state)
            },
        };
        let copies = [0, 2, 2].get(rng.usize(..10)).copied().unwrap_or(1);
        let step = || Step::Other(result::Kind::Receipt(receipt.clone()).into());
        steps.extend(std::iter::repeat_with(step).take(copies));
        is_silent |= copies == 0;
        failure = failure.or(Some(state).filter(|state| copies > 0 && *state != State::Delivered));
    }

    let ids: Vec<_> = ids.iter().map(String::as_str).collect();
    let (early, rest) = ids.split_at(rng.usize(..ids.len()));
    let mut last = Attempt { closed: true, ..rig.attempt(&message, 1 + early.len() as u32, rest) };
    if rng.u8(..8) == 0 {
        last.failure = Some(Ending::new(State::Rejected, Cause::Refused, rig.driver.now()));
        failure = Some(State::Rejected);
    }
    steps.extend([Step::Attempt(at), Step::Attempt(at)]);
    let otherwise = if is_silent { State::Unknown } else { State::Delivered };
    (vec![last, rig.attempt(&message, 1, early)], failure.unwrap_or(otherwise))
}

#[test]
fn every_id_gets_one_right_ending_in_any_order_of_news() {
    for seed in 0..200 {
        let (mut rng, mut rig, mut steps) = (Rng::with_seed(seed), Rig::new(), Vec::new());
        let (mut attempts, states): (Vec<_>, Vec<_>) =
            (0..8).map(|at| script(&rig, &mut rng, at, &mut steps)).unzip();
        rng.shuffle(&mut steps);
        for step in steps {
            rig.send(match step {
                Step::Attempt(at) => result::Kind::Attempt(attempts[at].pop().unwrap()),
                Step::Other(kind) => *kind,
            });
            match rng.u8(..20) {
                0 => rig.restart(rng.u64(..4000)),
                1 => rig.wait(1),
                _ => {}
            }
        }
        rig.wait(RECEIPT_TIMEOUT);

        let (mut told, events) = (rig.told(), rig.events());
        told.sort();
        let mut expected = Vec::new();
        for (state, number) in states.into_iter().zip((0..).step_by(10)) {
            expected.extend((number..number + 3).map(|number| (number, state)));
            let id = handle(number).id.to_string();
            let own = events.iter().filter(|event| event.message_id == id);
            let own: Vec<_> = own.map(|event| (event.sequence, event.kind())).collect();
            match state {
                State::Rejected => assert_eq!(own, [(2, Kind::Ended)], "seed {seed}"),
                _ => assert_eq!(own, [(2, Kind::Sent), (3, Kind::Ended)], "seed {seed}"),
            }
        }
        assert_eq!(told, expected, "seed {seed}");
        rig.assert_done();
    }
}
