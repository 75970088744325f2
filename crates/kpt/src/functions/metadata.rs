//! `set-labels` and `set-annotations`.

use serde::Deserialize;

use super::budget::{Budget, Cost};
use super::config::{Config, pairs};
use crate::error::Error;
use crate::object::Object;
use crate::yaml::IfMissing;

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
const SELECTORS: [(&[&str], &str, IfMissing); 9] = [
    (&["Service", "ReplicationController"], "spec/selector", IfMissing::Create),
    (SCALED, "spec/selector/matchLabels", IfMissing::Create),
    (&["StatefulSet"], "spec/volumeClaimTemplates[]/metadata/labels", IfMissing::Create),
    (&["Job", "PodDisruptionBudget"], "spec/selector/matchLabels", IfMissing::Skip),
    (&["CronJob"], "spec/jobTemplate/spec/selector/matchLabels", IfMissing::Skip),
    (&["NetworkPolicy"], "spec/podSelector/matchLabels", IfMissing::Skip),
    (&["NetworkPolicy"], "spec/ingress/from/podSelector/matchLabels", IfMissing::Skip),
    (&["NetworkPolicy"], "spec/egress/to/podSelector/matchLabels", IfMissing::Skip),
    (
        SCALED,
        "spec/template/spec/topologySpreadConstraints/labelSelector/matchLabels",
        IfMissing::Skip,
    ),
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
        for (kinds, path, missing) in SELECTORS {
            if object.is_built_in(kinds) {
                put(object, path, [missing; 2], &labels, budget)?;
            }
        }
        if object.is_built_in(SCALED) {
            for (side, term) in ["podAffinity", "podAntiAffinity"]
                .into_iter()
                .flat_map(|side| AFFINITIES.map(|term| (side, term)))
            {
                let path =
                    format!("spec/template/spec/affinity/{side}/{term}/labelSelector/matchLabels");
                put(object, &path, [IfMissing::Skip; 2], &labels, budget)?;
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
        config.of_kind("SetAnnotations").and_then(|root| root.at(&["additionalAnnotationFields"]));
    let extras: Vec<Extra> = extras.map(|list| list.decode()).transpose()?.unwrap_or_default();
    for object in objects {
        put_everywhere(object, "annotations", &annotations, budget)?;
        for extra in &extras {
            let (group, version) = object.group_version();
            let fields =
                [(&extra.group, group), (&extra.version, version), (&extra.kind, object.kind())];
            if fields.iter().all(|(wanted, found)| wanted.is_empty() || wanted == found) {
                put(
                    object,
                    &extra.path,
                    [IfMissing::from_option(extra.create), IfMissing::Create],
                    &annotations,
                    budget,
                )?;
            }
        }
    }
    Ok(())
}

fn given<'a>(config: &'a Config, kind: &str, field: &str) -> Result<Vec<(&'a str, String)>, Error> {
    let given = pairs(config.of_kind(kind).and_then(|root| root.at(&[field])).or(config.data()))?;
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
    put(object, &format!("metadata/{map}"), [IfMissing::Create; 2], entries, budget)?;
    for (kinds, path) in TEMPLATES {
        if object.is_built_in(kinds) {
            put(object, &format!("{path}/{map}"), [IfMissing::Create; 2], entries, budget)?;
        }
    }
    Ok(())
}

/// Sets `entries` in each mapping at `path`.
fn put(
    object: &mut Object,
    path: &str,
    [missing_map, missing_entry]: [IfMissing; 2],
    entries: &[(&str, String)],
    budget: &mut Budget,
) -> Result<(), Error> {
    let depth = path.split('/').count();
    budget.spend(
        Cost::path(if missing_map == IfMissing::Create { path } else { "" }, 0),
        depth + 1,
    )?;
    for map in object.root.each(path, missing_map) {
        budget.spend(Cost::path("", depth), 0)?;
        for (key, value) in entries {
            let Some(entry) = map.field(key, missing_entry) else { continue };
            budget.spend(Cost::text(value).beside(key), 0)?;
            entry.value = value.as_str().into();
        }
    }
    Ok(())
}
