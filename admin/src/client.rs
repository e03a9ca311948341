//! The command line's way to a node.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use reqwest::{Certificate, RequestBuilder, Response, Url};
use serde::Serialize;
use serde::de::DeserializeOwned;
use web::Problem;

use crate::access::{self, ADDRESS_FILE, Role, WHOAMI, Whoami};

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
    #[error("cannot reach {0}: {1}")]
    Remote(String, String),
    #[error("{}", .0.detail)]
    Refused(Problem),
    #[error("the node's answer broke off or made no sense: {0}")]
    Broken(String),
}

fn broken(error: impl ToString) -> ClientError {
    ClientError::Broken(error.to_string())
}

fn root_cause(error: &dyn Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}

fn builder() -> reqwest::ClientBuilder {
    web::client().connect_timeout(CONNECT_TIMEOUT).read_timeout(READ_TIMEOUT)
}

pub struct Client {
    http: reqwest::Client,
    /// With its scheme, and no slash at the end.
    base: String,
    token: String,
    is_local: bool,
}

impl Client {
    /// For the node that runs on this data folder.
    pub fn local(data_dir: &Path) -> Result<Self, ClientError> {
        Self::local_as(data_dir, Role::Admin)
    }

    pub fn local_as(data_dir: &Path, role: Role) -> Result<Self, ClientError> {
        let read = |file| {
            access::read(data_dir, file)
                .map_err(|reason| ClientError::NoNode { file: data_dir.join(file), reason })
        };
        Ok(Self {
            http: builder().tls_certs_only([]).build().map_err(broken)?,
            token: read(cluster::Role::from(role).file())?,
            base: format!("http://{}", read(ADDRESS_FILE)?),
            is_local: true,
        })
    }

    /// `authority` is a PEM file, to be trusted in place of the system's authorities.
    pub fn remote(url: &str, token: &str, authority: Option<&Path>) -> Result<Self, ClientError> {
        let is_usable = |url: &Url| {
            let has_extras = url.query().or(url.fragment()).or(url.password()).is_some();
            ["http", "https"].contains(&url.scheme()) && !has_extras
        };
        // It is not shown, since it may be the console's link, which holds a token.
        let url = Url::parse(url).ok().filter(is_usable).ok_or_else(|| {
            ClientError::Remote("the node".into(), "write its URL like https://HOST:9776".into())
        })?;
        let base = url.as_str().trim_end_matches('/').to_owned();
        let fail = |why: String| ClientError::Remote(base.clone(), why);
        let http = match authority {
            _ if url.scheme() == "http" => builder().tls_certs_only([]),
            Some(file) => {
                let pem = fs::read(file).map_err(|it| fail(format!("{}: {it}", file.display())))?;
                let all = Certificate::from_pem_bundle(&pem).ok().filter(|all| !all.is_empty());
                let none = || fail(format!("{} holds no PEM certificate", file.display()));
                builder().tls_certs_only(all.ok_or_else(none)?)
            }
            None => builder(),
        };
        let http = http.build().map_err(|error| fail(root_cause(&error)))?;
        Ok(Self { http, base, token: token.trim().into(), is_local: false })
    }

    pub fn token(&self) -> &str {
        &self.token
    }

    /// A browser sends no fragment, so the token reaches no log on the way.
    pub fn console_link(&self) -> String {
        format!("{}/#token={}", self.base, self.token)
    }

    /// Whether a node is there that takes the token.
    pub async fn is_answered(&self) -> bool {
        let answer = tokio::time::timeout(CONNECT_TIMEOUT, self.get::<Whoami>(WHOAMI, &())).await;
        matches!(answer, Ok(Ok(_)))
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

    pub async fn upload<T: DeserializeOwned>(
        &self,
        path: &str,
        query: &impl Serialize,
        file: Vec<u8>,
    ) -> Result<T, ClientError> {
        let request = self.http.post(self.url(path)).query(query).body(file);
        self.send(request).await?.json().await.map_err(broken)
    }

    pub async fn download(
        &self,
        path: &str,
        query: &impl Serialize,
    ) -> Result<Vec<u8>, ClientError> {
        let response = self.send(self.http.get(self.url(path)).query(query)).await?;
        Ok(response.bytes().await.map_err(broken)?.into())
    }

    /// For a reply that streams one JSON value to a line.
    pub async fn follow(&self, path: &str, body: &impl Serialize) -> Result<Lines, ClientError> {
        let response = self.send(self.http.post(self.url(path)).json(body)).await?;
        Ok(Lines { response, unread: Vec::new() })
    }

    fn url(&self, path: &str) -> String {
        format!("{}{path}", self.base)
    }

    async fn send(&self, request: RequestBuilder) -> Result<Response, ClientError> {
        let response = request.bearer_auth(&self.token).send().await.map_err(|error| {
            match (error.is_connect(), self.is_local) {
                (true, true) => ClientError::Unreachable(self.base.clone()),
                (true, false) => ClientError::Remote(self.base.clone(), root_cause(&error)),
                (false, _) => broken(root_cause(&error)),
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
