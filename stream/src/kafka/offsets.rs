//! Sends input positions to a transaction, from a thread that can be given up on.
//!
//! While the coordinator is unknown, librdkafka ignores this one call's timeout and blocks for good.

use crossbeam_channel::{RecvTimeoutError, Sender};
use rdkafka::TopicPartitionList;
use rdkafka::consumer::ConsumerGroupMetadata;
use rdkafka::error::KafkaResult;
use rdkafka::producer::{Producer, ProducerContext, ThreadedProducer};

use super::client::SLICE;
use super::patience::Patience;
use crate::error::During;
use crate::{Error, Result};

type Call = Box<dyn FnOnce() + Send>;

/// Its thread ends once this is dropped and any call has returned.
pub(super) struct OffsetSender(Sender<Call>);

impl OffsetSender {
    pub fn start() -> Result<Self> {
        let (sender, calls) = crossbeam_channel::bounded::<Call>(1);
        let thread = std::thread::Builder::new().name("offsets".into());
        thread.spawn(move || calls.iter().for_each(|call| call())).during("starting a thread")?;
        Ok(Self(sender))
    }

    /// After the outer error, neither this nor the producer may be used again.
    pub fn send<C: ProducerContext>(
        &self,
        producer: &ThreadedProducer<C>,
        positions: &TopicPartitionList,
        proof: ConsumerGroupMetadata,
        patience: Patience,
    ) -> Result<KafkaResult<()>> {
        let (producer, positions) = (producer.clone(), positions.clone());
        let (answer, answers) = crossbeam_channel::bounded(1);
        let call = move || {
            let sent = producer.send_offsets_to_transaction(&positions, &proof, SLICE);
            drop(producer);
            // Nobody listens to a call that was given up on.
            answer.send(sent).ok();
        };
        let gone = || Error::Interrupted("the thread that sends offsets is gone".into());
        self.0.send(Box::new(call)).map_err(|_| gone())?;
        loop {
            match answers.recv_timeout(SLICE) {
                Ok(sent) => return Ok(sent),
                Err(RecvTimeoutError::Timeout) => patience()?,
                Err(RecvTimeoutError::Disconnected) => return Err(gone()),
            }
        }
    }
}
