//! What files are called.

use stream::Timestamp;

const TEMPORARY_ENDING: &str = ".part";

/// With its time, so that an installation that starts again from 1 repeats no name.
pub fn final_name(export: &str, number: u64, cut_at: Timestamp) -> String {
    format!("{export}-{number:08}-{}.csv", calendar(cut_at.0).strftime("%Y%m%dT%H%M%SZ"))
}

pub fn temporary_name(export: &str, born_at: u64, attempt: u64) -> String {
    format!(".{export}.{born_at:x}.{attempt}{TEMPORARY_ENDING}")
}

/// Whether `name` is that of an earlier attempt of the same job.
///
/// An upload is ordered only once a commit has given up all earlier ones for good. So this holds
/// however late a deposed node asks it, and never of a file that is stored as complete.
pub fn is_stale(name: &str, ordered: &str) -> bool {
    fn split(name: &str) -> Option<(&str, u64)> {
        let (job, attempt) = name.strip_suffix(TEMPORARY_ENDING)?.rsplit_once('.')?;
        Some((job, attempt.parse().ok()?))
    }
    split(name).zip(split(ordered)).is_some_and(|(it, now)| it.0 == now.0 && it.1 < now.1)
}

pub fn calendar(at: u64) -> jiff::Timestamp {
    let time = i64::try_from(at).ok().and_then(|at| jiff::Timestamp::from_millisecond(at).ok());
    time.unwrap_or(jiff::Timestamp::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_earlier_attempts_of_the_same_job_are_stale() {
        let stale = |name: String| is_stale(&name, &temporary_name("bills", 7, 10));
        assert!(stale(temporary_name("bills", 7, 9)));
        assert!(!stale(temporary_name("bills", 7, 10)) && !stale(temporary_name("bills", 7, 11)));
        assert!(!stale(temporary_name("bills", 8, 9)) && !stale(temporary_name("other", 7, 9)));
        assert!(!stale(final_name("bills", 1, Timestamp(0))));
    }
}
