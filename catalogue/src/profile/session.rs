//! Which form of the protocol a peer speaks.

use crate::error::Result;
use crate::reader::Table;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct SessionProfile {}

impl SessionProfile {
    pub(crate) fn read(_table: &Table) -> Result<Self> {
        Ok(Self {})
    }
}
