//! A server in this process, for what OpenSSH's does only with a system account, or not at all.

use std::borrow::Cow;
use std::sync::Arc;

use catalogue::{Folder, HostKey, Secret, Sftp};
use russh::keys::ssh_key::private::Ed25519Keypair;
use russh::keys::{HashAlg, PrivateKey};
use russh::server::{self, Auth, Msg, Response};
use russh::{Channel, ChannelId, MethodKind};
use russh_sftp::protocol::{
    Attrs, Data, FileAttributes, Handle, OpenFlags, SftpHandle, Status, StatusCode,
};
use tokio::net::TcpListener;

use crate::{Error, Result, Session};

const PASSWORD: &str = "s3cret";
const CONTENTS: &[u8] = b"Prefix,Price\n44,0.031\n33,0.052\n";

async fn open(method: MethodKind, password: &str) -> Result<Session> {
    let key = PrivateKey::from(Ed25519Keypair::from_seed(&[1; 32]));
    let fingerprint = key.fingerprint(HashAlg::Sha256).to_string();
    let mut config = server::Config::default();
    (config.keys, config.methods) = (vec![key], [method][..].into());
    config.auth_rejection_time = Default::default();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    tokio::spawn(async move {
        let (socket, _) = listener.accept().await.unwrap();
        server::run_stream(Arc::new(config), socket, Door(None)).await?.await
    });
    let folder = Folder::Sftp(Sftp {
        user: "ann".into(),
        address,
        path: "/in".into(),
        host_keys: vec![HostKey { fingerprint, algorithm: None }],
        key: None,
        passphrase: None,
        password: Some(Secret::new(password)),
    });
    Session::open(&folder).await
}

struct Door(Option<Channel<Msg>>);

fn judge(password: &[u8]) -> Auth {
    if password == PASSWORD.as_bytes() { Auth::Accept } else { Auth::reject() }
}

impl server::Handler for Door {
    type Error = russh::Error;

    async fn auth_password(&mut self, _: &str, password: &str) -> Result<Auth, russh::Error> {
        Ok(judge(password.as_bytes()))
    }

    async fn auth_keyboard_interactive<'a>(
        &'a mut self,
        _: &str,
        _: &str,
        response: Option<Response<'a>>,
    ) -> Result<Auth, russh::Error> {
        let prompts = Cow::Owned(vec![("Password:".into(), false)]);
        let ask = Auth::Partial { name: "".into(), instructions: "".into(), prompts };
        Ok(response.and_then(|mut it| it.next()).map_or(ask, |password| judge(&password)))
    }

    async fn channel_open_session(
        &mut self,
        channel: Channel<Msg>,
        reply: server::ChannelOpenHandle,
        _: &mut server::Session,
    ) -> Result<(), russh::Error> {
        self.0 = Some(channel);
        reply.accept().await;
        Ok(())
    }

    async fn subsystem_request(
        &mut self,
        channel: ChannelId,
        _: &str,
        session: &mut server::Session,
    ) -> Result<(), russh::Error> {
        russh_sftp::server::run(self.0.take().unwrap().into_stream(), Files).await;
        session.channel_success(channel)
    }
}

/// Gives a few bytes at a time, and fails an upload in the way that its name says.
struct Files;

fn unless(handle: &SftpHandle, failing: &str, id: u32) -> Result<Status, StatusCode> {
    let (error_message, language_tag) = Default::default();
    let fine = Status { id, status_code: StatusCode::Ok, error_message, language_tag };
    if handle.as_bytes().ends_with(failing.as_bytes()) {
        Err(StatusCode::Failure)
    } else {
        Ok(fine)
    }
}

impl russh_sftp::server::Handler for Files {
    type Error = StatusCode;

    fn unimplemented(&self) -> StatusCode {
        StatusCode::OpUnsupported
    }

    async fn stat(&mut self, id: u32, _: String) -> Result<Attrs, StatusCode> {
        let size = Some(CONTENTS.len() as u64);
        Ok(Attrs { id, attrs: FileAttributes { size, ..FileAttributes::empty() } })
    }

    async fn open(
        &mut self,
        id: u32,
        path: String,
        _: OpenFlags,
        _: FileAttributes,
    ) -> Result<Handle, StatusCode> {
        Ok(Handle { id, handle: path.into() })
    }

    async fn read(&mut self, id: u32, _: SftpHandle, at: u64, _: u32) -> Result<Data, StatusCode> {
        let rest =
            CONTENTS.get(at as usize..).filter(|it| !it.is_empty()).ok_or(StatusCode::Eof)?;
        Ok(Data { id, data: rest[..rest.len().min(7)].into() })
    }

    async fn write(
        &mut self,
        id: u32,
        handle: SftpHandle,
        _: u64,
        _: Vec<u8>,
    ) -> Result<Status, StatusCode> {
        unless(&handle, "write", id)
    }

    async fn close(&mut self, id: u32, handle: SftpHandle) -> Result<Status, StatusCode> {
        unless(&handle, "close", id)
    }
}

#[tokio::test]
async fn a_password_is_given_in_whichever_way_the_server_asks() {
    for method in [MethodKind::Password, MethodKind::KeyboardInteractive] {
        assert_eq!(open(method, PASSWORD).await.err(), None);
        let Err(Error::Login(why)) = open(method, "424242").await else { panic!("{method:?}") };
        assert!(why.ends_with("refused the password of user ann"), "{why}");
    }
}

#[tokio::test]
async fn short_reads_give_the_whole_file() {
    let session = open(MethodKind::Password, PASSWORD).await.unwrap();
    assert_eq!(session.read("rates", 100).await.unwrap(), CONTENTS);
}

#[tokio::test]
async fn a_failed_write_a_failed_close_and_a_wrong_size_each_fail_an_upload() {
    let session = open(MethodKind::Password, PASSWORD).await.unwrap();
    for (name, bytes, is_whole) in [
        ("fine", CONTENTS, true),
        ("write", CONTENTS, false),
        ("close", CONTENTS, false),
        ("size", &CONTENTS[1..], false),
    ] {
        let mut upload = session.create(name).await.unwrap();
        let written = upload.write(bytes).await;
        assert_eq!(written.and(upload.finish().await).is_ok(), is_whole, "{name}");
    }
}
