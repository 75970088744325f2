//! Workloads restart exactly once for each change of data.

use anyhow::Result;
use k8s_openapi::api::apps::v1::{DaemonSet, Deployment, StatefulSet};
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::api::rbac::v1::RoleBinding;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, PostParams};
use kube::config::Kubeconfig;
use kube::{Api, Client, ResourceExt};
use lanyard_api::onepassword::{AUTO_RESTART, ITEM_VERSION};
use lanyard_sandbox::{Cluster, Exit, wait};
use serde_json::{Value, json};

use crate::admission::check_only_restarts_rollout;
use crate::fixture::{Fixture, message, shows};
use crate::fleet::{self, EVENTUALLY};
use crate::onepassword::{Account, DB, login, workload};
use crate::test_namespace::{Namespaced, TestNamespace};

fn says(answer: &str) -> Value {
    json!({AUTO_RESTART: answer})
}

/// Nothing but a restart changes these workloads, and each raises the generation by one.
async fn restarts<K: Namespaced>(ns: &TestNamespace<'_>, name: &str) -> Result<i64> {
    Ok(ns.api::<K>().get(name).await?.meta().generation.unwrap() - 1)
}

async fn arrives(ns: &TestNamespace<'_>, name: &str, version: u32) -> Result<()> {
    ns.has_password(name, version, EVENTUALLY).await?;
    ns.settled(name).await.map(drop)
}

/// Has `cluster` serve Argo's kind Rollout, with any fields. No controller acts on it.
async fn define_rollouts(cluster: &Cluster) -> Result<()> {
    let definition = "
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: rollouts.argoproj.io}
spec:
  group: argoproj.io
  scope: Namespaced
  names: {kind: Rollout, plural: rollouts}
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources: {status: {}}
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}";
    cluster.apply(definition).await
}

/// Applies a Rollout with the top-level `fields`.
async fn apply_rollout(ns: &TestNamespace<'_>, name: &str, mut fields: Value) -> Result<()> {
    fields["apiVersion"] = "argoproj.io/v1alpha1".into();
    fields["kind"] = "Rollout".into();
    fields["metadata"]["name"] = name.into();
    fields["metadata"]["namespace"] = ns.namespace.as_str().into();
    ns.cluster.apply(&fields.to_string()).await
}

fn rollouts(client: Client, namespace: &str) -> Api<DynamicObject> {
    let kind = GroupVersionKind::gvk("argoproj.io", "v1alpha1", "Rollout");
    Api::namespaced_with(client, namespace, &ApiResource::from_gvk(&kind))
}

#[tokio::test]
async fn a_rollout_that_opts_in_restarts_once_its_role_is_bound() -> Result<()> {
    let fixture = Fixture::shared("restart-argo").await?;
    let cluster = Cluster::builder("argo").without_controllers().audit_log().start().await?;
    let there = fixture.join_with(&cluster, &["--allow-restarts"]).await?;
    let credential = fixture.own().secret(&fixture.credential("argo")).await?;
    let account = &credential.annotations()["lanyard.dev/account"];
    define_rollouts(&cluster).await?;
    let (opting, mut template) = (workload(says("true"), &["db"]), workload(json!({}), &["db"]));
    apply_rollout(&there, "in", opting.clone()).await?;
    apply_rollout(&there, "out", template.clone()).await?;
    let by_ref =
        json!({"workloadRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "t"}});
    apply_rollout(&there, "by-ref", json!({"metadata": opting["metadata"], "spec": by_ref}))
        .await?;
    there.apply::<Deployment>("app", opting).await?;
    let admin = rollouts(cluster.client()?, &there.namespace);
    let restarted = async || -> Result<Vec<String>> {
        let mut all = admin.list(&Default::default()).await?.items;
        all.retain(|rollout| rollout.data["spec"]["restartAt"].is_string());
        assert!(all.iter().all(|rollout| rollout.metadata.generation == Some(2)), "{all:?}");
        Ok(all.iter().map(ResourceExt::name_any).collect())
    };

    // As on a cluster that an earlier release added.
    there.delete::<RoleBinding>(&format!("lanyard-argo-restarts.{account}")).await?;
    let operator = fixture.instance.run(&["--auto-restart"]).await?;
    fixture.deliver().await?;
    fixture.rotate(2).await?;
    arrives(&there, "db", 2).await?;
    fixture.a.synced("db", "Synced", EVENTUALLY).await?;
    assert_eq!(restarts::<Deployment>(&there, "app").await?, 1);
    assert!(restarted().await?.is_empty());
    for command in [&["cluster", "list"][..], &["doctor"]] {
        let told = fixture.instance.admin(command).await?.success()?;
        assert!(told.contains("Argo Rollouts that opt in are not restarted"), "{told}");
    }
    let requests =
        cluster.requests_by(&format!("system:serviceaccount:lanyard-access:{account}"))?;
    assert!(requests.iter().all(|request| request.resource.as_deref() != Some("rollouts")));

    let output = fixture.instance.add_cluster(&cluster, &[]).await?;
    assert!(output.contains("+ RoleBinding restart-argo-a/lanyard-argo-restarts."), "{output}");
    cluster.authorizer_synced().await?;
    template["spec"]["replicas"] = 0.into();
    there.apply::<Deployment>("t", template).await?;
    fixture.rotate(3).await?;
    arrives(&there, "db", 3).await?;
    assert_eq!(restarted().await?, ["by-ref", "in"]);
    let counts =
        [restarts::<Deployment>(&there, "app").await?, restarts::<Deployment>(&there, "t").await?];
    assert_eq!(counts, [2, 0]);

    let kubeconfig = cluster.service_account_kubeconfig("lanyard-access", account).await?;
    let client = Kubeconfig::read_from(kubeconfig)?.try_into()?;
    check_only_restarts_rollout(rollouts(client, &there.namespace), "in").await?;
    fixture.finish(operator).await
}

#[tokio::test]
async fn the_first_setting_decides_and_other_kinds_must_opt_in_themselves() -> Result<()> {
    let (fixture, account) = (Fixture::shared("restart-rules").await?, Account::start()?);
    let (a, b) = (&fixture.a, &fixture.b);
    let annotate = ["annotate", "namespace", &b.namespace, &format!("{AUTO_RESTART}=false")];
    Exit::of(fixture.hub.kubectl(annotate)).await?.success()?;
    for (name, annotations) in [
        ("silent", json!({})),
        ("yes", json!({"lanyard.dev/auto-restart": "T"})),
        ("no", says("false")),
    ] {
        for ns in [a, b] {
            ns.item(name, DB, json!({"metadata": {"annotations": annotations}})).await?;
        }
    }
    let deployments = [
        (a, "default", json!({}), vec!["silent"], 1),
        (a, "refuses", says("no"), vec!["silent"], 0),
        (a, "overruled", says("false"), vec!["yes"], 1),
        (a, "vetoed", says("true"), vec!["no"], 0),
        (a, "several", json!({}), vec!["no", "yes", "silent"], 1),
        (a, "unrelated", says("true"), vec!["other"], 0),
        (b, "namespace", json!({}), vec!["silent"], 0),
        (b, "insists", says("1"), vec!["silent"], 1),
    ];
    for (ns, name, annotations, uses, _) in &deployments {
        ns.apply::<Deployment>(name, workload(annotations.clone(), uses)).await?;
    }
    let opting = [("in", json!({"lanyard.dev/auto-restart": "true"}), 1), ("out", json!({}), 0)];
    for (name, annotations, _) in &opting {
        a.apply::<StatefulSet>(name, workload(annotations.clone(), &["yes"])).await?;
        a.apply::<DaemonSet>(name, workload(annotations.clone(), &["yes"])).await?;
    }
    let operator = account.run_with(&fixture, &[], &[("AUTO_RESTART", "true")]).await?;

    for version in [1, 2] {
        account.put(&login("db", version));
        for (ns, name) in
            [a, b].into_iter().flat_map(|ns| ["silent", "yes", "no"].map(|name| (ns, name)))
        {
            arrives(ns, name, version).await?;
        }
    }
    for (ns, name, _, _, expected) in deployments {
        assert_eq!(restarts::<Deployment>(ns, name).await?, expected, "{name}");
    }
    for (name, _, expected) in opting {
        assert_eq!(
            [restarts::<StatefulSet>(a, name).await?, restarts::<DaemonSet>(a, name).await?],
            [expected; 2],
            "{name}"
        );
    }
    fixture.finish(operator).await
}

#[tokio::test]
async fn only_new_data_restarts_and_by_whatever_path_it_comes() -> Result<()> {
    let (fixture, account) = (Fixture::shared("restart-once").await?, Account::start()?);
    let a = &fixture.a;
    a.item("db", DB, json!({})).await?;
    a.apply::<Deployment>("app", workload(says("true"), &["db"])).await?;
    let operator = account.run(&fixture, &[]).await?;
    arrives(a, "db", 1).await?;

    account.put(&login("db", 1).tag("new"));
    a.sees("db", EVENTUALLY, |secret: &Secret| secret.annotations()[ITEM_VERSION] == "2").await?;
    a.merge::<Secret>("db", json!({"stringData": {"password": "edited"}})).await?;
    arrives(a, "db", 1).await?;
    a.delete::<Secret>("db").await?;
    arrives(a, "db", 1).await?;
    assert_eq!(restarts::<Deployment>(a, "app").await?, 0);

    account.put(&login("other", 2));
    a.item("db", "vaults/Team/items/other", json!({})).await?;
    arrives(a, "db", 2).await?;
    assert_eq!(restarts::<Deployment>(a, "app").await?, 1);

    operator.process.kill()?;
    account.put(&login("other", 3));
    let operator = account.run(&fixture, &[]).await?;
    arrives(a, "db", 3).await?;
    assert_eq!(restarts::<Deployment>(a, "app").await?, 2);

    // With the Secret gone too, nothing tells what the pods have.
    a.item_reports("db", "Synced").await?;
    operator.process.kill()?;
    account.put(&login("other", 4));
    a.delete::<Secret>("db").await?;
    let operator = account.run(&fixture, &[]).await?;
    arrives(a, "db", 4).await?;
    assert_eq!(restarts::<Deployment>(a, "app").await?, 3);
    fixture.finish(operator).await
}

#[tokio::test]
async fn a_crash_between_two_restarts_loses_neither_and_repeats_neither() -> Result<()> {
    let (fixture, account) = (Fixture::shared("restart-crash").await?, Account::start()?);
    let a = &fixture.a;
    a.item("db", DB, json!({})).await?;
    a.apply::<Deployment>("free", workload(says("true"), &["db"])).await?;
    let blocked = a.apply::<Deployment>("blocked", workload(says("true"), &["db"])).await?;
    let policy = "
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: restart-crash}
spec:
  matchConstraints:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: restart-crash-a}}
    resourceRules: [{apiGroups: [apps], apiVersions: [v1], operations: [UPDATE], resources: [deployments], resourceNames: [blocked]}]
  validations: [{expression: 'false'}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: restart-crash}
spec: {policyName: restart-crash, validationActions: [Deny]}";
    fixture.hub.apply(policy).await?;
    wait::until("the policy", EVENTUALLY, async || {
        let dry_run = PostParams { dry_run: true, ..Default::default() };
        anyhow::ensure!(a.api().replace("blocked", &dry_run, &blocked).await.is_err());
        Ok(())
    })
    .await?;
    let operator = account.run(&fixture, &[]).await?;
    arrives(a, "db", 1).await?;

    account.put(&login("db", 2));
    shows(
        &operator,
        "/metrics",
        r#"lanyard_not_ready{kind="Restarts",namespace="restart-crash-a""#,
    )
    .await?;
    crate::onepassword::warned(a, "blocked", "RestartFailed", "denied").await?;
    assert!(message(&a.item_reports("db", "RestartFailed").await?).contains("blocked"));
    // Nor does the restart go with the Secret.
    a.delete::<Secret>("db").await?;
    a.has_password("db", 2, EVENTUALLY).await?;
    operator.process.kill()?;
    assert_eq!(
        [restarts::<Deployment>(a, "free").await?, restarts::<Deployment>(a, "blocked").await?],
        [1, 0]
    );

    Exit::of(fixture.hub.kubectl(["delete", "validatingadmissionpolicybinding", "restart-crash"]))
        .await?
        .success()?;
    let operator = account.run(&fixture, &[]).await?;
    arrives(a, "db", 2).await?;
    assert_eq!(
        [restarts::<Deployment>(a, "free").await?, restarts::<Deployment>(a, "blocked").await?],
        [1, 1]
    );
    fixture.finish(operator).await
}

#[tokio::test]
async fn another_cluster_restarts_only_if_it_was_added_for_that() -> Result<()> {
    let fixture = Fixture::shared("restart-fleet").await?;
    let east = fixture.join_with(fleet::east().await, &["--allow-restarts"]).await?;
    let west = fixture.join(fleet::west().await).await?;
    for ns in [&fixture.a, &east, &west] {
        ns.apply::<Deployment>("app", workload(json!({}), &["db"])).await?;
        ns.apply::<StatefulSet>("app", workload(says("true"), &["db"])).await?;
    }
    let operator = fixture.instance.run(&["--auto-restart"]).await?;
    fixture.deliver().await?;

    fixture.rotate(2).await?;
    for (ns, expected) in [(&fixture.a, 1), (&east, 1), (&west, 0)] {
        arrives(ns, "db", 2).await?;
        let counts =
            [restarts::<Deployment>(ns, "app").await?, restarts::<StatefulSet>(ns, "app").await?];
        assert_eq!(counts, [expected; 2], "{}", ns.cluster.name());
    }

    // A restart that is refused is work that is not done.
    let bindings = east.api::<RoleBinding>().list(&Default::default()).await?;
    let binding =
        bindings.iter().find(|binding| binding.role_ref.name == "lanyard-restarts").unwrap();
    east.delete::<RoleBinding>(&binding.name_any()).await?;
    fixture.rotate(3).await?;
    let failing = fixture.a.synced("db", "RestartFailed", EVENTUALLY).await?;
    assert!(
        message(&failing).starts_with("not restarted on 1 of 2 clusters; east"),
        "{}",
        message(&failing)
    );
    east.still_has_password("db", 3).await?;
    crate::explain::blames(&fixture.a, "syncedsecret/db", "Copy on east", "old data").await?;

    let fields = json!({"roleRef": binding.role_ref, "subjects": binding.subjects});
    east.apply::<RoleBinding>(&binding.name_any(), fields).await?;
    fixture.a.synced("db", "Synced", EVENTUALLY).await?;
    assert_eq!(restarts::<Deployment>(&east, "app").await?, 2);

    // A copy that went while nobody watched may have held anything.
    operator.process.kill()?;
    fixture.rotate(4).await?;
    east.delete::<Secret>("db").await?;
    let operator = fixture.instance.run(&["--auto-restart"]).await?;
    arrives(&east, "db", 4).await?;
    assert_eq!(restarts::<Deployment>(&east, "app").await?, 3);
    fixture.finish(operator).await
}
