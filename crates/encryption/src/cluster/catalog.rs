//! Which resources a cluster stores, and where in etcd.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIResourceList;
use k8s_openapi::kube_aggregator::pkg::apis::apiregistration::v1::APIService;
use kube::ResourceExt;
use kube::core::{ApiResource, GroupVersionKind};
use lanyard_runtime::{ApiError, Fault, Key, Kube};

use crate::resource::{Resource, Selector};

/// Says `onstart` on the groups that are compiled into the API server.
const ORIGIN_LABEL: &str = "kube-aggregator.kubernetes.io/automanaged";

/// The built-in resources whose folder is not their plural.
const IRREGULAR: [(&str, &str); 7] = [
    ("apiservices", "apiregistration.k8s.io/apiservices"),
    ("customresourcedefinitions", "apiextensions.k8s.io/customresourcedefinitions"),
    ("endpoints", "services/endpoints"),
    ("ingresses", "ingress"),
    ("nodes", "minions"),
    ("replicationcontrollers", "controllers"),
    ("services", "services/specs"),
];

/// The resources that the API server itself stores; those of extension servers are not among them.
#[derive(Debug, Default)]
pub struct Catalog {
    served: BTreeMap<Resource, ApiResource>,
    built_in: BTreeSet<Resource>,
    folders: BTreeMap<String, Resource>,
}

/// Who defines a resource.
#[derive(Clone, Copy, PartialEq, Eq)]
enum DefinedBy {
    ApiServer,
    CustomResourceDefinition,
}

impl Catalog {
    pub async fn discover(kube: &Kube) -> Result<Self> {
        let mut services = kube.list::<APIService>(None, "").await?;
        services.retain(|service| service.spec.as_ref().is_some_and(|spec| spec.service.is_none()));
        // The core group comes first, because events.k8s.io is another view of its events.
        services.sort_by_key(|service| {
            service.spec.as_ref().map(|spec| (spec.group.clone(), -spec.version_priority))
        });
        let listed = stream::iter(&services).map(async |service| {
            let spec = service.spec.clone().unwrap_or_default();
            let (group, version) =
                (spec.group.unwrap_or_default(), spec.version.unwrap_or_default());
            let root = if group.is_empty() { "/api".to_owned() } else { format!("/apis/{group}") };
            let list = match kube.get_path::<APIResourceList>(&format!("{root}/{version}")).await {
                Err(ApiError { fault: Fault::NotServed, .. }) => APIResourceList::default(),
                other => other?,
            };
            let is_built_in =
                service.labels().get(ORIGIN_LABEL).is_some_and(|origin| origin == "onstart");
            let defined_by = if is_built_in {
                DefinedBy::ApiServer
            } else {
                DefinedBy::CustomResourceDefinition
            };
            anyhow::Ok((group, version, defined_by, list.resources))
        });
        let mut catalog = Self::default();
        // No APIService announces the group of APIServices.
        catalog.add(ApiResource::erase::<APIService>(&()), DefinedBy::ApiServer);
        for (group, version, defined_by, resources) in
            listed.buffered(4).try_collect::<Vec<_>>().await?
        {
            let stored = |name: &str, verbs: &[String]| {
                !name.contains('/') && verbs.iter().any(|verb| verb == "patch")
            };
            for resource in
                resources.iter().filter(|resource| stored(&resource.name, &resource.verbs))
            {
                let kind = GroupVersionKind::gvk(&group, &version, &resource.kind);
                catalog.add(ApiResource::from_gvk_with_plural(&kind, &resource.name), defined_by);
            }
        }
        Ok(catalog)
    }

    fn add(&mut self, api: ApiResource, defined_by: DefinedBy) {
        let resource = Resource::new(&api.group, &api.plural);
        if defined_by == DefinedBy::ApiServer {
            let irregular = IRREGULAR.iter().find(|(plural, _)| *plural == api.plural);
            let folder = irregular.map_or(api.plural.as_str(), |(_, folder)| folder);
            self.folders.entry(folder.to_owned()).or_insert(resource.clone());
            self.built_in.insert(resource.clone());
        }
        self.served.entry(resource).or_insert(api);
    }

    /// The resources that are compiled into the API server, each under the one name that it is
    /// stored by.
    pub fn built_in(&self) -> impl Iterator<Item = (&Resource, &ApiResource)> {
        self.folders.values().filter_map(|resource| self.served.get_key_value(resource))
    }

    /// Whether `resource` is served, and comes from a CustomResourceDefinition.
    pub fn is_custom(&self, resource: &Resource) -> bool {
        self.served.contains_key(resource) && !self.built_in.contains(resource)
    }

    /// How `resource` is read, if any version of it is served. A custom resource must not be
    /// written through this version, whose schema may lack some of its fields.
    pub fn api(&self, resource: &Resource) -> Option<&ApiResource> {
        self.served.get(resource)
    }

    /// Whether `selector` takes in anything.
    pub fn knows(&self, selector: &Selector) -> bool {
        self.served.keys().any(|resource| selector.includes(resource))
    }

    /// The folder of `resource` under etcd's prefix.
    pub fn folder(&self, resource: &Resource) -> String {
        let built_in = self.folders.iter().find(|(_, known)| *known == resource);
        built_in.map_or_else(
            || format!("{}/{}", resource.group, resource.plural),
            |folder| folder.0.clone(),
        )
    }

    /// The object at `path` under etcd's prefix. The API server's own bookkeeping is none.
    pub fn locate(&self, path: &str) -> Option<(Resource, Key)> {
        let (first, rest) = path.split_once('/')?;
        let (resource, rest) = match self.folders.get(first) {
            Some(resource) => (resource.clone(), rest),
            None => {
                let (second, rest) = rest.split_once('/')?;
                let custom = || first.contains('.').then(|| Resource::new(first, second));
                (self.folders.get(&format!("{first}/{second}")).cloned().or_else(custom)?, rest)
            }
        };
        let (namespace, name) = rest.split_once('/').unwrap_or(("", rest));
        Some((resource, Key::new(namespace, name)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_names_its_object() {
        let mut catalog = Catalog::default();
        for (group, plural, defined_by) in [
            ("", "events", DefinedBy::ApiServer),
            ("", "nodes", DefinedBy::ApiServer),
            ("", "services", DefinedBy::ApiServer),
            ("events.k8s.io", "events", DefinedBy::ApiServer),
            ("example.com", "roles", DefinedBy::CustomResourceDefinition),
            ("rbac.authorization.k8s.io", "roles", DefinedBy::ApiServer),
        ] {
            let kind = GroupVersionKind::gvk(group, "v1", "Any");
            catalog.add(ApiResource::from_gvk_with_plural(&kind, plural), defined_by);
        }
        for (path, expected) in [
            ("events/a/b", Some("events a/b")),
            ("minions/n.example", Some("nodes n.example")),
            ("services/specs/a/b", Some("services a/b")),
            ("roles/a/x:y", Some("roles.rbac.authorization.k8s.io a/x:y")),
            ("example.com/roles/b", Some("roles.example.com b")),
            ("unserved.example/things/a/b", Some("things.unserved.example a/b")),
            ("ranges/servicenodeports", None),
            ("masterleases/10.0.0.1", None),
        ] {
            let found = catalog.locate(path);
            assert_eq!(
                found.as_ref().map(|(found, key)| format!("{found} {key}")).as_deref(),
                expected
            );
            assert!(
                found.is_none_or(|(found, _)| path.starts_with(&catalog.folder(&found))),
                "{path}"
            );
        }
    }
}
