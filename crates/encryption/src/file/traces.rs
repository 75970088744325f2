//! What can be told about the keys of a file that cannot be parsed.

use base64::Engine;
use zeroize::Zeroizing;

use super::read::BASE64;
use crate::key::Key;

/// Whether `bytes` hold something that looks like a key or a KMS endpoint, and is not in `known`.
pub fn has_other_keys<'a>(bytes: &[u8], known: impl IntoIterator<Item = &'a Key>) -> bool {
    let (mut secrets, mut endpoints) = (Vec::new(), Vec::new());
    for key in known {
        match key {
            Key::Local(key) => secrets.push(&key.secret.0),
            Key::Kms(kms) => endpoints.push(kms.endpoint.as_bytes()),
            Key::Identity => {}
        }
    }
    // Without its zero bytes, UTF-16 reads as ASCII.
    let bytes = Zeroizing::new(Vec::from_iter(bytes.iter().copied().filter(|&byte| byte != 0)));
    let is_other_secret = |word: &[u8]| {
        let secret = BASE64.decode(word).map(Zeroizing::new);
        secret.is_ok_and(|bytes| [16, 24, 32].contains(&bytes.len()) && !secrets.contains(&&bytes))
    };
    let is_other_endpoint = |word: &[u8]| word.starts_with(b"unix:") && !endpoints.contains(&word);
    bytes.split(|byte| !byte.is_ascii_alphanumeric() && !b"+/=".contains(byte)).any(is_other_secret)
        || bytes
            .split(|byte| byte.is_ascii_whitespace() || b"'\",{}".contains(byte))
            .any(is_other_endpoint)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixture::{file, layout};

    #[test]
    fn a_key_is_found_in_text_that_does_not_parse() {
        let known = layout("secrets=a,K");
        let broken = |text| file(text).unwrap().text().replace("providers:", "providers");
        for (text, expected) in [
            (String::new(), false),
            (broken("secrets=a,K,-"), false),
            (broken("secrets=a,b"), true),
            (broken("secrets=a'"), true),
            (broken("secrets=a,Other"), true),
        ] {
            assert_eq!(has_other_keys(text.as_bytes(), known.keys()), expected, "{text}");
            let utf16 = Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
            assert_eq!(has_other_keys(&utf16, known.keys()), expected, "{text}");
        }
    }
}
