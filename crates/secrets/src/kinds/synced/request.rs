//! From a SyncedSecret to the engine's request. No I/O.

use std::collections::BTreeSet;

use kube::{Resource, ResourceExt};
use lanyard_api::condition::{self, ConditionStatus, READY};
use lanyard_api::lanyard::{
    DeletionPolicy, NamespaceSelection, REFRESH, ROLLOUT_COMMAND, SyncedSecret, SyncedSecretSpec,
    Target,
};
use lanyard_runtime::names::{DNS_LABEL_RULE, is_dns_label};
use lanyard_runtime::status::Reported;
use lanyard_runtime::{Key, Problem, Reason};

use super::entry::item_request;
use crate::data::is_key;
use crate::engine::budget::Standing;
use crate::engine::compose::forms::{REGISTRY_KEY, REGISTRY_TYPE, TLS_TYPE};
use crate::engine::owner::{OwnerKind, SecretOwner};
use crate::engine::per_cluster::{ClusterField, ItemPath, fields_in_template};
use crate::engine::request::{KeysKept, Past, Recheck, RevisionRequest, SecretRequest, Transform};
use crate::engine::rollout::RolloutPlan;
use crate::engine::writer::{History, SecretMeta};
use crate::settings::parse_removal_delay;

/// A new value of this annotation has every generated value replaced.
const REGENERATE: &str = "lanyard.dev/regenerate";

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
    let items = synced.spec.from.iter().enumerate().map(|(index, from)| {
        item_request(synced, from).map_err(|problem| problem.about(format!("from[{index}]")))
    });
    let items = items.collect::<Result<Vec<_>, _>>();
    let rollout = synced.spec.rollout.as_ref().map(RolloutPlan::of).transpose();
    let invalid = [items.as_ref().err(), rollout.as_ref().err()].into_iter().flatten().next();
    let annotation = |key| synced.annotations().get(key).cloned();
    SecretRequest {
        secret,
        object: synced.object_ref(&()),
        owner_references: Vec::from_iter(synced.owner_ref(&())),
        invalid: invalid.cloned().or_else(|| check(&synced.spec).err()),
        items: items.unwrap_or_default(),
        refresh: annotation(REFRESH),
        regenerate: annotation(REGENERATE),
        transform,
        cluster_fields: cluster_fields(&synced.spec),
        on_hub: is_on_hub(&synced.spec),
        clusters: synced.spec.clusters.clone(),
        namespaces: synced.spec.namespaces.clone(),
        revisions: Some(RevisionRequest {
            stored: synced
                .status
                .as_ref()
                .map(|status| status.revisions.clone())
                .unwrap_or_default(),
            rollout: rollout.unwrap_or_default(),
            command: annotation(ROLLOUT_COMMAND),
        }),
        is_suspended: synced.spec.suspend.unwrap_or(false),
        adopts: target.adopt.unwrap_or(false),
        deletion_policy: deletion_policy(&synced.spec),
        removal_delay: target.removal_delay.and_then(|text| parse_removal_delay(&text).ok()),
        lineage: synced.uid().unwrap_or_default(),
        past: past(synced),
        warnings: Vec::new(),
    }
}

pub fn is_on_hub(spec: &SyncedSecretSpec) -> bool {
    let local = spec.target.as_ref().and_then(|target| target.local);
    local.unwrap_or_else(|| cluster_fields(spec).is_empty())
}

fn cluster_fields(spec: &SyncedSecretSpec) -> BTreeSet<ClusterField> {
    let paths = spec.from.iter().flat_map(|from| from.path.iter().chain(&from.folder));
    let paths = Vec::from_iter(paths.filter_map(|path| ItemPath::parse(path).ok()));
    let templates = spec.target.iter().flat_map(|target| target.template.values());
    let in_templates = templates.flat_map(|template| fields_in_template(template));
    paths.iter().flat_map(ItemPath::fields).cloned().chain(in_templates).collect()
}

pub fn deletion_policy(spec: &SyncedSecretSpec) -> DeletionPolicy {
    spec.target.as_ref().and_then(|target| target.deletion_policy).unwrap_or_default()
}

fn past(synced: &SyncedSecret) -> Past {
    let (status, generation) = (synced.status.as_ref(), synced.metadata.generation);
    let has_had_data = status.is_some_and(|status| !status.revisions.sources.is_empty());
    let is_carried_out = condition::find(synced.conditions(), READY).is_some_and(|ready| {
        ready.status == ConditionStatus::True && ready.observed_generation == generation
    });
    // Only an edit of the spec can leave a Secret behind, or change the deletion policy.
    let has_pending_edit = generation > Some(1) && !is_carried_out;
    let pending = status.iter().flat_map(|status| &status.pending_removal);
    let pending =
        pending.filter(|removal| removal.cluster.is_none() || removal.namespace.is_some());
    let observed_refresh = status.and_then(|status| status.observed_refresh.as_ref());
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
        pending_removal: pending.cloned().collect(),
        owes_refresh: synced
            .annotations()
            .get(REFRESH)
            .is_some_and(|asked| Some(asked) != observed_refresh),
    }
}

/// Refuses a spec that no item could satisfy.
fn check(spec: &SyncedSecretSpec) -> Result<(), Problem> {
    let refuse = |cause: &str, fix: &str| Err(Problem::new(Reason::InvalidSpec, cause).fix(fix));
    check_places(spec)?;
    let no_target = Target::default();
    let target = spec.target.as_ref().unwrap_or(&no_target);
    if let Some(text) = &target.removal_delay
        && let Err(fix) = parse_removal_delay(text)
    {
        let cause = format!("target.removalDelay {text:?} is not valid");
        return Err(Problem::new(Reason::InvalidSpec, cause).fix(fix));
    }
    let renamed = || {
        let generated = spec.from.iter().filter_map(|from| from.generate.as_ref());
        spec.from
            .iter()
            .flat_map(|from| from.keys.values())
            .chain(generated.map(|value| &value.key))
    };
    if let Some(key) = renamed().chain(target.template.keys()).find(|key| !is_key(key)) {
        return refuse(&format!("{key:?} cannot be a Secret's key"), "use letters, digits and -_.");
    }
    let mut seen = BTreeSet::new();
    if let Some(key) = renamed().find(|key| !seen.insert(*key)) {
        let cause = format!("two entries of keys or generate name the key {key}");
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

/// Refuses a spec whose clusters, namespaces and waves do not go together.
fn check_places(spec: &SyncedSecretSpec) -> Result<(), Problem> {
    let refuse = |cause: &str, fix: &str| Err(Problem::new(Reason::InvalidSpec, cause).fix(fix));
    let (has_clusters, is_per_cluster) =
        (spec.clusters.is_some(), !cluster_fields(spec).is_empty());
    let mut names = spec.namespaces.iter().flat_map(|selection| &selection.names);
    let is_empty = |names: &NamespaceSelection| names.names.is_empty() && names.selector.is_none();
    if is_per_cluster && !has_clusters {
        refuse("a path or a template uses `cluster`, and there are no clusters", "set clusters")
    } else if is_per_cluster && is_on_hub(spec) {
        refuse("each cluster has its own value, so the hub can have none", "remove target.local")
    } else if !is_on_hub(spec) && !has_clusters {
        refuse("target.local is false and there are no clusters", "set one or the other")
    } else if spec.rollout.is_some() && !has_clusters {
        refuse("rollout has no clusters to stage a change on", "set clusters, or remove rollout")
    } else if spec.namespaces.as_ref().is_some_and(is_empty) {
        refuse("namespaces has neither names nor a selector", "set one, or remove namespaces")
    } else if let Some(name) = names.find(|name| !is_dns_label(name)) {
        refuse(&format!("{name:?} cannot name a namespace"), DNS_LABEL_RULE)
    } else {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::engine::compose::{Input, check_items};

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
            let request = synced_request(&synced);
            let accepted = &request.revisions.as_ref().unwrap().stored.sources;
            let empty =
                Input { entry: 0, path: "db".into(), member: None, item: Default::default() };
            let checked = check_items(&request.items, &[empty], accepted);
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
            (spec(&[json!({"a": "x"}), json!({"b": "x"})], json!({})), "name the key x"),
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
