//! The token that opens the admin API, and how the local command line finds it.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use subtle::ConstantTimeEq;
use web::Problem;

pub const TOKEN_FILE: &str = "admin-token";
pub const ADDRESS_FILE: &str = "admin-address";

/// Returns the token, which is made if the folder has none.
pub fn publish(data_dir: &Path, mut address: SocketAddr) -> io::Result<Arc<str>> {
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
    match read(data_dir, TOKEN_FILE) {
        Ok(token) if !token.is_empty() => return Ok(token.into()),
        Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
        _ => {}
    }
    let mut random = [0; 32];
    getrandom::fill(&mut random).map_err(|error| io::Error::other(error.to_string()))?;
    let token = hex::encode(random);
    let mut options = OpenOptions::new();
    options.write(true).create(true).truncate(true).mode(0o600);
    options.open(data_dir.join(TOKEN_FILE))?.write_all(format!("{token}\n").as_bytes())?;
    Ok(token.into())
}

pub fn read(data_dir: &Path, file: &str) -> io::Result<String> {
    Ok(fs::read_to_string(data_dir.join(file))?.trim().into())
}

pub async fn guard(State(token): State<Arc<str>>, request: Request, next: Next) -> Response {
    let offered = web::bearer_token(request.headers()).unwrap_or_default();
    if offered.as_bytes().ct_eq(token.as_bytes()).into() {
        return next.run(request).await;
    }
    let detail =
        format!("send the token in the node's data folder, {TOKEN_FILE}, as a bearer token");
    ([(header::WWW_AUTHENTICATE, "Bearer")], Problem::new(StatusCode::UNAUTHORIZED, detail))
        .into_response()
}
