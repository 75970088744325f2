//! The commands in the manual's code blocks parse.

#[expect(dead_code, reason = "the end-to-end tests use the rest")]
#[path = "../../tests/e2e/manual/markdown.rs"]
mod markdown;

use clap::Parser;

use self::markdown::{Block, pages};
use crate::cli::Cli;

/// The words of each call of `lanyard` in a block, with the block's own variables filled in.
fn calls(block: &Block) -> Vec<Vec<String>> {
    let text = block.text.replace("\\\n", "");
    let mut lines: Vec<_> = match &*block.language {
        "sh" | "bash" => text.lines().collect(),
        "console" => text.lines().filter_map(|line| line.strip_prefix("$ ")).collect(),
        _ => Vec::new(),
    };
    lines.reverse();
    let (mut variables, mut calls) = (Vec::new(), Vec::new());
    while let Some(line) = lines.pop() {
        let fill = |line: String, (name, value): &(String, String)| line.replace(name, value);
        let mut line = variables.iter().fold(line.to_owned(), fill);
        let words = loop {
            match shlex::split(&line) {
                Some(words) => break words,
                None => line = format!("{line}\n{}", lines.pop().expect("a closing quote")),
            }
        };
        if let [only] = &words[..] {
            variables.extend(
                only.split_once('=').map(|(name, value)| (format!("${name}"), value.into())),
            );
        }
        for command in words.split(|word| ["|", "&&", "||", ";"].contains(&&**word)) {
            let command = command.iter().skip_while(|word| word.contains('=') || *word == "sudo");
            let command = Vec::from_iter(command.take_while(|word| !word.starts_with(['>', '<'])));
            if command.first().is_some_and(|word| word.rsplit('/').next() == Some("lanyard")) {
                calls.push(command.into_iter().cloned().collect());
            }
        }
    }
    calls
}

#[test]
fn calls_are_found_as_a_shell_would_find_them() {
    let text = "flags=\"-n a\"\n# lanyard no\nlanyard one $flags \\\n  --x > file # note\n\
                cat f | A=b ./lanyard two | jq '.a\n .b' && sudo lanyard three\nhelm install lanyard\n";
    let found = calls(&Block { language: "sh".into(), text: text.into() });
    let found = Vec::from_iter(found.iter().map(|words| words.join(" ")));
    assert_eq!(found, ["lanyard one -n a --x", "./lanyard two", "lanyard three"]);
}

#[test]
fn every_command_in_a_page_parses() {
    let (mut count, mut refused) = (0, String::new());
    for page in pages() {
        for words in page.blocks.iter().flat_map(calls) {
            count += 1;
            // `--help` and `--version` end the parse with an error that is none.
            if let Some(error) = Cli::try_parse_from(&words).err().filter(clap::Error::use_stderr) {
                refused += &format!("\n{}: {}\n{error}", page.path.display(), words.join(" "));
            }
        }
    }
    assert!(count > 0);
    assert!(refused.is_empty(), "{refused}");
}
