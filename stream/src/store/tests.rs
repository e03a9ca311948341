//! The store against a plain map.
