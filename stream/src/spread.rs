//! Reaching every task of a hashed topic.

use crate::Topic;
use crate::topic::Shard;

impl<R> Topic<R> {
    /// A key for each task, given how many there are: any of them can say, from
    /// [`Context::partitions`](crate::Context::partitions).
    pub fn key_for_each(&self, partitions: u32) -> Vec<[u8; 4]> {
        assert!(!self.spec.per_key, "the tasks of a per-key topic have names");
        let mut keys = std::collections::BTreeMap::<Shard, _>::new();
        for key in (0..u32::MAX).map(u32::to_be_bytes) {
            if keys.len() >= partitions as usize {
                break;
            }
            keys.entry(self.target(&key).task(partitions).shard).or_insert(key);
        }
        keys.into_values().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_partition_gets_one_key() {
        let topic = Topic::<()>::hashed("any");
        for partitions in [1, 2, 12, 256] {
            let keys = topic.key_for_each(partitions);
            let shards = keys.iter().map(|key| topic.target(key).task(partitions).shard);
            assert!(shards.eq((0..partitions).map(Shard::Partition)));
        }
    }
}
