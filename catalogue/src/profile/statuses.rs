//! What a peer's statuses mean, and which of ours it takes to mean "try later".

use crate::error::Result;
use crate::reader::Table;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct StatusProfile {}

impl StatusProfile {
    pub(crate) fn read(_table: &Table) -> Result<Self> {
        Ok(Self {})
    }
}
