//! A bound on what built-in functions write, since they run in the caller's own process.

use crate::error::Error;
use crate::package::Package;
use crate::yaml::{DEPTH_LIMIT, Node, Value, size};

/// The most that a line can be indented by.
const LINE: usize = 2 * DEPTH_LIMIT;
/// The most that one byte of text can take once it is escaped.
const ESCAPE: usize = 10;

/// The bytes that one render may still write. Each write is counted before it is made.
pub struct Budget(usize);

/// The most that a value could take in a file, and how deep it is.
#[derive(Clone, Copy)]
pub struct Cost {
    bytes: usize,
    height: usize,
}

impl Default for Budget {
    fn default() -> Self {
        Self(Package::MOST_BYTES)
    }
}

impl Budget {
    /// Pays for a value that is to stand `depth` below an object's root.
    pub fn spend(&mut self, cost: Cost, depth: usize) -> Result<(), Error> {
        if depth + cost.height > DEPTH_LIMIT {
            return Err(Error::new("it would nest deeper than the limit of 128"));
        }
        let over = || Error::new("it could grow the package past the limit of 64 MiB; copy less");
        self.0 = self.0.checked_sub(cost.bytes).ok_or_else(over)?;
        size::spend(cost.bytes / size::TEXT).map_err(Error::new)
    }
}

impl Cost {
    pub fn of(node: &Node) -> Self {
        let own = match &node.value {
            Value::Text(text) | Value::Float(text) => Self::text(text),
            _ => Self::text(""),
        };
        let own = own.beside(node.note.as_deref().unwrap_or_default());
        let fields =
            node.fields().into_iter().flatten().map(|(name, field)| Self::of(field).beside(name));
        fields.chain(node.items().iter().map(Self::of)).fold(own, |sum, member| Self {
            bytes: sum.bytes + member.bytes,
            height: sum.height.max(member.height + 1),
        })
    }

    pub fn text(text: &str) -> Self {
        Self { bytes: LINE, height: 0 }.beside(text)
    }

    /// Of the mappings that are made on the way to a field `depth` down `path`.
    pub fn path(path: &str, depth: usize) -> Self {
        Self { bytes: LINE * depth, height: 0 }.beside(path)
    }

    /// With a name or a comment.
    pub fn beside(self, text: &str) -> Self {
        let lines = text.bytes().filter(|&byte| byte == b'\n').count();
        Self { bytes: self.bytes + ESCAPE * text.len() + LINE * lines, ..self }
    }
}
