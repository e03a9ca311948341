//! Counts of traffic, alerts and metrics.

mod prometheus;

use std::io::Read;

use serde_json::{Value, json};
use smpp::BindKind;
use smpp::receipt::State;

use crate::api::client::Http;
use crate::harness::{
    Carrier, Config, Engine, Gateway, HANDSET, long_text, start, start_without_supplier, until,
};
use crate::roles::Member;
use crate::webhooks::receiver::Receiver;

on_both_engines!(traffic_is_counted_once_and_outlasts_a_crash);
on_both_engines!(
    ignore = "waits out an alert's grace: run scripts/test-all";
    a_supplier_that_stays_down_is_told_to_the_webhook_until_that_takes_it,
);

fn admin(gateway: &Gateway) -> Http {
    let token = std::fs::read_to_string(gateway.data_dir().join("read-only-token")).unwrap();
    Http::at(gateway.process().listener("admin"), token.trim())
}

fn metrics(admin: &Http) -> String {
    let mut reply = String::new();
    admin.begin("GET", "/metrics").read_to_string(&mut reply).unwrap();
    reply.split_once("\r\n\r\n").unwrap().1.into()
}

#[track_caller]
fn await_metrics(gateway: &Gateway, lines: &[&str]) {
    for line in lines {
        until(line, || metrics(&admin(gateway)).lines().any(|it| it == *line).then_some(()));
    }
}

#[track_caller]
fn json_of(gateway: &Gateway, arguments: &[&str]) -> Value {
    serde_json::from_str(&gateway.command(&[arguments, &["--json"]].concat()).success()).unwrap()
}

fn traffic_is_counted_once_and_outlasts_a_crash(engine: Engine) {
    let (carrier, mut gateway) = start(
        engine,
        "[customers.acme]\nnumbers = ['70123']\ncurrency = 'EUR'\nprices = { '+44' = 0.25 }",
    );
    let acme = gateway.transceiver();
    acme.expect_delivered(&acme.send(&long_text(3)));
    carrier.adjust(|behaviour| behaviour.undelivered = 1.0);
    acme.expect_receipts(&acme.send("Hi"), State::Undeliverable);
    carrier.send_mo(HANDSET, "70123", "Hi").unwrap();
    acme.text();
    acme.try_submit(&acme.compose("Acme", "nobody", "Hi").unwrap()[0]).unwrap_err();
    await_metrics(
        &gateway,
        &[
            r#"smsluice_customer_accepted_parts_total{customer="acme"} 4.0"#,
            r#"smsluice_customer_mos_total{customer="acme"} 1.0"#,
            r#"smsluice_supplier_ended_total{supplier="carrier",state="undeliverable"} 1.0"#,
            r#"smsluice_supplier_send_latency_seconds_count{supplier="carrier"} 2"#,
            r#"smsluice_customer_refusals_total{customer="acme",reason="bad_number"} 1.0"#,
            r#"smsluice_customer_binds{customer="acme"} 1.0"#,
            r#"smsluice_supplier_binds{supplier="carrier"} 2.0"#,
        ],
    );
    assert_eq!(gateway.status("/metrics"), 401);
    // An answer leaves only after a commit.
    let before = json_of(&gateway, &["stats"])["total"].take();
    let counts = ["accepted", "sent_parts", "failed", "mos", "delivery_rate"].map(|it| &before[it]);
    assert_eq!(json!(counts), json!([2, 4, 1, 1, 0.5]));

    gateway.kill();
    gateway.run();
    await_metrics(&gateway, &[r#"smsluice_customer_balance{customer="acme",currency="EUR"} -1.0"#]);
    assert_eq!(json_of(&gateway, &["stats", "--supplier", "carrier"])["total"], before);
    let text = gateway.command(&["stats", "--by", "country"]).success();
    for part in ["+44 United Kingdom", "50.0%", "network"] {
        assert!(text.contains(part), "{part} in {text}");
    }
    assert!(gateway.command(&["stats", "--last", "31d"]).failure().contains("1s to 30d"));
    assert!(gateway.command(&["stats", "--customer", "acne"]).failure().contains("no customer"));
    assert_eq!(gateway.command(&["alerts"]).success(), "No alert is raised.\n");
}

fn a_supplier_that_stays_down_is_told_to_the_webhook_until_that_takes_it(engine: Engine) {
    let receiver = Receiver::start();
    receiver.answer(500);
    let keys = format!(
        "alerts.webhook_url = '{}'\nalerts.webhook_secrets = ['whsec_{}']",
        receiver.url("/marked-path"),
        "A".repeat(32)
    );
    let (port, gateway) = start_without_supplier(engine, &keys);
    let first = receiver.next();
    let data = &first.json()["data"];
    assert_eq!([&data["kind"], &data["subject"]], ["supplier_down", "carrier"]);
    assert!(first.json()["text"].as_str().unwrap().contains("no bind"));
    assert!(first.header("webhook-signature").starts_with("v1,"));
    let listing = until("the failure to be listed", || {
        Some(gateway.command(&["alerts"]).success()).filter(|it| it.contains("answered 500"))
    });
    assert!(listing.contains("supplier_down"), "{listing}");
    await_metrics(&gateway, &[r#"smsluice_alert{kind="supplier_down",subject="carrier"} 1.0"#]);

    receiver.answer(200);
    let _carrier = Carrier::on(&port);
    let mut repeats = 0;
    let cleared = loop {
        match receiver.next() {
            post if post.header("webhook-id") == first.header("webhook-id") => repeats += 1,
            post => break post.json(),
        }
    };
    assert_eq!((&cleared["type"], repeats > 0), (&json!("alert.cleared"), true));
    let (listing, log) = (json_of(&gateway, &["alerts"]), gateway.process().stderr());
    assert_eq!(
        (&listing["active"], &listing["history"][1]["state"]),
        (&json!([]), &json!("raised"))
    );
    assert_eq!((log.matches("alert supplier_down").count(), log.contains("marked")), (2, false));
}

#[test]
#[ignore = "needs a Kafka broker: run scripts/test-all"]
fn a_clusters_nodes_agree_on_the_counts_and_their_metrics_add_up() {
    let carrier = Carrier::start();
    let config = Config::new(Engine::shared_kafka(), carrier.local_addr());
    let roles = ["gateway,assembler,connector,receipts,admin,billing", "gateway,admin", "gateway"];
    let nodes = roles.map(|roles| Member::start(&config, roles));
    let token = nodes[0].command(&["admin-token", "--read-only"]).success();
    let admins = nodes.each_ref().map(|it| Http::at(it.process.listener("admin"), token.trim()));
    let sums = |names: [&str; 4]| {
        let pages = admins.each_ref().map(metrics).concat();
        names.map(|name| {
            let values = pages.lines().filter_map(|line| line.strip_prefix(name));
            values.map(|value| value.trim().parse::<f64>().unwrap()).sum::<f64>()
        })
    };
    // Until the tasks are shared out, an aborted commit could be counted twice.
    for admin in &admins[..2] {
        until("a share of the counts", || metrics(admin).contains("_mos_total").then_some(()));
    }
    let binds = nodes.each_ref().map(|node| node.bind(BindKind::Transmitter));
    binds.iter().for_each(|bind| _ = bind.send_many(5));

    let names = [
        r#"smsluice_customer_ended_total{customer="acme",state="delivered"}"#,
        r#"smsluice_customer_binds{customer="acme"}"#,
        r#"smsluice_mailbox_depth{customer="acme"}"#,
        r#"smsluice_supplier_standing{supplier="carrier",standing="up"}"#,
    ];
    until("the sums", || (sums(names) == [15.0, 3.0, 15.0, 1.0]).then_some(()));
    for admin in &admins {
        assert_eq!(admin.get("/api/traffic/breakdown?by=customer").json["rows"][0]["sent"], 15);
    }
}
