//! The chain of a Repository, and whether a namespace may push to it.

use kube::ResourceExt;
use lanyard_api::porch::Repository;
use lanyard_authority::inspect::Explainer;
use lanyard_net::Guard;
use lanyard_runtime::inspect::{ChainLink, ManifestFix, ReportedStatus};
use lanyard_runtime::names::LAST_APPLIED;
use lanyard_runtime::{Key, Kube, Problem, Reason};
use serde_json::json;

use crate::repositories::credential;
use crate::repositories::spec::{self, permit_push, place_of};

pub async fn explain(explainer: &Explainer, repository: &Repository) -> ChainLink {
    let key = Key::of(repository);
    let chain = ChainLink::ok(format!("Repository {key}"), "");
    let place = match place_of(repository, "") {
        Ok(place) => place,
        Err(problem) => return chain.with([ChainLink::broken("Its spec", problem)]),
    };
    let branch = format!("Branch {} of {}", place.branch, place.url);
    let server = explainer.reported_if_watched(branch, &key, &ReportedStatus::of(repository));
    let Some(secret) = repository.spec.git.as_ref().and_then(|git| git.secret_ref.as_ref()) else {
        return chain.with([server.by("nobody: it has no credential")]);
    };
    let name = format!("Secret {}/{}", key.namespace, secret.name);
    let credential = match check_credential(&explainer.reader.hub, repository).await {
        Ok(()) => ChainLink::ok(&name, ""),
        Err(problem) if matches!(problem.reason, Reason::Forbidden | Reason::ApiError) => {
            explainer.reader.miss(format!("you cannot read {name}"));
            ChainLink::unseen(&name)
        }
        Err(problem) => ChainLink::broken(&name, problem),
    };
    chain.with([credential, server.by(format!("the login in {name}"))])
}

/// Whether variants in `namespace` may push to `repository`.
pub fn explain_push(repository: &Repository, namespace: &str) -> ChainLink {
    let (name, key) = ("Pushing", Key::of(repository));
    match permit_push(repository, namespace) {
        Ok(()) if key.namespace == namespace => ChainLink::ok(name, "in the same namespace"),
        Ok(()) => ChainLink {
            allowed_by: vec![format!("spec.writableFrom of Repository {key}")],
            ..ChainLink::ok(name, "")
        },
        // An address that is refused may hold a password, which a manifest would print.
        Err(problem) if place_of(repository, "").is_err() => ChainLink::broken(name, problem),
        Err(problem) => {
            let mended = json!(writable_from(repository, namespace));
            ChainLink::broken(name, problem).fixed_by([ManifestFix::Object(mended)])
        }
    }
}

/// The whole Repository, since `kubectl apply` removes what an earlier manifest had and this one has not.
fn writable_from(repository: &Repository, namespace: &str) -> Repository {
    let metadata = Key::of(repository).metadata();
    let mut mended = Repository { metadata, spec: repository.spec.clone(), status: None };
    mended.spec.writable_from.push(namespace.to_owned());
    mended.metadata.labels.clone_from(&repository.metadata.labels);
    let mut annotations = repository.annotations().clone();
    annotations.remove(LAST_APPLIED);
    mended.metadata.annotations = Some(annotations).filter(|kept| !kept.is_empty());
    mended
}

/// Whether the Secret of `repository` gives a login.
async fn check_credential(hub: &Kube, repository: &Repository) -> Result<(), Problem> {
    let (git, address, _) = spec::source(&repository.spec, &Guard::default())?;
    credential::read(hub, &Key::of(repository).namespace, git, address.transport).await.map(drop)
}
