//! What nodes share beside messages: the catalogue's versions, the [`books`], who is present, and
//! the audit [`trail`].
//!
//! Each is a board of sealed records, reached through a [`Site`]. Commands use a [`Store`] to read
//! and publish versions. A node's [`Keeper`] weighs its file against them and then follows them.
//! The embedded engine is a cluster of one. `docs/catalogue.md` has the rules.

pub mod books;
mod envelope;
mod error;
pub mod hazards;
mod history;
mod keeper;
mod memo;
mod offer;
pub mod presence;
mod roster;
mod site;
mod standing;
mod store;
#[cfg(test)]
mod testing;
mod tokens;
pub mod trail;

pub use error::{Error, Result};
pub use history::{Manifest, Version};
pub use keeper::Keeper;
pub use memo::Memo;
pub use site::{Site, brokers, host_name};
pub use standing::changed_settings;
pub use store::{Cause, Store};
pub use tokens::{Role, Tokens};
