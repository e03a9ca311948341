//! Public records on their way to a commit. They are encoded end to end, so none is allocated.

use crate::chunks;

#[derive(Default)]
pub(crate) struct Published {
    topics: Vec<Chunks>,
}

#[derive(Default)]
struct Chunks {
    topic: &'static str,
    keys: Vec<u8>,
    values: Vec<u8>,
}

impl Published {
    pub fn add(&mut self, topic: &'static str, key: &[u8], write_value: impl FnOnce(&mut Vec<u8>)) {
        let at = self.topics.iter().position(|it| it.topic == topic).unwrap_or_else(|| {
            self.topics.push(Chunks { topic, ..Chunks::default() });
            self.topics.len() - 1
        });
        let Chunks { keys, values, .. } = &mut self.topics[at];
        chunks::put(keys, key);
        chunks::put_with(values, write_value);
    }

    /// Each topic that has records, and their values as chunks.
    pub fn topics(&self) -> impl Iterator<Item = (&'static str, &[u8])> {
        self.topics.iter().filter(|it| !it.values.is_empty()).map(|it| (it.topic, &it.values[..]))
    }

    /// The key and value of each of a topic's records.
    pub fn records(&self, topic: &str) -> impl Iterator<Item = (&[u8], &[u8])> {
        let own = self.topics.iter().filter(move |it| it.topic == topic);
        own.flat_map(|it| chunks::all(&it.keys).zip(chunks::all(&it.values)))
    }

    pub fn is_empty(&self) -> bool {
        self.topics().next().is_none()
    }

    pub fn remove(&mut self, topic: &str) {
        self.topics.retain(|it| it.topic != topic);
    }

    pub fn clear(&mut self) {
        for Chunks { keys, values, .. } in &mut self.topics {
            keys.clear();
            values.clear();
        }
    }
}

#[cfg(test)]
mod tests {
    use prost::Message;

    use super::*;

    #[test]
    fn records_of_any_length_come_back_under_their_own_keys_and_topics() {
        let mut published = Published::default();
        let texts = [0, 1, 125, 126, 16_380, 16_381, 70_000].map(|length| "x".repeat(length));
        for (key, text) in (0..).zip(&texts) {
            published.add("texts", &[key], |value| text.encode_raw(value));
            published.add("other", &[], |value| value.push(7));
        }
        let read = |(key, value): (&[u8], &[u8])| (key[0], String::decode(value).unwrap());
        assert!(published.records("texts").map(read).eq((0..).zip(texts)));
        published.clear();
        assert!(published.is_empty());
    }
}
