//! Whether a namespace holds anything that would be lost with it.

use anyhow::Result;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroupList, APIResourceList};
use kube::ResourceExt;
use kube::core::{ApiResource, GroupVersion};
use lanyard_runtime::{AnyMetadata, Kube};

/// What Kubernetes puts in every namespace.
const BUILT_IN: [(&str, &str); 2] =
    [("ServiceAccount", "default"), ("ConfigMap", "kube-root-ca.crt")];

/// The kind and name of an object in `namespace` that somebody put there and that is not `excused`.
///
/// An object with an owner does not count. Its owner does, unless that is gone, and then the
/// object is about to go too.
pub async fn first(
    kube: &Kube,
    namespace: &str,
    excused: impl Fn(&AnyMetadata) -> bool,
) -> Result<Option<String>> {
    for resource in deletable_kinds(kube).await? {
        if resource.kind == "Event" {
            continue;
        }
        let objects = kube.list_as::<AnyMetadata>(&resource, Some(namespace), "").await?;
        let found = objects.iter().find(|object| {
            !BUILT_IN.contains(&(&resource.kind, &object.name_any()))
                && object.owner_references().is_empty()
                && object.metadata.deletion_timestamp.is_none()
                && !excused(object)
        });
        if let Some(object) = found {
            return Ok(Some(format!("{} {}", resource.kind, object.name_any())));
        }
    }
    Ok(None)
}

/// The kinds that a namespace's deletion empties.
async fn deletable_kinds(kube: &Kube) -> Result<Vec<ApiResource>> {
    let groups = kube.get_path::<APIGroupList>("/apis").await?.groups;
    // A group's kinds may be spread over its versions.
    let versions = groups.into_iter().flat_map(|group| group.versions);
    let paths = versions.map(|version| format!("/apis/{}", version.group_version));
    let mut kinds = Vec::<ApiResource>::new();
    for path in ["/api/v1".to_owned()].into_iter().chain(paths) {
        let served = kube.get_path::<APIResourceList>(&path).await?;
        let version: GroupVersion = served.group_version.parse()?;
        for resource in served.resources {
            let allows = |verb| resource.verbs.iter().any(|allowed| allowed == verb);
            let is_known = kinds
                .iter()
                .any(|kind| kind.group == version.group && kind.plural == resource.name);
            if resource.namespaced && allows("list") && allows("delete") && !is_known {
                let kind = version.clone().with_kind(&resource.kind);
                kinds.push(ApiResource::from_gvk_with_plural(&kind, &resource.name));
            }
        }
    }
    Ok(kinds)
}
