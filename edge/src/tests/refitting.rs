use super::*;

fn two_parts() -> [Sm; 2] {
    [part(1, 2, b"", &[0x01; 153]), part(2, 2, b"", &[0x01; 20])]
}

fn fitted(to: &str) -> Message {
    let mut message = submitted(&two_parts());
    fit(&mut message, &profile(to)).unwrap();
    message
}

#[test]
fn a_message_that_moves_to_another_peer_starts_again_from_how_it_came() {
    let mut message = fitted("alphabets = ['ucs2'], long_messages = 'sar'");
    assert_eq!(message.contents.len(), 3);
    assert_eq!(fit(&mut message, &profile("alphabets = ['ascii']")), Err(Cause::Alphabet));
    fit(&mut message, &Profile::default()).unwrap();
    assert_eq!(message, submitted(&two_parts()));
}

#[test]
fn a_message_needs_fitting_again_when_the_profile_changes_and_no_part_is_taken() {
    let begun = Tries { taken: vec![1], ..Tries::default() };
    for to in ["alphabets = ['ucs2']", "long_messages = 'sar'", "max_bytes = 140", "max_parts = 1"]
    {
        assert!(needs_refit(&fitted(""), &Tries::default(), &profile(to)), "{to}");
        assert!(!needs_refit(&fitted(""), &begun, &profile(to)), "{to}");
    }
}

#[test]
fn the_rest_of_a_begun_message_keeps_its_numbering_and_follows_the_new_alphabet() {
    let rest = |to| render(&fitted(""), &[1], &profile(to));
    let latin1 = "data_codings = { 0 = 'latin1' }, long_messages = 'udh16'";
    assert_eq!(rest(latin1), [part(2, 2, b"", &[0xA3; 20])]);
    let ucs2 = Sm { data_coding: 8, ..part(2, 2, b"", &utf16(&"£".repeat(20))) };
    assert_eq!(rest("data_codings = { 0 = 'ascii' }, alphabets = ['ascii']"), [ucs2]);
}

#[test]
fn the_rest_of_a_begun_message_stays_in_an_alphabet_that_the_peer_still_reads() {
    let [first, _] = two_parts();
    assert_eq!(render(&fitted(""), &[2], &profile("alphabets = ['ucs2']")), [first]);
}

#[test]
fn a_message_that_cutting_makes_illegible_fails_rather_than_being_refitted_for_ever() {
    // The last shift counts, but cutting keeps only the first of two equal ones.
    let header = b"\x09\x24\x01\x00\x24\x01\x01\x24\x01\x00";
    let sent = submitted(&[sm(Sm::UDHI, &[&header[..], &[b'a'; 200]].concat(), &[])]);
    let mut message = sent.clone();
    assert_eq!(fit(&mut message, &profile("national_shifts = false")), Err(Cause::Alphabet));
    assert_eq!(message, sent);
}
