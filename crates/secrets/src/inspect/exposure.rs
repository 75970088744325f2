//! The settings that give more away than the defaults. Each was asked for, so none is a fault.

use std::collections::{BTreeMap, BTreeSet};

use kube::ResourceExt;
use lanyard_access::credential::{CLUSTER_LABEL, allows_adoption, has_all_namespaces};
use lanyard_access::manager::profile_of;
use lanyard_runtime::inspect::HubReader;
use lanyard_runtime::text::some_of;
use lanyard_runtime::{AnyMetadata, Key, Scope};

use super::references::secrets;
use crate::flags::platform_namespaces;

/// The clusters that `cluster add` opened wider than it does by default.
#[derive(Default)]
pub struct WideClusters {
    /// Added with `--all-namespaces`.
    pub all_namespaces: BTreeSet<Key>,
    /// Added with `--allow-adoption`.
    pub adoption: BTreeSet<Key>,
}

impl WideClusters {
    /// Reads the metadata of the instance's credentials, and none of their values.
    pub async fn read(reader: &HubReader, scope: &Scope) -> Self {
        if !scope.runs(&lanyard_access::MODULE) {
            return Self::default();
        }
        let (kind, namespace) = (secrets(), Some(scope.namespace.as_str()));
        let listed = reader.hub.list_as::<AnyMetadata>(&kind, namespace, CLUSTER_LABEL).await;
        let credentials = reader.seen(listed).unwrap_or_default();
        let with = |setting: fn(&BTreeMap<String, String>) -> bool| -> BTreeSet<Key> {
            let chosen = credentials.iter().filter(|secret| setting(secret.annotations()));
            chosen.filter_map(|secret| profile_of(secret, &scope.inventory)).collect()
        };
        Self { all_namespaces: with(has_all_namespaces), adoption: with(allows_adoption) }
    }
}

/// What `doctor` notes. The access module has the note on `--all-namespaces`.
pub async fn notes(reader: &HubReader, scope: &Scope) -> Vec<String> {
    let adoption = WideClusters::read(reader, scope).await.adoption;
    let notes = [
        (
            some_of(platform_namespaces(scope)),
            "--platform-namespaces has",
            "whoever may write a SyncedSecret there can put a Secret into other namespaces with no \
             grant, on the hub and on its clusters",
        ),
        (
            some_of(adoption),
            "--allow-adoption is set for cluster",
            "a team that is granted it can take over the Secrets in its namespace there",
        ),
    ];
    let set = notes.into_iter().filter(|(names, ..)| !names.is_empty());
    set.map(|(names, setting, effect)| format!("{setting} {names}: {effect}")).collect()
}
