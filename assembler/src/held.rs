//! Where a part stays while it waits for the rest.

use proto::records::Part;
use proto::state::{HeldPart, Suspicion};
use stream::{Context, Error, Result, Table};

use crate::dispatch::Draft;

const PARTS: Table<Part> = Table::new(1);

/// Each arrival rewrites its reference's row, so the parts of longer messages get rows of their own.
const MOST_INLINE: u32 = 4;

/// Equal for a part and its repeat, which may differ in what the handset never sees.
pub fn digest(part: &Part) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(&[part.header.data_coding as u8, part.content.elements.len() as u8]);
    hasher.update(&part.content.elements);
    hasher.update(&part.content.body);
    hasher.finalize()
}

pub fn hold(
    part: Part,
    digest: u32,
    suspicion: Option<Suspicion>,
    cx: &mut Context,
) -> Result<HeldPart> {
    let (index, id) = (part.content.index, part.handle.id);
    let part = if part.total <= MOST_INLINE {
        Some(Box::new(part))
    } else {
        PARTS.put(cx, &id.key(), &part, None)?;
        None
    };
    Ok(HeldPart { index, digest, id, part, aliases: Vec::new(), suspicion })
}

/// Gathers at least one part, in the order given, and removes any rows that they had.
pub fn release(parts: impl IntoIterator<Item = HeldPart>, cx: &mut Context) -> Result<Draft> {
    let lost = || Error::Fatal("a stored group has lost a part".into());
    let (mut draft, mut aliases) = (None::<Draft>, Vec::new());
    for held in parts {
        let part = match held.part {
            Some(part) => *part,
            None => PARTS.take(cx, &held.id.key())?.ok_or_else(lost)?,
        };
        match &mut draft {
            Some(draft) => draft.push(part),
            None => draft = Some(Draft::new(part)),
        }
        aliases.extend(held.aliases);
    }
    let mut draft = draft.ok_or_else(lost)?;
    draft.add_handles(aliases);
    Ok(draft)
}
