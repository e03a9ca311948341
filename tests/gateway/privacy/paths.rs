//! Every way in for a text or a secret. Each step checks that it went the way that it was meant to.

use std::fs;

use rustix::process::{Signal, kill_process};
use serde_json::{Value, json};
use smpp::receipt::State;
use smpp::{BindKind, Sm, Status, Tlv};

use super::marks::*;
use super::{Run, fetch};
use crate::api::client::Http;
use crate::harness::wire::{BIND_TRANSMITTER, SUBMIT_SM, Wire};
use crate::harness::{Client, HANDSET, single, tlv, until};

/// One part, several, and several in UCS-2. Each part starts with the mark, or holds it.
fn texts() -> [String; 3] {
    [TEXT.into(), format!("{TEXT} ").repeat(20), format!("{TEXT} я ").repeat(8)]
}

fn escaped(text: &str) -> String {
    text.bytes().map(|byte| format!("%{byte:02X}")).collect()
}

impl Run {
    pub(super) fn take_every_path(&mut self) {
        let captures = ["acme", "carrier"].map(|it| self.gateway.command(&["capture", it]));
        for capture in &captures {
            until("the capture", || capture.stderr().contains("listening on").then_some(()));
        }
        self.carrier.drop_binds();
        let acme = self.bind("acme", CUSTOMER).unwrap();
        self.submit_by_smpp(&acme);
        self.deliver(&acme);
        self.submit_by_json();
        self.submit_as_to_kannel_and_jasmin();
        self.operate();
        self.log_in_wrongly();
        for failure in ["supplier former", "it answered 500", &self.closed.address.to_string()] {
            self.await_log(failure);
        }
        for capture in &captures {
            capture.line_with("submit_sm");
            self.saw("smsluice capture", capture.stdout());
        }
    }

    /// It goes on the operator's list after ten seconds.
    pub(super) fn await_unmatched_receipt(&self) {
        let listed = || self.admin().get("/api/receipts/unmatched").json["receipts"][0].is_object();
        until("the unmatched receipt", || listed().then_some(()));
    }

    #[track_caller]
    fn await_log(&self, part: &str) {
        until(part, || self.gateway.process().stderr().contains(part).then_some(()));
    }

    fn bind(&self, system_id: &str, password: &str) -> Result<Client, Status> {
        Client::bind(self.gateway.address(), BindKind::Transceiver, system_id, password)
    }

    fn submit_by_smpp(&self, acme: &Client) {
        for text in texts() {
            acme.expect_delivered(&acme.send(&text));
        }
        let tlvs = [Tlv::MESSAGE_PAYLOAD, 0x1400].map(|tag| tlv(tag, TEXT.as_bytes())).into();
        for sm in [Sm { tlvs, ..single("") }, Sm { data_coding: 4, ..single(TEXT) }] {
            acme.expect_delivered(&[acme.submit(&sm)]);
        }
        self.carrier.script([Status::INVALID_DESTINATION]);
        acme.expect_receipts(&acme.send(TEXT), State::Rejected);

        acme.try_submit(&acme.compose("Acme", "nobody", TEXT).unwrap()[0]).unwrap_err();
        // The text's first letter is read as the length of a header.
        acme.try_submit(&Sm { esm_class: Sm::UDHI, ..single(TEXT) }).ok();
        let mut wire = Wire::connect(self.gateway.address());
        let login = format!("acme\0{CUSTOMER}\0\0\x34\0\0\0");
        assert_eq!(wire.ask(BIND_TRANSMITTER, login.as_bytes()), Status::OK);
        let cut_short = format!("\0\x05\0Acme\0\x01\x01{HANDSET}\0\0\0\0\0\0\0\0\0\0\x7f{TEXT}");
        for (command, body) in [(SUBMIT_SM, &*cut_short), (SUBMIT_SM, TEXT), (0x7777, TEXT)] {
            wire.write(command, 2, body.as_bytes());
            assert_ne!(wire.read().status, Status::OK);
        }
    }

    /// What a supplier sends.
    fn deliver(&self, acme: &Client) {
        let receipt = |text: String| {
            let sm = Sm { esm_class: 0x04, short_message: text.into(), ..Sm::default() };
            self.carrier.deliver(sm).unwrap();
        };
        let echo = |id: &str| format!("id:{id} stat:UNDELIV err:001 text:{TEXT}");
        self.carrier.hold_receipts();
        let before = self.carrier.totals().accepted;
        let id = acme.submit(&single(TEXT));
        self.carrier.until("the part", |totals| totals.accepted > before);
        let theirs = self.carrier.submits().pop().unwrap().outcome.unwrap().to_string();
        // It has no error code, and the text looks like one.
        receipt(format!("id:{theirs} stat:UNDELIV text:{TEXT} err:{TEXT}"));
        acme.expect_receipts(&[id], State::Undeliverable);
        self.carrier.release();
        // A repeat, one for no message, and one that is nothing but the text.
        [echo(&theirs), echo("0badc0de"), TEXT.into()].into_iter().for_each(receipt);

        for text in texts() {
            // For a bind, for a webhook that has the text in its URL, and for nobody.
            for number in ["70123", "70124", "70125"] {
                self.carrier.send_mo(HANDSET, number, &text).unwrap();
            }
            acme.text();
        }
        until("the MO's webhook", || self.webhook.next().target.contains(TEXT).then_some(()));
    }

    #[track_caller]
    fn customer_asks(&mut self, token: &str, line: &str, body: &str, is_taken: bool) {
        let (status, reply) = fetch(&Http::to(&self.gateway, token), line, body);
        assert_eq!(status < 300, is_taken, "{line} {body}: {reply}");
        self.note("a reply to the customer", true, reply.as_bytes());
    }

    fn submit_by_json(&mut self) {
        let (send, url) = ("POST /v1/messages", self.webhook.url(&format!("/{OWN_URL}")));
        let message = json!({ "to": HANDSET, "text": TEXT });
        let batch = json!({ "messages": texts().map(|it| json!({ "to": HANDSET, "text": it })) });
        for (line, body, is_taken) in [
            (send, json!({ "to": HANDSET, "text": TEXT, "receipt_url": url }), true),
            ("POST /v1/batches", batch, true),
            ("POST /v1/estimates", message.clone(), true),
            (send, json!({ "to": "nobody", "text": TEXT }), false),
            (send, json!({ "to": "+33612345678", "text": TEXT }), false),
            (send, json!({ "to": HANDSET, "text": [TEXT] }), false),
            (send, json!({ "messages": TEXT }), false),
            (&format!("POST /v1/nothing?text={TEXT}&token={TOKEN}"), message.clone(), false),
        ] {
            self.customer_asks(TOKEN, line, &body.to_string(), is_taken);
        }
        self.customer_asks(TOKEN, send, &format!("{{\"text\": \"{TEXT}"), false);
        let keyed = Http::to(&self.gateway, TOKEN).with("Idempotency-Key: 1");
        assert_eq!(keyed.send(&message), keyed.send(&message));
    }

    fn submit_as_to_kannel_and_jasmin(&mut self) {
        let url = escaped(&self.webhook.url(&format!("/{OWN_URL}")));
        let login = format!("username=acme&password={CUSTOMER}&from=Acme&dlr-url={url}");
        for (path, field, more) in [
            ("/cgi-bin/sendsms", "text", "dlr-mask=31"),
            ("/send", "content", "dlr=yes&dlr-level=3"),
        ] {
            for (text, to) in [(TEXT, HANDSET), (&escaped(&texts()[1]), HANDSET), (TEXT, "nobody")]
            {
                let line = format!("GET {path}?{login}&{more}&to={to}&{field}={text}");
                self.customer_asks("", &line, "", to == HANDSET);
            }
            let fields = format!("{login}&{more}&to={HANDSET}&{field}={TEXT}");
            self.customer_asks("", &format!("POST {path}"), &fields, true);
            self.customer_asks("", &format!("GET {path}?{fields}&coding=x"), "", false);
        }
        let login = format!("username=acme&password={CUSTOMER}");
        self.customer_asks("", &format!("GET /balance?{login}"), "", true);
        self.customer_asks("", &format!("GET /rate?{login}&to={HANDSET}&content={TEXT}"), "", true);
    }

    #[track_caller]
    fn operator_posts(&mut self, path: &str, body: &Value, expected: u16) {
        let (status, reply) = fetch(&self.admin(), &format!("POST {path}"), &body.to_string());
        assert_eq!(status, expected, "{body}: {reply}");
        self.saw(&format!("POST {path}"), reply);
    }

    fn operate(&mut self) {
        for (to, status) in [(HANDSET, 200), ("nobody", 422)] {
            let message = json!({ "customer": "acme", "to": to, "text": TEXT });
            self.operator_posts("/api/test-messages", &message, status);
        }
        self.operator_posts("/api/exports/remote/test", &json!({}), 502);

        let current = self.admin().get("/api/catalogue").json;
        let edit = |keys: &str| {
            let text =
                format!("{}\n[customers.initech]\n{keys}", current["text"].as_str().unwrap());
            json!({ "text": text, "parent": current["version"] })
        };
        let good = format!("password = '{EDITED}'\n");
        let mistakes = [
            format!("pasword = '{EDITED}'"),
            format!("password = '{EDITED}"),
            format!("password = {EDITED}"),
            format!("password = ['{EDITED}']"),
            format!("password = {{ value = '{EDITED}' }}"),
            format!("{good}{good}"),
            format!("{good}tokens = ['{EDITED}']"),
            format!("{good}webhook.secrets = ['whsec_{EDITED}']"),
            format!("{good}webhook.mo_url = 'htp://ann:{EDITED}@localhost/{EDITED}'"),
            format!(
                "{good}[exports.more]\nfolder = 'sftp://ann:{EDITED}@{}/'",
                self.closed.address
            ),
        ];
        for mistake in &mistakes {
            self.operator_posts("/api/catalogue", &edit(mistake), 422);
        }
        for keys in [&mistakes[1], &good] {
            self.operator_posts("/api/catalogue/check", &edit(keys), 200);
        }
        self.operator_posts("/api/catalogue", &edit(&good), 200);
        self.operator_posts("/api/catalogue/rollback", &json!({}), 200);

        let file = self.gateway.dir().join("smsluice.toml");
        let whole = fs::read_to_string(&file).unwrap();
        fs::write(&file, format!("{whole}\n[customers.initech]\n{}", mistakes[1])).unwrap();
        self.command(&["check"]);
        kill_process(self.gateway.process().pid(), Signal::HUP).unwrap();
        self.await_log(&format!("smsluice.toml:{}", whole.lines().count() + 3));
        fs::write(&file, whole).unwrap();
    }

    /// Last, since refusals slow the next login down.
    fn log_in_wrongly(&mut self) {
        assert!(self.bind("acme", WRONG).is_err());
        let mut wire = Wire::connect(self.gateway.address());
        wire.write(BIND_TRANSMITTER, 1, format!("acme\0{WRONG}").as_bytes());
        assert_ne!(wire.read().status, Status::OK);

        self.customer_asks(WRONG, "POST /v1/messages", &json!({ "text": TEXT }).to_string(), false);
        let login = format!("password={WRONG}&to={HANDSET}&from=Acme");
        for line in [
            format!("GET /cgi-bin/sendsms?username=acme&{login}&text={TEXT}"),
            format!("GET /send?username=nobody&{login}&content={TEXT}"),
        ] {
            self.customer_asks("", &line, "", false);
        }
        let stranger = Http::at(self.admin().address, WRONG);
        let (status, reply) = fetch(&stranger, &format!("POST /api/catalogue?token={WRONG}"), "");
        assert_eq!(status, 401);
        self.saw("POST /api/catalogue", reply);
    }
}
