//! Help and completion, as a person at a shell meets them.

use std::path::Path;
use std::process::{Command, Output};

use crate::fleet::binary;

/// Loads the script, then calls the function that bash has on record for the first word.
const COMPLETE: &str = r#"
eval "$("$0" completion bash)"
COMP_WORDS=("$@")
COMP_CWORD=$(($# - 1))
function=$(complete -p "$1")
function=${function#*-F }
"${function%% *}" "$1" "${COMP_WORDS[COMP_CWORD]}" "${COMP_WORDS[COMP_CWORD - 1]}"
echo "${COMPREPLY[*]}"
"#;

fn run(program: &Path, line: &str) -> Output {
    Command::new(program).args(line.split_whitespace()).output().unwrap()
}

fn printed(output: Output) -> String {
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn bash_completes_commands_flags_and_values() {
    for (typed, offered) in [
        ("lanyard clu", "cluster"),
        ("lanyard r", "run rollout"),
        ("lanyard rollout un", "undo"),
        ("lanyard cluster re", "remove"),
        ("lanyard peering establish inv", "invite"),
        ("lanyard credential kubeconfig-secret --allow-n", "--allow-namespaces"),
        ("lanyard encryption restore-keys --ho", "--hosts"),
        ("lanyard explain syncedsecret/db -o ", "tree json fix"),
        ("kubectl-lanyard package app", "approve"),
    ] {
        let mut bash = Command::new("bash");
        bash.args(["-c", COMPLETE]).arg(binary()).args(typed.split(' '));
        assert_eq!(printed(bash.output().unwrap()).trim(), offered, "{typed}");
    }
}

#[test]
fn no_shell_is_told_of_a_hidden_command() {
    let hidden = [
        lanyard_secrets::RENDER_COMMAND,
        lanyard_packages::STARLARK_COMMAND,
        lanyard_packages::CEL_COMMAND,
    ];
    for shell in ["bash", "zsh", "fish", "elvish", "powershell"] {
        let script = printed(run(binary(), &format!("completion {shell}")));
        assert!(script.contains("restore-keys"), "{shell}");
        assert_eq!(hidden.iter().find(|command| script.contains(*command)), None, "{shell}");
        assert_eq!(script.contains("kubectl-lanyard"), matches!(shell, "bash" | "zsh" | "fish"));
    }
}

#[test]
fn every_way_to_ask_for_help_ends_in_examples() {
    for (line, example) in [
        ("--help", "lanyard doctor"),
        ("cluster add -h", "lanyard cluster add east"),
        ("help cluster add", "lanyard cluster add east"),
        ("rollout --help", "lanyard rollout undo db"),
        ("credential --help", "lanyard credential whoami"),
        ("credential token -h", "lanyard credential token --in-cluster"),
        ("credential help trust", "lanyard credential trust --audience"),
    ] {
        let help = printed(run(binary(), line));
        let (_, examples) = help.split_once("\nExamples:\n").expect(line);
        assert!(examples.contains(example), "{line}: {help}");
    }
}

#[test]
fn a_bare_group_shows_examples_and_a_mistake_does_not() {
    for (line, examples) in [("credential", true), ("cluster", true), ("credential token", false)] {
        let output = run(binary(), line);
        assert_eq!(output.status.code(), Some(2), "{line}");
        let said = String::from_utf8(output.stderr).unwrap();
        assert!(said.contains(&format!("Usage: lanyard {line}")), "{said}");
        assert_eq!(said.contains("Examples:"), examples, "{said}");
    }
}
