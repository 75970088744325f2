//! Whether the operator runs and leads, and does so with the scope that was installed.

use k8s_openapi::api::apps::v1::Deployment;

use super::finding::{Check, Finding, Severity};
use super::instance::{Installed, Source};
use super::pod::NoScope;
use crate::survey::{Survey, Unseen};

/// The operator's state in a line, and what is wrong with it.
pub fn check(survey: &Survey, it: &Installed) -> (String, Vec<Finding>) {
    let key = it.key();
    // What the operator has published settles what its Deployment leaves open.
    if let Some(pod) = it.pod.as_ref().filter(|_| !it.is_published) {
        if let Err(NoScope::Unreadable(why)) = &pod.scope {
            survey.miss(format!("the arguments of Deployment {key}: {why}"));
        }
        for name in &pod.unread {
            survey.miss(format!("{name} of Deployment {key}, which it may take from elsewhere"));
        }
    }
    match (it.leads, &it.deployment) {
        (Ok(Some(false)), Ok(None)) => {
            let fix = "start `lanyard run` again; if that runs without --leader-elect now, delete the Lease";
            let stopped =
                Finding::missing(Check::Operator, format!("nobody renews Lease {key}"), fix);
            ("no Deployment; nobody renews its Lease".into(), vec![stopped])
        }
        (leads, _) => judge(it, leads.map(|leads| leads == Some(true))),
    }
}

fn judge(it: &Installed, leads: Result<bool, Unseen>) -> (String, Vec<Finding>) {
    let (deployment, pod) = match (&it.deployment, &it.pod) {
        (Ok(Some(deployment)), Some(pod)) => (deployment, pod),
        (Err(Unseen), _) => return ("not seen".into(), Vec::new()),
        _ => return without_deployment(it, leads),
    };
    let (key, (ready, wanted)) = (it.key(), replicas(deployment));
    let target = format!("deployment/{} -n {}", key.name, key.namespace);
    let look =
        format!("mend the other findings, then see {}", it.hub.kubectl(&format!("logs {target}")));
    let (mut state, mut findings) = (format!("{ready} of {wanted} replicas ready"), Vec::new());

    if let Err(NoScope::Refused(why)) = &pod.scope {
        let why = format!("the pods of Deployment {key} refuse to start: {why}");
        findings.push(Finding::told(Severity::Missing, Check::Operator, &why, &it.reinstall()));
    }
    let count = format!("Deployment {key} has {state}");
    if wanted == 0 {
        let fix = format!("run {}", it.hub.kubectl(&format!("scale {target} --replicas=1")));
        findings.push(Finding::missing(Check::Operator, count, fix));
    } else if ready == 0 {
        findings.push(Finding::missing(Check::Operator, count, &look));
    } else if ready < wanted {
        findings.push(Finding::warning(Check::Operator, count, &look));
    }
    if pod.elects {
        state += match leads {
            Ok(true) => "; its Lease is fresh",
            Ok(false) => "; nobody renews its Lease",
            Err(Unseen) => "; its Lease was not seen",
        };
        if leads == Ok(false) && ready > 0 {
            let message = format!("nobody renews Lease {key}, so no replica acts");
            findings.push(Finding::missing(Check::Operator, message, &look));
        }
    }
    (state, findings)
}

fn without_deployment(it: &Installed, leads: Result<bool, Unseen>) -> (String, Vec<Finding>) {
    let state = match leads {
        Ok(true) => "no Deployment; its Lease is fresh",
        Ok(false) if it.is_published => "no Deployment; an operator has started, with no election",
        Ok(false) => "no Deployment, and no operator has announced itself; start `lanyard run`",
        Err(Unseen) => "no Deployment, so whether it runs is not known",
    };
    let differs = (it.source == Source::Operator).then(|| {
        Finding::warning(
            Check::Operator,
            "the operator runs with another scope than the one that was installed",
            format!("start `lanyard run` again with no scope flags, or {}", it.reinstall()),
        )
    });
    (state.into(), differs.into_iter().collect())
}

/// How many are ready, and how many are asked for.
fn replicas(deployment: &Deployment) -> (i32, i32) {
    let ready = deployment.status.as_ref().and_then(|it| it.ready_replicas);
    (ready.unwrap_or(0), deployment.spec.as_ref().and_then(|it| it.replicas).unwrap_or(1))
}

#[cfg(test)]
mod tests {
    use lanyard_runtime::Scope;

    use super::*;
    use crate::doctor::pod::{Pod, tests::deployment};

    #[test]
    fn an_operator_must_be_ready_and_leading() {
        let cases = [
            ("--leader-elect", 1, 1, Ok(true), None),
            ("--leader-elect", 1, 1, Err(Unseen), None),
            ("--leader-elect=false", 1, 1, Ok(false), None),
            ("--leader-elect", 1, 1, Ok(false), Some(Severity::Missing)),
            ("--leader-elect", 1, 2, Ok(true), Some(Severity::Warning)),
            ("--leader-elect", 0, 1, Ok(false), Some(Severity::Missing)),
            ("--leader-elect", 0, 0, Ok(false), Some(Severity::Missing)),
            ("--rbac-scope=namespaces", 1, 1, Ok(true), Some(Severity::Missing)),
        ];
        for (flag, ready, wanted, leads, expected) in cases {
            let mut deployment = deployment(&format!("args: [run, {flag}]"));
            deployment.spec.as_mut().unwrap().replicas = Some(wanted);
            deployment.status.get_or_insert_default().ready_replicas = Some(ready);
            let it = Installed {
                pod: Some(Pod::of(&deployment, &Scope::default())),
                deployment: Ok(Some(deployment)),
                ..Installed::of(Scope::default())
            };
            let found = Vec::from_iter(judge(&it, leads).1.iter().map(|it| it.severity));
            assert_eq!(found, expected.as_slice(), "{flag}, {ready} of {wanted}, {leads:?}");
        }
    }
}
