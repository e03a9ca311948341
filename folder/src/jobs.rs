//! Keeps running the jobs that the catalogue gives to folders.

use catalogue::{Catalogue, Current};
use tokio::task::{AbortHandle, JoinSet};

/// Runs one job for each of the `wanted`, and cuts it off once that is no longer among them. It
/// never returns, and dropping it cuts off all.
pub async fn keep_jobs<K: Clone + PartialEq, J: Future<Output = ()> + Send + 'static>(
    catalogue: &Current,
    wanted: impl Fn(&Catalogue) -> Vec<K>,
    start: impl Fn(K) -> J,
) {
    let (mut changes, mut tasks) = (catalogue.changes(), JoinSet::new());
    let mut running = Vec::<(K, AbortHandle)>::new();
    loop {
        let wanted = wanted(&catalogue.load());
        running.extract_if(.., |(key, _)| !wanted.contains(key)).for_each(|(_, it)| it.abort());
        while tasks.try_join_next().is_some() {}
        for key in wanted {
            if running.iter().all(|(other, _)| *other != key) {
                running.push((key.clone(), tasks.spawn(start(key))));
            }
        }
        changes.changed().await.expect("the catalogue that is borrowed holds the sender");
    }
}

#[cfg(test)]
mod tests {
    use tokio::sync::{mpsc, oneshot};

    use super::*;

    #[tokio::test]
    async fn a_job_runs_once_for_as_long_as_it_is_wanted() {
        let with = |names: [&str; 2]| {
            let text = names.map(|it| format!("customers.{it}.password = 'pw'\n")).concat();
            Catalogue::parse(&text).unwrap()
        };
        let (catalogue, (started, mut starts)) = (Current::new(with(["a", "b"])), mpsc::channel(4));
        let jobs = keep_jobs(
            &catalogue,
            |it| it.customers().map(|customer| customer.name.to_string()).collect(),
            |name| {
                let (alive, ended) = oneshot::channel::<()>();
                started.try_send((name, alive)).unwrap();
                async { ended.await.unwrap_or_default() }
            },
        );
        let steps = async {
            let mut first = [starts.recv().await.unwrap(), starts.recv().await.unwrap()];
            first.sort_by(|one, other| one.0.cmp(&other.0));
            catalogue.replace(with(["b", "c"]));
            assert_eq!(starts.recv().await.unwrap().0, "c");
            first[0].1.closed().await;
            assert!(!first[1].1.is_closed() && starts.is_empty());
        };
        tokio::select! {
            () = jobs => unreachable!("it never returns"),
            () = steps => {}
        }
    }
}
