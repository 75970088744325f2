pub(super) mod schema;

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::schema::{MINTING_TYPES, SECRET_REF_LIMIT};
use super::{DeletionPolicy, SyncedSecretStatus};

/// A Secret that follows a secret store, on the hub and on other clusters.
#[derive(Clone, Debug, PartialEq, CustomResource, Deserialize, Serialize, JsonSchema)]
#[kube(
    group = "lanyard.dev",
    version = "v1alpha1",
    kind = "SyncedSecret",
    namespaced,
    status = "SyncedSecretStatus",
    category = "lanyard",
    doc = "A Secret that follows a secret store, on the hub and on other clusters.",
    printcolumn = r#"{"name":"Ready","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].status"}"#,
    printcolumn = r#"{"name":"Reason","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].reason"}"#,
    printcolumn = r#"{"name":"Revision","type":"integer","jsonPath":".status.revision"}"#,
    printcolumn = r#"{"name":"Changed","type":"date","jsonPath":".status.lastChangeTime"}"#,
    printcolumn = r#"{"name":"Clusters","type":"integer","jsonPath":".status.clusters.selected"}"#,
    printcolumn = r#"{"name":"Current","type":"integer","jsonPath":".status.clusters.current"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[schemars(transform = schema::spec)]
pub struct SyncedSecretSpec {
    /// The items whose keys make up the Secret.
    #[schemars(length(min = 1, max = 64), transform = schema::entries)]
    pub from: Vec<SourceItem>,
    /// The Secret to make.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target: Option<Target>,
    /// The other clusters that get a copy.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub clusters: Option<ClusterSelection>,
    /// The namespaces that get a copy on each cluster. The default is the SyncedSecret's own. On the
    /// hub, its own namespace gets the Secret in any case, unless `target.local` is false.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespaces: Option<NamespaceSelection>,
    /// Sends each change of data to one wave of clusters at a time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rollout: Option<Rollout>,
    /// While this is true, no Secret is written, repaired or removed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub suspend: Option<bool>,
}

/// Where some of the Secret's keys come from. It has exactly one of `path`, `folder`, `issue`,
/// `secretRef` and `generate`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = schema::entry)]
pub struct SourceItem {
    /// The SecretSource that reads `path` or `folder`, or that issues.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source_ref: Option<SourceRef>,
    /// An item's path in the store. For 1Password that is `vaults/<vault>/items/<item>`. It does not
    /// start with `/`. With `{{ cluster.name }}` or `{{ cluster.labels.KEY }}` in it, each cluster
    /// gets its own item.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(transform = schema::path)]
    pub path: Option<String>,
    /// A folder in the store, written like `path`. Every item below it is read. Each key is named
    /// ITEM_KEY, where ITEM is the item's path in the folder with `_` for `/`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(transform = schema::path)]
    pub folder: Option<String>,
    /// A credential that Vault issues for this SyncedSecret alone, such as a database user or a
    /// certificate. All copies share it. It is renewed, replaced before it ends, and revoked when the
    /// SyncedSecret is deleted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub issue: Option<Issue>,
    /// A Secret on the hub. Whoever writes this spec needs the permission to get it. At most 16
    /// entries have one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secret_ref: Option<HubSecretRef>,
    /// A random value, which is made once and kept in a Secret on the hub.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub generate: Option<Generate>,
    /// The number of the version of `path` to read, from a KV version 2 engine, Parameter Store or
    /// Google Secret Manager. The default is the latest.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub version: Option<i64>,
    /// The version of `path` to read from a cloud, by its ID, stage, label or alias, such as
    /// `AWSPREVIOUS`. The default is the latest.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 256))]
    pub version_id: Option<String>,
    /// Whether a cloud's value is a JSON object, whose members become the keys. The default is false:
    /// the whole value is then the key `value`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub extract: Option<bool>,
    /// The keys to take from `path`, `issue` or `secretRef`, as they are spelled there, each with its
    /// name in the Secret. The default is all, under their own names.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(transform = schema::renamed_keys)]
    pub keys: BTreeMap<String, String>,
    /// Whether this entry is skipped while it has never been found. Once it has been delivered, it
    /// is needed like any other.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub optional: Option<bool>,
}

/// A credential that Vault issues.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct Issue {
    /// One of the source's `issuePaths`. `MOUNT/creds/ROLE` gives the keys of a leased credential,
    /// `MOUNT/static-creds/ROLE` gives `username` and `password`, and `MOUNT/issue/ROLE` gives
    /// `tls.crt`, `tls.key` and `ca.crt`.
    #[schemars(transform = schema::issue_path)]
    pub path: String,
    /// For a certificate: what Vault is asked for, such as `common_name`, `alt_names` and `ttl`. A
    /// change has a new one issued.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(transform = schema::issue_parameters)]
    pub parameters: BTreeMap<String, String>,
}

/// A Secret on the hub.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct HubSecretRef {
    /// The Secret's name.
    #[schemars(transform = schema::name)]
    pub name: String,
    /// Its namespace, if another than the SyncedSecret's. That needs a ReferenceGrant there, which
    /// names the Secret and lacks the annotation `lanyard.dev/allow`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(transform = schema::namespace)]
    pub namespace: Option<String>,
}

/// A random value of letters and digits.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Generate {
    /// Its key in the Secret.
    #[schemars(transform = schema::key)]
    pub key: String,
    /// How many characters it has. The default is 32. A value that exists keeps its length.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 8, max = 1024))]
    pub length: Option<u32>,
    /// How often it is replaced: from `1s` to `10y`, such as `720h`. The default is never.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(transform = schema::rotation)]
    pub rotate_every: Option<String>,
}

/// A SecretSource.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct SourceRef {
    /// The name of the SecretSource.
    #[schemars(transform = schema::name)]
    pub name: String,
    /// Its namespace, if another than the SyncedSecret's. That needs a ReferenceGrant there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(transform = schema::namespace_or_empty)]
    pub namespace: Option<String>,
}

/// The Secret to make.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Target {
    /// Its name. The default is the SyncedSecret's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(transform = schema::name)]
    pub name: Option<String>,
    /// Its type. The default is `Opaque`; types that mint credentials are refused.
    #[serde(default, rename = "type", skip_serializing_if = "Option::is_none")]
    #[schemars(transform = schema::secret_type)]
    pub type_: Option<String>,
    /// Labels to put on the Secret.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
    /// Annotations to put on the Secret.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub annotations: BTreeMap<String, String>,
    /// More keys, each made by a Jinja template from the keys of `from`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(transform = schema::templates)]
    pub template: BTreeMap<String, String>,
    /// Whether the Secret gets only the keys of `template` and `registries`, and not those of
    /// `from`. The default is true with `registries`, and false otherwise.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub template_only: Option<bool>,
    /// Makes an image pull Secret with a login for each of these.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub registries: Vec<Registry>,
    /// Whether the hub gets the Secret too. The default is true, unless each cluster has its own value.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub local: Option<bool>,
    /// What happens to the Secret and its copies once they are no longer asked for: `Delete`, the
    /// default, or `Retain`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deletion_policy: Option<DeletionPolicy>,
    /// How long a Secret stays after its cluster is deselected, `name` changes or `local` becomes
    /// false: from `0s` to `720h`. The default is the operator's `--removal-delay`, 1h unless set.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(transform = schema::delay)]
    pub removal_delay: Option<String>,
    /// Whether an item that had keys may become empty. The default is false: the data then stays
    /// as it is, and `Ready` says `InvalidData`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub allow_empty: Option<bool>,
    /// Whether to take over a Secret of this name that Lanyard did not make. Whoever writes this spec
    /// needs the permission to get, update and delete that Secret, and another cluster must have been
    /// added with `--allow-adoption`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub adopt: Option<bool>,
}

/// A login to an image registry.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Registry {
    /// The registry, as image names spell it.
    #[schemars(length(min = 1))]
    pub server: String,
    /// The key of `from` that holds the user's name. The default is `username`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub username_key: Option<String>,
    /// The key of `from` that holds the password. The default is `password`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub password_key: Option<String>,
}

/// Some clusters of an inventory.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct ClusterSelection {
    /// The inventory namespace. It needs a ClusterGrant, or a ReferenceGrant from SyncedSecret to
    /// ClusterProfile.
    #[schemars(transform = schema::namespace)]
    pub namespace: String,
    /// Chooses among the ClusterProfiles that a grant covers. The default is all of them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(transform = schema::selector)]
    pub selector: Option<LabelSelector>,
}

/// Some namespaces of each cluster.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[schemars(transform = schema::namespace_selection)]
pub struct NamespaceSelection {
    /// Namespaces by name. Each needs a ReferenceGrant from SyncedSecret to Secret in that namespace
    /// on the hub, with no name or with the annotation `lanyard.dev/allow: write`, and is reached
    /// only on the clusters that it is granted too. A SyncedSecret in one of the operator's
    /// `--platform-namespaces` needs neither.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 256), transform = schema::namespace_list)]
    pub names: Vec<String>,
    /// Matches each cluster's own namespaces, new ones too, but never `kube-*`, Lanyard's or a peer's.
    /// Only for a SyncedSecret in one of the operator's `--platform-namespaces`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(transform = schema::strict_selector)]
    pub selector: Option<LabelSelector>,
}

/// The order in which clusters get a change.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct Rollout {
    /// A cluster is in the first wave that matches it. The hub, and clusters that match none, go last.
    #[schemars(length(min = 1, max = 16))]
    pub waves: Vec<Wave>,
    /// How long a wave may stay unhealthy before the rollout halts: from `1s` to `24h`. The default
    /// is `10m`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(transform = schema::timeout)]
    pub timeout: Option<String>,
}

/// Clusters that get a change together.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct Wave {
    /// Chooses among the selected clusters, by the labels of their ClusterProfiles.
    #[schemars(transform = schema::strict_selector)]
    pub selector: LabelSelector,
    /// How long this wave must stay healthy before the next one starts: from `0s`, the default, to
    /// `720h`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(transform = schema::delay)]
    pub pause: Option<String>,
    /// Whether this wave starts only after `lanyard rollout approve`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approval: Option<bool>,
}
