//! Where and how a customer is told things over HTTP.

use std::fmt;
use std::net::IpAddr;

use aws_lc_rs::hmac;
use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD};
use tls::Trust;

use crate::access::Networks;
use crate::error::Result;
use crate::reader::{Table, Value};
use crate::url::Url;
use crate::{Secret, pem, schema, value};

const DEFAULT_CONCURRENCY: usize = 32;

#[derive(Clone, Debug, PartialEq)]
pub struct Webhook {
    /// For the receipts of messages that came by HTTP and named no URL.
    pub receipt_url: Option<Url>,
    /// Without it, MOs go to the customer's binds.
    pub mo_url: Option<Url>,
    /// What those two expect.
    pub style: WebhookStyle,
    /// Each signs every request.
    pub secrets: Vec<SigningSecret>,
    /// The most requests in flight to one endpoint.
    pub concurrency: usize,
    /// In place of the system's authorities.
    pub trust: Option<Trust>,
    allowed_networks: Networks,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum WebhookStyle {
    #[default]
    Standard,
    Kannel,
    Jasmin,
    /// With its fields in the query.
    JasminGet,
}

#[derive(Clone, PartialEq, Eq)]
pub struct SigningSecret(Vec<u8>);

impl Default for Webhook {
    fn default() -> Self {
        Self {
            receipt_url: None,
            mo_url: None,
            style: WebhookStyle::default(),
            secrets: Vec::new(),
            concurrency: DEFAULT_CONCURRENCY,
            trust: None,
            allowed_networks: Networks::default(),
        }
    }
}

impl Webhook {
    /// Whether the operator lets the customer's own URLs reach this address, special or not.
    pub fn allows(&self, address: IpAddr) -> bool {
        self.allowed_networks.contains(address)
    }

    pub(crate) fn read(customer: &Table) -> Result<Self> {
        use WebhookStyle::{Jasmin, JasminGet, Kannel, Standard};
        let table = customer.table("webhook", &schema::WEBHOOK)?;
        let styles = [
            ("standard", Standard),
            ("kannel", Kannel),
            ("jasmin", Jasmin),
            ("jasmin_get", JasminGet),
        ];
        let webhook = Self {
            receipt_url: table.optional("receipt_url", url)?,
            mo_url: table.optional("mo_url", url)?,
            style: table.optional("style", |it| value::one_of(it, &styles))?.unwrap_or_default(),
            secrets: table.optional("secrets", secrets)?.unwrap_or_default(),
            concurrency: table
                .optional("concurrency", value::count(1..=1024))?
                .unwrap_or(DEFAULT_CONCURRENCY),
            trust: pem::trust(&table.table("tls", &schema::WEBHOOK_TLS)?)?,
            allowed_networks: table
                .optional("allowed_networks", Networks::read)?
                .unwrap_or_default(),
        };
        let has_url = webhook.receipt_url.is_some() || webhook.mo_url.is_some();
        if has_url && webhook.style == Standard && webhook.secrets.is_empty() {
            table.place_of("secrets").warn("there are none, so its webhooks are not signed");
        }
        Ok(webhook)
    }
}

pub(crate) fn secrets(value: &Value) -> Result<Vec<SigningSecret>> {
    value::list(value, r#"["whsec_..."]"#)?.iter().map(SigningSecret::read).collect()
}

/// A secret, since its path or query often is one.
pub(crate) fn url(value: &Value) -> Result<Url> {
    Url::parse(Secret::read(value)?.expose()).map_err(|fault| value.place.error(fault.to_string()))
}

impl SigningSecret {
    /// The headers of a JSON request, as Standard Webhooks specifies. `now` is in Unix seconds.
    pub fn headers(all: &[Self], id: String, now: u64, body: &[u8]) -> Vec<(&'static str, String)> {
        let timestamp = now.to_string();
        let signed = [id.as_bytes(), b".", timestamp.as_bytes(), b".", body];
        let signatures = Vec::from_iter(all.iter().map(|it| format!("v1,{}", it.sign(&signed))));
        let mut headers = vec![
            ("content-type", "application/json".into()),
            ("webhook-id", id),
            ("webhook-timestamp", timestamp),
        ];
        if !signatures.is_empty() {
            headers.push(("webhook-signature", signatures.join(" ")));
        }
        headers
    }

    /// The HMAC-SHA256 of the parts, one after another, in base64.
    pub fn sign(&self, parts: &[&[u8]]) -> String {
        let mut context = hmac::Context::with_key(&hmac::Key::new(hmac::HMAC_SHA256, &self.0));
        parts.iter().for_each(|part| context.update(part));
        BASE64_STANDARD.encode(context.sign())
    }

    fn read(value: &Value) -> Result<Self> {
        let secret = Secret::read(value)?;
        let digits = secret.expose().trim().strip_prefix("whsec_");
        let key =
            digits.and_then(|it| BASE64_STANDARD_NO_PAD.decode(it.trim_end_matches('=')).ok());
        key.filter(|key| (24..=64).contains(&key.len())).map(Self).ok_or_else(|| {
            value.place.error(
                "must be whsec_ and then 24 to 64 bytes in base64; \
                 `echo whsec_$(openssl rand -base64 32)` makes one",
            )
        })
    }
}

impl fmt::Debug for SigningSecret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("SigningSecret(hidden)")
    }
}

#[cfg(test)]
mod tests {
    use crate::Document;
    use crate::testing::{key, load, refusal, warnings};

    const ACME: &str = "[customers.acme]\npassword = 'pw'\n[customers.acme.webhook]\n";
    const URL: &str = "mo_url = 'https://u:424242@a.test/424242'\n";

    #[test]
    fn urls_and_secrets_travel_in_the_catalogue_and_are_never_shown() {
        let config = load(&format!("{ACME}{URL}secrets = ['whsec_{}']", "424242AA".repeat(4)));
        let (document, none) = (config.draft.document(&key(1)), Document::default());
        let stored = document.catalogue(&key(1), 1, &none).unwrap();
        let [file, stored] = [&config.catalogue, &stored].map(|it| it.customer("acme").unwrap());
        assert_eq!((&stored.webhook, stored.webhook.secrets.len()), (&file.webhook, 1));

        let changes = Vec::from_iter(none.changes_to(&document).iter().map(ToString::to_string));
        assert!(!format!("{changes:?} {config:?}").contains("424242"));
    }

    #[test]
    fn a_bad_url_or_secret_is_named_but_not_quoted() {
        for (keys, expected) in [
            ("receipt_url = 'a.test/424242'", "receipt_url: must start with http://"),
            ("secrets = ['424242424242424242424242424242424242']", "must be whsec_"),
            ("secrets = ['whsec_42424242']", "24 to 64 bytes"),
            ("secrets = 'whsec_424242'", "must be a list"),
        ] {
            let refusal = refusal(&format!("{ACME}{keys}"));
            assert!(refusal.contains(expected) && !refusal.contains("424242"), "{refusal}");
        }
    }

    #[test]
    fn a_url_without_a_secret_earns_a_warning() {
        assert!(warnings(&format!("{ACME}{URL}")).contains("not signed"));
        assert!(!warnings(ACME).contains("not signed"));
    }
}
