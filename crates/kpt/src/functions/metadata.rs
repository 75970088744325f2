//! `set-labels` and `set-annotations`.

use serde::Deserialize;

use super::{Budget, Config, Cost, pairs};
use crate::{Error, Object};

const SCALED: &[&str] = &["Deployment", "ReplicaSet", "DaemonSet", "StatefulSet"];
const TEMPLATED: &[&str] =
    &["Deployment", "ReplicaSet", "DaemonSet", "StatefulSet", "ReplicationController", "Job"];

/// The metadata inside built-in kinds, which gets what the object itself gets.
const TEMPLATES: [(&[&str], &str); 3] = [
    (TEMPLATED, "spec/template/metadata"),
    (&["CronJob"], "spec/jobTemplate/metadata"),
    (&["CronJob"], "spec/jobTemplate/spec/template/metadata"),
];

/// Where else labels go, and whether they are added there or only changed.
const SELECTORS: [(&[&str], &str, bool); 9] = [
    (&["Service", "ReplicationController"], "spec/selector", true),
    (SCALED, "spec/selector/matchLabels", true),
    (&["StatefulSet"], "spec/volumeClaimTemplates[]/metadata/labels", true),
    (&["Job", "PodDisruptionBudget"], "spec/selector/matchLabels", false),
    (&["CronJob"], "spec/jobTemplate/spec/selector/matchLabels", false),
    (&["NetworkPolicy"], "spec/podSelector/matchLabels", false),
    (&["NetworkPolicy"], "spec/ingress/from/podSelector/matchLabels", false),
    (&["NetworkPolicy"], "spec/egress/to/podSelector/matchLabels", false),
    (SCALED, "spec/template/spec/topologySpreadConstraints/labelSelector/matchLabels", false),
];

/// The terms of a pod's affinity, and of its anti-affinity, that select by label.
const AFFINITIES: [&str; 2] = [
    "requiredDuringSchedulingIgnoredDuringExecution",
    "preferredDuringSchedulingIgnoredDuringExecution/podAffinityTerm",
];

/// An entry of `additionalAnnotationFields`.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Extra {
    group: String,
    version: String,
    kind: String,
    path: String,
    create: bool,
}

pub fn set_labels(
    config: &Config,
    objects: &mut [&mut Object],
    budget: &mut Budget,
) -> Result<(), Error> {
    let labels = given(config, "SetLabels", "labels")?;
    for object in objects.iter_mut().filter(|object| !object.is_local_config()) {
        put_everywhere(object, "labels", &labels, budget)?;
        for (kinds, path, create) in SELECTORS {
            if object.is_built_in(kinds) {
                put(object, path, [create; 2], &labels, budget)?;
            }
        }
        if object.is_built_in(SCALED) {
            for (side, term) in ["podAffinity", "podAntiAffinity"]
                .into_iter()
                .flat_map(|side| AFFINITIES.map(|term| (side, term)))
            {
                let path =
                    format!("spec/template/spec/affinity/{side}/{term}/labelSelector/matchLabels");
                put(object, &path, [false; 2], &labels, budget)?;
            }
        }
    }
    Ok(())
}

pub fn set_annotations(
    config: &Config,
    objects: &mut [&mut Object],
    budget: &mut Budget,
) -> Result<(), Error> {
    let annotations = given(config, "SetAnnotations", "annotations")?;
    let extras =
        config.of_kind("SetAnnotations").and_then(|it| it.at(&["additionalAnnotationFields"]));
    let extras: Vec<Extra> = extras.map(|it| it.decode()).transpose()?.unwrap_or_default();
    for object in objects {
        put_everywhere(object, "annotations", &annotations, budget)?;
        for extra in &extras {
            let (group, version) = object.group_version();
            let fields =
                [(&extra.group, group), (&extra.version, version), (&extra.kind, object.kind())];
            if fields.iter().all(|(wanted, found)| wanted.is_empty() || wanted == found) {
                put(object, &extra.path, [extra.create, true], &annotations, budget)?;
            }
        }
    }
    Ok(())
}

fn given<'a>(config: &'a Config, kind: &str, field: &str) -> Result<Vec<(&'a str, String)>, Error> {
    let given = pairs(config.of_kind(kind).and_then(|it| it.at(&[field])).or(config.data()))?;
    if given.is_empty() {
        return Err(Error::new(format!("no {field} are given; use a ConfigMap or a {kind}")));
    }
    Ok(given)
}

fn put_everywhere(
    object: &mut Object,
    map: &str,
    entries: &[(&str, String)],
    budget: &mut Budget,
) -> Result<(), Error> {
    put(object, &format!("metadata/{map}"), [true; 2], entries, budget)?;
    for (kinds, path) in TEMPLATES {
        if object.is_built_in(kinds) {
            put(object, &format!("{path}/{map}"), [true; 2], entries, budget)?;
        }
    }
    Ok(())
}

/// With `create` a missing mapping is made, and with `add` a missing entry.
fn put(
    object: &mut Object,
    path: &str,
    [create, add]: [bool; 2],
    entries: &[(&str, String)],
    budget: &mut Budget,
) -> Result<(), Error> {
    let depth = path.split('/').count();
    budget.spend(Cost::path(if create { path } else { "" }, 0), depth + 1)?;
    for map in object.root.each(path, create) {
        budget.spend(Cost::path("", depth), 0)?;
        for (key, value) in entries {
            let Some(entry) = map.field(key, add) else { continue };
            budget.spend(Cost::text(value).beside(key), 0)?;
            entry.value = value.as_str().into();
        }
    }
    Ok(())
}
