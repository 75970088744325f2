//! Writing to standard output.

use std::io::{ErrorKind, Write};

use comfy_table::{Table, presets};

/// How a command that reports prints.
#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// For people
    #[default]
    Table,
    /// For programs
    Json,
}

/// Prints `text` and a newline. A reader that has gone, as with `| head`, is no error.
pub fn line(text: impl std::fmt::Display) -> std::io::Result<()> {
    match writeln!(std::io::stdout(), "{text}") {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        other => other,
    }
}

/// Aligned columns, with a dash in each empty cell.
pub fn table<const N: usize>(
    header: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(header);
    for cells in rows {
        table.add_row(cells.map(|cell| if cell.is_empty() { "-".to_owned() } else { cell }));
    }
    for column in table.column_iter_mut() {
        column.set_padding((0, 2));
    }
    table.trim_fmt()
}

/// Somebody else's lines, with the characters that would steer a terminal spelled out.
pub fn printable(text: &str) -> String {
    let line = |line: &str| Vec::from_iter(line.split('\t').map(crate::text::plain)).join("\t");
    Vec::from_iter(text.replace("\r\n", "\n").split('\n').map(line)).join("\n")
}
