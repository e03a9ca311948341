//! A supplier and a customer for the demo, tests and load.
