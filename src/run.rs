//! `smsluice run`

use std::io::{self, Write};
use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use gateway::Door;
use rustix::process::Signal;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};

use crate::config_file::ConfigFile;
use crate::descriptors;
use crate::roles::{Role, Roles};
use crate::service::{self, Listeners};
use crate::signals::{Hangups, Signals};

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    file: ConfigFile,

    /// On Kafka, run only these parts of the gateway [default: all]
    #[arg(long, value_name = "ROLE,...", value_delimiter = ',')]
    roles: Vec<Role>,

    #[command(flatten)]
    pub log: crate::log::Options,
}

pub async fn run(options: Options) -> Result<()> {
    let (mut signals, hangups) = (Signals::catch()?, Hangups::catch()?);
    // Caught, a file-size limit is a write error like a full disk, and no longer a kill.
    let _file_too_large = signal(SignalKind::from_raw(Signal::XFSZ.as_raw()))?;
    let config = options.file.load()?;
    let roles = Roles::choose(&options.roles, &config)?;
    for warning in &config.warnings {
        tracing::warn!("{warning}");
    }
    let descriptors = descriptors::for_customers();
    // In proportion to their `max_connections`.
    let wanted = config.smpp.max_connections + config.http.max_connections;
    let door = |it: &catalogue::Listener| {
        open(it, descriptors.saturating_mul(it.max_connections) / wanted)
    };

    let listeners = Listeners {
        smpp: roles.has(Role::Gateway).then(|| door(&config.smpp)).transpose()?,
        http: roles.has(Role::Gateway).then(|| door(&config.http)).transpose()?,
        admin: listen("admin", config.admin.listen)?,
    };
    let smpp = listeners.smpp.as_ref().map(|door| door.local_addr()).transpose()?;
    let smpp = smpp.map(|smpp| format!("SMPP on {smpp}, ")).unwrap_or_default();
    let http = listeners.http.as_ref().map(|door| door.local_addr()).transpose()?;
    let http = http.map(|http| format!("HTTP on {http}, ")).unwrap_or_default();
    let admin = listeners.admin.local_addr()?;
    let announce = async {
        match writeln!(io::stdout(), "SMSluice is running: {smpp}{http}admin on {admin}") {
            // Such as a log file on a full disk, which is no reason to turn customers away.
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
                tracing::warn!("cannot write to stdout: {error}");
                Ok(())
            }
            written => Ok(written?),
        }
    };
    service::run(&config, &roles, listeners, &mut signals, hangups, announce).await
}

fn open(settings: &catalogue::Listener, descriptors: usize) -> Result<Arc<Door>> {
    let plain = listen(settings.name, settings.listen)?;
    let table = format!("{}.tls", settings.name);
    let secure = settings.tls.as_ref().map(|tls| listen(&table, tls.listen)).transpose()?;
    if let Some(secure) = &secure {
        tracing::info!("{table}: listening on {}", secure.local_addr()?);
    }
    Ok(Door::new(settings.clone(), plain, secure, descriptors))
}

/// The admin port's twin, if it has one.
pub fn admin_tls(admin: &catalogue::Admin) -> Result<Option<(TcpListener, tls::Acceptor)>> {
    let Some(tls) = &admin.tls else { return Ok(None) };
    let secure = listen("admin.tls", tls.listen)?;
    tracing::info!("admin.tls: listening on {}", secure.local_addr()?);
    Ok(Some((secure, tls.acceptor.clone())))
}

fn listen(table: &str, address: SocketAddr) -> Result<TcpListener> {
    service::listen(address).map_err(|error| {
        let mend = match error.kind() {
            io::ErrorKind::AddrInUse => "stop the program that has that port, or change",
            _ => "change",
        };
        anyhow!("cannot listen on {address}: {error}; {mend} {table}.listen")
    })
}
