//! The cluster key, and all that is done with it.

use std::fmt;
use std::sync::Arc;

use aws_lc_rs::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use aws_lc_rs::hmac;

/// Each purpose gets a key of its own, derived from this one.
#[derive(Clone)]
pub struct Key(Arc<hmac::Key>);

pub type Digest = [u8; 32];

#[derive(Debug, thiserror::Error)]
#[error("the system gives no random numbers")]
pub struct NoRandomness;

impl Key {
    /// From 64 hex digits.
    pub fn parse(digits: &str) -> Option<Self> {
        let mut bytes = [0; 32];
        hex::decode_to_slice(digits, &mut bytes).ok()?;
        Some(Self(Arc::new(hmac::Key::new(hmac::HMAC_SHA256, &bytes))))
    }

    /// The digits of a new key.
    pub fn generate() -> Result<String, NoRandomness> {
        random::<32>().map(hex::encode)
    }

    /// A keyed hash. Stored versions depend on it, so it must never change.
    pub fn hash(&self, purpose: &str, parts: &[&[u8]]) -> Digest {
        let mut context = hmac::Context::with_key(&self.0);
        for part in [purpose.as_bytes()].iter().chain(parts) {
            context.update(&(part.len() as u64).to_be_bytes());
            context.update(part);
        }
        context.sign().as_ref().try_into().expect("SHA-256 gives 32 bytes")
    }

    /// Encrypts `plain`, and authenticates it together with `header`.
    pub fn seal(&self, header: &[u8], mut plain: Vec<u8>) -> Result<Vec<u8>, NoRandomness> {
        let nonce = random::<NONCE_LEN>()?;
        self.cipher(header)
            .seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), Aad::empty(), &mut plain)
            .expect("a record is far below the cipher's limit");
        Ok([&nonce[..], &plain].concat())
    }

    /// `None` unless it was sealed with this key and this header.
    pub fn open(&self, header: &[u8], sealed: &[u8]) -> Option<Vec<u8>> {
        let (nonce, rest) = sealed.split_first_chunk()?;
        let (nonce, mut plain) = (Nonce::assume_unique_for_key(*nonce), rest.to_vec());
        let length = self.cipher(header).open_in_place(nonce, Aad::empty(), &mut plain).ok()?.len();
        plain.truncate(length);
        Some(plain)
    }

    fn cipher(&self, header: &[u8]) -> LessSafeKey {
        let key = UnboundKey::new(&CHACHA20_POLY1305, &self.hash("seal", &[header]));
        LessSafeKey::new(key.expect("the cipher takes 32 bytes"))
    }
}

pub(crate) fn random<const N: usize>() -> Result<[u8; N], NoRandomness> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map_err(|_| NoRandomness)?;
    Ok(bytes)
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Key(hidden)")
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::key;

    #[test]
    fn only_the_same_key_and_header_open_an_unaltered_seal() {
        let sealed = key(1).seal(b"head", b"s3cret".into()).unwrap();
        assert_eq!(key(1).open(b"head", &sealed).unwrap(), b"s3cret");
        assert_eq!(key(2).open(b"head", &sealed), None);
        assert_eq!(key(1).open(b"other", &sealed), None);
        for index in 0..sealed.len() {
            let mut altered = sealed.clone();
            altered[index] ^= 1;
            assert_eq!(key(1).open(b"head", &altered), None);
            assert_eq!(key(1).open(b"head", &sealed[..index]), None);
        }
    }

    #[test]
    fn no_two_seals_are_alike() {
        let seal = || key(1).seal(b"", b"s3cret".into()).unwrap();
        assert_ne!(seal(), seal());
    }
}
