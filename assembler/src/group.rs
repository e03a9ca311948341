//! Questions about one group: parts that seem to be one message.
//!
//! A *suspect* equals a part of an earlier message, so it may be a late repeat of that part, or a
//! new message may really share it. Any other part is *fresh*.

use proto::state::{Group, HeldPart};

pub trait GroupExt {
    fn position(&self, index: u32) -> Result<usize, usize>;
    fn part(&self, index: u32) -> Option<&HeldPart>;
    fn equal_part(&self, index: u32, digest: u32) -> Option<&HeldPart>;
    fn is_complete(&self) -> bool;
    fn has_fresh(&self) -> bool;
    fn is_mixed(&self) -> bool;
    /// How many ids it holds, aliases included.
    fn ids(&self) -> usize;
    /// Whether a later group looks like the rest of this one: it is incomplete, its fresh parts
    /// fall only on suspects and gaps, and it leaves no gap.
    fn is_mended_by(&self, later: &Self) -> bool;
    /// Takes over the later group's parts that mend this one, and returns the suspects replaced.
    fn mend(&mut self, later: &mut Self) -> Vec<HeldPart>;
}

impl GroupExt for Group {
    fn position(&self, index: u32) -> Result<usize, usize> {
        self.parts.binary_search_by_key(&index, |part| part.index)
    }

    fn part(&self, index: u32) -> Option<&HeldPart> {
        self.position(index).ok().map(|at| &self.parts[at])
    }

    fn equal_part(&self, index: u32, digest: u32) -> Option<&HeldPart> {
        self.part(index).filter(|part| part.digest == digest)
    }

    fn is_complete(&self) -> bool {
        self.parts.len() == self.total as usize
    }

    fn has_fresh(&self) -> bool {
        self.parts.iter().any(is_fresh)
    }

    fn is_mixed(&self) -> bool {
        self.has_fresh() && !self.parts.iter().all(is_fresh)
    }

    fn ids(&self) -> usize {
        self.parts.iter().map(|part| 1 + part.aliases.len()).sum()
    }

    fn is_mended_by(&self, later: &Self) -> bool {
        let fits = |part: &HeldPart| self.part(part.index).is_none_or(|own| !is_fresh(own));
        let fills = later.parts.iter().filter(|part| self.part(part.index).is_none());
        !later.is_complete()
            && later.has_fresh()
            && same_alphabet(self.data_coding, later.data_coding)
            && later.parts.iter().filter(|part| is_fresh(part)).all(fits)
            && self.parts.len() + fills.count() == self.total as usize
    }

    fn mend(&mut self, later: &mut Self) -> Vec<HeldPart> {
        let mut replaced = Vec::new();
        for part in std::mem::take(&mut later.parts) {
            match self.position(part.index) {
                Err(gap) => self.parts.insert(gap, part),
                Ok(at) if is_fresh(&part) => {
                    replaced.push(std::mem::replace(&mut self.parts[at], part));
                }
                Ok(_) => later.parts.push(part),
            }
        }
        replaced
    }
}

/// A message has one data_coding, so a part in another alphabet would leave garbled.
pub fn same_alphabet(one: u32, other: u32) -> bool {
    sms::Alphabet::of(one as u8) == sms::Alphabet::of(other as u8)
}

fn is_fresh(part: &HeldPart) -> bool {
    part.suspicion.is_none()
}
