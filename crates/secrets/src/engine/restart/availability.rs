//! Whether the workloads that were restarted for a Secret are available again.

use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use kube::core::PartialObjectMeta;
use lanyard_runtime::{ApiError, Key, Kube, Problem, Reason};

use super::found::NamespaceWorkloads;
use super::policy::{NamespacePolicy, RestartPolicy};
use crate::engine::auto_restart;

/// How the workloads that Lanyard restarts for one Secret are doing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Availability {
    NoWorkloads,
    Available,
    /// The problem names the first workload that is not, and reads the same until that changes.
    Unavailable(Problem),
}

/// Looks at the workloads that use `secret`, have been restarted by Lanyard, and have not opted out
/// since. Ask only once the Secret's restarts have been made: until then its workloads look well.
pub async fn availability(
    kube: &Kube,
    policy: RestartPolicy,
    secret: &Key,
) -> Result<Availability, ApiError> {
    let NamespaceWorkloads { mut found, errors, .. } =
        NamespaceWorkloads::list(kube, &secret.namespace, policy.declared_secret).await;
    if let Some(error) = errors.into_iter().next() {
        return Err(error);
    }
    found.retain(|workload| {
        workload.secrets.contains(&secret.name) && workload.restarted_for().is_some()
    });
    if found.is_empty() {
        return Ok(Availability::NoWorkloads);
    }
    let stored = kube.get::<PartialObjectMeta<Secret>>(secret).await?;
    let setting = stored.and_then(|stored| auto_restart::setting(stored.annotations()));
    let policy = NamespacePolicy::new(kube, &secret.namespace, policy);
    let mut answer = Availability::NoWorkloads;
    for workload in &found {
        if !policy.restarts(workload, setting).await? {
            continue;
        }
        if let Err(why) = workload.progress {
            let (kind, key) = (&workload.resource.kind, workload.key());
            let cause = format!("{kind} {key} is not available after its restart: {why}");
            return Ok(Availability::Unavailable(Problem::new(Reason::WorkloadUnavailable, cause)));
        }
        answer = Availability::Available;
    }
    Ok(answer)
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::apps::v1::Deployment;
    use k8s_openapi::api::core::v1::Namespace;
    use lanyard_access::restart_policy::RESTARTED_FOR;
    use lanyard_fakekube::{FakeKube, Injected, Verb};
    use serde_json::{Value, json};

    use super::*;
    use crate::engine::auto_restart::OWN_AUTO_RESTART;
    use crate::engine::fixture::{RESTART_ALL, TEAM, put};

    /// Stores a Deployment of one new pod that uses `secret`, with `available` pods.
    fn deploy(server: &FakeKube, name: &str, secret: &str, annotations: Value, available: i32) {
        let pod =
            json!({"containers": [{"name": "a", "envFrom": [{"secretRef": {"name": secret}}]}]});
        let deployment = json!({
            "metadata": {"namespace": TEAM, "name": name, "annotations": annotations},
            "spec": {"selector": {}, "template": {"spec": pod}},
            "status": {
                "observedGeneration": 99,
                "replicas": 1, "updatedReplicas": 1, "availableReplicas": available,
            },
        });
        put::<Deployment>(server, deployment);
    }

    async fn ask(server: &FakeKube) -> Result<Availability, ApiError> {
        availability(&Kube::from(server.client()), RESTART_ALL, &Key::new(TEAM, "db")).await
    }

    #[tokio::test(start_paused = true)]
    async fn only_what_is_restarted_for_the_secret_counts() {
        let server = FakeKube::default();
        let says = |setting: &str| json!({RESTARTED_FOR: "1-a", OWN_AUTO_RESTART: setting});
        deploy(&server, "never-restarted", "db", json!({}), 0);
        deploy(&server, "other-secret", "other", says("true"), 0);
        deploy(&server, "opted-out", "db", says("false"), 0);
        assert_eq!(ask(&server).await, Ok(Availability::NoWorkloads));

        deploy(&server, "app", "db", says("true"), 1);
        assert_eq!(ask(&server).await, Ok(Availability::Available));

        deploy(&server, "by-default", "db", says(""), 0);
        let blames = async |name: &str| match ask(&server).await {
            Ok(Availability::Unavailable(problem)) => {
                assert_eq!(problem.reason, Reason::WorkloadUnavailable);
                assert!(problem.cause().starts_with(&format!("Deployment {TEAM}/{name} ")));
            }
            other => panic!("expected {name} to be unavailable, and got {other:?}"),
        };
        blames("by-default").await;

        let off = json!({"name": TEAM, "annotations": {OWN_AUTO_RESTART: "false"}});
        put::<Namespace>(&server, json!({"metadata": off}));
        assert_eq!(ask(&server).await, Ok(Availability::Available));

        // A Secret's own setting overrules those of Deployments and of their namespace.
        let on =
            json!({"namespace": TEAM, "name": "db", "annotations": {OWN_AUTO_RESTART: "true"}});
        put::<Secret>(&server, json!({"metadata": on}));
        blames("by-default").await;
    }

    #[tokio::test(start_paused = true)]
    async fn a_kind_that_cannot_be_listed_is_not_taken_for_available() {
        let server = FakeKube::default();
        deploy(&server, "app", "db", json!({RESTARTED_FOR: "1-a"}), 1);
        server.fail_next(Verb::List, "statefulsets", Injected::Status(403));
        assert!(ask(&server).await.is_err());
    }
}
