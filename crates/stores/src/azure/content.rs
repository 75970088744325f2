//! From a secret's text to its values. No I/O.
//!
//! Key Vault keeps only text, and what that stands for is in the content type and the tags. Nothing is
//! guessed from the text, since many a password is valid base64.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use lanyard_runtime::{Problem, Reason};
use secrecy::ExposeSecret;
use zeroize::Zeroizing;

use super::chain;
use super::wire::Bundle;
use crate::item::Fields;
use crate::value::Value;

pub const PEM: &str = "application/x-pem-file";
const PKCS12: &str = "application/x-pkcs12";

const NOT_EXPORTABLE: &str = "it has no tls.key, because the certificate's policy says that the key is \
                              not exportable; change the policy, and create a new version";

/// Five times what Key Vault keeps in a secret.
const CERTIFICATE_LIMIT: usize = 128 << 10;

pub struct Content {
    pub fields: Fields,
    pub warning: Option<&'static str>,
}

/// Whether this is a certificate in PKCS#12, which Key Vault has to be asked for again as PEM.
pub fn needs_conversion(bundle: &Bundle) -> bool {
    is_certificate(bundle) && !bundle.value.expose_secret().contains("-----BEGIN ")
}

pub fn of(bundle: &Bundle) -> Result<Content, Problem> {
    let (text, content_type) = (bundle.value.expose_secret(), content_type(bundle));
    let parts = Vec::from_iter(content_type.split(';'));
    let is_pair = || private_key(text).is_some() && text.contains("-----BEGIN CERTIFICATE-----");
    if is_certificate(bundle) || (parts.contains(&PEM) && is_pair()) {
        return certificate(text);
    }
    let says_base64 = [PKCS12, "base64", "encoding=base64"].iter().any(|word| parts.contains(word));
    let value = match bundle.tags.as_ref().and_then(|tags| tags.file_encoding.as_deref()) {
        Some("hex") => decoded(text, "hex", |digits| hex::decode(digits).ok())?,
        tag if says_base64 || tag == Some("base64") => {
            decoded(text, "base64", |digits| BASE64_STANDARD.decode(digits).ok())?
        }
        _ => Value::from(text),
    };
    Ok(Content { fields: Fields::Single(value), warning: None })
}

fn is_certificate(bundle: &Bundle) -> bool {
    let has_its_type = matches!(content_type(bundle).as_str(), PEM | PKCS12);
    bundle.managed == Some(true) && (has_its_type || bundle.kid.is_some())
}

/// In lower case, and with no blanks.
fn content_type(bundle: &Bundle) -> String {
    bundle.content_type.as_deref().unwrap_or_default().replace(' ', "").to_ascii_lowercase()
}

/// Azure's command line breaks the text into lines.
fn decoded(
    text: &str,
    encoding: &str,
    decode: fn(&[u8]) -> Option<Vec<u8>>,
) -> Result<Value, Problem> {
    let mut digits = Zeroizing::new(text.as_bytes().to_vec());
    digits.retain(|byte| !byte.is_ascii_whitespace());
    decode(&digits).map(Value::from).ok_or_else(|| {
        let cause = format!(
            "its content type or its tag file-encoding says {encoding}, and its value is not"
        );
        Problem::new(Reason::InvalidData, cause)
            .fix("correct the value, or else the content type or the tag")
    })
}

fn certificate(text: &str) -> Result<Content, Problem> {
    if text.len() > CERTIFICATE_LIMIT {
        let cause = format!("it is over the limit of {} KiB", CERTIFICATE_LIMIT >> 10);
        return Err(Problem::new(Reason::LimitExceeded, cause).fix("check the endpoint"));
    }
    let key = private_key(text);
    let mut fields = BTreeMap::from([
        ("value".to_owned(), Value::from(text)),
        ("tls.crt".to_owned(), Value::from(chain::in_order(text, key)?)),
    ]);
    fields.extend(key.map(|key| ("tls.key".to_owned(), Value::from([key, "\n"].concat()))));
    Ok(Content { fields: Fields::Unique(fields), warning: key.is_none().then_some(NOT_EXPORTABLE) })
}

/// The block of an unencrypted key as it is written, since its label says which form it has.
fn private_key(text: &str) -> Option<&str> {
    ["PRIVATE KEY", "RSA PRIVATE KEY", "EC PRIVATE KEY"].into_iter().find_map(|label| {
        let (first_line, last_line) =
            (format!("-----BEGIN {label}-----"), format!("-----END {label}-----"));
        let block = text.get(text.find(&first_line)?..)?;
        block.get(..block.find(&last_line)? + last_line.len())
    })
}

#[cfg(test)]
mod tests {
    use lanyard_sandbox::azure::Chain;
    use serde_json::json;

    use super::*;

    fn read(text: &str, content_type: Option<&str>, tag: Option<&str>) -> Result<Fields, Problem> {
        let tags = json!({"file-encoding": tag, "owner": "shop"});
        let bundle = json!({"id": "", "value": text, "contentType": content_type, "tags": tags});
        of(&serde_json::from_value(bundle).unwrap()).map(|content| content.fields)
    }

    #[test]
    fn a_value_is_decoded_only_if_its_content_type_or_its_tag_says_so() {
        let (binary, as_written) = (b"\x00\xff\xfe".as_slice(), b"AP/+".as_slice());
        for (text, content_type, tag, expected) in [
            ("AP/+", None, None, as_written),
            ("AP/+", Some("application/octet-stream"), None, as_written),
            ("AP/+", Some("a key that is written in base64"), None, as_written),
            ("AP/+", None, Some("utf-8"), as_written),
            ("AP/+", Some("base64"), None, binary),
            ("AP/+", Some("application/octet-stream; Encoding=Base64"), None, binary),
            ("AP/+", Some(PKCS12), None, binary),
            ("AP\n/+\n", None, Some("base64"), binary),
            ("00FFfe", None, Some("hex"), binary),
        ] {
            let fields = read(text, content_type, tag);
            assert_eq!(fields, Ok(Fields::Single(expected.into())), "{content_type:?} {tag:?}");
        }
        for tag in ["base64", "hex"] {
            let problem = read("hunter2!", None, Some(tag)).unwrap_err();
            assert_eq!(problem.reason, Reason::InvalidData);
            assert!(
                problem.cause().contains(tag) && !problem.cause().contains("hunter2"),
                "{problem}"
            );
        }
    }

    #[test]
    fn a_storage_accounts_token_is_managed_and_no_certificate() {
        let kind = "application/vnd.ms-sastoken-storage";
        let bundle = json!({"id": "", "value": "?sv=1", "contentType": kind, "managed": true});
        let bundle: Bundle = serde_json::from_value(bundle).unwrap();
        assert!(!needs_conversion(&bundle));
        assert_eq!(of(&bundle).unwrap().fields, Fields::Single("?sv=1".into()));
    }

    #[test]
    fn a_plain_secret_is_a_certificate_only_if_it_says_pem_and_has_both_halves() {
        let Chain { key, leaf, .. } = Chain::new("web.example").unwrap();
        let both = format!("Bag Attributes\n{leaf}{key}");
        let expected =
            [("value", both.as_str()), ("tls.crt", leaf.as_str()), ("tls.key", key.as_str())];
        let expected = expected.map(|(name, text)| (name.to_owned(), Value::from(text)));
        assert_eq!(read(&both, Some(PEM), None), Ok(Fields::Unique(expected.into())));
        for (text, content_type) in [(&both, None), (&leaf, Some(PEM)), (&key, Some(PEM))] {
            assert_eq!(read(text, content_type, None), Ok(Fields::Single(text.as_str().into())));
        }
    }
}
