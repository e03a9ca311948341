//! The connection under SFTP: the host key, the login and the channel.

use std::mem::discriminant;
use std::net::Shutdown;
use std::sync::Arc;
use std::time::Duration;

use catalogue::{HostKey, Secret, Sftp};
use russh::client::{self, Handle, KeyboardInteractiveAuthResponse, Msg};
use russh::keys::{
    self, Algorithm, HashAlg, PrivateKey, PrivateKeyWithHashAlg, PublicKey, PublicKeyOrCertificate,
};
use russh::{Channel, ChannelMsg, Disconnect, MethodKind, Preferred};
use tokio::net::TcpStream;
use tokio::time::timeout;

use crate::error::tame;
use crate::{Error, Result, STEP_TIME};

const GOODBYE_TIME: Duration = Duration::from_secs(1);
/// A server may ask for a password in several rounds, some of them empty.
const MOST_PROMPTS: usize = 4;

pub struct Connection(Option<(Handle<Verifier>, Socket)>);

/// Cuts the connection when dropped. The library's own task could wait on a silent server for ever.
struct Socket(std::net::TcpStream);

struct Verifier(Vec<HostKey>);

enum Failure {
    Stranger(Box<PublicKey>),
    Ssh(russh::Error),
}

impl Connection {
    /// Gives a channel on which SFTP has been started.
    pub async fn open(server: &Sftp) -> Result<(Self, Channel<Msg>)> {
        let key = unlock(server).await?;
        let opening = async {
            let (mut handle, socket) = reach(server).await?;
            let failed = |error| failed(server, &error);
            if !log_in(&mut handle, server, key).await.map_err(failed)? {
                return Err(refused(server));
            }
            let channel = start_sftp(&handle).await.map_err(failed)?.ok_or_else(|| {
                Error::Login(format!("{} took the login, but refuses SFTP", server.address))
            })?;
            Ok((Self(Some((handle, socket))), channel))
        };
        let late = |_| failed(server, &format_args!("no answer in {} s", STEP_TIME.as_secs()));
        timeout(STEP_TIME, opening).await.map_err(late)?
    }
}

/// A server shows one of its keys, and the settings may name another. So each kind is asked for.
async fn reach(server: &Sftp) -> Result<(Handle<Verifier>, Socket)> {
    let mut algorithms = Preferred::DEFAULT.key.to_vec();
    let named = Vec::from_iter(
        server.host_keys.iter().filter_map(|key| Algorithm::new(key.algorithm.as_ref()?).ok()),
    );
    algorithms.sort_by_key(|it| !named.iter().any(|named| is_same_kind(named, it)));
    let mut first_shown = None;
    while !algorithms.is_empty() {
        match shake_hands(server, algorithms.clone()).await {
            Ok(reached) => return Ok(reached),
            Err(Failure::Stranger(key)) => {
                let before = algorithms.len();
                algorithms.retain(|it| !is_same_kind(it, &key.algorithm()));
                first_shown.get_or_insert(key);
                // Only a bare fingerprint may be of a kind that has not been asked for.
                if named.len() == server.host_keys.len() || algorithms.len() == before {
                    break;
                }
            }
            Err(Failure::Ssh(_)) if first_shown.is_some() => break,
            Err(Failure::Ssh(error)) => return Err(failed(server, &error)),
        }
    }
    let key = first_shown.ok_or_else(|| failed(server, &"it has no host key"))?;
    let (address, algorithm) = (server.address.clone(), tame(key.algorithm().as_str()));
    let fingerprint = fingerprint(&key);
    Err(match server.host_keys.is_empty() {
        true => Error::UnknownHostKey { address, algorithm, fingerprint },
        false => Error::ChangedHostKey { address, algorithm, fingerprint },
    })
}

/// One RSA key serves several algorithms.
fn is_same_kind(one: &Algorithm, other: &Algorithm) -> bool {
    one == other || (one.clone().is_rsa() && discriminant(one) == discriminant(other))
}

async fn shake_hands(
    server: &Sftp,
    algorithms: Vec<Algorithm>,
) -> Result<(Handle<Verifier>, Socket), Failure> {
    let connect = async {
        let stream = TcpStream::connect(&server.address).await?.into_std()?;
        stream.set_nodelay(true)?;
        Ok((Socket(stream.try_clone()?), TcpStream::from_std(stream)?))
    };
    let (socket, stream) = connect.await.map_err(russh::Error::IO)?;
    let mut config = client::Config::default();
    config.preferred.key = algorithms.into();
    let verifier = Verifier(server.host_keys.clone());
    Ok((client::connect_stream(config.into(), stream, verifier).await?, socket))
}

impl client::Handler for Verifier {
    type Error = Failure;

    async fn check_server_key(&mut self, shown: &PublicKeyOrCertificate) -> Result<bool, Failure> {
        let key = shown.public_key();
        let fingerprint = fingerprint(&key);
        match self.0.iter().any(|known| known.fingerprint == fingerprint) {
            true => Ok(true),
            false => Err(Failure::Stranger(key.into())),
        }
    }
}

fn fingerprint(key: &PublicKey) -> String {
    key.fingerprint(HashAlg::Sha256).to_string()
}

/// On a thread of its own, since a passphrase is made to be slow.
async fn unlock(server: &Sftp) -> Result<Option<PrivateKey>> {
    let Some(text) = server.key.clone() else { return Ok(None) };
    let passphrase = server.passphrase.clone();
    let decode =
        move || keys::decode_secret_key(text.expose(), passphrase.as_ref().map(Secret::expose));
    let fault = match tokio::task::spawn_blocking(decode).await {
        Ok(Ok(key)) => return Ok(Some(key)),
        Ok(Err(keys::Error::KeyIsEncrypted)) if server.passphrase.is_none() => {
            "is locked; add its passphrase to the sftp table"
        }
        _ if server.passphrase.is_some() => "cannot be unlocked; check its passphrase",
        _ => "cannot be read; it must be Ed25519, ECDSA or RSA, and have its passphrase if locked",
    };
    Err(Error::Login(format!("the key for {}@{} {fault}", server.user, server.address)))
}

/// A server may want the key, the password, or one after the other.
async fn log_in(
    handle: &mut Handle<Verifier>,
    server: &Sftp,
    key: Option<PrivateKey>,
) -> Result<bool, russh::Error> {
    let answer = match key {
        Some(key) => {
            let hash = match key.algorithm().is_rsa() {
                true => handle.best_supported_rsa_hash().await?.unwrap_or(Some(HashAlg::Sha256)),
                false => None,
            };
            let key = PrivateKeyWithHashAlg::new(Arc::new(key), hash);
            handle.authenticate_publickey(&server.user, key).await?
        }
        None => handle.authenticate_none(&server.user).await?,
    };
    let client::AuthResult::Failure { remaining_methods, .. } = answer else { return Ok(true) };
    let Some(password) = server.password.as_ref().map(Secret::expose) else { return Ok(false) };
    if remaining_methods.contains(&MethodKind::Password) {
        return Ok(handle.authenticate_password(&server.user, password).await?.success());
    }
    let mut answer = handle.authenticate_keyboard_interactive_start(&server.user, None).await?;
    for _ in 0..MOST_PROMPTS {
        let KeyboardInteractiveAuthResponse::InfoRequest { prompts, .. } = answer else { break };
        let reply = |prompt: &client::Prompt| if prompt.echo { "" } else { password }.to_owned();
        let replies = prompts.iter().map(reply).collect();
        answer = handle.authenticate_keyboard_interactive_respond(replies).await?;
    }
    Ok(matches!(answer, KeyboardInteractiveAuthResponse::Success))
}

async fn start_sftp(handle: &Handle<Verifier>) -> Result<Option<Channel<Msg>>, russh::Error> {
    let mut channel = handle.channel_open_session().await?;
    channel.request_subsystem(true, "sftp").await?;
    loop {
        match channel.wait().await.ok_or(russh::Error::Disconnect)? {
            ChannelMsg::Success => return Ok(Some(channel)),
            ChannelMsg::Failure => return Ok(None),
            _ => {}
        }
    }
}

fn refused(server: &Sftp) -> Error {
    let tried = match (&server.key, &server.password) {
        (Some(_), Some(_)) => "key and the password",
        (Some(_), None) => "key",
        (None, _) => "password",
    };
    Error::Login(format!("{} refused the {tried} of user {}", server.address, server.user))
}

fn failed(server: &Sftp, why: &dyn std::fmt::Display) -> Error {
    Error::Failed(format!("cannot connect to {}: {}", server.address, tame(&why.to_string())))
}

impl From<russh::Error> for Failure {
    fn from(error: russh::Error) -> Self {
        Self::Ssh(error)
    }
}

impl std::fmt::Debug for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Stranger(key) => write!(f, "the host key {} is not known", fingerprint(key)),
            Self::Ssh(error) => error.fmt(f),
        }
    }
}

impl Drop for Connection {
    /// Says goodbye, so that the server logs no error.
    fn drop(&mut self) {
        let runtime = tokio::runtime::Handle::try_current();
        let (Some((handle, socket)), Ok(runtime)) = (self.0.take(), runtime) else { return };
        runtime.spawn(timeout(GOODBYE_TIME, async move {
            let _socket = socket;
            if handle.disconnect(Disconnect::ByApplication, "", "").await.is_ok() {
                // However it ends, it has ended.
                handle.await.ok();
            }
        }));
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        // It fails if the connection is gone already.
        self.0.shutdown(Shutdown::Both).ok();
    }
}
