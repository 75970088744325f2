//! The links that are rights: a grant's, and a delegate's.

use k8s_openapi::api::core::v1::ServiceAccount;
use lanyard_api::gateway::ReferenceGrant;
use lanyard_authority::Coverage;
use lanyard_runtime::names::account_user;
use lanyard_runtime::{Key, Problem, Reason, Scope};
use serde_json::json;

use super::fix::Fix;
use super::link::{Link, Said, State};
use super::{Inquiry, Served, operator};
use crate::survey::{Answer, Judgement, Reference, Unseen};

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
        let there = operator::rights(inquiry, scope, served(reference), &reference.namespace).await;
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
