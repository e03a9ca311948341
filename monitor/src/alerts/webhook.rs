//! Sends each change to the operator's webhook, in order, from the node that has the alerts.

use std::error::Error;
use std::time::Duration;

use catalogue::{AlertWebhook, Current, SigningSecret};
use serde_json::json;
use stream::{Node, Timestamp};
use tokio::time::sleep;

use super::{About, Change, Note};

const POLL: Duration = Duration::from_secs(1);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

pub(crate) async fn send_changes(node: &Node, catalogue: &Current) {
    let (mut note, mut pause) = (Note::default(), POLL);
    loop {
        let webhook = catalogue.load().alert_webhook.clone();
        let report = match webhook {
            Some(_) => note.clone().ask_here(node, POLL).await.ok(),
            None => None,
        };
        let Some((webhook, change)) = webhook.zip(report.and_then(|report| report.next)) else {
            sleep(POLL).await;
            continue;
        };
        match send(&webhook, &change).await {
            Ok(()) => (note, pause) = (Note { sent: change.number, ..Note::default() }, POLL),
            Err(why) => {
                if note.send_error.is_none() {
                    let origin = &webhook.url.origin;
                    tracing::warn!("cannot send an alert to {origin}: {why}; retrying");
                }
                note.send_error = Some(why);
                note.clone().tell(node);
                sleep(pause).await;
                pause = LONGEST_PAUSE.min(2 * pause);
            }
        }
    }
}

async fn send(AlertWebhook { url, secrets }: &AlertWebhook, change: &Change) -> Result<(), String> {
    let client = web::client().timeout(REQUEST_TIMEOUT);
    let client = if url.origin.is_https { client } else { client.tls_certs_only([]) };
    // It reads the system's authorities.
    let client = tokio::task::spawn_blocking(|| client.build()).await;
    let client = client.map_err(|error| error.to_string())?.map_err(describe)?;

    let (id, body) = (format!("alert_{}_{}", change.at, change.number), body(change));
    let mut headers = SigningSecret::headers(secrets, id, Timestamp::now().0 / 1000, &body);
    headers.extend(url.authorization.clone().map(|value| ("authorization", value)));
    let request = client.post(format!("{}{}", url.origin, url.target)).body(body);
    let request = headers.into_iter().fold(request, |it, (name, value)| it.header(name, value));
    match request.send().await.map_err(describe)?.status() {
        status if status.is_success() => Ok(()),
        status => Err(format!("it answered {status}")),
    }
}

/// Without the URL, which is a secret.
fn describe(error: reqwest::Error) -> String {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn Error), |error| (*error).source());
    causes.last().map(ToString::to_string).unwrap_or_default()
}

fn body(Change { at, alert, .. }: &Change) -> Vec<u8> {
    let (kind, subject, summary) = (&alert.kind, &alert.subject, &alert.summary);
    let (event, text) = match alert.is_raised {
        true => ("alert.raised", format!("Alert {kind} for {subject}: {summary}")),
        false => ("alert.cleared", format!("Cleared: {kind} for {subject}")),
    };
    let about = About::of(kind).word();
    let body = json!({
        "type": event,
        "timestamp": web::time(*at),
        // What a chat's incoming webhook shows. There, angle brackets make links and mentions.
        "text": text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"),
        "data": { "kind": kind, "subject": subject, "about": about, "summary": summary },
    });
    body.to_string().into_bytes()
}
