//! The embedded engine on real files.
