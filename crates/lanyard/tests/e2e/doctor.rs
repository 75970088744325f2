//! `lanyard doctor`: each kind of finding is provoked, named, and where it can be, mended.

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use lanyard_api::lanyard::DeliveryRecord;
use lanyard_api::multicluster::ClusterProfile;
use lanyard_peering::names;
use lanyard_sandbox::{Cluster, Exit, Instance, Port, wait};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::fixture::{Fixture, MARKER};
use crate::fleet::{self, Cleanup, EVENTUALLY, create_namespaces};
use crate::test_namespace::TestNamespace;

#[derive(Debug, Deserialize)]
struct Finding {
    severity: String,
    check: String,
    message: String,
    fix: String,
    manifest: Option<String>,
}

/// A finding's severity, its check, and a part of its message.
type Expected<'a> = (&'a str, &'a str, &'a str);

/// Runs `lanyard doctor -o json`, as the administrator unless `flags` name a kubeconfig.
async fn doctor(hub: &Cluster, flags: &str) -> Result<(Exit, Value)> {
    let args = Vec::from_iter(["doctor", "-o", "json"].into_iter().chain(flags.split_whitespace()));
    let exit = match flags.contains("--kubeconfig") {
        true => fleet::cli().run(&args).await?,
        false => fleet::cli().run_on(hub, &args).await?,
    };
    ensure!(![MARKER, "eyJ"].iter().any(|leak| exit.stdout.contains(leak)), "a leak: {exit:?}");
    let report = serde_json::from_str(&exit.stdout).with_context(|| format!("{exit:?}"))?;
    Ok((exit, report))
}

/// Waits until the instance has just the `expected` findings, and the exit status that they call for.
async fn finds(hub: &Cluster, flags: &str, expected: &[Expected<'_>]) -> Result<Vec<Finding>> {
    // The authorizer learns of a change a moment after it is made.
    wait::until("the findings", EVENTUALLY, async || {
        let (exit, report) = doctor(hub, flags).await?;
        let found = Vec::<Finding>::deserialize(&report["instances"][0]["findings"])?;
        let fits = |(finding, (severity, check, text)): (&Finding, &Expected)| {
            finding.severity == *severity
                && finding.check == *check
                && finding.message.contains(text)
        };
        ensure!(
            found.len() == expected.len() && found.iter().zip(expected).all(fits),
            "{found:#?}"
        );
        let is_missing = expected.iter().any(|finding| finding.0 == "missing");
        let is_incomplete = report["unseen"] != json!([]);
        ensure!(exit.code == Some((is_missing || is_incomplete).into()), "{exit:?}");
        Ok(found)
    })
    .await
}

/// Installs `name`, watching `<name>-a`. The namespace `<name>-b` is there too.
async fn install<'a>(hub: &'a Cluster, name: &str, flags: &[&str]) -> Result<Instance<'a>> {
    create_namespaces(hub, &[&format!("{name}-a"), &format!("{name}-b")]).await?;
    let watched = format!("--watch-namespaces={name}-a");
    Instance::install(fleet::binary(), hub, name, &[&[&*watched], flags].concat()).await
}

async fn kubectl(hub: &Cluster, line: &str) -> Result<String> {
    Exit::of(hub.kubectl(shlex::split(line).context("bad quotes")?)).await?.success()
}

/// Applies a fix's manifest, or else runs each of its commands.
async fn mend(hub: &Cluster, finding: &Finding) -> Result<()> {
    if let Some(manifest) = &finding.manifest {
        let cli = fleet::cli();
        let file = cli.folder().write("fix.yaml", manifest)?;
        let verb = if finding.fix.contains("kubectl replace") { "replace" } else { "apply" };
        return kubectl(hub, &format!("{verb} -f '{}'", file.display())).await.map(drop);
    }
    for command in finding.fix.split('`').skip(1).step_by(2) {
        // A stray copy is deleted on the other cluster, so its command must not name the hub.
        let is_for_hub = finding.check != "copies";
        ensure!(command.contains("--kubeconfig") == is_for_hub, "the wrong cluster: {command}");
        match command.split_once(' ').context("no command")? {
            ("kubectl", line) => kubectl(hub, line).await?,
            (_, line) => fleet::cli().run(&Vec::from_iter(line.split(' '))).await?.success()?,
        };
    }
    Ok(())
}

/// A token that says it ends at `end`, and that no server accepts.
fn token_until(end: Timestamp) -> String {
    let claims = BASE64_URL_SAFE_NO_PAD.encode(json!({"exp": end.as_second()}).to_string());
    format!("{MARKER}.{claims}.x")
}

#[tokio::test]
async fn each_fix_for_permissions_and_policies_makes_it_healthy_again() -> Result<()> {
    let _cleanup = ["dr-fix", "dr-twin"].map(Cleanup::of);
    let (hub, name) = (fleet::hub().await, "--name dr-fix");
    let instance = install(hub, "dr-fix", &[]).await?;
    finds(hub, name, &[]).await?;
    let text = instance.admin(&["doctor"]).await?.success()?;
    assert!(text.contains("dr-fix-a") && text.contains("Verdict: healthy"), "{text}");

    let account = "--serviceaccount dr-fix-system:dr-fix";
    let cases = [
        (
            "delete rolebinding -n dr-fix-a dr-fix:watched".to_owned(),
            ("missing", "rights", "in namespace dr-fix-a the operator may not"),
        ),
        ("delete clusterrole dr-fix:own".into(), ("missing", "rights", "dr-fix:own is missing")),
        (
            format!("create clusterrolebinding dr-fix-root --clusterrole cluster-admin {account}"),
            ("warning", "excess", "ClusterRoleBinding dr-fix-root gives"),
        ),
        (
            format!("create rolebinding -n dr-fix-b 'left over' --clusterrole dr-fix:watched {account}"),
            ("warning", "excess", "RoleBinding dr-fix-b/left over gives"),
        ),
        ("delete validatingadmissionpolicy dr-fix.tokens".into(), ("missing", "policies", "does not exist")),
        ("delete validatingadmissionpolicy dr-fix.secret-refs".into(), ("missing", "policies", "secret-refs does not exist")),
        ("delete validatingadmissionpolicybinding dr-fix.tokens".into(), ("missing", "policies", "is not bound")),
        (
            r#"patch validatingadmissionpolicy dr-fix.tokens --type merge -p '{"spec": {"failurePolicy": "Ignore"}}'"#.into(),
            ("missing", "policies", "dr-fix.tokens differs"),
        ),
        (
            r#"patch validatingadmissionpolicybinding dr-fix.tokens --type merge -p '{"spec": {"validationActions": ["Warn"]}}'"#.into(),
            ("missing", "policies", "not set to Deny"),
        ),
    ];
    for (change, expected) in cases {
        kubectl(hub, &change).await?;
        // That the next case has one finding shows that this one is gone.
        mend(hub, &finds(hub, name, &[expected]).await.context(change)?[0]).await?;
    }
    finds(hub, name, &[]).await?;

    let wider = format!("{name} --watch-namespaces dr-fix-a,dr-fix-b");
    let by_name = ("missing", "rights", "across the cluster");
    finds(hub, &wider, &[by_name, ("missing", "rights", "in namespace dr-fix-b")]).await?;
    let long = String::from_iter((0..200).map(|index| format!(",dr-fix-{index}")));
    let long = format!("{name} --watch-namespaces dr-fix-a{long}");
    finds(hub, &long, &[by_name, ("missing", "rights", "and 196 more")]).await?;
    assert_eq!(instance.admin(&["doctor", "--watch-namespaces=UP"]).await?.code, Some(2));

    // `install` refuses an overlap, and Git does not.
    let twin =
        ["manifests", "--name=dr-twin", "--namespace=dr-twin", "--watch-namespaces=dr-fix-a"];
    let twin = fleet::cli().run(&twin).await?.success()?;
    let own = twin
        .split("\n---\n")
        .filter(|document| !document.contains("kind: CustomResourceDefinition"));
    hub.apply(&Vec::from_iter(own).join("\n---\n")).await?;
    finds(hub, name, &[("missing", "overlap", "dr-twin also watches dr-fix-a")]).await.map(drop)
}

/// The instance ends up watching every namespace, so it cannot share a hub.
#[tokio::test]
async fn a_deployment_is_checked_as_it_runs() -> Result<()> {
    let (hub, name) = (&fleet::start_member("deployment").await?, "--name dr-pod");
    install(hub, "dr-pod", &["--image=lanyard:test"]).await?;
    let edit = "set env -n dr-pod-system deployment/dr-pod WATCH_NAMESPACE";
    // The hub has no nodes.
    let stopped = ("missing", "operator", "0 of 2 replicas ready");
    let beyond = ("missing", "rights", "goes beyond what was installed");

    kubectl(hub, &format!("{edit}=dr-pod-a,dr-pod-b")).await?;
    let by_name = ("missing", "rights", "across the cluster");
    mend(hub, &finds(hub, name, &[by_name, beyond, stopped]).await?[1]).await?;
    finds(hub, name, &[by_name, stopped]).await?;

    kubectl(hub, &format!("{edit}=")).await?;
    let (_, report) = doctor(hub, name).await?;
    let first = Finding::deserialize(&report["instances"][0]["findings"][0])?;
    assert!(first.message.starts_with("across the cluster"), "{first:?}");
    Ok(())
}

#[tokio::test]
async fn a_caller_is_told_what_their_permissions_do_not_show() -> Result<()> {
    let _cleanup = Cleanup::of("dr-blind");
    let hub = fleet::hub().await;
    install(hub, "dr-blind", &[]).await?;
    let caller = hub.user_kubeconfig("dr-auditor", &[])?;
    let anything = format!("--kubeconfig {}", caller.display());
    let flags = format!("{anything} --name dr-blind --namespace dr-blind-system");
    for flags in [&anything, &flags] {
        let (exit, report) = doctor(hub, flags).await?;
        assert_eq!((exit.code, &report["verdict"]), (Some(1), &json!("unknown")), "{report}");
    }

    // This caller may ask about the operator, but not act as it.
    hub.apply(
        "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: dr-auditor},
          rules: [{apiGroups: [''], resources: [serviceaccounts], verbs: [get]},
                  {apiGroups: [authorization.k8s.io], resources: [localsubjectaccessreviews], verbs: [create]}]}",
    )
    .await?;
    kubectl(hub, "create clusterrolebinding dr-auditor --clusterrole dr-auditor --user dr-auditor")
        .await?;
    hub.authorizer_synced().await?;
    finds(hub, &flags, &[]).await?;
    let (exit, report) = doctor(hub, &flags).await?;
    assert_eq!((exit.code, &report["verdict"]), (Some(1), &json!("incomplete")));
    assert!(report["unseen"].to_string().contains("you may not list secrets"), "{report}");

    kubectl(hub, "delete rolebinding -n dr-blind-a dr-blind:watched").await?;
    finds(hub, &flags, &[("missing", "rights", "in namespace dr-blind-a")]).await?;
    let events = hub.requests_by("dr-auditor")?.into_iter();
    for event in events.filter(|request| !["get", "list"].contains(&&*request.verb)) {
        assert!(event.uri.contains("/authorization.k8s.io/"), "it wrote: {}", event.uri);
    }
    Ok(())
}

#[tokio::test]
async fn credentials_and_copies_on_other_clusters_are_checked() -> Result<()> {
    let fixture = Fixture::shared("dr-far").await?;
    let (hub, name, own) = (fixture.hub, "--name dr-far", fixture.own());
    fixture.join_with(fleet::east().await, &["--token-lifetime=1h"]).await?;
    let operator = fixture.run().await?;
    fixture.deliver().await?;
    fixture.finish(operator).await?;
    finds(hub, name, &[]).await?;
    assert_eq!(doctor(hub, name).await?.1["verdict"], "healthy");

    own.delete::<DeliveryRecord>("dr-far-a.db").await?;
    let stray = ("warning", "copies", "Secret dr-far-a/db on cluster dr-far-fleet/east");
    mend(fleet::east().await, &finds(hub, name, &[stray]).await?[0]).await?;

    let credential = fixture.credential("east");
    let annotate = |key: &str, value: &str| json!({"metadata": {"annotations": {key: value}}});
    own.merge::<Secret>(&credential, annotate("lanyard.dev/renew-at", "2020-01-01T00:00:00Z"))
        .await?;
    let patch = async |path: &str, value: Value| {
        let patch = json!([{"op": "add", "path": path, "value": value}]);
        let target = "clusterprofile -n dr-far-fleet east --subresource status";
        kubectl(hub, &format!("patch {target} --type json -p '{patch}'")).await
    };
    let failure = json!({"type": "CredentialRenewed", "status": "False", "reason": "Forbidden",
        "message": "refused\u{1b}[2J", "lastTransitionTime": "2020-01-01T00:00:00Z"});
    patch("/status/conditions", json!([failure])).await?;
    let near = ("warning", "credentials", "expires at");
    let failing = ("warning", "credentials", "is not being renewed: refused");
    finds(hub, name, &[near, failing]).await?;
    let text = fixture.instance.admin(&["doctor"]).await?.success()?;
    assert!(text.contains(r"refused\u{1b}[2J"), "{text}");

    let closed = Port::reserve()?;
    let server = format!("https://{}", closed.address());
    patch("/status/accessProviders/0/cluster/server", json!(server)).await?;
    finds(hub, name, &[("missing", "credentials", "cannot be used"), failing]).await?;
    own.merge::<Secret>(&credential, annotate("lanyard.dev/server", &server)).await?;
    let (exit, report) = doctor(hub, name).await?;
    assert_eq!((exit.code, &report["verdict"]), (Some(1), &json!("incomplete")), "{report}");
    assert!(
        report["unseen"].to_string().contains("cluster dr-far-fleet/east: cannot reach"),
        "{report}"
    );
    let (exit, report) = doctor(hub, &format!("{name} --hub-only")).await?;
    assert_eq!((exit.code, &report["verdict"]), (Some(0), &json!("healthy")), "{report}");

    let token = json!({"stringData": {"token": token_until(Timestamp::UNIX_EPOCH)}});
    own.merge::<Secret>(&credential, token).await?;
    finds(hub, name, &[("missing", "credentials", "expired at 1970"), failing]).await.map(drop)
}

#[tokio::test]
async fn instances_are_found_and_their_crds_and_peerings_checked() -> Result<()> {
    let hub = &fleet::start_member("doctor").await?;
    let (exit, report) = doctor(hub, "").await?;
    assert_eq!((exit.code, &report["findings"][0]["check"]), (Some(1), &json!("instance")));

    let first = Instance::install(fleet::binary(), hub, "dr-all", &[]).await?;
    finds(hub, "", &[]).await?;
    let (_, report) = doctor(hub, "--name other").await?;
    assert!(report["findings"][0]["fix"].to_string().contains("--name=dr-all"), "{report}");

    let field = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/suspend";
    let patch = json!([{"op": "remove", "path": field}]);
    kubectl(hub, &format!("patch crd syncedsecrets.lanyard.dev --type json -p '{patch}'")).await?;
    kubectl(hub, "delete crd onepassworditems.onepassword.com").await?;
    kubectl(hub, "delete clusterrolebinding dr-all:watched").await?;
    let expected = [
        ("missing", "rights", "across the cluster"),
        ("missing", "crds", "drops the fields spec.suspend"),
        ("missing", "crds", "there is no CRD onepassworditems"),
    ];
    let found = finds(hub, "", &expected).await?;
    mend(hub, &found[0]).await?;
    mend(hub, &finds(hub, "", &expected[1..]).await?[1]).await?;
    finds(hub, "", &[]).await?;

    let peer = Instance::install(fleet::binary(), hub, "dr-peer", &["--modules=peering"]).await?;
    let id = json!({"data": {"CLUSTER_ID": "here"}});
    TestNamespace::new(hub, peer.namespace()).apply::<ConfigMap>(names::ID_CONFIG_MAP, id).await?;
    finds(hub, "--namespace dr-peer-system", &[]).await?;
    // A provider's profile is no cluster whose copies could not be seen.
    let provider = json!({"spec": {"clusterManager": {"name": names::PROFILE_MANAGER}}});
    TestNamespace::new(hub, first.namespace()).apply::<ClusterProfile>("there", provider).await?;
    let (_, report) = doctor(hub, "").await?;
    assert_eq!(report["instances"].as_array().map(Vec::len), Some(2));
    assert_eq!(report["verdict"], "healthy", "{report}");

    let labels = json!({names::TENANT_NAMESPACE: "true", names::PEER: "there"});
    let metadata = json!({"name": "tenant", "labels": labels});
    hub.apply(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}).to_string())
        .await?;
    let token = token_until(Timestamp::now() - SignedDuration::from_hours(1));
    let kubeconfig = json!({
        "apiVersion": "v1", "kind": "Config", "current-context": "it",
        "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
        "clusters": [{"name": "it", "cluster": {"server": hub.server()}}],
        "users": [{"name": "it", "user": {"token": token}}],
    });
    let metadata = json!({
        "labels": {names::PEER: "there", names::IDENTITY_TYPE: "ControlPlane"},
        "annotations": {names::REMOTE_NAMESPACE: "tenant"},
    });
    let secret =
        json!({"metadata": metadata, "stringData": {"kubeconfig": kubeconfig.to_string()}});
    TestNamespace::new(hub, "tenant").apply::<Secret>("credential", secret).await?;
    let expired = ("missing", "credentials", "the peering of here with there expired");
    finds(hub, "--name dr-peer", &[expired]).await?;

    peer.admin(&["uninstall"]).await?.success()?;
    first.admin(&["uninstall"]).await?.success()?;
    a_release_is_healthy_once_it_is_ready_and_leads(hub).await
}

/// `hub` runs no controllers, so a Deployment's status stays as it is set.
async fn a_release_is_healthy_once_it_is_ready_and_leads(hub: &Cluster) -> Result<()> {
    let chart = concat!(env!("CARGO_MANIFEST_DIR"), "/../../charts/lanyard");
    let flags = ["--namespace=dr-helm", "--create-namespace", "--set=image.repository=lanyard"];
    Exit::of(hub.helm(["install", "dr-helm", chart].iter().chain(&flags))).await?.success()?;
    let ready = json!({"status": {"replicas": 2, "readyReplicas": 2}});
    let target = "deployment -n dr-helm dr-helm --subresource status";
    kubectl(hub, &format!("patch {target} --type merge -p '{ready}'")).await?;
    finds(hub, "", &[("missing", "operator", "nobody renews Lease")]).await?;

    let now = format!("{:.6}", Timestamp::now());
    let spec = json!({"holderIdentity": "pod", "leaseDurationSeconds": 600, "renewTime": now});
    TestNamespace::new(hub, "dr-helm").apply::<Lease>("dr-helm", json!({"spec": spec})).await?;
    finds(hub, "", &[]).await?;

    kubectl(hub, "delete rolebinding -n dr-helm dr-helm:own").await?;
    let found = finds(hub, "", &[("missing", "rights", "in namespace dr-helm")]).await?;
    assert!(found[0].fix.contains("helm upgrade dr-helm") && found[0].manifest.is_none());
    Ok(())
}
