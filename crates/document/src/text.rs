//! From bytes to text, for documents and for files that hold one token or some certificates.

use std::path::Path;

use zeroize::Zeroizing;

use crate::error::{Error, Position};

/// Why bytes are not plain UTF-8, worded to follow a subject such as "the token".
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{cause}; {fix}")]
pub struct EncodingError {
    /// What the bytes are instead.
    pub cause: &'static str,
    /// How to store them.
    pub fix: &'static str,
}

/// `bytes` as text: UTF-8, or UTF-16 by its byte order mark. The mark is dropped.
pub fn text(bytes: &[u8]) -> Result<Zeroizing<String>, Error> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    let text = Zeroizing::new(text.into_owned());
    // A parser may take a NUL for the end of the file.
    let flaws: &[char] = if malformed { &['\0', char::REPLACEMENT_CHARACTER] } else { &['\0'] };
    match text.split_once(flaws) {
        Some((before, _)) => {
            let cause = "this is not Unicode text; save the file as UTF-8";
            Err(Error::at(Position::after(before), cause))
        }
        None => Ok(text),
    }
}

/// `bytes` as strict UTF-8. This is for a token or PEM that other programs read too, in a Secret or
/// in a file that a kubeconfig names. Those programs would take a byte order mark for content.
pub fn utf8(bytes: &[u8]) -> Result<&str, EncodingError> {
    match str::from_utf8(bytes) {
        Ok(text) if text.starts_with('\u{feff}') => Err(EncodingError {
            cause: "starts with a byte order mark",
            fix: "store it again as UTF-8 without one",
        }),
        Ok(text) => Ok(text),
        Err(_) => Err(EncodingError { cause: "is not UTF-8 text", fix: "store it again as UTF-8" }),
    }
}

/// The [`text`] of the file at `path`. Errors leave naming it to the caller.
pub fn read_text(path: &Path) -> Result<Zeroizing<String>, Error> {
    text(&Zeroizing::new(std::fs::read(path).map_err(Error::new)?))
}
