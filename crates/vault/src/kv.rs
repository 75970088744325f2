//! Reading and listing the KV secrets engine.

use std::collections::BTreeMap;
use std::fmt;

use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;
use zeroize::Zeroizing;

use crate::client::{Vault, decode};
use crate::error::Error;
use crate::path::Path;
use crate::token::Token;

/// A key takes a few bytes of a reply and hundreds of memory.
const KEY_LIMIT: usize = 100_000;

/// The most entries of one folder that are listed.
const NAME_LIMIT: usize = 1000;

/// A longer list is not parsed, since short names take many times their size in memory.
const LONGEST_LIST: usize = 512 << 10;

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
    /// Which version it is. Version 1 of the engine does not say.
    pub metadata: Option<KvMetadata>,
}

/// What version 2 of the engine says about one version of a secret.
#[derive(Debug, Deserialize)]
pub struct KvMetadata {
    /// Counts from 1, and starts again after a purge.
    pub version: u64,
    /// When it was written, in RFC 3339.
    pub created_time: String,
}

#[derive(Deserialize)]
struct ReadReply<T> {
    lease_id: Option<String>,
    data: T,
}

#[derive(Deserialize)]
struct Versioned<'a> {
    #[serde(borrow)]
    data: &'a RawValue,
    metadata: Option<KvMetadata>,
}

#[derive(Deserialize)]
struct Listed {
    keys: Vec<String>,
}

impl KvEngine {
    /// Where the secret at `path` is read, which is also how a policy has to name it.
    pub fn api_path(&self, path: &Path) -> String {
        match self.version {
            KvVersion::One => format!("{}/{path}", self.mount),
            KvVersion::Two => format!("{}/data/{path}", self.mount),
        }
    }

    /// Where `folder` is listed. A policy names it with a `/` at the end.
    pub fn list_path(&self, folder: &Path) -> String {
        match self.version {
            KvVersion::One => format!("{}/{folder}", self.mount),
            KvVersion::Two => format!("{}/metadata/{folder}", self.mount),
        }
    }
}

impl<T> ReadReply<T> {
    /// A stored secret has no lease. Whatever has one was made for this read.
    fn stored(self) -> Result<T, Error> {
        if self.lease_id.is_none_or(|id| id.is_empty()) {
            Ok(self.data)
        } else {
            Err(Error::Leased)
        }
    }
}

/// Holds at most one pair more than [`KEY_LIMIT`].
#[derive(Default)]
struct RawPairs<'a>(BTreeMap<String, &'a RawValue>);

impl Vault {
    /// Reads the secret at `path`: one `version` of it, or the latest.
    pub async fn read(
        &self,
        token: &Token,
        engine: &KvEngine,
        path: &Path,
        version: Option<u64>,
    ) -> Result<KvSecret, Error> {
        let path = engine.api_path(path);
        let mut request = self.client_for(token).get(["v1"].into_iter().chain(path.split('/')));
        if let Some(version) = version {
            request = request.query("version", &version.to_string());
        }
        let reply = self.send(request, Some(token)).await?;
        let read = match engine.version {
            KvVersion::One => decode::<ReadReply<&RawValue>>(&reply)
                .and_then(ReadReply::stored)
                .map(|data| Versioned { data, metadata: None }),
            KvVersion::Two => decode::<ReadReply<Versioned>>(&reply).and_then(ReadReply::stored),
        };
        let Versioned { data, metadata } = read.map_err(|error| error.without(&token.value))?;
        let json = Zeroizing::new(data.get().to_owned());
        // A reply may be 32 MiB, so it is held no more than twice at any time.
        drop(reply);
        let RawPairs(pairs) = serde_json::from_str(&json).map_err(|_| Error::NotVault(200))?;
        if pairs.len() > KEY_LIMIT {
            return Err(Error::TooManyKeys);
        }
        let pairs = pairs.into_iter().map(|(key, value)| (key, Zeroizing::new(text(value))));
        Ok(KvSecret { pairs: pairs.collect(), json, metadata })
    }

    /// The names directly in `folder`, as the server sent them. A subfolder's ends in `/`. Version 2
    /// also lists a secret whose latest version is deleted.
    pub async fn list(
        &self,
        token: &Token,
        engine: &KvEngine,
        folder: &Path,
    ) -> Result<Vec<String>, Error> {
        let path = engine.list_path(folder);
        // With the slash, a proxy that drops the query does not turn this into the read of a secret.
        let segments = ["v1"].into_iter().chain(path.split('/')).chain([""]);
        let request = self.client_for(token).get(segments).query("list", "true");
        let reply = self.send(request, Some(token)).await?;
        if reply.status == 200 && reply.body.len() > LONGEST_LIST {
            return Err(Error::TooManyNames);
        }
        let listed = decode::<ReadReply<Listed>>(&reply).and_then(ReadReply::stored);
        let Listed { keys } = listed.map_err(|error| error.without(&token.value))?;
        if keys.len() > NAME_LIMIT { Err(Error::TooManyNames) } else { Ok(keys) }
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
pub(crate) fn text(value: &RawValue) -> String {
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
