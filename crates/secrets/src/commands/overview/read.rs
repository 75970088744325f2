//! Listing what an overview shows: one list for each kind, however many clusters there are.

use futures::future::try_join_all;
use k8s_openapi::api::core::v1::Namespace;
use kube::core::ApiResource;
use lanyard_api::lanyard::{GrantedClusters, SecretSource, SyncedSecret};
use lanyard_runtime::inspect::HubFlags;
use lanyard_runtime::module::Modules;
use lanyard_runtime::{ApiError, Fault, Key, Kube, unless_unserved};

use super::report::Overview;
use crate::commands::error::CommandError;
use crate::commands::granted::Granted;
use crate::commands::object::Observed;
use crate::commands::operators::{Operators, cause};
use crate::kinds::list::WITH_STATUS;

/// What an overview covers.
#[derive(Clone, Copy, Debug)]
pub enum OverviewScope<'a> {
    /// Every namespace.
    Fleet {
        /// The namespace to read instead, if the caller may not list across all.
        fallback: &'a str,
    },
    /// One namespace, and the clusters that it is granted.
    Team(&'a str),
}

/// What could be listed of one kind.
#[derive(Default)]
struct Listed {
    objects: Vec<Observed>,
    unread: Option<String>,
}

/// Reads what the caller may, and notes the rest. `flags` are those by which it chose the hub.
pub async fn overview(
    hub: &Kube,
    flags: HubFlags,
    modules: &Modules,
    scope: OverviewScope<'_>,
) -> Result<Overview, CommandError> {
    let team = match scope {
        OverviewScope::Team(namespace) => Some(namespace),
        OverviewScope::Fleet { .. } => None,
    };
    let mut kinds = Vec::from_iter(WITH_STATUS.iter().map(|kind| kind()));
    kinds.push(ApiResource::erase::<SecretSource>(&()));
    let (lists, operators, granted) = futures::join!(
        try_join_all(kinds.iter().map(|kind| list(hub, kind, scope))),
        Operators::read(hub, modules),
        granted(hub, team),
    );
    let lists = lists?;
    if let Some(namespace) = team
        && lists.iter().all(|listed| listed.objects.is_empty())
        && let Ok(None) = hub.get::<Namespace>(&Key::cluster_scoped(namespace)).await
    {
        return Err(CommandError::Failed(format!("there is no namespace {namespace}; check -n")));
    }
    let mut overview = Overview {
        namespace: team.map(String::from),
        unread: lists.iter().filter_map(|listed| listed.unread.clone()).collect(),
        flags,
        ..Overview::default()
    };
    match granted {
        Ok(granted) => overview.granted_clusters = granted.into_iter().map(Granted::from).collect(),
        Err(error) => {
            overview.notes.push(format!("could not read the granted clusters: {}", cause(&error)));
        }
    }
    let objects = kinds.iter().zip(lists).flat_map(|(kind, listed)| {
        listed.objects.into_iter().map(move |object| (kind.kind.as_str(), object))
    });
    Ok(overview.judge(objects, &operators))
}

async fn list(
    hub: &Kube,
    kind: &ApiResource,
    scope: OverviewScope<'_>,
) -> Result<Listed, ApiError> {
    let (namespace, fallback) = match scope {
        OverviewScope::Team(namespace) => (Some(namespace), None),
        OverviewScope::Fleet { fallback } => (None, Some(fallback)),
    };
    let refusal = match hub.list_as(kind, namespace, "").await {
        Ok(objects) => return Ok(Listed { objects, unread: None }),
        Err(error @ ApiError { fault: Fault::Forbidden(_), .. }) => cause(&error),
        // Another project's CRD may be left out. Without our own, this is not a hub.
        Err(ApiError { fault: Fault::NotServed, .. })
            if *kind != ApiResource::erase::<SyncedSecret>(&()) =>
        {
            return Ok(Listed::default());
        }
        Err(error) => return Err(error),
    };
    if let Some(fallback) = fallback
        && let Ok(objects) = hub.list_as(kind, Some(fallback), "").await
    {
        let unread = format!("{refusal}, so only those in namespace {fallback} are shown");
        return Ok(Listed { objects, unread: Some(unread) });
    }
    Ok(Listed { objects: Vec::new(), unread: Some(refusal) })
}

async fn granted(hub: &Kube, team: Option<&str>) -> Result<Vec<GrantedClusters>, ApiError> {
    match team {
        Some(_) => unless_unserved(hub.list(team, "").await),
        None => Ok(Vec::new()),
    }
}
