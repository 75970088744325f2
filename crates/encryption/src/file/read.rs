//! From a document to entries, with every rule that needs no cluster.

use std::collections::BTreeMap;
use std::time::Duration;

use base64::Engine;
use base64::alphabet::STANDARD;
use base64::engine::general_purpose::{GeneralPurpose, PAD};
use lanyard_document::{Document, Error};
use lanyard_runtime::duration;
use serde::Deserialize;
use zeroize::Zeroizing;

use super::entry::{API_VERSION, Entry, KIND, Rules};
use crate::key::{Cipher, Key, Kms, KmsVersion, LocalKey, Material};
use crate::resource::Selector;

pub(super) const REPEATED_PLUGIN: &str = "an earlier KMS provider has this name, which a server \
    that reloads its file refuses even for v1; list all its resources in one entry";

/// Go ignores the spare bits of the last character.
pub(super) const BASE64: GeneralPurpose =
    GeneralPurpose::new(&STANDARD, PAD.with_decode_allow_trailing_bits(true));

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Header<'a> {
    api_version: Option<&'a str>,
    kind: Option<&'a str>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RawFile<'a> {
    #[serde(rename = "apiVersion")]
    _api_version: &'a str,
    #[serde(rename = "kind")]
    _kind: &'a str,
    resources: Vec<RawEntry<'a>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RawEntry<'a> {
    #[serde(borrow)]
    resources: Vec<&'a str>,
    providers: Vec<RawProvider<'a>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RawProvider<'a> {
    #[serde(borrow)]
    secretbox: Option<RawKeys<'a>>,
    aescbc: Option<RawKeys<'a>>,
    aesgcm: Option<RawKeys<'a>>,
    kms: Option<RawKms<'a>>,
    identity: Option<RawIdentity>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RawIdentity {}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RawKeys<'a> {
    #[serde(borrow)]
    keys: Vec<RawKey<'a>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RawKey<'a> {
    name: &'a str,
    secret: &'a str,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct RawKms<'a> {
    api_version: Option<&'a str>,
    name: &'a str,
    endpoint: &'a str,
    timeout: Option<&'a str>,
    cachesize: Option<i32>,
}

/// The document, and what its earlier parts have claimed.
struct EntryParser<'a> {
    document: &'a Document,
    rules: Rules,
    /// Every selector so far, with the local keys of all the entries that name it.
    named: BTreeMap<Selector, Vec<LocalKey>>,
    plugins: BTreeMap<&'a str, Kms>,
}

pub(super) fn entries(document: &Document, rules: Rules) -> Result<Vec<Entry>, Error> {
    let mut parser =
        EntryParser { document, rules, named: BTreeMap::new(), plugins: BTreeMap::new() };
    let header: Header = document.decode()?;
    match (header.api_version, header.kind) {
        (Some(API_VERSION), Some(KIND)) | (Some("v1"), Some("EncryptionConfig")) => {}
        (_, Some(KIND)) => {
            return Err(document.error("apiVersion", format!("expected {API_VERSION}")));
        }
        _ => return Err(document.error("kind", format!("expected {KIND} of {API_VERSION}"))),
    }
    let file: RawFile = document.decode()?;
    parser.items("resources", &file.resources)?.map(|(at, raw)| parser.entry(&at, raw)).collect()
}

impl<'a> EntryParser<'a> {
    /// The items of a list that needs some, each with its path.
    fn items<'b, T>(
        &self,
        at: &str,
        list: &'b [T],
    ) -> Result<impl Iterator<Item = (String, &'b T)> + use<'b, T>, Error> {
        if list.is_empty() {
            return Err(self.document.error(at, "the list is empty; give at least one item"));
        }
        let at = at.to_owned();
        Ok(list.iter().enumerate().map(move |(index, item)| (format!("{at}[{index}]"), item)))
    }

    fn entry(&mut self, at: &str, raw: &RawEntry<'a>) -> Result<Entry, Error> {
        let mut entry = Entry { selectors: Vec::new(), keys: Vec::new() };
        for (at, name) in self.items(&format!("{at}.resources"), &raw.resources)? {
            let selector = Selector::read(name, self.rules)
                .map_err(|cause| self.document.error(&at, cause))?;
            self.claim(&selector, &entry.selectors)
                .map_err(|cause| self.document.error(&at, cause))?;
            entry.selectors.push(selector);
        }
        for (at, provider) in self.items(&format!("{at}.providers"), &raw.providers)? {
            entry.keys.extend(self.provider(&at, provider, &entry.selectors)?);
        }
        Ok(entry)
    }

    fn claim(&mut self, selector: &Selector, beside: &[Selector]) -> Result<(), &'static str> {
        if beside.contains(selector) {
            return Err("this resource is twice in one list; keep one");
        }
        if beside.iter().any(|other| other.covers(selector) || selector.covers(other)) {
            return Err(
                "a wildcard shares its list with a name that it covers; drop the narrower \
                        name, or give it an earlier entry",
            );
        }
        // Only exact names are joined across entries: a wildcard masks even itself.
        let is_wildcard = !matches!(selector, Selector::Exact(_));
        if self
            .named
            .keys()
            .any(|named| named.covers(selector) || (is_wildcard && named == selector))
        {
            return Err(
                "a wildcard in an earlier entry masks this name; put narrower names first, \
                        and give each wildcard once",
            );
        }
        self.named.entry(selector.clone()).or_default();
        Ok(())
    }

    fn provider(
        &mut self,
        at: &str,
        raw: &RawProvider<'a>,
        selectors: &[Selector],
    ) -> Result<Vec<Key>, Error> {
        let local = [
            (Cipher::Secretbox, &raw.secretbox),
            (Cipher::AesCbc, &raw.aescbc),
            (Cipher::AesGcm, &raw.aesgcm),
        ];
        let local: Vec<_> =
            local.into_iter().filter_map(|(cipher, keys)| Some((cipher, keys.as_ref()?))).collect();
        let cause = match (local.as_slice(), &raw.kms, &raw.identity) {
            ([], None, Some(_)) => return Ok(vec![Key::Identity]),
            ([], Some(kms), None) => return Ok(vec![self.kms(&format!("{at}.kms"), kms)?]),
            ([(cipher, raw)], None, None) => {
                let keys = self.items(&format!("{at}.{}.keys", cipher.name()), &raw.keys)?;
                return keys.map(|(at, key)| self.key(&at, *cipher, key, selectors)).collect();
            }
            ([], None, None) => {
                "this item has no provider; give secretbox, aescbc, aesgcm, kms or identity: {}"
            }
            _ => "this item has several providers; start each with a dash of its own",
        };
        Err(self.document.error(at, cause))
    }

    fn key(
        &mut self,
        at: &str,
        cipher: Cipher,
        raw: &RawKey<'a>,
        selectors: &[Selector],
    ) -> Result<Key, Error> {
        let refuse = |field, cause: &str| self.document.error(&format!("{at}.{field}"), cause);
        check_name(raw.name, self.rules).map_err(|cause| refuse("name", cause))?;
        let secret = material(cipher, raw.secret).map_err(|cause| refuse("secret", &cause))?;
        let key = LocalKey { cipher, name: raw.name.to_owned(), secret };
        for selector in selectors {
            let earlier = self.named.entry(selector.clone()).or_default();
            let is_harmless = |other: &LocalKey| self.rules == Rules::Lenient && *other == key;
            if earlier.iter().any(|other| is_confusable(other, &key) && !is_harmless(other)) {
                let cause = "an earlier key of this cipher has this name for the same resource, so \
                             stored values cannot tell them apart; keep one, or rename the new one";
                return Err(refuse("name", cause));
            }
            earlier.push(key.clone());
        }
        Ok(Key::Local(key))
    }

    fn kms(&mut self, at: &str, raw: &RawKms<'a>) -> Result<Key, Error> {
        let refuse = |field, cause| self.document.error(&format!("{at}.{field}"), cause);
        let version = match raw.api_version {
            None | Some("" | "v1") => KmsVersion::V1,
            Some("v2") => KmsVersion::V2,
            Some(_) => return Err(refuse("apiVersion", "expected v2 or v1")),
        };
        // The server itself refuses a colon in the name of a v2 provider.
        let naming = if version == KmsVersion::V2 { Rules::Strict } else { self.rules };
        check_name(raw.name, naming).map_err(|cause| refuse("name", cause))?;
        check_endpoint(raw.endpoint, self.rules).map_err(|cause| refuse("endpoint", cause))?;
        let bad_timeout = || refuse("timeout", "expected a duration above zero, such as 3s");
        let timeout =
            raw.timeout.map(|text| parse_timeout(text).ok_or_else(bad_timeout)).transpose()?;
        let cache_size = match (version, raw.cachesize) {
            (KmsVersion::V2, Some(_)) => {
                return Err(refuse("cachesize", "v2 has no such setting; delete it"));
            }
            (_, Some(0)) => {
                return Err(refuse("cachesize", "zero is refused; write -1 for no cache"));
            }
            (_, size) => size,
        };
        let (name, endpoint) = (raw.name.to_owned(), raw.endpoint.to_owned());
        let kms = Kms { version, name, endpoint, timeout, cache_size };
        let may_repeat = self.rules == Rules::Lenient && version == KmsVersion::V1;
        match self.plugins.insert(raw.name, kms.clone()) {
            Some(earlier) if !may_repeat || earlier != kms => Err(refuse("name", REPEATED_PLUGIN)),
            _ => Ok(Key::Kms(kms)),
        }
    }
}

/// A stored value has its key's name and a colon, so `a:b:` may be the start of one under `a`.
fn is_confusable(one: &LocalKey, other: &LocalKey) -> bool {
    let [first, second] = [one, other].map(|key| format!("{}:", key.name));
    one.cipher == other.cipher && (first.starts_with(&second) || second.starts_with(&first))
}

fn check_name(name: &str, rules: Rules) -> Result<(), &'static str> {
    if name.is_empty() {
        Err("the name is empty; give one")
    } else if rules == Rules::Lenient {
        Ok(())
    } else if name.contains(':') {
        Err("a colon ends the name in a stored value; choose a name without one")
    } else if name.contains(char::is_control) {
        Err("the name has a line break or a control character, which cannot be shown; delete it")
    } else {
        Ok(())
    }
}

fn check_endpoint(endpoint: &str, rules: Rules) -> Result<(), &'static str> {
    // The server takes the path of a URL: `unix://run/kms.sock` means `/kms.sock`.
    let start = if rules == Rules::Strict { "unix:///" } else { "unix:/" };
    let rest = endpoint.strip_prefix(start).unwrap_or_default();
    if rest.is_empty() || rest.contains(|c: char| c.is_control() || "?#%".contains(c)) {
        return Err("expected unix:///path/to/socket, with three slashes and no ?, # or %");
    }
    Ok(())
}

/// An API server refuses a timeout of zero.
pub(super) fn parse_timeout(text: &str) -> Option<Duration> {
    duration::parse_go(text).filter(|timeout| !timeout.is_zero())
}

fn material(cipher: Cipher, secret: &str) -> Result<Material, String> {
    const FIX: &str = "make a key with: head -c 32 /dev/urandom | base64";
    // Go skips line breaks, which a block scalar leaves.
    let encoded = Zeroizing::new(secret.replace(['\r', '\n'], ""));
    let mut bytes = Zeroizing::new(Vec::new());
    if BASE64.decode_vec(encoded.as_bytes(), &mut bytes).is_err() {
        return Err(format!("this is not standard base64 with padding; {FIX}"));
    }
    let sizes = match (cipher, bytes.len()) {
        (_, 32) | (Cipher::AesCbc | Cipher::AesGcm, 16 | 24) => return Ok(Material(bytes)),
        (Cipher::Secretbox, _) => "32",
        _ => "16, 24 or 32",
    };
    Err(format!("the key has {} bytes and {} needs {sizes}; {FIX}", bytes.len(), cipher.name()))
}
