//! Remembers the answer to each request that has an `Idempotency-Key`.
//!
//! A request's parts leave in the commit that remembers it, and its answer is posted after that.
//! So however often it comes, and to whichever nodes, its messages are sent once.

use std::time::Duration;

use proto::Till;
use proto::records::{KeyedAnswer, KeyedRequest};
use proto::topics::PARTS;
use stream::{Address, Context, DueRow, Result, Stage, Table};

/// From a request's first acceptance.
const KEY_RETENTION: Duration = Duration::from_hours(24);

const ANSWERS: Table<KeyedAnswer> = Table::new(0);

#[derive(Default)]
pub struct Idempotency {
    till: Till,
}

impl Stage for Idempotency {
    type Input = KeyedRequest;
    type Note = ();

    fn process(&mut self, request: KeyedRequest, cx: &mut Context) -> Result<()> {
        let KeyedRequest { key, node, port, parts, mut answer } = request;
        if let Some(first) = ANSWERS.get(cx, &key)? {
            answer = KeyedAnswer { is_repeat: true, ..first };
            parts.iter().for_each(|part| self.till.waive(part));
        } else if !parts.is_empty() {
            ANSWERS.insert(cx, &key, &answer, Some(cx.now() + KEY_RETENTION));
            parts.into_iter().for_each(|part| cx.emit_under(&PARTS, &part.key(), part));
        }
        cx.post(Address { node, port }, &answer);
        Ok(())
    }

    fn flush(&mut self, cx: &mut Context) -> Result<()> {
        self.till.flush(cx);
        Ok(())
    }

    fn on_due(&mut self, _forgotten: DueRow, _: &mut Context) -> Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use prost::Message;
    use proto::records::{Accepted, Id, Part};
    use proto::topics::REQUESTS;
    use stream::{Driver, Topology};

    use super::*;

    /// Returns the ids answered, whether they are a repeat, and how many parts were passed on.
    fn send(driver: &mut Driver, key: &'static str, ids: &[u64]) -> (Vec<u64>, bool, usize) {
        let accepted = |low: &u64| Accepted { id: Id { high: 0, low: *low }, parts: 1 };
        let answer = KeyedAnswer { accepted: ids.iter().map(accepted).collect(), ..<_>::default() };
        let parts = vec![Part::default(); ids.len()];
        let request = KeyedRequest { key: key.into(), node: 1, port: 2, parts, answer };
        driver.send(&REQUESTS, key.as_bytes(), &request);
        let note = driver.take_notes(Address { node: 1, port: 2 }).remove(0);
        let answer = KeyedAnswer::decode(note).unwrap();
        let ids = answer.accepted.iter().map(|it| it.id.low).collect();
        (ids, answer.is_repeat, driver.take(&PARTS).len())
    }

    #[test]
    fn a_key_keeps_its_first_answer_through_a_restart_until_its_time_is_up() {
        let mut driver = Driver::new(Topology::default().stage(&REQUESTS, Idempotency::default));
        assert_eq!(send(&mut driver, "a", &[1, 2]), (vec![1, 2], false, 2));
        driver.restart(KEY_RETENTION - Duration::from_secs(1));
        assert_eq!(send(&mut driver, "a", &[3, 4]), (vec![1, 2], true, 0));
        assert_eq!(send(&mut driver, "a", &[]), (vec![1, 2], true, 0));
        driver.advance(Duration::from_secs(1));
        assert_eq!(driver.rows(), 0);
        assert_eq!(send(&mut driver, "a", &[5]), (vec![5], false, 1));
    }

    #[test]
    fn a_refused_request_does_not_use_up_its_key() {
        let mut driver = Driver::new(Topology::default().stage(&REQUESTS, Idempotency::default));
        assert_eq!(send(&mut driver, "a", &[]), (vec![], false, 0));
        assert_eq!(send(&mut driver, "a", &[1]), (vec![1], false, 1));
    }
}
