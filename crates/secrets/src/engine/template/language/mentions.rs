//! The names in a template's text. MiniJinja says where a render failed, but not on which name.
//!
//! This is no parser. It only chooses the words of an error, and finds nothing that is not in the text.

use std::ops::Range;

/// A name with what is looked up in it, such as `cluster.labels["a/b"]`.
pub struct Mention<'a> {
    /// Empty after a bracket, as in `(config | fromjson).port`.
    pub root: &'a str,
    pub steps: Vec<&'a str>,
    /// All of that, as it is written.
    pub text: &'a str,
    /// The code that follows.
    rest: &'a str,
}

impl Mention<'_> {
    /// Whether the template allows for it not being defined.
    pub fn is_optional(&self) -> bool {
        let rest = self.rest.trim_start();
        if let Some(filter) = rest.strip_prefix('|') {
            return matches!(word(filter.trim_start()), Some(("default" | "d", _)));
        }
        let mut words = rest.split(|c: char| !is_in_word(c)).filter(|word| !word.is_empty());
        words.next() == Some("is")
            && matches!(words.find(|word| *word != "not"), Some("defined" | "undefined"))
    }

    /// Whether a slice follows, or an index that is computed.
    pub fn is_indexed(&self) -> bool {
        self.rest.starts_with('[')
    }
}

/// Where the code of each `{{ }}` and `{% %}` is.
pub fn tags(source: &str) -> Vec<Range<usize>> {
    let (mut tags, mut at) = (Vec::new(), 0);
    while let Some(found) = source[at..].find('{') {
        at += found + 1;
        let closing = match source.as_bytes().get(at) {
            Some(b'{') => "}}",
            Some(b'%') => "%}",
            Some(b'#') => "#}",
            _ => continue,
        };
        let start = at + 1;
        at = source[start..].find(closing).map_or(source.len(), |length| start + length);
        if closing != "#}" {
            tags.push(start..at);
        }
    }
    tags
}

/// The names in `code`, outside of strings. Keywords and filters are among them.
pub fn mentions(code: &str) -> Vec<Mention<'_>> {
    let (mut found, mut rest) = (Vec::new(), code);
    while let Some(first) = rest.chars().next() {
        if let Some((_, after)) = quoted(rest) {
            rest = after;
            continue;
        }
        let (root, after) = word(rest).unwrap_or(("", &rest[first.len_utf8()..]));
        let start = if root.is_empty() { after } else { rest };
        rest = after;
        if root.is_empty() && !matches!(first, ')' | ']') {
            continue;
        }
        let mut steps = Vec::new();
        while let Some((name, after)) = step(rest) {
            steps.push(name);
            rest = after;
        }
        let text = &start[..start.len() - rest.len()];
        if !text.is_empty() && !first.is_ascii_digit() {
            found.push(Mention { root, steps, text, rest });
        }
    }
    found
}

/// The filter, test or function whose name begins `at` that place, such as `filter int`.
pub fn callee(source: &str, at: usize) -> Option<String> {
    let (before, from) = source.split_at_checked(at)?;
    let (name, after) = word(from)?;
    let mut words = before.split_whitespace().rev();
    let kind = match (words.next(), words.next()) {
        (Some(last), _) if last.ends_with('|') => "filter",
        (Some("is"), _) | (Some("not"), Some("is")) => "test",
        _ if after.starts_with('(') => "function",
        _ => return None,
    };
    Some(format!("{kind} {name}"))
}

/// The name in a leading `.name` or `["name"]`, and what follows. A method is no step.
fn step(code: &str) -> Option<(&str, &str)> {
    if let Some(rest) = code.strip_prefix('.') {
        return word(rest).filter(|(_, after)| !after.starts_with('('));
    }
    let (name, after) = quoted(code.strip_prefix('[')?.trim_start())?;
    Some((name, after.trim_start().strip_prefix(']')?))
}

fn word(code: &str) -> Option<(&str, &str)> {
    let length = code.find(|c: char| !is_in_word(c)).unwrap_or(code.len());
    (length > 0).then(|| code.split_at(length))
}

/// The inside of a leading string, and what follows.
fn quoted(code: &str) -> Option<(&str, &str)> {
    let quote = code.chars().next().filter(|c| matches!(c, '"' | '\''))?;
    let (inside, mut is_escaped) = (&code[1..], false);
    for (index, c) in inside.char_indices() {
        if c == quote && !is_escaped {
            return Some((&inside[..index], &inside[index + 1..]));
        }
        is_escaped = c == '\\' && !is_escaped;
    }
    Some((inside, ""))
}

fn is_in_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::data::tests::seeded;

    #[test]
    fn names_are_found_in_tags_and_not_in_text_comments_or_strings() {
        let source = r#"a {# {{ b #} {{ c.d["e/f"].g() ~ 'h \' i' ~ 1.5 }} {% if (j).k %}"#;
        let found = tags(source).into_iter().flat_map(|tag| mentions(&source[tag]));
        let texts = Vec::from_iter(found.map(|mention| mention.text));
        assert_eq!(texts, [r#"c.d["e/f"]"#, "g", "if", "j", ".k"]);
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn any_text_gives_only_parts_of_itself(source in r#"[{}%#'"\\\[\]().|aé1 ]{0,40}"#) {
            for tag in tags(&source) {
                for mention in mentions(&source[tag]) {
                    prop_assert!(source.contains(mention.text));
                }
            }
        }
    }
}
