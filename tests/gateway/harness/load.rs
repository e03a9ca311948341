//! The bench's load on a gateway, for as long as a test keeps it up.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::Value;
use simulator::bench::{Bench, BenchOptions, Progress, Report};

use super::{Config, Engine, Gateway, PASSWORD, PATIENCE, assert_whole_life, until, wait};

pub struct Load(Bench);

impl Load {
    /// Starts a gateway on the example configuration plus `extra`, and the load on it.
    #[track_caller]
    pub fn start(engine: Engine, extra: &str) -> (Self, Gateway) {
        let options = BenchOptions {
            password: PASSWORD.into(),
            // Tests end the load long before this.
            duration: Some(Duration::from_secs(20 * 60)),
            max_pending: 1_000,
            // The delays keep submits and receipts in flight at every moment.
            response_delay: Duration::from_millis(5),
            receipt_delay: Duration::from_millis(20),
            wait: PATIENCE,
            ..BenchOptions::any_port()
        };
        let bench = wait("the bench to listen", Bench::listen(options)).unwrap();
        let gateway = Gateway::start(Config::new(engine, bench.supplier_addr()).with(extra));
        bench.connect([gateway.address()]);
        (Self(bench), gateway)
    }

    pub fn progress(&self) -> Progress {
        self.0.progress()
    }

    #[track_caller]
    pub fn until(&self, what: &str, condition: impl FnMut(&Progress) -> bool) -> Progress {
        let met = wait(what, self.0.wait_until(condition));
        let Some(progress) = met else { panic!("no {what}: {:?}", self.progress()) };
        progress
    }

    /// Waits until parts have moved at every step, more of them than socket buffers could explain.
    #[track_caller]
    pub fn await_flow(&self) {
        let before = self.progress();
        self.until("flow of traffic", |now| {
            now.acknowledged > before.acknowledged + 100
                && now.at_supplier > before.at_supplier + 100
                && now.receipts > before.receipts + 100
        });
    }

    /// Lets what is under way end. Checks that nothing was lost or altered, that every receipt
    /// came, and that the events tell each message's whole life. Extra copies are the caller's.
    #[track_caller]
    pub fn finish(self, gateway: &Gateway) -> Report {
        self.0.stop_submitting();
        let report = wait("the load to drain", self.0.finish()).unwrap();
        println!("{report}");
        let rest = Report { receipts_unknown: 0, repeated_with_new_reference: 0, ..report.clone() };
        assert!(rest.is_clean_but_for_repeats(), "{report:#?}");
        assert_every_message_ended_once(gateway, report.messages);
        report
    }
}

/// Checks that the events tell the whole life of at least this many messages.
#[track_caller]
pub fn assert_every_message_ended_once(gateway: &Gateway, messages: u64) {
    let lives = until("every accepted message to end", || {
        let lives = lives(gateway.events());
        let ended = |life: &Vec<Value>| life.iter().any(|event| event["kind"] == "ended");
        lives.values().all(ended).then_some(lives)
    });
    assert!(lives.len() as u64 >= messages, "only {} have events", lives.len());
    lives.values().for_each(|life| assert_whole_life(life));
}

/// The numbered events, by message.
fn lives(events: Vec<Value>) -> BTreeMap<String, Vec<Value>> {
    let mut lives = BTreeMap::<_, Vec<_>>::new();
    for event in events.into_iter().filter(|event| event["sequence"].as_u64() > Some(0)) {
        lives.entry(event["message_id"].to_string()).or_default().push(event);
    }
    lives
}
