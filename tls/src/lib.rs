//! TLS 1.2 and 1.3 for listeners and clients, on rustls.
//!
//! A listener has an [`Acceptor`], whose certificate can be replaced while it runs. A client has a
//! [`Connector`]. Either end judges the other by a [`Trust`], and none trusts everybody.

mod acceptor;
mod connector;
mod identity;
#[cfg(test)]
mod tests;
mod trust;

use std::sync::{Arc, LazyLock};

pub use acceptor::Acceptor;
pub use connector::Connector;
pub use identity::{Fault, Identity};
use rustls::crypto::CryptoProvider;
pub use rustls::pki_types::{CertificateDer as Certificate, ServerName};
use tokio::io::{AsyncRead, AsyncWrite};
pub use trust::{Authorities, Distrust, Fingerprint, Trust};

/// A connection, with or without TLS.
pub trait Stream: AsyncRead + AsyncWrite + Send + Sync + Unpin {}
impl<S: AsyncRead + AsyncWrite + Send + Sync + Unpin> Stream for S {}

static PROVIDER: LazyLock<Arc<CryptoProvider>> =
    LazyLock::new(|| rustls::crypto::aws_lc_rs::default_provider().into());

const HAS_VERSIONS: &str = "the provider has suites for the default versions";

/// The methods by which either end checks that its peer holds the key of the certificate shown.
macro_rules! check_signatures {
    () => {
        fn verify_tls12_signature(
            &self,
            message: &[u8],
            certificate: &$crate::Certificate,
            signature: &rustls::DigitallySignedStruct,
        ) -> Result<rustls::client::danger::HandshakeSignatureValid, rustls::Error> {
            let algorithms = &$crate::PROVIDER.signature_verification_algorithms;
            rustls::crypto::verify_tls12_signature(message, certificate, signature, algorithms)
        }

        fn verify_tls13_signature(
            &self,
            message: &[u8],
            certificate: &$crate::Certificate,
            signature: &rustls::DigitallySignedStruct,
        ) -> Result<rustls::client::danger::HandshakeSignatureValid, rustls::Error> {
            let algorithms = &$crate::PROVIDER.signature_verification_algorithms;
            rustls::crypto::verify_tls13_signature(message, certificate, signature, algorithms)
        }

        fn supported_verify_schemes(&self) -> Vec<rustls::SignatureScheme> {
            $crate::PROVIDER.signature_verification_algorithms.supported_schemes()
        }
    };
}
use check_signatures;
