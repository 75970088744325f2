//! The requests of a list or a watch.

use kube::Resource;
use kube::api::{ListParams, WatchParams};
use kube::core::{ApiResource, DynamicObject, Request};

use super::kind::{Built, Kind};
use crate::{ApiError, Fault};

/// What a list or a watch asks for.
pub(crate) struct Listing {
    requests: Request,
    what: String,
    pub(super) labels: Option<String>,
    metadata_only: bool,
}

impl Listing {
    pub(crate) fn of<K: Kind>(
        resource: &ApiResource,
        version: &str,
        namespace: Option<&str>,
        labels: &str,
    ) -> Self {
        let mut resource = resource.clone();
        resource.api_version = resource.api_version.replace(&resource.version, version);
        let place =
            namespace.map_or("all namespaces".to_owned(), |name| format!("namespace {name}"));
        Self {
            requests: Request::new(DynamicObject::url_path(&resource, namespace)),
            what: format!("{} in {place}", resource.plural),
            labels: Some(labels.to_owned()).filter(|labels| !labels.is_empty()),
            metadata_only: K::metadata_api(),
        }
    }

    pub(crate) fn watch(&self, from: &str, seconds: u32) -> Built {
        let mut params = WatchParams::default().timeout(seconds);
        params.label_selector = self.labels.clone();
        if self.metadata_only {
            self.requests.watch_metadata(&params, from)
        } else {
            self.requests.watch(&params, from)
        }
    }

    pub(crate) fn error(&self, verb: &str, fault: Fault) -> ApiError {
        ApiError { action: format!("{verb} {}", self.what), fault }
    }

    pub(super) fn list(&self, params: &ListParams) -> Built {
        if self.metadata_only {
            self.requests.list_metadata(params)
        } else {
            self.requests.list(params)
        }
    }
}
