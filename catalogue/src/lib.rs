//! Configuration, its checks and routing rules.
