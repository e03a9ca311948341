//! The business configuration, and the handle through which stages see its current version.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use arc_swap::{ArcSwap, Guard};
use foldhash::HashMap;
use tokio::sync::watch;

use crate::error::Result;
use crate::reader::Table;
use crate::value::{DAY, MINUTE, duration_up_to};
use crate::{Config, Customer, Route, Routing, Supplier, schema};

/// Two catalogues are equal when they say the same, however their files were laid out.
#[derive(Clone, Debug, PartialEq)]
pub struct Catalogue {
    /// How long the parts of a long message wait for the rest.
    pub assembly_timeout: Duration,
    pub alert_webhook: Option<Arc<crate::AlertWebhook>>,
    customers: BTreeMap<String, Arc<Customer>>,
    suppliers: BTreeMap<String, Arc<Supplier>>,
    exports: Arc<[crate::Export]>,
    bearers: HashMap<crate::TokenHash, Arc<Customer>>,
    routing: Arc<Routing>,
    /// The suppliers that only earlier versions have, as they last were.
    removed: BTreeMap<String, Arc<Supplier>>,
    version: u64,
    is_superseded: bool,
}

impl Catalogue {
    /// The catalogue of a configuration file, without its warnings.
    pub fn parse(text: &str) -> Result<Self> {
        Ok(Config::parse(text, "smsluice.toml")?.catalogue)
    }

    /// 0 for one that comes straight from a file.
    pub fn version(&self) -> u64 {
        self.version
    }

    /// Whether there is a later version, which this node cannot read.
    pub fn is_superseded(&self) -> bool {
        self.is_superseded
    }

    pub fn superseded(&self) -> Self {
        Self { is_superseded: true, ..self.clone() }
    }

    /// Whether a supplier is known to be gone. A name that no version has had so far may come from
    /// one that this node is yet to see.
    pub fn has_removed(&self, supplier: &str) -> bool {
        match self.version {
            0 => !self.suppliers.contains_key(supplier),
            _ => self.removed.contains_key(supplier),
        }
    }

    /// A supplier's settings, or its last ones if it is removed, for the messages that it still has.
    pub fn last_known(&self, supplier: &str) -> Option<&Supplier> {
        self.suppliers.get(supplier).or_else(|| self.removed.get(supplier)).map(Arc::as_ref)
    }

    /// Remembers the suppliers that `earlier` has and this has not.
    pub fn after(mut self, earlier: &Self) -> Self {
        let all = earlier.removed.iter().chain(&earlier.suppliers);
        let gone = all.filter(|(name, _)| !self.suppliers.contains_key(*name));
        self.removed.extend(gone.map(|(name, supplier)| (name.clone(), supplier.clone())));
        for name in self.removed.keys() {
            Arc::make_mut(&mut self.routing).keep_costs(name, &earlier.routing);
        }
        self
    }

    pub fn customer(&self, name: &str) -> Option<&Arc<Customer>> {
        self.customers.get(name)
    }

    /// The customer that has this token.
    pub fn bearer_of(&self, token: &str) -> Option<&Arc<Customer>> {
        self.bearers.get(&crate::TokenHash::of(token))
    }

    pub fn supplier(&self, name: &str) -> Option<&Arc<Supplier>> {
        self.suppliers.get(name)
    }

    /// In order of name.
    pub fn customers(&self) -> impl ExactSizeIterator<Item = &Arc<Customer>> {
        self.customers.values()
    }

    /// In order of name.
    pub fn suppliers(&self) -> impl ExactSizeIterator<Item = &Arc<Supplier>> {
        self.suppliers.values()
    }

    /// In order of name.
    pub fn exports(&self) -> &[crate::Export] {
        &self.exports
    }

    pub fn export(&self, name: &str) -> Option<&crate::Export> {
        self.exports.iter().find(|export| export.name == name)
    }

    /// In the file's order.
    pub fn routes(&self) -> &[Route] {
        self.routing.routes()
    }

    pub fn routing(&self) -> &Routing {
        &self.routing
    }

    pub(crate) fn numbered(self, version: u64) -> Self {
        Self { version, ..self }
    }

    pub(crate) fn read(file: &Table) -> Result<Self> {
        let assembly = file.table("assembly", &schema::ASSEMBLY)?;
        let mut catalogue = Self {
            assembly_timeout: assembly
                .optional("timeout", duration_up_to(DAY))?
                .unwrap_or(10 * MINUTE),
            alert_webhook: crate::AlertWebhook::read(file)?.map(Arc::new),
            customers: BTreeMap::new(),
            suppliers: BTreeMap::new(),
            exports: Arc::default(),
            bearers: HashMap::default(),
            routing: Arc::default(),
            removed: BTreeMap::new(),
            version: 0,
            is_superseded: false,
        };
        for (name, table) in file.named_tables("customers", &schema::CUSTOMER)? {
            catalogue.add_customer(name, &table)?;
        }
        for (name, table) in file.named_tables("suppliers", &schema::SUPPLIER)? {
            catalogue.add_supplier(name, &table)?;
        }
        catalogue.exports = crate::Export::read_all(file, &catalogue)?.into();
        catalogue.routing = Arc::new(Routing::read(file, &catalogue)?);
        Ok(catalogue)
    }

    fn add_customer(&mut self, name: &str, table: &Table) -> Result<()> {
        let customer = Arc::new(Customer::read(name, table)?);
        for token in &customer.tokens {
            if let Some(rival) = self.bearers.insert(*token, customer.clone()) {
                let fault = format!("one already belongs to customer {}; remove it", rival.name);
                return Err(table.place_of("tokens").error(fault));
            }
        }
        self.customers.insert(name.to_owned(), customer);
        Ok(())
    }

    fn add_supplier(&mut self, name: &str, table: &Table) -> Result<()> {
        // Their topics would share a folder on a file system that ignores case.
        if let Some(twin) = self.suppliers.keys().find(|other| other.eq_ignore_ascii_case(name)) {
            return Err(table.place.error(format!("differs from {twin} only by case; rename one")));
        }
        self.suppliers.insert(name.to_owned(), Arc::new(Supplier::read(name, table)?));
        Ok(())
    }
}

/// The catalogue in force. Clones share it, and reading takes no lock.
#[derive(Clone, Debug)]
pub struct Current(Arc<ArcSwap<Catalogue>>, watch::Sender<()>);

impl Current {
    pub fn new(catalogue: Catalogue) -> Self {
        Self(Arc::new(ArcSwap::from_pointee(catalogue)), watch::Sender::default())
    }

    /// One consistent version. Hold it for a step of work, and clone the `Arc` to keep it longer.
    pub fn load(&self) -> Guard<Arc<Catalogue>> {
        self.0.load()
    }

    pub fn replace(&self, catalogue: Catalogue) {
        self.0.store(Arc::new(catalogue));
        self.1.send_replace(());
    }

    /// Announces each later version.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.1.subscribe()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{CARRIER, refusal, warnings};

    fn customer(name: &str, numbers: &str) -> String {
        format!("[customers.{name}]\npassword = 'pw'\nnumbers = [{numbers}]\n")
    }

    #[test]
    fn an_exact_number_beats_a_prefix_and_the_longest_prefix_wins() {
        let text = customer("wide", "'44*'")
            + &customer("narrow", "'+447700900123*'")
            + &customer("exact", "'447700900123', 70123");
        let catalogue = Catalogue::parse(&text).unwrap();
        let owner =
            |number: &str| catalogue.routing().reply(number.as_bytes(), Default::default).customer;

        assert_eq!(owner("+447700900123"), Some("exact"));
        assert_eq!(owner("004477009001234"), Some("narrow"));
        assert_eq!(owner("447700900999"), Some("wide"));
        assert_eq!(owner("70123"), Some("exact"));
        assert_eq!(owner("701234"), None);
    }

    #[test]
    fn two_customers_cannot_claim_the_same_number() {
        assert_eq!(
            refusal(&(customer("b", "'+44*'") + &customer("a", "'0044*'"))),
            "smsluice.toml:6: customers.a.numbers: 44* already belongs to customer b; \
             remove it from one of them"
        );
        assert!(refusal(&(customer("a", "70123") + &customer("b", "'70123'"))).contains("belongs"));
    }

    #[test]
    fn supplier_names_must_differ_by_more_than_case() {
        let text = CARRIER.to_owned() + &CARRIER.replace("carrier", "Carrier");
        assert!(refusal(&text).ends_with("differs from carrier only by case; rename one"));
    }

    #[test]
    fn no_routes_and_an_unused_supplier_earn_warnings() {
        assert_eq!(
            warnings(CARRIER),
            "smsluice.toml: routes: there are none, so nothing can be sent; add [[routes]]\n\
             smsluice.toml:1: suppliers.carrier: no route uses it, so it gets no messages\n"
        );
    }

    #[test]
    fn equality_ignores_layout_and_node_settings_but_not_content() {
        let (a, b) = (customer("a", "'+44*'"), customer("b", ""));
        let parse = |text: String| Catalogue::parse(&text).unwrap();
        let original = parse(format!("{a}{b}"));

        assert_eq!(original, parse(format!("node.data_dir = 'x'\n{b}window = 64\n{a}")));
        assert_ne!(original, parse(format!("{a}{}", b.replace("pw", "new"))));
    }

    #[test]
    fn every_clone_of_a_handle_sees_a_replacement() {
        let current = Current::new(Catalogue::parse("").unwrap());
        let held_by_a_stage = current.clone();
        let before = held_by_a_stage.load();

        current.replace(Catalogue::parse("assembly.timeout = '1m'").unwrap());

        assert_eq!(before.assembly_timeout, 10 * MINUTE);
        assert_eq!(held_by_a_stage.load().assembly_timeout, MINUTE);
    }
}
