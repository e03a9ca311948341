use catalogue::Catalogue;
use prost::Message as _;
use proto::events::{Cause, Direction, Event, Kind, State};
use proto::history::{Extra, Findings, Found, Given, Unmatched};
use proto::journal::Mark;
use proto::records::{Ending, Id, Receipt};
use stream::Timestamp;
use view::Standing;

use super::asking::merge;
use super::present::Hold;
use super::story::Story;
use super::*;

const CALM: Hold = Hold {
    standing: Standing::Up,
    link_fault: None,
    is_paused: false,
    lacks_bind: false,
    unmatched: &[],
    now: Timestamp(10_000),
};

/// An event each second, after its acceptance at time 0.
fn story(turns: &[(Kind, State, Cause, &str)]) -> Story {
    let turns = [&[(Kind::Accepted, State::Pending, Cause::None, "a")], turns].concat();
    let events = turns.into_iter().zip(0..).map(|((kind, state, cause, supplier), index)| Event {
        sequence: index + 1,
        time: u64::from(index) * 1000,
        kind: kind.into(),
        direction: Direction::Mt.into(),
        customer: "acme".into(),
        supplier: supplier.into(),
        state: state.into(),
        cause: cause.into(),
        peer_error: if cause == Cause::Refused { "0x08" } else { "" }.into(),
        retry_at: 15_000,
        ..Event::default()
    });
    let (events, given) =
        (Vec::from_iter(events), Given { registered_delivery: 1, ..Given::default() });
    let extra = Extra { given: vec![given], ..Extra::default() };
    Story { accepted: events[0].clone(), events, extra, ..Story::default() }
}

fn trace(story: &Story, hold: Hold) -> Trace {
    Trace::of(story, hold, &Catalogue::parse("customers.acme.password = 's3cret'").unwrap())
}

#[test]
fn the_first_sentence_says_what_keeps_a_message_waiting() {
    let (new, delayed) =
        (story(&[]), story(&[(Kind::Delayed, State::Pending, Cause::Refused, "a")]));
    let mut scheduled = story(&[]);
    scheduled.extra.scheduled_at = Some(60_000);
    for (story, hold, expected) in [
        (&new, CALM, " or for its answer, for 10.0 s so far."),
        (&new, Hold { standing: Standing::Down, ..CALM }, ", because that link is down."),
        (&new, Hold { is_paused: true, ..CALM }, ", which an operator has paused."),
        (&delayed, CALM, " for another try in 5.0 s, because a refused it (code 0x08)."),
        (&scheduled, CALM, " for its scheduled time, 1970-01-01T00:01:00.000Z."),
    ] {
        let trace = trace(story, hold);
        assert_eq!(trace.summary, format!("Waiting in a's queue{expected}"));
        assert_eq!((trace.receipt, trace.can_resend), (Some(ReceiptFate::NotYet), false));
    }
}

#[test]
fn a_message_that_lacks_its_receipt_is_shown_the_unmatched_ones_that_may_be_its_own() {
    let mut story = story(&[(Kind::Sent, State::Sent, Cause::None, "a")]);
    story.events[1].supplier_ids = vec!["00FF".into()];
    (story.accepted.destination, story.accepted.accepted_at) = ("447700900123".into(), 500);
    let own = "; an unmatched receipt that may be its own says delivered.";
    for (id, handset, at, expected) in [
        ("255", "", 2000, own),
        ("other", "07700900123", 2000, own),
        ("other", "447700900124", 2000, "; some of a's receipts have since matched no message."),
        ("255", "", 400, "."),
    ] {
        let ending = Ending::new(State::Delivered, Cause::None, Timestamp(at));
        let (text_id, handset) = (id.into(), handset.into());
        let receipt = Receipt { text_id, handset, ending, ..Receipt::default() };
        let unmatched = &[Unmatched { receipt, ..Unmatched::default() }];
        let Trace { summary, steps, .. } = trace(&story, Hold { unmatched, ..CALM });
        assert!(summary.ends_with(&format!("has not come yet{expected}")), "{summary}");
        assert_eq!(steps.last().unwrap().kind == "unmatched_receipt", expected == own);
    }
}

#[test]
fn a_move_names_the_supplier_that_refused() {
    let trace = trace(&story(&[(Kind::Rerouted, State::Pending, Cause::Refused, "b")]), CALM);
    assert_eq!(trace.steps[1].text, "Moved from a to b, because a refused it (code 0x08)");
}

#[test]
fn our_receipt_waits_until_it_is_acknowledged_and_again_once_it_is_resent() {
    let ended = (Kind::Ended, State::Expired, Cause::Validity, "a");
    assert_eq!(
        trace(&story(&[ended]), CALM).summary,
        "Not delivered (expired) after 1.0 s, because its validity ran out before a took it; \
         acme has not yet taken our receipt."
    );
    let mut story =
        story(&[ended, (Kind::ReceiptAcknowledged, State::Expired, Cause::Validity, "a")]);
    assert_eq!(trace(&story, CALM).receipt, Some(ReceiptFate::Acknowledged));
    story.resent_at.push(5000);
    assert_eq!(trace(&story, CALM).receipt, Some(ReceiptFate::Waiting));
}

#[test]
fn a_receipt_that_was_not_asked_for_cannot_be_sent_again() {
    let mut story = story(&[(Kind::Ended, State::Delivered, Cause::None, "a")]);
    assert!(trace(&story, CALM).can_resend);
    // Only of a failure.
    story.extra.given[0].registered_delivery = 2;
    let trace = trace(&story, CALM);
    assert_eq!((trace.receipt, trace.can_resend), (Some(ReceiptFate::NotAsked), false));
}

#[test]
fn a_page_ends_where_the_task_that_stopped_first_did() {
    let id = |time: u64| Id { high: time << 16, low: 0 };
    let task = |times: &[u64], reached: Option<u64>| {
        let found = |time: &u64| {
            let mut entries = Vec::new();
            id(*time)
                .slot()
                .write(Mark::Accepted, &mut entries, |out| Event::default().encode_raw(out));
            Found { span: id(*time).span(), entries }
        };
        let messages = times.iter().map(found).collect();
        Findings { messages, reached: reached.map(id), ..Findings::default() }
    };
    let page = |reached, limit| {
        let (stories, next) = merge(vec![task(&[9, 5], reached), task(&[7, 3], None)], limit);
        (Vec::from_iter(stories.iter().map(|it| it.id.time().0)), next.map(|it| it.time().0))
    };
    assert_eq!(page(None, 4), (vec![9, 7, 5, 3], None));
    assert_eq!(page(Some(4), 4), (vec![9, 7, 5], Some(4)));
    assert_eq!(page(Some(5), 2), (vec![9, 7], Some(7)));
}
