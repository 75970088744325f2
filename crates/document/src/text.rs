//! From bytes to text, for documents and for files that hold one token or some certificates.

use std::path::Path;

use zeroize::Zeroizing;

use super::{Error, Position};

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

/// `bytes` as UTF-8, without a byte order mark. This is for values that are stored, such as a token
/// in a Secret, where no other reader would decode UTF-16.
pub fn utf8(bytes: &[u8]) -> Result<&str, Error> {
    let text = str::from_utf8(bytes).map_err(|_| Error::new("it is not UTF-8 text"))?;
    Ok(text.strip_prefix('\u{feff}').unwrap_or(text))
}

/// The [`text`] of the file at `path`. Errors leave naming it to the caller.
pub fn read_text(path: &Path) -> Result<Zeroizing<String>, Error> {
    text(&Zeroizing::new(std::fs::read(path).map_err(Error::new)?))
}
