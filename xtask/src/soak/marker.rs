//! Secret values that can be recognised anywhere, and that say whose they are.

use std::fmt;

use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD;
use k8s_openapi::api::core::v1::Secret;

/// How every secret value of the soak begins.
pub const MARK: &str = "soakSecretValue";
/// The key that holds it, in an item and in a Secret.
pub const KEY: &str = "password";

/// One value of one item.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Marker {
    /// The tenant in whose vault it is.
    pub owner: String,
    pub item: usize,
    /// How often the item had been changed.
    pub version: u32,
}

impl Marker {
    pub fn new(owner: &str, item: usize, version: u32) -> Self {
        Self { owner: owner.to_owned(), item, version }
    }

    /// Those that `secret` holds, under any key.
    pub fn all_in(secret: &Secret) -> impl Iterator<Item = Self> {
        secret.data.iter().flatten().filter_map(|(_, value)| Self::parse(&value.0))
    }

    fn parse(value: &[u8]) -> Option<Self> {
        let mut parts = str::from_utf8(value).ok()?.strip_prefix(MARK)?.split('.').skip(1);
        Some(Self::new(parts.next()?, parts.next()?.parse().ok()?, parts.next()?.parse().ok()?))
    }
}

impl fmt::Display for Marker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{MARK}.{}.{}.{}", self.owner, self.item, self.version)
    }
}

/// The first line of `text` that holds `secret`: plain, as a list of bytes, or within base64.
pub fn line_with<'a>(text: &'a str, secret: &str) -> Option<&'a str> {
    // Base64 takes three bytes at a time, so what comes before gives three spellings.
    let encoded = (0..3).map(|skipped| {
        let rest = &secret.as_bytes()[skipped..];
        BASE64_STANDARD_NO_PAD.encode(&rest[..rest.len() / 3 * 3])
    });
    let bytes = format!("{:?}", secret.as_bytes()).replace(['[', ']'], "");
    let spellings = Vec::from_iter(encoded.chain([secret.to_owned(), bytes]));
    text.lines().find(|line| spellings.iter().any(|spelling| line.contains(spelling)))
}

#[cfg(test)]
mod tests {
    use base64::prelude::BASE64_STANDARD;

    use super::*;

    #[test]
    fn a_marker_reads_back() {
        let marker = Marker::new("team-a", 3, 41);
        assert_eq!(Marker::parse(marker.to_string().as_bytes()), Some(marker));
        assert_eq!(Marker::parse(b"other.team-a.3.41"), None);
    }

    #[test]
    fn a_value_is_found_however_it_is_spelt() {
        for before in ["", "a", "ab", "abc", "user:"] {
            let value = format!("{before}{}", Marker::new("team-a", 0, 0));
            let bytes = format!("{:?}", value.as_bytes());
            for spelt in [BASE64_STANDARD.encode(&value), bytes, value] {
                let line = format!("got {spelt}!");
                assert_eq!(line_with(&format!("first\n{line}\nlast"), MARK), Some(&*line));
            }
        }
        assert_eq!(line_with("soakSecret\nValue", MARK), None);
    }
}
