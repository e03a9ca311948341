//! One account's PDUs, as they pass.

use std::convert::Infallible;
use std::future::poll_fn;
use std::time::Duration;

use axum::Json;
use axum::body::Body;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use capture::{Batch, Line, Tally, Wish};
use serde::{Deserialize, Serialize};
use stream::{Port, Signal};
use tokio::sync::mpsc;
use tokio::time::{Instant, interval, sleep, timeout};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;
use web::Problem;

use crate::Backend;

const LONGEST: Duration = Duration::from_hours(1);
/// How long after the end the nodes' last batches are waited for.
const LINGER: Duration = Duration::from_millis(500);
const KEEP_ALIVE: Duration = Duration::from_secs(10);
/// How many batches may wait for a slow reader.
const BACKLOG: usize = 32;

#[derive(Serialize, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct CaptureRequest {
    /// A customer or a supplier. If there is one of each by this name, both are shown.
    pub account: String,
    /// From 1 to 3600.
    pub seconds: u64,
    /// Whether to show message text, and vendors' TLVs.
    #[serde(default)]
    pub text: bool,
}

pub fn routes() -> OpenApiRouter<Backend> {
    OpenApiRouter::new().routes(routes!(start_capture))
}

/// Streams one account's PDUs from every node, with passwords masked.
#[utoipa::path(
    post,
    path = "/api/captures",
    request_body = CaptureRequest,
    responses(
        (status = OK, body = Line, content_type = "application/x-ndjson"),
        (status = "default", body = Problem, content_type = "application/problem+json"),
    )
)]
async fn start_capture(
    State(Backend { node, view, stop, .. }): State<Backend>,
    Json(CaptureRequest { account, seconds, text }): Json<CaptureRequest>,
) -> Result<Response, Problem> {
    let span = Duration::from_secs(seconds);
    if span.is_zero() || span > LONGEST {
        return Err(Problem::new(StatusCode::BAD_REQUEST, "a capture lasts from 1 s to 1 h"));
    }
    let catalogue = view.catalogue.load();
    if catalogue.customer(&account).is_none() && catalogue.supplier(&account).is_none() {
        let detail = format!("there is no customer or supplier named {account:?}");
        return Err(Problem::new(StatusCode::NOT_FOUND, detail));
    }
    let port = node.port();
    let (reply_to, remaining_ms) = (port.address(), seconds * 1000);
    let wish = Wish { reply_to, account: account.clone(), with_text: text, remaining_ms };
    let capture = view.captures.begin(wish, Instant::now().into());
    let capture = capture.map_err(|error| Problem::new(StatusCode::TOO_MANY_REQUESTS, error))?;

    let (sender, mut chunks) = mpsc::channel(BACKLOG);
    tokio::spawn(async move {
        stop.run_until_cancelled(gather(port, span + LINGER, sender)).await;
        drop(capture);
    });
    let chunks = futures_util::stream::poll_fn(move |cx| {
        chunks.poll_recv(cx).map(|chunk| chunk.map(Ok::<_, Infallible>))
    });
    Ok(([(header::CONTENT_TYPE, "application/x-ndjson")], Body::from_stream(chunks))
        .into_response())
}

/// Never waits for the reader until the end, since notes would pile up in the port meanwhile.
async fn gather(mut port: Port, span: Duration, reader: mpsc::Sender<Vec<u8>>) {
    let (mut tally, mut keep_alive) = (Tally::default(), interval(KEEP_ALIVE));
    let mut end = std::pin::pin!(sleep(span));
    loop {
        tokio::select! {
            signal = poll_fn(|cx| port.poll_signal(cx)) => match (read(signal), reader.try_reserve()) {
                (Some(batch), Ok(room)) => room.send(tally.show(&batch)),
                (Some(batch), Err(_)) => tally.skip(&batch),
                (None, _) => tracing::debug!("a capture ignored a note that was no batch"),
            },
            // A reader with a full backlog needs no sign of life.
            _ = keep_alive.tick() => drop(reader.try_send(b"\n".into())),
            () = reader.closed() => return,
            () = &mut end => break,
        }
    }
    // A reader that has gone or stalled misses the last line, and so knows that it was cut off.
    timeout(KEEP_ALIVE, reader.send(tally.end())).await.ok();
}

fn read(signal: Signal) -> Option<Batch> {
    let Signal::Note(note) = signal else { return None };
    Batch::read(note)
}
