use super::*;

const LATIN1_AT_0: &str = "data_codings = { 0 = 'latin1' }";
const ONLY_UCS2: &str = "alphabets = ['ucs2']";
const TURKISH: &[u8] = b"\x24\x01\x01";

#[test]
fn each_peer_has_its_own_alphabet_behind_a_data_coding() {
    let (gsm, latin1) = (&b"\x00\x01"[..], &b"\x40\xA3"[..]);
    for (sent, from, to, expected) in [
        (coded(0, gsm), "", LATIN1_AT_0, coded(0, latin1)),
        (coded(0, latin1), LATIN1_AT_0, "", coded(3, latin1)),
        (coded(0, latin1), LATIN1_AT_0, "alphabets = ['gsm']", coded(0, gsm)),
        (coded(0, latin1), LATIN1_AT_0, LATIN1_AT_0, coded(0, latin1)),
        (coded(0, b"\x00"), "", "data_codings = { 0 = 'ascii' }", coded(0, b"@")),
        (coded(0, gsm), "", "data_codings = { 0 = 'latin1', 1 = 'gsm' }", coded(1, gsm)),
        (coded(4, gsm), "data_codings = { 4 = 'gsm' }", "", coded(0, gsm)),
        (coded(0, gsm), "", "alphabets = ['latin1', 'ucs2']", coded(3, latin1)),
    ] {
        assert_eq!(relay(&[sent], from, to), [expected], "{from} to {to}");
    }
}

#[test]
fn between_default_peers_every_data_coding_and_byte_passes_unchanged() {
    let body = Vec::from_iter((0..140).map(|n| (n * 37 % 256) as u8));
    for data_coding in 0..=255 {
        let sent = [coded(data_coding, &body)];
        assert_eq!(send(submitted(&sent), &Profile::default()).unwrap(), sent);
    }
}

#[test]
fn text_that_an_alphabet_cannot_hold_goes_as_ucs2_or_fails() {
    let omega = [coded(0, b"5\x15")];
    assert_eq!(relay(&omega, "", LATIN1_AT_0), [coded(8, &utf16("5Ω"))]);
    assert_eq!(try_relay(&omega, "", "alphabets = ['latin1', 'ascii']"), Err(Cause::Alphabet));
    let emoji = [coded(8, &utf16("ok 😀"))];
    assert_eq!(try_relay(&emoji, "", "alphabets = ['gsm']"), Err(Cause::Alphabet));
}

#[test]
fn bytes_that_mean_nothing_are_never_converted() {
    for (sent, to) in [
        (coded(0, b"caf\xE9"), ONLY_UCS2),
        (coded(0, b"caf\xE9"), "packed = true"),
        (coded(1, "café".as_bytes()), ONLY_UCS2),
        (coded(8, b"\x00a\xD8\x3D"), "alphabets = ['gsm']"),
    ] {
        assert_eq!(try_relay(&[sent], "", to), Err(Cause::Alphabet));
    }
}

#[test]
fn packing_is_undone_and_done_for_the_peers_that_use_it() {
    let (plain, packed) = ([coded(0, b"Code 42")], [coded(0, b"\xC3\x37\xB9\x0C\xA2\xC9\x1A")]);
    let zero_filled = [coded(0, b"\xC3\x37\xB9\x0C\xA2\xC9\x00")];
    assert_eq!(relay(&plain, "", "packed = true"), packed);
    assert_eq!(relay(&packed, "packed = true", ""), plain);
    assert_eq!(relay(&zero_filled, "packed = true", ""), plain);

    let plain = [part(1, 2, b"", b"Hi"), part(2, 2, b"", b"Hi")];
    let packed = [part(1, 2, b"", b"\x90\x69"), part(2, 2, b"", b"\x90\x69")];
    assert_eq!(relay(&plain, "", "packed = true"), packed);
    assert_eq!(relay(&packed, "packed = true", ""), plain);

    let ucs2 = [coded(8, &utf16("Hi"))];
    assert_eq!(relay(&ucs2, "packed = true", "packed = true"), ucs2);
}

#[test]
fn a_class_or_a_waiting_flag_survives_conversion() {
    for (gsm, ucs2) in [(0x10, 0x18), (0x11, 0x19), (0xF0, 0x18), (0xF2, 0x1A), (0xC8, 0xE8)] {
        assert_eq!(relay(&[coded(gsm, b"Hi")], "", ONLY_UCS2), [coded(ucs2, &utf16("Hi"))]);
    }
    let flash = [coded(0x18, &utf16("Hi"))];
    assert_eq!(relay(&flash, "", "alphabets = ['latin1', 'gsm']"), [coded(0x10, b"Hi")]);
    assert_eq!(try_relay(&flash, "", "alphabets = ['latin1']"), Err(Cause::Alphabet));
}

#[test]
fn a_class_is_written_in_the_form_that_the_peer_knows() {
    for (general, short) in [(0x10, 0xF0), (0x11, 0xF1), (0x16, 0xF6), (0x18, 0x18), (0, 0)] {
        let (general, short) = ([coded(general, b"Hi")], [coded(short, b"Hi")]);
        assert_eq!(relay(&general, "", "class_form = 0xF0"), short);
        assert_eq!(relay(&short, "", "class_form = 0x10"), general);
    }
}

#[test]
fn binary_is_never_converted_nor_sent_under_a_value_that_means_text() {
    let picky = "alphabets = ['gsm'], packed = true, data_codings = { 4 = 'gsm', 6 = 'gsm' }";
    assert_eq!(relay(&[coded(0xF6, b"\x00\xFF")], "", picky), [coded(0xF6, b"\x00\xFF")]);
    assert_eq!(relay(&[coded(4, b"\x00\xFF")], "", picky), [coded(2, b"\x00\xFF")]);
    assert_eq!(try_relay(&[coded(6, b"\xD4\xD0")], "", picky), Err(Cause::Alphabet));
}

#[test]
fn a_national_shift_goes_on_every_part_or_becomes_ucs2() {
    let user_data = [b"\x03", TURKISH, &[b'a'; 149], b"\x1B\x73 and more"].concat();
    let sent = [sm(Sm::UDHI, &user_data, &[])];
    let expected = [part(1, 2, TURKISH, &[b'a'; 149]), part(2, 2, TURKISH, b"\x1B\x73 and more")];
    assert_eq!(relay(&sent, "", ""), expected);

    let locked = [sm(Sm::UDHI, b"\x06\x25\x01\x01\x24\x01\x01\x07\x1B\x73", &[])];
    assert_eq!(relay(&locked, "", "national_shifts = false"), [coded(8, &utf16("ış"))]);
}

#[test]
fn parts_with_different_tables_are_never_cut_anew_as_septets() {
    let sent = [part(1, 2, TURKISH, b"\x1B\x73"), part(2, 2, b"", b"\x1B\x73")];
    assert_eq!(relay(&sent, "", ""), sent);
    assert_eq!(relay(&sent, "", "long_messages = 'payload'"), [coded(8, &utf16("şs"))]);
}

#[test]
fn a_character_that_a_peer_cut_in_two_is_converted_whole() {
    let sent = [part(1, 2, b"", b"5\x1B"), part(2, 2, b"", b"\x65")];
    assert_eq!(relay(&sent, "", ONLY_UCS2), [coded(8, &utf16("5€"))]);
}

#[test]
fn a_pair_is_never_cut_in_two() {
    let euro = [&[b'a'; 152][..], b"\x1B\x65 and more"].concat();
    assert_eq!(sizes(&relay(&[payload(0, &euro)], "", "")), [6 + 152, 6 + 11]);
    let emoji = utf16(&("a".repeat(66) + "😀 and more"));
    assert_eq!(sizes(&relay(&[payload(8, &emoji)], "", "")), [6 + 132, 6 + 22]);
}

#[test]
fn an_incomplete_mo_is_converted_part_by_part_under_its_own_numbers() {
    let sent = [part(1, 3, b"", b"a\x1B"), part(3, 3, b"", b"e")];
    let message = joined(&sent, Direction::Mo, &Profile::default());
    let expected = [part(1, 3, b"", &utf16("a ")), part(3, 3, b"", &utf16("e"))];
    let left = send(message, &profile("alphabets = ['ucs2'], long_messages = 'payload'"));
    assert_eq!(left.unwrap(), expected.map(|sm| Sm { data_coding: 8, ..sm }));
}
