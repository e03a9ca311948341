//! From where and how a customer may connect.

use std::net::IpAddr;

use ipnet::IpNet;
use tls::{Certificate, Distrust, ServerName, Trust};

use crate::error::Result;
use crate::reader::{Table, Value};
use crate::{pem, schema, value};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Access {
    /// `None` allows any.
    addresses: Option<Networks>,
    needs_tls: bool,
    trust: Option<Trust>,
    client_name: Option<ServerName<'static>>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Denial {
    #[error("the address is not in its allowed_addresses")]
    Address,
    #[error("it must use TLS")]
    NoTls,
    #[error(transparent)]
    Certificate(#[from] Distrust),
}

impl Access {
    /// `chain` is `None` without TLS.
    pub fn check(
        &self,
        address: IpAddr,
        chain: Option<&[Certificate]>,
    ) -> std::result::Result<(), Denial> {
        if self.addresses.as_ref().is_some_and(|allowed| !allowed.contains(address)) {
            return Err(Denial::Address);
        }
        match (chain, &self.trust) {
            (None, _) if self.needs_tls => Err(Denial::NoTls),
            (Some(chain), Some(trust)) => Ok(trust.check_client(chain, self.client_name.as_ref())?),
            _ => Ok(()),
        }
    }

    pub fn needs_certificate(&self) -> bool {
        self.trust.is_some()
    }

    pub(crate) fn read(customer: &Table) -> Result<Self> {
        let addresses = customer.optional("allowed_addresses", Networks::read)?;
        if addresses.as_ref().is_some_and(|allowed| allowed.0.is_empty()) {
            customer.place_of("allowed_addresses").warn("is empty, so it cannot connect at all");
        }
        let Some(tls) = pem::table(customer, &schema::CUSTOMER_TLS)? else {
            return Ok(Self { addresses, ..Self::default() });
        };
        let (trust, client_name) = (pem::trust(&tls)?, tls.optional("client_name", pem::name)?);
        if client_name.is_some() && !matches!(trust, Some(Trust::Authorities(_))) {
            let place = tls.place_of("client_name");
            return Err(place.error("counts only with ca; add that, or remove this"));
        }
        Ok(Self { addresses, needs_tls: true, trust, client_name })
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Networks(Vec<IpNet>);

impl Networks {
    pub fn contains(&self, address: IpAddr) -> bool {
        self.0.iter().any(|network| network.contains(&address.to_canonical()))
    }

    pub fn read(value: &Value) -> Result<Self> {
        let network = |value: &Value| {
            let text = value::text(value)?.trim();
            let single = |address: IpAddr| address.to_canonical().into();
            let network = text.parse().or_else(|_| text.parse().map(single));
            network.map_err(|_| value.place.error(r#"must be like "10.0.0.5" or "10.0.0.0/24""#))
        };
        let networks = value::list(value, r#"["10.0.0.0/24"]"#)?;
        networks.iter().map(network).collect::<Result<_>>().map(Self)
    }
}
