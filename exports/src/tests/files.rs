use super::*;

fn hand_over(world: &mut World) {
    let mut courier = world.courier();
    world.work(&mut courier);
}

#[test]
fn files_are_cut_on_the_clock_and_a_quiet_period_has_none() {
    // The driver starts at 08:00.
    let mut world = World::new("");
    for minutes in [2, 2, 1, 18] {
        world.driver.advance(minutes * MINUTE);
        world.end(1);
    }
    world.driver.advance(2 * MINUTE);
    hand_over(&mut world);

    let files = world.received.iter().map(|(name, file)| (name.as_str(), file.lines().count() - 1));
    assert_eq!(
        Vec::from_iter(files),
        [
            ("bills-00000001-20270115T080500Z.csv", 2),
            ("bills-00000002-20270115T081000Z.csv", 1),
            ("bills-00000003-20270115T082500Z.csv", 1),
        ]
    );
}

#[test]
fn no_file_passes_its_size_and_none_is_far_below() {
    let mut world = World::new("max_size = '300KB'");
    world.end(10_000);
    world.cut();
    hand_over(&mut world);

    world.assert_all_received();
    let (_last, full) = world.received.split_last().unwrap();
    assert!(full.len() > 2 && full.iter().all(|it| (200_000..=300_000).contains(&it.1.len())));
}

#[test]
fn a_trickle_of_records_ends_in_few_rows_and_outlives_restarts() {
    let mut world = World::new("");
    for count in 1..=3500 {
        world.end(1);
        if count % 700 == 0 {
            world.driver.restart(Duration::ZERO);
        }
    }
    world.cut();
    assert!(world.driver.rows() <= 6, "{} rows", world.driver.rows());
    hand_over(&mut world);
    world.assert_all_received();
}

#[test]
fn a_removed_export_keeps_its_records_until_it_is_back() {
    let mut world = World::new("");
    world.end(3);
    world.catalogue.replace(Catalogue::parse("").unwrap());
    hand_over(&mut world);
    assert_eq!((world.alerts(), world.received.len()), (vec![("export_delayed".into(), true)], 0));

    world.catalogue.replace(Catalogue::parse(&format!("{BILLS}collect = false")).unwrap());
    hand_over(&mut world);
    world.assert_all_received();
    assert_eq!(world.alerts(), [("export_delayed".into(), false)]);
}

#[test]
fn only_a_removed_export_can_be_discarded_and_its_numbers_go_on_without_a_gap() {
    let mut world = World::new("max_size = '1KiB'");
    world.end(20_000);
    assert!(world.ask(Some(Action::Discard(true))).refusal.is_some());
    world.catalogue.replace(Catalogue::parse("").unwrap());
    assert_eq!(world.ask(Some(Action::Discard(true))).refusal, None);
    world.driver.advance(MINUTE);
    assert_eq!(world.driver.rows(), 1);

    world.catalogue.replace(Catalogue::parse(BILLS).unwrap());
    world.records = 0;
    world.end(2);
    world.cut();
    hand_over(&mut world);
    world.assert_all_received();
}
