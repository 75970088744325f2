//! The links that are rights: the operator's own, a grant's, and a delegate's.

use std::collections::BTreeSet;

use futures::future::join_all;
use k8s_openapi::api::core::v1::ServiceAccount;
use k8s_openapi::api::rbac::v1::{ClusterRole, ClusterRoleBinding, RoleBinding};
use lanyard_api::gateway::ReferenceGrant;
use lanyard_authority::Coverage;
use lanyard_runtime::names::account_user;
use lanyard_runtime::permissions::Reach;
use lanyard_runtime::scope::Namespaces;
use lanyard_runtime::{Key, Problem, Reason, Scope};
use serde_json::json;

use super::fix::Fix;
use super::link::{Link, Said, State};
use super::{Inquiry, Served};
use crate::install::{Right, needs};
use crate::modules;
use crate::survey::{Answer, Judgement, Reference, Unseen};

/// Whether the operator has, in `namespace`, all that the modules of `kind` need.
pub async fn operator(inquiry: &Inquiry, scope: &Scope, kind: Served, namespace: &str) -> Link {
    let running = kind.modules().into_iter().filter(|it| scope.modules.contains(it));
    let declarations = Vec::from_iter(running.flat_map(modules::declarations).copied());
    let (name, account) = (
        format!("Operator {} in namespace {namespace}", scope.name),
        Key::new(&scope.namespace, &scope.name),
    );
    let (mut bindings, mut missing, mut fixes) = (BTreeSet::new(), Vec::new(), Vec::new());
    for reach in needs::reaches(scope, namespace) {
        // A watch of all namespaces is one request, which no RoleBinding allows.
        let place =
            (reach != Reach::Watched || scope.watch != Namespaces::All).then_some(namespace);
        let rights = Vec::from_iter(needs::rights(scope, &declarations, reach));
        let answers =
            join_all(rights.iter().map(|right| inquiry.survey.may(&account, place, right))).await;
        let known = missing.len();
        for (right, answer) in rights.into_iter().zip(answers) {
            match answer {
                Ok(Answer::Allowed(binding)) => bindings.extend(binding),
                Ok(Answer::Denied) => missing.push(right),
                Err(Unseen) => return Link::unseen(name).by(scope.user()),
            }
        }
        if missing.len() > known {
            fixes.extend(restored(inquiry, scope, reach, namespace, &missing[known..]).await);
        }
    }
    let link = match &missing[..] {
        [] => Link { allowed_by: bindings.into_iter().collect(), ..Link::ok(name, "") },
        [first, more @ ..] => {
            let more = if more.is_empty() {
                String::new()
            } else {
                format!(", and lacks {} more rights", more.len())
            };
            let cause = format!(
                "it may not {first}{more}; restore its role and its binding, as `lanyard install` does"
            );
            Link::broken(name, cause).fixed_by(fixes)
        }
    };
    link.by(scope.user())
}

/// The instance's binding unless that is there, and its role unless that has the `missing` rights.
async fn restored(
    inquiry: &Inquiry,
    scope: &Scope,
    reach: Reach,
    namespace: &str,
    missing: &[Right],
) -> Vec<Fix> {
    let is_wide = reach == Reach::Watched && scope.bound() == Namespaces::All;
    let binding = needs::binding(scope, reach, if is_wide { "" } else { namespace });
    let (key, RoleBinding { metadata, role_ref, subjects }) = (Key::of(&binding), binding.clone());
    let (found, manifest) = if is_wide {
        let found = inquiry.survey.get::<ClusterRoleBinding>(&key).await.ok().flatten();
        (
            found.map(|it| (it.subjects, it.role_ref)),
            json!(ClusterRoleBinding { metadata, role_ref, subjects }),
        )
    } else {
        (
            inquiry
                .survey
                .get::<RoleBinding>(&key)
                .await
                .ok()
                .flatten()
                .map(|it| (it.subjects, it.role_ref)),
            json!(binding),
        )
    };
    let is_bound = found == Some((binding.subjects.clone(), binding.role_ref.clone()));
    let role =
        inquiry.survey.get::<ClusterRole>(&Key::cluster_scoped(&binding.role_ref.name)).await;
    let is_whole = role.map_or(true, |role| {
        let given =
            Vec::from_iter(role.and_then(|it| it.rules).iter().flatten().flat_map(Right::all_in));
        missing.iter().all(|right| given.contains(right))
    });
    let role = needs::role(scope, reach).filter(|_| !is_whole).map(|role| json!(role));
    role.into_iter().chain((!is_bound).then_some(manifest)).map(Fix::Object).collect()
}

/// Whether `reference` is allowed, and how much of a selection. `said` is the operator's word on the
/// object that holds it, which stands in for grants that the caller cannot see.
pub async fn reference(inquiry: &Inquiry, reference: &Reference, said: &Said) -> (Link, Coverage) {
    let what = match reference.key() {
        Some(key) => format!("{} {key}", reference.kind.kind),
        None => format!("each {} in {}", reference.kind.kind, reference.namespace),
    };
    let name = format!("{}: {what}", reference.field);
    let scope = inquiry.scope.clone().unwrap_or_else(|| reference.lenient_scope());
    let inside = reference.namespace == reference.from.namespace;
    let grants = if inside {
        Ok(Vec::new())
    } else {
        inquiry.survey.list::<ReferenceGrant>(Some(&reference.namespace)).await
    };
    let is_blind = grants.is_err();
    let confirmed =
        |problem: &Problem| said.failure().is_some_and(|it| it.contains(&problem.to_string()));
    let as_operator =
        |link: Link| link.by(inquiry.scope.as_ref().map_or("the operator".into(), Scope::user));

    let (mut link, coverage) = match reference.judge(&scope, &grants.unwrap_or_default()) {
        Judgement::Inside => (
            as_operator(Link::ok(name, "in the same namespace, so it needs no grant")),
            Coverage::All,
        ),
        Judgement::Granted(grants, coverage) => {
            let allowed_by = grants.iter().map(|key| format!("ReferenceGrant {key}")).collect();
            (as_operator(Link { allowed_by, ..Link::ok(name, "") }), coverage)
        }
        Judgement::Refused(problem)
            if is_blind && problem.reason == Reason::RefNotPermitted && !confirmed(&problem) =>
        {
            (Link::unseen(name), Coverage::All)
        }
        Judgement::Refused(problem) => {
            let with_grant = reference.judge(
                &scope,
                &serde_json::from_value::<Vec<_>>(json!(super::fix::manifests(&[grant(
                    reference
                )])))
                .unwrap_or_default(),
            );
            let fix = matches!(with_grant, Judgement::Granted(..)).then(|| grant(reference));
            (Link::broken(name, problem).fixed_by(fix), Coverage::All)
        }
        Judgement::Delegated(account, right, refusal) => {
            let answer = inquiry.survey.may(&account, Some(&reference.namespace), &right).await;
            let link = match answer {
                Ok(Answer::Allowed(binding)) => {
                    Link { allowed_by: binding.into_iter().collect(), ..Link::ok(name, "") }
                }
                Ok(Answer::Denied) | Err(Unseen)
                    if confirmed(&refusal) || (answer.is_ok() && !is_blind) =>
                {
                    Link::broken(name, refusal).fixed_by([Fix::Right(
                        account.clone(),
                        reference.namespace.clone(),
                        right,
                    )])
                }
                _ => Link::unseen(name),
            };
            let identity =
                format!("{}, a delegate", account_user(&account.namespace, &account.name));
            (link.by(identity).with([self::account(inquiry, &account).await]), Coverage::All)
        }
    };
    if let Some(scope) =
        inquiry.scope.as_ref().filter(|it| !inside && it.readable().contains(&reference.namespace))
    {
        let there = operator(inquiry, scope, served(reference), &reference.namespace).await;
        link.links.splice(..0, Some(there).filter(|it| it.state == State::Broken));
    }
    (link, coverage)
}

/// Whether a delegate exists.
pub async fn account(inquiry: &Inquiry, key: &Key) -> Link {
    let name = format!("ServiceAccount {key}");
    match inquiry.survey.get::<ServiceAccount>(key).await {
        Ok(Some(_)) => Link::ok(name, ""),
        Ok(None) => {
            Link::broken(name, "it does not exist; create it").fixed_by([Fix::Account(key.clone())])
        }
        Err(Unseen) => Link::unseen(name),
    }
}

fn grant(reference: &Reference) -> Fix {
    Fix::Grant(Box::new(reference.clone()))
}

fn served(reference: &Reference) -> Served {
    if reference.delegate.is_some() { Served::PackageVariant } else { Served::SyncedSecret }
}
