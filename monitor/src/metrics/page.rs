//! The metrics of one scrape, gathered and then encoded.

use std::fmt;

use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, MetricEncoder, NoLabelSet, prometheus_text};
use prometheus_client::metrics::MetricType;
use prometheus_client::registry::Registry;
use stream::Histogram;

#[derive(Debug, Default)]
pub struct Page {
    families: Vec<Family>,
}

/// The series that share a name.
#[derive(Debug)]
pub struct Family {
    name: String,
    help: &'static str,
    kind: MetricType,
    series: Vec<(Vec<(&'static str, String)>, Value)>,
}

#[derive(Debug)]
enum Value {
    Number(f64),
    Times(Histogram),
}

impl Page {
    pub const CONTENT_TYPE: &str = prometheus_text::CONTENT_TYPE;

    pub fn gauge(&mut self, name: impl Into<String>, help: &'static str) -> &mut Family {
        self.family(name.into(), help, MetricType::Gauge)
    }

    /// `_total` is added to the name.
    pub fn counter(&mut self, name: impl Into<String>, help: &'static str) -> &mut Family {
        self.family(name.into(), help, MetricType::Counter)
    }

    pub fn histogram(&mut self, name: impl Into<String>, help: &'static str) -> &mut Family {
        self.family(name.into(), help, MetricType::Histogram)
    }

    fn family(&mut self, name: String, help: &'static str, kind: MetricType) -> &mut Family {
        self.families.push_mut(Family { name, help, kind, series: Vec::new() })
    }

    pub fn into_text(self) -> String {
        let (mut registry, mut text) = (Registry::default(), String::new());
        registry.register_collector(Box::new(self));
        prometheus_text::encode(&mut text, &registry).expect("a String grows");
        text
    }
}

impl Family {
    /// A label's values must be few: names from the catalogue, or our own words.
    pub fn set(&mut self, labels: &[(&'static str, &str)], value: f64) {
        self.push(labels, Value::Number(value));
    }

    pub fn set_times(&mut self, labels: &[(&'static str, &str)], times: &Histogram) {
        self.push(labels, Value::Times(times.clone()));
    }

    fn push(&mut self, labels: &[(&'static str, &str)], value: Value) {
        self.series.push((labels.iter().map(|&(key, it)| (key, it.into())).collect(), value));
    }

    fn encode(&self, value: &Value, encoder: &mut MetricEncoder) -> fmt::Result {
        match (value, self.kind) {
            (Value::Number(number), MetricType::Counter) => {
                encoder.encode_counter::<NoLabelSet, _, f64>(number, None)
            }
            (Value::Number(number), _) => encoder.encode_gauge(number),
            (Value::Times(times), _) => {
                let (sum, buckets) = (times.sum_seconds(), Vec::from_iter(times.buckets()));
                encoder.encode_histogram::<NoLabelSet>(sum, times.count(), &buckets, None)
            }
        }
    }
}

impl Collector for Page {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        for family in self.families.iter().filter(|family| !family.series.is_empty()) {
            let mut encoder =
                encoder.encode_descriptor(&family.name, family.help, None, family.kind)?;
            for (labels, value) in &family.series {
                match labels.is_empty() {
                    true => family.encode(value, &mut encoder)?,
                    false => family.encode(value, &mut encoder.encode_family(labels)?)?,
                }
            }
        }
        Ok(())
    }
}
