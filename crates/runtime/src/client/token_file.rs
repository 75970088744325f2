//! A bearer token in a file that something else replaces.
//!
//! kube sends such a file byte for byte, so the newline that `echo` leaves would fail every request.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use http::HeaderValue;
use kube::config::AuthInfo;
use parking_lot::Mutex;
use zeroize::Zeroizing;

/// How long a token is used before its file is read again.
const REREAD: Duration = Duration::from_secs(1);

/// A kubeconfig's `tokenFile`, or a pod's ServiceAccount token.
pub(super) struct TokenFile {
    path: PathBuf,
    /// The last header that could be read, and when the file was last tried.
    last: Mutex<(HeaderValue, Instant)>,
}

impl TokenFile {
    /// Takes the token file out of `user`, if that is the credential which kube would choose.
    pub(super) fn take_from(user: &mut AuthInfo) -> Result<Option<Self>, String> {
        let has_password = user.username.is_some() && user.password.is_some();
        if user.auth_provider.is_some() || has_password || user.token.is_some() {
            return Ok(None);
        }
        let Some(path) = user.token_file.take().map(PathBuf::from) else { return Ok(None) };
        let header = read(&path)
            .map_err(|why| format!("the tokenFile {} cannot be used: {why}", path.display()))?;
        Ok(Some(Self { path, last: Mutex::new((header, Instant::now())) }))
    }

    /// The `Authorization` header. While the file is missing or empty, as it can be in the middle
    /// of a replacement, the last token stays in use.
    pub(super) fn header(&self, now: Instant) -> HeaderValue {
        let (header, tried) = &mut *self.last.lock();
        // Opening a named pipe again would wait for a writer.
        if now.duration_since(*tried) >= REREAD && self.path.is_file() {
            *tried = now;
            if let Ok(current) = read(&self.path) {
                *header = current;
            }
        }
        header.clone()
    }
}

fn read(path: &Path) -> Result<HeaderValue, String> {
    let bytes = Zeroizing::new(std::fs::read(path).map_err(|error| error.to_string())?);
    let text = lanyard_document::utf8(&bytes).map_err(|error| format!("it {error}"))?;
    if text.trim().is_empty() {
        return Err("it is empty".to_owned());
    }
    let mut header = HeaderValue::from_str(&Zeroizing::new(format!("Bearer {}", text.trim())))
        .map_err(|_| "it must hold one token, on one line")?;
    header.set_sensitive(true);
    Ok(header)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    fn user(path: &Path) -> AuthInfo {
        AuthInfo { token_file: Some(path.display().to_string()), ..AuthInfo::default() }
    }

    #[test]
    fn a_replaced_token_is_followed_and_a_broken_file_keeps_the_last() {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, "one\n").unwrap();
        let token = TokenFile::take_from(&mut user(file.path())).unwrap().unwrap();
        let mut now = Instant::now();
        assert_eq!(token.header(now), "Bearer one");
        for (text, expected) in [
            ("two", "Bearer two"),
            ("three\r\n", "Bearer three"),
            ("", "Bearer three"),
            ("half\nwritten", "Bearer three"),
            ("four\n", "Bearer four"),
        ] {
            fs::write(&file, text).unwrap();
            now += REREAD;
            assert_eq!(token.header(now), expected, "{text:?}");
        }
        file.close().unwrap();
        assert_eq!(token.header(now + REREAD), "Bearer four");
    }

    #[test]
    fn a_file_that_is_unusable_from_the_start_is_named_and_not_quoted() {
        let file = tempfile::NamedTempFile::new().unwrap();
        for (text, cause) in [("\n", "it is empty"), ("hunter2\nhunter3", "on one line")] {
            fs::write(&file, text).unwrap();
            let error = TokenFile::take_from(&mut user(file.path())).err().unwrap();
            assert!(error.contains(cause) && !error.contains("hunter"), "{error}");
            assert!(error.contains(file.path().to_str().unwrap()), "{error}");
        }
    }
}
