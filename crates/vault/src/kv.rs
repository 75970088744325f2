//! Reading the KV secrets engine.

use std::collections::BTreeMap;
use std::fmt;

use secrecy::SecretString;
use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;
use zeroize::Zeroizing;

use crate::client::{Vault, Wrapped, decode};
use crate::error::Error;
use crate::path::Path;

/// A key takes a few bytes of a reply and hundreds of memory.
const KEY_LIMIT: usize = 100_000;

/// A KV engine.
#[derive(Clone, Debug)]
pub struct KvEngine {
    /// Where it is mounted.
    pub mount: Path,
    /// Version 2 has other paths and replies than version 1.
    pub version: KvVersion,
}

/// The two versions of the KV engine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KvVersion {
    /// Keeps one value for each path.
    One,
    /// Keeps a history.
    Two,
}

/// One version of a secret.
pub struct KvSecret {
    /// The JSON object, as Vault sent it.
    pub json: Zeroizing<String>,
    /// Its keys and values. Strings are as stored; anything else is compact JSON.
    pub pairs: BTreeMap<String, Zeroizing<String>>,
}

/// Holds at most one pair more than [`KEY_LIMIT`].
#[derive(Default)]
struct RawPairs<'a>(BTreeMap<String, &'a RawValue>);

impl Vault {
    /// Reads the secret at `path`: one `version` of it, or the latest.
    pub async fn read(
        &self,
        token: &SecretString,
        engine: &KvEngine,
        path: &Path,
        version: Option<u64>,
    ) -> Result<KvSecret, Error> {
        let data = (engine.version == KvVersion::Two).then_some("data");
        let mut request = self.client.get(
            ["v1"].into_iter().chain(engine.mount.segments()).chain(data).chain(path.segments()),
        );
        if let Some(version) = version {
            request = request.query("version", &version.to_string());
        }
        let reply = self.send(request, Some(token)).await?;
        let json = match engine.version {
            KvVersion::One => decode::<Wrapped<&RawValue>>(&reply).map(|body| body.data),
            KvVersion::Two => {
                decode::<Wrapped<Wrapped<&RawValue>>>(&reply).map(|body| body.data.data)
            }
        };
        let json = Zeroizing::new(json.map_err(|error| error.without(token))?.get().to_owned());
        // A reply may be 32 MiB, so it is held no more than twice at any time.
        drop(reply);
        let RawPairs(pairs) = serde_json::from_str(&json).map_err(|_| Error::NotVault(200))?;
        if pairs.len() > KEY_LIMIT {
            return Err(Error::TooManyKeys);
        }
        let pairs = pairs.into_iter().map(|(key, value)| (key, Zeroizing::new(text(value))));
        Ok(KvSecret { pairs: pairs.collect(), json })
    }
}

impl<'a> Deserialize<'a> for RawPairs<'a> {
    fn deserialize<D: Deserializer<'a>>(json: D) -> Result<Self, D::Error> {
        json.deserialize_map(Self::default())
    }
}

impl<'a> Visitor<'a> for RawPairs<'a> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(mut self, mut pairs: A) -> Result<Self, A::Error> {
        while let Some((key, value)) = pairs.next_entry()? {
            if self.0.len() <= KEY_LIMIT {
                self.0.insert(key, value);
            }
        }
        Ok(self)
    }
}

/// Numbers keep their digits, which a trip through floating point would not.
fn text(value: &RawValue) -> String {
    serde_json::from_str(value.get()).unwrap_or_else(|_| value.get().to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn strings_are_unquoted_and_the_rest_stays_json() {
        let cases = [
            (r#""a\nb""#, "a\nb"),
            ("123456789012345678901234567890", "123456789012345678901234567890"),
            ("null", "null"),
            (r#"{"a":[true]}"#, r#"{"a":[true]}"#),
        ];
        for (json, expected) in cases {
            assert_eq!(text(serde_json::from_str(json).unwrap()), expected);
        }
    }
}
