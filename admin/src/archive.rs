//! What a cluster keeps on its boards: the catalogue's versions, and the audit trail.
//!
//! A node answers from it, and so does a command that finds no node running. Every call blocks.

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::http::StatusCode;
use cluster::trail::Trail;
use cluster::{Error, Site, Store};
use parking_lot::Mutex;
use web::Problem;

use crate::{Reply, Seat};

/// While no broker answers, each turn at the store is long, and callers must not pile up.
const TURN_WAIT: Duration = Duration::from_secs(30);

pub struct Archive {
    pub site: Site,
    pub(crate) trail: Trail,
    /// It stays open, since opening one reads every version.
    store: Mutex<Option<Store>>,
}

impl Archive {
    pub fn new(site: &Site) -> Self {
        Self { site: site.clone(), trail: Trail::new(site), store: Mutex::default() }
    }

    /// Lends a store that has just been read to its end.
    pub(crate) fn with_store<T>(
        &self,
        writes: bool,
        work: impl FnOnce(&mut Store) -> Result<T, Problem>,
    ) -> Result<T, Problem> {
        let mut slot = self.store.try_lock_for(TURN_WAIT).ok_or_else(|| {
            Problem::new(
                StatusCode::SERVICE_UNAVAILABLE,
                "the catalogue is slow to read; try again",
            )
        })?;
        // One that fails is opened again, which tells the cause if it lasts. An empty one may
        // have no key yet.
        let is_sound = |store: &mut Store| store.catch_up().is_ok() && store.latest_id() != 0;
        let store = match slot.take_if(is_sound) {
            Some(store) => store,
            None => {
                *slot = None;
                let site = if writes { self.site.renewed() } else { self.site.reread() };
                site.and_then(|site| Store::open(&site)).map_err(problem)?
            }
        };
        work(slot.insert(store))
    }
}

impl Seat {
    pub(crate) async fn blocking<T: Send + 'static>(
        self: Arc<Self>,
        work: impl FnOnce(&Self) -> Result<T, Problem> + Send + 'static,
    ) -> Reply<T> {
        let done = tokio::task::spawn_blocking(move || work(&self)).await;
        done.map_err(|error| Problem::new(StatusCode::INTERNAL_SERVER_ERROR, error))?.map(Json)
    }
}

pub(crate) fn problem(error: Error) -> Problem {
    match error {
        Error::Overtaken(_) => Problem::new(StatusCode::CONFLICT, error).code("stale"),
        Error::Interrupted(_) => Problem::new(StatusCode::SERVICE_UNAVAILABLE, error),
        Error::Fatal(_) => Problem::new(StatusCode::INTERNAL_SERVER_ERROR, error),
    }
}
