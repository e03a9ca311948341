//! How the gateway is doing: counts of traffic, alerts, and metrics for Prometheus.
//!
//! `docs/monitoring.md` is the manual.

pub mod alerts;
