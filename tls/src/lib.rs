//! TLS for listeners and clients, on rustls.
