//! The examples at the end of each command's help.

mod examples;
#[cfg(test)]
mod manual;

use clap::{Command, CommandFactory};

use self::examples::{EXAMPLES, Example};
use crate::cli::Cli;

/// Longer lines go on after a backslash, so that they can be pasted from an 80-column terminal.
const WIDTH: usize = 74;

/// The whole command tree, with its examples.
pub fn command() -> Command {
    attach(Cli::command(), "")
}

fn attach(command: Command, path: &str) -> Command {
    let indent = |line: &str| format!("  {line}").trim_end().to_owned();
    let lines = Vec::from_iter(examples(&command, path).lines().map(indent));
    let heading = *command.get_styles().get_header();
    let text = format!("{heading}Examples:{heading:#}\n{}", lines.join("\n"));
    command.after_help(text).mut_subcommands(|child| {
        let path = below(path, &child);
        if child.is_hide_set() { child } else { attach(child, &path) }
    })
}

/// The path of `child`, whose parent has `path`.
pub fn below(path: &str, child: &Command) -> String {
    format!("{path} {}", child.get_name()).trim_start().to_owned()
}

/// A command's examples as a script. A group with none shows the first of each of its commands.
pub fn examples(command: &Command, path: &str) -> String {
    let of = |path: String| EXAMPLES.iter().filter(move |example| example.command == path);
    let mut shown: Vec<_> = of(path.to_owned()).collect();
    if shown.is_empty() {
        shown.extend(command.get_subcommands().filter_map(|child| of(below(path, child)).next()));
    }
    let script = |example: &Example| format!("# {}\n{}", example.comment, fold(example.line));
    Vec::from_iter(shown.into_iter().map(script)).join("\n\n")
}

/// Breaks a line before a long flag, a pipe or a redirection.
fn fold(line: &str) -> String {
    let mut phrases: Vec<String> = Vec::new();
    for word in line.split(' ') {
        match phrases.last_mut() {
            Some(phrase) if !word.starts_with("--") && !matches!(word, "|" | ">") => {
                *phrase += &format!(" {word}");
            }
            _ => phrases.push(word.to_owned()),
        }
    }
    let mut lines: Vec<String> = Vec::new();
    for phrase in phrases {
        match lines.last_mut() {
            Some(line) if line.len() + phrase.len() < WIDTH => *line += &format!(" {phrase}"),
            Some(_) => lines.push(format!("  {phrase}")),
            None => lines.push(phrase),
        }
    }
    lines.join(" \\\n")
}

/// Every command that is not hidden, with its path, parents first.
#[cfg(test)]
pub fn tree<'a>(command: &'a Command, path: &str) -> Vec<(String, &'a Command)> {
    let children = command
        .get_subcommands()
        .filter(|child| !child.is_hide_set() && child.get_name() != "help");
    let mut all = vec![(path.to_owned(), command)];
    all.extend(children.flat_map(|child| tree(child, &below(path, child))));
    all
}

#[cfg(test)]
mod tests {
    use clap::FromArgMatches;

    use super::*;

    #[test]
    fn every_command_has_an_example() {
        let root = command();
        let tree = tree(&root, "");
        for (path, command) in &tree {
            let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
            assert!(help.contains("\n  lanyard "), "add `lanyard {path}` to help/examples.rs");
            for line in help.lines() {
                assert!(line.len() <= 80, "a terminal would wrap `{line}`");
            }
        }
        for Example { command, .. } in EXAMPLES {
            assert!(
                tree.iter().any(|(path, _)| path == command),
                "there is no `lanyard {command}`"
            );
        }
    }

    #[test]
    fn every_example_parses_as_it_is_shown_and_calls_its_command() {
        for Example { command: path, line, .. } in EXAMPLES {
            let words = shlex::split(&fold(line).replace("\\\n", "")).unwrap();
            assert_eq!(Some(&words), shlex::split(line).as_ref());
            assert_eq!(words[0], "lanyard");
            let words = words.iter().take_while(|word| !word.starts_with(['|', '>', '<']));
            let matches = Cli::command().try_get_matches_from(words);
            let matches = matches.unwrap_or_else(|error| panic!("{line}\n{error}"));
            assert!(Cli::from_arg_matches(&matches).is_ok(), "{line}");

            let called =
                std::iter::successors(matches.subcommand(), |(_, matches)| matches.subcommand());
            let called = Vec::from_iter(called.map(|(name, _)| name)).join(" ");
            assert!(called.starts_with(path), "`{line}` is no example of `lanyard {path}`");
        }
    }
}
