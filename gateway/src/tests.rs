//! A bind and the mailbox together, against a customer in memory.
