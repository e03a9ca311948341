//! A shelf as a compacted topic with one partition, where names are keys.

use std::time::{Duration, Instant};

use bytes::Bytes;
use rdkafka::Offset;
use rdkafka::consumer::Consumer;

use super::{Cluster, Polled, STEP, TIMEOUT, Topic, client};
use crate::Result;
use crate::board::{Keep, Reader, Shelf};
use crate::error::During;

/// A shelf may never be made, and each look for it asks a broker.
const ABSENT_PAUSE: Duration = Duration::from_millis(600);

/// Does not wait for a broker. `replication` is as for a board.
pub fn shelf(cluster: &Cluster, replication: Option<u32>, name: &str) -> Result<Box<dyn Shelf>> {
    Ok(Box::new(Topic::open(cluster, replication, name, Keep::All, true)?))
}

fn tell(each: Reader, Polled { key, record }: Polled) {
    each(&String::from_utf8_lossy(&key), record);
}

impl Shelf for Topic {
    fn put(&mut self, records: &[(String, Vec<u8>)]) -> Result<Vec<u64>> {
        let sent = records.iter().map(|(name, record)| self.send(Some(name), Some(record)));
        sent.map(|offset| Ok(offset? as u64)).collect()
    }

    fn get(&mut self, name: &str, position: u64) -> Result<Option<Bytes>> {
        if !self.attach()? {
            return Ok(None);
        }
        let wanted = position as i64;
        if self.next != Some(wanted) {
            let start = client::position(&self.topic, 0, Offset::Offset(wanted))?;
            self.reader().assign(&start).during(&self.topic)?;
            self.next = Some(wanted);
        }
        let deadline = Instant::now() + TIMEOUT;
        while Instant::now() < deadline {
            // If it was compacted away, a later one comes in its place.
            if let Some(Polled { key, record }) = self.poll(STEP)? {
                return Ok(record.filter(|_| key == name.as_bytes()));
            }
        }
        Err("no broker answers").during(format_args!("reading {}", self.topic))
    }

    fn remove(&mut self, names: &[String]) -> Result<()> {
        names.iter().try_for_each(|name| self.send(Some(name), None).map(drop))
    }

    fn catch_up(&mut self, each: Reader) -> Result<()> {
        self.read_to_end(&mut |polled| tell(each, polled))
    }

    fn follow(&mut self, mut wait: Duration, each: Reader) -> Result<()> {
        if self.next.is_none() {
            wait = wait.max(ABSENT_PAUSE);
        }
        while let Some(polled) = self.wait_for(std::mem::take(&mut wait))? {
            tell(each, polled);
        }
        Ok(())
    }
}
