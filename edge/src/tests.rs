//! PDUs in and out.
