//! The request that opens a session.

use std::fmt;

/// The interface_version of SMPP 3.4, the first with TLVs.
pub const VERSION_3_4: u8 = 0x34;

/// Which way messages may flow, as the client (the ESME) sees it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BindKind {
    Transmitter,
    Receiver,
    Transceiver,
}

impl BindKind {
    /// Whether the client may submit.
    pub fn can_send(self) -> bool {
        self != Self::Receiver
    }

    /// Whether the client takes receipts and MOs.
    pub fn can_receive(self) -> bool {
        self != Self::Transmitter
    }
}

impl fmt::Display for BindKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Transmitter => "transmitter",
            Self::Receiver => "receiver",
            Self::Transceiver => "transceiver",
        })
    }
}

/// A bind request. Its strings are never cut to the specification's lengths.
#[derive(Clone, PartialEq, Eq)]
pub struct Bind {
    pub kind: BindKind,
    pub system_id: String,
    pub password: String,
    pub system_type: String,
    pub interface_version: u8,
}

impl Bind {
    /// An SMPP 3.4 bind with no system_type.
    pub fn new(kind: BindKind, system_id: impl Into<String>, password: impl Into<String>) -> Self {
        Self {
            kind,
            system_id: system_id.into(),
            password: password.into(),
            system_type: String::new(),
            interface_version: VERSION_3_4,
        }
    }
}

impl fmt::Debug for Bind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Bind")
            .field("kind", &self.kind)
            .field("system_id", &self.system_id)
            .field("system_type", &self.system_type)
            .field("interface_version", &self.interface_version)
            .finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn debug_output_hides_the_password() {
        let shown = format!("{:?}", Bind::new(BindKind::Receiver, "acme", "s3cret"));
        assert!(shown.contains("acme") && !shown.contains("s3cret"), "{shown}");
    }
}
