//! Lists and tables for messages, and escaping for text that other people wrote.

use std::fmt::Write;

use comfy_table::{Table, presets};

/// How many items of a long list a message names.
const NAMED: usize = 4;

/// `text` on one line, with whatever steers a terminal or reorders its neighbours spelled out.
pub fn plain(text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    for c in text.chars() {
        if steers(c) { plain.extend(c.escape_default()) } else { plain.push(c) }
    }
    plain
}

/// [`plain`], for an element or an attribute of XML or HTML.
pub fn markup(text: &str) -> String {
    let text = plain(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    text.replace('"', "&quot;").replace('\'', "&#39;")
}

/// `json`, made as safe in a `script` element as on a terminal.
pub fn safe_json(json: &str) -> String {
    // Within strings serde has escaped all below a space, and the rest occur nowhere else.
    let mut safe = String::with_capacity(json.len());
    for c in json.chars() {
        if c == '<' || (c > '~' && steers(c)) {
            _ = write!(safe, "\\u{:04x}", u32::from(c));
        } else {
            safe.push(c);
        }
    }
    safe
}

/// `words` between commas, on lines of about `width` characters.
pub fn wrap<'a>(words: impl IntoIterator<Item = &'a str>, width: usize) -> Vec<String> {
    let mut lines = Vec::<String>::new();
    for word in words {
        match lines.last_mut() {
            Some(line) if line.len() + word.len() + 3 <= width => *line += &format!(", {word}"),
            last => {
                last.into_iter().for_each(|line| line.push(','));
                lines.push(word.to_owned());
            }
        }
    }
    lines
}

/// `text` in at most `width` characters. Names differ at either end, so the middle goes.
pub fn clip(text: &str, width: usize) -> String {
    let chars = Vec::from_iter(plain(text).chars());
    if chars.len() <= width {
        return String::from_iter(chars);
    }
    let (head, tail) = (width / 2, chars.len() - (width - 1) / 2);
    chars[..head].iter().chain(&['…']).chain(&chars[tail..]).collect()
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
    let line = |line: &str| Vec::from_iter(line.split('\t').map(plain)).join("\t");
    Vec::from_iter(text.replace("\r\n", "\n").split('\n').map(line)).join("\n")
}

/// The first few of `items`, and the count of the rest.
pub fn some_of(items: impl IntoIterator<Item: ToString>) -> String {
    let items = Vec::from_iter(items.into_iter().map(|item| item.to_string()));
    match items.split_at_checked(NAMED) {
        Some((named, rest @ [_, _, ..])) => format!("{} and {} more", named.join(", "), rest.len()),
        _ => items.join(", "),
    }
}

/// `word` quoted for a shell, where it needs to be. RBAC allows nearly anything in a name.
pub fn shell_word(word: &str) -> String {
    if word.chars().all(|c| c.is_ascii_alphanumeric() || "-_.:/@=,".contains(c)) {
        word.to_owned()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}

/// A list as flags and annotations spell it.
pub fn commas(items: impl IntoIterator<Item: ToString>) -> String {
    Vec::from_iter(items.into_iter().map(|item| item.to_string())).join(",")
}

/// `items` without repeats, in their order.
pub fn distinct<T: PartialEq>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut seen = Vec::new();
    for item in items {
        if !seen.contains(&item) {
            seen.push(item);
        }
    }
    seen
}

/// Control characters, those that set the direction of text, and the two more that XML forbids.
fn steers(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_list_is_cut_short() {
        let cases = [(1, "1"), (5, "1, 2, 3, 4, 5"), (200, "1, 2, 3, 4 and 196 more")];
        for (count, expected) in cases {
            assert_eq!(some_of(1..=count), expected);
        }
    }

    #[test]
    fn a_name_stays_one_word_in_a_shell() {
        for name in ["lanyard:watched", "two words", "it's", "$(date)"] {
            assert_eq!(shlex::split(&shell_word(name)).unwrap(), [name]);
        }
    }
}
