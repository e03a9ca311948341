//! Three nodes with every role, under the load of six flows.

use std::collections::BTreeSet;
use std::fs;

use simulator::bench::Report;

use super::books::Books;
use super::flow::Flow;
use crate::harness::{Config, Engine, Gateway, assert_every_message_ended_once, until};

pub const NODES: usize = 3;
const FLOWS: usize = 6;

pub struct Cluster {
    pub nodes: Vec<Gateway>,
    pub flows: Vec<Flow>,
    books: Books,
}

impl Cluster {
    /// `extra` gives each node's own keys.
    #[track_caller]
    pub fn start(engine: Engine, extra: impl Fn(usize) -> String) -> Self {
        let cluster = Self::idle(engine, extra);
        for flow in &cluster.flows {
            flow.connect(cluster.nodes.iter().map(Gateway::address));
        }
        cluster.await_calm();
        cluster
    }

    /// As `start`, but no customer has connected yet.
    #[track_caller]
    pub fn idle(engine: Engine, extra: impl Fn(usize) -> String) -> Self {
        let flows = Vec::from_iter((0..FLOWS).map(Flow::listen));
        let books = Books::new(flows.iter().map(|flow| flow.name.clone()).collect());
        let config = Config::new(engine, flows[0].supplier_address())
            .without("suppliers")
            .with(&String::from_iter(flows.iter().map(Flow::config)))
            .with(&books.config());
        let start = |node| Gateway::start(config.clone().with(&extra(node)));
        let cluster = Self { nodes: (0..NODES).map(start).collect(), flows, books };
        cluster.books.top_up(&cluster.nodes[0]);
        cluster
    }

    /// Waits until every flow has worked off what it had begun.
    #[track_caller]
    pub fn await_traffic(&self) {
        let marks = Vec::from_iter(self.flows.iter().map(Flow::progress));
        for (flow, mark) in self.flows.iter().zip(marks) {
            flow.await_progress_past(mark);
        }
    }

    /// Waits until each node has its share of the links, and traffic flows on all of them.
    #[track_caller]
    pub fn await_calm(&self) {
        let is_even = || (0..NODES).all(|node| self.links(node).len() == FLOWS / NODES);
        until("the links to be spread evenly", || is_even().then_some(()));
        self.await_traffic();
    }

    /// The flows to whose supplier a node is connected, by the kernel's word and not the node's.
    pub fn links(&self, node: usize) -> Vec<&Flow> {
        let ports = remote_ports(self.nodes[node].process().pid().as_raw_pid());
        self.flows.iter().filter(|flow| ports.contains(&flow.supplier_address().port())).collect()
    }

    pub fn binds_refused(&self) -> u64 {
        self.flows.iter().map(|flow| flow.totals().binds_refused).sum()
    }

    /// Lets what is under way end, checks the events and the money, and returns each flow's ledger.
    #[track_caller]
    pub fn finish(self) -> Vec<Report> {
        self.flows.iter().for_each(Flow::stop_submitting);
        let reports = Vec::from_iter(self.flows.into_iter().map(Flow::finish));
        reports.iter().for_each(|report| println!("{report}"));
        let messages = reports.iter().map(|report| report.messages).sum();
        assert_every_message_ended_once(&self.nodes[0], messages);
        self.books.assert_agree(&self.nodes[0], &reports);
        reports
    }
}

fn remote_ports(pid: i32) -> BTreeSet<u16> {
    let files = fs::read_dir(format!("/proc/{pid}/fd")).unwrap().flatten();
    let files = BTreeSet::from_iter(files.flat_map(|file| fs::read_link(file.path())));
    let table = fs::read_to_string(format!("/proc/{pid}/net/tcp")).unwrap();
    let own_port = |row: &str| {
        let columns = Vec::from_iter(row.split_whitespace());
        let (remote, inode) = (columns[2], columns[9]);
        let port = u16::from_str_radix(remote.split_once(':')?.1, 16).ok()?;
        files.contains(std::path::Path::new(&format!("socket:[{inode}]"))).then_some(port)
    };
    table.lines().skip(1).filter_map(own_port).collect()
}
