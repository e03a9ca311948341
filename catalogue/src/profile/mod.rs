//! How one peer speaks SMPP. Customers and suppliers have the same settings.

mod receipts;
mod session;
mod statuses;
mod text;

pub use receipts::*;
pub use session::*;
pub use statuses::*;
pub use text::*;

use crate::error::Result;
use crate::reader::Table;
use crate::schema;

/// The default suits the common peer.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Profile {
    pub text: TextProfile,
    pub receipts: ReceiptProfile,
    pub statuses: StatusProfile,
    pub session: SessionProfile,
}

impl Profile {
    pub(crate) fn read(account: &Table) -> Result<Self> {
        let table = account.table("profile", &schema::PROFILE)?;
        Ok(Self {
            text: TextProfile::read(&table)?,
            receipts: ReceiptProfile::read(&table)?,
            statuses: StatusProfile::read(&table)?,
            session: SessionProfile::read(&table)?,
        })
    }
}
