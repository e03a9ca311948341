//! Where the operator is told of alerts.

use crate::error::Result;
use crate::reader::Table;
use crate::url::Url;
use crate::{SigningSecret, schema, webhook};

#[derive(Clone, Debug, PartialEq)]
pub struct AlertWebhook {
    pub url: Url,
    /// Each signs every request. A chat's webhook needs none: its URL is its secret.
    pub secrets: Vec<SigningSecret>,
}

impl AlertWebhook {
    pub(crate) fn read(file: &Table) -> Result<Option<Self>> {
        let table = file.table("alerts", &schema::ALERTS)?;
        let secrets = table.optional("webhook_secrets", webhook::secrets)?.unwrap_or_default();
        Ok(table.optional("webhook_url", webhook::url)?.map(|url| Self { url, secrets }))
    }
}
