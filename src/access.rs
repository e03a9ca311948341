//! `smsluice console` and `admin-token`

use std::io::{self, Write};

use admin::access::{NewToken, REPLACE_TOKEN, Role, TokenOrder, WHOAMI, Whoami};
use anyhow::{Result, ensure};

use crate::output::{complain, printable};
use crate::target::Target;

#[derive(clap::Args)]
pub struct Choice {
    #[command(flatten)]
    target: Target,

    /// For the role that may look, but change nothing
    #[arg(long)]
    read_only: bool,
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  smsluice admin-token --read-only --replace")]
pub struct TokenOptions {
    #[command(flatten)]
    choice: Choice,

    /// Make every node refuse the present token, and print the new one
    #[arg(long)]
    replace: bool,
}

impl Choice {
    fn role(&self) -> Role {
        if self.read_only { Role::ReadOnly } else { Role::Admin }
    }

    /// One whose token is known to work, and to have no more rights than were asked for.
    async fn client(&self) -> Result<admin::Client> {
        let client = self.target.client_as(self.role())?;
        let Whoami { role, .. } = client.get(WHOAMI, &()).await?;
        ensure!(
            !self.read_only || role == Role::ReadOnly,
            "the read-only token is to be had only on a node; run this there, without --admin-url"
        );
        Ok(client)
    }
}

pub async fn console(choice: Choice) -> Result<()> {
    Ok(writeln!(io::stdout(), "{}", choice.client().await?.console_link())?)
}

pub async fn token(TokenOptions { choice, replace }: TokenOptions) -> Result<()> {
    if !replace {
        return Ok(writeln!(io::stdout(), "{}", choice.client().await?.token())?);
    }
    let order = TokenOrder { role: choice.role() };
    let new: NewToken = choice.target.client()?.post(REPLACE_TOKEN, &order).await?;
    complain("The old token no longer works. Each node has the new one in its data folder.");
    Ok(writeln!(io::stdout(), "{}", printable(&new.token))?)
}
