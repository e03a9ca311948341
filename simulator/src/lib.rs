//! The two peers of a gateway, for demos, tests and load.
//!
//! [`Supplier`] plays an SMSC and backs [`simulate`]; its logic, [`supplier::Smsc`], needs no
//! socket or clock. [`Customer`] is a small client and backs [`send`]. [`bench`] plays both at
//! full speed and accounts for every part.
//!
//! Nothing here is stored: a supplier that stops forgets the receipts that it held.

pub mod bench;
mod customer;
mod send;
mod shell;
mod simulate;
pub mod supplier;
pub mod text;
mod wire;

pub use customer::{Customer, CustomerError, Text};
pub use send::{SendError, SendOptions, SendOutcome, send};
pub use simulate::{SimulateError, SimulateOptions, simulate};
pub use supplier::{Supplier, SupplierOptions};

/// Options as a command line with no flags gives them, so that each default is written once.
fn defaults<T: clap::Args + clap::FromArgMatches>() -> T {
    let command = T::augment_args(clap::Command::new("defaults"));
    let command = command.mut_args(|arg| arg.env(None));
    T::from_arg_matches(&command.get_matches_from(["defaults"])).expect("no option is required")
}
