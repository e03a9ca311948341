//! Where a node listens for customers.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use crate::access::Networks;
use crate::error::Result;
use crate::pem;
use crate::reader::{Place, Table};
use crate::schema::Schema;
use crate::value::{self, count};

/// The settings of one protocol's ports.
#[derive(Clone, Debug, PartialEq)]
pub struct Listener {
    /// The name of its table.
    pub name: &'static str,
    pub listen: SocketAddr,
    pub tls: Option<TlsListener>,
    /// Of customers that have logged in.
    pub max_connections: usize,
    trusted_proxies: Networks,
}

#[derive(Clone, Debug, PartialEq)]
pub struct TlsListener {
    pub listen: SocketAddr,
    pub acceptor: tls::Acceptor,
}

impl Listener {
    /// Whether a connection from this address may begin with a PROXY header.
    pub fn trusts(&self, peer: IpAddr) -> bool {
        self.trusted_proxies.contains(peer)
    }

    pub(crate) fn read<'a>(
        name: &'static str,
        table: &Table<'a>,
        tls_schema: &'static Schema,
        [default_port, default_tls_port]: [u16; 2],
        default_connections: usize,
        ports: &mut Ports<'a>,
    ) -> Result<Self> {
        Ok(Self {
            name,
            listen: ports.add(name, table, default_port)?,
            tls: TlsListener::read(name, table, tls_schema, default_tls_port, ports)?,
            max_connections: table
                .optional("max_connections", count(1..=1_000_000))?
                .unwrap_or(default_connections),
            trusted_proxies: table.optional("trusted_proxies", Networks::read)?.unwrap_or_default(),
        })
    }
}

impl TlsListener {
    /// From the `tls` of the table called `name`.
    pub(crate) fn read<'a>(
        name: &str,
        table: &Table<'a>,
        schema: &'static Schema,
        default_port: u16,
        ports: &mut Ports<'a>,
    ) -> Result<Option<Self>> {
        table.optional("tls", |tls| {
            let table = tls.table(schema)?;
            let listen = ports.add(&format!("{name}.tls"), &table, default_port)?;
            Ok(Self { listen, acceptor: acceptor(&table)? })
        })
    }
}

fn acceptor(table: &Table) -> Result<tls::Acceptor> {
    let certificate = table.required("certificate", r#""fullchain.pem""#, value::path)?;
    let key = table.required("key", r#""privkey.pem""#, value::path)?;
    let acceptor = tls::Acceptor::open(certificate, key).map_err(|it| pem::blame(table, it))?;
    pem::warn_of_dates(table, &acceptor.identity());
    Ok(acceptor)
}

/// The listening addresses read so far, so that a clash is found before anything starts.
#[derive(Default)]
pub(crate) struct Ports<'a>(Vec<(String, SocketAddr, Place<'a>)>);

impl<'a> Ports<'a> {
    pub fn add(&mut self, name: &str, table: &Table<'a>, default_port: u16) -> Result<SocketAddr> {
        let written = table.optional("listen", value::listen_address)?;
        let address = written.unwrap_or((Ipv4Addr::LOCALHOST, default_port).into());
        let place = table.place_of("listen");
        if let Some((other, _, other_place)) = self.0.iter().find(|other| clash(address, other.1)) {
            // Point at a line that the operator wrote, not at a default.
            let (place, other) =
                if written.is_some() { (&place, other.as_str()) } else { (other_place, name) };
            let port = address.port();
            return Err(
                place.error(format!("[{other}] listens on port {port} too; change one of them"))
            );
        }
        self.0.push((name.into(), address, place));
        Ok(address)
    }
}

fn clash(a: SocketAddr, b: SocketAddr) -> bool {
    let covers =
        |a: SocketAddr, b: SocketAddr| a.ip().is_unspecified() && a.is_ipv4() == b.is_ipv4();
    a.port() != 0 && a.port() == b.port() && (a.ip() == b.ip() || covers(a, b) || covers(b, a))
}
