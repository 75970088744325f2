//! What is wrong with a file and where, without quoting a value.

use std::fmt;

use serde_saphyr::granit_parser::Marker;

/// What is wrong with a file, and where.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct Error {
    pub(crate) at: Option<Position>,
    pub(crate) path: String,
    pub(crate) cause: String,
}

/// A place in a file. Lines and columns count from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Position {
    pub line: usize,
    pub column: usize,
}

impl Error {
    /// An error about a file as a whole.
    pub fn new(cause: impl fmt::Display) -> Self {
        Self { at: None, path: String::new(), cause: cause.to_string() }
    }

    /// The same without its line and column, for text that nobody has seen.
    #[must_use]
    pub fn without_position(self) -> Self {
        Self { at: None, ..self }
    }

    pub(crate) fn at(position: Position, cause: impl fmt::Display) -> Self {
        Self { at: Some(position), ..Self::new(cause) }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(Position { line, column }) = self.at {
            write!(f, "line {line}, column {column}: ")?;
        }
        if !self.path.is_empty() {
            write!(f, "{}: ", self.path)?;
        }
        f.write_str(&self.cause)
    }
}

impl Position {
    /// Where whatever follows `text` begins.
    pub(crate) fn after(text: &str) -> Self {
        let last = text.rsplit('\n').next().unwrap_or_default();
        Self { line: text.matches('\n').count() + 1, column: last.chars().count() + 1 }
    }
}

/// A field's name for a message, unless it could be a secret that has slipped out of its place.
pub fn shown(name: &str) -> &str {
    // The shortest key, of 16 bytes, takes 22 characters.
    let harmless = (1..=20).contains(&name.len())
        && name.chars().all(|c| c.is_ascii_alphabetic() || "-_".contains(c))
        && name.chars().filter(char::is_ascii_uppercase).count() <= 4;
    // Such as `app.kubernetes.io/name`. No encoding of a key has both a dot and a slash.
    let is_qualified = name.split_once('/').is_some_and(|(domain, _)| domain.contains('.'))
        && name.len() <= 100
        && name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || "-./".contains(c));
    if harmless || is_qualified { name } else { "(name withheld)" }
}

impl From<Marker> for Position {
    fn from(marker: Marker) -> Self {
        Self { line: marker.line(), column: marker.col() + 1 }
    }
}
