//! Any user data: its header parsed, its body unpacked and decoded, then cut and written again.

#![no_main]

use bytes::Bytes;
use sms::gsm::packing::{Place, pack, unpack};
use sms::{Alphabet, Concat, Method, Segment, Shape, text, udh};

libfuzzer_sys::fuzz_target!(|input: (u8, bool, bool, u8, &[u8])| {
    let (data_coding, is_packed, is_wide, max_bytes, user_data) = input;
    let user_data = Bytes::copy_from_slice(user_data);
    let (concat, mut segment) = match udh::parse(&user_data) {
        Ok(parsed) => parsed,
        Err(_) => (None, Segment::plain(user_data.clone())),
    };
    assert!(user_data.ends_with(&segment.body));
    assert!(concat.is_none_or(|it| it.total > 1 && (1..=it.total).contains(&it.index)));
    assert!(udh::guess(&user_data).is_none_or(|it| (Some(it.0), &it.1) == (concat, &segment)));
    if udh::is_needed(concat, &segment) {
        assert_eq!(udh::parse(&udh::write(concat, &segment)), Ok((concat, segment.clone())));
    }

    let alphabet = Alphabet::of(data_coding);
    let method = if is_wide { Method::Udh16 } else { Method::Udh };
    let max_bytes = Shape::MAX_BYTES - usize::from(max_bytes % 100);
    let shape = Shape { method, is_packed, max_bytes, ..Shape::default() };
    if shape.packs(alphabet) {
        let header_len = user_data.len() - segment.body.len();
        let place = Place { header_len, ends_message: concat.is_none_or(Concat::is_last) };
        segment.body = unpack(&segment.body, place).into();
        assert_eq!(unpack(&pack(&segment.body, place), place), segment.body);
    }
    survives_cutting(shape, alphabet, &[segment]);
});

fn survives_cutting(shape: Shape, alphabet: Alphabet, whole: &[Segment]) {
    let text = text::decode_message(alphabet, whole);
    assert_eq!(text.is_none(), alphabet == Alphabet::Binary);
    let Ok(parts) = shape.cut(alphabet, whole) else { return };
    assert_eq!(sms::join(&parts), sms::join(whole));
    assert_eq!(text::decode_message(alphabet, &parts), text);
    for (index, part) in (1..=u8::MAX).zip(&parts) {
        let concat = Concat::new(7, parts.len().try_into().unwrap(), index);
        let (user_data, has_header) = shape.write(alphabet, concat, part);
        assert!(user_data.len() <= shape.max_bytes);
        if has_header {
            let (read, segment) = udh::parse(&user_data).unwrap();
            assert_eq!((read, &segment.elements), (concat, &part.elements));
        }
    }
}
