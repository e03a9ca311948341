//! Which route matches.

use super::*;
use crate::testing::{CARRIER, load, refusal, warnings};

/// Three lines a route, from line 5.
fn routes(prefix_lists: &[impl AsRef<str>]) -> String {
    prefix_lists.iter().fold(CARRIER.to_owned(), |text, list| {
        let prefixes = match list.as_ref() {
            "" => String::new(),
            list => format!("prefixes = [{list}]"),
        };
        format!("{text}[[routes]]\n{prefixes}\nsuppliers = ['carrier']\n")
    })
}

fn route_of(config: &Config, destination: &str) -> Option<usize> {
    config.catalogue.routing().first_match(&to(destination)).map(|route| route.number)
}

#[test]
fn the_first_match_wins_and_no_conditions_matches_everything() {
    let config = load(&routes(&["'447'", "'44', '353'", ""]));
    for (destination, route) in
        [("447700900123", 1), ("442079460123", 2), ("353", 2), ("4", 3), ("Shop", 3), ("", 3)]
    {
        assert_eq!(route_of(&config, destination), Some(route), "{destination}");
    }
}

#[test]
fn any_spelling_of_a_prefix_matches_any_spelling_of_a_number() {
    for prefix in ["'44'", "'+44'", "'0044'", "44", "+44"] {
        let config = load(&routes(&[prefix]));
        for destination in ["447700900123", "+447700900123", "00447700900123"] {
            assert_eq!(route_of(&config, destination), Some(1), "{prefix} {destination}");
        }
        assert_eq!(route_of(&config, "07700900123"), None);
    }
}

#[test]
fn a_prefix_that_is_not_digits_is_refused() {
    for prefix in ["''", "'+'", "'00'", "'*'", "'44, 33'", "0x44", "-44"] {
        assert!(refusal(&routes(&[prefix])).starts_with("smsluice.toml:6: routes.prefixes: must"));
    }
}

#[test]
fn a_route_that_can_never_match_is_refused() {
    for lists in [["", ""], ["", "'44'"], ["'44', '33'", "'447', '+33'"]] {
        let refusal = refusal(&routes(&lists));
        assert!(
            refusal.starts_with("smsluice.toml:8: routes: route 2 can never match"),
            "{refusal}"
        );
    }
}

#[test]
fn a_prefix_that_an_earlier_route_takes_earns_a_warning() {
    assert_eq!(
        warnings(&routes(&["'44'", "'447', '33'"])),
        "smsluice.toml:9: routes.prefixes: 447 never reaches route 2, as route 1 comes first\n"
    );
}

#[test]
fn a_route_names_known_suppliers_once_each() {
    for (names, mend) in [
        ("['Carier']", r#"there is no supplier "Carier"; did you mean "carrier"?"#),
        ("['hub']", "add a table headed [suppliers.hub]"),
        ("[]", r#"must list at least one, like ["NAME"]"#),
        ("'carrier'", r#"must be a list, like ["NAME"]"#),
        ("['carrier', 'carrier']", "names carrier twice; keep one"),
    ] {
        let refusal = refusal(&format!("{CARRIER}[[routes]]\nsuppliers = {names}"));
        assert!(refusal.starts_with("smsluice.toml:6: routes.suppliers: "), "{refusal}");
        assert!(refusal.ends_with(mend), "{refusal}");
    }
}

/// A route as lists of entries, which a message can be tried against with no index.
struct Plain([Vec<&'static str>; 6]);

const ENTRIES: [&[&str]; 6] = [
    &["a", "b", "c"],
    &["1", "2", "11", "12", "21", "121"],
    &["AA", "BB"],
    &["111-01", "111-02", "111", "222-01"],
    &["shop", "sh*", "bank", "s*"],
    &["high", "normal", "bulk"],
];

impl Plain {
    fn fails(&self, values: [&str; 6]) -> Vec<Condition> {
        let holds = |condition: Condition, entry: &str| {
            let value = values[condition as usize];
            match (condition, entry.strip_suffix('*')) {
                (Condition::Prefix | Condition::Network, _) => value.starts_with(entry),
                (_, Some(start)) => value.starts_with(start),
                (_, None) => value == entry,
            }
        };
        let fails = |condition: &Condition| {
            let entries = &self.0[*condition as usize];
            !entries.is_empty() && !entries.iter().any(|entry| holds(*condition, entry))
        };
        Condition::ALL.into_iter().filter(fails).collect()
    }

    fn toml(&self) -> String {
        let set = Condition::ALL.iter().zip(&self.0).filter(|(_, entries)| !entries.is_empty());
        let keys =
            String::from_iter(set.map(|(it, entries)| format!("{} = {entries:?}\n", it.key())));
        format!("[[routes]]\nsuppliers = ['carrier']\n{keys}")
    }
}

#[test]
fn the_index_agrees_with_trying_each_route_in_turn() {
    let folder = Folder::with("n.csv", "prefix,mcc,mnc,iso\n1,111,1,AA\n12,111,2,AA\n2,222,1,BB");
    let start = format!(
        "routing.networks.file = 'n.csv'
         customers.a = {{ password = 'pw', service_types = {{ high = 'high', bulk = 'bulk' }} }}
         customers.b = {{ password = 'pw', service_types = {{ high = 'high', bulk = 'bulk' }} }}
         customers.c = {{ password = 'pw', service_types = {{ high = 'high', bulk = 'bulk' }} }}
         {CARRIER}"
    );
    let numbers = [
        ("110", "AA", "111-01"),
        ("130", "AA", "111-01"),
        ("120", "AA", "111-02"),
        ("121", "AA", "111-02"),
        ("210", "BB", "222-01"),
        ("220", "BB", "222-01"),
        ("300", "", ""),
    ];
    let mut messages = Vec::new();
    for (number, country, network) in numbers {
        for (customer, class) in (0..9).map(|n| (ENTRIES[0][n / 3], ENTRIES[5][n % 3])) {
            let senders = ["shop", "shed", "sun", "bank", ""];
            messages.extend(senders.map(|it| [customer, number, country, network, it, class]));
        }
    }

    let mut refused = 0;
    for seed in 0..20 {
        let (mut rng, mut text, mut plain) =
            (fastrand::Rng::with_seed(seed), start.clone(), vec![]);
        for _ in 0..15 {
            let route = Plain(ENTRIES.map(|entries| {
                let count = rng.usize(..5).saturating_sub(2);
                rng.choose_multiple(entries.iter().copied(), count)
            }));
            match folder.load(&(text.clone() + &route.toml())) {
                Ok(_) => {
                    text += &route.toml();
                    plain.push(route);
                }
                Err(error) => {
                    assert!(error.contains("can never match"), "{error}");
                    let is_taken =
                        |it| plain.iter().any(|earlier: &Plain| earlier.fails(it).is_empty());
                    assert!(
                        messages.iter().all(|it| !route.fails(*it).is_empty() || is_taken(*it))
                    );
                    refused += 1;
                }
            }
        }
        let config = folder.load(&text).unwrap();
        let routing = config.catalogue.routing();
        for values @ [customer, number, _, _, sender, class] in messages.iter().copied() {
            let (sender, service_type) = (sender.as_bytes(), class.as_bytes());
            let query = Query { customer, sender, service_type, ..to(number) };
            let misses = plain.iter().map(|route| route.fails(values));
            let misses = Vec::from_iter(misses.take_while(|failed| !failed.is_empty()));
            let expected = (misses.len() < plain.len()).then_some(misses.len() + 1);
            assert_eq!(routing.first_match(&query).map(|it| it.number), expected, "seed {seed}");
            assert!(routing.misses(&query).iter().map(|it| &it.1).eq(&misses), "seed {seed}");
        }
    }
    assert!(refused > 20, "{refused}");
}

#[test]
fn a_route_is_hidden_only_by_one_that_asks_no_more() {
    let file = |first: &str, second: &str| {
        format!(
            "customers = {{ a.password = 'pw', b.password = 'pw' }}
             routes = [{{ name = 'one', refuse = true, {first} }}, {{ suppliers = ['carrier'], {second} }}]
             {CARRIER}"
        )
    };
    let narrow = "customers = ['a'], senders = ['Shop'], prefixes = [447]";
    let wide = "customers = ['a', 'b'], senders = ['sh*']";
    assert!(refusal(&file(wide, narrow)).contains("route 2 can never match"));
    assert_eq!(warnings(&file(narrow, wide)), "");
    assert!(
        warnings(&file("customers = ['a']", wide))
            .ends_with("routes.customers: a never reaches route 2, as route one comes first\n")
    );
}

#[test]
fn a_mistake_in_a_route_is_told_its_mend() {
    for (keys, mend) in [
        ("customers = ['Acne']", r#"there is no customer "Acne"; did you mean "acme"?"#),
        ("customers = []", "to match all, leave the key out"),
        ("countries = ['GB']", r#"add networks = { file = "PATH" } under [routing]"#),
        ("networks = ['23-415']", r#"like "234-15", or an MCC, like "234""#),
        ("classes = ['otp']", r#"must be "high", "normal" or "bulk""#),
        ("senders = ['Café']", r#"the start of one and *, like "Acme*""#),
        ("name = '7'", "with a letter among them"),
        ("refuse = true", "means nothing in a route that refuses; remove it"),
        ("weights = { hub = 1 }", "is not among this route's suppliers"),
        ("weights = { carrier = 0 }", "must give shares, like { carrier = 3 }"),
        ("weights = { carrier = 1 }\nleast_cost = true", "keep one of the two"),
        ("rewrite_number = '44'", r#"like { "0" = "44" }"#),
        ("tlvs = { 1400 = 'x' }", "must be a tag in hex, like 0x1400"),
        ("tlvs = { 0x0424 = 'x' }", "so a route cannot set it"),
        ("tlvs = { 0x1400 = 12 }", r#"or bytes like { hex = "01ff" }"#),
    ] {
        let refusal = refusal(&format!("{ACME}{CARRIER}{ROUTE}{keys}"));
        assert!(refusal.ends_with(mend), "{refusal}");
    }
}
