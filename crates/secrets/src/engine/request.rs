//! What an object asks of the engine. A request is plain data, made without I/O.

use std::collections::BTreeMap;
use std::time::Duration;

use k8s_openapi::api::core::v1::ObjectReference;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::core::ApiResource;
use lanyard_api::lanyard::{ClusterSelection, DeletionPolicy, Registry, SecretSource};
use lanyard_api::multicluster::ClusterProfile;
use lanyard_runtime::digest::Digest;
use lanyard_runtime::{Key, Problem};

use super::budget::Standing;
use super::owner::SecretOwner;
use super::sources::ItemRef;
use super::template::Templates;
use super::writer::{History, SecretMeta};
use crate::data;

/// One Secret: what to read, how to make data of it, and where to put the result.
#[derive(Debug)]
pub struct SecretRequest {
    pub(crate) secret: SecretMeta,
    /// The object that gets events. Its UID is recorded with the copies.
    pub(crate) object: ObjectReference,
    /// For the Secret on the hub. They are left out while the deletion policy is `Retain`.
    pub(crate) owner_references: Vec<OwnerReference>,
    /// Why the spec cannot work. Nothing is then read, written or deselected.
    pub(crate) invalid: Option<Problem>,
    pub(crate) items: Vec<ItemRequest>,
    /// A new value has the items read again now.
    pub(crate) refresh: Option<String>,
    pub(crate) transform: Transform,
    pub(crate) on_hub: bool,
    pub(crate) clusters: Option<ClusterSelection>,
    pub(crate) deletion_policy: DeletionPolicy,
    /// How long a Secret stays once it is no longer wanted. The default is the operator's.
    pub(crate) removal_delay: Option<Duration>,
    /// While a store fails, the Secret is repaired with the last data of the same lineage. It is the
    /// object's UID by default, so that a new object of the same name is not given old values.
    pub(crate) lineage: String,
    pub(crate) past: Past,
    /// Warnings about the spec, which are added to those about the data.
    pub(crate) warnings: Vec<String>,
}

/// One item to read.
#[derive(Debug)]
pub struct ItemRequest {
    /// The SecretSource. One in another namespace needs a ReferenceGrant.
    pub source: Key,
    pub item: ItemRef,
    /// The keys to take, each with its name in the Secret. If this is empty, all are taken.
    pub keys: BTreeMap<String, String>,
    pub if_ambiguous: IfAmbiguous,
    pub if_empty: IfEmpty,
}

/// What to do if a path names several items.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IfAmbiguous {
    Refuse,
    /// Uses the item that the store chose, with a warning.
    Warn,
}

/// What to do if an item has no keys. A failed script empties an item more often than a person.
#[derive(Debug)]
pub enum IfEmpty {
    Accept,
    Refuse(Problem),
    /// For when the item's past is not known: only a Secret that would lose a key is refused.
    RefuseLossOfKeys(Problem),
}

/// How the items' keys become the Secret's. By default they are taken as they are.
#[derive(Debug, Default)]
pub struct Transform {
    pub templates: Templates,
    pub registries: Vec<Registry>,
    pub keeps: KeysKept,
    /// Whether `tls.key` must be the key of `tls.crt`.
    pub checks_tls_pair: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum KeysKept {
    #[default]
    All,
    /// Those that the templates and the registries make, and none of the items' own.
    OnlyGenerated,
}

/// What the object's status says about earlier reconciles.
#[derive(Debug)]
pub struct Past {
    /// Whether the Secret on the hub has been written.
    pub history: History,
    pub standing: Standing,
    /// Whether the status describes an earlier generation of the spec.
    pub is_outdated: bool,
    pub recheck: Recheck,
    /// The Secrets on the hub that wait for their removal.
    pub pending_removal: Vec<String>,
}

/// What to check on the hub even if there is no data to write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Recheck {
    Nothing,
    /// The requested Secret's owner references.
    OwnerReferences,
    /// Every Secret that the owner has, for its owner references and for whether it is still
    /// wanted. This scans the namespace, so it is for a spec that has changed.
    AllOwnedSecrets,
}

/// A field of a spec that points at other objects.
#[derive(Clone, Debug, PartialEq)]
pub struct SpecReference {
    /// The field, such as `from[0]` or `clusters`.
    pub field: String,
    /// The kind that it points at.
    pub kind: ApiResource,
    /// The namespace that it points into, which may be the owner's own.
    pub namespace: String,
    /// One object, or with `None` those that a selector chooses.
    pub name: Option<String>,
}

impl SecretRequest {
    /// A request for a Secret on the hub alone that holds the keys of `items`.
    pub(crate) fn new(
        secret: SecretMeta,
        object: ObjectReference,
        items: Vec<ItemRequest>,
        history: History,
    ) -> Self {
        Self {
            secret,
            lineage: object.uid.clone().unwrap_or_default(),
            object,
            owner_references: Vec::new(),
            invalid: None,
            items,
            refresh: None,
            transform: Transform::default(),
            on_hub: true,
            clusters: None,
            deletion_policy: DeletionPolicy::Delete,
            removal_delay: None,
            past: Past {
                history,
                standing: Standing::from_status(&[], history),
                is_outdated: false,
                recheck: Recheck::Nothing,
                pending_removal: Vec::new(),
            },
            warnings: Vec::new(),
        }
    }

    /// The Secret's namespace and name, which are the same on every cluster.
    pub fn secret_key(&self) -> Key {
        self.secret.key()
    }

    /// Whether the hub gets the Secret.
    pub fn is_on_hub(&self) -> bool {
        self.on_hub
    }

    /// The other clusters that get a copy.
    pub fn clusters(&self) -> Option<&ClusterSelection> {
        self.clusters.as_ref()
    }

    /// What the operator checks grants for: each item's source in order, and then the clusters.
    pub fn references(&self) -> Vec<SpecReference> {
        let sources = self.items.iter().enumerate().map(|(index, item)| SpecReference {
            field: format!("from[{index}]"),
            kind: ApiResource::erase::<SecretSource>(&()),
            namespace: item.source.namespace.clone(),
            name: Some(item.source.name.clone()),
        });
        let clusters = self.clusters.iter().map(|selection| SpecReference {
            field: "clusters".to_owned(),
            kind: ApiResource::erase::<ClusterProfile>(&()),
            namespace: selection.namespace.clone(),
            name: None,
        });
        sources.chain(clusters).collect()
    }

    pub(crate) fn owner(&self) -> &SecretOwner {
        &self.secret.owner
    }

    pub(crate) fn owner_uid(&self) -> &str {
        self.object.uid.as_deref().unwrap_or_default()
    }

    /// A digest of all that composing reads of the request, but for the rules that
    /// [`check_items`](super::compose::check_items) applies.
    pub(crate) fn recipe(&self) -> Digest {
        Digest::of_parts(self.recipe_lists().into_iter().map(Digest::of_parts))
    }

    /// The memory that the spec's texts hold: in the cached object, and in one copy.
    pub(crate) fn footprint(&self) -> usize {
        let texts = self.recipe_lists().into_iter().flatten().filter(|text| !text.is_empty());
        2 * texts.map(data::key_footprint).sum::<usize>()
    }

    /// The patterns name every field, so that a new one cannot be forgotten here.
    fn recipe_lists(&self) -> Vec<Vec<&str>> {
        fn pairs(map: &BTreeMap<String, String>) -> Vec<&str> {
            map.iter().flat_map(|(key, value)| [key.as_str(), value]).collect()
        }
        let SecretMeta { owner: _, name, type_: _, labels, annotations } = &self.secret;
        let Transform { templates, registries, keeps, checks_tls_pair } = &self.transform;
        let keeps = if *keeps == KeysKept::All { "" } else { "only generated" };
        let check = if *checks_tls_pair { "tls" } else { "" };
        let mut lists = vec![
            vec![&self.lineage, name, self.secret.type_(), keeps, check],
            pairs(labels),
            pairs(annotations),
            pairs(templates),
            self.warnings.iter().map(String::as_str).collect(),
        ];
        lists.extend(registries.iter().map(|Registry { server, username_key, password_key }| {
            let (username, password) = (username_key.as_deref(), password_key.as_deref());
            vec!["registry", server, username.unwrap_or("username"), password.unwrap_or("password")]
        }));
        for ItemRequest { source: _, item, keys, if_ambiguous: _, if_empty: _ } in &self.items {
            lists.push([vec!["item", &item.path], pairs(keys)].concat());
        }
        lists
    }

    /// Refuses a request that no item could satisfy.
    pub(crate) fn check(&self, operator_namespace: &str) -> Result<(), Problem> {
        self.secret.check(operator_namespace)?;
        self.invalid.clone().map_or(Ok(()), Err)
    }
}
