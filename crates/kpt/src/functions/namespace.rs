//! `set-namespace`.

use std::collections::BTreeMap;

use super::budget::Budget;
use super::config::Config;
use crate::error::Error;
use crate::object::Object;
use crate::yaml::{IfMissing, Node};

const DEPENDS_ON: &str = "config.kubernetes.io/depends-on";
const LONGEST_NAME: usize = 63;
const CONTEXT: &str = "kptfile.kpt.dev";

/// The built-in kinds that get a namespace even if they name none. Other kinds may be cluster-scoped.
const NAMESPACED: &[&str] = &[
    "ConfigMap",
    "CronJob",
    "DaemonSet",
    "Deployment",
    "EndpointSlice",
    "Endpoints",
    "HorizontalPodAutoscaler",
    "Ingress",
    "Job",
    "Lease",
    "LimitRange",
    "NetworkPolicy",
    "PersistentVolumeClaim",
    "Pod",
    "PodDisruptionBudget",
    "PodTemplate",
    "ReplicaSet",
    "ReplicationController",
    "ResourceQuota",
    "Role",
    "RoleBinding",
    "Secret",
    "Service",
    "ServiceAccount",
    "StatefulSet",
];

/// Where built-in kinds refer to a namespace.
const REFERENCES: [(&[&str], &str); 4] = [
    (&["Namespace"], "metadata/name"),
    (&["RoleBinding", "ClusterRoleBinding"], "subjects/namespace"),
    (&["CustomResourceDefinition"], "spec/conversion/webhook/clientConfig/service/namespace"),
    (&["APIService"], "spec/service/namespace"),
];

pub fn set(config: &Config, objects: &mut [&mut Object], _: &mut Budget) -> Result<(), Error> {
    let context = config
        .of_kind("ConfigMap")
        .filter(|root| root.text_at(&["metadata", "name"]) == Some(CONTEXT));
    let given = [
        config.of_kind("SetNamespace").and_then(|root| root.at(&["namespace"])),
        config.data().and_then(|data| data.at(&["namespace"])),
        context.and_then(|root| root.at(&["data", "name"])),
    ];
    let namespace =
        given.into_iter().flatten().filter_map(Node::scalar).find(|name| !name.is_empty());
    let namespace = namespace.ok_or_else(|| Error::new("no namespace is given"))?;
    if namespace.len() > LONGEST_NAME {
        return Err(Error::new(format!("a namespace has at most {LONGEST_NAME} characters")));
    }

    let mut moved = BTreeMap::new();
    for object in objects.iter_mut().filter(|object| !object.is_local_config()) {
        let before = reference(object);
        if !object.namespace().is_empty() || object.is_built_in(NAMESPACED) {
            object.set("metadata/namespace", &namespace, IfMissing::Create);
            moved.insert(before, reference(object));
        }
        for (kinds, path) in REFERENCES {
            if object.is_built_in(kinds) {
                object.set(path, &namespace, IfMissing::Skip);
            }
        }
    }
    for object in objects {
        let Some(listed) = object.meta("annotations", DEPENDS_ON) else { continue };
        let targets =
            listed.split(',').map(|target| moved.get(target.trim()).map_or(target, String::as_str));
        object.annotate(DEPENDS_ON, &targets.collect::<Vec<_>>().join(","));
    }
    Ok(())
}

/// How `depends-on` names an object.
fn reference(object: &Object) -> String {
    let (group, _) = object.group_version();
    format!("{group}/namespaces/{}/{}/{}", object.namespace(), object.kind(), object.name())
}
