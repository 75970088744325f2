//! From a SyncedSecret to the engine's request. No I/O.

use std::collections::{BTreeMap, BTreeSet};

use kube::{Resource, ResourceExt};
use lanyard_api::condition::{self, ConditionStatus, READY};
use lanyard_api::gateway::ReferenceGrant;
use lanyard_api::lanyard::{
    ClusterSelection, DeletionPolicy, SourceItem, SyncedSecret, SyncedSecretSpec, Target,
};
use lanyard_api::multicluster::ClusterProfile;
use lanyard_authority::{Coverage, Party};
use lanyard_runtime::status::Reported;
use lanyard_runtime::{Key, Problem, Reason};
use lanyard_stores::Version;

use crate::data::is_key;
use crate::engine::budget::Standing;
use crate::engine::compose::forms::{REGISTRY_KEY, REGISTRY_TYPE, TLS_TYPE};
use crate::engine::delivery::selection::{Candidate, select_clusters};
use crate::engine::owner::{OwnerKind, SecretOwner};
use crate::engine::request::{
    IfAmbiguous, IfEmpty, ItemRequest, KeysKept, Past, Recheck, SecretRequest, Transform,
};
use crate::engine::sources::{ItemRef, REFRESH};
use crate::engine::writer::{History, SecretMeta};
use crate::settings::parse_removal_delay;

/// The request that the operator carries out for `synced`.
pub fn synced_request(synced: &SyncedSecret) -> SecretRequest {
    let target = synced.spec.target.clone().unwrap_or_default();
    let has_registries = !target.registries.is_empty();
    let is_template_only = target.template_only.unwrap_or(has_registries);
    let transform = Transform {
        keeps: if is_template_only { KeysKept::OnlyGenerated } else { KeysKept::All },
        checks_tls_pair: target.type_.as_deref() == Some(TLS_TYPE),
        templates: target.template,
        registries: target.registries,
    };
    let secret = SecretMeta {
        owner: SecretOwner::new(OwnerKind::SyncedSecret, Key::of(synced)),
        name: target.name.unwrap_or_else(|| synced.name_any()),
        type_: target.type_.or_else(|| has_registries.then(|| REGISTRY_TYPE.to_owned())),
        labels: target.labels,
        annotations: target.annotations,
    };
    SecretRequest {
        secret,
        object: synced.object_ref(&()),
        owner_references: Vec::from_iter(synced.owner_ref(&())),
        invalid: check(&synced.spec).err(),
        items: synced.spec.from.iter().map(|from| item_request(synced, from)).collect(),
        refresh: synced.annotations().get(REFRESH).cloned(),
        transform,
        on_hub: is_on_hub(&synced.spec),
        clusters: synced.spec.clusters.clone(),
        deletion_policy: deletion_policy(&synced.spec),
        removal_delay: target.removal_delay.and_then(|text| parse_removal_delay(&text).ok()),
        lineage: synced.uid().unwrap_or_default(),
        past: past(synced),
        warnings: Vec::new(),
    }
}

/// Whether a SyncedSecret in the namespace `tenant` would select the cluster of the profile at
/// `cluster`, if that had `labels`. `grants` may be from any namespaces.
pub fn selects_cluster(
    tenant: &str,
    selection: &ClusterSelection,
    cluster: &Key,
    labels: &BTreeMap<String, String>,
    grants: &[ReferenceGrant],
) -> bool {
    let inventory = &selection.namespace;
    let coverage = if tenant == inventory {
        Coverage::All
    } else {
        let there =
            grants.iter().filter(|grant| grant.meta().namespace.as_ref() == Some(inventory));
        let (from, to) =
            (Party::of::<SyncedSecret>(tenant), Party::of::<ClusterProfile>(inventory));
        Coverage::of(there.map(|grant| &grant.spec), &from, &to)
    };
    let candidate = Candidate { key: cluster.clone(), labels, is_peer: false };
    select_clusters(selection, &coverage, [candidate]).is_ok()
}

pub fn is_on_hub(spec: &SyncedSecretSpec) -> bool {
    spec.target.as_ref().and_then(|target| target.local).unwrap_or(true)
}

pub fn deletion_policy(spec: &SyncedSecretSpec) -> DeletionPolicy {
    spec.target.as_ref().and_then(|target| target.deletion_policy).unwrap_or_default()
}

fn item_request(synced: &SyncedSecret, from: &SourceItem) -> ItemRequest {
    let namespace = from.source_ref.namespace.clone().filter(|namespace| !namespace.is_empty());
    let namespace = namespace.or_else(|| synced.namespace()).unwrap_or_default();
    let version = from.version.map(i64::unsigned_abs).map(Version::from);
    ItemRequest {
        source: Key::new(namespace, &from.source_ref.name),
        item: ItemRef { path: from.path.clone(), version },
        keys: from.keys.clone(),
        if_ambiguous: IfAmbiguous::Refuse,
        if_empty: if_empty(synced, from),
    }
}

/// An item may be empty if the spec allows that, or if the status says that it was empty before.
fn if_empty(synced: &SyncedSecret, from: &SourceItem) -> IfEmpty {
    if synced.spec.target.as_ref().and_then(|target| target.allow_empty) == Some(true) {
        return IfEmpty::Accept;
    }
    let emptied = || {
        let cause = format!("{} has no keys now, so the data stays as it is", from.path);
        Problem::new(Reason::InvalidData, cause).fix("restore them, or set target.allowEmpty: true")
    };
    let accepted = synced.status.iter().flat_map(|status| &status.sources);
    let same =
        accepted.filter(|item| item.source == from.source_ref.name && item.path == from.path);
    match same.map(|item| item.keys).min() {
        Some(0) => IfEmpty::Accept,
        Some(_) => IfEmpty::Refuse(emptied()),
        None => IfEmpty::RefuseLossOfKeys(emptied()),
    }
}

fn past(synced: &SyncedSecret) -> Past {
    let (status, generation) = (synced.status.as_ref(), synced.metadata.generation);
    let has_had_data = status.is_some_and(|status| !status.sources.is_empty());
    let is_carried_out = condition::find(synced.conditions(), READY).is_some_and(|ready| {
        ready.status == ConditionStatus::True && ready.observed_generation == generation
    });
    // Only an edit of the spec can leave a Secret behind, or change the deletion policy.
    let has_pending_edit = generation > Some(1) && !is_carried_out;
    let pending = status.iter().flat_map(|status| &status.pending_removal);
    let on_hub = pending.filter(|removal| removal.cluster.is_none());
    let history = if has_had_data { History::Written } else { History::of(synced) };
    // One that was refused only its further clusters still works on the others.
    let clusters = status.and_then(|status| status.clusters.as_ref());
    let standing = if clusters.is_some_and(|clusters| clusters.current > 0) {
        Standing::Working
    } else {
        Standing::from_status(synced.conditions(), history)
    };
    Past {
        history,
        standing,
        is_outdated: status.is_some_and(|status| status.observed_generation != generation),
        recheck: if has_pending_edit { Recheck::AllOwnedSecrets } else { Recheck::Nothing },
        pending_removal: on_hub.map(|removal| removal.secret.clone()).collect(),
    }
}

/// Refuses a spec that no item could satisfy.
fn check(spec: &SyncedSecretSpec) -> Result<(), Problem> {
    let refuse = |cause: &str, fix: &str| Err(Problem::new(Reason::InvalidSpec, cause).fix(fix));
    if !is_on_hub(spec) && spec.clusters.is_none() {
        return refuse("target.local is false and there are no clusters", "set one or the other");
    }
    let no_target = Target::default();
    let target = spec.target.as_ref().unwrap_or(&no_target);
    if let Some(text) = &target.removal_delay
        && let Err(fix) = parse_removal_delay(text)
    {
        let cause = format!("target.removalDelay {text:?} is not valid");
        return Err(Problem::new(Reason::InvalidSpec, cause).fix(fix));
    }
    let renamed = || spec.from.iter().flat_map(|from| from.keys.values());
    if let Some(key) = renamed().chain(target.template.keys()).find(|key| !is_key(key)) {
        return refuse(&format!("{key:?} cannot be a Secret's key"), "use letters, digits and -_.");
    }
    let mut seen = BTreeSet::new();
    if let Some(key) = renamed().find(|key| !seen.insert(*key)) {
        let cause = format!("two entries of keys are renamed to {key}");
        return refuse(&cause, "give each a name of its own");
    }
    if target.registries.is_empty() {
        if target.template_only == Some(true) && target.template.is_empty() {
            return refuse("target.templateOnly leaves nothing without target.template", "add one");
        }
    } else if target.template.contains_key(REGISTRY_KEY) {
        let cause = format!("target.registries and target.template both make {REGISTRY_KEY}");
        return refuse(&cause, "keep one");
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::engine::compose::check_items;

    fn spec(keys: &[Value], target: Value) -> SyncedSecretSpec {
        let from: Vec<_> = keys
            .iter()
            .map(|keys| json!({"sourceRef": {"name": "v"}, "path": "db", "keys": keys}))
            .collect();
        serde_json::from_value(json!({"from": from, "target": target})).unwrap()
    }

    #[test]
    fn an_item_may_be_empty_only_if_it_was_or_if_that_is_allowed() {
        let had = |path, keys| json!([{"source": "vault", "path": path, "keys": keys}]);
        // The status and `allowEmpty`, then whether it is accepted and whether writes are guarded.
        let cases = [
            ("it had keys", had("db", 2), false, None),
            ("it had keys, and may be empty", had("db", 2), true, Some(false)),
            ("it was empty", had("db", 0), false, Some(false)),
            ("nothing is known", json!([]), false, Some(true)),
            ("the path is new", had("other", 0), false, Some(true)),
        ];
        for (case, sources, allow_empty, expected) in cases {
            let synced = serde_json::from_value(json!({
                "metadata": {},
                "spec": {"from": [{"sourceRef": {"name": "vault"}, "path": "db"}], "target": {"allowEmpty": allow_empty}},
                "status": {"sources": sources},
            }))
            .unwrap();
            let checked = check_items(&synced_request(&synced).items, &[Default::default()]);
            assert_eq!(checked.ok().map(|doubt| doubt.is_some()), expected, "{case}");
        }
    }

    #[test]
    fn the_references_are_each_source_and_then_the_clusters() {
        let from = |source| json!({"sourceRef": source, "path": "db"});
        let sources =
            [json!({"name": "own", "namespace": ""}), json!({"name": "v", "namespace": "shared"})];
        let synced = serde_json::from_value(json!({
            "metadata": {"namespace": "team-a", "name": "db"},
            "spec": {"from": sources.map(from), "clusters": {"namespace": "fleet"}},
        }))
        .unwrap();
        let references = synced_request(&synced).references().into_iter().map(|reference| {
            let name = reference.name.unwrap_or_default();
            format!("{} {} {}/{name}", reference.field, reference.kind.kind, reference.namespace)
        });
        assert_eq!(
            Vec::from_iter(references),
            [
                "from[0] SecretSource team-a/own",
                "from[1] SecretSource shared/v",
                "clusters ClusterProfile fleet/"
            ]
        );
    }

    #[test]
    fn a_spec_that_cannot_work_is_refused() {
        let cases = [
            (spec(&[json!({"a": "no spaces"})], json!({})), "cannot be a Secret's key"),
            (spec(&[json!({"a": "x"}), json!({"b": "x"})], json!({})), "renamed to x"),
            (spec(&[json!({})], json!({"removalDelay": "1 fortnight"})), "from 0s to 720h"),
            (spec(&[json!({})], json!({"removalDelay": "60"})), "from 0s to 720h"),
            (spec(&[json!({})], json!({"local": false})), "no clusters"),
            (spec(&[json!({})], json!({"template": {"..a": ""}})), "cannot be a Secret's key"),
            (spec(&[json!({})], json!({"templateOnly": true})), "leaves nothing"),
            (
                spec(
                    &[json!({})],
                    json!({"registries": [{"server": "a"}], "template": {REGISTRY_KEY: ""}}),
                ),
                "keep one",
            ),
        ];
        for (spec, expected) in cases {
            let problem = check(&spec).unwrap_err();
            assert!(problem.to_string().contains(expected), "{problem}");
        }
    }
}
