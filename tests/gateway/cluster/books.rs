//! The money of a cluster's load: exported records, balances, margins and the load tool's ledger
//! must agree to the last digit.

use std::collections::BTreeMap;
use std::fs;

use money::Amount;
use serde_json::{Value, json};
use simulator::bench::Report;
use tempfile::TempDir;

use crate::balances::balance;
use crate::harness::{Gateway, until};

/// Of one part. No digit is round, so that a part too many or too few shows in all of them.
const PRICE: Amount = Amount::from_nanos(31_415_927);
const COST: Amount = Amount::from_nanos(27_182_819);
const PAID: Amount = Amount::from_nanos(100_000_000_000_001);

type Record = BTreeMap<String, String>;

pub struct Books {
    folder: TempDir,
    /// Each is a customer and its supplier.
    flows: Vec<String>,
}

impl Books {
    pub fn new(flows: Vec<String>) -> Self {
        Self { folder: TempDir::new().unwrap(), flows }
    }

    /// Every other customer is prepaid.
    pub fn config(&self) -> String {
        let keys = |(number, name): (usize, &String)| {
            let limit = format!("customers.{name}.credit_limit = 0");
            format!(
                "customers.{name}.currency = 'EUR'
                 customers.{name}.prices = {{ '*' = '{PRICE}' }}
                 suppliers.{name}.currency = 'EUR'
                 suppliers.{name}.costs = {{ '*' = '{COST}' }}
                 {}\n",
                if number.is_multiple_of(2) { &limit } else { "" }
            )
        };
        let folder = self.folder.path().display();
        format!("exports.bills = {{ folder = '{folder}', interval = '5s' }}\n")
            + &String::from_iter(self.flows.iter().enumerate().map(keys))
    }

    pub fn top_up(&self, node: &Gateway) {
        for name in &self.flows {
            let pay = ["balance", "top-up", name, &PAID.to_string(), "--reference", "opening"];
            until("a top-up", || (node.command(&pay).exit_code() == Some(0)).then_some(()));
        }
    }

    /// Call it once every message has ended.
    #[track_caller]
    pub fn assert_agree(&self, node: &Gateway, reports: &[Report]) {
        let ended = node.events().into_iter().filter(|event| event["kind"] == "ended");
        let bill = |it: &Value, field: &str| it[field].as_str().unwrap_or_default().to_owned();
        let fields = ["message_id", "price", "cost"];
        let mut ended = Vec::from_iter(ended.map(|it| fields.map(|field| bill(&it, field))));
        let are_all = |records: &Vec<Record>| records.len() >= ended.len();
        let records = until("every record to be exported", || Some(self.records()).filter(are_all));
        let mut exported = Vec::from_iter(records.iter().map(|it| fields.map(|f| it[f].clone())));
        ended.sort();
        exported.sort();
        assert!(exported == ended, "the records are not the ended events, each once");

        for (name, report) in self.flows.iter().zip(reports) {
            let own = Vec::from_iter(records.iter().filter(|it| it["customer"] == *name));
            let parts = charged_parts(&own, report);
            let (revenue, cost) = (sum(&own, "price"), sum(&own, "cost"));
            assert_eq!((revenue, cost), (PRICE * parts, COST * parts), "{name}");

            let totals = || balance(node, &["margins", "--customer", name])["totals"].clone();
            let is_whole =
                |totals: &Value| totals[0]["messages"].as_u64() >= Some(own.len() as u64);
            let totals = until("the margins", || Some(totals()).filter(is_whole));
            let found = ["messages", "revenue", "cost", "margin"].map(|it| totals[0][it].clone());
            let [revenue_text, cost, margin] =
                [revenue, cost, revenue - cost].map(|it| it.to_string());
            assert_eq!(json!(found), json!([own.len(), revenue_text, cost, margin]), "{name}");
            let left = &balance(node, &["list", name])["balances"][0]["balance"];
            assert_eq!(*left, (PAID - revenue).to_string(), "{name}");
            println!(
                "{name}: {} records, {parts} parts charged, {} acknowledged, {revenue} EUR, {left} left",
                own.len(),
                report.acknowledged
            );
        }
    }

    /// The files must be numbered from 1 without a gap.
    fn records(&self) -> Vec<Record> {
        let files = fs::read_dir(&self.folder).unwrap();
        let names = files.map(|file| file.unwrap().file_name().into_string().unwrap());
        let mut names = Vec::from_iter(names.filter(|name| !name.starts_with('.')));
        names.sort();
        let mut records = Vec::new();
        for (name, number) in names.iter().zip(1..) {
            assert!(name.starts_with(&format!("bills-{number:08}-")), "{name} is file {number}");
            let text = fs::read_to_string(self.folder.path().join(name)).unwrap();
            let mut lines = text.lines().map(|line| line.split(',').map(String::from));
            let header = lines.next().unwrap();
            records.extend(lines.map(|cells| Record::from_iter(header.clone().zip(cells))));
        }
        records
    }
}

fn sum(records: &[&Record], column: &str) -> Amount {
    let cells = records.iter().map(|it| &it[column]).filter(|cell| !cell.is_empty());
    cells.map(|cell| cell.parse::<Amount>().unwrap()).sum()
}

/// Each message of the load has a number of its own. It is charged again only if its customer sent
/// it again, and then the load tool saw a second copy and a receipt that it had no id for.
#[track_caller]
fn charged_parts(records: &[&Record], report: &Report) -> u32 {
    let (mut first, mut again) = (BTreeMap::new(), 0);
    for record in records.iter().filter(|it| it["price"] != "0") {
        let parts: u64 = record["parts"].parse().unwrap();
        again += first.insert(&record["destination"], parts).unwrap_or(0);
    }
    let (messages, parts) = (first.len() as u64, first.values().sum());
    assert_eq!((messages, parts), (report.messages, report.acknowledged), "{report:#?}");
    let copies = report.resubmitted_copies + report.repeated;
    let strangers = report.resubmitted_receipts + report.receipts_unknown;
    assert!(again <= copies.min(strangers), "{again} parts were charged again: {report:#?}");
    (parts + again) as u32
}
