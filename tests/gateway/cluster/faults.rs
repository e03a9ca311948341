//! Each fault: what is done, what must follow at once, and how it is mended.

use std::fs;
use std::time::Duration;

use rustix::process::{Signal, kill_process};
use simulator::bench::Report;

use super::flow::{MAX_UNCONFIRMED, RESPONSE_DELAY, WINDOW};
use super::relay::Relay;
use super::rig::{Cluster, NODES};
use crate::harness::{Brokers, until};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    NodeKilled,
    DiskWiped,
    NodeFrozen,
    NodeCutOff,
    BrokerKilled,
    SupplierDropped,
}

impl Fault {
    pub const ALL: [Self; 6] = [
        Self::NodeKilled,
        Self::DiskWiped,
        Self::NodeFrozen,
        Self::NodeCutOff,
        Self::BrokerKilled,
        Self::SupplierDropped,
    ];

    /// The parts that one supplier may get again, as in docs/guarantees.md.
    pub fn repeats_allowed(self) -> u64 {
        if self == Self::SupplierDropped { WINDOW } else { MAX_UNCONFIRMED }
    }
}

pub struct Site {
    pub cluster: Cluster,
    relays: Vec<Relay>,
    brokers: Brokers,
}

impl Site {
    pub fn start() -> Self {
        let brokers = Brokers::start(3);
        let relays = Vec::from_iter((0..NODES).map(|_| Relay::start(&brokers.addresses())));
        let cluster = Cluster::start(brokers.engine(), |node| {
            format!("kafka.brokers = {:?}\nkafka.replication = 3", relays[node].addresses())
        });
        Self { cluster, relays, brokers }
    }

    /// Strikes the node, broker or supplier of this index. Every flow must resume before the
    /// mend, except behind a frozen node's sockets.
    pub fn suffer(&mut self, fault: Fault, victim: usize) {
        let refused = self.cluster.binds_refused();
        match fault {
            Fault::NodeKilled => self.kill_node(victim),
            Fault::DiskWiped => self.wipe_disk(victim),
            Fault::NodeFrozen => self.freeze(victim),
            Fault::NodeCutOff => self.cut_off(victim),
            Fault::BrokerKilled => self.kill_broker(victim),
            Fault::SupplierDropped => self.drop_mid_window(victim),
        }
        self.cluster.await_calm();
        if fault != Fault::NodeFrozen {
            assert_eq!(self.cluster.binds_refused(), refused, "a supplier saw a second bind");
        }
    }

    fn kill_node(&mut self, node: usize) {
        self.cluster.nodes[node].kill();
        self.cluster.await_traffic();
        self.cluster.nodes[node].run();
    }

    /// It is back at once, under a new id, while the cluster still counts on the old one.
    fn wipe_disk(&mut self, node: usize) {
        let node = &mut self.cluster.nodes[node];
        node.kill();
        fs::remove_dir_all(node.data_dir()).unwrap();
        node.run();
    }

    fn freeze(&self, node: usize) {
        let (links, pid) = (self.cluster.links(node), self.cluster.nodes[node].process().pid());
        let before = Vec::from_iter(links.iter().map(|flow| flow.totals().binds_refused));
        kill_process(pid, Signal::STOP).unwrap();
        // Nobody can close a frozen node's sockets, so its successors are turned away.
        for (flow, before) in links.iter().zip(before) {
            until("another node to try", || (flow.totals().binds_refused > before).then_some(()));
        }
        kill_process(pid, Signal::CONT).unwrap();
    }

    fn cut_off(&self, node: usize) {
        let gateway = &self.cluster.nodes[node];
        self.relays[node].cut();
        until("the node to unbind", || self.cluster.links(node).is_empty().then_some(()));
        gateway.await_status("/readyz", 503);
        self.cluster.await_traffic();
        self.relays[node].mend();
        gateway.await_status("/readyz", 200);
    }

    fn kill_broker(&self, broker: usize) {
        self.brokers.await_replicas();
        self.brokers.kill(broker);
        self.cluster.await_traffic();
        self.brokers.revive(broker);
    }

    fn drop_mid_window(&self, supplier: usize) {
        let flow = &self.cluster.flows[supplier];
        let before = flow.supplier(|smsc| {
            smsc.behaviour().response_delay = Duration::MAX;
            smsc.totals().accepted
        });
        until("unanswered submits", || (flow.totals().accepted > before).then_some(()));
        flow.supplier(|smsc| {
            smsc.drop_binds();
            smsc.behaviour().response_delay = RESPONSE_DELAY;
        });
    }

    /// Ends the load while the brokers still run.
    pub fn finish(self) -> Vec<Report> {
        self.cluster.finish()
    }
}
