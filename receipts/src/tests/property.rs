use fastrand::Rng;

use super::*;

enum Step {
    /// The next of this message's attempts, which keep their order.
    Attempt(usize),
    Other(Box<result::Kind>),
}

/// A profile, with how its supplier writes a number in a response, a TLV and a text.
struct Dialect {
    profile: &'static str,
    ids: fn(u64) -> [String; 3],
}

const DIALECTS: [Dialect; 7] = [
    Dialect { profile: "", ids: |n| [format!("{n:x}"), format!("00{n:X}"), format!("{n:x}")] },
    Dialect { profile: "", ids: |n| [format!("{n}"), format!("t{n}"), format!("{n}")] },
    Dialect {
        profile: "response_id_base = 'hex', text_id_base = 'decimal'",
        ids: |n| [format!("{n:08X}"), String::new(), format!("{n:010}")],
    },
    Dialect {
        profile: "response_id_base = 'decimal', tlv_id_base = 'hex'",
        ids: |n| [format!("{n}"), format!("{n:x}"), format!("{n}")],
    },
    Dialect {
        profile: "receipt_trusts = 'text'",
        ids: |n| [format!("{n}"), format!("t{n}"), format!("{n}")],
    },
    Dialect {
        profile: "exact_ids = true, receipt_group = 'shared'",
        ids: |n| [(); 3].map(|()| format!("{}{}", ["a", "A"][n as usize % 2], n / 2)),
    },
    Dialect { profile: "receipt_parts = 'any'", ids: |n| [(); 3].map(|()| n.to_string()) },
];

/// Adds one message's steps, and returns its attempts and the state that it must end in.
fn script(
    rig: &Rig,
    dialect: &Dialect,
    rng: &mut Rng,
    at: usize,
    steps: &mut Vec<Step>,
) -> (Vec<Attempt>, State) {
    let number = 10 * at as u64;
    let mut message = message(&[number, number + 1]);
    message.handles[0].registered_delivery |= Handle::INTERMEDIATE;
    let aliases = Message { handles: vec![handle(number + 2)], ..message.clone() };
    steps.push(Step::Other(result::Kind::Aliases(aliases).into()));

    let is_any = dialect.profile.contains("'any'");
    let ids: Vec<_> = (0..rng.u64(1..=4)).map(|part| (dialect.ids)(number + part + 1)).collect();
    let (mut failure, mut heard, mut state) = (None, 0, None);
    for [_, tlv_id, text_id] in &ids {
        // Where the first part to report decides, only parts that agree have one right ending.
        let failures = [State::Undeliverable, State::Expired];
        let own = failures.get(rng.usize(..12)).copied().unwrap_or(State::Delivered);
        let state = if is_any { *state.get_or_insert(own) } else { own };
        let copies = [0, 2, 2].get(rng.usize(..10)).copied().unwrap_or(1);
        for (receipt, copies) in [
            (rig.receipt(tlv_id, state), copies),
            (rig.intermediate(tlv_id, State::Sent), rng.usize(..3)),
            (rig.intermediate(tlv_id, State::Pending), rng.usize(..3)),
        ] {
            let receipt = Receipt { text_id: text_id.clone().into(), ..receipt };
            let step = || Step::Other(result::Kind::Receipt(receipt.clone()).into());
            steps.extend(std::iter::repeat_with(step).take(copies));
        }
        heard += usize::from(copies > 0);
        failure = failure.or(Some(state).filter(|state| copies > 0 && *state != State::Delivered));
    }
    let is_silent = heard < if is_any { 1 } else { ids.len() };

    let ids: Vec<_> = ids.iter().map(|[response, ..]| response.as_str()).collect();
    let (early, rest) = ids.split_at(rng.usize(..ids.len()));
    let mut last = Attempt { closed: true, ..rig.attempt(&message, 1 + early.len() as u32, rest) };
    if rng.u8(..8) == 0 {
        last.failure = Some(Ending::new(State::Rejected, Cause::Refused, rig.driver.now()));
        failure = Some(State::Rejected);
    }
    let mut attempts = vec![last];
    attempts.extend(std::iter::repeat_n(rig.attempt(&message, 1, early), rng.usize(1..3)));
    steps.extend(attempts.iter().map(|_| Step::Attempt(at)));
    let otherwise = if is_silent { State::Unknown } else { State::Delivered };
    (attempts, failure.unwrap_or(otherwise))
}

#[test]
fn every_id_gets_one_right_ending_in_any_order_of_news_under_each_profile() {
    for seed in 0..280 {
        let dialect = &DIALECTS[seed as usize % DIALECTS.len()];
        let mut rig = Rig::with_profile(dialect.profile);
        let (mut rng, mut steps) = (Rng::with_seed(seed), Vec::new());
        let (mut attempts, states): (Vec<_>, Vec<_>) =
            (0..8).map(|at| script(&rig, dialect, &mut rng, at, &mut steps)).unzip();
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

        let (mut told, events) = (Vec::new(), rig.events());
        for Delivery { message, ending, .. } in rig.deliveries() {
            let ending = ending.unwrap();
            for number in message.handles.iter().map(|handle| handle.id.low) {
                assert!(told.iter().all(|(ended, _)| *ended != number), "seed {seed}");
                told.extend((!ending.is_intermediate()).then_some((number, ending.state())));
            }
        }
        told.sort();
        let mut expected = Vec::new();
        for (state, number) in states.into_iter().zip((0..).step_by(10)) {
            expected.extend((number..number + 3).map(|number| (number, state)));
            let id = handle(number).id.to_string();
            let own = events.iter().filter(|event| event.message_id == id);
            let own: Vec<_> = own.map(|event| (event.sequence, event.kind())).collect();
            match state {
                State::Rejected => assert_eq!(own, [(2, Kind::Ended)], "seed {seed}"),
                _ => {
                    let progress = vec![Kind::Progress; own.len().clamp(2, 4) - 2];
                    let kinds = [vec![Kind::Sent], progress, vec![Kind::Ended]].concat();
                    assert_eq!(own, Vec::from_iter((2..).zip(kinds)), "seed {seed}");
                }
            }
        }
        assert_eq!(told, expected, "seed {seed}");
        rig.assert_done();
    }
}
