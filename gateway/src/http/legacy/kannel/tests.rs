use axum::http::Request;
use proto::events::{Cause, State};
use proto::records::{Callback, Delivery, Ending, Handle};
use smpp::Sm;

use super::*;
use crate::http::Submission;
use crate::http::legacy::testing::{self, NOW, UUID, acme, ending, mo, params, progress, receipt};

fn read(query: &str) -> Result<Vec<Submission>, Reply> {
    submissions::read(&params(&format!("{query}&to=447700900123")), acme(), NOW)
}

fn one(query: &str) -> Submission {
    read(query).unwrap().remove(0)
}

fn content(query: &str) -> (u8, Vec<u8>) {
    let sm = one(query).sm;
    (sm.data_coding, sm.short_message.into())
}

#[test]
fn each_recipient_gets_one_message_and_a_lost_plus_does_no_harm() {
    let sent = read("to=+4477009001+%2B44-7700-9002+4477009001&from=+4477009009").unwrap();
    let addresses = sent.iter().flat_map(|it| [&it.sm.source, &it.sm.destination]);
    let addresses = Vec::from_iter(addresses.map(|it| (it.ton, it.text.clone())));
    let expected = ["4477009009", "4477009001", "4477009009", "4477009002"];
    assert_eq!(addresses, expected.map(|number| (1, number.into())));
}

#[test]
fn a_text_takes_room_for_each_of_its_recipients() {
    let crowd = String::from_iter((1..=1000).map(|number| format!("+{number}")));
    let sent = read(&format!("to={crowd}&text={}", "a".repeat(3000))).unwrap();
    assert!((3_000_000..4_000_000).contains(&submissions::room_for(&sent)));
}

#[test]
fn text_is_read_in_its_charset_and_never_replaced() {
    for (query, data_coding, body) in [
        ("text=%40%E2%82%AC", 0, &b"\x00\x1B\x65"[..]),
        ("text=%D1%8F", 8, b"\x04\x4F"),
        ("text=%A3&charset=ISO-8859-1", 0, b"\x01"),
        ("text=%FF&charset=windows-1251&coding=2", 8, b"\x04\x4F"),
        ("text=a&charset=utf8&coding=2", 8, b"\x00a"),
        ("text=%D8%3D&coding=2", 8, b"\xD8\x3D"),
        ("text=%04%4F&coding=2&charset=UCS-2BE", 8, b"\x04\x4F"),
        ("text=%FF%FE%4F%04&coding=2&charset=UTF-16", 8, b"\x04\x4F"),
        ("text=%FF%00&coding=1&charset=whatever", 4, b"\xFF\x00"),
        ("text=%40&udh=%05%00%03%07%02%01", 4, b"\x05\x00\x03\x07\x02\x01@"),
        ("text=%40&udh=%05%00%03%07%02%01&coding=0", 0, b"\x05\x00\x03\x07\x02\x01\x00"),
        ("text=%C5%9F&udh=%03%24%01%01&coding=0", 0, b"\x03\x24\x01\x01\x1B\x73"),
        ("coding=-1&mclass=", 0, b""),
    ] {
        assert_eq!(content(query), (data_coding, body.into()), "{query}");
    }
}

#[test]
fn class_and_indicator_go_into_the_data_coding() {
    for (query, data_coding) in [
        ("text=a&mclass=0", 0xF0),
        ("text=a&mclass=2&coding=1", 0xF6),
        ("text=%D1%8F&mclass=0", 0x18),
        ("text=a&alt-dcs=1", 0xF1),
        ("text=%D1%8F&alt-dcs=1", 0x08),
        ("text=a&coding=1&compress=1", 0x24),
        ("mwi=0", 0xC8),
        ("text=a&mwi=1", 0xD9),
        ("text=%D1%8F&mwi=2", 0xEA),
        ("mwi=7", 0xC3),
    ] {
        assert_eq!(content(query).0, data_coding, "{query}");
    }
}

#[test]
fn the_other_fields_reach_the_message() {
    let Submission { sm, scheduled_at, valid_until, callback, .. } = one(
        "pid=64&priority=3&rpi=1&binfo=OTP&deferred=2&validity=5&account=shop&smsc=any&unheard=1\
         &meta-data=%3Fsmpp%3Fentity%3Da%2526b%26count%3D258%260x1402%3Dz",
    );
    assert_eq!((sm.protocol_id, sm.priority_flag, sm.esm_class), (64, 3, 0x80));
    assert_eq!((&sm.service_type[..], callback.reference()), (&b"OTP"[..], "shop"));
    assert_eq!(testing::tlvs(&sm), [(0x1400, &b"a&b"[..]), (0x1401, b"\x01\x02"), (0x1402, b"z")]);
    assert_eq!([scheduled_at, valid_until].map(|at| at.unwrap().0 - NOW.0), [120_000, 300_000]);
    assert_eq!(one("udh=%00").sm.esm_class, Sm::UDHI);
    assert_eq!(one("validity=0").valid_until, None);
}

#[test]
fn what_cannot_be_honoured_is_refused_in_kannels_words() {
    for (query, field) in [
        ("udh=%05%00%03", "UDH"),
        ("udh=%00%00", "UDH"),
        ("udh=0500030A0201", "UDH"),
        ("dlr-mask=1&dlr-url=ftp://a.test", "DLR-URL"),
        ("dlr-mask=1&dlr-url=http://%25p.a.test", "DLR-URL"),
        ("dlr-mask=1&dlr-url=http://127.0.0.1/", "DLR-URL"),
        ("dlrmask=67", "DLR-Mask"),
        ("mclass=4", "MClass"),
        ("pid=256", "PID"),
        ("rpi=3", "RPI"),
        ("alt-dcs=2", "Alt-DCS"),
        ("mwi=8", "MWI"),
        ("mwi=0&mclass=0", "MWI"),
        ("mwi=0&coding=1&text=a", "MWI"),
        ("coding=8", "Coding"),
        ("compress=1", "Compress"),
        ("validity=soon", "Validity"),
        ("deferred=-2", "Deferred"),
        ("priority=4", "Priority"),
        ("binfo=sixsix", "BInfo"),
        ("meta-data=?smpp?unnamed%3D1", "Meta-Data"),
        ("meta-data=?smpp?count%3D65536", "Meta-Data"),
        ("meta-data=?smpp?0x0424%3Dtext", "Meta-Data"),
        ("meta-data=?http?entity%3D1", "Meta-Data"),
    ] {
        let Reply { status, text, .. } = read(query).unwrap_err();
        assert_eq!((status.as_u16(), text), (400, &*format!("{field} field misformed, rejected")));
    }
    let crowd = String::from_iter((0..2000).map(|number| format!("+{number}")));
    for (query, expected) in [
        ("to=+", bad("Empty receiver number not allowed, rejected")),
        ("to=4477009001+44x", DENIED),
        ("text=%FF", content::UNREADABLE),
        ("text=a&charset=klingon", content::UNREADABLE),
        ("text=a&coding=2", content::UNREADABLE),
        ("text=%D1%8F&coding=0&udh=%05%00%03%07%02%01", content::UNREADABLE),
        ("account=[a]", bad("Account field misformed or too long, rejected")),
        (&format!("udh={}", "%8C".repeat(141)), bad("UDH field is too long, rejected")),
        (&format!("to={crowd}&text={}", "a".repeat(3000)), TOO_LARGE),
    ] {
        assert_eq!(read(query).unwrap_err(), expected, "{query}");
    }
}

#[test]
fn a_post_brings_headers_and_a_body_or_a_form() {
    let post = |content_type, body: &'static [u8]| {
        let request = Request::post("/?from=Acme").header("Content-Type", content_type);
        let mut request = request.header("X-Kannel-To", "+447700900123");
        if content_type == FORM {
            request = request.header("X-Kannel-UDH", "00");
        }
        let params = gather(&request.body(()).unwrap().into_parts().0, &body.into())?;
        let sm = submissions::read(&params, acme(), NOW)?.remove(0).sm;
        assert_eq!(sm.source.text, "Acme");
        Ok((sm.data_coding, sm.short_message))
    };
    assert_eq!(post("application/octet-stream", b"@+"), Ok((4, "@+".into())));
    assert_eq!(post(FORM, b"text=%40+&coding=0"), Ok((0, "\0\0 ".into())));
    assert_eq!(post("text/plain; charset=\"latin1\"", b"\xA3"), Ok((0, "\x01".into())));
    assert_eq!(post(FORM, b"Hello"), Err(bad("Invalid content-type")));
    assert_eq!(post("text/xml", b"<message/>"), Err(bad("Invalid content-type")));
}

fn targets(template: &str, delivery: &Delivery) -> Vec<String> {
    testing::requests(&Kannel, template, delivery).into_iter().map(|it| it.target).collect()
}

/// The `%d` of each call that a mask brings for these endings, filtered as the receipts stage does.
fn events(mask: u32, endings: &[Ending]) -> Vec<String> {
    let submission = one(&format!("dlr-mask={mask}&dlr-url=http://a.test/%25d"));
    let handle =
        Handle { registered_delivery: receipts(submission.callback.mask()), ..Handle::default() };
    let comes = |ending: &&Ending| match (ending.is_intermediate(), ending.state()) {
        (true, State::Sent) => handle.asks(Handle::SENT_NOTICE),
        (true, _) => handle.asks(Handle::INTERMEDIATE),
        _ => handle.wants(ending),
    };
    let calls = |it: &Ending| targets("%d", &receipt(submission.callback.clone(), it.clone()));
    endings.iter().filter(comes).flat_map(calls).collect()
}

#[test]
fn every_mask_brings_exactly_its_events() {
    let endings = [
        ending(State::Delivered, Cause::None, ""),
        ending(State::Expired, Cause::Network, "7"),
        progress(State::Pending),
        progress(State::Sent),
        ending(State::Expired, Cause::Validity, ""),
        ending(State::Sent, Cause::None, ""),
    ];
    for mask in 0..=63 {
        let asked = [(1, 1), (2, 2), (4, 4), (8, 8), (16, 16 | 2)].into_iter();
        let asked = asked.filter(|(_, bits)| mask & bits != 0).map(|(event, _)| event.to_string());
        assert_eq!(events(mask, &endings), Vec::from_iter(asked), "{mask}");
    }
}

fn dlr(template: &str, ending: Ending) -> String {
    targets(template, &receipt(one("dlr-mask=31&account=a+b").callback, ending)).remove(0)
}

#[test]
fn a_receipt_fills_in_its_escapes() {
    for (query, expected) in [
        ("%p %q %P %i %n %o %F", "00447700900123 %2B447700900123 A%26B carrier acme a+b 00a1b2"),
        ("%t %T %c %C %m %M", "2027-01-15+08:01:05 1800000065 0 UTF-8 -1 -1"),
        ("%#smpp#dlr_err#,%#smpp#other#,%D", "034,,%3Fsmpp%3Fdlr_err%3D034"),
        ("%20%%d%z%é%#a%", "%20%d%z%é%#a%"),
        ("%I", UUID),
        (
            "%A",
            "id%3A00a1b2+sub%3A001+dlvrd%3A000+submit+date%3A2701150800+done+date%3A2701150801\
             +stat%3AUNDELIV+err%3A034+text%3A",
        ),
    ] {
        assert_eq!(dlr(query, ending(State::Undeliverable, Cause::Network, "034")), expected);
    }
    assert_eq!(dlr("%A", progress(State::Sent)), "ACK%2F");
    let refused = ending(State::Rejected, Cause::Refused, "0x0B");
    assert_eq!(dlr("%A", refused), "NACK%2F0x0000000b%2FESME_RINVDSTADR");
    assert_eq!(dlr("%A", ending(State::Deleted, Cause::Cancelled, "")), "NACK%2Fcancelled");
}

#[test]
fn each_part_that_a_client_cut_is_reported_by_its_own_mask_to_the_one_server() {
    let part = |(mask, url)| one(&format!("dlr-mask={mask}&dlr-url=http://{url}")).callback;
    let later = [(1, "a.test/2"), (2, "a.test/3"), (1, "b.test/4"), (3, "a.test/5")].map(part);
    let callback = Callback { later: later.into(), ..part((1, "a.test/1")) };
    let delivery = receipt(callback, ending(State::Delivered, Cause::None, ""));
    assert_eq!(targets("/1", &delivery), ["/1", "/2", "/5"]);
}

#[test]
fn an_mo_fills_in_its_escapes() {
    let words = mo(0xF1, &[b"WIN a*&  b", b"\nc d"], &[(0x1401, b"\x01\x02"), (0x1500, b"z")]);
    let mut binary = mo(4, &[b"\xFF\x00"], &[]);
    binary.message.contents[0].elements = b"\x04\x02\x01\x02"[..].into();
    for (delivery, query, expected) in [
        (&words, "%p,%P,%d,%m,%O", "447700900123,70123,-1,1,241"),
        (&words, "%k,%S,%s,%r,%a", "WIN,a~%26,b,c+d,WIN+a%2A%26+b+c+d"),
        (&words, "%#smpp#count#,%D", "258,%3Fsmpp%3Fcount%3D258%260x1500%3Dz"),
        (&mo(0xE1, &[b"\xD8\x3D", b"\xDE\x00"], &[]), "%b,%c,%C,%M", "%F0%9F%98%80,0,UTF-8,5"),
        (&binary, "%b,%e,%c,%C,%u,%U", "%FF%00,FF00,1,8-BIT,%04%04%02%01%02,0404020102"),
    ] {
        assert_eq!(targets(query, delivery), [expected]);
    }
}

#[test]
fn no_text_changes_the_folder_or_the_parameters() {
    for text in ["@b.test/ :1 \\", ".. . .", "#x ?y &c=1", "%2e%2e / ../..", "\r\nHost: x"] {
        let target = targets("/in/%k/%s%S?a=%b&b=%r", &mo(1, &[text.as_bytes()], &[])).remove(0);
        let url = reqwest::Url::parse(&format!("http://a.test{target}")).unwrap();
        let steps = Vec::from_iter(url.path_segments().unwrap());
        assert_eq!((steps[0], steps.len(), url.fragment()), ("in", 3, None), "{url}");
        let values = Vec::from_iter(url.query_pairs().map(|(_, value)| value));
        assert_eq!((values.len(), &*values[0]), (2, text));
    }
}
