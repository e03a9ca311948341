//! What a try at a peer came to.

use std::time::Duration;

use catalogue::{Reaction, StatusProfile};
use proto::records::{Answer, Answers, Tries};
use smpp::Status;

const FIRST_RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(300);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// The peer has every PDU.
    Taken,
    /// Some PDUs were not sent, through no fault of the peer's.
    Interrupted,
    Unanswered,
    /// With the gravest of the statuses.
    Refused(Status),
}

impl Verdict {
    /// [`by`](Self::by) the common reading of statuses.
    pub fn of(answers: Answers, pdus: usize, tries: &mut Tries) -> (Self, Vec<Answer>) {
        Self::by(&StatusProfile::default(), answers, pdus, tries)
    }

    /// Adds the PDUs that were taken to `tries`, and returns their answers too.
    pub fn by(
        statuses: &StatusProfile,
        answers: Answers,
        pdus: usize,
        tries: &mut Tries,
    ) -> (Self, Vec<Answer>) {
        let mut taken = answers.answers;
        let failures = taken.extract_if(.., |answer| answer.status != Some(Status::OK.0));
        let gravity = |status: &Option<Status>| match status.map(|it| statuses.reaction(it)) {
            Some(Reaction::SlowDown) => 0,
            Some(Reaction::Retry) => 1,
            Some(Reaction::Reroute) => 2,
            // A part that may have been taken must not go elsewhere unnoticed.
            None => 3,
            Some(Reaction::Fail) => 4,
        };
        let worst = failures.map(|answer| answer.status.map(Status)).max_by_key(gravity);
        tries.taken.extend(taken.iter().map(|answer| answer.index));
        let verdict = match worst {
            Some(status) => status.map_or(Self::Unanswered, Self::Refused),
            None if tries.taken.len() >= pdus => Self::Taken,
            None => Self::Interrupted,
        };
        (verdict, taken)
    }

    /// How long to wait after this many failed tries.
    pub fn delay(self, failures: u32) -> Duration {
        self.delay_by(&StatusProfile::default(), failures)
    }

    pub fn delay_by(self, statuses: &StatusProfile, failures: u32) -> Duration {
        match self {
            Self::Taken | Self::Interrupted => Duration::ZERO,
            Self::Refused(status) if statuses.reaction(status) == Reaction::SlowDown => {
                backoff(failures, Duration::from_millis(50), Duration::from_secs(2))
            }
            Self::Unanswered | Self::Refused(_) => backoff(failures, FIRST_RETRY, LONGEST_RETRY),
        }
    }
}

/// `first` after one failure, doubling with each more up to `longest`.
pub fn backoff(failures: u32, first: Duration, longest: Duration) -> Duration {
    first.saturating_mul(2u32.saturating_pow(failures.saturating_sub(1))).min(longest)
}
