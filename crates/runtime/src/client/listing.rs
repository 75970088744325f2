//! The requests of a list or a watch, and the reading of a list page by page.

use std::sync::atomic::{AtomicU32, Ordering};

use kube::Resource;
use kube::api::{ListParams, WatchParams};
use kube::core::{ApiResource, DynamicObject, ListMeta, Request};
use tokio::task::coop::consume_budget;
use tokio::time::Instant;

use super::caller::Caller;
use super::kind::{Built, Kind};
use super::page::Page;
use super::page_size::{self, Arrived};
use super::patience::Patience;
use crate::{ApiError, Fault};

/// What a list or a watch asks for.
pub(crate) struct Listing {
    requests: Request,
    what: String,
    labels: Option<String>,
    fields: Option<String>,
    metadata_only: bool,
    /// What the last page has taught, for the next page and the next list.
    page_size: AtomicU32,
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
            fields: None,
            metadata_only: K::metadata_api(),
            page_size: AtomicU32::new(page_size::LARGEST),
        }
    }

    /// Narrowed by a field selector, unless that is empty.
    pub(crate) fn with_fields(self, fields: &str) -> Self {
        Self { fields: Some(fields.to_owned()).filter(|fields| !fields.is_empty()), ..self }
    }

    pub(crate) fn watch(&self, from: &str, seconds: u32) -> Built {
        let mut params = WatchParams::default().timeout(seconds);
        params.label_selector = self.labels.clone();
        params.field_selector = self.fields.clone();
        if self.metadata_only {
            self.requests.watch_metadata(&params, from)
        } else {
            self.requests.watch(&params, from)
        }
    }

    pub(crate) fn error(&self, verb: &str, fault: Fault) -> ApiError {
        ApiError { action: format!("{verb} {}", self.what), fault }
    }

    /// What `keep` makes of the JSON of each object, and the list's resource version.
    pub(super) async fn read<T>(
        &self,
        caller: &Caller,
        mut keep: impl FnMut(&[u8]) -> Result<Option<T>, Fault>,
    ) -> Result<(Vec<T>, String), Fault> {
        let mut kept = Vec::new();
        let mut params = ListParams {
            label_selector: self.labels.clone(),
            field_selector: self.fields.clone(),
            ..Default::default()
        };
        loop {
            let size = self.page_size.load(Ordering::Relaxed);
            params.limit = Some(size);
            let (before, started, mut arrived) = (kept.len(), Instant::now(), Arrived::default());
            let visit = |json: &[u8]| keep(json).map(|item| kept.extend(item));
            match read_page(caller, self.list(&params), &mut arrived, visit).await {
                Ok(page) => {
                    self.page_size
                        .store(page_size::after_success(size, arrived), Ordering::Relaxed);
                    params.continue_token = page.continue_.filter(|token| !token.is_empty());
                    if params.continue_token.is_none() {
                        return Ok((kept, page.resource_version.unwrap_or_default()));
                    }
                }
                Err(fault @ Fault::Unreachable(_)) => {
                    let smaller = page_size::after_failure(size, arrived, started.elapsed());
                    self.page_size.store(smaller, Ordering::Relaxed);
                    // A page that was cut off is asked for again, so the earlier ones are not lost.
                    if arrived.bytes == 0 || smaller == size {
                        return Err(fault);
                    }
                    kept.truncate(before);
                }
                Err(fault) => return Err(fault),
            }
        }
    }

    fn list(&self, params: &ListParams) -> Built {
        if self.metadata_only {
            self.requests.list_metadata(params)
        } else {
            self.requests.list(params)
        }
    }
}

async fn read_page(
    caller: &Caller,
    request: Built,
    arrived: &mut Arrived,
    mut visit: impl FnMut(&[u8]) -> Result<(), Fault>,
) -> Result<ListMeta, Fault> {
    let mut reply = caller.call(request, Patience::LIST).await?;
    let (mut page, started) = (Page::default(), Instant::now());
    while let Some(chunk) = reply.next().await? {
        (arrived.bytes, arrived.time) = (arrived.bytes + chunk.len(), started.elapsed());
        let mut input = &chunk[..];
        while let Some(item) = page.next_item(&mut input)? {
            visit(item)?;
            arrived.items = arrived.items.saturating_add(1);
            consume_budget().await;
        }
    }
    page.finish()
}
