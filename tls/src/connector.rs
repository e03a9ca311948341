//! The connecting end.

use std::io;
use std::sync::Arc;

use rustls::ClientConfig;
use rustls::client::danger::{ServerCertVerified, ServerCertVerifier};
use rustls::pki_types::UnixTime;
use tokio_rustls::TlsConnector;

use crate::{
    Authorities, Certificate, HAS_VERSIONS, Identity, PROVIDER, ServerName, Stream, Trust,
    check_signatures,
};

/// The default verifies the host's name against the system's authorities.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Connector {
    /// In place of the system's authorities.
    pub trust: Option<Trust>,
    /// In place of the host's name.
    pub server_name: Option<ServerName<'static>>,
    pub identity: Option<Identity>,
}

impl Connector {
    /// Shakes hands with `host`, with no deadline of its own.
    pub async fn connect(
        &self,
        host: &str,
        stream: impl Stream + 'static,
    ) -> io::Result<Box<dyn Stream>> {
        let name = match &self.server_name {
            Some(name) => name.clone(),
            None => host.trim_matches(['[', ']']).to_owned().try_into().map_err(|_| {
                io::Error::other("no certificate can have that name; set tls.server_name")
            })?,
        };
        let trust = match &self.trust {
            Some(trust) => trust.clone(),
            // Read each time, so that a change needs no restart.
            None => Trust::Authorities(
                tokio::task::spawn_blocking(Authorities::of_system).await?.ok_or_else(|| {
                    io::Error::other("the system has no authorities; install them, or set tls.ca")
                })?,
            ),
        };
        let config = ClientConfig::builder_with_provider(PROVIDER.clone())
            .with_safe_default_protocol_versions()
            .expect(HAS_VERSIONS)
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(Judge(trust)));
        let config = match &self.identity {
            Some(identity) => config.with_client_cert_resolver(identity.resolver()),
            None => config.with_no_client_auth(),
        };
        match TlsConnector::from(Arc::new(config)).connect(name, stream).await {
            Ok(stream) => Ok(Box::new(stream)),
            Err(error) => Err(io::Error::other(explain(&error))),
        }
    }
}

fn explain(error: &io::Error) -> String {
    match error.get_ref().and_then(|inner| inner.downcast_ref()) {
        Some(rustls::Error::General(distrust)) => distrust.clone(),
        Some(rustls::Error::InvalidMessage(_)) => "it does not speak TLS on that port".into(),
        _ => format!("the TLS handshake failed: {error}"),
    }
}

#[derive(Debug)]
struct Judge(Trust);

impl ServerCertVerifier for Judge {
    fn verify_server_cert(
        &self,
        own: &Certificate,
        intermediates: &[Certificate],
        name: &ServerName,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        match self.0.check_server(own, intermediates, name, now) {
            Ok(()) => Ok(ServerCertVerified::assertion()),
            Err(distrust) => Err(rustls::Error::General(distrust.to_string())),
        }
    }

    check_signatures!();
}
