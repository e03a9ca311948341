//! Whose certificates are believed.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use aws_lc_rs::digest::{SHA256, digest};
use rustls::RootCertStore;
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::pki_types::UnixTime;
use rustls::server::{ParsedCertificate, WebPkiClientVerifier};

use crate::identity::{Fault, certificates};
use crate::{Certificate, PROVIDER, ServerName};

/// A certificate's SHA-256, as `openssl x509 -fingerprint -sha256` prints it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fingerprint([u8; 32]);

impl Fingerprint {
    pub fn of(certificate: &Certificate) -> Self {
        Self(digest(&SHA256, certificate).as_ref().try_into().expect("SHA-256 gives 32 bytes"))
    }
}

impl FromStr for Fingerprint {
    type Err = hex::FromHexError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let digits = text.split_once('=').map_or(text, |(_label, digits)| digits);
        hex::FromHex::from_hex(digits.trim().replace([':', ' '], "")).map(Self)
    }
}

impl fmt::Display for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.map(|byte| format!("{byte:02X}")).join(":"))
    }
}

/// At least one.
#[derive(Clone, Debug)]
pub struct Authorities {
    roots: Arc<RootCertStore>,
    /// Of those that the operator gave. A peer may show one of these as its own.
    given: Vec<Fingerprint>,
}

impl Authorities {
    pub fn from_pem(pem: &[u8]) -> Result<Self, Fault> {
        let (mut roots, certificates) = (RootCertStore::empty(), certificates(pem)?);
        let given = certificates.iter().map(Fingerprint::of).collect();
        for (certificate, number) in certificates.into_iter().zip(1..) {
            roots.add(certificate).map_err(|_| {
                Fault::Certificate(format!("its certificate {number} is malformed; remove it"))
            })?;
        }
        Ok(Self { roots: roots.into(), given })
    }

    /// Reads the system's files, so it blocks.
    pub fn of_system() -> Option<Self> {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        (!roots.is_empty()).then(|| Self { roots: roots.into(), given: Vec::new() })
    }
}

impl PartialEq for Authorities {
    fn eq(&self, other: &Self) -> bool {
        self.roots.roots == other.roots.roots && self.given == other.given
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Trust {
    /// What these have issued, within its dates and for the name expected.
    Authorities(Authorities),
    /// Just these certificates, whatever their issuers, dates and names.
    Pinned(Vec<Fingerprint>),
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Distrust {
    #[error("it showed no certificate")]
    Absent,
    #[error("its certificate, with fingerprint {0}, is not in tls.fingerprints")]
    NotPinned(Fingerprint),
    #[error(
        "its certificate, with fingerprint {0}, is from no trusted authority; \
         give the authority in tls.ca, or confirm the fingerprint and list it in tls.fingerprints"
    )]
    UnknownIssuer(Fingerprint),
    #[error("{0}")]
    Invalid(String),
}

impl Trust {
    /// Judges the chain that a client showed in its handshake.
    pub fn check_client(
        &self,
        chain: &[Certificate],
        name: Option<&ServerName>,
    ) -> Result<(), Distrust> {
        let (own, intermediates) = chain.split_first().ok_or(Distrust::Absent)?;
        self.check(own, name, |roots| {
            let verifier =
                WebPkiClientVerifier::builder_with_provider(roots.clone(), PROVIDER.clone());
            let verifier = verifier.build().expect("there is an authority");
            verifier.verify_client_cert(own, intermediates, UnixTime::now()).map(drop)
        })
    }

    pub(crate) fn check_server(
        &self,
        own: &Certificate,
        intermediates: &[Certificate],
        name: &ServerName,
        now: UnixTime,
    ) -> Result<(), Distrust> {
        self.check(own, Some(name), |roots| {
            let (own, algorithms) =
                (own.try_into()?, PROVIDER.signature_verification_algorithms.all);
            verify_server_cert_signed_by_trust_anchor(&own, roots, intermediates, now, algorithms)
        })
    }

    fn check(
        &self,
        own: &Certificate,
        name: Option<&ServerName>,
        check_issuer: impl FnOnce(&Arc<RootCertStore>) -> Result<(), rustls::Error>,
    ) -> Result<(), Distrust> {
        use rustls::CertificateError::{BadSignature, Other, UnknownIssuer};
        let fingerprint = Fingerprint::of(own);
        let Authorities { roots, given } = match self {
            Self::Pinned(pins) if pins.contains(&fingerprint) => return Ok(()),
            Self::Pinned(_) => return Err(Distrust::NotPinned(fingerprint)),
            Self::Authorities(authorities) => authorities,
        };
        let issued = match check_issuer(roots) {
            // The usual self-signed certificate is faulted for being an authority, and only after
            // its dates have been checked.
            Err(rustls::Error::InvalidCertificate(Other(_))) if given.contains(&fingerprint) => {
                Ok(())
            }
            issued => issued,
        };
        let check_name = |name| verify_server_name(&ParsedCertificate::try_from(own)?, name);
        issued.and_then(|()| name.map_or(Ok(()), check_name)).map_err(|error| {
            match error {
                rustls::Error::InvalidCertificate(UnknownIssuer | BadSignature | Other(_)) => {
                    Distrust::UnknownIssuer(fingerprint)
                }
                // It may quote the certificate's names.
                error => Distrust::Invalid(error.to_string().replace(char::is_control, " ")),
            }
        })
    }
}
