//! What the scenarios share. Every call blocks, and every wait has a limit.

mod brokers;
mod carrier;
mod client;
mod config;
mod gateway;
mod load;
mod pdu;
mod port;
mod process;
mod topics;
mod wait;
pub mod wire;

pub use brokers::Brokers;
pub use carrier::Carrier;
pub use client::Client;
pub use config::{Config, Engine, MAX_UNCONFIRMED, PASSWORD, capped, example};
pub use gateway::{Gateway, assert_whole_life, http_status, kinds};
pub use load::{Load, assert_every_message_ended_once};
pub use pdu::{HANDSET, SENDER, long_text, place, sar_part, single, tlv, udh_part, udh16_part};
pub use port::Port;
pub use process::{Process, smsluice};
pub use topics::Topics;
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

/// Set SMSLUICE_TEST_SEED to make the same choices again.
pub fn seeded() -> fastrand::Rng {
    let given = std::env::var("SMSLUICE_TEST_SEED").map(|seed| seed.parse().unwrap());
    let seed = given.unwrap_or_else(|_| fastrand::u64(..));
    println!("SMSLUICE_TEST_SEED={seed}");
    fastrand::Rng::with_seed(seed)
}
