//! One node's settings.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use bytesize::{GIB, MIB};

use crate::error::{ConfigError, Remark, Result};
use crate::listener::{Listener, Ports, TlsListener};
use crate::reader::{self, Table};
use crate::value::{self, DAY, HOUR, SECOND, boolean, duration_up_to, size_at_least};
use crate::{Catalogue, Draft, Kafka, schema};

/// A whole file, with defaults applied, secrets read and relative paths taken from its folder.
#[derive(Clone, Debug, PartialEq)]
pub struct Config {
    /// The file that it came from.
    pub path: PathBuf,
    pub node: Node,
    pub smpp: Listener,
    pub http: Listener,
    pub admin: Admin,
    pub events: Events,
    pub history: crate::History,
    /// `None` selects the embedded engine.
    pub kafka: Option<Kafka>,
    /// As the file has it. A node runs the cluster's version instead.
    pub catalogue: Catalogue,
    pub draft: Draft,
    /// Things that are legal but risky, in the file's order.
    pub warnings: Vec<Remark>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    pub data_dir: PathBuf,
    /// How long a clean stop waits for peers to answer what is in flight.
    pub drain_timeout: Duration,
    /// In bytes. With less free, the embedded engine answers "try later".
    pub min_free_disk: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Admin {
    pub listen: SocketAddr,
    pub tls: Option<TlsListener>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Events {
    pub retention: Duration,
    /// In bytes, on the embedded engine only.
    pub max_size: u64,
    pub include_text: bool,
    pub format: EventFormat,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum EventFormat {
    #[default]
    Protobuf,
    Json,
}

impl Config {
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let file = path.as_ref().to_owned();
        match fs::read_to_string(&file) {
            Ok(text) => Self::parse(&text, file),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                Err(ConfigError::Missing(file))
            }
            Err(reason) => Err(ConfigError::Unreadable { file, reason }),
        }
    }

    /// `path` names the file in messages and anchors its relative paths.
    pub fn parse(text: &str, path: impl AsRef<Path>) -> Result<Self> {
        let (config, warnings) = reader::read(text, path.as_ref(), None, Self::read)?;
        Ok(Self { path: path.as_ref().into(), warnings, ..config })
    }

    /// Every listener's certificate, to be read again on SIGHUP.
    pub fn certificates(&self) -> Vec<tls::Acceptor> {
        let listeners = [&self.smpp.tls, &self.http.tls, &self.admin.tls].into_iter().flatten();
        listeners.map(|tls| tls.acceptor.clone()).collect()
    }

    fn read(file: &Table) -> Result<Self> {
        let smpp = file.table("smpp", &schema::SMPP)?;
        let http = file.table("http", &schema::HTTP)?;
        let admin = file.table("admin", &schema::ADMIN)?;
        let mut ports = Ports::default();
        Ok(Self {
            node: Node::read(&file.table("node", &schema::NODE)?)?,
            smpp: Listener::read(
                "smpp",
                &smpp,
                &schema::SMPP_TLS,
                [2775, 3550],
                10_000,
                &mut ports,
            )?,
            http: Listener::read("http", &http, &schema::HTTP_TLS, [8080, 8443], 4000, &mut ports)?,
            admin: Admin {
                listen: ports.add("admin", &admin, 9775)?,
                tls: TlsListener::read("admin", &admin, &schema::ADMIN_TLS, 9776, &mut ports)?,
            },
            events: Events::read(&file.table("events", &schema::EVENTS)?)?,
            history: crate::History::read(&file.table("history", &schema::HISTORY)?)?,
            kafka: file.optional("kafka", |kafka| Kafka::read(&kafka.table(&schema::KAFKA)?))?,
            catalogue: Catalogue::read(file)?,
            draft: Draft::read(file),
            path: PathBuf::new(),
            warnings: Vec::new(),
        })
    }
}

impl Node {
    fn read(table: &Table) -> Result<Self> {
        let data_dir = table.optional("data_dir", value::path)?;
        Ok(Self {
            data_dir: data_dir.unwrap_or_else(|| table.place.resolve("data")),
            drain_timeout: table
                .optional("drain_timeout", duration_up_to(HOUR))?
                .unwrap_or(10 * SECOND),
            min_free_disk: table.optional("min_free_disk", size_at_least(0))?.unwrap_or(128 * MIB),
        })
    }
}

impl Events {
    fn read(table: &Table) -> Result<Self> {
        let formats = [("protobuf", EventFormat::Protobuf), ("json", EventFormat::Json)];
        Ok(Self {
            retention: table.optional("retention", duration_up_to(3650 * DAY))?.unwrap_or(7 * DAY),
            max_size: table.optional("max_size", size_at_least(MIB))?.unwrap_or(GIB),
            include_text: table.optional("include_text", boolean)?.unwrap_or(false),
            format: table.optional("format", |it| value::one_of(it, &formats))?.unwrap_or_default(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{load, refusal};

    #[test]
    fn an_empty_file_gives_an_embedded_node_on_loopback() {
        let config = load("");
        let node =
            Node { data_dir: "data".into(), drain_timeout: 10 * SECOND, min_free_disk: 128 << 20 };
        assert_eq!(config.node, node);
        assert_eq!(config.smpp.listen.to_string(), "127.0.0.1:2775");
        assert_eq!(config.http.listen.to_string(), "127.0.0.1:8080");
        assert_eq!(config.admin.listen.to_string(), "127.0.0.1:9775");
        assert_eq!(
            config.events,
            Events {
                retention: 7 * DAY,
                max_size: 1 << 30,
                include_text: false,
                format: EventFormat::Protobuf
            }
        );
        assert_eq!(config.kafka, None);
    }

    #[test]
    fn relative_paths_start_from_the_folder_of_the_file() {
        let data_dir = |text| Config::parse(text, "/etc/sms/a.toml").unwrap().node.data_dir;
        assert_eq!(data_dir(""), Path::new("/etc/sms/data"));
        assert_eq!(data_dir("node.data_dir = 'spool'"), Path::new("/etc/sms/spool"));
        assert_eq!(data_dir("node.data_dir = '/var/sms'"), Path::new("/var/sms"));
    }

    #[test]
    fn two_listeners_cannot_share_a_port() {
        assert_eq!(
            refusal("smpp.listen = '127.0.0.1:99'\nadmin.listen = '0.0.0.0:99'"),
            "smsluice.toml:2: admin.listen: [smpp] listens on port 99 too; change one of them"
        );
    }

    #[test]
    fn a_clash_with_a_default_points_at_the_written_line() {
        assert_eq!(
            refusal("[smpp]\nlisten = '127.0.0.1:8080'"),
            "smsluice.toml:2: smpp.listen: [http] listens on port 8080 too; change one of them"
        );
    }

    #[test]
    fn port_zero_may_repeat() {
        let config = load("smpp.listen = '127.0.0.1:0'\nadmin.listen = '127.0.0.1:0'");
        assert_eq!(config.smpp.listen, config.admin.listen);
    }

    #[test]
    fn a_missing_file_points_to_init() {
        let folder = tempfile::tempdir().unwrap();
        let error = Config::load(folder.path().join("smsluice.toml")).unwrap_err();
        assert!(error.to_string().contains("run `smsluice init`"));
    }

    #[test]
    fn proxies_are_trusted_by_address_or_network() {
        let smpp = load("[smpp]\ntrusted_proxies = ['10.0.0.0/24', '::1']").smpp;
        let trusts = ["10.0.0.7", "::ffff:10.0.0.7", "::1", "10.0.1.7", "127.0.0.1"];
        let trusts = trusts.map(|peer| smpp.trusts(peer.parse().unwrap()));
        assert_eq!(trusts, [true, true, true, false, false]);
        assert!(refusal("[smpp]\ntrusted_proxies = ['lb.example']").ends_with("/24\""));
    }
}
