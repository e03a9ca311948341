//! The command line's way to the node that runs beside it.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use reqwest::{RequestBuilder, Response};
use serde::Serialize;
use serde::de::DeserializeOwned;
use web::Problem;

use crate::access::{self, ADDRESS_FILE, TOKEN_FILE};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// Above any wait of the node's own. A reply that streams must say something this often.
const READ_TIMEOUT: Duration = Duration::from_secs(120);

#[derive(Debug, thiserror::Error)]
pub enum ClientError {
    #[error(
        "cannot read {}: {reason}; this command needs a running node, and its user's rights",
        file.display()
    )]
    NoNode { file: PathBuf, reason: io::Error },
    #[error("no node answers at {0}; start one with `smsluice run`")]
    Unreachable(String),
    #[error("{}", .0.detail)]
    Refused(Problem),
    #[error("the node's answer broke off or made no sense: {0}")]
    Broken(String),
}

fn broken(error: impl ToString) -> ClientError {
    ClientError::Broken(error.to_string())
}

pub struct Client {
    http: reqwest::Client,
    address: String,
    token: String,
}

impl Client {
    pub fn local(data_dir: &Path) -> Result<Self, ClientError> {
        let read = |file| {
            access::read(data_dir, file)
                .map_err(|reason| ClientError::NoNode { file: data_dir.join(file), reason })
        };
        let http = web::client().tls_certs_only([]);
        let http = http.connect_timeout(CONNECT_TIMEOUT).read_timeout(READ_TIMEOUT).build();
        Ok(Self {
            http: http.map_err(broken)?,
            token: read(TOKEN_FILE)?,
            address: read(ADDRESS_FILE)?,
        })
    }

    pub async fn get<T: DeserializeOwned>(
        &self,
        path: &str,
        query: &impl Serialize,
    ) -> Result<T, ClientError> {
        self.send(self.http.get(self.url(path)).query(query)).await?.json().await.map_err(broken)
    }

    pub async fn post<T: DeserializeOwned>(
        &self,
        path: &str,
        body: &impl Serialize,
    ) -> Result<T, ClientError> {
        self.send(self.http.post(self.url(path)).json(body)).await?.json().await.map_err(broken)
    }

    /// For a reply that streams one JSON value to a line.
    pub async fn follow(&self, path: &str, body: &impl Serialize) -> Result<Lines, ClientError> {
        let response = self.send(self.http.post(self.url(path)).json(body)).await?;
        Ok(Lines { response, unread: Vec::new() })
    }

    fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address)
    }

    async fn send(&self, request: RequestBuilder) -> Result<Response, ClientError> {
        let response =
            request.bearer_auth(&self.token).send().await.map_err(|error| {
                match error.is_connect() {
                    true => ClientError::Unreachable(self.address.clone()),
                    false => broken(error),
                }
            })?;
        match response.status() {
            status if status.is_success() => Ok(response),
            status => {
                Err(response.json().await.map_or_else(|_| broken(status), ClientError::Refused))
            }
        }
    }
}

pub struct Lines {
    response: Response,
    unread: Vec<u8>,
}

impl Lines {
    /// Empty lines only keep the connection alive, and are skipped.
    pub async fn next<T: DeserializeOwned>(&mut self) -> Result<Option<T>, ClientError> {
        loop {
            match self.unread.iter().position(|byte| *byte == b'\n') {
                Some(0) => drop(self.unread.remove(0)),
                Some(end) => {
                    let value = serde_json::from_slice(self.unread.drain(..=end).as_slice());
                    return value.map(Some).map_err(broken);
                }
                None => match self.response.chunk().await.map_err(broken)? {
                    Some(chunk) => self.unread.extend_from_slice(&chunk),
                    None => return Ok(None),
                },
            }
        }
    }
}
