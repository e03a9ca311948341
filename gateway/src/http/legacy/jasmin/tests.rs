use axum::http::Request;
use proto::events::State;
use proto::records::{Ending, Handle};

use super::callback::fields;
use super::*;
use crate::http::Submission;
use crate::http::legacy::params::encode;
use crate::http::legacy::testing::{self, NOW, UUID, acme, ending, mo, params, progress, receipt};
use crate::webhooks::style::{self, Style};

fn read(query: &str) -> Result<Submission, Reply> {
    submission::read(&params(&format!("{query}&to=447700900123&password=s3cret")), acme(), NOW)
}

#[test]
fn only_content_in_coding_0_is_converted_and_nothing_is_replaced() {
    for (query, data_coding, body) in [
        ("content=%40%E2%82%AC", 0, &b"\x00\x1B\x65"[..]),
        ("content=%D1%8F", 8, b"\x04\x4F"),
        ("content=%A3&coding=3", 3, b"\xA3"),
        ("hex-content=044f&coding=8", 8, b"\x04\x4F"),
        ("hex-content=40", 0, b"\x40"),
    ] {
        let sm = read(query).unwrap().sm;
        assert_eq!((sm.data_coding, &sm.short_message[..]), (data_coding, body), "{query}");
    }
}

#[test]
fn json_may_hold_numbers_and_structures() {
    let body = r#"{"to": 447700900123, "from": null, "content": "Hi", "priority": 2, "tags": "1,a",
        "validity-period": 3, "sdt": "000000000100000R", "custom_tlvs": {"0x1400": "x"}}"#;
    let head = Request::post("/").header("Content-Type", "application/json; charset=utf-8");
    let params = gather(&head.body(()).unwrap().into_parts().0, body.as_bytes()).ok().unwrap();
    let Submission { sm, valid_until, .. } = submission::read(&params, acme(), NOW).unwrap();
    assert_eq!((&sm.destination.text[..], sm.priority_flag), (&b"447700900123"[..], 2));
    assert_eq!(sm.schedule_delivery_time, "000000000100000R");
    assert_eq!(testing::tlvs(&sm), [(0x1400, &b"x"[..])]);
    assert_eq!(valid_until, Some(Timestamp(NOW.0 + 180_000)));
}

#[test]
fn custom_tlvs_are_read_in_each_shape_or_refused() {
    let read = |json| read(&format!("content=a&custom_tlvs={}", encode(json)));
    for (json, tag, value) in [
        (r#"{"0x1400:COctetString": "id"}"#, 0x1400, &b"id\0"[..]),
        (r#"{"0x1400": 1707167205648943173}"#, 0x1400, b"1707167205648943173"),
        (r#"{"5121": "0x0102"}"#, 0x1401, b"\x01\x02"),
        (r#"[[5122, null, "Int8", 258]]"#, 0x1402, b"\0\0\0\0\0\0\x01\x02"),
        (r#"[{"tag": "0x1402", "value": "z"}]"#, 0x1402, b"z"),
    ] {
        assert_eq!(testing::tlvs(&read(json).unwrap().sm), [(tag, value)], "{json}");
    }
    for json in ["{", "[1]", r#"{"1:Int1": 256}"#, r#"{"1": 1e30}"#, r#"{"0x020C": "1"}"#] {
        assert!(read(json).unwrap_err().text.contains("[custom_tlvs] has an invalid"), "{json}");
    }
}

#[test]
fn mistakes_are_refused_in_jasmins_words_without_the_password() {
    let invalid = |name, value| format!("Argument [{name}] has an invalid value: [{value}].");
    for (query, reason) in [
        ("", "content or hex-content not present.".into()),
        (
            "content&hex-content",
            "content and hex-content cannot be used both in same request.".into(),
        ),
        ("content=a&text=b", "Argument [text] is unknown.".into()),
        ("content=a&pass:s3cret", "Argument [pass:*] is unknown.".into()),
        ("content=a&to=44%0A%22s3cret", invalid("to", "44??*")),
        ("content=a&coding=11", invalid("coding", "11")),
        ("content=a&priority=4", invalid("priority", "4")),
        ("content=a&validity-period=-1", invalid("validity-period", "-1")),
        ("content=a&dlr=true", invalid("dlr", "true")),
        ("content=a&dlr-level=0", invalid("dlr-level", "0")),
        ("content=a&dlr-method=PUT", invalid("dlr-method", "PUT")),
        ("content=a&dlr-url=file:///a", invalid("dlr-url", "file:///a")),
        ("content=a&tags=a+b", invalid("tags", "a b")),
        ("content=%FF", "The content is not UTF-8.".into()),
        ("content=abc&coding=8", "With coding 8, the content must be UTF-16BE.".into()),
        ("hex-content=4", "The hex-content is not pairs of hex digits.".into()),
    ] {
        assert_eq!(read(query).unwrap_err(), bad(&reason));
    }
}

/// The callbacks that a request brings for these endings, filtered as the receipts stage does.
fn callbacks(query: &str, endings: &[Ending]) -> Vec<String> {
    let submission = read(&format!("content=a&{query}")).unwrap();
    let handle =
        Handle { registered_delivery: receipts(submission.callback.mask()), ..Handle::default() };
    let comes = |it: &&Ending| match it.is_intermediate() {
        true => handle.asks(Handle::SENT_NOTICE),
        false => handle.wants(it),
    };
    let call = |it: &Ending| fields(&receipt(submission.callback.clone(), it.clone()));
    let calls = endings.iter().filter(comes).filter_map(call);
    calls.map(|form| form.strip_prefix(&format!("id={UUID}&")).unwrap().into()).collect()
}

#[test]
fn each_level_brings_its_callbacks() {
    let level = |level| format!("dlr-url=http://a.test&dlr-level={level}");
    let lost = [progress(State::Sent), ending(State::Undeliverable, Cause::Network, "7")];
    let taken = "level=1&message_status=ESME_ROK&connector=carrier";
    let failed = "level=2&message_status=UNDELIV&connector=carrier&id_smsc=A1B2&sub=001&dlvrd=000\
                  &subdate=2701150800&donedate=2701150801&err=007&text=";
    assert_eq!(callbacks("dlr-url=http://a.test", &lost), [taken]);
    assert_eq!(callbacks(&level(2), &lost), [failed]);
    assert_eq!(callbacks(&level(3), &lost), [taken, failed]);
    assert_eq!(callbacks("dlr=yes&dlr-level=3", &lost), [""; 0]);

    let refused = [ending(State::Rejected, Cause::Refused, "0x0B")];
    let result = "level=1&message_status=ESME_RINVDSTADR&connector=carrier";
    assert_eq!([1, 3].map(|it| callbacks(&level(it), &refused)), [[result]; 2]);
    assert!(callbacks(&level(2), &refused)[0].starts_with("level=2&message_status=REJECTD&"));
}

#[test]
fn an_mo_is_one_callback_with_its_bytes() {
    let delivery = mo(8, &[b"\x04\x4F", b"\x00&"], &[(0x020B, b"\x0B\x84"), (0x1400, b"z")]);
    let expected = format!(
        "id={UUID}&from=447700900123&to=70123&origin-connector=carrier&content=%04O%00%26\
         &binary=044f0026&priority=0&coding=%08&tlv_params={}&custom_tlvs=",
        encode(r#"{"destination_port":"2948"}"#)
    );
    let fields = fields(&delivery).unwrap();
    assert!(fields.starts_with(&expected), "{fields}");
    let custom: Value =
        serde_json::from_slice(params(&fields).get("custom_tlvs").unwrap()).unwrap();
    let tlv =
        serde_json::json!({ "tag": 0x1400, "length": 1, "type": "OctetString", "value": "7a" });
    assert_eq!(custom, Value::from(vec![tlv]));
}

#[test]
fn only_the_agreed_words_acknowledge_a_callback() {
    let is_taken =
        |status, body: &'static str| Jasmin.is_taken(&style::Reply { status, body: body.into() });
    assert!(is_taken(StatusCode::OK, " ACK/Jasmin\r\n"));
    assert!(!is_taken(StatusCode::OK, "OK") && !is_taken(StatusCode::NOT_FOUND, "ACK/Jasmin"));
}

#[test]
fn the_fields_go_in_a_form_or_after_the_urls_own_query() {
    let request = |method| {
        let sent = read(&format!("content=a&dlr-url=http://a.test{method}")).unwrap();
        let delivery = receipt(sent.callback, progress(State::Sent));
        testing::requests(&Jasmin, "/in?key=1#top", &delivery).remove(0)
    };
    let (post, get) = (request(""), request("&dlr-method=get"));
    assert_eq!(
        [post.method.as_str(), get.method.as_str(), &post.target],
        ["POST", "GET", "/in?key=1"]
    );
    assert_eq!(get.target.as_bytes(), [b"/in?key=1&", &post.body[..]].concat());
}
