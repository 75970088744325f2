//! The `lanyard` command: arguments, wiring and output.

mod args;
mod cli;
mod cluster;
mod completion;
mod credential;
mod doctor;
mod encryption;
mod explain;
#[cfg(test)]
mod generated;
mod help;
mod install;
mod kms;
mod map;
mod output;
mod package;
mod peering;
#[cfg(test)]
mod reference;
mod rollout;
mod run;
mod source;
mod status;
mod sync;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::error::ErrorKind::{DisplayHelp, DisplayHelpOnMissingArgumentOrSubcommand};
use clap::{CommandFactory, Parser};

use lanyard_runtime::UsageError;

use crate::cli::{Cli, Command, CredentialCli};

fn main() -> ExitCode {
    let command = parse(arguments());
    lanyard_net::install_tls_provider();
    match execute(command) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if error.is::<lanyard_access::plugin::PluginFailure>() => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::from(if error.is::<UsageError>() { 2 } else { 1 })
        }
    }
}

/// A plugin is a new process for every call, so it is spared setting up the other commands' flags.
/// The examples are attached only once it is clear that help is wanted.
fn parse(arguments: Vec<OsString>) -> Command {
    let parsed = match &arguments[..] {
        [_, rest @ ..] if rest.first().is_some_and(|word| word == "credential") => {
            CredentialCli::try_parse_from(rest).map(|cli| Command::Credential(cli.command))
        }
        all => Cli::try_parse_from(all).map(|cli| cli.command),
    };
    parsed.unwrap_or_else(|error| match error.kind() {
        DisplayHelp | DisplayHelpOnMissingArgumentOrSubcommand => {
            help::command().try_get_matches_from(arguments).err().unwrap_or(error).exit()
        }
        _ => error.exit(),
    })
}

/// The command line, with a stock plugin's file name spelled out as the command that replaces it.
fn arguments() -> Vec<OsString> {
    let mut arguments: Vec<_> = std::env::args_os().collect();
    if let Some(command) =
        arguments.first().and_then(|name| lanyard_access::plugin::stock_command(name))
    {
        arguments.splice(..1, ["lanyard", "credential", command].map(OsString::from));
    }
    arguments
}

/// One thread is enough for work that waits on the network, and keeps memory low.
fn execute(command: Command) -> anyhow::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let result = runtime.block_on(async {
        match command {
            Command::Manifests(args) => install::manifests(args),
            Command::Install(args) => install::install(args).await,
            Command::Uninstall(args) => install::uninstall(args).await,
            Command::Run(args) => run::run(*args).await,
            Command::Status(args) => status::status(args).await,
            Command::Sync(args) => sync::sync(args).await,
            Command::Rollout(command) => rollout::execute(command).await,
            Command::Source(command) => source::execute(command).await,
            Command::Doctor(args) => doctor::doctor(args).await,
            Command::Explain(args) => explain::explain(args).await,
            Command::Map(args) => map::map(args).await,
            Command::Cluster(command) => cluster::execute(command).await,
            Command::Credential(command) => credential::execute(command).await,
            Command::Peering(command) => peering::execute(command).await,
            Command::Kms(args) => kms::run(args).await,
            Command::Encryption(args) => encryption::execute(args).await,
            Command::Package(command) => package::execute(command).await,
            Command::Completion(args) => completion::completion(args, &Cli::command()),
            Command::Render => Ok(lanyard_secrets::render_in_child()?),
            Command::Starlark => Ok(lanyard_packages::starlark_in_child()?),
            Command::Cel => Ok(lanyard_packages::cel_in_child()?),
        }
    });
    // A hung name lookup must not hold up the exit.
    runtime.shutdown_background();
    result
}
