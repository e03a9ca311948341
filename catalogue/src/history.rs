//! The `[history]` table.

use std::time::Duration;

use bytesize::{GIB, MIB};

use crate::error::Result;
use crate::reader::Table;
use crate::value::{DAY, duration_up_to, size_at_least};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct History {
    pub retention: Duration,
    /// In bytes, over the whole cluster.
    pub max_size: u64,
}

impl History {
    pub(crate) fn read(table: &Table) -> Result<Self> {
        Ok(Self {
            retention: table.optional("retention", duration_up_to(3650 * DAY))?.unwrap_or(7 * DAY),
            max_size: table.optional("max_size", size_at_least(MIB))?.unwrap_or(2 * GIB),
        })
    }
}
