//! Many suppliers repeat the start of a message in its receipt. It goes before anything is stored.

use proto::records::{self, Ending, Receipt, result};

use crate::Receipts;

const HIDDEN: &[u8] = b"[hidden]";

impl Receipts {
    /// For an operator who has turned message text on.
    pub fn keeping_echo(mut self, keeps_echo: bool) -> Self {
        self.keeps_echo = keeps_echo;
        self
    }

    pub(crate) fn without_echo(&self, mut news: records::Result) -> records::Result {
        if let Some(result::Kind::Receipt(Receipt { ending, .. })) = &mut news.kind
            && let Ending { raw: Some(raw), echo_at, .. } = ending
            && let Some((fields, echo)) =
                raw.split_at_checked(echo_at.take().unwrap_or(u32::MAX) as usize)
            && !self.keeps_echo
            && echo.iter().any(|byte| *byte > b' ')
        {
            *raw = [fields, HIDDEN].concat().into();
        }
        news
    }
}
