//! Which of its fallbacks a message goes to.

use catalogue::Catalogue;
use proto::records::Message;
use view::Links;

/// In the order in which they may be tried.
pub fn fallbacks<'a>(
    message: &'a Message,
    catalogue: &Catalogue,
) -> impl Iterator<Item = &'a String> {
    message.fallbacks.iter().filter(|name| !catalogue.has_removed(name))
}

/// For a message that cannot stay. If all are down it waits with the first.
pub fn any(message: &Message, catalogue: &Catalogue, links: &Links) -> Option<String> {
    let usable = fallbacks(message, catalogue).find(|name| links.admits(name));
    usable.or_else(|| fallbacks(message, catalogue).next()).cloned()
}
