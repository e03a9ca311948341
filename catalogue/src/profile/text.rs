//! How a peer writes a message: alphabets, long messages, addresses, times and TLVs.

use crate::error::Result;
use crate::reader::Table;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct TextProfile {}

impl TextProfile {
    pub(crate) fn read(_table: &Table) -> Result<Self> {
        Ok(Self {})
    }
}
