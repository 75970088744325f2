//! Command-line flags, read as kube-apiserver reads them.

use std::ops::Range;

/// One use of a flag.
struct Use<'a> {
    words: Range<usize>,
    value: &'a str,
}

fn uses<'a>(words: &'a [String], name: &str) -> Vec<Use<'a>> {
    let at = |(index, word): (usize, &'a String)| {
        let flag = word.strip_prefix("--")?;
        let next = words.get(index + 1).filter(|next| !next.starts_with('-'));
        let (given, value, length) = match (flag.split_once('='), next) {
            (Some((given, value)), _) => (given, value, 1),
            (None, Some(next)) => (flag, next.as_str(), 2),
            (None, None) => (flag, "true", 1),
        };
        (given.replace('_', "-") == name).then_some(Use { words: index..index + length, value })
    };
    words.iter().enumerate().filter_map(at).collect()
}

/// The last value of a flag. A switch with no value is `true`.
pub(super) fn get<'a>(words: &'a [String], name: &str) -> Option<&'a str> {
    uses(words, name).pop().map(|found| found.value)
}

/// Removes every use of a flag.
pub(super) fn remove(words: &mut Vec<String>, name: &str) {
    let ranges: Vec<_> = uses(words, name).into_iter().map(|found| found.words).collect();
    for range in ranges.into_iter().rev() {
        words.drain(range);
    }
}

/// Whether Go takes `value` for true.
pub(super) fn is_on(value: &str) -> bool {
    ["1", "t", "T", "true", "True", "TRUE"].contains(&value)
}
