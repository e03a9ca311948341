//! The `-c` flag.

use std::path::{Path, PathBuf};

use catalogue::{Config, ConfigError};

pub const DEFAULT: &str = "smsluice.toml";

#[derive(clap::Args)]
pub struct ConfigFile {
    /// The configuration file
    #[arg(id = "config", short, long, value_name = "FILE", default_value = DEFAULT)]
    pub path: PathBuf,
}

impl ConfigFile {
    pub fn load(&self) -> Result<Config, ConfigError> {
        Config::load(&self.path)
    }

    /// What another command line needs to read this file.
    pub fn flag(&self) -> String {
        match self.path == Path::new(DEFAULT) {
            true => String::new(),
            false => format!(" -c {}", self.path.display()),
        }
    }
}
