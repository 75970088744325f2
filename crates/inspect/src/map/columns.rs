//! Tables and sentences that fit a terminal. No I/O.

use lanyard_runtime::text::{self, plain};

/// The most characters on a line.
pub const WIDTH: usize = 120;

/// The spaces between two columns.
const GAP: usize = 2;

/// How many names of a list, or rows of a table of problems, are printed before the rest is counted.
const SHOWN: usize = 12;

/// Whether long lists are printed whole.
#[derive(Clone, Copy, PartialEq)]
pub enum Lists {
    Cut,
    Whole,
}

impl Lists {
    /// The items to print, and a remark on the rest.
    pub fn cut<T>(self, mut items: Vec<T>) -> (Vec<T>, Option<String>) {
        if self == Self::Whole || items.len() <= SHOWN + 1 {
            return (items, None);
        }
        let more = format!("and {} more", items.len() - SHOWN);
        items.truncate(SHOWN);
        (items, Some(more))
    }

    /// `names` between commas.
    pub fn of(self, names: impl IntoIterator<Item: ToString>) -> String {
        let names = Vec::from_iter(names.into_iter().map(|name| name.to_string()));
        let (names, more) = self.cut(names);
        plain(&Vec::from_iter([names.join(", ")].into_iter().chain(more)).join(" "))
    }
}

/// Aligned columns, in which cells are folded until the whole fits. It is empty without rows.
pub fn table<const N: usize>(header: [&str; N], rows: Vec<[String; N]>) -> String {
    if rows.is_empty() {
        return String::new();
    }
    // A column keeps its longest word whole for as long as another can give way, and one with lists
    // stays half as wide again as the others.
    let mut widths = header.map(length);
    let (mut least, mut weights) = (widths, [3_usize; N]);
    for (column, cell) in rows.iter().flat_map(|row| row.iter().enumerate()) {
        widths[column] = cell.lines().map(length).fold(widths[column], usize::max).min(WIDTH);
        least[column] = cell.split_whitespace().map(length).fold(least[column], usize::max);
        if cell.contains(", ") {
            weights[column] = 2;
        }
    }
    while widths.iter().sum::<usize>() + GAP * (N - 1) > WIDTH {
        let excess = |&at: &usize| (widths[at] > least[at], widths[at] * weights[at]);
        let Some(column) = (0..N).max_by_key(excess) else { break };
        widths[column] -= 1;
    }
    let folded = rows.iter().map(|row| std::array::from_fn(|at| fold(&row[at], widths[at])));
    text::table(header, folded)
}

/// Each of `texts` on lines of its own, made safe to print.
pub fn sentences(texts: impl IntoIterator<Item: ToString>) -> String {
    fold(&lines(texts), WIDTH)
}

/// The same, unfolded, for a cell.
pub fn lines(texts: impl IntoIterator<Item: ToString>) -> String {
    Vec::from_iter(texts.into_iter().map(|text| plain(&text.to_string()))).join("\n")
}

/// The `parts` that are not empty, with an empty line between them.
pub fn paragraphs(parts: impl IntoIterator<Item = String>) -> String {
    Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join("\n\n")
}

/// Breaks `text` between words, and within a word that is longer than a line.
fn fold(text: &str, width: usize) -> String {
    let mut folded = Vec::new();
    for line in text.lines() {
        let mut open = String::new();
        for word in line.split(' ') {
            if !open.is_empty() && length(&open) + 1 + length(word) > width {
                folded.push(std::mem::take(&mut open));
            } else if !open.is_empty() {
                open.push(' ');
            }
            open.push_str(word);
            while let Some((end, _)) = open.char_indices().nth(width) {
                folded.push(open.drain(..end).collect::<String>());
            }
        }
        folded.push(open);
    }
    folded.join("\n")
}

fn length(text: &str) -> usize {
    text.chars().count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_fits_and_loses_no_text() {
        let names = Lists::Whole.of((0..40).map(|index| format!("cluster-{index}")));
        for word in ["short".to_owned(), "é".repeat(63), "é".repeat(300)] {
            let printed = table(["A", "B", "C"], vec![[word.clone(), names.clone(), word.clone()]]);
            assert!(printed.lines().all(|line| length(line) <= WIDTH), "{printed}");
            assert_eq!(printed.matches('é').count(), 2 * word.matches('é').count());
            assert_eq!(printed.matches("cluster-").count(), 40, "{printed}");
        }
    }

    #[test]
    fn a_list_is_cut_only_where_that_saves_something() {
        assert!(Lists::Cut.of(1..=13).ends_with("12, 13"));
        assert!(Lists::Cut.of(1..=1000).ends_with("11, 12 and 988 more"));
        assert!(Lists::Whole.of(1..=1000).ends_with("999, 1000"));
    }
}
