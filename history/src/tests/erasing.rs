use proto::history::{Findings, Newest, Search, Unmatched};
use proto::journal::{Mark, entries};
use proto::records::{Ending, Receipt};

use super::searching::{by_number, ids};
use super::*;

fn erasure(number: &str) -> Search {
    Search { erases: true, ..by_number(&format!("+{number}")) }
}

#[test]
fn an_erased_numbers_messages_are_gone_whole_and_no_others() {
    let mut rig = Rig::roomy();
    let mut all = rig.mixed_traffic();
    let number = all[all.len() / 2].number.clone();
    // These are still in the tail.
    all.insert(0, rig.send(&format!("0{}", &number[2..]), State::Sent));
    all.insert(0, rig.send("33700900123", State::Delivered));
    let (gone, kept): (Vec<_>, Vec<_>) =
        all.into_iter().partition(|it| it.number.ends_with(&number[2..]));

    let erased = rig.run(&erasure(&number), |rig| rig.driver.advance(SECOND)).0.erased;
    let in_progress = ids(&gone, |it| matches!(it.state, State::Pending | State::Sent));
    assert_eq!(
        [erased.messages, erased.in_progress],
        [gone.len(), in_progress.len()].map(|it| it as u64)
    );
    rig.driver.restart(SECOND);
    for known in &gone {
        let (findings, _) = rig.run(&Search { id: Some(known.id), ..Search::default() }, |_| {});
        let left = Vec::from_iter(entries(&findings.messages[0].entries).map(|it| it.mark));
        assert_eq!(left, [Mark::Erased]);
        assert!(rig.ask(known.id).is_past_retention, "a customer is told that it is unknown");
    }
    assert_eq!(rig.find(Search { limit: 200, ..Search::default() }), ids(&kept, |_| true));

    let later = rig.send(&number, State::Delivered);
    assert_eq!(rig.find(by_number(&number)), [later.id]);
}

#[test]
fn more_messages_than_one_pass_takes_are_erased_and_their_rows_go_in_time() {
    let mut rig = Rig::roomy();
    let events =
        Vec::from_iter((0..5000).flat_map(|_| rig.life("447700900123", State::Delivered).1));
    rig.tell(events);
    assert_eq!(rig.run(&erasure("447700900123"), |_| {}).0.erased.messages, 5000);
    assert_eq!(rig.find(Search::default()), []);
    rig.expect_no_rows_within(3 * DAY);
}

#[test]
fn an_erasure_whose_answer_was_lost_gives_the_same_count_again() {
    let mut rig = Rig::roomy();
    rig.send("447700900123", State::Delivered);
    let mut answers =
        std::iter::repeat_with(|| rig.answer::<Findings>(About::Search(erasure("447700900123"))))
            .filter(|it| !it.is_unfinished);
    assert_eq!([(); 2].map(|()| answers.next().unwrap().erased.messages), [1, 1]);
}

impl Rig {
    fn unmatched(&mut self, supplier: &str, handset: &str, is_confirmed: bool) -> Unmatched {
        self.driver.advance(SECOND);
        let ending = Ending::new(State::Delivered, Cause::None, self.driver.now());
        let (supplier, handset) = (supplier.into(), handset.to_owned().into());
        let receipt = Receipt { supplier, handset, ending, ..Receipt::default() };
        let news =
            Unmatched { receipt, settings: "a = b".into(), is_confirmed, has_matched: false };
        self.tell_unmatched(news.clone());
        news
    }

    fn tell_unmatched(&mut self, news: Unmatched) {
        self.driver.send(&JOURNAL, b"", &Journal { unmatched: vec![news], ..Journal::default() });
    }

    fn listed(&mut self, supplier: &str) -> Vec<Unmatched> {
        let newest = Newest { supplier: supplier.into(), limit: 200 };
        self.answer::<Findings>(About::Unmatched(newest)).unmatched
    }
}

#[test]
fn unmatched_receipts_are_listed_until_they_match_age_or_are_erased() {
    let mut rig = Rig::roomy();
    let quiet = rig.unmatched("quiet", "447700900123", false);
    let flood = Vec::from_iter((0..150).map(|it| rig.unmatched("loud", "1", it == 149)));
    let listed = rig.listed("");
    assert_eq!((listed.len(), &listed[0], &listed[100]), (101, &flood[149], &quiet));
    assert!(listed[..100].iter().all(|it| it.is_confirmed));

    rig.tell_unmatched(Unmatched { has_matched: true, ..flood[149].clone() });
    assert_eq!(rig.listed("loud")[0].receipt, flood[148].receipt);
    assert_eq!(rig.run(&erasure("447700900123"), |_| {}).0.erased.unmatched, 1);
    assert_eq!(rig.listed("quiet"), []);
    rig.expect_no_rows_within(DAY + SECOND);
}
