use fastrand::Rng;
use sms::gsm::Tables;
use sms::{Alphabet, Method, text};

use super::*;

/// Each set adds characters that the alphabets treat differently.
const CHARACTERS: [&str; 5] = ["a@\r", "a@\r{é£", "a@\r€Ω", "a@\r`çş", "a€ж😀"];

fn any_profile(rng: &mut Rng) -> Profile {
    let mut pick = |choices: &[&'static str]| choices[rng.usize(..choices.len())];
    profile(&format!(
        "data_codings = {{ {} }}, alphabets = ['{}', 'ucs2'], packed = {}, national_shifts = {}, \
         long_messages = '{}', max_bytes = {}, class_form = {}, version = '{}'",
        pick(&["", "", "0 = 'latin1'", "0 = 'ascii', 1 = 'gsm'"]),
        pick(&["gsm", "gsm", "gsm", "latin1", "ascii", "ucs2"]),
        pick(&["true", "false"]),
        pick(&["true", "false"]),
        pick(&["udh", "udh16", "sar", "payload"]),
        pick(&["160", "160", "140", "71"]),
        pick(&["0x10", "0xF0"]),
        pick(&["3.4", "3.4", "3.4", "3.3"]),
    ))
}

/// The text in one payload, in any coding that holds it.
fn any_submit(rng: &mut Rng, text: &str) -> Sm {
    loop {
        let data_coding = rng.choice([0, 0, 0xF0, 1, 3, 8, 0x18]).unwrap();
        if data_coding == 0
            && rng.bool()
            && let Some(septets) = (Tables { locking: 0, single: 1 }).encode(text)
        {
            let user_data = [b"\x03\x24\x01\x01", &septets[..]].concat();
            return Sm { esm_class: Sm::UDHI, ..payload(0, &user_data) };
        }
        if let Some(body) = text::encode_in(Alphabet::of(data_coding), text) {
            return payload(data_coding, &body);
        }
    }
}

/// Sends a message to a peer, checks each PDU, and reads it back as that peer would have sent it.
fn pass(message: Message, peer: &Profile, seed: u64) -> Message {
    let sms = send(message, peer).unwrap();
    let shape = peer.text.shape;
    let back = joined(&sms, Direction::Mt, peer);
    for (sm, content) in sms.iter().zip(&back.contents) {
        assert!(sm.short_message.len() <= shape.max_bytes, "seed {seed}");
        assert!(sm.tlvs.is_empty() || peer.session.version == Some(0x34), "seed {seed}");
        if sm.tlv(Tlv::MESSAGE_PAYLOAD).is_some() {
            assert_eq!(shape.method, Method::Payload, "seed {seed}");
            continue;
        }
        let concat = if sms.len() > 1 { 5 + usize::from(shape.method == Method::Udh16) } else { 0 };
        let header =
            Some(content.elements.len() + concat).filter(|it| *it > 0).map_or(0, |it| it + 1);
        let width =
            if matches!(back.header.alphabet(), Alphabet::Gsm7 | Alphabet::Ascii) { 7 } else { 8 };
        assert!(header * 8 + content.body.len() * width <= 140 * 8, "seed {seed}");
    }
    back
}

#[test]
fn any_text_is_the_same_after_passing_between_any_two_peers() {
    for seed in 0..1500 {
        let mut rng = Rng::with_seed(seed);
        let characters = Vec::from_iter(rng.choice(CHARACTERS).unwrap().chars());
        let longest = rng.choice([20, 170, 500]).unwrap();
        let text: String =
            (0..rng.usize(..longest)).map(|_| rng.choice(&characters).unwrap()).collect();
        let (customer, supplier) = (any_profile(&mut rng), any_profile(&mut rng));

        let accepted = pass(submitted(&[any_submit(&mut rng, &text)]), &customer, seed);
        let arrived = pass(accepted.clone(), &supplier, seed);
        assert_eq!(accepted.text().unwrap(), text, "seed {seed}");
        assert_eq!(arrived.text().unwrap(), text, "seed {seed}");

        let mut moved = accepted.clone();
        fit(&mut moved, &any_profile(&mut rng)).unwrap();
        let (again, first) = (send(moved, &supplier), send(accepted, &supplier));
        let unmarked = |sms: Vec<Sm>| joined(&sms, Direction::Mt, &supplier);
        assert_eq!(again.map(unmarked), first.map(unmarked), "seed {seed}");
    }
}

#[test]
fn any_bytes_are_sent_or_refused_and_binary_arrives_the_same() {
    for seed in 0..1500 {
        let mut rng = Rng::with_seed(seed);
        let bytes = [0, 1, 2, 3, 5, 8, 0x0D, 0x1B, 0x24, 0x25, 0x61, 0xD8];
        let body = Vec::from_iter((0..rng.usize(..400)).map(|_| rng.choice(bytes).unwrap()));
        let data_coding = rng.choice([0, 1, 3, 4, 8, 0xF6]).unwrap();
        let sent =
            Sm { esm_class: rng.choice([0, Sm::UDHI]).unwrap(), ..payload(data_coding, &body) };
        let (from, to) = (any_profile(&mut rng), any_profile(&mut rng));
        if take_from(sent.clone(), Direction::Mo, &from).is_err() {
            continue;
        }
        let message = joined(&[sent], Direction::Mo, &from);
        assert_eq!(render(&message, &[], &to).len(), 1, "seed {seed}");
        if let Ok(sms) = send(message.clone(), &to)
            && message.text().is_none()
        {
            let arrived = joined(&sms, Direction::Mo, &to).contents;
            let arrived = Vec::from_iter(arrived.iter().flat_map(|part| part.body.to_vec()));
            assert_eq!(arrived, message.contents[0].body, "seed {seed}");
        }
    }
}
