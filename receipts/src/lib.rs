//! Joins submit results and delivery receipts into each message's final state.
