use std::collections::BTreeMap;

use fastrand::Rng;

use super::*;

/// Runs every timer out, checks that each id left exactly once, and returns what left.
fn settle(rig: &mut Rig, seed: u64) -> (Vec<Message>, Results) {
    rig.wait(TIMEOUT + 60);
    let (sent, results) = (rig.sent(), rig.results());
    let messages: Vec<_> = sent.iter().chain(results.failed.iter().map(|a| &a.message)).collect();
    let all = messages.iter().copied().chain(&results.aliases);
    let mut left: Vec<_> = all.flat_map(ids).map(|id| id.low).collect();
    left.sort_unstable();
    assert!(left.into_iter().eq(1..=rig.ids), "seed {seed}");
    assert_eq!(rig.events().len(), messages.len(), "seed {seed}");
    for aliases in &results.aliases {
        assert!(sent.iter().any(|message| message.id == aliases.id), "seed {seed}");
    }
    rig.assert_done();
    (sent, results)
}

/// Two shuffled messages under one reference, with a part of the first again amid the second.
/// Each may begin with a part sent twice.
fn sender(rng: &mut Rng, reference: u32, round: u32) -> Vec<Part> {
    let total = 2 + 2 * reference - rng.u32(..=reference.min(1));
    let mut messages = ["A", "B"].map(|name| {
        let new = |i| Part { reference, ..part(i, total, &format!("{reference}{round}{name}{i}")) };
        let mut parts: Vec<_> = (1..=total).map(new).collect();
        rng.shuffle(&mut parts);
        parts
    });
    let late = messages[0][rng.usize(..total as usize)].clone();
    messages[1].insert(rng.usize(..total as usize), late);
    for parts in &mut messages {
        if rng.bool() {
            parts.insert(0, parts[0].clone());
        }
    }
    messages.concat()
}

#[test]
fn shuffled_repeated_and_interleaved_parts_never_splice() {
    for seed in 0..100 {
        let (mut rng, mut rig, mut names) = (Rng::with_seed(seed), Rig::new(), BTreeMap::new());
        for round in 0..2 {
            let mut senders = [0, 1, 2].map(|at| sender(&mut rng, at, round).into_iter());
            while senders.iter().any(|sender| sender.len() > 0) {
                let Some(part) = senders[rng.usize(..3)].next() else { continue };
                let name = part.content.body.slice(..part.content.body.len() - 1);
                names.insert(rig.send(part), name);
                if rng.u8(..20) == 0 {
                    rig.restart(1);
                }
            }
            rig.wait(61);
        }

        let (sent, results) = settle(&mut rig, seed);
        assert_eq!((sent.len(), results.failed.len()), (12, 0), "seed {seed}");
        for message in sent.iter().chain(&results.aliases) {
            assert!(ids(message).iter().all(|id| names[id] == names[&message.id]), "seed {seed}");
        }
    }
}

#[test]
fn every_id_leaves_once_whatever_arrives() {
    for seed in 0..100 {
        let (mut rng, mut rig) = (Rng::with_seed(seed), Rig::new());
        let (total, bodies) = (rng.u32(2..=5), rng.u8(2..12));
        for _ in 0..80 {
            let part = part(rng.u32(1..=total), total, &rng.u8(..bodies).to_string());
            rig.send(Part { bind: rng.u64(..2), ..part });
            match rng.u8(..20) {
                0 => rig.restart(rng.u64(..200)),
                1 => rig.wait(rng.u64(..200)),
                2..6 => rig.wait(1),
                _ => {}
            }
        }
        for message in settle(&mut rig, seed).0 {
            assert!(message.contents.iter().map(|content| content.index).eq(1..=total));
        }
    }
}
