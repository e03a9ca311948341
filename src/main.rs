//! The `smsluice` command: the command line, and the wiring of the other crates.

mod access;
mod alerts;
mod allocator;
mod audit;
mod balance;
mod bench;
mod capture;
mod check;
mod config_file;
mod demo;
mod descriptors;
mod engine;
mod events;
mod exports;
mod init;
mod log;
mod member;
mod node_user;
mod opt_out;
mod output;
mod price;
mod queue;
mod rates;
mod roles;
mod route;
mod run;
mod send;
mod service;
mod signals;
mod simulate;
mod stats;
mod status;
mod target;
mod token;
mod trace;
mod versions;
mod waiting;
mod watch;

use std::process::ExitCode;

use anyhow::Result;
use clap::{ArgMatches, CommandFactory, FromArgMatches, Parser};
use simulator::SimulateOptions;
use simulator::bench::BenchOptions;

use crate::config_file::ConfigFile;

#[derive(Parser)]
#[command(version, about, after_help = "New here? Try `smsluice demo`.")]
enum Command {
    /// Show a message's path through a gateway that needs no set-up, and keep it up to bind to
    Demo(demo::Options),
    /// Write a starter configuration file with fresh secrets
    Init(ConfigFile),
    /// Make a token for the customers' HTTP API, and the hash that goes in the file
    Token,
    /// Check a configuration file
    Check(ConfigFile),
    /// Run the gateway until SIGTERM or SIGINT; SIGHUP applies its file
    Run(run::Options),
    /// Publish a file's customers, suppliers and routes as a new version of the catalogue
    Apply(versions::Apply),
    /// List the catalogue's versions, or show what one changed
    History(versions::History),
    /// Publish an earlier version of the catalogue again
    Rollback(versions::Rollback),
    /// Show the nodes that are running, with their links, binds and lag
    Status(status::Options),
    /// Show traffic, delivery rates, latency and top errors
    Stats(stats::Options),
    /// List what needs the operator
    Alerts(alerts::Options),
    /// Print a link that opens the web console, signed in
    Console(access::Choice),
    /// Print or replace a token for the admin API
    AdminToken(access::TokenOptions),
    /// List who changed what, on all nodes
    Audit(audit::Options),
    /// Find a message by an id or a phone number, and show what happened to it
    #[command(after_help = trace::AFTER_HELP)]
    Trace(trace::Options),
    /// List, pause, resume, move or purge the messages that wait for suppliers
    Queue(queue::Options),
    /// Try a message against the routes, without sending it
    #[command(subcommand)]
    Route(route::Command),
    /// Show what customers pay, and suppliers charge, for a part to a number
    Price(price::Options),
    /// Show, add or remove a handset's opt-out
    #[command(subcommand)]
    OptOut(opt_out::Command),
    /// Show and top up balances, and add up revenue, cost and margin
    #[command(subcommand)]
    Balance(balance::Command),
    /// Check, import and decide on the rate sheets that bring prices and costs
    #[command(subcommand)]
    Rates(rates::Command),
    /// Show how billing records are being handed over, cut a file, or test a folder
    Exports(exports::Options),
    /// Send one text as a customer, and wait for its receipts
    #[command(after_help = send::AFTER_HELP)]
    Send(send::Options),
    /// Print what happens to each message, one JSON object per line
    Events(events::Options),
    /// Print one account's PDUs for a while, from every node, with passwords masked
    Capture(capture::Options),
    /// Play a supplier, with adjustable delays, errors and receipts
    Simulate(SimulateOptions),
    /// Load any SMPP gateway as both its customer and its supplier, and account for every part
    Bench(BenchOptions),
}

fn main() -> ExitCode {
    allocator::return_freed_memory_soon();
    let matches = Command::command().get_matches();
    let command = Command::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let (_, flags) = matches.subcommand().expect("a command is required");
    match execute(command, flags) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if output::is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            output::complain(format_args!("error: {error}"));
            ExitCode::FAILURE
        }
    }
}

fn execute(command: Command, flags: &ArgMatches) -> Result<()> {
    match &command {
        Command::Run(options) => options.log.start(),
        Command::Demo(_) => log::Options::ERRORS.start(),
        _ => log::Options::WARNINGS.start(),
    }
    match command {
        Command::Demo(options) => block_on(demo::run(options)),
        Command::Init(file) => init::run(&file),
        Command::Token => token::run(),
        Command::Check(file) => check::run(&file),
        Command::Run(options) => block_on(run::run(options)),
        Command::Apply(options) => block_on(versions::apply(options)),
        Command::History(options) => block_on(versions::history(options)),
        Command::Rollback(options) => block_on(versions::rollback(options)),
        Command::Status(options) => block_on(status::run(options)),
        Command::Console(choice) => block_on(access::console(choice)),
        Command::AdminToken(options) => block_on(access::token(options)),
        Command::Audit(options) => block_on(audit::run(options)),
        Command::Stats(options) => block_on(stats::run(options)),
        Command::Alerts(options) => block_on(alerts::run(options)),
        Command::Trace(options) => block_on(trace::run(options)),
        Command::Queue(options) => block_on(queue::run(options)),
        Command::Route(command) => block_on(route::run(command)),
        Command::Price(options) => block_on(price::run(options)),
        Command::OptOut(command) => block_on(opt_out::run(command)),
        Command::Balance(command) => block_on(balance::run(command)),
        Command::Rates(command) => block_on(rates::run(command)),
        Command::Exports(options) => block_on(exports::run(options)),
        Command::Send(options) => block_on(send::run(options, flags)),
        Command::Events(options) => events::run(&options),
        Command::Capture(options) => block_on(capture::run(options)),
        Command::Simulate(options) => block_on(simulate::run(options)),
        Command::Bench(options) => bench::run(options),
    }
}

fn block_on(command: impl Future<Output = Result<()>>) -> Result<()> {
    let runtime = tokio::runtime::Runtime::new()?;
    let result = runtime.block_on(command);
    // After a second signal, nothing is waited for.
    runtime.shutdown_background();
    result
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_two_flags_clash() {
        Command::command().debug_assert();
    }
}
