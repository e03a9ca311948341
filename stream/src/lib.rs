//! Stages, state, timers and the outbox, on an embedded engine or on Kafka.
