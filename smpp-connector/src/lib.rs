//! The supplier side: each supplier's outbox and link.
