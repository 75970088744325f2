//! The page of commands, from clap's tree.

use std::collections::HashMap;

use clap::{Arg, Command};

use super::{codes, sentences, table};
use crate::help;

pub fn page() -> Vec<String> {
    let mut root = help::command();
    root.build();
    let mut blocks = vec![
        "# Commands".to_owned(),
        "`lanyard COMMAND --help` prints the same. The exit status is 0 for success, 1 for a failure \
         and 2 for\nwrong usage."
            .to_owned(),
    ];
    // A group of flags is spelled out once, under the first command that has it.
    let mut first_with = HashMap::new();
    for (path, command) in help::tree(&root, "") {
        let level = if path.contains(' ') { "###" } else { "##" };
        blocks.push(format!("{level} {}", format!("lanyard {path}").trim_end()));
        blocks.push(about(command.get_long_about().or(command.get_about())) + ".");
        let usage = command.clone().render_usage().to_string().replace("Usage:", "");
        let usage = Vec::from_iter(usage.lines().map(str::trim)).join("\n");
        blocks.push(format!("```text\n{usage}\n```"));

        let children = help::tree(command, &path).into_iter().skip(1);
        let children = children.filter(|(below, child)| *below == help::below(&path, child));
        let rows =
            Vec::from_iter(children.map(|(path, child)| [link(&path), about(child.get_about())]));
        blocks.extend((!rows.is_empty()).then(|| table(["Command", "Purpose"], rows)));

        let mut shared = Vec::new();
        for (heading, arguments) in groups(command) {
            let text =
                table([heading.unwrap_or("Argument"), "Meaning"], arguments.into_iter().map(row));
            match heading.zip(first_with.get(&text)) {
                Some((heading, first)) => shared.push(format!("- {heading}: the flags of {first}")),
                None => {
                    first_with.insert(text.clone(), link(&path));
                    blocks.push(text);
                }
            }
        }
        blocks.extend((!shared.is_empty()).then(|| shared.join("\n")));
        if !command.is_subcommand_required_set() {
            blocks.push(format!("```sh\n{}\n```", help::examples(command, &path)));
        }
    }
    blocks
}

fn link(path: &str) -> String {
    format!("[`{path}`](#lanyard-{})", path.replace(' ', "-"))
}

fn about(text: Option<&clap::builder::StyledStr>) -> String {
    sentences(text.map(ToString::to_string))
}

/// A command's arguments by heading, with those that have none first.
fn groups(command: &Command) -> Vec<(Option<&str>, Vec<&Arg>)> {
    let mut groups: Vec<(_, Vec<_>)> = Vec::new();
    for argument in command
        .get_arguments()
        .filter(|argument| !argument.is_hide_set() && argument.get_id() != "help")
    {
        let heading = argument.get_help_heading();
        match groups.iter_mut().find(|(known, _)| *known == heading) {
            Some((_, members)) => members.push(argument),
            None => groups.push((heading, vec![argument])),
        }
    }
    groups.sort_by_key(|(heading, _)| heading.is_some());
    groups
}

fn row(argument: &Arg) -> [String; 2] {
    let short = argument.get_short().map(|letter| format!("-{letter}, ")).unwrap_or_default();
    let listed = |label, words: Vec<String>| match words.is_empty() {
        true => String::new(),
        false => format!("{label} {}", codes(words)),
    };
    let mut meaning = vec![about(argument.get_long_help().or(argument.get_help()))];
    if argument.get_action().takes_values() {
        let choices =
            argument.get_possible_values().into_iter().filter(|choice| !choice.is_hide_set());
        let defaults =
            argument.get_default_values().iter().map(|value| value.display().to_string());
        meaning
            .push(listed("One of", choices.map(|choice| choice.get_name().to_owned()).collect()));
        meaning.push(listed(
            "Default:",
            defaults
                .filter(|value| !value.is_empty() && !argument.is_hide_default_value_set())
                .collect(),
        ));
    }
    let variable = argument.get_env().map(|name| name.display().to_string());
    meaning.push(listed("Variable:", Vec::from_iter(variable)));
    [format!("`{short}{argument}`"), sentences(meaning)]
}
