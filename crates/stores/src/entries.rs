//! Several values of a Secret, as one credential. No I/O.
//!
//! They come from one read of their Secret, so a rotation never pairs a new half with an old one.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Secret;
use lanyard_runtime::{Problem, Reason};
use secrecy::{ExposeSecret, SecretString};

/// The value of a [`CredentialRef::Entries`](crate::CredentialRef::Entries) that names `secret`: a
/// JSON object with the text of each key, without the blanks around it.
pub fn entries_in(
    secret: &Secret,
    required: &[String],
    optional: &[String],
) -> Result<SecretString, Problem> {
    let mut entries = serde_json::Map::new();
    for key in required.iter().chain(optional) {
        let value = secret.data.as_ref().and_then(|data| data.get(key));
        let text = str::from_utf8(value.map(|value| value.0.as_slice()).unwrap_or_default());
        let text = text.map_err(|_| unusable(format!("its key {key} is not UTF-8 text")))?;
        let text = text.trim_start_matches('\u{feff}').trim_ascii();
        if !text.is_empty() {
            entries.insert(key.clone(), text.into());
        } else if required.contains(key) {
            let fix = format!("give it {}", required.join(" and "));
            return Err(unusable(format!("its key {key} is missing or empty")).fix(fix));
        }
    }
    Ok(serde_json::Value::Object(entries).to_string().into())
}

/// The text under `key` in such a value.
pub(crate) fn entry(credential: &SecretString, key: &str) -> Option<SecretString> {
    let entries =
        serde_json::from_str::<BTreeMap<String, SecretString>>(credential.expose_secret());
    entries.ok()?.remove(key)
}

fn unusable(cause: String) -> Problem {
    Problem::new(Reason::CredentialUnavailable, cause)
}

#[cfg(test)]
mod tests {
    use k8s_openapi::ByteString;

    use super::*;

    fn read(entries: &[(&str, &str)]) -> Result<SecretString, Problem> {
        let data = entries.iter().map(|&(key, value)| (key.to_owned(), ByteString(value.into())));
        let secret = Secret { data: Some(data.collect()), ..Secret::default() };
        entries_in(&secret, &["id".to_owned(), "key".to_owned()], &["session".to_owned()])
    }

    #[test]
    fn only_the_named_keys_are_taken_and_a_required_one_is_not_blank() {
        let credential = read(&[("id", "a\n"), ("key", "two\nlines"), ("other", "x")]).unwrap();
        let text = |key| entry(&credential, key).map(|text| text.expose_secret().to_owned());
        assert_eq!(
            [text("id"), text("key")],
            [Some("a".to_owned()), Some("two\nlines".to_owned())]
        );
        assert_eq!([text("session"), text("other")], [None, None]);

        let refusal = read(&[("id", "a"), ("key", " ")]).unwrap_err();
        assert_eq!(refusal.to_string(), "its key key is missing or empty; give it id and key");
    }
}
