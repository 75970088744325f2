//! Reading a hub with the caller's own permissions, and noting what those do not show.

use std::cell::RefCell;
use std::collections::BTreeSet;

use futures::stream::{self, StreamExt};
use k8s_openapi::api::core::v1::Namespace;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIGroup;
use kube::core::ApiResource;
use serde::de::DeserializeOwned;

use super::commands::HubFlags;
use crate::names::is_dns_label;
use crate::scope::Namespaces;
use crate::{ApiError, Fault, Key, Kind, Kube, Scope};

/// How many namespaces are listed at once.
const CONCURRENCY: usize = 8;

/// Something that the caller could not see. The [`HubReader`] has noted why.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Unseen;

/// Reads a hub for one command, and changes nothing there.
///
/// A read that fails does not end the command. It is noted, and the command reports the notes.
pub struct HubReader {
    /// The caller's client. Failures of calls that are made on it directly are not noted.
    pub hub: Kube,
    /// How the caller chose the hub, for commands in advice.
    pub flags: HubFlags,
    unseen: RefCell<BTreeSet<String>>,
}

impl HubReader {
    /// A reader for the hub of the current context.
    pub fn new(hub: Kube) -> Self {
        Self { hub, flags: HubFlags::default(), unseen: RefCell::default() }
    }

    /// The same for a caller who chose the hub with `flags`.
    pub fn chosen_by(self, flags: Vec<String>) -> Self {
        Self { flags: HubFlags(flags), ..self }
    }

    /// What could not be seen so far, and why.
    pub fn unseen(&self) -> Vec<String> {
        self.unseen.borrow().iter().cloned().collect()
    }

    /// Notes something that could not be seen.
    pub fn miss(&self, what: impl ToString) -> Unseen {
        self.unseen.borrow_mut().insert(what.to_string());
        Unseen
    }

    /// The result of a read, with any failure noted. A kind that is not served has no objects.
    pub fn seen<T: Default>(&self, read: Result<T, ApiError>) -> Result<T, Unseen> {
        match read {
            Ok(found) => Ok(found),
            Err(ApiError { fault: Fault::NotServed, .. }) => Ok(T::default()),
            Err(ApiError { action, fault: Fault::Forbidden(_) }) => {
                Err(self.miss(format!("you may not {action}")))
            }
            Err(error) => Err(self.miss(error)),
        }
    }

    /// The object at `key`, if there is one.
    pub async fn get<K: Kind>(&self, key: &Key) -> Result<Option<K>, Unseen> {
        self.get_as(&ApiResource::erase::<K>(&()), key).await
    }

    /// [`Self::get`] for a kind that is known only at run time.
    pub async fn get_as<T: DeserializeOwned>(
        &self,
        kind: &ApiResource,
        key: &Key,
    ) -> Result<Option<T>, Unseen> {
        // The key may come from a spec. One that cannot be a part of a URL names no object.
        let breaks_url =
            |part: &String| part.contains(['/', '?', '#', '%', ' ']) || part.starts_with('.');
        if breaks_url(&key.namespace) || breaks_url(&key.name) || key.name.is_empty() {
            return Ok(None);
        }
        match self.hub.get_as(kind, key).await {
            Err(ApiError { fault: Fault::NotServed, .. }) => {
                match self.preferred_version(kind).await {
                    Some(kind) => self.seen(self.hub.get_as(&kind, key).await),
                    None => Ok(None),
                }
            }
            read => self.seen(read),
        }
    }

    /// The objects of a kind, in one namespace or in all.
    pub async fn list<K: Kind>(&self, namespace: Option<&str>) -> Result<Vec<K>, Unseen> {
        self.list_as(&ApiResource::erase::<K>(&()), namespace).await
    }

    /// [`HubReader::list`] for a kind that is known only at run time, and is read as a `K`.
    pub async fn list_as<K: Kind>(
        &self,
        kind: &ApiResource,
        namespace: Option<&str>,
    ) -> Result<Vec<K>, Unseen> {
        if namespace.is_some_and(|name| !is_dns_label(name)) {
            return Ok(Vec::new());
        }
        match self.hub.list_as(kind, namespace, "").await {
            Err(ApiError { fault: Fault::NotServed, .. }) => {
                match self.preferred_version(kind).await {
                    Some(kind) => self.seen(self.hub.list_as(&kind, namespace, "").await),
                    None => Ok(Vec::new()),
                }
            }
            read => self.seen(read),
        }
    }

    /// The objects of a kind in those of `namespaces` that the caller may list.
    pub async fn list_in<K: Kind>(&self, namespaces: &Namespaces) -> Vec<K> {
        self.list_in_as(&ApiResource::erase::<K>(&()), namespaces).await
    }

    /// [`HubReader::list_in`] for a kind that is known only at run time, and is read as a `K`.
    pub async fn list_in_as<K: Kind>(&self, kind: &ApiResource, namespaces: &Namespaces) -> Vec<K> {
        let lists = stream::iter(namespaces.to_list())
            .map(|name| self.list_as::<K>(kind, name))
            .buffered(CONCURRENCY);
        lists.flat_map(|list| stream::iter(list.unwrap_or_default())).collect().await
    }

    /// `scope`, with the namespaces that its selector matches as its watch list, if those can be seen.
    pub async fn narrowed(&self, scope: &Scope) -> Scope {
        if scope.watch_selector().is_none() {
            return scope.clone();
        }
        let served = self.list::<Namespace>(None).await.map(|all| scope.served(&all));
        Scope { watch: served.unwrap_or_else(|Unseen| scope.watch.clone()), ..scope.clone() }
    }

    /// `kind` in the version that the hub prefers. Another project's CRD may not serve ours.
    pub async fn preferred_version(&self, kind: &ApiResource) -> Option<ApiResource> {
        let group = self.hub.get_path::<APIGroup>(&format!("/apis/{}", kind.group)).await.ok()?;
        let preferred = group.preferred_version?;
        Some(ApiResource {
            version: preferred.version,
            api_version: preferred.group_version,
            ..kind.clone()
        })
    }
}
