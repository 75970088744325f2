//! A Secret as it should be, checked before any cluster sees it.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use lanyard_api::onepassword::IGNORE_TAG;
use lanyard_authority::admission::MINTING_TYPES;
use lanyard_runtime::digest::Digest;
use lanyard_runtime::names::{
    DNS_SUBDOMAIN_RULE, is_dns_subdomain, is_label_value, is_metadata_key,
};
use lanyard_runtime::{Key, Problem, Reason};
use serde::de::IgnoredAny;

use super::Owner;
use super::marks::{self, MANAGED_ANNOTATIONS, MANAGED_LABELS};
use crate::data::{self, Data, SIZE_LIMIT};

pub const OPAQUE: &str = "Opaque";

/// Metadata in these domains makes other controllers trust a Secret as a cluster's credential.
const RESERVED_DOMAINS: [&str; 2] = ["lanyard.dev", "liqo.io"];

type Metadata = BTreeMap<String, String>;

/// Everything about a Secret but its data.
#[derive(Clone, Debug)]
pub struct Shape {
    /// Its namespace is the Secret's too.
    pub owner: Owner,
    pub name: String,
    /// `None` or empty for `Opaque`.
    pub type_: Option<String>,
    pub labels: Metadata,
    pub annotations: Metadata,
}

/// A Secret that the API server will accept and that its owner may ask for.
#[derive(Clone, Debug)]
pub struct Draft {
    pub shape: Shape,
    pub data: Data,
    /// Whether a Secret that exists keeps the data that it has.
    pub frozen: bool,
    pub safeguards: Safeguards,
    pub fingerprint: Fingerprint,
}

/// What keeps a Secret that exists from losing keys.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Safeguards {
    /// Keys whose values are empty in the store. A Secret that has one keeps it, empty, since a pod
    /// that refers to a missing key does not start. Other Secrets do not get it.
    pub empty_keys: BTreeSet<String>,
    /// Set if an item is empty that may have had keys: the refusal for a write that loses any.
    pub emptied: Option<Problem>,
}

/// Digests of the parts of a Secret that a draft decides.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Fingerprint {
    pub data: Digest,
    pub shape: Digest,
}

impl Shape {
    pub fn key(&self) -> Key {
        Key::new(&self.owner.key.namespace, &self.name)
    }

    pub fn type_(&self) -> &str {
        self.type_.as_deref().filter(|type_| !type_.is_empty()).unwrap_or(OPAQUE)
    }

    /// Whether `key` may be asked for as a label or an annotation. Only the operator's own
    /// namespace is `trusted`.
    pub fn may_set(key: &str, trusted: bool) -> bool {
        let domain = key.split_once('/').map_or("", |(domain, _)| domain);
        let within = |reserved| {
            domain.strip_suffix(reserved).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
        };
        !marks::ALL.contains(&key) && (trusted || !RESERVED_DOMAINS.into_iter().any(within))
    }

    /// Refuses what the API server would, and what a tenant may not ask for.
    pub fn check(&self, operator_namespace: &str) -> Result<(), Problem> {
        let refuse = |message| Err(Problem::new(Reason::InvalidSpec, message));
        if !is_dns_subdomain(&self.name) {
            return refuse(format!("{:?} cannot name a Secret; {DNS_SUBDOMAIN_RULE}", self.name));
        }
        if MINTING_TYPES.contains(&self.type_()) {
            return refuse(format!(
                "a Secret of type {} mints credentials; choose another type",
                self.type_()
            ));
        }
        let trusted = self.owner.key.namespace == operator_namespace;
        for key in self.labels.keys().chain(self.annotations.keys()) {
            if !is_metadata_key(key) {
                return refuse(format!(
                    "{key:?} cannot be the key of a label or an annotation; write it as example.com/name"
                ));
            }
            if !Self::may_set(key, trusted) {
                return refuse(format!("the label or annotation {key} is reserved; remove it"));
            }
        }
        match self.labels.iter().find(|(_, value)| !is_label_value(value)) {
            Some((key, _)) => refuse(format!(
                "the label {key} needs a value of at most 63 letters, digits and -_."
            )),
            None => Ok(()),
        }
    }
}

impl Draft {
    /// Fills a checked shape.
    pub fn new(shape: Shape, data: Data) -> Result<Self, Problem> {
        if data::size(&data) > SIZE_LIMIT {
            let message =
                "the data is over a Secret's limit of 1 MiB; select fewer keys or split the item";
            return Err(Problem::new(Reason::LimitExceeded, message));
        }
        check_type(shape.type_(), &data)?;
        let fingerprint = Fingerprint {
            data: data::digest(&data),
            shape: shape_digest(shape.type_(), shape.labels.iter(), shape.annotations.iter()),
        };
        Ok(Self { shape, data, frozen: false, safeguards: Safeguards::default(), fingerprint })
    }

    pub fn frozen(self, frozen: bool) -> Self {
        Self { frozen, ..self }
    }

    pub fn guarded(self, safeguards: Safeguards) -> Self {
        Self { safeguards, ..self }
    }

    /// Whether writing either would do the same.
    pub fn is_same(&self, other: &Self) -> bool {
        (self.fingerprint, self.frozen, &self.safeguards)
            == (other.fingerprint, other.frozen, &other.safeguards)
    }

    /// The draft for a Secret that has the keys that `has` accepts.
    pub(super) fn keeping_empty_keys(&self, has: impl Fn(&String) -> bool) -> Cow<'_, Self> {
        let kept = self.safeguards.empty_keys.iter();
        let kept = Vec::from_iter(kept.filter(|key| has(key) && !self.data.contains_key(*key)));
        if kept.is_empty() {
            return Cow::Borrowed(self);
        }
        let mut draft = self.clone();
        draft.data.extend(kept.into_iter().map(|key| (key.clone(), "".into())));
        draft.fingerprint.data = data::digest(&draft.data);
        Cow::Owned(draft)
    }

    /// Refuses to replace the data `before`, if an empty item would cost it a value.
    pub(super) fn check_loses_none<'a>(
        &self,
        before: impl IntoIterator<Item = (&'a String, &'a [u8])>,
    ) -> Result<(), Problem> {
        let Some(refusal) = &self.safeguards.emptied else { return Ok(()) };
        let is_lost = |(key, value): (&String, &[u8])| {
            !value.is_empty() && self.data.get(key).is_none_or(|new| new.size() == 0)
        };
        if before.into_iter().any(is_lost) { Err(refusal.clone()) } else { Ok(()) }
    }

    /// What status should add to "current".
    pub fn note(&self) -> Option<String> {
        self.frozen
            .then(|| format!("its data is not updated while an item has the tag {IGNORE_TAG}"))
    }

    pub fn secret_data(&self) -> Option<BTreeMap<String, ByteString>> {
        let pairs =
            self.data.iter().map(|(key, value)| (key.clone(), ByteString(value.expose().to_vec())));
        Some(pairs.collect()).filter(|_| !self.data.is_empty())
    }
}

impl Fingerprint {
    pub fn of(secret: &Secret) -> Self {
        let managed = |list, key: &String| managed_keys(secret, list).any(|listed| listed == key);
        let labels = secret.labels().iter().filter(|(key, _)| managed(MANAGED_LABELS, key));
        let annotations =
            secret.annotations().iter().filter(|(key, _)| managed(MANAGED_ANNOTATIONS, key));
        let values = secret.data.iter().flatten();
        Self {
            data: Digest::of_parts(values.flat_map(|(key, value)| [key.as_bytes(), &value.0])),
            shape: shape_digest(secret.type_.as_deref().unwrap_or(OPAQUE), labels, annotations),
        }
    }
}

/// The keys in the annotation `list`.
pub fn managed_keys<'a>(secret: &'a Secret, list: &str) -> impl Iterator<Item = &'a str> + use<'a> {
    secret.annotations().get(list).into_iter().flat_map(|keys| keys.split(','))
}

fn shape_digest<'a>(
    type_: &str,
    labels: impl Iterator<Item = (&'a String, &'a String)>,
    annotations: impl Iterator<Item = (&'a String, &'a String)>,
) -> Digest {
    Digest::of_parts([
        Digest::of(type_.as_bytes()),
        Digest::of_parts(labels.flat_map(|(key, value)| [key, value])),
        Digest::of_parts(annotations.flat_map(|(key, value)| [key, value])),
    ])
}

/// The API server checks this too, but its message can quote the data.
fn check_type(type_: &str, data: &Data) -> Result<(), Problem> {
    let has = |key| data.contains_key(key);
    let has_object = |key| {
        data.get(key).is_some_and(|value| {
            serde_json::from_slice::<BTreeMap<String, IgnoredAny>>(value.expose()).is_ok()
        })
    };
    let needs = match type_ {
        "kubernetes.io/tls" if !(has("tls.crt") && has("tls.key")) => {
            "the keys tls.crt and tls.key"
        }
        "kubernetes.io/dockerconfigjson" if !has_object(".dockerconfigjson") => {
            "a JSON object under the key .dockerconfigjson"
        }
        "kubernetes.io/dockercfg" if !has_object(".dockercfg") => {
            "a JSON object under the key .dockercfg"
        }
        "kubernetes.io/basic-auth" if !(has("username") || has("password")) => {
            "the key username or password"
        }
        "kubernetes.io/ssh-auth" if !has("ssh-privatekey") => "the key ssh-privatekey",
        _ => return Ok(()),
    };
    let keys = data::listed(data);
    Err(Problem::new(
        Reason::InvalidData,
        format!("a Secret of type {type_} needs {needs}, and the keys are {keys}"),
    ))
}

#[cfg(test)]
pub mod tests {
    use super::*;
    use crate::data::tests::data;

    pub fn shape() -> Shape {
        let owner = Owner::synced(Key::new("team-a", "db"));
        Shape { owner, name: "db".into(), type_: None, labels: [].into(), annotations: [].into() }
    }

    /// A draft with `pairs`, one of whose items is empty.
    pub fn emptied(pairs: &[(&str, &str)]) -> Draft {
        let emptied = Some(Problem::new(Reason::InvalidData, "the item is empty"));
        Draft::new(shape(), data(pairs))
            .unwrap()
            .guarded(Safeguards { emptied, ..Default::default() })
    }

    #[test]
    fn an_empty_value_keeps_its_key_only_where_the_secret_has_it() {
        let empty_keys = ["password", "note", "user"].map(str::to_owned).into();
        let draft = Draft::new(shape(), data(&[("user", "u")])).unwrap();
        let draft = draft.guarded(Safeguards { empty_keys, emptied: None });
        assert_eq!(draft.keeping_empty_keys(|_| false).data, data(&[("user", "u")]));

        let kept = draft.keeping_empty_keys(|key| key != "note");
        let expected = Draft::new(shape(), data(&[("user", "u"), ("password", "")])).unwrap();
        assert_eq!((&kept.data, kept.fingerprint), (&expected.data, expected.fingerprint));
    }

    #[test]
    fn a_tenant_cannot_ask_for_a_secret_with_authority() {
        let labelled = |key: &str, value: &str| Shape {
            labels: [(key.into(), value.into())].into(),
            ..shape()
        };
        let typed = |type_: &str| Shape { type_: Some(type_.into()), ..shape() };
        // The shape, then whether a tenant and the operator's own namespace may ask for it.
        let cases = [
            (labelled("app", "db"), true, true),
            (labelled("notliqo.io/a", "b"), true, true),
            (labelled("lanyard.dev/cluster", "east"), false, true),
            (labelled("auth.liqo.io/identity", "b"), false, true),
            (labelled("lanyard.dev/instance", "b"), false, false),
            (labelled("a b", "c"), false, false),
            (labelled("a", "b c"), false, false),
            (typed("kubernetes.io/service-account-token"), false, false),
            (typed("bootstrap.kubernetes.io/token"), false, false),
            (Shape { name: "../db".into(), ..shape() }, false, false),
        ];
        for (shape, tenant, operator) in cases {
            assert_eq!(
                (shape.check("system").is_ok(), shape.check("team-a").is_ok()),
                (tenant, operator),
                "{shape:?}"
            );
        }
    }

    #[test]
    fn data_may_reach_one_mebibyte_and_not_pass_it() {
        let draft = |size| Draft::new(shape(), data(&[("a", "x"), ("b", &"x".repeat(size - 1))]));
        assert!(draft(SIZE_LIMIT).is_ok());
        assert_eq!(draft(SIZE_LIMIT + 1).unwrap_err().reason, Reason::LimitExceeded);
    }

    #[test]
    fn a_type_demands_its_keys() {
        let cases = [
            ("kubernetes.io/tls", data(&[("tls.crt", "c"), ("tls.key", "k")]), true),
            ("kubernetes.io/tls", data(&[("tls.crt", "c")]), false),
            ("kubernetes.io/dockerconfigjson", data(&[(".dockerconfigjson", "{}")]), true),
            ("kubernetes.io/dockerconfigjson", data(&[(".dockerconfigjson", "hunter2")]), false),
            ("example.com/own", data(&[]), true),
        ];
        for (type_, data, valid) in cases {
            assert_eq!(check_type(type_, &data).is_ok(), valid, "{type_} {data:?}");
        }
    }
}
