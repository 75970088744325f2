//! From the replies of a PKI engine and of a static role to their keys in a Secret. No I/O.

use std::collections::BTreeMap;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use lanyard_vault::Credential;

use crate::issuer::Rotated;
use crate::value::Value;

/// A certificate with its key.
pub struct Certificate {
    pub fields: BTreeMap<String, Value>,
    pub serial: String,
    pub ends_at: Timestamp,
}

/// `None` if the reply lacks a part of one.
pub fn certificate(reply: &Credential) -> Option<Certificate> {
    let text = |key: &str| reply.pairs.get(key).map(|value| value.as_str());
    let listed = text("ca_chain").and_then(|json| serde_json::from_str::<Vec<String>>(json).ok());
    let chain = match listed.filter(|chain| !chain.is_empty()) {
        Some(chain) => chain,
        None => vec![text("issuing_ca")?.to_owned()],
    };
    let whole = [text("certificate")?].into_iter().chain(chain.iter().map(String::as_str));
    let fields = [
        ("tls.crt", pem_file(whole)),
        ("tls.key", pem_file([text("private_key")?])),
        ("ca.crt", pem_file([chain.last()?.as_str()])),
    ];
    Some(Certificate {
        fields: fields.into_iter().map(|(key, value)| (key.to_owned(), value)).collect(),
        serial: text("serial_number")?.to_owned(),
        ends_at: Timestamp::from_second(text("expiration")?.parse().ok()?).ok()?,
    })
}

/// `None` if the reply lacks a part of one. Its `ttl` changes on each read, so it is no field.
pub fn static_role(reply: &Credential) -> Option<Rotated> {
    let text = |key: &str| reply.pairs.get(key).map(|value| value.as_str());
    let field = |key: &str| Some((key.to_owned(), Value::from(text(key)?)));
    let seconds = |key: &str| {
        let number = text(key)?.parse::<f64>().ok()?;
        Duration::try_from_secs_f64(number.clamp(0.0, u32::MAX.into())).ok()
    };
    Some(Rotated {
        fields: BTreeMap::from([field("username")?, field("password")?]),
        rotated_at: text("last_vault_rotation")?.parse().ok()?,
        time_left: seconds("ttl")?,
        period: seconds("rotation_period").filter(|period| !period.is_zero()),
    })
}

/// Vault ends no block with a newline, without which two blocks cannot be joined.
fn pem_file<'a>(blocks: impl IntoIterator<Item = &'a str>) -> Value {
    String::from_iter(blocks.into_iter().flat_map(|block| [block.trim_end(), "\n"])).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reply(pairs: &[(&str, &str)]) -> Credential {
        let pairs = pairs.iter().map(|(key, value)| (key.to_string(), value.to_string().into()));
        Credential { pairs: pairs.collect(), lease: None, warnings: Vec::new() }
    }

    fn texts(fields: &BTreeMap<String, Value>) -> Vec<(&str, &str)> {
        let texts =
            fields.iter().map(|(key, value)| (&**key, str::from_utf8(value.expose()).unwrap()));
        texts.collect()
    }

    #[test]
    fn a_certificate_comes_before_its_chain_and_every_file_ends_a_line() {
        let mut pairs = vec![
            ("certificate", "leaf"),
            ("private_key", "key"),
            ("issuing_ca", "middle"),
            ("serial_number", "0a:1b"),
            ("expiration", "60"),
        ];
        let alone = certificate(&reply(&pairs)).unwrap();
        let expected =
            [("ca.crt", "middle\n"), ("tls.crt", "leaf\nmiddle\n"), ("tls.key", "key\n")];
        assert_eq!((texts(&alone.fields), alone.ends_at.as_second()), (expected.to_vec(), 60));

        pairs.push(("ca_chain", r#"["middle\n", "root"]"#));
        let chained = certificate(&reply(&pairs)).unwrap();
        let expected =
            [("ca.crt", "root\n"), ("tls.crt", "leaf\nmiddle\nroot\n"), ("tls.key", "key\n")];
        assert_eq!(texts(&chained.fields), expected);
        assert!(certificate(&reply(&pairs[2..])).is_none());
    }

    #[test]
    fn a_static_role_gives_nothing_that_changes_between_rotations() {
        let pairs = [
            ("username", "app"),
            ("password", "one"),
            ("ttl", "-1"),
            ("rotation_period", "30"),
            ("last_vault_rotation", "1970-01-01T01:00:07.5+01:00"),
        ];
        let role = static_role(&reply(&pairs)).unwrap();
        assert_eq!(texts(&role.fields), [("password", "one"), ("username", "app")]);
        assert_eq!((role.time_left, role.period), (Duration::ZERO, Some(Duration::from_secs(30))));
        assert_eq!(role.rotated_at.as_millisecond(), 7500);
        assert!(static_role(&reply(&pairs[..4])).is_none());
    }
}
