//! Every table and key that a file may hold. A test holds the reference to this list.

pub(crate) struct Schema {
    /// As a file spells it.
    pub header: &'static str,
    pub keys: &'static [&'static str],
}

pub(crate) const FILE: Schema = Schema {
    header: "",
    keys: &[
        "node",
        "smpp",
        "http",
        "admin",
        "events",
        "history",
        "kafka",
        "alerts",
        "assembly",
        "customers",
        "suppliers",
        "exports",
        "routing",
        "routes",
    ],
};
/// The tables of a file that belong to one node. All others make up the catalogue.
pub(crate) const NODE_SETTINGS: [&str; 7] =
    ["node", "smpp", "http", "admin", "events", "history", "kafka"];
pub(crate) const NODE: Schema =
    Schema { header: "[node]", keys: &["data_dir", "drain_timeout", "min_free_disk"] };
pub(crate) const SMPP: Schema =
    Schema { header: "[smpp]", keys: &["listen", "max_connections", "trusted_proxies", "tls"] };
pub(crate) const SMPP_TLS: Schema =
    Schema { header: "[smpp.tls]", keys: &["listen", "certificate", "key"] };
pub(crate) const CUSTOMER_TLS: Schema =
    Schema { header: "[customers.NAME.tls]", keys: &["fingerprints", "ca", "client_name"] };
pub(crate) const SUPPLIER_TLS: Schema = Schema {
    header: "[suppliers.NAME.tls]",
    keys: &["ca", "fingerprints", "server_name", "certificate", "key"],
};
pub(crate) const HTTP: Schema = Schema { header: "[http]", keys: SMPP.keys };
pub(crate) const HTTP_TLS: Schema = Schema { header: "[http.tls]", keys: SMPP_TLS.keys };
pub(crate) const ADMIN: Schema = Schema { header: "[admin]", keys: &["listen", "tls"] };
pub(crate) const ADMIN_TLS: Schema = Schema { header: "[admin.tls]", keys: SMPP_TLS.keys };
pub(crate) const EVENTS: Schema =
    Schema { header: "[events]", keys: &["retention", "max_size", "include_text", "format"] };
pub(crate) const HISTORY: Schema = Schema { header: "[history]", keys: &["retention", "max_size"] };
pub(crate) const KAFKA: Schema = Schema {
    header: "[kafka]",
    keys: &["brokers", "cluster_key", "topic_prefix", "partitions", "replication", "properties"],
};
pub(crate) const ALERTS: Schema =
    Schema { header: "[alerts]", keys: &["webhook_url", "webhook_secrets"] };
pub(crate) const ASSEMBLY: Schema = Schema { header: "[assembly]", keys: &["timeout"] };
pub(crate) const CUSTOMER: Schema = Schema {
    header: "[customers.NAME]",
    keys: &[
        "password",
        "tokens",
        "allowed_addresses",
        "tls",
        "max_open_groups",
        "max_backlog",
        "credit_limit",
        "low_balance",
        "numbers",
        "keywords",
        "opt_out",
        "senders",
        "blocked",
        "class",
        "service_types",
        "priority_class",
        "currency",
        "prices",
        "tlv_names",
        "max_binds",
        "rate",
        "window",
        "max_unconfirmed",
        "validity",
        "retention",
        "webhook",
        "rates",
        "profile",
    ],
};
pub(crate) const WEBHOOK: Schema = Schema {
    header: "[customers.NAME.webhook]",
    keys: &["receipt_url", "mo_url", "style", "secrets", "concurrency", "allowed_networks", "tls"],
};
pub(crate) const WEBHOOK_TLS: Schema =
    Schema { header: "[customers.NAME.webhook.tls]", keys: &["ca", "fingerprints"] };
pub(crate) const SUPPLIER: Schema = Schema {
    header: "[suppliers.NAME]",
    keys: &[
        "address",
        "fallback_addresses",
        "source_address",
        "tls",
        "system_id",
        "password",
        "system_type",
        "binds",
        "receiver_binds",
        "window",
        "rate",
        "receipts",
        "receipt_timeout",
        "response_timeout",
        "enquire_link_interval",
        "on_unanswered",
        "currency",
        "costs",
        "rates",
        "max_unconfirmed",
        "profile",
    ],
};
pub(crate) const RATES: Schema = Schema {
    header: "[ACCOUNT.rates]",
    keys: &[
        "folder",
        "sftp",
        "files",
        "marker",
        "poll",
        "worksheet",
        "columns",
        "date_order",
        "max_row_change_percent",
        "max_withdrawn",
        "max_price_factor",
    ],
};
pub(crate) const EXPORT: Schema = Schema {
    header: "[exports.NAME]",
    keys: &["folder", "sftp", "interval", "max_size", "customers", "suppliers", "collect"],
};
pub(crate) const SFTP: Schema =
    Schema { header: "[TABLE.sftp]", keys: &["host_keys", "key", "passphrase", "password"] };
pub(crate) const PROFILE: Schema = Schema {
    header: "[suppliers.NAME.profile]",
    keys: &[
        // Text.
        "data_codings",
        "alphabets",
        "packed",
        "national_shifts",
        "class_form",
        "long_messages",
        "max_bytes",
        "max_parts",
        "guess_udh",
        "country_code",
        "national_prefix",
        "number_format",
        "source_ton",
        "source_npi",
        "destination_ton",
        "destination_npi",
        "default_destination",
        "validity_format",
        "forward_tlvs",
        // Receipts.
        "response_id_base",
        "text_id_base",
        "tlv_id_base",
        "exact_ids",
        "receipt_trusts",
        "receipt_states",
        "receipts_by_text",
        "receipt_parts",
        "receipt_group",
        // Statuses.
        "slow_down_on",
        "retry_on",
        "reroute_on",
        "fail_on",
        "try_later_status",
        // The session.
        "version",
        "error_body",
        "short_ids",
        "data_sm",
    ],
};
pub(crate) const ROUTE: Schema = Schema {
    header: "[[routes]]",
    keys: &[
        "name",
        "customers",
        "prefixes",
        "countries",
        "networks",
        "senders",
        "classes",
        "suppliers",
        "weights",
        "least_cost",
        "refuse_loss",
        "lane",
        "rewrite_sender",
        "rewrite_number",
        "tlvs",
        "refuse",
    ],
};
pub(crate) const ROUTING: Schema =
    Schema { header: "[routing]", keys: &["networks", "blocked", "exchange_rates"] };

pub(crate) const TABLES: &[&Schema] = &[
    &NODE,
    &SMPP,
    &SMPP_TLS,
    &CUSTOMER_TLS,
    &SUPPLIER_TLS,
    &HTTP,
    &HTTP_TLS,
    &ADMIN,
    &ADMIN_TLS,
    &EVENTS,
    &HISTORY,
    &KAFKA,
    &ALERTS,
    &ASSEMBLY,
    &CUSTOMER,
    &WEBHOOK,
    &WEBHOOK_TLS,
    &SUPPLIER,
    &RATES,
    &EXPORT,
    &SFTP,
    &PROFILE,
    &ROUTE,
    &ROUTING,
];

/// The headers of the tables that take this key.
pub(crate) fn homes_of(key: &str) -> Vec<&'static str> {
    TABLES.iter().filter(|table| table.keys.contains(&key)).map(|table| table.header).collect()
}

impl Schema {
    /// What to do about a key that this table does not take.
    pub fn mend(&self, unknown: &str) -> String {
        let homes = homes_of(unknown);
        if !homes.is_empty() {
            format!("it belongs under {}", homes.join(" or "))
        } else if let Some(key) = closest(unknown, self.keys.iter().copied()) {
            format!("did you mean {key:?}?")
        } else {
            format!("the keys here are {}", self.keys.join(", "))
        }
    }
}

/// The candidate that `word` most likely misspells.
pub fn closest<'a>(word: &str, candidates: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.to_lowercase();
    candidates
        .map(|candidate| (strsim::damerau_levenshtein(&word, &candidate.to_lowercase()), candidate))
        .filter(|&(distance, candidate)| distance <= candidate.len().div_ceil(3))
        .min()
        .map(|(_, candidate)| candidate)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::Config;

    const REFERENCE: &str = include_str!("../../docs/configuration.md");

    #[test]
    fn the_reference_lists_exactly_the_keys_of_each_table() {
        for table in TABLES {
            let (page, heading) = match table.header == PROFILE.header {
                true => (include_str!("../../docs/smpp.md"), "Profile settings\n".into()),
                false => (REFERENCE, format!("`{}`\n", table.header)),
            };
            let section = page.split("\n## ").find(|section| section.starts_with(&heading));
            let listed: BTreeSet<_> = section
                .unwrap_or_else(|| panic!("no section for {heading}"))
                .lines()
                .filter_map(|row| row.strip_prefix("| `")?.split('`').next())
                .collect();
            assert_eq!(listed, table.keys.iter().copied().collect(), "{}", table.header);
        }
    }

    #[test]
    fn the_examples_in_the_reference_load() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("cluster.key"), "5e".repeat(32)).unwrap();
        std::fs::write(folder.path().join("kafka.password"), "pw").unwrap();

        let examples: Vec<_> = REFERENCE.split("```toml\n").skip(1).collect();
        assert!(!examples.is_empty());
        for example in examples {
            let (text, _) = example.split_once("```").unwrap();
            if let Err(error) = Config::parse(text, folder.path().join("example.toml")) {
                panic!("{error}\n{text}");
            }
        }
    }
}
