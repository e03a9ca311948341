//! Remembers what happened to each message.
