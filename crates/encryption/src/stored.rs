//! What a value in etcd says about its key, and how many values say what.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use lanyard_runtime::digest::Digest;
use prost::Message;

use crate::key::{Cipher, Key, KmsVersion, Label};
use crate::layout::{Layout, Ring};
use crate::resource::{Resource, Selector};

/// How every encrypted value starts.
pub const ENCRYPTED: &[u8] = b"k8s:enc:";

/// How a value is stored.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Form {
    /// The key that it names.
    pub label: Label,
    /// Under KMS v2, the version of the plugin's key.
    pub remote_key: Option<RemoteKey>,
}

/// A KMS key's ID as metrics give it: `sha256:` and a digest.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct RemoteKey(pub String);

/// The remote key that all servers write with, by KMS provider.
pub type RemoteKeys = BTreeMap<Label, RemoteKey>;

/// The values in etcd at one revision.
#[derive(Clone, Debug, Default)]
pub struct Census {
    /// The revision at which every value was counted.
    pub revision: i64,
    /// The values of each resource.
    pub resources: BTreeMap<Resource, BTreeMap<Form, Tally>>,
    /// The values of resources that are not served, and so cannot be rewritten.
    pub strays: BTreeMap<Stray, u64>,
}

/// Values in a folder of etcd that no served resource has, such as that of an API that is off.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Stray {
    /// The folder, which is usually the resource's plural.
    pub folder: String,
    /// Their key.
    pub label: Label,
}

/// The values of one resource that have one form.
#[derive(Clone, Debug)]
pub struct Tally {
    /// How many there are.
    pub count: u64,
    /// One of these objects, for a test read.
    pub sample: lanyard_runtime::Key,
}

/// The part of KMS v2's `EncryptedObject` that names the remote key.
#[derive(Message)]
struct Envelope {
    #[prost(string, tag = "2")]
    key_id: String,
}

impl Form {
    /// The form of a value as it lies in etcd. A name may hold colons, so the longest of the `known`
    /// ones that fits is taken. Any other is taken to end at its first colon.
    pub fn of(value: &[u8], known: &BTreeSet<Label>) -> Self {
        let Some(rest) = value.strip_prefix(ENCRYPTED) else { return Label::Identity.into() };
        let parts: Vec<_> = rest.splitn(3, |&byte| byte == b':').collect();
        let &[provider, version, named] = &parts[..] else { return Label::Foreign.into() };
        let cipher = Cipher::ALL.into_iter().find(|cipher| cipher.name().as_bytes() == provider);
        let label = |name: &str| match (cipher, provider, version) {
            (Some(cipher), _, b"v1") => Label::Local(cipher, name.to_owned()),
            (_, b"kms", b"v1") => Label::Kms(KmsVersion::V1, name.to_owned()),
            (_, b"kms", b"v2") => Label::Kms(KmsVersion::V2, name.to_owned()),
            _ => Label::Foreign,
        };
        let body = |name: &str| named.strip_prefix(name.as_bytes())?.strip_prefix(b":");
        let fitting = known.iter().filter_map(Label::name);
        let fitting = fitting.filter(|name| body(name).is_some() && known.contains(&label(name)));
        let first = || str::from_utf8(named.split(|&byte| byte == b':').next()?).ok();
        let name = fitting.max_by_key(|name| name.len()).or_else(first);
        let Some((name, body)) = name.zip(name.and_then(body)) else {
            return Label::Foreign.into();
        };
        match label(name) {
            label @ Label::Kms(KmsVersion::V2, _) => Self {
                label,
                remote_key: Envelope::decode(body)
                    .ok()
                    .map(|envelope| RemoteKey::of(&envelope.key_id)),
            },
            label => label.into(),
        }
    }

    /// Whether writing the value again would leave it in this form.
    pub fn is_under(&self, writer: &Key, remote_keys: &RemoteKeys) -> bool {
        let current = remote_keys.get(&self.label);
        self.label == writer.label() && (current.is_none() || current == self.remote_key.as_ref())
    }
}

impl From<Label> for Form {
    fn from(label: Label) -> Self {
        Self { label, remote_key: None }
    }
}

impl RemoteKey {
    fn of(id: &str) -> Self {
        Self(format!("sha256:{}", Digest::of(id.as_bytes()).hex()))
    }
}

impl fmt::Display for RemoteKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.19}", self.0)
    }
}

impl Stray {
    /// Whether these values may be read with `key` of the ring for `class`. Their group is unknown.
    pub fn may_need(&self, class: &Selector, key: &Key) -> bool {
        let other = matches!(class, Selector::Exact(named) if named.plural != self.folder);
        key.label() == self.label && !(other && self.label == Label::Identity)
    }

    /// Whether these values are surely covered by `layout`, and under another key than its writer.
    pub fn is_stale(&self, layout: &Layout) -> bool {
        let named = |selector: &Selector| matches!(selector, Selector::Exact(selector) if selector.plural == self.folder);
        let ring = layout.rings().find(|(selector, _)| named(selector)).map(|(_, ring)| ring);
        let is_writer = |(_, ring): (_, &Ring)| ring.writer().label() == self.label;
        let in_a_group =
            layout.rings().filter(|ring| matches!(ring.0, Selector::Group(_))).any(is_writer);
        ring.unwrap_or(layout.ring(&Selector::All)).writer().label() != self.label && !in_a_group
    }
}

impl Census {
    /// A line for each folder of strays that is not under its writer in `layout`.
    pub fn stale_strays(&self, layout: &Layout) -> Vec<String> {
        let stale = self.strays.iter().filter(|(stray, _)| stray.is_stale(layout));
        Vec::from_iter(stale.map(|(Stray { folder, label }, count)| {
            format!(
                "{count} of the values in etcd's folder {folder} stay under {label}, because no API \
                 serves them; switch it on and run `lanyard encryption apply`, or delete them"
            )
        }))
    }

    /// The resources with encrypted values that `layout` writes in clear.
    pub fn decrypted_by(&self, layout: &Layout) -> BTreeSet<Resource> {
        let decrypted = self.tallies().filter(|(resource, form, _)| {
            form.label != Label::Identity && *layout.ring_of(resource).writer() == Key::Identity
        });
        decrypted.map(|(resource, _, _)| resource.clone()).collect()
    }

    /// Counts one more value.
    pub fn count(&mut self, resource: Resource, form: Form, object: lanyard_runtime::Key) {
        let forms = self.resources.entry(resource).or_default();
        forms.entry(form).or_insert(Tally { count: 0, sample: object }).count += 1;
    }

    /// Every resource and form.
    pub fn tallies(&self) -> impl Iterator<Item = (&Resource, &Form, &Tally)> {
        self.resources.iter().flat_map(|(resource, forms)| {
            forms.iter().map(move |(form, tally)| (resource, form, tally))
        })
    }

    /// How many values of each resource are not under the writer that `layout` gives it.
    pub fn stale(&self, layout: &Layout, remote_keys: &RemoteKeys) -> BTreeMap<Resource, u64> {
        let mut stale = BTreeMap::new();
        for (resource, form, tally) in self.tallies() {
            if !form.is_under(layout.ring_of(resource).writer(), remote_keys) {
                *stale.entry(resource.clone()).or_default() += tally.count;
            }
        }
        stale
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_names_its_key() {
        let cases: [(&[u8], &str); 8] = [
            (b"k8s\0\n\x02v1", "identity"),
            (br#"{"kind":"k8s:enc:aescbc:v1:k:"}"#, "identity"),
            (b"k8s:enc:aescbc:v1:key1:\xff:\x00", "aescbc:key1"),
            (b"k8s:enc:secretbox:v1:a b:", "secretbox:a b"),
            (b"k8s:enc:kms:v1:old:\x00", "kms-v1:old"),
            (b"k8s:enc:kms:v2:vault:\xff", "kms:vault"),
            (b"k8s:enc:aesgcm:v2:key1:", "an unknown provider"),
            (b"k8s:enc:aesgcm", "an unknown provider"),
        ];
        for (value, label) in cases {
            assert_eq!(Form::of(value, &BTreeSet::new()).label.to_string(), label);
        }
    }

    #[test]
    fn a_name_with_colons_is_matched_whole() {
        let known = ["key", "key-12:00", "key-12:00:30Z"];
        let known = known.map(|name| Label::Local(Cipher::AesCbc, name.into())).into();
        let cases: [(&[u8], &str); 5] = [
            (b"k8s:enc:aescbc:v1:key:\xff:", "aescbc:key"),
            (b"k8s:enc:aescbc:v1:key-12:00:\xff:", "aescbc:key-12:00"),
            (b"k8s:enc:aescbc:v1:key-12:00:30Z:\xff", "aescbc:key-12:00:30Z"),
            (b"k8s:enc:aescbc:v1:key-13:00:\xff", "aescbc:key-13"),
            (b"k8s:enc:aesgcm:v1:key-12:00:\xff", "aesgcm:key-12"),
        ];
        for (value, label) in cases {
            assert_eq!(Form::of(value, &known).label.to_string(), label);
        }
    }

    #[test]
    fn a_value_under_an_older_remote_key_is_not_under_its_writer() {
        let writer = crate::fixture::key("K");
        let form = Form::of(b"k8s:enc:kms:v2:K:\x0a\x01x\x12\x02v1", &BTreeSet::new());
        let newest = |id| RemoteKeys::from([(writer.label(), RemoteKey::of(id))]);
        assert!(form.is_under(&writer, &newest("v1")));
        assert!(!form.is_under(&writer, &newest("v2")));
    }
}
