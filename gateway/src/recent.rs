//! A map that peers fill, and so one that must forget.

use std::hash::Hash;

use foldhash::HashMap;

/// Keeps at least the last `SIZE` keys that were written, and at most twice as many.
pub struct Recent<K, V, const SIZE: usize> {
    new: HashMap<K, V>,
    old: HashMap<K, V>,
}

impl<K, V, const SIZE: usize> Default for Recent<K, V, SIZE> {
    fn default() -> Self {
        Self { new: HashMap::default(), old: HashMap::default() }
    }
}

impl<K: Hash + Eq, V, const SIZE: usize> Recent<K, V, SIZE> {
    pub fn get(&self, key: &K) -> Option<&V> {
        self.new.get(key).or_else(|| self.old.get(key))
    }

    pub fn insert(&mut self, key: K, value: V) {
        if self.new.len() >= SIZE {
            std::mem::swap(&mut self.new, &mut self.old);
            self.new.clear();
        }
        self.new.insert(key, value);
    }

    pub fn remove(&mut self, key: &K) -> Option<V> {
        let old = self.old.remove(key);
        self.new.remove(key).or(old)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_latest_keys_are_kept_and_the_rest_forgotten() {
        let mut recent = Recent::<u32, (), 10>::default();
        (0..1001).for_each(|key| recent.insert(key, ()));
        assert!((0..1001).filter(|key| recent.get(key).is_some()).eq(990..1001));
    }
}
