//! Text that fits a terminal. Everything here escapes what other people wrote. No I/O.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use k8s_openapi::jiff::Timestamp;
use kube::core::Selector;
use lanyard_runtime::text::{self, clip, plain};

/// No line is longer, unless it holds a command that is.
pub const WIDTH: usize = 120;

/// Aligned columns, with one line for the header and one for each row. The widest columns are
/// clipped until all fit.
pub fn table<const N: usize>(header: [&str; N], rows: Vec<[String; N]>) -> Vec<String> {
    let mut widths = header.map(str::len);
    for row in &rows {
        for (width, cell) in widths.iter_mut().zip(row) {
            *width = (*width).max(plain(cell).chars().count());
        }
    }
    while widths.iter().sum::<usize>() + 2 * (N - 1) > WIDTH {
        widths.iter_mut().max().into_iter().for_each(|widest| *widest -= 1);
    }
    let clipped = rows.iter().map(|row| std::array::from_fn(|at| clip(&row[at], widths[at])));
    let table = text::table(header, clipped);
    table.lines().filter(|line| !line.is_empty()).map(String::from).collect()
}

/// `text` after `prefix`, on lines that are indented as far as that. A command in backticks stays on
/// one line, so that it can be pasted.
pub fn fold(prefix: &str, text: &str) -> String {
    let (text, room) = (plain(text), WIDTH.saturating_sub(prefix.len()).max(1));
    let mut lines = Vec::<String>::new();
    for word in words(&text) {
        let chars = Vec::from_iter(word.chars());
        let piece = if word.matches('`').count() >= 2 { chars.len() } else { room };
        for piece in chars.chunks(piece) {
            match lines.last_mut() {
                Some(line) if line.chars().count() + 1 + piece.len() <= room => {
                    line.push(' ');
                    line.extend(piece);
                }
                _ => lines.push(String::from_iter(piece)),
            }
        }
    }
    format!("{prefix}{}", lines.join(&format!("\n{}", " ".repeat(prefix.len()))))
}

/// The parts between the spaces that are outside a pair of backticks.
fn words(text: &str) -> Vec<&str> {
    let (mut paired, mut is_quoted) = (text.matches('`').count() / 2 * 2, false);
    let parts = text.split(|c: char| {
        if c == '`' && paired > 0 {
            (paired, is_quoted) = (paired - 1, !is_quoted);
        }
        c == ' ' && !is_quoted
    });
    parts.filter(|word| !word.is_empty()).collect()
}

/// The sections that have lines, with an empty line between them.
pub fn paragraphs(sections: &[Vec<String>]) -> String {
    let sections = sections.iter().filter(|lines| !lines.is_empty());
    Vec::from_iter(sections.map(|lines| lines.join("\n"))).join("\n\n")
}

/// The first `limit` of `items`, and the count of the rest.
pub fn first_of(limit: usize, items: impl IntoIterator<Item: AsRef<str>>) -> String {
    let mut items = items.into_iter();
    let named = Vec::from_iter(items.by_ref().take(limit).map(|item| plain(item.as_ref())));
    match items.count() {
        0 => named.join(", "),
        rest => format!("{} and {rest} more", named.join(", ")),
    }
}

/// "1 cluster" or "2 clusters".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// A number for a cell of a table, which is empty if there is none.
pub fn cell(number: Option<impl ToString>) -> String {
    number.map(|number| number.to_string()).unwrap_or_default()
}

/// "5m ago" or "in 2h".
pub fn relative(time: Timestamp, now: Timestamp) -> String {
    let seconds = now.as_second() - time.as_second();
    let length = match seconds.unsigned_abs() {
        length @ 0..120 => format!("{length}s"),
        length @ 120..7_200 => format!("{}m", length / 60),
        length @ 7_200..172_800 => format!("{}h", length / 3_600),
        length => format!("{}d", length / 86_400),
    };
    if seconds < 0 { format!("in {length}") } else { format!("{length} ago") }
}

/// A selector as `kubectl get -l` takes it.
pub fn selector(selector: &LabelSelector) -> String {
    match Selector::try_from(selector.clone()).map(|selector| selector.to_string()) {
        Ok(text) if text.is_empty() => "(all)".to_owned(),
        Ok(text) => plain(&text),
        Err(_) => "(invalid)".to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_clips_its_widest_columns_and_keeps_a_line_for_each_row() {
        let row = ["a".repeat(300), "two\nlines\x1b".to_owned(), "b".repeat(90), String::new()];
        let lines = table(["A", "B", "C", "D"], vec![row]);
        assert_eq!(lines.len(), 2, "{lines:?}");
        assert_eq!(lines[1].chars().count(), WIDTH);
        assert!(lines[1].contains(r"  two\nlines\u{1b}  "), "{lines:?}");
    }

    #[test]
    fn folding_breaks_anything_but_a_command() {
        let command = format!("`lanyard status{}`", " --context a".repeat(12));
        let text = format!("{} run {command}, or ` {}", "x".repeat(200), "word ".repeat(50));
        let folded = fold("  Why: ", &text);
        let long = Vec::from_iter(folded.lines().filter(|line| line.len() > WIDTH));
        assert_eq!(long, [format!("       {command},")]);
        assert_eq!((folded.matches('x').count(), folded.matches("word").count()), (212, 50));
    }

    #[test]
    fn times_and_lists_are_short() {
        let now = Timestamp::UNIX_EPOCH;
        for (second, expected) in [
            (0, "0s ago"),
            (-119, "119s ago"),
            (600, "in 10m"),
            (-7_200, "2h ago"),
            (-259_200, "3d ago"),
        ] {
            assert_eq!(relative(Timestamp::from_second(second).unwrap(), now), expected);
        }
        assert_eq!(first_of(2, ["a", "b"]), "a, b");
        assert_eq!(first_of(2, ["a", "b", "c"]), "a, b and 1 more");
    }
}
