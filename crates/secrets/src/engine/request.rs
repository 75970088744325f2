//! What an object asks of the engine. A request is plain data, made without I/O.

mod item;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use k8s_openapi::api::core::v1::{ObjectReference, Secret};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::core::ApiResource;
use lanyard_api::lanyard::{
    ClusterSelection, DeletionPolicy, NamespaceSelection, PendingRemoval, Registry, Revisions,
    SecretSource,
};
use lanyard_api::multicluster::ClusterProfile;
use lanyard_runtime::digest::Digest;
use lanyard_runtime::{Key, Problem};

pub use self::item::{
    GeneratedKey, IfAmbiguous, IfEmpty, IfMissing, IssuedItem, ItemRequest, Origin,
};
use super::budget::Standing;
use super::owner::SecretOwner;
use super::per_cluster::ClusterField;
use super::rollout::RolloutPlan;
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
    /// A new value has every generated value replaced.
    pub(crate) regenerate: Option<String>,
    pub(crate) transform: Transform,
    /// What the paths and templates use of a cluster. If there is any, each cluster has its own value.
    pub(crate) cluster_fields: BTreeSet<ClusterField>,
    pub(crate) on_hub: bool,
    pub(crate) clusters: Option<ClusterSelection>,
    /// `None` for the owner's own.
    pub(crate) namespaces: Option<NamespaceSelection>,
    /// `None` for a kind whose status keeps no revisions.
    pub(crate) revisions: Option<RevisionRequest>,
    pub(crate) is_suspended: bool,
    /// Whether Secrets that Lanyard did not make are taken over.
    pub(crate) adopts: bool,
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

/// How changes of data are counted and staged.
#[derive(Debug)]
pub struct RevisionRequest {
    /// What the status says.
    pub stored: Revisions,
    /// `None` if a change goes everywhere at once.
    pub rollout: Option<RolloutPlan>,
    /// The text of the last command, which may have been answered.
    pub command: Option<String>,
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
    /// The Secrets on the hub, and those in single namespaces, that wait for their removal.
    pub pending_removal: Vec<PendingRemoval>,
    /// Whether the status has yet to say that the request's `refresh` was carried out.
    pub owes_refresh: bool,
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
    /// The field, such as `from[0]`, `namespaces.names[0]` or `clusters`.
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
            regenerate: None,
            transform: Transform::default(),
            cluster_fields: BTreeSet::new(),
            on_hub: true,
            clusters: None,
            namespaces: None,
            revisions: None,
            is_suspended: false,
            adopts: false,
            deletion_policy: DeletionPolicy::Delete,
            removal_delay: None,
            past: Past {
                history,
                standing: Standing::from_status(&[], history),
                is_outdated: false,
                recheck: Recheck::Nothing,
                pending_removal: Vec::new(),
                owes_refresh: false,
            },
            warnings: Vec::new(),
        }
    }

    /// The Secret in its owner's namespace.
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

    /// The namespaces that `namespaces` names, but for the owner's own.
    pub fn other_namespaces(&self) -> impl Iterator<Item = &String> {
        let names = self.namespaces.iter().flat_map(|selection| &selection.names);
        names.filter(|name| **name != self.owner().key.namespace)
    }

    /// Whether the owner's own namespace is sure to get the Secret on the selected clusters.
    pub fn names_own_namespace(&self) -> bool {
        let own = &self.owner().key.namespace;
        self.namespaces.as_ref().is_none_or(|selection| selection.names.contains(own))
    }

    /// Whether each cluster has its own value.
    pub fn is_per_cluster(&self) -> bool {
        !self.cluster_fields.is_empty()
    }

    /// Whether a cluster's labels matter beyond its selection: for its value, or for its wave.
    pub fn depends_on_labels(&self) -> bool {
        self.is_per_cluster() || self.rollout().is_some()
    }

    /// What the operator checks grants for: each entry's source or Secret in order, the Secret in
    /// each other namespace, and last the clusters.
    pub fn references(&self) -> Vec<SpecReference> {
        let to = |field, kind, key: Key| SpecReference {
            field,
            kind,
            namespace: key.namespace,
            name: Some(key.name),
        };
        let secrets = || ApiResource::erase::<Secret>(&());
        let sources = self.items.iter().enumerate().filter_map(|(index, item)| {
            let (kind, key) = match &item.origin {
                Origin::Item { source, .. } | Origin::Folder { source, .. } => {
                    (ApiResource::erase::<SecretSource>(&()), source)
                }
                Origin::Issued { item, .. } => {
                    (ApiResource::erase::<SecretSource>(&()), &item.source)
                }
                Origin::HubSecret(secret) => (secrets(), secret),
                Origin::Generated(_) => return None,
            };
            Some(to(format!("from[{index}]"), kind, key.clone()))
        });
        let names = self.namespaces.iter().flat_map(|selection| &selection.names).enumerate();
        let others = names.filter(|(_, name)| **name != self.owner().key.namespace);
        let others = others.map(|(index, name)| {
            to(format!("namespaces.names[{index}]"), secrets(), Key::new(name, &self.secret.name))
        });
        let clusters = self.clusters.iter().map(|selection| SpecReference {
            field: "clusters".to_owned(),
            kind: ApiResource::erase::<ClusterProfile>(&()),
            namespace: selection.namespace.clone(),
            name: None,
        });
        sources.chain(others).chain(clusters).collect()
    }

    pub(crate) fn rollout(&self) -> Option<&RolloutPlan> {
        self.revisions.as_ref()?.rollout.as_ref()
    }

    /// The Secrets in the owner's namespace on the hub that the status lists for removal.
    pub(crate) fn pending_on_hub(&self) -> impl Iterator<Item = &String> {
        let on_hub = self.past.pending_removal.iter().filter(|removal| removal.cluster.is_none());
        on_hub.map(|removal| &removal.secret)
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
        let lists = self.data_lists().into_iter().chain(self.metadata_lists());
        Digest::of_parts(lists.map(Digest::of_parts))
    }

    /// A digest of what decides the data, given the items. It is stored in the status.
    pub(crate) fn spec_digest(&self) -> String {
        Digest::of_parts(self.data_lists().into_iter().map(Digest::of_parts)).short()
    }

    /// The memory that the spec's texts hold: in the cached object, and in one copy.
    pub(crate) fn footprint(&self) -> usize {
        let texts = self.data_lists().into_iter().chain(self.metadata_lists()).flatten();
        2 * texts.filter(|text| !text.is_empty()).map(data::key_footprint).sum::<usize>()
    }

    /// The patterns name every field, so that a new one cannot be forgotten here.
    fn data_lists(&self) -> Vec<Vec<&str>> {
        let Transform { templates, registries, keeps, checks_tls_pair: _ } = &self.transform;
        let keeps = if *keeps == KeysKept::All { "" } else { "only generated" };
        let mut lists = vec![vec![keeps], pairs(templates)];
        lists.extend(registries.iter().map(|Registry { server, username_key, password_key }| {
            let (username, password) = (username_key.as_deref(), password_key.as_deref());
            vec!["registry", server, username.unwrap_or("username"), password.unwrap_or("password")]
        }));
        for ItemRequest { origin, keys, if_ambiguous: _, if_empty: _, if_missing: _ } in &self.items
        {
            lists.push([origin.texts().to_vec(), pairs(keys)].concat());
        }
        lists
    }

    fn metadata_lists(&self) -> [Vec<&str>; 4] {
        let SecretMeta { owner: _, name, type_: _, labels, annotations } = &self.secret;
        let check = if self.transform.checks_tls_pair { "tls" } else { "" };
        [
            vec![&self.lineage, name, self.secret.type_(), check],
            pairs(labels),
            pairs(annotations),
            self.warnings.iter().map(String::as_str).collect(),
        ]
    }

    /// Refuses a request that no item could satisfy.
    pub(crate) fn check(&self, operator_namespace: &str) -> Result<(), Problem> {
        self.secret.check(operator_namespace)?;
        self.invalid.clone().map_or(Ok(()), Err)
    }
}

fn pairs(map: &BTreeMap<String, String>) -> Vec<&str> {
    map.iter().flat_map(|(key, value)| [key.as_str(), value]).collect()
}
