//! Billing records, handed over as files exactly once.
