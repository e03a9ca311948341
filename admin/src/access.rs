//! Roles and their tokens, and how the local command line finds its node.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::Path;
use std::{fs, io};

use axum::extract::State;
use axum::{Extension, Json};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::status::node_id;
use crate::{Backend, Caller, Reply};

pub const WHOAMI: &str = "/api/whoami";
pub const REPLACE_TOKEN: &str = "/api/tokens/replace";
pub(crate) const ADDRESS_FILE: &str = "admin-address";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Admin,
    ReadOnly,
}

impl Role {
    pub(crate) fn word(self) -> &'static str {
        match self {
            Self::Admin => "admin",
            Self::ReadOnly => "read_only",
        }
    }
}

impl From<cluster::Role> for Role {
    fn from(role: cluster::Role) -> Self {
        match role {
            cluster::Role::Admin => Self::Admin,
            cluster::Role::ReadOnly => Self::ReadOnly,
        }
    }
}

impl From<Role> for cluster::Role {
    fn from(role: Role) -> Self {
        match role {
            Role::Admin => Self::Admin,
            Role::ReadOnly => Self::ReadOnly,
        }
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Whoami {
    pub role: Role,
    /// The id of the node that answers.
    pub node: String,
    pub host: String,
    /// Of the program.
    pub version: String,
    /// `embedded` or `kafka`.
    pub engine: String,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct TokenOrder {
    pub role: Role,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct NewToken {
    pub role: Role,
    pub token: String,
}

pub(crate) fn api() -> OpenApiRouter<Backend> {
    OpenApiRouter::new().routes(routes!(whoami)).routes(routes!(replace_token))
}

/// Say which role the token has, and which node answers
#[utoipa::path(get, path = WHOAMI, responses((status = OK, body = Whoami)))]
async fn whoami(
    State(Backend { seat, .. }): State<Backend>,
    Extension(caller): Extension<Caller>,
) -> Json<Whoami> {
    Json(Whoami {
        role: caller.role,
        node: node_id(seat.id),
        host: seat.host.clone(),
        version: env!("CARGO_PKG_VERSION").into(),
        engine: if seat.archive.site.is_kafka() { "kafka" } else { "embedded" }.into(),
    })
}

/// Replace a role's token on every node
#[utoipa::path(post, path = REPLACE_TOKEN, responses((status = OK, body = NewToken)))]
async fn replace_token(
    State(Backend { seat, .. }): State<Backend>,
    Json(TokenOrder { role }): Json<TokenOrder>,
) -> Reply<NewToken> {
    seat.blocking(move |seat| {
        seat.archive.with_store(true, |store| {
            store.replace_token(role.into()).map_err(crate::archive::problem)?;
            seat.tokens.follow(store);
            Ok(NewToken { role, token: seat.tokens.of(role.into()).unwrap_or_default() })
        })
    })
    .await
}

pub(crate) fn publish(data_dir: &Path, mut address: SocketAddr) -> io::Result<()> {
    match address.ip() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => address.set_ip(Ipv4Addr::LOCALHOST.into()),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => address.set_ip(Ipv6Addr::LOCALHOST.into()),
        _ => {}
    }
    let address = address.to_string();
    // A node must be able to start again on a full disk.
    if read(data_dir, ADDRESS_FILE).ok().as_ref() != Some(&address) {
        fs::write(data_dir.join(ADDRESS_FILE), address + "\n")?;
    }
    Ok(())
}

pub(crate) fn read(data_dir: &Path, file: &str) -> io::Result<String> {
    Ok(fs::read_to_string(data_dir.join(file))?.trim().into())
}
