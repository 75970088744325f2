//! Reading the KV secrets engine.

use std::collections::BTreeMap;

use secrecy::SecretString;
use serde_json::value::RawValue;
use zeroize::Zeroizing;

use crate::{Error, Path, Vault, Wrapped, decode};

/// A KV engine.
#[derive(Clone, Debug)]
pub struct Engine {
    /// Where it is mounted.
    pub mount: Path,
    /// Its version.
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

/// A secret's keys and values. Strings are as stored; anything else is compact JSON.
pub type Pairs = BTreeMap<String, Zeroizing<String>>;

type RawPairs<'a> = BTreeMap<String, &'a RawValue>;

impl Vault {
    /// Reads the secret at `path`: one `version` of it, or the latest.
    pub async fn read(
        &self,
        token: &SecretString,
        engine: &Engine,
        path: &Path,
        version: Option<u64>,
    ) -> Result<Pairs, Error> {
        let data = (engine.version == KvVersion::Two).then_some("data");
        let mut request = self.client.get(
            ["v1"].into_iter().chain(engine.mount.segments()).chain(data).chain(path.segments()),
        );
        if let Some(version) = version {
            request = request.query("version", &version.to_string());
        }
        let reply = self.send(request, Some(token)).await?;
        let pairs = match engine.version {
            KvVersion::One => decode::<Wrapped<RawPairs>>(&reply).map(|body| body.data),
            KvVersion::Two => {
                decode::<Wrapped<Wrapped<RawPairs>>>(&reply).map(|body| body.data.data)
            }
        };
        let pairs = pairs.map_err(|error| error.without(token))?;
        Ok(pairs.into_iter().map(|(key, value)| (key, Zeroizing::new(text(value)))).collect())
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
