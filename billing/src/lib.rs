//! The accounts stage: each customer's balances, payments and daily totals.
//!
//! Reads `accounts`, where other stages put what each of their commits charged and refunded. It
//! leases credit to gateways, takes payments and answers questions, all by notes. `docs/balances.md`
//! is the manual.
//!
//! A balance is what was paid less what was charged, and each changes once, in a commit. Leases never
//! change a balance: they only decide what a gateway may still accept.

mod alert;
mod leases;
mod margins;
mod payments;
mod stage;
#[cfg(test)]
mod tests;

pub use leases::Holders;
pub use stage::Accounts;
