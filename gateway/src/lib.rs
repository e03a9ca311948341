//! The customer side: the SMPP server and the mailbox.
