//! The flags that say which node a command speaks to.

use std::path::PathBuf;

use admin::access::Role;
use admin::{Archive, Client};
use anyhow::{Result, anyhow};
use catalogue::Config;
use cluster::Site;

use crate::config_file::ConfigFile;
use crate::output;

const HEADING: &str = "A node on another machine";

#[derive(clap::Args)]
pub struct Target {
    #[command(flatten)]
    pub file: ConfigFile,
    #[command(flatten)]
    pub remote: Remote,
}

#[derive(clap::Args)]
pub struct Common {
    #[command(flatten)]
    pub target: Target,
    /// Print one JSON object
    #[arg(long)]
    pub json: bool,
}

impl Common {
    pub fn print(&self, answer: &impl serde::Serialize, text: String) -> Result<()> {
        output::print(self.json, answer, || text)
    }
}

#[derive(clap::Args)]
pub struct Remote {
    /// Its admin port, such as https://sms1.example.com:9776. Then no file is read
    #[arg(long, value_name = "URL", env = "SMSLUICE_ADMIN_URL", help_heading = HEADING)]
    admin_url: Option<String>,

    /// Its token. Prefer the variable, since other users can see a flag
    #[arg(long, value_name = "TOKEN", env = "SMSLUICE_ADMIN_TOKEN", help_heading = HEADING)]
    #[arg(hide_env_values = true)]
    admin_token: Option<String>,

    /// The authority of its certificate, in PEM [default: the system's]
    #[arg(long, value_name = "FILE", env = "SMSLUICE_ADMIN_CA", help_heading = HEADING)]
    admin_ca: Option<PathBuf>,
}

/// Who answers a command that also works while no node runs.
pub enum Source {
    Node(Client),
    Boards(Box<Archive>),
}

impl Remote {
    /// `None` if the flags name no node.
    pub fn client(&self) -> Result<Option<Client>> {
        let Some(url) = self.admin_url.as_deref().filter(|url| !url.is_empty()) else {
            return Ok(None);
        };
        let token = self.admin_token.as_deref().ok_or_else(|| {
            anyhow!(
                "--admin-url needs SMSLUICE_ADMIN_TOKEN; `smsluice admin-token` prints it on a node"
            )
        })?;
        Ok(Some(Client::remote(url, token, self.admin_ca.as_deref())?))
    }
}

impl Target {
    pub fn client(&self) -> Result<Client> {
        self.client_as(Role::Admin)
    }

    /// The role chooses among a local node's tokens.
    pub fn client_as(&self, role: Role) -> Result<Client> {
        match self.remote.client()? {
            Some(client) => Ok(client),
            None => Ok(Client::local_as(&self.file.load()?.node.data_dir, role)?),
        }
    }

    pub async fn source(&self) -> Result<Source> {
        match self.remote.client()? {
            Some(client) => Ok(Source::Node(client)),
            None => Source::beside(&self.file.load()?).await,
        }
    }
}

impl Source {
    /// The node that runs with this file, if it answers.
    pub async fn beside(config: &Config) -> Result<Self> {
        match Client::local(&config.node.data_dir) {
            Ok(client) if client.is_answered().await => Ok(Self::Node(client)),
            _ => Self::boards(config),
        }
    }

    pub fn boards(config: &Config) -> Result<Self> {
        Ok(Self::Boards(Archive::new(&Site::to_read(config)?).into()))
    }

    /// Asks the node for `path`, or else works the same out from the boards.
    pub async fn get<T: serde::de::DeserializeOwned, E: Into<anyhow::Error>>(
        &self,
        path: &str,
        query: &impl serde::Serialize,
        read: impl FnOnce(&Archive) -> Result<T, E>,
    ) -> Result<T> {
        match self {
            Self::Node(client) => Ok(client.get(path, query).await?),
            Self::Boards(archive) => {
                tokio::task::block_in_place(|| read(archive)).map_err(Into::into)
            }
        }
    }
}
