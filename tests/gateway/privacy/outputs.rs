//! Everything that a node shows or hands over.

use std::fs;

use serde_json::Value;

use super::marks::TEXT;
use super::{Run, fetch};
use crate::events::stored_events;
use crate::harness::{HANDSET, Topics, until};

impl Run {
    /// Ends with the node stopped.
    pub(super) fn read_every_output(&mut self) {
        let ids = self.await_endings();
        self.walk_the_admin_api(&ids);
        let failed = self.admin().get("/api/messages?state=undeliverable").json;
        for command in [
            &["events", "--no-follow"][..],
            &["trace", HANDSET],
            &["trace", failed["messages"][0]["id"].as_str().unwrap()],
            &["status"],
            &["stats"],
            &["alerts"],
            &["audit"],
            &["exports"],
            &["history", "1"],
            &["history", "2"],
            &["queue", "list", "--mailboxes"],
            &["check"],
        ] {
            self.command(command);
        }
        // Again, for what the stages have kept since.
        self.read_topics();
        self.gateway.stop();
        if Topics::of(&self.gateway).is_none() {
            stored_events(&self.gateway).iter().for_each(|record| self.saw("topic events", record));
        }
        self.saw("the log", self.gateway.process().stdout() + &self.gateway.process().stderr());

        // An output that was empty would prove nothing.
        for (place, sign) in [
            ("the log", "debug"),
            ("GET /metrics", "smsluice_customer_accepted_parts_total"),
            ("GET /api/messages/{id}", "stat:undeliv"),
            ("GET /api/audit", "/api/test-messages"),
            ("GET /api/catalogue", "sftp"),
            ("smsluice trace", "stat:undeliv"),
            ("topic events", HANDSET),
        ] {
            let output = self.seen.iter().find(|output| output.place == place).expect(place);
            assert!(output.text.contains(sign), "{place} lacks {sign}: {}", output.text);
        }
    }

    /// Waits until every MT has been exported and can be traced. Returns all messages' ids.
    fn await_endings(&mut self) -> Vec<String> {
        let (events, bills) = until("every MT to be exported", || {
            let files = fs::read_dir(self.bills.path()).unwrap().flatten();
            let bills = String::from_iter(files.flat_map(|file| fs::read_to_string(file.path())));
            let mut events = self.gateway.events();
            events.retain(|event| event["kind"] == "accepted");
            let is_done = |it: &Value| it["direction"] == "mo" || bills.contains(id_of(it));
            events.iter().all(is_done).then_some((events, bills))
        });
        self.saw("the exported files", bills);
        for event in events.iter().filter(|event| event["direction"] == "mt") {
            let trace = || self.admin().get(&format!("/api/messages/{}", id_of(event))).json;
            until("the trace", || (trace()["is_final"] == true).then_some(()));
        }
        events.iter().map(|event| id_of(event).to_owned()).collect()
    }

    /// Asks for every GET of the OpenAPI document, so that a new one is searched too.
    fn walk_the_admin_api(&mut self, ids: &[String]) {
        let samples = |name: &str| match name {
            "id" => ids.iter().map(String::as_str).collect(),
            "q" | "number" => vec![HANDSET, "1"],
            "customer" => vec!["acme", "globex"],
            "supplier" | "name" => vec!["carrier", "former"],
            "side" => vec!["supplier"],
            "which" => vec!["new"],
            "version" => vec!["1", "2", "3"],
            "by" => vec!["customer", "supplier"],
            _ => Vec::new(),
        };
        let admin = self.admin();
        let document = admin.get("/api/openapi.json").json;
        for (path, methods) in document["paths"].as_object().unwrap() {
            let Some(operation) = methods.get("get") else { continue };
            let mut targets = vec![format!("{path}?")];
            for parameter in operation["parameters"].as_array().into_iter().flatten() {
                let name = parameter["name"].as_str().unwrap();
                let with = |target: &String, value: &str| match parameter["in"] == "path" {
                    true => target.replace(&format!("{{{name}}}"), value),
                    false => format!("{target}{name}={value}&"),
                };
                let each = |value| targets.iter().map(move |target| with(target, value));
                let filled = Vec::from_iter(samples(name).into_iter().flat_map(each));
                if parameter["required"] == true {
                    assert!(!filled.is_empty(), "GET {path} needs a sample of {name} here");
                    targets.clear();
                }
                targets.extend(filled);
            }
            let mut statuses = Vec::new();
            for target in targets {
                let (status, reply) = fetch(&admin, &format!("GET {target}"), "");
                self.saw(&format!("GET {path}"), reply);
                statuses.push(status);
            }
            // 404 and 409 are for what this run has none of.
            let was_understood = statuses.iter().any(|status| [200, 404, 409].contains(status));
            assert!(was_understood, "GET {path} needs better samples here: {statuses:?}");
        }
    }

    pub(super) fn read_topics(&mut self) {
        let Some(topics) = Topics::of(&self.gateway) else { return };
        let records = topics.records();
        // So they are read in a form in which a secret would show as well.
        assert!(records.iter().any(|it| String::from_utf8_lossy(&it.value).contains(TEXT)));
        for record in records {
            let (place, is_private) = (format!("topic {}", record.topic), record.topic != "events");
            self.note(&place, is_private, &[record.key, record.value].concat());
        }
    }
}

fn id_of(event: &Value) -> &str {
    event["message_id"].as_str().unwrap()
}
