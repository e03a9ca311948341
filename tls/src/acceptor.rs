//! The listening end.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;
use std::{fmt, fs, io};

use arc_swap::ArcSwap;
use rustls::pki_types::UnixTime;
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::{DistinguishedName, ServerConfig};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite};
use tokio_rustls::TlsAcceptor;

use crate::{Certificate, Fault, HAS_VERSIONS, Identity, PROVIDER, Stream, check_signatures};

/// The most that a stranger can make us hold. It has room for a long chain and a first record.
const HANDSHAKE_BYTES: u64 = 48 * 1024;

/// A listener's certificate and the files that it comes from. Clones share it.
#[derive(Clone)]
pub struct Acceptor {
    certificate: PathBuf,
    key: PathBuf,
    loaded: Arc<ArcSwap<Loaded>>,
}

struct Loaded {
    identity: Identity,
    quiet: TlsAcceptor,
    asking: TlsAcceptor,
}

impl Acceptor {
    pub fn open(certificate: PathBuf, key: PathBuf) -> Result<Self, Fault> {
        let loaded = Arc::new(ArcSwap::from_pointee(Loaded::read(&certificate, &key)?));
        Ok(Self { certificate, key, loaded })
    }

    pub fn identity(&self) -> Identity {
        self.loaded.load().identity.clone()
    }

    /// Reads the files again, for connections to come, and logs what came of it.
    pub fn reload(&self) {
        let path = self.certificate.display();
        match Loaded::read(&self.certificate, &self.key) {
            Ok(new) if new.identity == self.identity() => {}
            Ok(new) => {
                let identity = new.identity.clone();
                self.loaded.store(new.into());
                tracing::info!("{path}: now serving the certificate {}", identity.fingerprint());
                if let Some(warning) = identity.warning(SystemTime::now()) {
                    tracing::warn!("{path}: {warning}");
                }
            }
            Err(Fault::Certificate(why)) => {
                tracing::error!("keeping the old certificate: {path}: {why}");
            }
            Err(Fault::Key(why)) => {
                tracing::error!("keeping the old certificate: {}: {why}", self.key.display());
            }
        }
    }

    /// Shakes hands, with no deadline of its own. With `asks`, the client may show a chain. That is
    /// returned for a [`Trust`](crate::Trust) to judge once the client has said who it is: all that
    /// is known here is that it holds the key of the first certificate.
    pub async fn accept(
        &self,
        reader: impl AsyncRead + Send + Sync + Unpin + 'static,
        writer: impl AsyncWrite + Send + Sync + Unpin + 'static,
        asks: bool,
    ) -> io::Result<(Box<dyn Stream>, Vec<Certificate<'static>>)> {
        let loaded = self.loaded.load_full();
        let acceptor = if asks { &loaded.asking } else { &loaded.quiet };
        let stream = tokio::io::join(reader.take(HANDSHAKE_BYTES), writer);
        let mut stream = acceptor.accept(stream).await?;
        let (inner, connection) = stream.get_mut();
        inner.reader_mut().set_limit(u64::MAX);
        let chain = connection.peer_certificates().unwrap_or_default().to_vec();
        Ok((Box::new(stream), chain))
    }
}

impl PartialEq for Acceptor {
    fn eq(&self, other: &Self) -> bool {
        (&self.certificate, &self.key) == (&other.certificate, &other.key)
    }
}

impl fmt::Debug for Acceptor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Acceptor").field(&self.certificate).finish()
    }
}

impl Loaded {
    fn read(certificate: &PathBuf, key: &PathBuf) -> Result<Self, Fault> {
        let read = |path| fs::read(path).map_err(|error| format!("cannot read the file: {error}"));
        let identity = Identity::from_pem(
            &read(certificate).map_err(Fault::Certificate)?,
            &read(key).map_err(Fault::Key)?,
        )?;
        let [quiet, asking] = [false, true].map(|asks| {
            let config = ServerConfig::builder_with_provider(PROVIDER.clone())
                .with_safe_default_protocol_versions()
                .expect(HAS_VERSIONS)
                .with_client_cert_verifier(Arc::new(JudgeLater { asks }))
                .with_cert_resolver(identity.resolver());
            TlsAcceptor::from(Arc::new(config))
        });
        Ok(Self { identity, quiet, asking })
    }
}

#[derive(Debug)]
struct JudgeLater {
    asks: bool,
}

impl ClientCertVerifier for JudgeLater {
    fn offer_client_auth(&self) -> bool {
        self.asks
    }

    fn client_auth_mandatory(&self) -> bool {
        false
    }

    /// Hints would tell a stranger who our customers are.
    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        _: &Certificate,
        _: &[Certificate],
        _: UnixTime,
    ) -> Result<ClientCertVerified, rustls::Error> {
        Ok(ClientCertVerified::assertion())
    }

    check_signatures!();
}
