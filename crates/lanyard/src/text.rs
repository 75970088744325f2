//! Keeping other people's text as text, in each format.

use std::fmt::Write;

use serde::Serialize;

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

/// JSON that is as safe in a `script` element as on a terminal.
pub fn json(value: &impl Serialize, pretty: bool) -> serde_json::Result<String> {
    let json =
        if pretty { serde_json::to_string_pretty(value) } else { serde_json::to_string(value) }?;
    // Within strings serde has escaped all below a space, and the rest occur nowhere else.
    let mut safe = String::with_capacity(json.len());
    for c in json.chars() {
        if c == '<' || (c > '~' && steers(c)) {
            _ = write!(safe, "\\u{:04x}", u32::from(c));
        } else {
            safe.push(c);
        }
    }
    Ok(safe)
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

/// Control characters, those that set the direction of text, and the two more that XML forbids.
fn steers(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
}
