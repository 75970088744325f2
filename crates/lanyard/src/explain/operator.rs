//! The links that are the operator's own: its rights in a namespace, and its silence.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};

use futures::future::join_all;
use k8s_openapi::api::rbac::v1::{ClusterRole, ClusterRoleBinding, RoleBinding};
use lanyard_runtime::permissions::Extent;
use lanyard_runtime::scope::Namespaces;
use lanyard_runtime::{Key, Scope};
use serde_json::json;

use super::fix::Fix;
use super::link::Link;
use super::{Inquiry, Served};
use crate::install::wanted::commas;
use crate::install::{Right, needs};
use crate::modules;
use crate::survey::{Answer, HubFlags, Unseen};

/// What one inquiry has learnt about its one instance, by kind and namespace. Each answer costs an
/// access review for every right, and many references lead to the same namespace.
#[derive(Default)]
pub struct Known(RefCell<HashMap<(Served, String), Link>>);

/// If the first broken link of a settled `chain` only lacks a status, blames the operator instead.
/// A store that nobody has asked is not at fault.
pub fn take_blame_for_silence(chain: &mut Link, hub: &HubFlags) {
    let Some(silent) = chain.first_broken().filter(|link| link.is_unanswered) else { return };
    let cause =
        format!("{}; an administrator's {} tells which", silent.detail, hub.lanyard("doctor"));
    let blame = Link::broken("The operator's status", cause);
    let after_rights = chain.links.len().min(1);
    chain.links.insert(after_rights, blame);
    chain.settle();
}

/// The flag that gives `scope` one more module. A list replaces the recorded one, so it has them all.
pub fn adding_module(scope: &Scope, module: &str) -> String {
    format!("--modules={},{module}", commas(&scope.modules))
}

/// The flag that has `scope` serve the object of `kind` at `key` too.
pub fn adding_namespace(scope: &Scope, kind: Served, key: &Key) -> String {
    let (flag, listed) = match kind {
        Served::ClusterProfile => ("--inventory-namespaces", commas(&scope.inventory)),
        _ => ("--watch-namespaces", commas(scope.watch.listed())),
    };
    format!("{flag}={listed},{}", key.namespace)
}

/// Whether the operator has, in `namespace`, all that the modules of `kind` need.
pub async fn rights(inquiry: &Inquiry, scope: &Scope, kind: Served, namespace: &str) -> Link {
    let question = (kind, namespace.to_owned());
    if let Some(link) = inquiry.rights.0.borrow().get(&question) {
        return link.clone();
    }
    let link = ask(inquiry, scope, kind, namespace).await;
    inquiry.rights.0.borrow_mut().insert(question, link.clone());
    link
}

async fn ask(inquiry: &Inquiry, scope: &Scope, kind: Served, namespace: &str) -> Link {
    let running = kind.modules().into_iter().filter(|it| scope.modules.contains(it));
    let declarations = Vec::from_iter(running.flat_map(modules::declarations).copied());
    let (name, account) = (
        format!("Operator {} in namespace {namespace}", scope.name),
        Key::new(&scope.namespace, &scope.name),
    );
    let (mut bindings, mut missing, mut fixes) = (BTreeSet::new(), Vec::new(), Vec::new());
    for extent in needs::extents(scope, namespace) {
        // A watch of all namespaces is one request, which no RoleBinding allows.
        let place =
            (extent != Extent::Watched || scope.watch != Namespaces::All).then_some(namespace);
        let rights = Vec::from_iter(needs::rights(scope, &declarations, extent));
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
            fixes.extend(restored(inquiry, scope, extent, namespace, &missing[known..]).await);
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
    extent: Extent,
    namespace: &str,
    missing: &[Right],
) -> Vec<Fix> {
    let survey = &inquiry.survey;
    let (is_bound, manifest) = if extent == Extent::Watched && scope.bound() == Namespaces::All {
        let wanted = needs::cluster_binding(scope, extent);
        let found = survey.get::<ClusterRoleBinding>(&Key::of(&wanted)).await.ok().flatten();
        (
            found
                .is_some_and(|it| it.subjects == wanted.subjects && it.role_ref == wanted.role_ref),
            json!(wanted),
        )
    } else {
        let wanted = needs::binding(scope, extent, namespace);
        let found = survey.get::<RoleBinding>(&Key::of(&wanted)).await.ok().flatten();
        (
            found
                .is_some_and(|it| it.subjects == wanted.subjects && it.role_ref == wanted.role_ref),
            json!(wanted),
        )
    };
    let role =
        survey.get::<ClusterRole>(&Key::cluster_scoped(needs::role_name(scope, extent))).await;
    let is_whole = role.map_or(true, |role| {
        let given =
            Vec::from_iter(role.and_then(|it| it.rules).iter().flatten().flat_map(Right::all_in));
        missing.iter().all(|right| given.contains(right))
    });
    let role = needs::role(scope, extent).filter(|_| !is_whole).map(|role| json!(role));
    role.into_iter().chain((!is_bound).then_some(manifest)).map(Fix::Object).collect()
}
