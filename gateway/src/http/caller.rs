//! Who sent a request. HTTP logs in anew each time, so a connection remembers its last login.

use std::sync::Arc;
use std::time::Instant;

use catalogue::{Customer, Profile};
use parking_lot::Mutex;
use proto::Ids;

use super::Api;
use crate::{Login, Peer, Refusal};

/// In the extensions of each of its requests.
#[derive(Clone)]
pub struct Connection(Arc<Mutex<State>>);

struct State {
    peer: Peer,
    last: Option<Arc<Caller>>,
}

/// A customer that has proved who it is, as the present catalogue has it.
pub struct Caller {
    pub customer: Arc<Customer>,
    /// The rest of the customer's own profile describes its SMPP client.
    pub(super) profile: Profile,
    pub(super) account: Mutex<(Login, Ids)>,
}

impl Connection {
    pub(super) fn new(peer: Peer) -> Self {
        Self(Arc::new(Mutex::new(State { peer, last: None })))
    }

    /// Every refusal but `TooManyConnections` must look alike to the peer.
    pub async fn log_in_by_token(&self, api: &Api, token: &str) -> Result<Arc<Caller>, Refusal> {
        let bearer = api.accounts.view.catalogue.load().bearer_of(token).cloned();
        if let Some(caller) = self.known(bearer.as_ref()) {
            return Ok(caller);
        }
        let name = bearer.as_ref().map_or("", |customer| &customer.name);
        let judge = |peer: &Peer, now| api.accounts.log_in_bearer(peer, bearer.clone(), now);
        self.log_in(api, name, judge).await
    }

    /// Every refusal but `TooManyConnections` must look alike to the peer.
    pub async fn log_in_by_password(
        &self,
        api: &Api,
        name: &str,
        password: &[u8],
    ) -> Result<Arc<Caller>, Refusal> {
        let known = self.known(api.accounts.view.catalogue.load().customer(name));
        if let Some(caller) = known.filter(|caller| caller.customer.accepts(password)) {
            return Ok(caller);
        }
        self.log_in(api, name, |peer, now| api.accounts.log_in(peer, name, password, now)).await
    }

    /// A new catalogue has new customers, so what it has changed is checked again.
    fn known(&self, customer: Option<&Arc<Customer>>) -> Option<Arc<Caller>> {
        let (customer, last) = (customer?, self.0.lock().last.clone()?);
        Arc::ptr_eq(&last.customer, customer).then_some(last)
    }

    async fn log_in(
        &self,
        api: &Api,
        name: &str,
        judge: impl FnOnce(&Peer, Instant) -> Result<Login, Refusal>,
    ) -> Result<Arc<Caller>, Refusal> {
        let (delay, is_regular) = {
            let peer = &self.0.lock().peer;
            (api.accounts.delay(peer, name, Instant::now()), api.accounts.is_regular(peer, name))
        };
        if delay.is_zero() {
            return self.seat(api, name, judge);
        }
        // A connection that waits unjudged can be pushed out by a stranger at the same address.
        if is_regular {
            let verdict = self.seat(api, name, judge);
            tokio::time::sleep(delay).await;
            return verdict;
        }
        tokio::time::sleep(delay).await;
        self.seat(api, name, judge)
    }

    fn seat(
        &self,
        api: &Api,
        name: &str,
        judge: impl FnOnce(&Peer, Instant) -> Result<Login, Refusal>,
    ) -> Result<Arc<Caller>, Refusal> {
        let (mut state, now) = (self.0.lock(), Instant::now());
        state.last = None;
        let login = judge(&state.peer, now)?;
        if !state.peer.admit() {
            return Err(api.accounts.refuse(&state.peer, name, Refusal::TooManyConnections, now));
        }
        Ok(state.last.insert(Caller::new(login).into()).clone())
    }
}

impl Caller {
    pub(super) fn new(login: Login) -> Self {
        let (customer, mut profile) = (login.customer.clone(), Profile::default());
        profile.text.country.clone_from(&customer.profile.text.country);
        Self { customer, profile, account: Mutex::new((login, Ids::default())) }
    }
}
