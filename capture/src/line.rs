//! A capture's output: one JSON object to a line.

use std::fmt;

use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use utoipa::ToSchema;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[schema(as = CaptureLine)]
pub enum Line {
    /// From now on, this node's binds are seen.
    Listening {
        node: String,
    },
    Pdu(Pdu),
    /// PDUs that came faster than they could be shown.
    Dropped {
        node: String,
        count: u64,
    },
    /// The last line, unless the capture is cut off.
    Ended {
        shown: u64,
        dropped: u64,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = CapturedPdu)]
pub struct Pdu {
    /// RFC 3339, by its node's clock.
    pub time: String,
    pub node: String,
    pub side: Side,
    /// A customer's address, or the number of one of a supplier's binds.
    pub connection: String,
    pub direction: Direction,
    pub command: String,
    pub sequence: u32,
    /// Only for a response.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub status: Option<u32>,
    #[schema(value_type = std::collections::BTreeMap<String, String>)]
    pub fields: Fields,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = CaptureSide)]
pub enum Side {
    Customer,
    Supplier,
}

/// As the gateway sees it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = CaptureDirection)]
pub enum Direction {
    In,
    Out,
}

impl Line {
    pub fn append_to(&self, out: &mut Vec<u8>) {
        serde_json::to_writer(&mut *out, self).expect("a line is strings and numbers");
        out.push(b'\n');
    }
}

/// A JSON object that keeps the order of the wire.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Fields(pub Vec<(String, String)>);

impl Serialize for Fields {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(name, value)| (name, value)))
    }
}

impl<'de> Deserialize<'de> for Fields {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for Fields {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object of strings")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(entry) = map.next_entry()? {
            self.0.push(entry);
        }
        Ok(self)
    }
}
