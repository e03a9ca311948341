use proto::records::{Answer, Answers};

use super::*;

#[test]
fn the_gravest_answer_decides_a_try() {
    let (ok, busy, never) = (Some(0), Some(Status::QUEUE_FULL.0), Some(Status::REJECTED.0));
    for (statuses, expected, taken) in [
        (&[ok, ok, ok][..], Verdict::Taken, &[1, 2, 3][..]),
        (&[ok], Verdict::Interrupted, &[1]),
        (&[busy, ok], Verdict::Refused(Status::QUEUE_FULL), &[2]),
        (&[None, busy], Verdict::Unanswered, &[]),
        (&[never, None, busy], Verdict::Refused(Status::REJECTED), &[]),
    ] {
        let answer =
            |(status, index): (&_, _)| Answer { index, status: *status, ..Answer::default() };
        let answers = Answers { answers: statuses.iter().zip(1..).map(answer).collect() };
        let mut tries = Tries::default();
        assert_eq!(Verdict::of(answers, 3, &mut tries).0, expected);
        assert_eq!(tries.taken, taken);
    }
}

#[test]
fn retries_slow_down_to_a_limit() {
    let delays =
        [1, 2, 3, 10, u32::MAX].map(|failures| Verdict::Unanswered.delay(failures).as_secs());
    assert_eq!(delays, [1, 2, 4, 300, 300]);
}
