//! Reads a YAML or JSON file that a person wrote.
//!
//! Any file may hold a secret, in any place, so an [`Error`] says where and why and quotes no
//! value. Unquoted words mean what they mean to Kubernetes, which reads YAML 1.1: `on` is true and
//! `010` is eight.

mod comments;
mod decode;
mod error;
mod mistake;
mod node;
mod portable;
mod scalar;
#[cfg(test)]
mod tests;
mod text;
mod tree;

use std::fmt;
use std::io::Read;
use std::path::Path;

use serde::Deserialize;
use serde::de::IgnoredAny;
use zeroize::Zeroizing;

pub use comments::check_comments;
use error::Position;
pub use error::{Error, shown};
pub use mistake::reword;
use node::Node;
use portable::Audience;
pub use scalar::{Word, quote};
pub use text::{EncodingError, read_text, text, utf8};

const SIZE_LIMIT: u64 = 1 << 20;

/// One parsed file.
pub struct Document {
    text: Zeroizing<String>,
    root: Node,
    /// The first thing that Kubernetes' own parser would refuse or read differently.
    unportable: Option<Error>,
}

impl Document {
    /// Reads the file at `path`, of at most 1 MiB. Errors leave naming it to the caller.
    pub fn read(path: &Path) -> Result<Self, Error> {
        let mut bytes = Zeroizing::new(Vec::new());
        std::fs::File::open(path)
            .and_then(|file| file.take(SIZE_LIMIT + 1).read_to_end(&mut bytes))
            .map_err(Error::new)?;
        if bytes.len() as u64 > SIZE_LIMIT {
            return Err(Error::new("it is over the limit of 1 MiB"));
        }
        Self::parse(&bytes)
    }

    /// Parses UTF-8, or UTF-16 with a byte order mark. Refuses a repeated field, a second
    /// document, and nesting deeper than 128.
    pub fn parse(bytes: &[u8]) -> Result<Self, Error> {
        Self::parse_for(Audience::Lanyard, bytes)
    }

    /// Parses a file that a Kubernetes component already has. Like that component, it reads the
    /// first document only, and [`check_portable`](Self::check_portable) lets merge keys and tabs
    /// within a line pass.
    pub fn parse_installed(bytes: &[u8]) -> Result<Self, Error> {
        Self::parse_for(Audience::Kubernetes, bytes)
    }

    fn parse_for(audience: Audience, bytes: &[u8]) -> Result<Self, Error> {
        let build = |text: &str| tree::build(text, audience);
        let text = text(bytes)?;
        let json = text.trim_start().starts_with('{').then(|| check_json(&text));
        let (root, unportable) = match json {
            // JSON may be indented with tabs, and has none anywhere else.
            Some(Ok(())) => (build(&Zeroizing::new(text.replace('\t', " ")))?.0, None),
            Some(Err(error)) => match build(&text) {
                Ok((root, _)) => (root, Some(error)),
                Err(_) => return Err(error),
            },
            None => {
                let (root, unportable) = build(&text)?;
                let unportable = portable::check_text(&text, root.at, audience).or(unportable);
                (root, unportable)
            }
        };
        check_comments(&text)?;
        Ok(Self { text, root, unportable })
    }

    /// The file's text, without a byte order mark.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The content as a `T`. Nothing is coerced: `1` is no string and `"true"` no boolean.
    ///
    /// A message that `T` makes itself, with `Error::custom`, must quote no value either.
    pub fn decode<'a, T: Deserialize<'a>>(&'a self) -> Result<T, Error> {
        T::deserialize(&self.root)
    }

    /// Fails unless a Kubernetes component that is given [`text`](Self::text) reads the same.
    pub fn check_portable(&self) -> Result<(), Error> {
        self.unportable.clone().map_or(Ok(()), Err)
    }

    /// An error about the field at `path`, such as `hosts[0].name`. If the field is absent, the
    /// position is that of the nearest thing around it.
    pub fn error(&self, path: &str, cause: impl fmt::Display) -> Error {
        Error { path: path.to_owned(), ..self.error_at(path, cause) }
    }

    /// [`error`](Self::error), for a `cause` that names the field itself.
    pub fn error_at(&self, path: &str, cause: impl fmt::Display) -> Error {
        let mut node = &self.root;
        for step in path.split(['.', '[']) {
            let Some(child) = node.child(step) else { break };
            node = child;
        }
        Error::at(node.at, cause)
    }
}

fn check_json(text: &str) -> Result<(), Error> {
    serde_json::from_str(text).map(|IgnoredAny| ()).map_err(|error| {
        // With no type to miss, this is an error of syntax, and those quote nothing.
        let message = error.to_string();
        let cause = message.split(" at line ").next().unwrap_or_default();
        Error::at(
            Position { line: error.line(), column: error.column().max(1) },
            format_args!(
                "a file that opens with a brace must be JSON, with no comment or trailing comma: \
                 {cause}"
            ),
        )
    })
}
