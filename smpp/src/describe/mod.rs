//! A frame in words, for an operator.
//!
//! A field is shown only if it is known to be harmless, so that a malformed PDU, whose fields
//! have slipped, gives away neither a password nor a text.

mod message;
#[cfg(test)]
mod tests;

use crate::codec::{self, Command, Frame, Header, decode};
use crate::{Address, Status, Way};

const MASK: &str = "********";
/// The most bytes shown of one value.
const MAX_SHOWN: usize = 4096;

/// Strings from the wire have every byte but printable ASCII escaped. Only a `text` is Unicode.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Description {
    pub command: String,
    pub sequence: u32,
    /// Only for a response.
    pub status: Option<Status>,
    /// Those that are not empty or zero, in the order of the wire. No name occurs twice.
    pub fields: Vec<(String, String)>,
}

/// The system_id in a bind, however malformed the rest of it is.
pub fn claimed_name(frame: &[u8]) -> Option<String> {
    let Frame::Whole(header, body) = codec::frame(frame) else { return None };
    header.command.bind_kind().map(|_| decode::text(decode::until_nul(body)))
}

/// Passwords are always masked. Message text, and what may hold some, needs `with_text`.
pub fn describe(frame: &[u8], way: Way, with_text: bool) -> Description {
    let mut page = Page { fields: Vec::new(), with_text };
    let Frame::Whole(header, body) = codec::frame(frame) else {
        page.put("command_length", escaped(frame.get(..4).unwrap_or(frame)));
        return Description { command: "not_smpp".into(), fields: page.fields, ..<_>::default() };
    };
    let Header { command, status, sequence } = header;
    if let Err(status) = page.body(header, body, way) {
        page.put("malformed", status);
        page.private("body", body);
    }
    let status = command.is_response().then_some(status);
    Description { command: command.to_string(), sequence, status, fields: page.fields }
}

struct Page {
    fields: Vec<(String, String)>,
    with_text: bool,
}

impl Page {
    fn body(&mut self, header: Header, body: &[u8], way: Way) -> Result<(), Status> {
        let Header { command, status, .. } = header;
        match command {
            _ if command.is_message() => self.message(command, &decode::as_sent(command, body)?),
            _ if command.bind_kind().is_some() => self.bind(body, way),
            Command::OUTBIND => self.put("password", MASK),
            Command::QUERY_SM => {
                let query = decode::query(body)?;
                self.string("message_id", &query.message_id);
                self.address("source", &query.source);
            }
            Command::CANCEL_SM => {
                let cancel = decode::cancel(body)?;
                self.string("service_type", &cancel.service_type);
                self.string("message_id", &cancel.message_id);
                self.address("source", &cancel.source);
                self.address("destination", &cancel.destination);
            }
            Command::REPLACE_SM
            | Command::SUBMIT_MULTI
            | Command::BROADCAST_SM
            | Command::ALERT_NOTIFICATION => self.private("body", body),
            _ if command.is_response() && status == Status::OK => {
                self.success(command.request(), body)?;
            }
            // An error may quote its request, and an unknown command may be a bind.
            _ => self.hidden("body", body),
        }
        Ok(())
    }

    /// A peer's bind may have its password in the wrong field, so none of its strings is shown.
    fn bind(&mut self, body: &[u8], way: Way) {
        let fields = Vec::from_iter(body.splitn(4, |byte| *byte == 0));
        let ours = |index: usize| fields.get(index).filter(|_| way == Way::Sent).copied();
        self.string("system_id", ours(0).unwrap_or_default());
        self.put("password", MASK);
        self.string("system_type", ours(2).unwrap_or_default());
        match fields.get(3) {
            Some([version, _ton, _npi, range @ .., 0]) if !range.contains(&0) => {
                self.put("interface_version", format_args!("{version:#04x}"));
            }
            _ => self.put("malformed", "its fields do not end where the PDU does"),
        }
    }

    fn success(&mut self, request: Command, body: &[u8]) -> Result<(), Status> {
        if request == Command::QUERY_SM {
            let report = decode::report(body)?;
            self.string("message_id", &report.message_id);
            self.string("final_date", &report.final_date);
            self.put("message_state", report.state);
            self.byte("error_code", report.error);
        } else if request.is_message() {
            self.string("message_id", decode::until_nul(body));
            self.tlvs(&Vec::from_iter(decode::response_tlvs(body)));
        } else if request.bind_kind().is_some() {
            self.string("system_id", decode::until_nul(body));
            if let Some(version) = decode::server_version(body) {
                self.put("sc_interface_version", format_args!("{version:#04x}"));
            }
        } else {
            self.hidden("body", body);
        }
        Ok(())
    }

    fn put(&mut self, name: &str, value: impl ToString) {
        match self.fields.iter_mut().find(|(known, _)| known == name) {
            Some((_, earlier)) => *earlier += &format!(", {}", value.to_string()),
            None => self.fields.push((name.into(), value.to_string())),
        }
    }

    fn string(&mut self, name: &str, value: &[u8]) {
        if !value.is_empty() {
            self.put(name, escaped(value));
        }
    }

    fn byte(&mut self, name: &str, value: u8) {
        if value != 0 {
            self.put(name, format_args!("{value:#04x}"));
        }
    }

    fn address(&mut self, name: &str, address: &Address) {
        if *address != Address::default() {
            let Address { ton, npi, text } = address;
            self.put(name, format_args!("{ton}/{npi}/{}", escaped(text)));
        }
    }

    fn private(&mut self, name: &str, value: &[u8]) {
        if self.with_text { self.string(name, value) } else { self.hidden(name, value) }
    }

    fn hidden(&mut self, name: &str, value: &[u8]) {
        if !value.is_empty() {
            self.put(name, hidden(value));
        }
    }
}

fn hidden(value: &[u8]) -> String {
    format!("[{} hidden]", bytes(value.len()))
}

fn bytes(count: usize) -> String {
    format!("{count} byte{}", if count == 1 { "" } else { "s" })
}

fn escaped(value: &[u8]) -> String {
    clipped(value, |shown| shown.escape_ascii().to_string())
}

fn clipped(value: &[u8], show: impl FnOnce(&[u8]) -> String) -> String {
    match value.split_at(value.len().min(MAX_SHOWN)) {
        (shown, []) => show(shown),
        (shown, rest) => format!("{}[{} more]", show(shown), bytes(rest.len())),
    }
}
