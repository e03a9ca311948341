//! A customer's password: clear in a file, and a keyed hash in a version.

use subtle::ConstantTimeEq;

use crate::error::Result;
use crate::item::Item;
use crate::key::Digest;
use crate::reader::Value;
use crate::value::{self, LONGEST_BIND_FIELD};
use crate::{Key, Secret};

/// An unchanged password compares equal from one version to the next.
#[derive(Clone, Debug, PartialEq)]
pub enum Password {
    Clear(Secret),
    Hashed(Hashed),
}

#[derive(Clone, Debug)]
pub struct Hashed {
    key: Key,
    /// Its dotted key, so that two customers' equal passwords do not look equal.
    salt: String,
    digest: Digest,
}

impl PartialEq for Hashed {
    fn eq(&self, other: &Self) -> bool {
        self.digest == other.digest
    }
}

impl Password {
    /// Known only where it came from a file.
    pub fn clear(&self) -> Option<&str> {
        match self {
            Self::Clear(secret) => Some(secret.expose()),
            Self::Hashed(_) => None,
        }
    }

    /// Compares the whole password, in a time that tells nothing of its content or length.
    pub(crate) fn accepts(&self, given: &[u8]) -> bool {
        match self {
            Self::Hashed(it) => hash(&it.key, &it.salt, given).ct_eq(&it.digest).into(),
            Self::Clear(secret) => {
                let expected = secret.expose().as_bytes();
                let mut same = given.len().ct_eq(&expected.len());
                for index in 0..expected.len().max(LONGEST_BIND_FIELD) {
                    same &= given.get(index).unwrap_or(&0).ct_eq(expected.get(index).unwrap_or(&0));
                }
                same.into()
            }
        }
    }

    pub(crate) fn read(value: &Value) -> Result<Self> {
        let salt = value.place.dotted_key().to_owned();
        if let Some(key) = value.place.version_key() {
            let mut digest = Digest::default();
            hex::decode_to_slice(value::text(value)?, &mut digest)
                .map_err(|_| value.place.error("is not a hash"))?;
            return Ok(Self::Hashed(Hashed { key: key.clone(), salt, digest }));
        }
        let password = value::password(value)?;
        if password.expose().is_empty() {
            return Err(value.place.error("is empty, which would let anyone send; choose one"));
        }
        value.place.stand_in(Item::password(salt, &password));
        Ok(Self::Clear(password))
    }
}

pub(crate) fn hash(key: &Key, salt: &str, password: &[u8]) -> Digest {
    key.hash("password", &[salt.as_bytes(), password])
}
