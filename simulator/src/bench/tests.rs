use smpp::receipt::{self, State};
use smpp::{Address, Bind, BindKind, Sm, Status};

use super::ledger::Ledger;
use super::load::Load;
use super::*;
use crate::Supplier;
use crate::supplier::{BindId, Event, MessageId, ReceiptOrder, ReceiptStyle};

/// A ledger, with the test playing the gateway for one three-part message.
struct Story {
    ledger: Ledger,
    now: Instant,
    parts: Vec<(u64, Sm)>,
}

impl Story {
    fn new() -> Self {
        let now = Instant::now();
        let mut story =
            Self { ledger: Ledger::new(Load::new(1, 7, None), 64, now), now, parts: vec![] };
        for bind in [1, 2].map(BindId) {
            let request = &Bind::new(BindKind::Transceiver, "sluice", "pw");
            story.ledger.at_supplier(now, Event::Bound { bind, request });
        }
        while story.begin() < 3 {
            story.carry_all();
        }
        story
    }

    fn begin(&mut self) -> usize {
        let numbers = self.ledger.begin(3);
        self.parts = numbers.map(|n| (n, self.ledger.submit(self.now, n).unwrap())).collect();
        self.parts.len()
    }

    fn carry_all(&mut self) {
        (0..self.parts.len()).for_each(|part| self.carry(part));
    }

    fn carry(&mut self, part: usize) {
        self.acknowledge(part);
        self.forward(part, 1, |_| {});
        self.receipt(&self.id(part), State::Delivered);
    }

    fn id(&self, part: usize) -> String {
        format!("id-{}", self.parts[part].0)
    }

    fn acknowledge(&mut self, part: usize) {
        let number = self.parts[part].0;
        self.ledger.acknowledged(self.now, number..number + 1, self.id(part).as_bytes());
    }

    fn forward(&mut self, part: usize, bind: u32, change: impl FnOnce(&mut Sm)) {
        let mut sm = self.parts[part].1.clone();
        change(&mut sm);
        let event = Event::Submit { bind: BindId(bind), sm: &sm, outcome: Ok(MessageId(1)) };
        self.ledger.at_supplier(self.now, event);
    }

    fn receipt(&mut self, id: &str, state: State) {
        let report = receipt::Report {
            id: id.as_bytes(),
            state,
            error: 0,
            submitted_at_ms: 0,
            done_at_ms: 0,
        };
        self.ledger.receipt(self.now, &report.to_sm(Address::default(), Address::default()));
    }

    /// The report, with the counts of what went well zeroed.
    fn findings(mut self) -> Report {
        let report = self.ledger.finish();
        Report { messages: 0, submitted: 0, acknowledged: 0, at_supplier: 0, receipts: 0, ..report }
    }
}

fn flip(at: usize) -> impl Fn(&mut Sm) {
    move |sm| {
        let mut bytes = sm.short_message.to_vec();
        bytes[at] ^= 1;
        sm.short_message = bytes.into();
    }
}

const REFERENCE: usize = 3;

#[test]
fn a_faithful_gateway_may_renew_references_and_send_receipts_early() {
    let mut story = Story::new();
    for part in 0..3 {
        story.forward(part, 2, flip(REFERENCE));
        story.receipt(&story.id(part), State::Enroute);
        story.receipt(&story.id(part), State::Delivered);
        story.acknowledge(part);
    }
    assert!(story.ledger.is_settled());
    assert_eq!(story.findings(), Report::default());
}

#[test]
fn a_lost_part_is_found_even_behind_a_good_receipt_and_after_many_more() {
    let mut story = Story::new();
    story.carry(0);
    story.acknowledge(1);
    story.receipt(&story.id(1), State::Delivered);
    story.acknowledge(2);
    assert!(!story.ledger.is_settled());
    for _ in 0..100 {
        story.begin();
        story.carry_all();
    }
    let findings = story.findings();
    assert_eq!(findings, Report { lost: 2, receipts_missing: 1, ..Report::default() });
    assert!(!findings.is_clean_but_for_repeats());
}

#[test]
fn the_rest_of_a_refused_message_is_not_lost() {
    let mut story = Story::new();
    story.acknowledge(0);
    story.ledger.refused(story.parts[1].0, Status::INVALID_DESTINATION);
    let Report { lost, refused, unacknowledged, .. } = story.findings();
    assert_eq!((lost, refused, unacknowledged), (0, 1, 1));
}

#[test]
fn repeats_are_counted_and_so_is_a_changed_reference() {
    let mut story = Story::new();
    story.carry_all();
    story.forward(0, 2, |_| {});
    let same = story.ledger.report.clone();
    assert!(same.is_clean_but_for_repeats() && !same.is_clean());
    story.forward(1, 2, flip(REFERENCE));
    let expected = Report { repeated: 2, repeated_with_new_reference: 1, ..Report::default() };
    assert_eq!(story.findings(), expected);
}

#[test]
fn a_resubmit_explains_one_copy_and_one_strange_receipt_but_no_more() {
    let mut story = Story::new();
    for part in 0..3 {
        story.ledger.unanswered(story.parts[part].0);
        story.forward(part, 2, flip(REFERENCE));
        story.receipt(&format!("never-seen-{part}"), State::Delivered);
    }
    story.carry_all();
    story.forward(2, 1, |_| {});
    story.receipt("one-too-many", State::Delivered);
    let expected = Report {
        resubmitted: 3,
        resubmitted_copies: 3,
        resubmitted_receipts: 3,
        repeated: 1,
        receipts_unknown: 1,
        ..Report::default()
    };
    assert_eq!(story.findings(), expected);
}

#[test]
fn a_change_to_any_byte_or_address_is_noticed() {
    let mut story = Story::new();
    story.carry(0);
    let length = story.parts[1].1.short_message.len();
    let others: [fn(&mut Sm); 5] = [
        |sm| sm.source.text = "Other".into(),
        |sm| sm.destination.text.truncate(11),
        |sm| sm.short_message.truncate(100),
        |sm| sm.data_coding = 3,
        |sm| sm.esm_class = 0,
    ];
    let mut expect_notice = |change: &dyn Fn(&mut Sm)| {
        let noticed = |report: &Report| report.altered + report.foreign;
        let before = noticed(&story.ledger.report);
        story.forward(1, 1, change);
        assert_eq!(noticed(&story.ledger.report), before + 1);
    };
    // A reference of its own is a fault in the first copy, so that goes first.
    expect_notice(&flip(REFERENCE));
    (0..length).filter(|&at| at != REFERENCE).for_each(|at| expect_notice(&flip(at)));
    others.iter().for_each(|change| expect_notice(change));
}

#[test]
fn disorder_and_a_split_across_open_binds_are_counted() {
    let mut story = Story::new();
    [1, 0, 2].into_iter().for_each(|part| story.carry(part));
    assert_eq!(story.findings(), Report { out_of_order: 1, ..Report::default() });

    let mut story = Story::new();
    story.forward(0, 1, |_| {});
    story.forward(1, 2, |_| {});
    let closed = Event::Closed { bind: BindId(2), reason: CloseReason::PeerClosed };
    story.ledger.at_supplier(story.now, closed);
    story.forward(2, 1, |_| {});
    assert_eq!(story.findings().split_across_binds, 1);
}

#[test]
fn repeated_failed_and_unknown_receipts_are_told_apart() {
    let mut story = Story::new();
    story.receipt(&story.id(0), State::Expired);
    story.carry_all();
    story.receipt(&story.id(2), State::Delivered);
    story.receipt("stranger", State::Delivered);
    let expected = Report {
        receipts_repeated: 2,
        receipts_not_delivered: 1,
        receipts_unknown: 1,
        ..Report::default()
    };
    assert_eq!(story.findings(), expected);
}

/// A bench whose customer binds straight to its supplier.
async fn short_circuit(options: BenchOptions, behave: impl FnOnce(&mut Behaviour)) -> Bench {
    let bench = Bench::listen(options).await.unwrap();
    bench.supplier(|smsc| behave(smsc.behaviour()));
    bench.connect([bench.supplier_addr()]);
    bench
}

fn parts(count: u64) -> BenchOptions {
    BenchOptions { parts: Some(count), ..BenchOptions::any_port() }
}

#[tokio::test]
async fn a_run_with_nothing_between_the_peers_is_clean() {
    for receipt_order in [ReceiptOrder::InOrder, ReceiptOrder::BeforeResponse] {
        let bench = short_circuit(parts(5_000), |b| b.receipt_order = receipt_order).await;
        let report = bench.finish().await.unwrap();
        assert!(report.is_clean() && report.parts_per_second > 0.0, "{report}");
        assert_eq!([report.acknowledged, report.at_supplier, report.receipts], [5_000; 3]);
        assert!(report.to_json().contains("\"clean\": true"));
    }
}

#[tokio::test]
async fn a_run_survives_its_connections_being_cut_again_and_again() {
    let options = BenchOptions { window: 16, ..parts(u64::MAX) };
    let bench = short_circuit(options, |b| b.response_delay = Duration::from_millis(1)).await;
    for _ in 0..5 {
        let goal = bench.progress().receipts + 300;
        bench.wait_until(|p| p.receipts >= goal && p.at_supplier > p.acknowledged).await.unwrap();
        bench.supplier(Smsc::drop_binds);
    }
    bench.stop_submitting();
    let report = bench.finish().await.unwrap();
    assert!(report.is_clean_but_for_repeats() && report.repeated == 0, "{report}");
    assert!(report.disconnects >= 5 && report.resubmitted_copies > 0, "{report}");
}

#[tokio::test]
async fn held_receipts_pass_the_cap_and_return_only_when_released() {
    let options = BenchOptions { hold_receipts: true, max_pending: 100, ..parts(20_000) };
    let bench = short_circuit(options, |_| {}).await;
    let full = bench.wait_until(|progress| progress.acknowledged == 20_000).await.unwrap();
    assert_eq!((full.at_supplier, full.receipts), (20_000, 0));
    bench.release_receipts();
    let report = bench.finish().await.unwrap();
    assert!(report.is_clean() && report.receipts == 20_000 && report.held.is_some(), "{report}");
}

#[tokio::test]
async fn each_of_many_customers_binds_under_its_own_name() {
    let options = BenchOptions { customers: Some(200), supplier_binds: 200, ..parts(2_000) };
    let bench = short_circuit(options, |b| b.max_binds = Some(1)).await;
    let report = bench.finish().await.unwrap();
    assert!(report.is_clean() && report.receipts == 2_000, "{report}");
}

#[tokio::test]
async fn try_later_is_retried_until_accepted() {
    let options = BenchOptions { window: 100, ..parts(300) };
    let report = short_circuit(options, |b| b.throttled = 0.2).await.finish().await.unwrap();
    assert!(report.is_clean() && report.try_later > 0 && report.receipts == 300, "{report}");
}

#[tokio::test]
async fn the_rate_and_the_duration_are_kept() {
    let (rate, duration) = (Some(1_000), Some(Duration::from_millis(200)));
    let options = BenchOptions { rate, duration, ..BenchOptions::any_port() };
    let report = short_circuit(options, |_| {}).await.finish().await.unwrap();
    assert!(report.is_clean() && (1..=203).contains(&report.receipts), "{report}");
}

#[tokio::test]
async fn without_receipts_the_run_stops_at_its_cap_and_gives_up() {
    let options = BenchOptions { max_pending: 50, wait: Duration::from_secs(1), ..parts(1_000) };
    let bench = short_circuit(options, |b| b.receipts = ReceiptStyle::None).await;
    assert_eq!(bench.wait_until(|progress| progress.receipts > 0).await, None);
    let report = bench.finish().await.unwrap();
    assert!(report.stalled && (50..53).contains(&report.receipts_missing), "{report}");
}

#[tokio::test]
async fn a_run_that_cannot_start_says_which_side_is_missing() {
    let bench = short_circuit(parts(1), |b| b.password = Some("other".into())).await;
    let error = bench.finish().await.unwrap_err().to_string();
    assert_eq!(error, "the gateway took 0 of 4 binds: bind refused with ESME_RINVPASWD (0x0E)");

    let never_binds_back = Supplier::start(SupplierOptions::any_port()).await.unwrap();
    let gateway = vec![never_binds_back.local_addr().to_string()];
    let options = BenchOptions { gateway, wait: Duration::from_secs(1), ..parts(1) };
    let outcome = run(options, &mut io::sink(), &mut io::sink(), std::future::pending()).await;
    assert!(matches!(outcome, Err(BenchError::NoSupplierBind(_))), "{outcome:?}");
}
