//! Whether the operator runs and leads, and does so with the scope that was installed.

use k8s_openapi::api::apps::v1::Deployment;
use lanyard_runtime::inspect::{Check, Finding, HubReader, Unseen};
use lanyard_runtime::lease::Leadership;

use super::container::{PodSettings, UnknownScope};
use super::instance::{InstalledInstance, ScopeOrigin};

/// The operator's state in a line, and what is wrong with it.
pub fn check(reader: &HubReader, instance: &InstalledInstance) -> (String, Vec<Finding>) {
    let (deployment, pod) = match &instance.deployment {
        Ok(Some(found)) => found,
        Ok(None) => return without_deployment(instance),
        Err(Unseen) => return ("not seen".into(), Vec::new()),
    };
    // What the operator has published settles what its Deployment leaves open.
    if !instance.is_published {
        let key = instance.scope.key();
        if let Err(UnknownScope::Unreadable(why)) = &pod.scope {
            reader.miss(format!("the arguments of Deployment {key}: {why}"));
        }
        for name in &pod.unread {
            reader.miss(format!("{name} of Deployment {key}, which it may take from elsewhere"));
        }
    }
    with_deployment(instance, deployment, pod)
}

fn with_deployment(
    instance: &InstalledInstance,
    deployment: &Deployment,
    pod: &PodSettings,
) -> (String, Vec<Finding>) {
    let (key, hub) = (instance.scope.key(), &instance.hub);
    let ready = deployment.status.as_ref().and_then(|status| status.ready_replicas).unwrap_or(0);
    let wanted = deployment.spec.as_ref().and_then(|spec| spec.replicas).unwrap_or(1);
    let target = format!("deployment/{} -n {}", key.name, key.namespace);
    let see_logs =
        format!("mend the other findings, then see {}", hub.kubectl(&format!("logs {target}")));
    let (mut state, mut findings) = (format!("{ready} of {wanted} replicas ready"), Vec::new());

    if let Err(UnknownScope::Refused(why)) = &pod.scope {
        let message = format!("the pods of Deployment {key} refuse to start: {why}");
        findings.push(Finding::missing(
            Check::Operator,
            message,
            format!("correct its settings, or {}", instance.reinstall()),
        ));
    }
    let count = format!("Deployment {key} has {state}");
    if wanted == 0 {
        let fix = format!("run {}", hub.kubectl(&format!("scale {target} --replicas=1")));
        findings.push(Finding::missing(Check::Operator, count, fix));
    } else if ready == 0 {
        findings.push(Finding::missing(Check::Operator, count, &see_logs));
    } else if ready < wanted {
        findings.push(Finding::warning(Check::Operator, count, &see_logs));
    }
    if pod.elects {
        match instance.leadership {
            Ok(Leadership::Renewed) => state += "; its Lease is fresh",
            Err(Unseen) => state += "; its Lease was not seen",
            Ok(Leadership::Lapsed | Leadership::NeverHeld) => {
                state += "; nobody renews its Lease";
                let message = format!("nobody renews Lease {key}, so no replica acts");
                findings.extend(
                    (ready > 0).then(|| Finding::missing(Check::Operator, message, &see_logs)),
                );
            }
        }
    }
    (state, findings)
}

fn without_deployment(instance: &InstalledInstance) -> (String, Vec<Finding>) {
    let state = match instance.leadership {
        Ok(Leadership::Lapsed) => {
            let message = format!("nobody renews Lease {}", instance.scope.key());
            let fix = "start `lanyard run` again; if that runs without --leader-elect now, delete the Lease";
            let stopped = Finding::missing(Check::Operator, message, fix);
            return ("no Deployment; nobody renews its Lease".into(), vec![stopped]);
        }
        Ok(Leadership::Renewed) => "no Deployment; its Lease is fresh",
        Ok(Leadership::NeverHeld) if instance.is_published => {
            "no Deployment; an operator has started, with no election"
        }
        Ok(Leadership::NeverHeld) => {
            "no Deployment, and no operator has announced itself; start `lanyard run`"
        }
        Err(Unseen) => "no Deployment, so whether it runs is not known",
    };
    let differs = (instance.scope_from == ScopeOrigin::Operator).then(|| {
        Finding::warning(
            Check::Operator,
            "the operator runs with another scope than the one that was installed",
            format!("start `lanyard run` again with no scope flags, or {}", instance.reinstall()),
        )
    });
    (state.into(), differs.into_iter().collect())
}

#[cfg(test)]
mod tests {
    use lanyard_modules::ALL;
    use lanyard_runtime::inspect::Severity::{Missing, Warning};

    use super::Leadership::{Lapsed, NeverHeld, Renewed};
    use super::*;

    #[test]
    fn an_operator_must_be_ready_and_leading() {
        let electing =
            || PodSettings { scope: Ok(ALL.default_scope()), elects: true, unread: Vec::new() };
        let alone = PodSettings { elects: false, ..electing() };
        let refused = PodSettings { scope: Err(UnknownScope::Refused("why".into())), ..electing() };
        let cases = [
            (electing(), 1, 1, Ok(Renewed), None),
            (electing(), 1, 1, Err(Unseen), None),
            (alone, 1, 1, Ok(NeverHeld), None),
            (electing(), 1, 1, Ok(Lapsed), Some(Missing)),
            (electing(), 1, 1, Ok(NeverHeld), Some(Missing)),
            (electing(), 1, 2, Ok(Renewed), Some(Warning)),
            (electing(), 0, 1, Ok(Lapsed), Some(Missing)),
            (electing(), 0, 0, Ok(Lapsed), Some(Missing)),
            (refused, 1, 1, Ok(Renewed), Some(Missing)),
        ];
        for (pod, ready, wanted, leadership, expected) in cases {
            let mut deployment = Deployment::default();
            deployment.spec.get_or_insert_default().replicas = Some(wanted);
            deployment.status.get_or_insert_default().ready_replicas = Some(ready);
            let instance =
                InstalledInstance { leadership, ..InstalledInstance::of(ALL.default_scope()) };
            let (_, found) = with_deployment(&instance, &deployment, &pod);
            let severities = Vec::from_iter(found.iter().map(|finding| finding.severity));
            assert_eq!(
                severities,
                expected.as_slice(),
                "{pod:?}, {ready} of {wanted}, {leadership:?}"
            );
        }
    }
}
