//! The configuration file: reading it, checking it, and answering questions about it.
//!
//! [`Config`] holds one node's settings. Its [`Catalogue`] holds the business side (customers,
//! suppliers and routes), which stages share through a [`Current`]. A [`Document`] is a catalogue
//! in the form in which a cluster stores and compares it.
//!
//! Whatever loads is complete and in range. Whatever does not is refused with its file, line, key
//! and mend, and never with a secret. `docs/configuration.md` is the reference.

mod access;
mod alerts;
mod catalogue;
mod config;
mod credit;
mod customer;
mod dial;
mod difference;
mod document;
mod error;
mod export;
mod folder;
mod history;
mod item;
mod kafka;
mod key;
mod lane;
mod listener;
mod password;
mod pem;
mod prefix;
pub mod profile;
pub mod rates;
mod reader;
mod route;
mod schema;
mod secret;
mod sent;
pub mod sheet;
mod starter;
mod supplier;
#[cfg(test)]
mod testing;
mod tlv_names;
mod token;
pub mod url;
mod value;
mod webhook;

pub use access::{Access, Denial};
pub use alerts::AlertWebhook;
pub use catalogue::{Catalogue, Current};
pub use config::{Admin, Config, EventFormat, Events, Node};
pub use credit::Credit;
pub use customer::Customer;
pub use dial::Dial;
pub use difference::Change;
pub use document::{Document, Draft, Settings};
pub use error::{ConfigError, Remark};
pub use export::Export;
pub use folder::{Folder, HostKey, Sftp};
pub use history::History;
pub use kafka::Kafka;
pub use key::{Key, NoRandomness};
pub use lane::{Lane, UnknownLane};
pub use listener::{Listener, TlsListener};
pub use password::Password;
pub use prefix::handset;
pub use profile::Profile;
pub use profile::{Reaction, StatusProfile};
pub use route::{
    Barred, Choice, Condition, Decision, Network, PriceList, Query, Reply, Rewrite, Route, Routing,
    Side, Wish, Words, instant,
};
pub use schema::closest;
pub use secret::Secret;
pub use starter::starter;
pub use supplier::{OnUnanswered, Supplier};
pub use tlv_names::{TlvKind, TlvNames, TypedTag};
pub use token::TokenHash;
pub use webhook::{SigningSecret, Webhook, WebhookStyle};
