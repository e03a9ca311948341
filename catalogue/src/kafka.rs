//! How a node reaches its Kafka cluster.

use std::collections::BTreeMap;

use toml::de::DeValue;

use crate::Secret;
use crate::error::Result;
use crate::reader::{Table, Value};
use crate::value::{self, integer};

/// Client properties that the delivery guarantees depend on.
const RESERVED: [&str; 9] = [
    "acks",
    "request.required.acks",
    "enable.idempotence",
    "transactional.id",
    "isolation.level",
    "group.id",
    "enable.auto.commit",
    "auto.offset.reset",
    "partition.assignment.strategy",
];

#[derive(Clone, Debug, PartialEq)]
pub struct Kafka {
    /// Each is `host:port`.
    pub brokers: Vec<String>,
    /// 64 hex digits, the same on every node.
    pub cluster_key: Secret,
    pub topic_prefix: String,
    /// `None` leaves it to be chosen from the number of brokers.
    pub partitions: Option<u32>,
    /// `None` leaves it to be chosen from the number of brokers.
    pub replication: Option<u32>,
    /// librdkafka settings, any of which may be a password.
    pub properties: BTreeMap<String, Secret>,
}

impl Kafka {
    pub(crate) fn read(table: &Table) -> Result<Self> {
        const BROKERS: &str = r#"["127.0.0.1:9092"]"#;
        const KEY: &str = r#""..." with 64 hex digits, made by `openssl rand -hex 32`"#;
        Ok(Self {
            brokers: table.required("brokers", BROKERS, |brokers| {
                value::non_empty_list(brokers, BROKERS)?.iter().map(value::host_and_port).collect()
            })?,
            cluster_key: table.required("cluster_key", KEY, cluster_key)?,
            topic_prefix: table
                .optional("topic_prefix", topic_prefix)?
                .unwrap_or("smsluice")
                .into(),
            partitions: table.optional("partitions", integer(1..=1024))?,
            replication: table.optional("replication", integer(1..=16))?,
            properties: table.optional("properties", properties)?.unwrap_or_default(),
        })
    }
}

fn cluster_key(value: &Value) -> Result<Secret> {
    let key = Secret::read(value)?;
    if hex::decode_to_slice(key.expose(), &mut [0; 32]).is_err() {
        return Err(value.place.error(
            "must be 64 hex digits, the same on every node; make one with `openssl rand -hex 32`",
        ));
    }
    Ok(key)
}

fn topic_prefix<'a>(value: &Value<'a>) -> Result<&'a str> {
    let prefix = value::text(value)?;
    if !(1..=64).contains(&prefix.len()) || !value::is_made_of(prefix, "-_.") {
        return Err(value.place.error("must be 1 to 64 letters, digits, dots, - or _"));
    }
    Ok(prefix)
}

fn properties(table: &Value) -> Result<BTreeMap<String, Secret>> {
    let entries = table.entries();
    let entries =
        entries.ok_or_else(|| table.place.error("must be a table, headed [kafka.properties]"))?;
    let mut properties = BTreeMap::new();
    for (name, value) in entries {
        add_property(&mut properties, name, &value)?;
    }
    Ok(properties)
}

fn add_property(
    properties: &mut BTreeMap<String, Secret>,
    name: &str,
    value: &Value,
) -> Result<()> {
    let setting = match (value.toml, value.entries().as_deref()) {
        (DeValue::Integer(number), _) => Secret::new(number.to_string()),
        (DeValue::Float(number), _) => Secret::new(number.to_string()),
        (DeValue::Boolean(flag), _) => Secret::new(flag.to_string()),
        (_, None | Some([] | [("env" | "file", _)])) => Secret::read(value)?,
        // TOML reads an unquoted `sasl.username` as a table inside a table.
        (_, Some(entries)) => {
            return entries.iter().try_for_each(|(rest, value)| {
                add_property(properties, &format!("{name}.{rest}"), value)
            });
        }
    };
    if matches!(name, "bootstrap.servers" | "metadata.broker.list") {
        return Err(value.place.error("remove it, and list the brokers in kafka.brokers"));
    }
    if RESERVED.contains(&name) {
        return Err(value.place.error("remove it; the delivery guarantees depend on our setting"));
    }
    match properties.insert(name.to_owned(), setting) {
        Some(_) => Err(value.place.error("is set twice; keep one of the two")),
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::{load, refusal};

    fn cluster(more: &str) -> String {
        format!("[kafka]\nbrokers = ['k1:9092']\ncluster_key = '{}'\n{more}", "aB".repeat(32))
    }

    #[test]
    fn brokers_and_a_key_are_enough() {
        let kafka = load(&cluster("")).kafka.unwrap();
        assert_eq!(kafka.brokers, ["k1:9092"]);
        assert_eq!(kafka.topic_prefix, "smsluice");
        assert_eq!((kafka.partitions, kafka.replication), (None, None));
    }

    #[test]
    fn a_missing_or_malformed_key_says_how_to_make_one() {
        for key in ["", "cluster_key = '...'", &format!("cluster_key = '{}'", "x".repeat(64))] {
            let refusal = refusal(&format!("[kafka]\nbrokers = ['k1:9092']\n{key}"));
            assert!(refusal.ends_with("`openssl rand -hex 32`"), "{refusal}");
        }
    }

    #[test]
    fn property_names_work_with_or_without_quotes() {
        let text = cluster(
            "[kafka.properties]
             'linger.ms' = 5
             socket.keepalive.enable = true
             sasl.username = 'me'
             sasl.password = { env = 'CARGO_PKG_NAME' }",
        );
        let properties = load(&text).kafka.unwrap().properties;
        let read: Vec<_> = properties.iter().map(|(k, v)| format!("{k}={}", v.expose())).collect();
        assert_eq!(
            read,
            [
                "linger.ms=5",
                "sasl.password=catalogue",
                "sasl.username=me",
                "socket.keepalive.enable=true"
            ]
        );
    }

    #[test]
    fn a_property_that_would_weaken_the_guarantees_is_refused() {
        let refusal = refusal(&cluster("[kafka.properties]\nacks = 1"));
        assert!(refusal.starts_with("smsluice.toml:5: kafka.properties.acks: remove it"));
    }

    #[test]
    fn a_prefix_must_suit_a_topic_name() {
        assert!(
            refusal(&cluster("topic_prefix = 'a/b'")).contains("topic_prefix: must be 1 to 64")
        );
    }
}
