//! `smsluice send`

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use anyhow::{Result, anyhow, ensure};
use catalogue::{Config, ConfigError};
use clap::ArgMatches;
use clap::parser::ValueSource;
use simulator::{SendOptions, SendOutcome};

use crate::config_file::ConfigFile;

pub const AFTER_HELP: &str = "Without a password, the gateway's address, the customer and its \
password come from the configuration file, if there is one. Flags override it.";

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    file: ConfigFile,
    #[command(flatten)]
    send: SendOptions,
}

pub async fn run(Options { file, mut send }: Options, flags: &ArgMatches) -> Result<()> {
    let given = |flag: &str| flags.value_source(flag) != Some(ValueSource::DefaultValue);
    if !given("password") {
        match file.load() {
            Err(ConfigError::Missing(_)) if !given("config") => {}
            config => fill_in(&mut send, &config?, given)
                .map_err(|error| anyhow!("{}: {error}", file.path.display()))?,
        }
    }
    let outcome = simulator::send(&send, &mut io::stdout()).await?;
    ensure!(outcome != SendOutcome::NoReceipt, "the text was accepted, but has no receipt yet");
    ensure!(outcome.is_success(), "the text was not delivered");
    Ok(())
}

fn fill_in(send: &mut SendOptions, config: &Config, given: impl Fn(&str) -> bool) -> Result<()> {
    if !given("gateway") {
        ensure!(config.smpp.listen.port() != 0, "smpp.listen has no fixed port; give --gateway");
        send.gateway = reachable(config.smpp.listen).to_string();
    }
    let first = config.catalogue.customers().next().filter(|_| !given("system_id"));
    let customer = config.catalogue.customer(&send.system_id).or(first).ok_or_else(|| {
        anyhow!("there is no customer {}; add it, or give --password", send.system_id)
    })?;
    send.system_id.clone_from(&customer.name);
    send.password = customer.password.clear().unwrap_or_default().into();
    Ok(())
}

/// Where a client on this machine finds a listener.
pub fn reachable(listener: SocketAddr) -> SocketAddr {
    match listener.ip() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => (Ipv4Addr::LOCALHOST, listener.port()).into(),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => (Ipv6Addr::LOCALHOST, listener.port()).into(),
        _ => listener,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FILE: &str = r#"
        smpp.listen = "0.0.0.0:2800"
        customers.bank.password = "one"
        customers.shop.password = "two"
    "#;

    fn filled(mut send: SendOptions, given: &[&str]) -> Result<[String; 3]> {
        let config = Config::parse(FILE, "smsluice.toml").unwrap();
        fill_in(&mut send, &config, |flag| given.contains(&flag))?;
        Ok([send.gateway, send.system_id, send.password])
    }

    #[test]
    fn the_file_gives_what_the_flags_leave_out() {
        let plain = SendOptions::default();
        assert_eq!(filled(plain.clone(), &[]).unwrap(), ["127.0.0.1:2800", "bank", "one"]);
        let send = SendOptions { gateway: "localhost:1".into(), system_id: "shop".into(), ..plain };
        assert_eq!(
            filled(send, &["gateway", "system_id"]).unwrap(),
            ["localhost:1", "shop", "two"]
        );
    }

    #[test]
    fn a_named_customer_is_never_swapped_for_another() {
        let error = filled(SendOptions::default(), &["system_id"]).unwrap_err();
        assert!(error.to_string().contains("no customer acme"));
    }
}
