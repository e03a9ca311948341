//! Finds an MO's customer.

use catalogue::{Catalogue, Reply, Words};
use proto::records::Message;

pub fn reply<'a>(message: &Message, catalogue: &'a Catalogue) -> Reply<'a> {
    catalogue.routing().reply(&message.header.destination, || {
        // Without its first part, nothing tells how a text begins.
        let has_start = message.contents.first().is_some_and(|content| content.index == 1);
        Words::of(&message.text().filter(|_| has_start).unwrap_or_default())
    })
}
