//! Keeps a plugin from running itself in order to reach the hub.

use std::collections::HashMap;
use std::env;
use std::path::Path;

use anyhow::{Result, ensure};
use kube::config::{ExecConfig, ExecInteractiveMode};

use super::process::stock_command;

/// Set for the program that a hub kubeconfig runs, and so for all that it runs in turn.
const NESTED: &str = "LANYARD_PLUGIN_NESTED";

const LOOP: &str = "a Lanyard plugin cannot reach the hub through a Lanyard plugin; \
                    give it the hub's own kubeconfig with --kubeconfig";

/// Refuses to go on below another plugin. This ends a loop that [`guard`] cannot see, such as one
/// through a script.
pub fn check_outermost() -> Result<()> {
    ensure!(env::var_os(NESTED).is_none(), LOOP);
    Ok(())
}

/// Refuses a hub user's program that is one of our plugins, and marks any other.
pub fn guard(exec: &mut ExecConfig) -> Result<()> {
    let command = exec.command.as_deref().unwrap_or_default();
    let args = exec.args.as_deref().unwrap_or_default();
    ensure!(!is_ours(command, args), "its user runs {command}, and {LOOP}");
    let mark = [("name", NESTED), ("value", "true")].map(|(key, text)| (key.into(), text.into()));
    exec.env.get_or_insert_default().push(HashMap::from(mark));
    // Our own input and output belong to the caller.
    exec.interactive_mode = Some(ExecInteractiveMode::Never);
    Ok(())
}

/// What to say when the program that [`guard`] let through has failed.
pub fn hint(exec: &ExecConfig) -> String {
    let command = exec.command.as_deref().unwrap_or_default();
    format!(
        "the hub's user runs {command}, which must succeed with no terminal and no Lanyard plugin"
    )
}

fn is_ours(command: &str, args: &[String]) -> bool {
    let name = Path::new(command).file_name().and_then(|name| name.to_str());
    stock_command(command.as_ref()).is_some()
        || match (name, args) {
            (Some("lanyard" | "kubectl-lanyard"), [first, ..]) => first == "credential",
            (Some("kubectl"), [first, second, ..]) => first == "lanyard" && second == "credential",
            _ => false,
        }
}
