//! The IDs of vaults, items and files.

use std::iter::repeat_with;

const ID_LENGTH: usize = 26;

/// A random ID for a vault, item or file.
pub(super) fn new_id() -> String {
    repeat_with(|| fastrand::digit(36)).take(ID_LENGTH).collect()
}

/// Whether `text` has the form of an ID.
pub(super) fn is_id(text: &str) -> bool {
    text.len() == ID_LENGTH && text.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9'))
}
