//! The `aitest` program.

mod draft;
mod kv;
mod limits;
mod login;
mod mend;
mod output;
mod report;
mod server;
mod sweep;
mod test_command;
mod tools;
mod tryout;

use std::ffi::OsString;
use std::io::Write;
use std::sync::Arc;

use clap::{Parser, Subcommand, ValueEnum};

use crate::Result;
use crate::demo::{self, Bank, Demo, Store, Transport};
use crate::support::runtime::runtime;
use output::say;

/// Tests for AI agents and the tools they use.
#[derive(Parser)]
#[command(name = "aitest", version)]
struct Program {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// List what an MCP server offers, and find what would trouble a model, a provider or a host
    Tools(tools::Arguments),
    /// Run one prompt against an MCP server, and keep it as a test if you like
    Try(tryout::Arguments),
    /// Write a verified suite for an MCP server
    Draft(draft::Arguments),
    /// Search for wording under which more tests pass, and prove it on sealed tests
    Mend(mend::Arguments),
    /// Run the tests again under each fault at each tool that they call, and say how the agent bore it
    Sweep(sweep::Arguments),
    /// Render and merge JSON reports, or the journal of the last suite
    Report(Box<report::Arguments>),
    /// Tell regressions between two JSON reports from noise; the exit status is 1 for a regression
    Compare {
        old: std::path::PathBuf,
        new: std::path::PathBuf,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Log in to an MCP server that uses OAuth, and keep the tokens for later runs
    Login(login::Arguments),
    /// Write pytest files for an agent-benchmark suite, and list what could not be carried over
    Migrate {
        /// The suite's YAML file
        suite: std::path::PathBuf,
        /// The folder for the new files; none is overwritten
        #[arg(long, value_name = "DIR")]
        out: std::path::PathBuf,
    },
    /// Run a built-in MCP server
    Serve {
        server: BuiltIn,
        #[arg(long, default_value = "stdio")]
        transport: Transport,
        /// The address to listen on
        #[arg(long, default_value = "127.0.0.1")]
        host: String,
        /// The port to listen on; 0 picks a free one
        #[arg(long, default_value_t = 8000)]
        port: u16,
    },
    /// Use the key-value server's tools from the command line
    Kv(kv::Arguments),
    /// The stdio server that a gateway's mcp_config names
    #[command(hide = true)]
    Proxy,
}

#[derive(Clone, Copy, ValueEnum)]
enum BuiltIn {
    /// A key-value store
    Kv,
    /// Two bank accounts
    Bank,
}

/// Runs the program with `arguments`, which do not include its name. Gives the exit status.
pub fn main(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let program = match Program::try_parse_from(std::iter::once("aitest".into()).chain(arguments)) {
        Ok(program) => program,
        Err(error) => {
            let _ = error.print();
            return if error.use_stderr() { 2 } else { 0 };
        }
    };
    run(program.command).unwrap_or_else(|error| {
        let _ = writeln!(std::io::stderr(), "aitest: {error}");
        2
    })
}

fn run(command: Command) -> Result<u8> {
    match command {
        Command::Report(arguments) => report::run(*arguments),
        Command::Compare { old, new, json } => report::compare(&old, &new, json),
        Command::Tools(arguments) => tools::run(arguments),
        Command::Try(arguments) => tryout::run(arguments),
        Command::Draft(arguments) => draft::run(arguments),
        Command::Mend(arguments) => mend::run(arguments),
        Command::Sweep(arguments) => sweep::run(arguments),
        Command::Login(arguments) => login::run(arguments),
        Command::Migrate { suite, out } => {
            say(crate::migrate::migrate(&suite, &out)?);
            Ok(0)
        }
        Command::Proxy => crate::gateway::relay_stdio().map(|()| 0),
        Command::Kv(arguments) => kv::run(&arguments),
        Command::Serve { server, transport, host, port } => {
            let demo: Arc<dyn Demo> = match server {
                BuiltIn::Kv => Arc::new(Store::default()),
                BuiltIn::Bank => Arc::new(Bank::default()),
            };
            runtime()?.block_on(demo::serve(demo, transport, &host, port)).map(|()| 0)
        }
    }
}
