//! Books of prices, from their publishing to the choice of a supplier.

use cluster::Site;
use cluster::books::{Source, Store};
use money::{Amount, Money};
use prices::{Account, Destination, Row};
use serde_json::Value;
use smpp::receipt::State;
use stream::Timestamp;

use crate::harness::{Carrier, Engine, single, start, until};

on_both_engines!(a_book_steers_messages_from_the_start_until_it_is_rolled_back);

fn a_book_steers_messages_from_the_start_until_it_is_rolled_back(engine: Engine) {
    let hub = Carrier::start();
    let (carrier, mut gateway) = start(
        engine,
        &format!(
            "customers.acme = {{ currency = 'EUR', prices = {{ '*' = 6 }} }}
             suppliers.carrier.currency = 'EUR'
             suppliers.hub = {{ address = '{}', system_id = 'sluice', password = 'pw' }}
             routes = [{{ suppliers = ['carrier', 'hub'], least_cost = true, refuse_loss = true }}]",
            hub.local_addr()
        ),
    );
    let config = catalogue::Config::load(gateway.dir().join("smsluice.toml")).unwrap();
    let mut store = Store::open(&Site::to_write(&config).unwrap()).unwrap();
    let mut publish = |supplier: &str, cost: u8| {
        let amount = Amount::from_nanos(i128::from(cost) * 1_000_000_000);
        let price = Money { amount, currency: "EUR".parse().unwrap() };
        let row = Row { destination: Destination::ANY, price, from: None };
        let source = Source { name: "rates.csv".into(), digest: vec![cost], dated: Timestamp(1) };
        store.publish(&Account::supplier(supplier), &[row], &source, None).unwrap();
    };
    // More than are kept, so that the first are removed.
    [1, 2, 3, 4, 5, 9, 6].into_iter().for_each(|cost| publish("hub", cost));
    publish("carrier", 7);
    let await_costs = |gateway: &crate::harness::Gateway, costs: [&str; 2]| {
        until("the books", || {
            let quotes = gateway.command(&["price", "+447700900123", "--json"]).success();
            let quotes: Value = serde_json::from_str(&quotes).unwrap();
            (0..2).all(|at| quotes["suppliers"][at]["amount"] == costs[at]).then_some(())
        });
    };
    await_costs(&gateway, ["7", "6"]);
    let shown = gateway.command(&["price", "447700900123", "--supplier", "hub"]).success();
    let tables = "CUSTOMER  PRICE  FROM\nacme      6 EUR  catalogue\n\n\
                  SUPPLIER  COST   FROM\nhub       6 EUR  book\n";
    assert!(shown.ends_with(tables), "{shown}");

    gateway.stop();
    gateway.run();
    let acme = gateway.transceiver();
    acme.expect_delivered(&[acme.submit(&single("Pays"))]);
    store.roll_back(&Account::supplier("hub"), None).unwrap();
    await_costs(&gateway, ["7", "9"]);
    acme.expect_failed(&[acme.submit(&single("Loses"))], State::Rejected, "031");
    assert_eq!((hub.texts(), carrier.texts()), (vec!["Pays".into()], vec![]));
}
