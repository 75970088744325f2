//! The chains that end on another cluster.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use kube::core::Selector;
use lanyard_access::enrolment::Entry;
use lanyard_access::{Advice, BUILT_IN, Pinning, Route, backup};
use lanyard_api::condition;
use lanyard_api::lanyard::{ClusterSelection, SyncedSecret};
use lanyard_api::multicluster::{CONTROL_PLANE_HEALTHY, ClusterProfile};
use lanyard_authority::peers::is_peer_profile;
use lanyard_runtime::{Key, Reason};

use super::link::{Link, Said, State};
use super::{Inquiry, authority};
use crate::survey::{Reference, Unseen};

/// Those that fail come first, so the rest are all alike.
const CLUSTERS_SHOWN: usize = 10;

const NO_CLUSTER: &str = "The selection";

pub async fn profile(inquiry: &Inquiry, profile: &ClusterProfile) -> Link {
    let chain = Link::ok(format!("ClusterProfile {}", Key::of(profile)), "");
    let status = profile.status.clone().unwrap_or_default();
    let server = |name: String| match Said::in_condition(
        condition::find(&status.conditions, CONTROL_PLANE_HEALTHY),
        profile.metadata.generation,
    ) {
        Said::Nothing => {
            Link { detail: "its manager has not said how it is".into(), ..Link::unseen(name) }
        }
        said => Link::reported(name, &said),
    };
    let route = match Route::of(profile) {
        Ok(route) => route,
        Err(problem) => {
            let mut providers = status.access_providers.iter().chain(&status.credential_providers);
            return chain.with([
                match providers.find(|it| !BUILT_IN.contains(&it.name.as_str())) {
                    Some(plugin) => server("API server".into())
                        .by(format!("what the plugin {} of the provider file gives", plugin.name)),
                    None => Link::broken("Access provider", problem),
                },
            ]);
        }
    };
    let credential = credential(inquiry, profile, &route).await;
    let server = server(format!("API server {}", route.endpoint.server))
        .by(format!("the credential in Secret {}", route.credential));
    chain.with([credential, server])
}

async fn credential(inquiry: &Inquiry, profile: &ClusterProfile, route: &Route) -> Link {
    let Some(scope) = &inquiry.scope else {
        return Link::unseen(format!("Secret {}", route.credential));
    };
    let key = Key::new(&scope.namespace, &route.credential);
    let name = format!("Secret {key}");
    if let Err(problem) = route.namespace(&scope.namespace, &[]) {
        return Link::broken(name, problem);
    }
    let entry =
        Entry { instance: Key::new(&scope.namespace, &scope.name), profile: Key::of(profile) };
    let advice = |secret: Option<&Secret>| {
        Advice::new(entry, Some(profile), secret.map(|it| &it.metadata))
            .on_hub(inquiry.survey.flags.0.clone())
    };
    match inquiry.survey.seen(backup::read_credential(&inquiry.survey.hub, &key).await) {
        Ok(Some(secret)) => match route.release(&secret, Pinning::Required, Timestamp::now()) {
            Ok(credential) => {
                let end = credential
                    .expires
                    .map(|end| format!(", and lasts until {end}"))
                    .unwrap_or_default();
                Link::ok(name, format!("it is pinned to this server{end}"))
            }
            Err(problem) => Link::broken(name, advice(Some(&secret)).complete(problem)),
        },
        Ok(None) => {
            Link::broken(name, format!("it does not exist; {}", advice(None).replace_credential()))
        }
        Err(Unseen) => Link::unseen(name),
    }
}

/// The clusters that a SyncedSecret is delivered to.
pub async fn selected(
    inquiry: &Inquiry,
    synced: &SyncedSecret,
    selection: &ClusterSelection,
    reference: &Reference,
) -> Link {
    if let Some(Err(problem)) =
        inquiry.scope.as_ref().map(|scope| lanyard_secrets::check_inventory(scope, selection))
    {
        return Link::broken("clusters", problem);
    }
    let said = Said::of(synced);
    let (mut link, coverage) = authority::reference(inquiry, reference, &said).await;
    let failing =
        Vec::from_iter(synced.status.iter().flat_map(|it| &it.clusters).flat_map(|it| &it.failing));
    let copy = |cluster: &str| {
        let name = format!("Copy on {cluster}");
        match (failing.iter().find(|it| it.name == cluster), &said) {
            (Some(it), _) => Link::reported(
                name,
                &Said::Failing { reason: it.reason.clone(), message: it.message.clone() },
            ),
            (None, Said::Ready(_)) => Link::ok(name, ""),
            (None, _) if !failing.is_empty() => Link::ok(name, ""),
            (None, _) => Link::waiting(name),
        }
    };
    let Ok(mut profiles) = inquiry.survey.list::<ClusterProfile>(Some(&selection.namespace)).await
    else {
        let none =
            said.is_for(&[Reason::NoClusterSelected]).then(|| Link::reported(NO_CLUSTER, &said));
        return link.with(none).with(failing.iter().map(|it| copy(&it.name).independent()));
    };
    let selector = match Selector::try_from(selection.selector.clone().unwrap_or_default()) {
        Ok(selector) => selector,
        Err(error) => return link.with([Link::broken("clusters.selector", error.0)]),
    };
    profiles.retain(|it| coverage.covers(&it.name_any()) && !is_peer_profile(it));
    let keys = Vec::from_iter(profiles.iter().map(Key::of));
    let granted = Vec::from_iter(keys.iter().zip(profiles.iter().map(ResourceExt::labels)));
    let chosen = match lanyard_secrets::choose_clusters(&granted, &selector) {
        Ok(chosen) => chosen,
        // A missing grant is the cause, and has been given.
        Err(_) if link.state == State::Broken => return link,
        Err(problem) => return link.with([Link::broken(NO_CLUSTER, problem)]),
    };
    profiles.retain(|it| chosen.contains(&Key::of(it)));
    profiles.sort_by_key(|profile| !failing.iter().any(|it| it.name == profile.name_any()));
    for found in profiles.iter().take(CLUSTERS_SHOWN) {
        let mut chain = profile(inquiry, found).await.with([copy(&found.name_any())]);
        // A cluster's health is older news than a delivery that has gone through.
        if matches!(said, Said::Ready(_)) {
            chain.links.retain(|it| !it.is_hearsay);
        }
        link.links.push(chain.independent());
    }
    // A cluster that is no longer selected fails while its copy cannot be removed.
    link.links.extend(
        failing
            .iter()
            .filter(|it| !profiles.iter().any(|profile| profile.name_any() == it.name))
            .map(|it| copy(&it.name).independent()),
    );
    let more = profiles.len().saturating_sub(CLUSTERS_SHOWN);
    link.with((more > 0).then(|| Link::ok(format!("{more} more clusters"), "")))
}
