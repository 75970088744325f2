//! Paths that cannot leave their prefix.

use std::fmt;
use std::str::FromStr;

const LENGTH_LIMIT: usize = 1024;

/// A path of at least one segment, none of them empty, `.` or `..`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Path(String);

/// A path that could mean something other than it says.
#[derive(Clone, Debug, PartialEq)]
pub struct InvalidPath(String);

impl InvalidPath {
    /// Which path is wrong.
    pub fn cause(&self) -> String {
        format!("{:?} is not a valid path", self.0)
    }

    /// How to write one.
    pub fn fix(&self) -> String {
        format!(
            "write it as a/b, in at most {LENGTH_LIMIT} printable bytes and with no empty, '.' or '..' segment"
        )
    }
}

impl fmt::Display for InvalidPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}; {}", self.cause(), self.fix())
    }
}

impl std::error::Error for InvalidPath {}

impl Path {
    /// A mount or a prefix, which people often write with a slash at either end.
    pub fn folder(text: &str) -> Result<Self, InvalidPath> {
        text.trim_matches('/').parse()
    }

    /// `path`, below this one.
    pub fn join(&self, path: &Self) -> Self {
        Self(format!("{self}/{path}"))
    }

    /// The path as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub(crate) fn segments(&self) -> impl Iterator<Item = &str> {
        self.0.split('/')
    }
}

impl FromStr for Path {
    type Err = InvalidPath;

    fn from_str(text: &str) -> Result<Self, InvalidPath> {
        let odd = |segment| matches!(segment, "" | "." | "..");
        // Vault refuses what does not print, such as a zero-width space. Debug output escapes those.
        let unprintable = |c: char| {
            c.is_control() || (!c.is_alphanumeric() && c.escape_debug().nth(1) == Some('u'))
        };
        if text.len() > LENGTH_LIMIT || text.split('/').any(odd) || text.contains(unprintable) {
            return Err(InvalidPath(text.chars().take(100).collect()));
        }
        Ok(Self(text.to_owned()))
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_cannot_climb() {
        for text in [
            "",
            "/a",
            "a/",
            "a//b",
            "..",
            "a/../b",
            "./a",
            "a/.\t./b",
            "a\u{200b}",
            &"a".repeat(1025),
        ] {
            assert!(text.parse::<Path>().is_err(), "{text:?}");
        }
        for text in ["a", "a/b c/é", "a/..b", "%2e%2e"] {
            assert_eq!(text.parse::<Path>().unwrap().to_string(), text);
        }
    }

    #[test]
    fn a_folder_may_have_outer_slashes() {
        assert_eq!(
            Path::folder("/team-a/").unwrap().join(&"db".parse().unwrap()).to_string(),
            "team-a/db"
        );
        assert!(Path::folder("team-a/../").is_err());
    }
}
