//! Any deliver_sm read as a receipt, and any of our receipts read back.

#![no_main]

use smpp::receipt::{Receipt, Report, State, is_receipt};
use smpp::{Address, Sm, Tlv};

/// esm_class, message_state, receipted_message_id, network_error_code, whether the text is in
/// message_payload, a time, and the text.
type Input<'a> = (u8, Option<u8>, Option<&'a [u8]>, Option<&'a [u8]>, bool, u64, &'a [u8]);

libfuzzer_sys::fuzz_target!(|input: Input| {
    let (esm_class, state, id, error, in_payload, time, text) = input;
    let tlvs = [
        (Tlv::MESSAGE_STATE, state.as_ref().map(std::slice::from_ref)),
        (Tlv::RECEIPTED_MESSAGE_ID, id),
        (Tlv::NETWORK_ERROR_CODE, error),
        (Tlv::MESSAGE_PAYLOAD, in_payload.then_some(text)),
    ];
    let tlv = |(tag, value): (u16, Option<&[u8]>)| Some(Tlv { tag, value: value?.to_vec().into() });
    let sm = Sm {
        esm_class,
        short_message: if in_payload { Vec::new() } else { text.to_vec() }.into(),
        tlvs: tlvs.into_iter().filter_map(tlv).collect(),
        ..Sm::default()
    };
    if let Some(receipt) = Receipt::parse(&sm) {
        assert!(!receipt.id.is_empty());
        // The text may also be read as UCS-2.
        let units = text.as_chunks().0.iter();
        let narrow = units.map(|&[high, low]| if high == 0 { low } else { b'?' });
        let text = &Vec::from_iter(text.iter().copied().chain(narrow));
        assert!(contains(text, &receipt.id) || contains(id.unwrap_or_default(), &receipt.id));
        if let Some(state) = state.and_then(State::from_code) {
            assert_eq!(receipt.state, state, "the TLV comes first");
        } else if receipt.state == State::Delivered {
            assert!(contains(&text.to_ascii_uppercase(), b"DELIV"), "delivered by guesswork");
        }
    }
    if let Some(state) = state.and_then(State::from_code) {
        ours_reads_back_whatever_it_echoes(state, time, text);
    }
});

fn ours_reads_back_whatever_it_echoes(state: State, time: u64, echo: &[u8]) {
    let (id, error) = (format!("{time:x}"), time as u16);
    let report =
        Report { id: id.as_bytes(), state, error, submitted_at_ms: time, done_at_ms: time };
    let mut sm = report.to_sm(Address::default(), Address::default());
    sm.short_message = [&sm.short_message, echo].concat().into();
    assert!(is_receipt(&sm));
    for sm in [Sm { tlvs: Vec::new(), ..sm.clone() }, sm] {
        let receipt = Receipt::parse(&sm).unwrap();
        assert_eq!((&receipt.id[..], receipt.state, receipt.text_id), (id.as_bytes(), state, None));
        assert_eq!(str::from_utf8(&receipt.error).unwrap().parse(), Ok(error));
    }
}

fn contains(whole: &[u8], part: &[u8]) -> bool {
    whole.windows(part.len()).any(|window| window == part)
}
