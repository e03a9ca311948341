//! Applies the catalogue's routes to a message. `docs/routing.md` is the manual.

mod mt;

pub use mt::route;
