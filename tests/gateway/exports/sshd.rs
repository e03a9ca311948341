//! OpenSSH's server on loopback, with a tap between `sshd` and its `sftp-server`.
//!
//! Each connection gets an `sshd -i` of its own, so a test holds the socket and can cut it. The tap
//! sees plain SFTP packets, and can stop at any request.

use std::io::{self, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex, Weak};
use std::{fs, thread};

use tempfile::TempDir;

use super::Receiver;
use crate::harness::Process;

const SFTP_SERVERS: [&str; 3] = [
    "/usr/lib/openssh/sftp-server",
    "/usr/libexec/openssh/sftp-server",
    "/usr/libexec/sftp-server",
];

#[derive(Clone, Copy, Debug)]
pub enum Request {
    /// Counted from 0, from when the trap is set.
    Number(usize),
    Rename,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Moment {
    Before,
    /// The server has done it, and its answer has not left.
    After,
}

/// A request that the tap holds. If this is dropped, its session ends there.
pub struct Held {
    pub what: &'static str,
    go_on: Sender<Sender<()>>,
}

impl Held {
    /// Lets a request reach the server after all, and waits until that has done it.
    pub fn release(self) {
        let (done, wait) = mpsc::channel();
        self.go_on.send(done).unwrap();
        wait.recv().unwrap();
    }
}

pub struct Sshd {
    pub address: SocketAddr,
    shared: Arc<Shared>,
    tap: SocketAddr,
}

struct Shared {
    dir: TempDir,
    receiver: Receiver,
    sockets: Mutex<Vec<TcpStream>>,
    trap: Mutex<Option<(Request, Moment)>>,
    held: Mutex<Option<Held>>,
}

impl Sshd {
    /// It has an Ed25519 and an ECDSA host key, and admits the key `user`.
    pub fn start() -> Self {
        let dir = TempDir::new().unwrap();
        let [door, tap] = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let (address, tap_address) = (door.local_addr().unwrap(), tap.local_addr().unwrap());
        let (home, port) = (dir.path().display().to_string(), tap_address.port());
        let config = format!(
            "HostKey {home}/ed25519\nHostKey {home}/ecdsa\nAuthorizedKeysFile {home}/authorized\n\
             StrictModes no\nUsePAM no\nPasswordAuthentication no\nKbdInteractiveAuthentication no\n\
             DisableForwarding yes\nPermitUserRC no\nSetEnv HOME={home}\n\
             Subsystem sftp bash {home}/to-tap\n"
        );
        let to_tap = format!(
            "exec 3<>/dev/tcp/127.0.0.1/{port}\ncat <&0 >&3 & up=$!\ncat <&3 & down=$!\n\
             wait -n\nkill $up $down 2>/dev/null\n"
        );
        fs::write(dir.path().join("config"), config).unwrap();
        fs::write(dir.path().join("to-tap"), to_tap).unwrap();
        fs::create_dir(dir.path().join("in")).unwrap();
        if rustix::process::geteuid().is_root() {
            // As root, Debian's sshd wants the empty folder that its service would have made.
            fs::create_dir_all("/run/sshd").unwrap();
        }

        let (receiver, (sockets, trap, held)) =
            (Receiver::of(&dir.path().join("in")), Default::default());
        let shared = Arc::new(Shared { dir, receiver, sockets, trap, held });
        let sshd = Self { address, shared, tap: tap_address };
        sshd.make_key("ed25519", &["-t", "ed25519", "-N", ""]);
        sshd.make_key("ecdsa", &["-t", "ecdsa", "-N", ""]);
        sshd.admit("user", &["-t", "ed25519", "-N", ""]);
        accept(door, Arc::downgrade(&sshd.shared), Shared::run_sshd);
        accept(tap, Arc::downgrade(&sshd.shared), Shared::run_tap);
        sshd
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.shared.dir.path().join(name)
    }

    pub fn make_key(&self, name: &str, flags: &[&str]) {
        self.keygen(&[&["-q", "-f", name], flags].concat());
    }

    pub fn admit(&self, name: &str, flags: &[&str]) {
        self.make_key(name, flags);
        let list = fs::File::options().create(true).append(true).open(self.path("authorized"));
        list.unwrap().write_all(self.public_key(name).as_bytes()).unwrap();
    }

    pub fn public_key(&self, name: &str) -> String {
        fs::read_to_string(self.path(&format!("{name}.pub"))).unwrap()
    }

    pub fn fingerprint(&self, name: &str) -> String {
        self.keygen(&["-l", "-f", name]).split(' ').nth(1).unwrap().into()
    }

    /// The tables of an export, with these keys in its `sftp` table.
    pub fn export(&self, folder: &str, login: &str) -> String {
        let user = Process::spawn(Command::new("id").arg("-un")).success();
        let url = format!("sftp://{}@{}{}", user.trim(), self.address, self.path(folder).display());
        format!(
            "[exports.bills]\nfolder = '{url}'\ninterval = '20ms'\n[exports.bills.sftp]\n{login}"
        )
    }

    pub fn login(&self) -> String {
        format!("key = {:?}\nhost_keys = ['{}']", self.path("user"), self.fingerprint("ed25519"))
    }

    /// It looks after every request, so a file is gone before the answer to its rename leaves.
    pub fn receiver(&self) -> &Receiver {
        &self.shared.receiver
    }

    pub fn set_trap(&self, trap: Option<(Request, Moment)>) {
        *self.shared.trap.lock().unwrap() = trap;
    }

    pub fn held(&self) -> Option<Held> {
        self.shared.held.lock().unwrap().take()
    }

    pub fn cut_connections(&self) {
        for socket in self.shared.sockets.lock().unwrap().drain(..) {
            let _ = socket.shutdown(Shutdown::Both);
        }
    }

    fn keygen(&self, flags: &[&str]) -> String {
        Process::spawn(Command::new("ssh-keygen").args(flags).current_dir(self.path(""))).success()
    }
}

impl Drop for Sshd {
    fn drop(&mut self) {
        self.cut_connections();
        drop(self.held());
        // A byte that no client would start with ends a listener's thread.
        for listener in [self.address, self.tap] {
            let _ = TcpStream::connect(listener).and_then(|mut it| it.write_all(b"!"));
        }
    }
}

fn accept(listener: TcpListener, shared: Weak<Shared>, serve: fn(&Shared, TcpStream)) {
    thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            let mut first = [0];
            let _ = socket.peek(&mut first);
            let Some(shared) = shared.upgrade().filter(|_| first != *b"!") else { return };
            socket.set_nodelay(true).unwrap();
            thread::spawn(move || serve(&shared, socket));
        }
    });
}

impl Shared {
    fn run_sshd(&self, socket: TcpStream) {
        let end = || Stdio::from(OwnedFd::from(socket.try_clone().unwrap()));
        self.sockets.lock().unwrap().push(socket.try_clone().unwrap());
        let mut sshd = Command::new("/usr/sbin/sshd");
        sshd.args(["-i", "-f", "config", "-E", "log"]).current_dir(self.dir.path());
        sshd.stdin(end()).stdout(end()).status().expect("OpenSSH's server is installed");
        let _ = socket.shutdown(Shutdown::Both);
    }

    fn run_tap(&self, mut client: TcpStream) {
        let program = SFTP_SERVERS.into_iter().find(|it| Path::new(it).exists()).unwrap();
        let mut server =
            Command::new(program).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (mut to, mut from) = (server.stdin.take().unwrap(), server.stdout.take().unwrap());
        let mut relay = || -> io::Result<()> {
            loop {
                let request = packet(&mut client)?;
                let (what, moment) = (describe(&request), self.springs(&request));
                let released =
                    (moment == Some(Moment::Before)).then(|| self.hold(what)).transpose()?;
                to.write_all(&request)?;
                let answer = packet(&mut from)?;
                self.receiver.take();
                released.inspect(|done| done.send(()).unwrap());
                if moment == Some(Moment::After) {
                    self.hold(what)?;
                }
                client.write_all(&answer)?;
            }
        };
        // It ends when the connection does.
        relay().unwrap_err();
        drop((to, from));
        server.wait().unwrap();
    }

    fn springs(&self, request: &[u8]) -> Option<Moment> {
        let mut trap = self.trap.lock().unwrap();
        match trap.as_mut()? {
            (Request::Number(left @ 1..), _) => *left -= 1,
            (Request::Rename, _) if describe(request) != "rename" => {}
            _ => return trap.take().map(|(_, moment)| moment),
        }
        None
    }

    fn hold(&self, what: &'static str) -> io::Result<Sender<()>> {
        let (go_on, wait) = mpsc::channel();
        *self.held.lock().unwrap() = Some(Held { what, go_on });
        wait.recv().map_err(io::Error::other)
    }
}

/// With its length.
fn packet(from: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut length = [0; 4];
    from.read_exact(&mut length)?;
    let mut packet = length.to_vec();
    packet.resize(4 + u32::from_be_bytes(length) as usize, 0);
    from.read_exact(&mut packet[4..])?;
    Ok(packet)
}

fn describe(request: &[u8]) -> &'static str {
    let is_extension = |name: &str| request[13..].starts_with(name.as_bytes());
    match request[4] {
        1 => "init",
        3 => "open",
        4 => "close",
        6 => "write",
        11 | 12 => "list",
        13 => "remove",
        17 => "stat",
        18 => "rename",
        200 if is_extension("posix-rename") => "rename",
        200 if is_extension("fsync") => "fsync",
        _ => "other",
    }
}
