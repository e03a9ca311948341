//! The link and the outbox together, against a supplier in memory.
