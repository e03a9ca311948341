//! Balances and charges.
