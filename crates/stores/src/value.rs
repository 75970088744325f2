//! Secret values in memory.

use std::fmt;
use std::sync::Arc;

use zeroize::Zeroizing;

/// The size of the largest value that is kept, which is also the most that a Secret holds.
pub const VALUE_LIMIT: usize = 1 << 20;

/// The most of one item that is kept in memory, for selecting keys from.
pub const ITEM_LIMIT: usize = 2 * VALUE_LIMIT;

/// A secret value: shared rather than copied, never printed, and wiped when the last user goes.
#[derive(Clone, PartialEq, Eq)]
pub struct Value(Option<Arc<Zeroizing<Vec<u8>>>>);

impl Value {
    /// Stands for a value that is too large to keep. It is empty and fits in no Secret.
    pub const OVERSIZE: Self = Self(None);

    /// The bytes, which must not reach a log, an error or a status.
    pub fn expose(&self) -> &[u8] {
        self.0.as_ref().map_or(&[], |bytes| bytes)
    }

    /// The length in bytes, or `usize::MAX` for [`Value::OVERSIZE`].
    pub fn size(&self) -> usize {
        self.0.as_ref().map_or(usize::MAX, |bytes| bytes.len())
    }
}

impl<T: Into<Vec<u8>>> From<T> for Value {
    fn from(bytes: T) -> Self {
        Self(Some(Arc::new(Zeroizing::new(bytes.into()))))
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("[redacted]")
    }
}
