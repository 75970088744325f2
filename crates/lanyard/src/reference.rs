//! Keeps `docs/reference` equal to what the code says.

mod commands;
mod conditions;
mod fields;
mod metrics;
mod source;

use std::path::{Path, PathBuf};
use std::{env, fs};

const BLESS: &str = "LANYARD_BLESS=1 cargo test --workspace --bins reference";

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// Compares a page with its file, which it first rewrites if asked to.
fn check(name: &str, blocks: Vec<String>) {
    let path = root().join("docs/reference").join(name);
    let page = format!("<!-- Do not edit. Written by: {BLESS} -->\n\n{}\n", blocks.join("\n\n"));
    if env::var_os("LANYARD_BLESS").is_some_and(|value| value == "1") {
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, &page).unwrap();
    }
    let found = fs::read_to_string(path).unwrap_or_default();
    assert!(found == page, "docs/reference/{name} is stale; run `{BLESS}`");
}

fn table<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let row = |cells: [String; N]| format!("| {} |", cells.map(|it| cell(&it)).join(" | "));
    let mut lines = vec![row(header.map(String::from)), format!("|{}", "---|".repeat(N))];
    lines.extend(rows.into_iter().map(row));
    lines.join("\n")
}

/// Text on one line, in which nothing outside backticks is taken for markup.
fn cell(text: &str) -> String {
    let text = Vec::from_iter(text.split_whitespace()).join(" ").replace('|', "\\|");
    let parts = text.split('`').enumerate().map(|(index, part)| match index % 2 {
        0 => part.replace('<', "\\<").replace('*', "\\*"),
        _ => part.to_owned(),
    });
    Vec::from_iter(parts).join("`")
}

/// Words as code, with commas between them.
fn codes(words: impl IntoIterator<Item = impl std::fmt::Display>) -> String {
    Vec::from_iter(words.into_iter().map(|it| format!("`{it}`"))).join(", ")
}

/// Sentences in a row, leaving out empty ones.
fn sentences(parts: impl IntoIterator<Item = String>) -> String {
    let parts: Vec<_> = parts.into_iter().filter(|it| !it.is_empty()).collect();
    Vec::from_iter(parts.iter().map(|it| it.trim_end_matches('.'))).join(". ")
}

#[test]
fn the_commands_are_current() {
    check("commands.md", commands::page());
}

#[test]
fn the_fields_are_current() {
    check("fields.md", fields::page());
}

#[test]
fn the_conditions_are_current() {
    check("conditions.md", conditions::page());
}

#[test]
fn the_metrics_are_current() {
    check("metrics.md", metrics::page());
}
