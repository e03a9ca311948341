//! Who may bind, and what a customer is refused.

use catalogue::Denial;
use smpp::CloseReason;
use view::Load;

use super::*;
use crate::accounts::ROLL_CALL;

const OK: Status = Status::OK;
const FULL: Status = Status::QUEUE_FULL;

impl Rig {
    /// Submits parts at once, each as its reference, total and index. Returns their statuses.
    fn offer(&mut self, parts: &[[u8; 3]]) -> Vec<Status> {
        for place in parts {
            let sm = Sm {
                destination: smpp::Address { text: "447700900123".into(), ..Default::default() },
                esm_class: Sm::UDHI,
                short_message: [&[5, 0, 3][..], place, b"x"].concat().into(),
                ..Sm::default()
            };
            self.peer.send(self.now.instant, &sm, ());
        }
        self.wait(STEP);
        self.bind.signal(Signal::Stored(std::mem::take(&mut self.stored)));
        self.wait(STEP);
        Vec::from_iter(self.answers.drain(..).map(|answer| match answer {
            Answer::Refused(status) => status,
            _ => OK,
        }))
    }

    fn offer_each<const N: usize>(&mut self, parts: [[u8; 3]; N]) -> [Status; N] {
        parts.map(|part| self.offer(&[part])[0])
    }

    /// Replaces the connection with one from the same address.
    fn bind_again(&mut self, request: smpp::Bind) {
        self.bind = Bind::new(self.accounts.clone(), peer(), ADDRESS, self.now);
        self.peer = Session::client(SessionConfig::default(), request, self.now.instant);
    }
}

const SINGLE: [u8; 3] = [0, 1, 1];

#[test]
fn without_word_of_its_credit_a_customer_waits_and_is_told_to_try_later() {
    let mut rig = Rig::new("currency = 'EUR'\ncredit_limit = 0\nprices = { '+44' = 0.03 }");
    assert_eq!(rig.offer(&[SINGLE; 3]), []);
    rig.wait(3 * SECOND);
    assert_eq!(rig.offer(&[]), [FULL; 3]);
    assert_eq!(rig.driver.take(&PARTS), []);
}

#[test]
fn only_a_limit_and_a_price_together_need_credit_and_a_missing_price_is_refused() {
    for (keys, status) in [
        ("prices = { '+44' = 0.03 }", OK),
        ("credit_limit = 0", Status::INVALID_DESTINATION),
        ("credit_limit = 0\nprices = { '+44' = 0 }", OK),
        ("prices = { '+33' = 0.03 }", Status::INVALID_DESTINATION),
    ] {
        assert_eq!(Rig::new(&format!("currency = 'EUR'\n{keys}")).offer(&[SINGLE]), [status]);
    }
}

#[test]
fn a_windows_burst_is_taken_even_at_a_low_rate() {
    let mut rig = Rig::new("rate = 1");
    assert_eq!(rig.offer(&[SINGLE; 10]), [OK; 10]);
    assert_eq!(rig.offer(&[SINGLE]), [Status::THROTTLED]);
    rig.wait(SECOND);
    assert_eq!(rig.offer_each([SINGLE; 2]), [OK, Status::THROTTLED]);
}

#[test]
fn a_throttled_second_part_can_be_sent_again_to_the_group_that_the_first_opened() {
    let mut rig = Rig::new("rate = 1");
    rig.offer(&[SINGLE; 9]);
    assert_eq!(rig.offer_each([[7, 2, 1], [7, 2, 2]]), [OK, Status::THROTTLED]);
    rig.wait(SECOND);
    assert_eq!(rig.offer_each([[7, 2, 2]]), [OK]);
    let stored = rig.driver.take(&PARTS);
    let places = stored[9..].iter().map(|part| (part.reference, part.content.index));
    assert_eq!(Vec::from_iter(places), [(7, 1), (7, 2)]);
}

#[test]
fn at_max_open_groups_a_customer_opens_no_more_but_finishes_its_own_and_sends_singles() {
    let mut rig = Rig::new("max_open_groups = 2");
    assert_eq!(rig.offer_each([[1, 2, 1], [2, 2, 2]]), [OK, OK]);
    let mut assembler = rig.accounts.view.loads.meter(Load::OpenGroups);
    assembler.set("acme", 2);
    assert_eq!(rig.offer_each([[3, 2, 1], SINGLE, [1, 2, 2], [2, 2, 1]]), [FULL, OK, OK, OK]);
    // A later part that was sent without waiting must not be left alone.
    assert_eq!(rig.offer_each([[4, 2, 1], [4, 2, 2], [4, 2, 1]]), [FULL, OK, OK]);
    assembler.set("acme", 1);
    assert_eq!(rig.offer_each([[3, 2, 1]]), [OK]);
}

#[test]
fn at_max_backlog_new_messages_wait_but_one_that_has_begun_is_finished() {
    let mut rig = Rig::new("");
    let mut outbox = rig.accounts.view.loads.meter(Load::Backlog);
    outbox.set("acme", 49_999_999);
    assert_eq!(rig.offer_each([SINGLE, [1, 2, 1]]), [OK, OK]);
    outbox.set("acme", 50_000_000);
    assert_eq!(rig.offer_each([SINGLE, [2, 2, 1], [1, 2, 2]]), [FULL, FULL, OK]);
}

#[test]
fn a_refusal_at_max_binds_reaps_the_dead_binds_and_keeps_the_living() {
    for is_alive in [true, false] {
        let mut rig = Rig::new("max_binds = 1");
        let request = smpp::Bind::new(BindKind::Receiver, "acme", "pw");
        let (accounts, now) = (rig.accounts.clone(), rig.now.instant);
        assert_eq!(accounts.admit(&mut peer(), &request, now).err(), Some(Refusal::TooManyBinds));
        if !is_alive {
            rig.peer.abort(CloseReason::PeerClosed);
        }
        rig.wait(ROLL_CALL + SECOND);
        assert_eq!(rig.peer.is_bound() && rig.bind.session.is_bound(), is_alive);
        assert_eq!(accounts.admit(&mut peer(), &request, now).is_ok(), !is_alive);
    }
}

#[test]
fn wrong_passwords_from_its_own_address_delay_a_customer_but_never_lock_it_out() {
    let mut rig = Rig::new("");
    for _ in 0..1000 {
        assert!(rig.accounts.log_in(&peer(), "acme", b"guess", rig.now.instant).is_err());
    }
    let elsewhere = Peer::from(([127, 0, 0, 2], 1));
    assert_eq!(rig.accounts.delay(&elsewhere, "acme", rig.now.instant), Duration::ZERO);
    rig.bind_again(smpp::Bind::new(BindKind::Transceiver, "acme", "pw"));
    rig.wait(2 * SECOND - STEP);
    assert!(!rig.peer.is_bound());
    rig.wait(3 * STEP);
    assert!(rig.peer.is_bound());
}

#[test]
fn a_wrong_address_or_a_lack_of_tls_looks_like_a_wrong_password() {
    let keys = "allowed_addresses = ['10.0.0.0/24', '::1']\ntls = true";
    let accounts = Accounts::new(Current::new(catalogue(keys)));
    let refusal = |address: &str, chain| {
        let mut peer = Peer::from((address.parse::<std::net::IpAddr>().unwrap(), 1));
        peer.chain = chain;
        accounts.log_in(&peer, "acme", b"pw", Now::read().instant).err()
    };
    for allowed in ["10.0.0.7", "::ffff:10.0.0.7", "::1"] {
        assert_eq!(refusal(allowed, Some(vec![])), None);
    }
    assert_eq!(refusal("10.0.1.7", Some(vec![])), Some(Denial::Address.into()));
    assert_eq!(refusal("10.0.0.7", None), Some(Denial::NoTls.into()));
    assert_eq!(Refusal::from(Denial::Address).status(), Refusal::WrongPassword.status());
}

#[test]
fn a_bind_ends_when_its_address_is_no_longer_allowed() {
    let mut rig = Rig::new("");
    for (network, stays) in [("127.0.0.0/8", true), ("10.0.0.0/8", false)] {
        rig.catalogue.replace(catalogue(&format!("allowed_addresses = ['{network}']")));
        rig.wait(SECOND);
        assert_eq!(rig.peer.is_bound(), stays);
    }
}

#[test]
fn a_customer_that_binds_as_3_3_gets_a_short_id_and_its_receipt_under_it() {
    let request = smpp::Bind::new(BindKind::Transceiver, "acme", "pw");
    let mut rig = Rig::binding("", smpp::Bind { interface_version: 0x33, ..request });
    rig.submit();
    rig.bind.signal(Signal::Stored(rig.stored.clone()));
    let handle = rig.driver.take(&PARTS)[0].handle;
    rig.mail(receipts(vec![handle]));
    let message_id = Receipt::parse(&rig.delivered[0].1).unwrap().id;
    assert_eq!(message_id.len(), 8);
    assert_eq!(rig.answers, [Answer::Accepted { message_id }]);
}
