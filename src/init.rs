//! `smsluice init`

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;

use anyhow::{Result, anyhow};

use crate::config_file::ConfigFile;

pub fn run(file: &ConfigFile) -> Result<()> {
    let (path, flag) = (file.path.display(), file.flag());
    let (token, hash) = catalogue::TokenHash::generate()?;
    let created = File::options().write(true).create_new(true).mode(0o600).open(&file.path);
    let written = created.and_then(|mut file| file.write_all(catalogue::starter(hash).as_bytes()));
    written.map_err(|error| match error.kind() {
        io::ErrorKind::AlreadyExists => {
            anyhow!("{path} already exists; move it away, or name another file with -c")
        }
        _ => anyhow!("cannot write {path}: {error}"),
    })?;

    let mut out = io::stdout();
    writeln!(out, "Wrote {path}, with a fresh password for the customer acme.")?;
    writeln!(out, "Its token for the HTTP API is shown only here: {token}")?;
    writeln!(out, "Next, each in a terminal of its own:")?;
    let width = "simulate".len().max("send".len() + flag.len());
    for (command, purpose) in [
        ("simulate".to_owned(), "plays the supplier, until the file names a real one"),
        (format!("run{flag}"), "runs the gateway"),
        (format!("send{flag}"), "sends a text as acme, and waits for its receipt"),
    ] {
        writeln!(out, "  smsluice {command:width$}   # {purpose}")?;
    }
    Ok(())
}
