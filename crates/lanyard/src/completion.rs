//! `lanyard completion`: a script that teaches a shell the commands and their flags.

use clap_complete::Shell;

use crate::output;

/// The arguments of `lanyard completion`.
#[derive(clap::Args)]
pub struct CompletionArgs {
    /// The shell
    shell: Shell,
}

/// Prints the script for the commands in `all`.
pub fn completion(
    CompletionArgs { shell }: CompletionArgs,
    all: &clap::Command,
) -> anyhow::Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut offered(all), "lanyard", &mut script);
    Ok(output::line(also_as_plugin(shell, String::from_utf8(script)?).trim_end())?)
}

/// The generators would offer hidden commands too.
fn offered(all: &clap::Command) -> clap::Command {
    clap::Command::new("lanyard")
        .version(env!("CARGO_PKG_VERSION"))
        .subcommands(all.get_subcommands().filter(|command| !command.is_hide_set()).cloned())
}

/// Lets the same script serve the name under which kubectl finds the binary.
fn also_as_plugin(shell: Shell, script: String) -> String {
    let beside = |script: String, end: &str| {
        script.replace(&format!("{end}\n"), &format!("{end} kubectl-lanyard\n"))
    };
    match shell {
        Shell::Bash => beside(script, "-o default lanyard"),
        Shell::Zsh => beside(beside(script, "#compdef lanyard"), "compdef _lanyard lanyard"),
        Shell::Fish => script + "complete -c kubectl-lanyard --wraps lanyard\n",
        _ => script,
    }
}
