//! Prepaid customers, and what messages earn.

use serde_json::{Value, json};
use smpp::Status;
use smpp::receipt::State;

use crate::api::client::{ACME, Http, tokens};
use crate::harness::{Client, Engine, Gateway, HANDSET, long_text, single, start, until, wait};

on_both_engines!(credit_for_a_thousand_parts_sends_a_thousand_and_the_books_agree);

const NO_CREDIT: Status = Status::SUBMIT_FAILED;

fn prepaid() -> String {
    tokens()
        + "customers.acme.currency = 'EUR'
           customers.acme.credit_limit = 0
           customers.acme.low_balance = 1
           customers.acme.prices = { '+44' = 0.031 }
           suppliers.carrier.currency = 'EUR'
           suppliers.carrier.costs = { '*' = 0.020000001 }"
}

/// What `smsluice balance` prints as JSON.
pub fn balance(gateway: &Gateway, arguments: &[&str]) -> Value {
    let printed = gateway.command(&[&["balance"], arguments, &["--json"]].concat()).success();
    serde_json::from_str(&printed).unwrap()
}

fn top_up(gateway: &Gateway, amount: &str, reference: &str) -> Value {
    balance(gateway, &["top-up", "acme", amount, "--reference", reference])
}

#[track_caller]
fn await_balance(gateway: &Gateway, amount: &str) {
    let is_it = || Http::to(gateway, ACME).get("/v1/balance").json["balance"] == amount;
    until(&format!("a balance of {amount}"), || is_it().then_some(()));
}

/// Submits them all at once, and counts those accepted. The rest must be refused for money.
#[track_caller]
fn accepted_of(client: &Client, count: usize) -> usize {
    let answers = wait("every submit_sm_resp", (**client).submit_all(&vec![single("Hi"); count]));
    let is_clear = |error: &_| matches!(error, simulator::CustomerError::Refused(NO_CREDIT));
    let odd = answers.iter().find(|answer| !answer.as_ref().err().is_none_or(is_clear));
    assert!(odd.is_none(), "{odd:?}");
    answers.iter().filter(|answer| answer.is_ok()).count()
}

fn credit_for_a_thousand_parts_sends_a_thousand_and_the_books_agree(engine: Engine) {
    let (_carrier, gateway) = start(engine, &prepaid());
    let client = gateway.transceiver();
    assert_eq!(top_up(&gateway, "31", "INV-1")["is_repeat"], false);
    assert_eq!(top_up(&gateway, "31.00", "INV-1")["is_repeat"], true);
    let reused = gateway.command(&["balance", "top-up", "acme", "32", "--reference", "INV-1"]);
    assert!(reused.failure().contains("for a top-up of 31 EUR"));
    assert_eq!(accepted_of(&client, 1100), 1000);
    top_up(&gateway, "0.061", "INV-2");
    assert_eq!(accepted_of(&client, 5), 1);

    let totals = || balance(&gateway, &["margins"])["totals"][0].clone();
    let totals = until("all to end", || Some(totals()).filter(|it| it["messages"] == 1001));
    let sums = ["revenue", "cost", "margin"].map(|it| &totals[it]);
    assert_eq!(sums, ["31.031", "20.020001001", "11.010998999"]);
    let row = &balance(&gateway, &["list"])["balances"][0];
    assert_eq!((&row["balance"], &row["is_low"]), (&json!("0.03"), &json!(true)));
    let ended = gateway.events().into_iter().find(|event| event["kind"] == "ended").unwrap();
    assert_eq!([&ended["price"], &ended["cost"]], ["0.031", "0.020000001"]);
}

#[test]
fn a_kill_neither_loses_nor_makes_credit() {
    let (_carrier, mut gateway) = start(Engine::Embedded, &prepaid());
    top_up(&gateway, "3.1", "INV-1");
    assert_eq!(accepted_of(&gateway.transceiver(), 30), 30);
    gateway.kill();
    gateway.run();
    assert_eq!(accepted_of(&gateway.transceiver(), 100), 70);
    await_balance(&gateway, "0");
}

#[test]
fn what_no_supplier_takes_is_refunded_and_a_repeated_key_costs_nothing() {
    let (carrier, gateway) = start(Engine::Embedded, &prepaid());
    let (client, acme) = (gateway.transceiver(), Http::to(&gateway, ACME));
    top_up(&gateway, "0.217", "INV-1");
    carrier.adjust(|behaviour| behaviour.refused = 1.0);
    client.expect_receipts(&client.send(&long_text(2)), State::Rejected);
    await_balance(&gateway, "0.217");
    carrier.adjust(|behaviour| behaviour.refused = 0.0);

    let message = |parts| json!({ "to": format!("+{HANDSET}"), "text": long_text(parts) });
    assert_eq!(acme.post("/v1/estimates", &message(3)).json["price"], "0.093");
    let keyed = || acme.with("Idempotency-Key: 1").post("/v1/messages", &message(3)).status;
    assert_eq!([keyed(), keyed(), keyed()], [202; 3]);
    let batch = acme.post("/v1/batches", &json!({ "messages": [message(2), message(3)] }));
    assert_eq!((batch.status, &batch.json["code"]), (402, &json!("no_credit")));
    acme.send(&message(4));
    assert_eq!(keyed(), 202, "a repeat needs no credit");
    await_balance(&gateway, "0");
    let abroad = acme.post("/v1/messages", &json!({ "to": "+33612345678", "text": "Hi" }));
    assert_eq!((abroad.problem(), &abroad.json["code"]), ((422, "to"), &json!("no_price")));

    let legacy =
        |path: &str, more: &str| acme.get(&format!("{path}?username=acme&password=s3cret{more}"));
    let to = format!("&from=Acme&to={HANDSET}");
    assert_eq!(legacy("/balance", "").json, json!({ "balance": 0.0, "sms_count": "ND" }));
    assert_eq!(legacy("/rate", &to).json, json!({ "unit_rate": 0.031, "submit_sm_count": 1 }));
    assert_eq!(legacy("/send", &format!("{to}&content=Hi")).status, 403);
    assert_eq!(legacy("/cgi-bin/sendsms", &format!("{to}&text=Hi")).status, 403);
}
