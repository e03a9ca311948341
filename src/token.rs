//! `smsluice token`

use std::io::{self, Write};

use anyhow::Result;
use catalogue::TokenHash;

pub fn run() -> Result<()> {
    let (token, hash) = TokenHash::generate()?;
    let mut out = io::stdout();
    writeln!(out, "Give the customer this token. It is not kept anywhere:\n  {token}")?;
    writeln!(out, "Add its hash under [customers.NAME], and apply the file:")?;
    Ok(writeln!(out, "  tokens = [\"{hash}\"]")?)
}
