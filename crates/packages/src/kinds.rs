//! The kinds that are injected and selected, which are known only at run time.

use std::collections::HashMap;
use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIResourceList;
use kube::core::{ApiResource, GroupVersionKind};
use lanyard_runtime::names::{is_dns_label, is_dns_subdomain};
use lanyard_runtime::{AnyMetadata, ApiError, Cache, Change, Fault, Kube, Operator, Problem};
use parking_lot::Mutex;

type Listener = Box<dyn Fn(&str, &Change<()>) + Send + Sync>;

/// Finds kinds, and follows those that are in use.
///
/// A watch only says when to look again. It keeps nothing but names, and what is used is read
/// afresh under the identity that may read it.
pub struct Kinds {
    operator: Operator,
    found: Mutex<HashMap<(String, String), ApiResource>>,
    followed: Mutex<HashMap<(String, String), Cache<AnyMetadata, ()>>>,
    listeners: Arc<Mutex<Vec<Listener>>>,
}

impl Kinds {
    pub fn new(operator: &Operator) -> Self {
        let (found, followed, listeners) = Default::default();
        Self { operator: operator.clone(), found, followed, listeners }
    }

    /// Calls `listener` with the kind of each object that changes.
    pub fn listen(&self, listener: impl Fn(&str, &Change<()>) + Send + Sync + 'static) {
        self.listeners.lock().push(Box::new(listener));
    }

    /// [`find_kind`], asking only until it has been found.
    pub async fn find(
        &self,
        api_version: &str,
        kind: &str,
    ) -> Result<Option<ApiResource>, Problem> {
        let names = (api_version.to_owned(), kind.to_owned());
        if let Some(known) = self.found.lock().get(&names) {
            return Ok(Some(known.clone()));
        }
        let resource = find_kind(&self.operator.hub, api_version, kind).await?;
        self.found.lock().extend(resource.clone().map(|resource| (names, resource)));
        Ok(resource)
    }

    /// Makes sure that changes to objects of an injectable kind are heard of.
    pub fn follow(&self, resource: &ApiResource) {
        let mut followed = self.followed.lock();
        followed.entry((resource.group.clone(), resource.plural.clone())).or_insert_with(|| {
            let watch = self.operator.watch_readable();
            let cache = Cache::of_kind(resource, watch, |_| Some(()));
            let (listeners, kind) = (self.listeners.clone(), resource.kind.clone());
            cache.listen(move |change| {
                listeners.lock().iter().for_each(|listener| listener(&kind, change))
            });
            cache
        });
    }
}

/// The namespaced kind that `hub` serves under these names, if any.
pub async fn find_kind(
    hub: &Kube,
    api_version: &str,
    kind: &str,
) -> Result<Option<ApiResource>, Problem> {
    Ok(kinds_in(hub, api_version).await?.into_iter().find(|resource| resource.kind == kind))
}

/// The namespaced kinds that `hub` serves in one version of a group.
pub async fn kinds_in(hub: &Kube, api_version: &str) -> Result<Vec<ApiResource>, Problem> {
    let (group, version) = group_version(api_version);
    if !is_dns_label(version) || !(group.is_empty() || is_dns_subdomain(group)) {
        return Ok(Vec::new());
    }
    let path =
        if group.is_empty() { format!("/api/{version}") } else { format!("/apis/{api_version}") };
    let served = match hub.get_path::<APIResourceList>(&path).await {
        Err(ApiError { fault: Fault::NotServed, .. }) => return Ok(Vec::new()),
        other => other?.resources,
    };
    let kinds =
        served.iter().filter(|resource| resource.namespaced && !resource.name.contains('/'));
    Ok(kinds
        .map(|resource| {
            ApiResource::from_gvk_with_plural(
                &GroupVersionKind::gvk(group, version, &resource.kind),
                &resource.name,
            )
        })
        .collect())
}

/// The API group, which is empty for the core group, and the version.
pub fn group_version(api_version: &str) -> (&str, &str) {
    api_version.split_once('/').unwrap_or(("", api_version))
}
