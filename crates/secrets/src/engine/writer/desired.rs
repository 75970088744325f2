//! A Secret as it should be, checked before any cluster sees it.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use lanyard_authority::admission::MINTING_TYPES;
use lanyard_runtime::digest::Digest;
use lanyard_runtime::names::{
    DNS_SUBDOMAIN_RULE, is_dns_subdomain, is_label_value, is_metadata_key,
};
use lanyard_runtime::{Key, Problem, Reason};
use serde::de::IgnoredAny;

use super::adoption::Adoption;
use super::marks::{self, GeneratedMark, MANAGED_ANNOTATIONS, MANAGED_LABELS};
use crate::data::{self, Data, SIZE_LIMIT};
use crate::engine::owner::SecretOwner;

pub const OPAQUE: &str = "Opaque";

/// Metadata in these domains makes other controllers trust a Secret as a cluster's credential.
const RESERVED_DOMAINS: [&str; 2] = ["lanyard.dev", "liqo.io"];

/// Labels or annotations.
pub type StringMap = BTreeMap<String, String>;

/// Everything about a Secret but its data.
#[derive(Clone, Debug)]
pub struct SecretMeta {
    pub owner: SecretOwner,
    pub name: String,
    /// `None` or empty for `Opaque`.
    pub type_: Option<String>,
    pub labels: StringMap,
    pub annotations: StringMap,
}

/// A Secret that the API server will accept and that its owner may ask for.
#[derive(Clone, Debug)]
pub struct DesiredSecret {
    pub meta: SecretMeta,
    pub data: Data,
    pub policy: DataPolicy,
    pub safeguards: Safeguards,
    pub adoption: Adoption,
    pub fingerprint: Fingerprint,
    pub generated: Option<GeneratedMark>,
    /// The items that it is made from, with their versions, for the log.
    pub versions: String,
}

/// What happens to the data of a Secret that exists. A missing Secret is created either way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DataPolicy {
    Update,
    KeepExisting,
}

/// What keeps a Secret that exists from losing keys.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Safeguards {
    /// Keys whose values are empty in the store. A Secret that has one keeps it, empty, since a pod
    /// that refers to a missing key does not start. Other Secrets do not get it.
    pub empty_keys: BTreeSet<String>,
    /// Set if an item is empty that may have had keys: the problem with a write that loses a key.
    pub emptied: Option<Problem>,
}

/// Digests of the parts of a Secret that Lanyard manages.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Fingerprint {
    pub data: Digest,
    pub meta: Digest,
}

impl SecretMeta {
    /// The Secret in its owner's namespace.
    pub fn key(&self) -> Key {
        Key::new(&self.owner.key.namespace, &self.name)
    }

    pub fn type_(&self) -> &str {
        self.type_.as_deref().filter(|type_| !type_.is_empty()).unwrap_or(OPAQUE)
    }

    /// Whether the owner may ask for `key` as a label or an annotation. Only an owner in the
    /// operator's own namespace may use the reserved domains.
    pub fn may_set(&self, key: &str, operator_namespace: &str) -> bool {
        let domain = key.split_once('/').map_or("", |(domain, _)| domain);
        let within = |reserved| {
            domain.strip_suffix(reserved).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
        };
        let is_trusted = self.owner.key.namespace == operator_namespace;
        !marks::ALL.contains(&key) && (is_trusted || !RESERVED_DOMAINS.into_iter().any(within))
    }

    /// Refuses what the API server would, and what a tenant may not ask for.
    pub fn check(&self, operator_namespace: &str) -> Result<(), Problem> {
        let invalid = |cause: String| Problem::new(Reason::InvalidSpec, cause);
        if !is_dns_subdomain(&self.name) {
            let cause = format!("{:?} cannot name a Secret", self.name);
            return Err(invalid(cause).fix(DNS_SUBDOMAIN_RULE));
        }
        if MINTING_TYPES.contains(&self.type_()) {
            let cause = format!("a Secret of type {} mints credentials", self.type_());
            return Err(invalid(cause).fix("choose another type"));
        }
        if lanyard_api::is_own_key(self.type_()) {
            let cause = format!("the type {} is reserved", self.type_());
            return Err(invalid(cause).fix("choose another type"));
        }
        for key in self.labels.keys().chain(self.annotations.keys()) {
            if !is_metadata_key(key) {
                let cause = format!("{key:?} cannot be the key of a label or an annotation");
                return Err(invalid(cause).fix("write it as example.com/name"));
            }
            if !self.may_set(key, operator_namespace) {
                let cause = format!("the label or annotation {key} is reserved");
                return Err(invalid(cause).fix("remove it"));
            }
        }
        match self.labels.iter().find(|(_, value)| !is_label_value(value)) {
            Some((key, _)) => Err(invalid(format!(
                "the label {key} needs a value of at most 63 letters, digits and -_."
            ))),
            None => Ok(()),
        }
    }
}

impl DesiredSecret {
    /// `meta` must have passed [`SecretMeta::check`].
    pub fn new(meta: SecretMeta, data: Data) -> Result<Self, Problem> {
        if data::size(&data) > SIZE_LIMIT {
            let cause = "the data is over a Secret's limit of 1 MiB";
            return Err(Problem::new(Reason::LimitExceeded, cause)
                .fix("select fewer keys or split the item"));
        }
        check_type(meta.type_(), &data)?;
        let fingerprint = Fingerprint {
            data: data::digest(&data),
            meta: meta_digest(meta.type_(), meta.labels.iter(), meta.annotations.iter()),
        };
        Ok(Self {
            meta,
            data,
            policy: DataPolicy::Update,
            safeguards: Safeguards::default(),
            adoption: Adoption::BY_ANNOTATION_ONLY,
            fingerprint,
            generated: None,
            versions: String::new(),
        })
    }

    pub fn with_policy(self, policy: DataPolicy) -> Self {
        Self { policy, ..self }
    }

    pub fn with_safeguards(self, safeguards: Safeguards) -> Self {
        Self { safeguards, ..self }
    }

    pub fn with_adoption(self, adoption: Adoption) -> Self {
        Self { adoption, ..self }
    }

    pub fn keeps_existing_data(&self) -> bool {
        self.policy == DataPolicy::KeepExisting
    }

    /// Whether writing either, for one owner, would do the same.
    pub fn is_same(&self, other: &Self) -> bool {
        (self.fingerprint, self.policy, &self.safeguards, &self.generated)
            == (other.fingerprint, other.policy, &other.safeguards, &other.generated)
    }

    /// Adds those of [`Safeguards::empty_keys`] that the existing Secret `has`.
    pub(super) fn keeping_empty_keys(&self, has: impl Fn(&String) -> bool) -> Cow<'_, Self> {
        let kept = self.safeguards.empty_keys.iter();
        let kept = Vec::from_iter(kept.filter(|key| has(key) && !self.data.contains_key(*key)));
        if kept.is_empty() {
            return Cow::Borrowed(self);
        }
        let mut desired = self.clone();
        desired.data.extend(kept.into_iter().map(|key| (key.clone(), "".into())));
        desired.fingerprint.data = data::digest(&desired.data);
        Cow::Owned(desired)
    }

    /// Refuses to replace the data `before`, if an empty item would cost it a value.
    pub fn check_loses_none<'a>(
        &self,
        before: impl IntoIterator<Item = (&'a String, &'a [u8])>,
    ) -> Result<(), Problem> {
        let Some(problem) = &self.safeguards.emptied else { return Ok(()) };
        let is_lost = |(key, value): (&String, &[u8])| {
            !value.is_empty() && self.data.get(key).is_none_or(|new| new.size() == 0)
        };
        if before.into_iter().any(is_lost) { Err(problem.clone()) } else { Ok(()) }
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
            meta: meta_digest(secret.type_.as_deref().unwrap_or(OPAQUE), labels, annotations),
        }
    }
}

/// The keys in the annotation `list`.
pub fn managed_keys<'a>(secret: &'a Secret, list: &str) -> impl Iterator<Item = &'a str> + use<'a> {
    secret.annotations().get(list).into_iter().flat_map(|keys| keys.split(','))
}

fn meta_digest<'a>(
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
    use crate::engine::owner::OwnerKind;

    pub fn meta() -> SecretMeta {
        let owner = SecretOwner::new(OwnerKind::SyncedSecret, Key::new("team-a", "db"));
        SecretMeta {
            owner,
            name: "db".into(),
            type_: None,
            labels: [].into(),
            annotations: [].into(),
        }
    }

    /// A Secret with `pairs`, one of whose items is empty.
    pub fn emptied(pairs: &[(&str, &str)]) -> DesiredSecret {
        let emptied = Some(Problem::new(Reason::InvalidData, "the item is empty"));
        DesiredSecret::new(meta(), data(pairs))
            .unwrap()
            .with_safeguards(Safeguards { emptied, ..Default::default() })
    }

    #[test]
    fn an_empty_value_keeps_its_key_only_where_the_secret_has_it() {
        let empty_keys = ["password", "note", "user"].map(str::to_owned).into();
        let desired = DesiredSecret::new(meta(), data(&[("user", "u")])).unwrap();
        let desired = desired.with_safeguards(Safeguards { empty_keys, emptied: None });
        assert_eq!(desired.keeping_empty_keys(|_| false).data, data(&[("user", "u")]));

        let kept = desired.keeping_empty_keys(|key| key != "note");
        let expected =
            DesiredSecret::new(meta(), data(&[("user", "u"), ("password", "")])).unwrap();
        assert_eq!((&kept.data, kept.fingerprint), (&expected.data, expected.fingerprint));
    }

    #[test]
    fn a_tenant_cannot_ask_for_a_secret_with_authority() {
        let labelled = |key: &str, value: &str| SecretMeta {
            labels: [(key.into(), value.into())].into(),
            ..meta()
        };
        let typed = |type_: &str| SecretMeta { type_: Some(type_.into()), ..meta() };
        // The metadata, then whether a tenant and the operator's own namespace may ask for it.
        let cases = [
            (labelled("app", "db"), true, true),
            (labelled("notliqo.io/a", "b"), true, true),
            (labelled("lanyard.dev/cluster", "east"), false, true),
            (labelled("auth.liqo.io/identity", "b"), false, true),
            (labelled("lanyard.dev/instance", "b"), false, false),
            (labelled("a b", "c"), false, false),
            (labelled("a", "b c"), false, false),
            (typed("kubernetes.io/service-account-token"), false, false),
            (typed(marks::GENERATED_TYPE), false, false),
            (typed("bootstrap.kubernetes.io/token"), false, false),
            (SecretMeta { name: "../db".into(), ..meta() }, false, false),
        ];
        for (meta, tenant, operator) in cases {
            assert_eq!(
                (meta.check("system").is_ok(), meta.check("team-a").is_ok()),
                (tenant, operator),
                "{meta:?}"
            );
        }
    }

    #[test]
    fn data_may_reach_one_mebibyte_and_not_pass_it() {
        let desired =
            |size| DesiredSecret::new(meta(), data(&[("a", "x"), ("b", &"x".repeat(size - 1))]));
        assert!(desired(SIZE_LIMIT).is_ok());
        assert_eq!(desired(SIZE_LIMIT + 1).unwrap_err().reason, Reason::LimitExceeded);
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
