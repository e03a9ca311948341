//! Which supplier takes a message.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::error::Result;
use crate::prefix::{self, PrefixMap};
use crate::reader::{Table, Value};
use crate::{Lane, Supplier, schema, value};

#[derive(Clone, Debug, PartialEq)]
pub struct Route {
    /// Its place in the file, from 1.
    pub number: usize,
    /// Never empty, and each is in the catalogue. In failover order.
    pub suppliers: Vec<String>,
    pub lane: Option<Lane>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Routes {
    routes: Vec<Route>,
    /// Indexes into `routes`. A prefix that an earlier route covers is left out, so the longest
    /// match is also the first. A route with no conditions has the empty prefix.
    by_prefix: PrefixMap<usize>,
}

type Suppliers = BTreeMap<String, Arc<Supplier>>;

impl Routes {
    pub fn find(&self, normalised_destination: &[u8]) -> Option<&Route> {
        self.by_prefix.longest_match(normalised_destination).map(|&index| &self.routes[index])
    }

    pub fn all(&self) -> &[Route] {
        &self.routes
    }

    pub fn read(value: &Value, suppliers: &Suppliers) -> Result<Self> {
        let items = value.items();
        let items =
            items.ok_or_else(|| value.place.error("each needs a table headed [[routes]]"))?;
        let mut routes = Self::default();
        for item in items {
            routes.add(&item.table(&schema::ROUTE)?, suppliers)?;
        }
        Ok(routes)
    }

    fn add(&mut self, table: &Table, known: &Suppliers) -> Result<()> {
        let suppliers =
            table.required("suppliers", r#"["NAME"]"#, |names| suppliers(names, known))?;
        let prefixes = match table.get("prefixes") {
            Some(list) => value::non_empty_list(list, r#"["+44", "+353"]"#)?
                .into_iter()
                .map(|item| Ok((read_prefix(&item)?, item.place)))
                .collect::<Result<_>>()?,
            None => vec![("", table.place.clone())],
        };

        let (mut open, mut covered) = (Vec::new(), Vec::new());
        for (prefix, place) in prefixes {
            match self.find(prefix.as_bytes()) {
                Some(earlier) => covered.push((prefix, place, earlier.number)),
                None => open.push(prefix),
            }
        }
        let number = self.routes.len() + 1;
        if let Some((prefix, place, earlier)) = covered.first() {
            if open.is_empty() {
                return Err(table.place.error(format!(
                    "route {number} can never match, as the first match wins and route {earlier} \
                     comes first; move it up or remove it"
                )));
            }
            let more = match covered.len() - 1 {
                0 => String::new(),
                more => format!(" (and {more} more)"),
            };
            place.warn(format!(
                "{prefix}{more} never reaches route {number}, as route {earlier} comes first"
            ));
        }

        for prefix in open {
            self.by_prefix.insert(prefix.as_bytes(), self.routes.len());
        }
        self.routes.push(Route { number, suppliers, lane: table.optional("lane", Lane::read)? });
        Ok(())
    }
}

fn read_prefix<'a>(value: &Value<'a>) -> Result<&'a str> {
    prefix::typed(value).and_then(prefix::normalise).ok_or_else(|| {
        value.place.error(
            r#"must be the digits that start a number, like "+44"; to match all, leave the key out"#,
        )
    })
}

fn suppliers(list: &Value, known: &Suppliers) -> Result<Vec<String>> {
    let names = value::non_empty_list(list, r#"["NAME"]"#)?;
    let names = names.iter().map(|name| supplier(name, known)).collect::<Result<Vec<_>>>()?;
    if let Some((at, _)) = names.iter().enumerate().find(|(at, it)| names[..*at].contains(it)) {
        return Err(list.place.error(format!("names {} twice; keep one", names[at])));
    }
    Ok(names)
}

fn supplier(value: &Value, known: &Suppliers) -> Result<String> {
    let name = value::text(value)?;
    if known.contains_key(name) {
        return Ok(name.to_owned());
    }
    let mend = match schema::closest(name, known.keys().map(String::as_str)) {
        Some(closest) => format!("did you mean {closest:?}?"),
        None => format!("add a table headed [suppliers.{name}]"),
    };
    Err(value.place.error(format!("there is no supplier {name:?}; {mend}")))
}

#[cfg(test)]
mod tests {
    use crate::Config;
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
        config.catalogue.route(destination.as_bytes()).map(|route| route.number)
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
        for prefix in ["''", "'+'", "'00'", "'44*'", "'44, 33'", "0x44", "-44"] {
            assert!(
                refusal(&routes(&[prefix])).starts_with("smsluice.toml:6: routes.prefixes: must")
            );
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

    #[test]
    fn lookup_agrees_with_trying_each_route_in_turn() {
        for seed in 0..300 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let mut digits =
                || (0..rng.usize(1..5)).map(|_| rng.char('1'..='3')).collect::<String>();
            // A prefix of its own keeps each route reachable.
            let lists: Vec<_> = (5..9).map(|own| [digits(), digits(), own.to_string()]).collect();
            let config =
                load(&routes(&lists.iter().map(|list| list.join(",")).collect::<Vec<_>>()));

            for _ in 0..30 {
                let number = digits();
                let first =
                    lists.iter().position(|list| list.iter().any(|p| number.starts_with(p)));
                assert_eq!(route_of(&config, &number), first.map(|index| index + 1), "seed {seed}");
            }
        }
    }
}
