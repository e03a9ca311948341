//! How a peer writes and reads receipts and message ids.

use crate::error::Result;
use crate::reader::Table;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ReceiptProfile {}

impl ReceiptProfile {
    pub(crate) fn read(_table: &Table) -> Result<Self> {
        Ok(Self {})
    }
}
