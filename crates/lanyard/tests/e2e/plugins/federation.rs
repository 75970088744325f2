//! A cluster that trusts the hub as an issuer, so that no credential is stored.

use anyhow::Result;
use k8s_openapi::api::core::v1::Secret;
use lanyard_access::enrolment::DELIVERY_ROLE;
use lanyard_api::condition::{self, Condition, ConditionStatus};
use lanyard_api::multicluster::{CONTROL_PLANE_HEALTHY, ClusterProfile};
use lanyard_sandbox::{Cluster, wait};
use serde_json::json;

use super::rig::{CredentialNamespace, Plugin, bind, endpoint};
use crate::fixture::Fixture;
use crate::fleet::{self, EVENTUALLY, create_namespaces};
use crate::test_namespace::TestNamespace;

const AUDIENCE: &str = "lanyard:trusting";

/// Starts a cluster with what `credential trust` prints, and does on the hub what that advises.
async fn start_trusting(hub: &Cluster, flags: &[&str]) -> Result<Cluster> {
    let cli = fleet::cli();
    let args = [&["credential", "trust", "--audience", AUDIENCE], flags].concat();
    let printed = cli.run_on(hub, &args).await?.success()?;
    let (role, group) = ("system:service-account-issuer-discovery", "system:unauthenticated");
    assert!(printed.contains(role) && printed.contains(group), "{printed}");
    // The sandbox's server reads `v1` too, but one before 1.34 would not start with it.
    assert!(printed.contains("apiVersion: apiserver.config.k8s.io/v1beta1\n"), "{printed}");
    let binding = json!({
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "ClusterRoleBinding",
        "metadata": {"name": "issuer-discovery"},
        "roleRef": {"kind": "ClusterRole", "name": role},
        "subjects": [{"kind": "Group", "name": group}],
    });
    hub.apply(&binding.to_string()).await?;
    let file = cli.folder().write("authentication.yaml", printed)?;
    let flag = format!("--authentication-config={}", file.display());
    Cluster::builder("trusting").without_controllers().api_server_flag(flag).start().await
}

fn health(profile: &ClusterProfile) -> Option<&Condition> {
    condition::find(&profile.status.as_ref()?.conditions, CONTROL_PLANE_HEALTHY)
}

#[tokio::test]
async fn kubectl_and_the_operator_reach_a_cluster_that_trusts_the_hub() -> Result<()> {
    let fixture = Fixture::shared("federated").await?;
    let (name, namespace) = (fixture.name(), fixture.instance.namespace());
    let account = format!("--service-account={namespace}/{name}");
    let trusting = start_trusting(fixture.hub, &[&account]).await?;
    let user = format!("hub:{}", fixture.instance.user());

    let admin = format!("--kubeconfig={}", fixture.hub.kubeconfig().display());
    let plugin = |namespace, account, audience| {
        let who = ["--namespace", namespace, "--service-account", account, "--audience", audience];
        let args = [&["token", &admin, "--server", trusting.server()], &who[..]].concat();
        Plugin::new(&trusting, &args, json!({"audience": "the profile's", "clusterName": "other"}))
    };
    let proper = plugin(namespace, name, AUDIENCE);
    assert_eq!(
        wait::until("the hub's keys", EVENTUALLY, async || proper.user().await).await?,
        user
    );
    let stranger = CredentialNamespace::new("federated-stranger").await?;
    for other in
        [plugin(namespace, name, "lanyard:other"), plugin(stranger.namespace(), "reader", AUDIENCE)]
    {
        let error = other.user().await.unwrap_err().to_string();
        assert!(error.contains("Unauthorized"), "{error}");
    }

    create_namespaces(&trusting, &[&fixture.a.namespace]).await?;
    let rule = json!({"apiGroups": [""], "resources": ["secrets"], "verbs": ["*"]});
    let role = json!({
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "ClusterRole",
        "metadata": {"name": DELIVERY_ROLE},
        "rules": [rule],
    });
    trusting.apply(&role.to_string()).await?;
    let there = fixture.a.on(&trusting);
    bind(&there, DELIVERY_ROLE, &user).await?;
    for (cluster, audience, env) in
        [("trusting", AUDIENCE, "prod"), ("unprefixed", "vault", "test")]
    {
        let metadata = json!({
            "labels": {"lanyard.dev/cluster": cluster, "env": env},
            "annotations": {"lanyard.dev/server": trusting.server(), "lanyard.dev/audience": audience},
        });
        let secret = json!({"metadata": metadata, "stringData": {"ca.crt": trusting.ca_pem()}});
        TestNamespace::new(fixture.hub, namespace).apply::<Secret>(cluster, secret).await?;
    }
    let operator = fixture.run().await?;
    let is_healthy = |profile: &_| {
        health(profile).is_some_and(|condition| condition.status == ConditionStatus::True)
    };
    fixture.fleet.sees("trusting", EVENTUALLY, is_healthy).await?;
    fixture.deliver().await?;
    there.still_has_password("db", 1).await?;
    let is_refused = |profile: &_| {
        let message = health(profile).and_then(|condition| condition.message.as_ref());
        !is_healthy(profile)
            && message.is_some_and(|message| message.contains("must start with lanyard:"))
    };
    fixture.fleet.sees("unprefixed", EVENTUALLY, is_refused).await?;
    fixture.finish(operator).await
}

#[tokio::test]
async fn every_account_of_the_hub_is_trusted_only_on_request() -> Result<()> {
    let (cli, hub) = (fleet::cli(), fleet::hub().await);
    let trust = async |flags: &[&str]| {
        cli.run_on(hub, &[&["credential", "trust", "--audience", AUDIENCE], flags].concat()).await
    };
    for flags in [&[][..], &["--any-account", "--service-account=fleet/deployer"]] {
        let exit = trust(flags).await?;
        assert_eq!((exit.code, exit.stdout.as_str()), (Some(2), ""), "{flags:?}");
        let named = ["--service-account", "--any-account"].map(|flag| exit.stderr.contains(flag));
        assert_eq!(named, [true; 2], "{}", exit.stderr);
    }
    let printed = trust(&["--any-account"]).await?.success()?;
    assert!(printed.contains("claimMappings") && !printed.contains("requiredValue"), "{printed}");
    Ok(())
}

#[tokio::test]
async fn no_token_is_made_for_the_hub_itself_or_for_an_unsafe_destination() -> Result<()> {
    let credentials = CredentialNamespace::new("token-refusals").await?;
    let hub = credentials.ns.cluster;
    let plugin = |audience, flags: &[&str]| {
        let args = [&["token", "--service-account=reader", "--audience", audience], flags].concat();
        credentials.plugin(&args, json!({}))
    };
    for audience in [hub.issuer(), "https://kubernetes.default.svc"] {
        plugin(audience, &[]).refuses(&["[lanyard-token]", "API server's default"]).await?;
        let args = ["credential", "trust", "--any-account", "--audience", audience];
        let trust = fleet::cli().run_on(hub, &args).await?;
        assert_eq!((trust.code, trust.stdout.as_str()), (Some(2), ""));
    }
    plugin(AUDIENCE, &[]).refuses(&["add --server"]).await?;
    plugin(AUDIENCE, &["--require-pin"]).refuses(&["add --server"]).await?;
    plugin(AUDIENCE, &["--server", hub.server()]).refuses(&["another server"]).await?;

    let mut plugin = plugin(AUDIENCE, &["--allow-unpinned"]);
    assert!(plugin.reply().await?["status"]["token"].is_string());
    plugin.endpoint["insecure-skip-tls-verify"] = true.into();
    plugin.refuses(&["insecure-skip-tls-verify"]).await?;
    plugin.endpoint = endpoint(credentials.east);
    plugin.endpoint["server"] = credentials.east.server().replace("https", "http").into();
    plugin.refuses(&["must be an https URL"]).await
}
