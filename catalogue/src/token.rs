//! A customer's bearer tokens, of which only hashes are kept.

use std::fmt;

use aws_lc_rs::digest::{SHA256, digest};

use crate::error::Result;
use crate::item::Item;
use crate::key::{self, Digest};
use crate::reader::Value;
use crate::{NoRandomness, Secret, value};

const HASHED: &str = "sha256:";
/// The hash is quick and has no key, so a token must be too long to guess.
const SHORTEST: usize = 24;

/// A token's SHA-256. It displays as a file spells it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct TokenHash(Digest);

impl TokenHash {
    pub fn of(token: &str) -> Self {
        let hash = digest(&SHA256, token.as_bytes());
        Self(hash.as_ref().try_into().expect("SHA-256 gives 32 bytes"))
    }

    /// A new token, and its hash. Its prefix lets a scanner for leaked secrets know it.
    pub fn generate() -> std::result::Result<(String, Self), NoRandomness> {
        let token = format!("sluice_{}", hex::encode(key::random::<20>()?));
        let hash = Self::of(&token);
        Ok((token, hash))
    }

    pub(crate) fn read_all(value: &Value) -> Result<Vec<Self>> {
        value::list(value, r#"["sha256:..."]"#)?.iter().map(Self::read).collect()
    }

    fn read(value: &Value) -> Result<Self> {
        let hash = Self::parse(Secret::read(value)?.expose()).map_err(|fault| {
            value.place.error(format!("{fault}; `smsluice token` makes a token and its hash"))
        })?;
        value.place.stand_in(Item::hidden(&Secret::new(hash.to_string())));
        Ok(hash)
    }

    fn parse(text: &str) -> std::result::Result<Self, String> {
        if let Some(digits) = text.strip_prefix(HASHED) {
            let mut hash = Digest::default();
            let read = hex::decode_to_slice(digits, &mut hash);
            return read.map(|()| Self(hash)).map_err(|_| "a hash has 64 hex digits".into());
        }
        match text.len() >= SHORTEST && text.bytes().all(|byte| byte.is_ascii_graphic()) {
            true => Ok(Self::of(text)),
            false => {
                Err(format!("a token needs {SHORTEST} or more ASCII characters, and no space"))
            }
        }
    }
}

impl fmt::Display for TokenHash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{HASHED}{}", hex::encode(self.0))
    }
}

impl fmt::Debug for TokenHash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("TokenHash(hidden)")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{load, refusal};

    const CLEAR: &str = "a-token-of-the-operators-own";

    fn customer(name: &str, tokens: &str) -> String {
        format!("customers.{name} = {{ password = 'pw', tokens = [{tokens}] }}\n")
    }

    #[test]
    fn each_of_a_customers_tokens_finds_it_and_a_hash_is_no_token() {
        let (token, hash) = TokenHash::generate().unwrap();
        let catalogue = load(&customer("acme", &format!("'{hash}', '{CLEAR}'"))).catalogue;
        let bearer = |token: &str| catalogue.bearer_of(token).map(|it| it.name.as_str());
        let found = [&token, CLEAR, &hash.to_string(), &CLEAR[1..], ""].map(bearer);
        assert_eq!(found, [Some("acme"), Some("acme"), None, None, None]);
    }

    #[test]
    fn a_token_and_its_hash_make_the_same_draft() {
        let draft = |token: &str| load(&customer("acme", &format!("'{token}'"))).draft;
        assert!(draft(CLEAR) == draft(&TokenHash::of(CLEAR).to_string()));
    }

    #[test]
    fn a_weak_broken_or_shared_token_is_refused_and_not_shown() {
        let clear = format!("'{CLEAR}'");
        for (text, reason) in [
            (customer("acme", "'424242'"), "24 or more"),
            (customer("acme", "'sha256:424242'"), "64 hex digits"),
            (customer("acme", &clear) + &customer("globex", &clear), "belongs to customer acme"),
        ] {
            let refusal = refusal(&text);
            assert!(refusal.contains(reason), "{refusal}");
            assert!(!refusal.contains("424242") && !refusal.contains(CLEAR), "{refusal}");
        }
    }
}
