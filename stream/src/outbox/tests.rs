//! The outbox and its takers, in the driver.
