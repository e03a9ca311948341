//! The command_status field.

use std::fmt;

/// A command_status. Any value can arrive: vendors define their own.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Status(pub u32);

macro_rules! statuses {
    ($($constant:ident = $code:literal, $name:literal;)*) => {
        impl Status {
            $(#[doc = $name] pub const $constant: Self = Self($code);)*

            /// The name in the specification, for the statuses that have a constant here.
            pub fn name(self) -> Option<&'static str> {
                match self.0 {
                    $($code => Some($name),)*
                    _ => None,
                }
            }
        }
    };
}

statuses! {
    OK = 0x00, "ESME_ROK";
    INVALID_MESSAGE_LENGTH = 0x01, "ESME_RINVMSGLEN";
    INVALID_COMMAND_LENGTH = 0x02, "ESME_RINVCMDLEN";
    INVALID_COMMAND_ID = 0x03, "ESME_RINVCMDID";
    INVALID_BIND_STATE = 0x04, "ESME_RINVBNDSTS";
    ALREADY_BOUND = 0x05, "ESME_RALYBND";
    INVALID_PRIORITY = 0x06, "ESME_RINVPRTFLG";
    INVALID_REGISTERED_DELIVERY = 0x07, "ESME_RINVREGDLVFLG";
    SYSTEM_ERROR = 0x08, "ESME_RSYSERR";
    INVALID_SOURCE = 0x0A, "ESME_RINVSRCADR";
    INVALID_DESTINATION = 0x0B, "ESME_RINVDSTADR";
    INVALID_MESSAGE_ID = 0x0C, "ESME_RINVMSGID";
    BIND_FAILED = 0x0D, "ESME_RBINDFAIL";
    INVALID_PASSWORD = 0x0E, "ESME_RINVPASWD";
    INVALID_SYSTEM_ID = 0x0F, "ESME_RINVSYSID";
    CANCEL_FAILED = 0x11, "ESME_RCANCELFAIL";
    REPLACE_FAILED = 0x13, "ESME_RREPLACEFAIL";
    QUEUE_FULL = 0x14, "ESME_RMSGQFUL";
    INVALID_SERVICE_TYPE = 0x15, "ESME_RINVSERTYP";
    INVALID_DESTINATION_COUNT = 0x33, "ESME_RINVNUMDESTS";
    INVALID_LIST_NAME = 0x34, "ESME_RINVDLNAME";
    INVALID_DESTINATION_FLAG = 0x40, "ESME_RINVDESTFLAG";
    INVALID_REPLACING_SUBMIT = 0x42, "ESME_RINVSUBREP";
    INVALID_ESM_CLASS = 0x43, "ESME_RINVESMCLASS";
    CANNOT_SUBMIT_TO_LIST = 0x44, "ESME_RCNTSUBDL";
    SUBMIT_FAILED = 0x45, "ESME_RSUBMITFAIL";
    INVALID_SOURCE_TON = 0x48, "ESME_RINVSRCTON";
    INVALID_SOURCE_NPI = 0x49, "ESME_RINVSRCNPI";
    INVALID_DESTINATION_TON = 0x50, "ESME_RINVDSTTON";
    INVALID_DESTINATION_NPI = 0x51, "ESME_RINVDSTNPI";
    INVALID_SYSTEM_TYPE = 0x53, "ESME_RINVSYSTYP";
    INVALID_REPLACE_FLAG = 0x54, "ESME_RINVREPFLAG";
    INVALID_MESSAGE_COUNT = 0x55, "ESME_RINVNUMMSGS";
    THROTTLED = 0x58, "ESME_RTHROTTLED";
    INVALID_SCHEDULE = 0x61, "ESME_RINVSCHED";
    INVALID_EXPIRY = 0x62, "ESME_RINVEXPIRY";
    INVALID_DEFAULT_MESSAGE = 0x63, "ESME_RINVDFTMSGID";
    TRY_LATER = 0x64, "ESME_RX_T_APPN";
    PERMANENT_ERROR = 0x65, "ESME_RX_P_APPN";
    REJECTED = 0x66, "ESME_RX_R_APPN";
    QUERY_FAILED = 0x67, "ESME_RQUERYFAIL";
    INVALID_TLV_STREAM = 0xC0, "ESME_RINVOPTPARSTREAM";
    TLV_NOT_ALLOWED = 0xC1, "ESME_ROPTPARNOTALLWD";
    INVALID_TLV_LENGTH = 0xC2, "ESME_RINVPARLEN";
    MISSING_TLV = 0xC3, "ESME_RMISSINGOPTPARAM";
    INVALID_TLV_VALUE = 0xC4, "ESME_RINVOPTPARAMVAL";
    DELIVERY_FAILED = 0xFE, "ESME_RDELIVERYFAILURE";
    UNKNOWN_ERROR = 0xFF, "ESME_RUNKNOWNERR";
    SERVICE_TYPE_UNAUTHORISED = 0x100, "ESME_RSERTYPUNAUTH";
    PROHIBITED = 0x101, "ESME_RPROHIBITED";
    SERVICE_TYPE_UNAVAILABLE = 0x102, "ESME_RSERTYPUNAVAIL";
    SERVICE_TYPE_DENIED = 0x103, "ESME_RSERTYPDENIED";
    INVALID_DATA_CODING = 0x104, "ESME_RINVDCS";
    INVALID_SOURCE_SUBUNIT = 0x105, "ESME_RINVSRCADDRSUBUNIT";
    INVALID_DESTINATION_SUBUNIT = 0x106, "ESME_RINVDSTADDRSUBUNIT";
}

impl Status {
    /// Whether the same request may succeed later, by the common reading of the status.
    pub fn is_temporary(self) -> bool {
        matches!(self, Self::THROTTLED | Self::QUEUE_FULL | Self::SYSTEM_ERROR | Self::TRY_LATER)
            // Such as for a message that crossed the peer's unbind.
            || self == Self::INVALID_BIND_STATE
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.name() {
            Some(name) => write!(f, "{name} (0x{:02X})", self.0),
            None => write!(f, "status 0x{:02X}", self.0),
        }
    }
}

impl fmt::Debug for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shows_the_name_when_there_is_one() {
        assert_eq!(Status::THROTTLED.to_string(), "ESME_RTHROTTLED (0x58)");
        assert_eq!(Status(0x400).to_string(), "status 0x400");
    }
}
