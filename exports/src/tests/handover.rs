use proto::exports::Settlement;

use super::*;

#[derive(Clone, Copy, Debug)]
enum Fault {
    /// The connection breaks, before or after the server has done what was asked.
    Cut,
    Killed,
    /// The task opens anew under a courier that lives on.
    Reopened,
    NoteLost,
    /// Another node takes over. The old courier wakes later, and goes on.
    Deposed,
}

const FAULTS: [Fault; 5] =
    [Fault::Cut, Fault::Killed, Fault::Reopened, Fault::NoteLost, Fault::Deposed];

impl World {
    /// Returns a courier that has been deposed.
    fn suffer(&mut self, fault: Fault, courier: &mut Courier) -> Option<Courier> {
        match fault {
            Fault::Cut => {
                let cut = Some(Outcome::Failed("cut".into()));
                match std::mem::replace(&mut courier.doing, Doing::Reporting) {
                    Doing::Obeying(Order { turn, attempt, .. }) => {
                        courier.report = Report { turn: turn + 1, attempt, outcome: cut };
                    }
                    Doing::Reporting => {
                        (courier.report.turn, courier.report.outcome) =
                            (courier.report.turn + 1, cut)
                    }
                    Doing::Awaiting => {}
                }
            }
            Fault::NoteLost => drop(self.driver.take_notes(courier.address)),
            Fault::Reopened => self.driver.restart(Duration::ZERO),
            Fault::Killed | Fault::Deposed => {
                self.driver.restart(Duration::ZERO);
                let old = std::mem::replace(courier, self.courier());
                return matches!(fault, Fault::Deposed).then_some(old);
            }
        }
        None
    }
}

fn with_a_file() -> (World, Courier) {
    let mut world = World::new("");
    world.end(3);
    world.cut();
    let courier = world.courier();
    (world, courier)
}

fn settle(world: &mut World, file: u64, was_received: bool) -> Option<String> {
    world.ask(Some(Action::Settle(Settlement { file, was_received }))).refusal
}

#[test]
fn any_two_faults_at_any_two_steps_lose_and_repeat_nothing() {
    // A file takes 13 steps.
    let moments = || (0..15).flat_map(|steps| FAULTS.map(|fault| (steps, fault)));
    for plan in moments().flat_map(|first| moments().map(move |second| [first, second])) {
        let (mut world, mut courier) = with_a_file();
        let mut deposed = Vec::new();
        for (steps, fault) in plan {
            (0..steps).for_each(|_| world.step(&mut courier));
            // Whatever it had been told, it does now.
            deposed.iter_mut().for_each(|old| world.step(old));
            deposed.extend(world.suffer(fault, &mut courier));
            world.driver.advance(Duration::from_secs(1));
        }
        world.end(1);
        world.cut();
        world.work(&mut courier);
        deposed.iter_mut().for_each(|old| world.step(old));

        assert_eq!(world.received.len(), 2, "{plan:?}");
        world.assert_all_received();
    }
}

#[test]
fn couriers_that_all_go_on_at_once_under_random_faults_lose_and_repeat_nothing() {
    for seed in 0..60 {
        let (mut rng, mut world) =
            (fastrand::Rng::with_seed(seed), World::new("max_size = '2KiB'"));
        let mut couriers = vec![world.courier()];
        for _ in 0..1500 {
            let (last, any) = (couriers.len() - 1, rng.usize(..couriers.len()));
            match rng.u8(..100) {
                0 => world.end(rng.u64(1..30)),
                1..4 => {
                    let deposed = world.suffer(FAULTS[rng.usize(..5)], &mut couriers[last]);
                    couriers.splice(..0, deposed);
                }
                4..10 => world.driver.advance(Duration::from_secs(rng.u64(..20))),
                10..15 => world.step(&mut couriers[any]),
                _ => world.step(&mut couriers[last]),
            }
        }
        world.end(1);
        world.cut();
        let mut courier = world.courier();
        world.work(&mut courier);
        world.assert_all_received();
        assert_eq!(world.folder, BTreeMap::new(), "seed {seed} left temporary files");
    }
}

#[test]
fn an_outage_only_delays_and_raises_one_alert_that_clears() {
    let (mut world, mut courier) = with_a_file();
    world.place = None;
    world.work(&mut courier);
    world.driver.restart(MINUTE);
    world.end(5);
    (0..3).for_each(|_| world.work(&mut courier));
    assert_eq!(world.alerts(), [("export_delayed".into(), true)]);

    world.place = Some("here");
    world.work(&mut courier);
    world.assert_all_received();
    assert_eq!(world.alerts(), [("export_delayed".into(), false)]);
}

#[test]
fn no_such_file_in_another_folder_proves_nothing() {
    let (mut world, mut courier) = with_a_file();
    world.upload(&mut courier);
    let first_folder = std::mem::take(&mut world.folder);
    world.place = Some("there");
    world.work(&mut courier);
    assert_eq!((world.job().handed, world.folder.len()), (0, 0));
    assert!(world.job().delay.unwrap().contains("smsluice exports settle bills 1"));

    // The operator moves it, and the answer to its rename there is lost.
    world.folder = first_folder;
    world.driver.advance(MINUTE);
    world.upload(&mut courier);
    world.step(&mut courier);
    world.suffer(Fault::Killed, &mut courier);
    world.work(&mut courier);
    world.assert_all_received();
}

#[test]
fn only_a_file_in_doubt_can_be_settled_and_it_comes_again_the_same() {
    let (mut world, mut courier) = with_a_file();
    world.upload(&mut courier);
    assert!(settle(&mut world, 1, false).is_some());
    let (_, first) = world.folder.pop_first().unwrap();
    world.place = Some("there");
    world.work(&mut courier);

    assert!(settle(&mut world, 2, false).is_some());
    assert_eq!(settle(&mut world, 1, false), None);
    world.work(&mut courier);
    world.assert_all_received();
    assert_eq!(world.received[0].1, first);
}

#[test]
fn a_complete_file_that_has_shrunk_is_neither_renamed_nor_forgotten() {
    let (mut world, mut courier) = with_a_file();
    world.upload(&mut courier);
    world.suffer(Fault::Killed, &mut courier);
    world.folder.values_mut().for_each(|file| file.truncate(200));
    world.work(&mut courier);
    world.folder.clear();
    world.work(&mut courier);
    assert_eq!((world.job().handed, world.received.len()), (0, 0));

    assert_eq!(settle(&mut world, 1, true), None);
    world.work(&mut courier);
    assert_eq!((world.job().handed, world.received.len()), (1, 0));
}

#[test]
fn a_complete_file_that_is_taken_early_is_not_sent_again_but_is_reported() {
    let (mut world, mut courier) = with_a_file();
    world.upload(&mut courier);
    world.folder.clear();
    world.work(&mut courier);
    assert_eq!((world.job().handed, world.received.len(), world.folder.len()), (1, 0, 0));
    assert_eq!(world.alerts(), [("export_file_taken".into(), true)]);

    world.driver.restart(24 * 60 * MINUTE);
    assert_eq!(world.alerts(), [("export_file_taken".into(), false)]);
}
