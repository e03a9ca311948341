//! The records on topics.
