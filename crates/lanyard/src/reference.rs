//! Keeps `docs/reference` equal to what the code says.

mod commands;
mod conditions;
mod fields;
mod metrics;
mod source;

use crate::generated::{self, BLESS, root};

/// Compares a page with its file.
fn check(name: &str, blocks: Vec<String>) {
    let page = format!("<!-- Do not edit. Written by: {BLESS} -->\n\n{}\n", blocks.join("\n\n"));
    generated::check(&format!("docs/reference/{name}"), Some(&page));
}

fn table<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let row = |cells: [String; N]| format!("| {} |", cells.map(|text| cell(&text)).join(" | "));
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
    Vec::from_iter(words.into_iter().map(|word| format!("`{word}`"))).join(", ")
}

/// Sentences in a row, leaving out empty ones.
fn sentences(parts: impl IntoIterator<Item = String>) -> String {
    let parts: Vec<_> = parts.into_iter().filter(|part| !part.is_empty()).collect();
    Vec::from_iter(parts.iter().map(|part| part.trim_end_matches('.'))).join(". ")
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
