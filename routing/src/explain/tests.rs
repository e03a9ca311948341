use view::Standing;

use super::*;

const CATALOGUE: &str = "
customers.acme.password = 'pw'
suppliers.a = { address = 'a:1', system_id = 'us', password = 'pw', currency = 'EUR', costs = { 44 = 0.03 } }
suppliers.b = { address = 'b:1', system_id = 'us', password = 'pw', currency = 'EUR', costs = { 44 = 0.02 } }
suppliers.c = { address = 'c:1', system_id = 'us', password = 'pw' }
routes = [{ suppliers = ['c', 'a', 'b'], least_cost = true, rewrite_number = { 0 = '44' } }]
";

pub(super) const NOW: Timestamp = Timestamp(1000);

pub(super) fn view(text: &str) -> View {
    catalogue::Current::new(Catalogue::parse(text).unwrap()).into()
}

pub(super) fn to(number: &str) -> Question {
    Question { from: "Shop".into(), to: number.into(), ..Question::default() }
}

#[test]
fn it_names_the_suppliers_that_routing_gives_a_real_message() {
    let view = view(CATALOGUE);
    let catalogue = view.catalogue.load();
    for (down, chosen) in [("none", "b"), ("b", "a"), ("a", "c"), ("c", "b")] {
        view.links.set(down, Standing::Down);
        let question = to("07700900123");
        let suppliers = explain(&question, &view, NOW).unwrap().suppliers;
        assert!(suppliers.iter().map(|it| &it.supplier).eq(["b", "a", "c"]));
        assert_eq!(suppliers.iter().find(|it| it.percent == 100.0).unwrap().supplier, chosen);
        assert!(suppliers.iter().all(|it| it.supplier != down || it.standing == "down"));

        let common = Profile::default();
        let origin = origin(&question, &catalogue, &common).unwrap();
        let mut message = take_in(&question, origin).unwrap();
        crate::route(&mut message, &catalogue, &view, NOW).unwrap();
        assert_eq!(message.supplier, chosen);
        assert!(message.fallbacks.iter().eq(["b", "a", "c"].iter().filter(|it| **it != chosen)));
    }
}

#[test]
fn a_text_beyond_255_parts_is_refused() {
    let view = view(CATALOGUE);
    let question = Question { text: "x".repeat(40_000), ..to("447700900123") };
    let failure = explain(&question, &view, NOW).unwrap().failure.unwrap();
    assert_eq!(failure.status.unwrap(), "ESME_RINVMSGLEN");
}

#[test]
fn a_question_needs_a_peer_that_exists() {
    let view = view(&format!("{CATALOGUE}customers.bank.password = 'pw'"));
    let error = |question| explain(&question, &view, NOW).unwrap_err();
    let by = |name: &str| Question { customer: Some(name.into()), ..to("44") };
    assert_eq!(error(to("44")), BadQuestion::NoCustomer);
    assert_eq!(error(by("acne")).to_string(), r#"there is no customer "acne""#);
    assert_eq!(error(Question { mo: true, ..by("acme") }), BadQuestion::WrongPeer);
}

#[test]
fn it_passes_over_suppliers_that_cannot_carry_the_text() {
    let question = Question { text: "你好".into(), ..to("447700900123") };
    let with_narrow = |suppliers: &str| {
        let narrow = "suppliers.d = { address = 'd:1', system_id = 'us', password = 'pw', \
                      profile.alphabets = ['gsm'] }";
        let text = CATALOGUE.replace("['c', 'a', 'b']", suppliers) + narrow;
        explain(&question, &view(&text), NOW).unwrap()
    };
    let suppliers = with_narrow("['d', 'c']").suppliers;
    let shares = suppliers.iter().map(|it| (it.cause.as_deref(), it.percent));
    assert_eq!(Vec::from_iter(shares), [(Some("alphabet"), 0.0), (None, 100.0)]);
    assert_eq!(with_narrow("['d']").failure.unwrap().cause.unwrap(), "alphabet");
}
