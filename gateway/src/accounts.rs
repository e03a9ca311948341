//! Who may bind, and how many binds each customer holds.

use std::sync::Arc;

use catalogue::{Current, Customer};
use dashmap::DashMap;
use smpp::Status;

pub struct Accounts {
    catalogue: Current,
    binds: DashMap<String, usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("there is no such customer")]
    UnknownCustomer,
    #[error("the password is wrong")]
    WrongPassword,
    #[error("it already has max_binds binds")]
    TooManyBinds,
}

impl Refusal {
    /// A stranger is not told which names exist.
    pub fn status(self) -> Status {
        match self {
            Self::UnknownCustomer | Self::WrongPassword => Status::INVALID_PASSWORD,
            Self::TooManyBinds => Status::BIND_FAILED,
        }
    }
}

/// One of a customer's binds, counted until it is dropped.
pub struct Seat {
    pub customer: Arc<Customer>,
    accounts: Arc<Accounts>,
}

impl Accounts {
    pub fn new(catalogue: Current) -> Arc<Self> {
        Arc::new(Self { catalogue, binds: DashMap::new() })
    }

    pub fn admit(self: &Arc<Self>, bind: &smpp::Bind) -> Result<Seat, Refusal> {
        let customer = self.catalogue.load().customer(&bind.system_id).cloned();
        let customer = customer.ok_or(Refusal::UnknownCustomer)?;
        if !customer.accepts(bind.password.as_bytes()) {
            return Err(Refusal::WrongPassword);
        }
        let mut binds = self.binds.entry(customer.name.clone()).or_default();
        if *binds >= customer.max_binds {
            return Err(Refusal::TooManyBinds);
        }
        *binds += 1;
        Ok(Seat { customer, accounts: self.clone() })
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.accounts.binds.alter(&self.customer.name, |_, binds| binds - 1);
    }
}
