//! The customers' HTTP port: a second door to the pipeline that SMPP binds feed.
//!
//! A handler finds its [`Connection`] among the request's extensions, logs in through it to get a
//! [`Caller`], reads the body with [`Api::read_body`], and hands [`Submission`]s to
//! [`Api::submit`]. No URL, header or body is logged. `docs/http.md` is the manual.

mod balance;
mod body;
mod budget;
mod caller;
mod desk;
pub(crate) mod legacy;
mod once;
mod server;
mod submit;
mod v1;

use std::sync::Arc;

use axum::Router;
use axum::http::StatusCode;
pub use body::{Body, BodyFault};
pub use caller::{Caller, Connection};
pub use server::{serve, turn_away};
use stream::Node;
pub use submit::{Accepted, Fault, Rejection, Submission, address};
pub use v1::trial::send_as;
use web::Problem;

use self::budget::Budget;
use self::desk::Desk;
use crate::Accounts;

/// What handlers work with.
pub struct Api {
    pub node: Node,
    accounts: Arc<Accounts>,
    desk: Desk,
    budget: Arc<Budget>,
}

fn routes() -> Router<Arc<Api>> {
    v1::routes().merge(legacy::routes()).fallback(async || {
        Problem::new(StatusCode::NOT_FOUND, "no such path; /v1/openapi.json lists them")
    })
}
