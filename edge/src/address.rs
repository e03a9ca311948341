//! Addresses as each peer writes them.

use catalogue::profile::{AddressType, Profile, TextProfile};
use proto::events::Direction;
use proto::records::Header;
use smpp::Address;
use sms::number::{self, ALPHANUMERIC, INTERNATIONAL};

/// Makes a national number international, so that it can be routed. Any other address is kept.
pub(crate) fn read(address: Address, profile: &TextProfile) -> Address {
    let country = profile.country.as_ref();
    match country.and_then(|country| country.international(&address.text, address.ton)) {
        Some(digits) => typed(INTERNATIONAL, digits),
        None => address,
    }
}

/// The source and the destination, with numbers in a peer's format.
pub fn addresses(header: &Header, profile: &Profile) -> (Address, Address) {
    let TextProfile { number_format, country, .. } = &profile.text;
    let write = |ton: u32, npi: u32, text: &bytes::Bytes| match number_format
        .and_then(|format| format.write(text, ton as u8, country.as_ref()))
    {
        Some((ton_npi, text)) => typed(ton_npi, text),
        None => Address { ton: ton as u8, npi: npi as u8, text: text.clone() },
    };
    (
        write(header.source_ton, header.source_npi, &header.source),
        write(header.destination_ton, header.destination_npi, &header.destination),
    )
}

/// The source and the destination of a message's own PDUs, with the types that the peer wants.
pub(crate) fn write(
    header: &Header,
    direction: Direction,
    profile: &Profile,
) -> (Address, Address) {
    let (mut source, destination) = addresses(header, profile);
    // Many clients give every sender one type, but a network can carry a name only as a name.
    if direction == Direction::Mt && source.ton <= 1 && number::is_name(&source.text) {
        (source.ton, source.npi) = ALPHANUMERIC;
    }
    let force = |address: Address, AddressType { ton, npi }| Address {
        ton: ton.unwrap_or(address.ton),
        npi: npi.unwrap_or(address.npi),
        ..address
    };
    (force(source, profile.text.source), force(destination, profile.text.destination))
}

fn typed((ton, npi): number::TonNpi, text: Vec<u8>) -> Address {
    Address { ton, npi, text: text.into() }
}
