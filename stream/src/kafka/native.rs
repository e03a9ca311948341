//! The two librdkafka calls that the rdkafka crate does not offer in a usable form.
#![allow(unsafe_code)]

use std::ffi::CString;
use std::time::Duration;

use rdkafka::ClientContext;
use rdkafka::bindings::{rd_kafka_flush, rd_kafka_get_watermark_offsets};
use rdkafka::client::Client;
use rdkafka::error::IsError;

/// Sends a producer's records at once, and says whether all were reported on in time. The crate's
/// own `flush` waits in whole steps of 100 ms.
pub(super) fn flush(producer: &Client<impl ClientContext>, timeout: Duration) -> bool {
    let timeout_ms = timeout.as_millis().try_into().unwrap_or(i32::MAX);
    // SAFETY: the handle lives as long as the borrow, and any thread may use it.
    !unsafe { rd_kafka_flush(producer.native_ptr(), timeout_ms) }.is_error()
}

/// The end of a partition as of the consumer's last fetch, without asking a broker.
pub(super) fn fetched_end(
    consumer: &Client<impl ClientContext>,
    topic: &str,
    partition: i32,
) -> Option<i64> {
    let topic = CString::new(topic).ok()?;
    let (client, mut start, mut end) = (consumer.native_ptr(), 0, 0);
    // SAFETY: as above, and the other pointers are to locals that the call does not keep.
    let error = unsafe {
        rd_kafka_get_watermark_offsets(client, topic.as_ptr(), partition, &mut start, &mut end)
    };
    (!error.is_error() && end >= 0).then_some(end)
}
