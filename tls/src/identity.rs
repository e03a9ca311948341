//! A certificate of ours, with its key.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rustls::client::verify_server_cert_signed_by_trust_anchor;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{PrivateKeyDer, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{CertificateError, Error, RootCertStore};

use crate::{Certificate, Fingerprint, PROVIDER};

/// Short enough to stay quiet about certificates that renew themselves.
const NOTICE: Duration = Duration::from_hours(7 * 24);

/// What is wrong and the mend, by the file to mend. It quotes neither.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    #[error("{0}")]
    Certificate(String),
    #[error("{0}")]
    Key(String),
}

#[derive(Clone)]
pub struct Identity(Arc<CertifiedKey>);

impl Identity {
    pub fn from_pem(certificate: &[u8], key: &[u8]) -> Result<Self, Fault> {
        let chain = certificates(certificate)?;
        if let Err(error) = ParsedCertificate::try_from(&chain[0]) {
            return Err(Fault::Certificate(format!(
                "is no well-formed X.509 version 3 certificate ({error}); have it issued anew"
            )));
        }
        let fault = |text: &str| Fault::Key(text.into());
        if key.windows(9).any(|word| word == b"ENCRYPTED") {
            return Err(fault("has a passphrase; remove that with `openssl pkey`"));
        }
        let key = PrivateKeyDer::from_pem_slice(key).map_err(|_| {
            fault("holds no whole PEM private key, which begins -----BEGIN PRIVATE KEY-----")
        })?;
        match CertifiedKey::from_der(chain, key, &PROVIDER) {
            Ok(certified) => Ok(Self(certified.into())),
            Err(Error::InconsistentKeys(_)) => Err(fault(
                "is not the key of the certificate; in a chain, our own certificate comes first",
            )),
            Err(_) => Err(fault("must be RSA of 2048 bits or more, ECDSA or Ed25519")),
        }
    }

    pub fn fingerprint(&self) -> Fingerprint {
        Fingerprint::of(&self.0.cert[0])
    }

    /// Says so if its dates are wrong, or soon will be. Peers that pin it may not mind.
    pub fn warning(&self, now: SystemTime) -> Option<String> {
        let certificate = ParsedCertificate::try_from(&self.0.cert[0]).ok()?;
        let date = |time: UnixTime| {
            humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_secs(time.as_secs()))
        };
        // Dates are checked before issuers, so no authority is needed to learn them.
        let check = |at: SystemTime, verb| {
            let at = UnixTime::since_unix_epoch(at.duration_since(UNIX_EPOCH).ok()?);
            let none = RootCertStore::empty();
            match verify_server_cert_signed_by_trust_anchor(&certificate, &none, &[], at, &[]) {
                Err(Error::InvalidCertificate(CertificateError::ExpiredContext {
                    not_after,
                    ..
                })) => Some(format!("{verb} at {}; renew it", date(not_after))),
                Err(Error::InvalidCertificate(CertificateError::NotValidYetContext {
                    not_before,
                    ..
                })) => Some(format!("is not valid until {}; check the clock", date(not_before))),
                _ => None,
            }
        };
        check(now, "expired").or_else(|| check(now + NOTICE, "expires"))
    }

    pub(crate) fn resolver(&self) -> Arc<SingleCertAndKey> {
        Arc::new(self.0.clone().into())
    }

    #[cfg(test)]
    pub(crate) fn with_key_of(&self, other: &Self) -> Self {
        Self(CertifiedKey::new(self.0.cert.clone(), other.0.key.clone()).into())
    }
}

/// A certificate has only one key.
impl PartialEq for Identity {
    fn eq(&self, other: &Self) -> bool {
        self.0.cert == other.0.cert
    }
}

impl fmt::Debug for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Identity({})", self.fingerprint())
    }
}

/// At least one.
pub(crate) fn certificates(pem: &[u8]) -> Result<Vec<Certificate<'static>>, Fault> {
    let fault = match Certificate::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>() {
        Ok(all) if !all.is_empty() => return Ok(all),
        Ok(_) => "holds no PEM certificate, which begins -----BEGIN CERTIFICATE-----",
        Err(_) => "is damaged or cut short; copy it again",
    };
    Err(Fault::Certificate(fault.into()))
}
