//! Which of a message's TLVs each part carries.

use catalogue::Profile;
use proto::records::{self, Content, Message};
use smpp::Tlv;
use sms::{Segment, udh};

/// On one part, tags and lengths included.
pub(crate) const MAX_BYTES: usize = 1024;

pub(crate) fn size(tlv: &records::Tlv) -> usize {
    4 + tlv.value.len()
}

/// SMPP 3.3 has no TLVs.
pub(crate) fn are_known_to(profile: &Profile) -> bool {
    profile.session.version.is_none_or(|version| version >= 0x34)
}

/// Each tag as the first list that has it gives it, repeats included, while there is room.
pub(crate) fn merge<'a, List>(lists: impl IntoIterator<Item = List>) -> Vec<records::Tlv>
where
    List: IntoIterator<Item = &'a records::Tlv>,
{
    let (mut merged, mut used) = (Vec::<records::Tlv>::new(), 0);
    for list in lists {
        let earlier = merged.len();
        for tlv in list {
            let is_new = merged[..earlier].iter().all(|seen| seen.tag != tlv.tag);
            if is_new && used + size(tlv) <= MAX_BYTES {
                used += size(tlv);
                merged.push(tlv.clone());
            }
        }
    }
    merged
}

/// Takes ports out of TLVs and puts them in the header, if there are any and it has none.
pub(crate) fn move_ports(tlvs: &mut Vec<records::Tlv>, to: &mut Segment) -> bool {
    const PORTS: [u16; 2] = [Tlv::DESTINATION_PORT, Tlv::SOURCE_PORT];
    let [destination, source] = PORTS.map(|tag| {
        let value = tlvs.iter().find(|tlv| tlv.tag == u32::from(tag))?.value.clone();
        u16::try_from(Tlv { tag, value }.number()?).ok()
    });
    let elements =
        destination.and_then(|port| udh::with_ports(&to.elements, port, source.unwrap_or(0)));
    let Some(elements) = elements else { return false };
    to.elements = elements;
    tlvs.retain(|tlv| !PORTS.contains(&(tlv.tag as u16)));
    true
}

/// Picks the TLVs of a message's parts for one peer.
pub(crate) struct Forwarding<'a> {
    /// `None` leaves each part with its own.
    tags: Option<&'a [u16]>,
    /// A peer that asks for a tag needs it on every part, whichever part came with it.
    shared: Vec<records::Tlv>,
    /// The route's, which replace any with the same tags.
    added: &'a [records::Tlv],
}

impl<'a> Forwarding<'a> {
    pub fn new(message: &'a Message, profile: &'a Profile) -> Self {
        let tags = if are_known_to(profile) {
            profile.text.forward_tlvs.as_deref()
        } else {
            Some(&[][..])
        };
        let shared = tags.map(|tags| merge(message.contents.iter().map(|it| listed(it, tags))));
        let added = if are_known_to(profile) { message.added_tlvs() } else { &[] };
        Self { tags, shared: shared.unwrap_or_default(), added }
    }

    pub fn of(&self, content: &Content) -> Vec<Tlv> {
        let tlv = |tlv: &records::Tlv| Tlv { tag: tlv.tag as u16, value: tlv.value.clone() };
        let mut tlvs: Vec<_> = match self.tags {
            None => content.tlvs.iter().map(tlv).collect(),
            Some(tags) => {
                let lists = [listed(content, tags).collect(), Vec::from_iter(&self.shared)];
                merge(lists).iter().map(tlv).collect()
            }
        };
        tlvs.retain(|own| self.added.iter().all(|added| added.tag != u32::from(own.tag)));
        tlvs.extend(self.added.iter().map(tlv));
        tlvs
    }
}

fn listed<'a>(content: &'a Content, tags: &[u16]) -> impl Iterator<Item = &'a records::Tlv> {
    content.tlvs.iter().filter(|tlv| tags.contains(&(tlv.tag as u16)))
}
