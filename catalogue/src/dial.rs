//! How a supplier is reached, besides its address.

use std::net::IpAddr;

use crate::error::Result;
use crate::reader::{Table, Value};
use crate::{pem, schema, value};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Dial {
    /// Each is `host:port`, not yet looked up.
    pub fallback_addresses: Vec<String>,
    pub source_address: Option<IpAddr>,
    pub tls: Option<tls::Connector>,
}

impl Dial {
    pub(crate) fn read(supplier: &Table) -> Result<Self> {
        let connector = |table: Table| {
            Ok(tls::Connector {
                trust: pem::trust(&table)?,
                server_name: table.optional("server_name", pem::name)?,
                identity: pem::identity(&table)?,
            })
        };
        Ok(Self {
            fallback_addresses: supplier.optional("fallback_addresses", hosts)?.unwrap_or_default(),
            source_address: supplier.optional("source_address", ip_address)?,
            tls: pem::table(supplier, &schema::SUPPLIER_TLS)?.map(connector).transpose()?,
        })
    }
}

fn hosts(value: &Value) -> Result<Vec<String>> {
    value::list(value, r#"["host:port"]"#)?.iter().map(value::host_and_port).collect()
}

fn ip_address(value: &Value) -> Result<IpAddr> {
    let address = value::text(value)?.trim().parse();
    address
        .map_err(|_| value.place.error(r#"must be an IP address with no port, like "192.0.2.7""#))
}
