use std::marker::PhantomData;

use bytes::Bytes;

use super::disk::FIRST_RESERVED_TABLE;
use super::{Key, Row, join};
use crate::{Context, DueRow, Error, Record, Result, Timestamp};

/// A stage's rows of one type. A row may have a due time, at which it is removed and handed to
/// [`Stage::on_due`](crate::Stage::on_due); a timer therefore never outlives its row.
pub struct Table<V> {
    number: u8,
    value: PhantomData<fn(V)>,
}

impl<V: Record> Table<V> {
    /// The number is stored with each row, and must differ between a stage's tables.
    pub const fn new(number: u8) -> Self {
        assert!(number < FIRST_RESERVED_TABLE);
        Self { number, value: PhantomData }
    }

    pub fn get(&self, cx: &Context, key: &[u8]) -> Result<Option<V>> {
        cx.store.get(&self.key(key))?.map(|row| self.decode(row.value)).transpose()
    }

    pub fn put(
        &self,
        cx: &mut Context,
        key: &[u8],
        value: &V,
        due: Option<Timestamp>,
    ) -> Result<()> {
        cx.store.set(self.key(key), Some(row(value, due))).map(drop)
    }

    /// A quicker `put`, for a key that is known to be free.
    pub fn insert(&self, cx: &mut Context, key: &[u8], value: &V, due: Option<Timestamp>) {
        cx.store.insert(self.key(key), row(value, due));
    }

    /// Removes a row and returns it, which leaves its key free for `insert`.
    pub fn take(&self, cx: &mut Context, key: &[u8]) -> Result<Option<V>> {
        cx.store.set(self.key(key), None)?.map(|row| self.decode(row.value)).transpose()
    }

    /// A quicker `take`, for a row that is known to be there and to have no due time.
    pub fn remove(&self, cx: &mut Context, key: &[u8]) {
        cx.store.remove(self.key(key));
    }

    /// The key and value of a due row, if it is of this table.
    pub fn claim<'a>(&self, row: &'a DueRow) -> Result<Option<(&'a [u8], V)>> {
        match row.key.strip_prefix(&[self.number]) {
            Some(key) => Ok(Some((key, self.decode(row.value.clone())?))),
            None => Ok(None),
        }
    }

    /// Every row, in key order. For small tables and rare occasions.
    pub fn all(&self, cx: &Context) -> Result<Vec<(Vec<u8>, V)>> {
        let rows = cx.store.scan(&[self.number])?.into_iter();
        rows.map(|(key, row)| Ok((key[1..].to_vec(), self.decode(row.value)?))).collect()
    }

    fn key(&self, key: &[u8]) -> Key {
        join(&[self.number], key)
    }

    fn decode(&self, value: Bytes) -> Result<V> {
        V::decode(value)
            .map_err(|_| Error::damaged(format!("a stored {}", std::any::type_name::<V>())))
    }
}

fn row(value: &impl Record, due: Option<Timestamp>) -> Row {
    // Zero is how "no due time" is stored.
    Row { due: due.map(|due| due.max(Timestamp(1))), value: value.to_bytes() }
}
