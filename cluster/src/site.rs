//! Where a cluster's boards are, and the key that seals them.

use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use catalogue::{Config, Kafka, Key};
use stream::board::{self, Board, Keep, Shelf};
use stream::kafka;

use crate::{Error, Result};

const KEY_FILE: &str = "key";

#[derive(Clone)]
pub struct Site {
    kafka: Option<Kafka>,
    data_dir: PathBuf,
    pub key: Key,
}

impl Site {
    /// On the embedded engine, makes a key if there is none.
    pub fn to_write(config: &Config) -> Result<Self> {
        Self::to_read(config)?.renewed()
    }

    /// Leaves no trace.
    pub fn to_read(config: &Config) -> Result<Self> {
        Self::at(config.kafka.clone(), config.node.data_dir.clone())
    }

    /// The same place, to write to. If its boards were removed, their key went with them.
    pub fn renewed(&self) -> Result<Self> {
        let folder = board::folder(&self.data_dir);
        if !self.is_kafka() && !folder.join(KEY_FILE).exists() {
            make_key(&folder, &Key::generate()?).map_err(|error| unusable(&folder, error))?;
        }
        Self::at(self.kafka.clone(), self.data_dir.clone())
    }

    /// The same place, with the key that it has now.
    pub fn reread(&self) -> Result<Self> {
        Self::at(self.kafka.clone(), self.data_dir.clone())
    }

    pub fn is_kafka(&self) -> bool {
        self.kafka.is_some()
    }

    fn at(kafka: Option<Kafka>, data_dir: PathBuf) -> Result<Self> {
        let path = board::folder(&data_dir).join(KEY_FILE);
        let digits = match &kafka {
            Some(kafka) => kafka.cluster_key.expose().into(),
            None => match fs::read_to_string(&path) {
                // Nothing has been sealed yet, so any key will do.
                Err(error) if error.kind() == ErrorKind::NotFound => Key::generate()?,
                digits => digits.map_err(|error| unusable(&path, error))?,
            },
        };
        let key = Key::parse(digits.trim()).ok_or_else(|| wrong_key_file(&data_dir))?;
        Ok(Self { kafka, data_dir, key })
    }

    /// For an operator to recognise.
    pub fn name(&self) -> String {
        match &self.kafka {
            Some(kafka) => {
                format!("the cluster {} at {}", kafka.topic_prefix, kafka.brokers.join(", "))
            }
            None => {
                let path = std::path::absolute(&self.data_dir);
                format!("the data folder {}", path.as_ref().unwrap_or(&self.data_dir).display())
            }
        }
    }

    pub(crate) fn board(&self, name: &str, keep: Keep) -> Result<Box<dyn Board>> {
        Ok(match &self.kafka {
            Some(table) => kafka::board(&brokers(table), table.replication, name, keep),
            None => board::in_files(&self.data_dir, name, keep),
        }?)
    }

    pub(crate) fn shelf(&self, name: &str) -> Result<Box<dyn Shelf>> {
        Ok(match &self.kafka {
            Some(table) => kafka::shelf(&brokers(table), table.replication, name),
            None => board::shelf_in_files(&self.data_dir, name),
        }?)
    }

    pub(crate) fn wrong_key(&self) -> Error {
        let Some(kafka) = &self.kafka else { return wrong_key_file(&self.data_dir) };
        Error::Fatal(format!(
            "kafka.cluster_key is not the key that sealed the topic {}.catalogue; use the key of \
             that cluster's nodes, or another kafka.topic_prefix",
            kafka.topic_prefix
        ))
    }
}

/// How the engine and the boards reach Kafka.
pub fn brokers(table: &Kafka) -> kafka::Cluster {
    let properties = table.properties.iter();
    kafka::Cluster {
        brokers: table.brokers.clone(),
        topic_prefix: table.topic_prefix.clone(),
        properties: properties.map(|(name, value)| (name.clone(), value.expose().into())).collect(),
    }
}

pub fn host_name() -> String {
    let files = ["/proc/sys/kernel/hostname", "/etc/hostname"];
    let name = files.iter().find_map(|file| fs::read_to_string(file).ok());
    name.or_else(|| std::env::var("HOSTNAME").ok()).map_or("unknown".into(), |it| it.trim().into())
}

fn make_key(folder: &Path, digits: &str) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    // A node and a command may both find that there is none.
    let locked = File::open(folder)?;
    locked.lock()?;
    if folder.join(KEY_FILE).try_exists()? {
        return Ok(());
    }
    let draft = folder.join("key.new");
    let mut file =
        File::options().write(true).create(true).truncate(true).mode(0o600).open(&draft)?;
    writeln!(file, "{digits}")?;
    file.sync_all()?;
    fs::rename(draft, folder.join(KEY_FILE))?;
    locked.sync_all()
}

fn unusable(path: &Path, error: io::Error) -> Error {
    Error::Fatal(format!(
        "cannot use {}: {error}; run as the node's user, with room in node.data_dir",
        path.display()
    ))
}

fn wrong_key_file(data_dir: &Path) -> Error {
    let folder = board::folder(data_dir);
    Error::Fatal(format!(
        "{} is not the key that sealed the catalogue; restore it, or remove {} to start the \
         catalogue's history anew",
        folder.join(KEY_FILE).display(),
        folder.display()
    ))
}
