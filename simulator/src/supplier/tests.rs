use bytes::Bytes;
use smpp::receipt::{Receipt, State};
use smpp::{Answer, Bind, BindKind, CloseReason, Request, Session, SessionConfig};

use super::*;

const SECOND: Duration = Duration::from_secs(1);

/// An `Smsc` and its clients, on a clock that the test moves.
struct Rig {
    smsc: Smsc,
    clients: Vec<(BindId, Session<()>)>,
    now: Instant,
}

/// What the clients saw.
#[derive(Default)]
struct Seen {
    answers: Vec<Answer>,
    deliveries: Vec<(usize, Request, Sm)>,
    closes: Vec<CloseReason>,
}

impl Seen {
    fn ids(&self) -> Vec<Bytes> {
        let id = |answer: &Answer| match answer {
            Answer::Accepted { message_id } => message_id.clone(),
            other => panic!("not accepted: {other:?}"),
        };
        self.answers.iter().map(id).collect()
    }

    fn receipt_ids(&self) -> Vec<Bytes> {
        self.deliveries.iter().map(|(_, _, sm)| Receipt::parse(sm).unwrap().id).collect()
    }
}

impl Rig {
    /// Client 0 is a transceiver of "acme".
    fn new(behaviour: Behaviour) -> Self {
        let now = Instant::now();
        let smsc = Smsc::new(behaviour, 1, now, 1_803_902_400_000);
        let mut rig = Self { smsc, clients: Vec::new(), now };
        rig.bind("acme");
        rig
    }

    fn bind(&mut self, system_id: &str) -> Seen {
        let config = SessionConfig { window: 1000, ..SessionConfig::default() };
        let bind = Bind::new(BindKind::Transceiver, system_id, "pw");
        self.clients.push((self.smsc.connect(self.now), Session::client(config, bind, self.now)));
        self.run(Duration::ZERO)
    }

    fn submit(&mut self, count: usize, registered_delivery: u8) -> Seen {
        for _ in 0..count {
            self.clients[0].1.send(self.now, &Sm { registered_delivery, ..Sm::default() }, ());
        }
        self.run(Duration::ZERO)
    }

    fn run(&mut self, later: Duration) -> Seen {
        self.now += later;
        let mut seen = Seen::default();
        for (bind, client) in &mut self.clients {
            if let Some(server) = self.smsc.session(*bind) {
                server.input().extend_from_slice(&client.output().split());
            }
        }
        self.smsc.poll(self.now, &mut |_| {});
        for (index, (bind, client)) in self.clients.iter_mut().enumerate() {
            client.input().extend_from_slice(&self.smsc.session(*bind).unwrap().output().split());
            while let Some(event) = client.poll_event(self.now) {
                match event {
                    smpp::Event::Answered { answer, .. } => seen.answers.push(answer),
                    smpp::Event::Message { request, sm } => {
                        seen.deliveries.push((index, request, sm))
                    }
                    smpp::Event::Closed(reason) => seen.closes.push(reason),
                    _ => {}
                }
            }
        }
        seen
    }
}

#[test]
fn responses_and_receipts_wait_for_their_delays() {
    let mut rig = Rig::new(Behaviour {
        response_delay: SECOND,
        receipt_delay: SECOND * 2,
        ..Behaviour::default()
    });
    assert_eq!(rig.submit(1, 1).answers, []);
    assert_eq!(rig.smsc.poll_timeout(), Some(rig.now + SECOND));
    let answered = rig.run(SECOND);
    assert_eq!((answered.answers.len(), answered.deliveries.len()), (1, 0));
    assert_eq!(rig.smsc.poll_timeout(), Some(rig.now + SECOND * 2));
    assert_eq!(rig.run(SECOND * 2).receipt_ids(), answered.ids());
}

#[test]
fn a_shorter_delay_frees_what_is_already_waiting() {
    let mut rig = Rig::new(Behaviour { receipt_delay: Duration::MAX, ..Behaviour::default() });
    let ids = rig.submit(3, 1).ids();
    rig.smsc.behaviour().receipt_delay = Duration::ZERO;
    assert_eq!(rig.run(Duration::ZERO).receipt_ids(), ids);
}

#[test]
fn a_receipt_is_sent_again_to_its_own_account_until_acknowledged() {
    let mut rig = Rig::new(Behaviour::default());
    let first = rig.submit(1, 1);
    rig.clients[0].1.respond(first.deliveries[0].1, Err(Status::TRY_LATER));
    assert!(rig.run(Duration::ZERO).deliveries.is_empty(), "it pauses first");
    assert_eq!(rig.run(SECOND).receipt_ids(), first.ids(), "after an error");
    rig.run(SECOND * 30);
    assert_eq!(rig.run(SECOND).receipt_ids(), first.ids(), "after silence");

    rig.smsc.drop_binds();
    rig.bind("other");
    assert!(rig.run(SECOND).deliveries.is_empty());
    let last = rig.bind("acme");
    assert_eq!(last.receipt_ids(), first.ids(), "after a disconnect");
    rig.clients[2].1.respond(last.deliveries[0].1, Ok(b""));
    rig.run(SECOND);
    assert_eq!((rig.smsc.totals().held, rig.smsc.totals().receipts_acknowledged), (0, 1));
}

#[test]
fn binds_beyond_the_limit_are_refused_until_one_ends() {
    let mut rig = Rig::new(Behaviour { max_binds: Some(1), ..Behaviour::default() });
    assert_eq!(rig.bind("acme").closes, [CloseReason::BindRefused(Status::ALREADY_BOUND)]);
    rig.smsc.drop_binds();
    assert_eq!(rig.bind("acme").closes, []);
    let Totals { binds, most_binds, binds_refused, .. } = rig.smsc.totals();
    assert_eq!((binds, most_binds, binds_refused), (1, 1, 1));
}

#[test]
fn failures_come_in_the_shares_asked_for_and_repeat_with_the_seed() {
    let behaviour =
        Behaviour { temporary_errors: 0.1, throttled: 0.2, refused: 0.3, ..Behaviour::default() };
    let answers = Rig::new(behaviour.clone()).submit(1000, 0).answers;
    assert_eq!(answers, Rig::new(behaviour).submit(1000, 0).answers);
    let shares =
        [(Status::SYSTEM_ERROR, 100), (Status::THROTTLED, 200), (Status::INVALID_DESTINATION, 300)];
    for (status, expected) in shares {
        let count = answers.iter().filter(|answer| **answer == Answer::Refused(status)).count();
        assert!(count.abs_diff(expected) < 50, "{count} of {status}");
    }
}

#[test]
fn only_the_receipts_asked_for_are_sent() {
    let mut rig = Rig::new(Behaviour::default());
    assert_eq!([0, 1, 2].map(|flag| rig.submit(1, flag).deliveries.len()), [0, 1, 0]);
    rig.smsc.behaviour().undelivered = 1.0;
    let failed = rig.submit(1, 2);
    assert_eq!(Receipt::parse(&failed.deliveries[0].2).unwrap().state, State::Undeliverable);
}

#[test]
fn receipts_take_the_style_asked_for() {
    let mut rig = Rig::new(Behaviour::default());
    *rig.smsc.behaviour() = Behaviour {
        receipts: ReceiptStyle::Text,
        receipt_ids: ReceiptIds::ZeroPadded,
        ..Behaviour::default()
    };
    let seen = rig.submit(1, 1);
    assert_eq!(seen.deliveries[0].2.tlvs, []);
    assert_eq!(seen.receipt_ids(), [[b"0000", &seen.ids()[0][..]].concat()]);

    rig.smsc.behaviour().receipts = ReceiptStyle::Tlv;
    rig.smsc.behaviour().receipt_ids = ReceiptIds::UpperCase;
    let seen = rig.submit(1, 1);
    assert_eq!(seen.deliveries[0].2.short_message, "");
    assert_ne!(seen.receipt_ids(), seen.ids());
    assert_eq!(seen.receipt_ids(), [seen.ids()[0].to_ascii_uppercase()]);
}

#[test]
fn receipts_can_overtake_their_responses_or_one_another() {
    let mut rig = Rig::new(Behaviour::default());
    rig.smsc.behaviour().receipt_order = ReceiptOrder::BeforeResponse;
    let early = rig.submit(1, 1);
    assert_eq!(early.answers, []);
    assert_eq!(rig.run(SECOND).ids(), early.receipt_ids());

    rig.smsc.behaviour().receipt_order = ReceiptOrder::Shuffled;
    let ids = rig.submit(20, 1).ids();
    let mut shuffled = rig.run(SECOND).receipt_ids();
    assert_ne!(shuffled, ids);
    shuffled.sort();
    assert_eq!(shuffled, ids);
}

#[test]
fn a_full_backlog_refuses_more() {
    let mut rig = Rig::new(Behaviour { backlog: 2, ..Behaviour::default() });
    assert_eq!(rig.submit(3, 1).answers[2], Answer::Refused(Status::QUEUE_FULL));
    assert_eq!(rig.smsc.deliver(vec![Sm::default()]), Err(BacklogFull));
}

#[test]
fn a_restarted_supplier_gives_new_ids() {
    let before = Rig::new(Behaviour::default()).submit(1000, 0).ids();
    let mut rig = Rig::new(Behaviour::default());
    rig.smsc = Smsc::new(Behaviour::default(), 1, rig.now, 1_803_902_400_001);
    rig.clients.clear();
    rig.bind("acme");
    assert!(rig.submit(1, 0).ids()[0] > before[999]);
}
