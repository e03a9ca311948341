//! What the scenarios share. Every call blocks, and every wait has a limit.

mod carrier;
mod client;
mod config;
mod gateway;
mod load;
mod pdu;
mod port;
mod process;
mod wait;
pub mod wire;

pub use carrier::Carrier;
pub use client::Client;
pub use config::{Config, Engine, MAX_UNCONFIRMED, PASSWORD, capped, example};
pub use gateway::{Gateway, assert_whole_life, kinds};
pub use load::Load;
pub use pdu::{HANDSET, SENDER, long_text, place, sar_part, single, tlv, udh_part, udh16_part};
pub use port::Port;
pub use process::{Process, smsluice};
pub use wait::{PATIENCE, until, wait};

/// The example configuration plus `extra`, running, with its supplier.
#[track_caller]
pub fn start(engine: Engine, extra: &str) -> (Carrier, Gateway) {
    let carrier = Carrier::start();
    let gateway = Gateway::start(Config::new(engine, carrier.local_addr()).with(extra));
    (carrier, gateway)
}

/// As [`start`], but nothing listens at the supplier's address yet.
#[track_caller]
pub fn start_without_supplier(engine: Engine, extra: &str) -> (Port, Gateway) {
    let port = Port::reserve();
    let gateway = Gateway::start(Config::new(engine, port.address).with(extra));
    (port, gateway)
}
