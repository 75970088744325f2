//! The chain of a ClusterProfile: its credential, and its API server.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;
use lanyard_api::condition;
use lanyard_api::multicluster::{CONTROL_PLANE_HEALTHY, ClusterProfile};
use lanyard_authority::inspect::Explainer;
use lanyard_runtime::Key;
use lanyard_runtime::inspect::{ChainLink, ReportedStatus, Unseen};

use crate::enrolment::Entry;
use crate::{Advice, BUILT_IN, Pinning, Route, backup};

/// Whether the operator can reach the cluster of `profile`.
pub async fn explain_profile(explainer: &Explainer, profile: &ClusterProfile) -> ChainLink {
    let chain = ChainLink::ok(format!("ClusterProfile {}", Key::of(profile)), "");
    let status = profile.status.clone().unwrap_or_default();
    let health = condition::find(&status.conditions, CONTROL_PLANE_HEALTHY);
    let server =
        |name: String| match ReportedStatus::in_condition(health, profile.metadata.generation) {
            ReportedStatus::Silent => ChainLink {
                detail: "its manager has not said how it is".into(),
                ..ChainLink::unseen(name)
            },
            health => ChainLink::reported(name, &health),
        };
    let route = match Route::of(profile) {
        Ok(route) => route,
        Err(problem) => {
            let mut providers = status.access_providers.iter().chain(&status.credential_providers);
            let link = match providers.find(|provider| !BUILT_IN.contains(&provider.name.as_str()))
            {
                Some(plugin) => server("API server".into())
                    .by(format!("what the plugin {} of the provider file gives", plugin.name)),
                None => ChainLink::broken("Access provider", problem),
            };
            return chain.with([link]);
        }
    };
    let credential = credential(explainer, profile, &route).await;
    let server = server(format!("API server {}", route.endpoint.server))
        .by(format!("the credential in Secret {}", route.credential));
    chain.with([credential, server])
}

async fn credential(explainer: &Explainer, profile: &ClusterProfile, route: &Route) -> ChainLink {
    let (reader, Some(scope)) = (&explainer.reader, &explainer.scope) else {
        return ChainLink::unseen(format!("Secret {}", route.credential));
    };
    let key = Key::new(&scope.namespace, &route.credential);
    let name = format!("Secret {key}");
    if let Err(problem) = route.namespace(&scope.namespace, &[]) {
        return ChainLink::broken(name, problem);
    }
    let entry =
        Entry { instance: Key::new(&scope.namespace, &scope.name), profile: Key::of(profile) };
    let advice = |secret: Option<&Secret>| {
        Advice::new(entry, Some(profile), secret.map(|secret| &secret.metadata))
            .on_hub(reader.flags.0.clone())
    };
    match reader.seen(backup::read_credential(&reader.hub, &key).await) {
        Ok(Some(secret)) => match route.release(&secret, Pinning::Required, Timestamp::now()) {
            Ok(credential) => {
                let end = credential.expires.map(|end| format!(", and lasts until {end}"));
                ChainLink::ok(
                    name,
                    format!("it is pinned to this server{}", end.unwrap_or_default()),
                )
            }
            Err(problem) => ChainLink::broken(name, advice(Some(&secret)).complete(problem)),
        },
        Ok(None) => ChainLink::broken(
            name,
            format!("it does not exist; {}", advice(None).replace_credential()),
        ),
        Err(Unseen) => ChainLink::unseen(name),
    }
}
