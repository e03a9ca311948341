//! Counts of traffic, metrics and alerts.
