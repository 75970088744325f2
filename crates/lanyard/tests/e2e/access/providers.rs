//! The operator on other managers' profiles, with built-in providers and with plugins.

use anyhow::{Result, ensure};
use k8s_openapi::api::core::v1::Secret;
use lanyard_api::lanyard::SyncedSecret;
use lanyard_api::multicluster::ClusterProfile;
use lanyard_sandbox::wait;
use serde_json::{Value, json};

use super::{Script, profile, publish};
use crate::fixture::{Fixture, MARKER, all_clusters};
use crate::fleet::{self, EVENTUALLY};
use crate::limits::cap;

pub fn provider_file(script: &Script, providers: Value) -> Result<String> {
    let file = script.0.write("providers.json", json!({"providers": providers}).to_string())?;
    Ok(format!("--clusterprofile-provider-file={}", file.display()))
}

pub async fn fails_with(
    fixture: &Fixture<'_>,
    cluster: &str,
    reason: &str,
    words: &str,
) -> Result<()> {
    let named = |synced: &SyncedSecret| {
        let mut failing = synced
            .status
            .iter()
            .flat_map(|status| &status.clusters)
            .flat_map(|clusters| &clusters.failing);
        failing.any(|failure| {
            failure.name == cluster && failure.reason == reason && failure.message.contains(words)
        })
    };
    fixture.a.sees("db", EVENTUALLY, named).await.map(drop)
}

#[tokio::test]
async fn a_profile_gets_no_credential_that_is_not_pinned_to_its_server() -> Result<()> {
    let fixture = Fixture::shared("redirect").await?;
    let east = fixture.join(fleet::east().await).await?;
    let kubeconfig = std::fs::read_to_string(east.cluster.kubeconfig())?;
    let unpinned = json!({"stringData": {"token": MARKER, "value": kubeconfig}});
    fixture.own().apply::<Secret>("unpinned", unpinned.clone()).await?;
    fixture.a.apply::<Secret>("unpinned", unpinned).await?;

    let listener = std::net::TcpListener::bind("127.0.0.1:0")?;
    listener.set_nonblocking(true)?;
    let cases = [
        (
            "stolen",
            "secretreader",
            json!({"clusterName": fixture.credential("east")}),
            "PinMismatch",
        ),
        ("unpinned", "secretreader", json!({"clusterName": "unpinned"}), "PinMismatch"),
        (
            "kubeconfig",
            "kubeconfig-secretreader",
            json!({"name": "unpinned", "key": "value"}),
            "PinMismatch",
        ),
        (
            "tenants",
            "kubeconfig-secretreader",
            json!({"name": "unpinned", "key": "value", "namespace": fixture.a.namespace}),
            "RefNotPermitted",
        ),
        (
            "federated",
            "lanyard-token",
            json!({"clusterName": "unpinned", "audience": "lanyard:east"}),
            "PinMismatch",
        ),
    ];
    let mut published = Vec::new();
    for (name, provider, settings, _) in &cases {
        let mut profile = profile(east.cluster, provider, settings.clone());
        profile["status"]["accessProviders"][0]["cluster"]["server"] =
            format!("https://{}", listener.local_addr()?).into();
        published.push(publish(&fixture, name, profile).await?);
    }
    // The stock plugin demands no pin, so its name in a provider file must not make it run.
    let stock = Script::answering()?;
    let file = provider_file(&stock, json!([stock.provider("secretreader")]))?;
    let operator = fixture.instance.run(&[&file, "--health-interval=1s"]).await?;
    fixture.fleet.grant(&fixture.a, all_clusters()).await?;
    fixture.a.ask("db", json!({"clusters": fixture.prod()})).await?;

    east.has_password("db", 1, EVENTUALLY).await?;
    for ((name, .., reason), published) in cases.into_iter().zip(published) {
        fails_with(&fixture, name, reason, "").await?;
        let now = fixture.fleet.api::<ClusterProfile>().get(name).await?;
        assert_eq!(now.metadata, published.metadata, "another manager's profile is only read");
    }
    assert!(listener.accept().is_err(), "the other server was called");
    assert_eq!(stock.runs(), 0);
    fixture.finish(operator).await
}

#[tokio::test]
async fn a_plugin_gets_the_operators_identity_and_a_hung_one_costs_one_cluster() -> Result<()> {
    let fixture = Fixture::shared("plugged").await?;
    let (working, hung) =
        (Script::answering()?, Script::new("sleep 600 & echo $! >> helpers; wait")?);
    let mut namespaces = Vec::new();
    for (cluster, script, provider) in
        [(fleet::east().await, &working, "working"), (fleet::west().await, &hung, "hung")]
    {
        // `cluster add` is only the quickest way to an account with the right bindings.
        namespaces.push(fixture.join(cluster).await?);
        let credential = fixture.credential(cluster.name());
        script
            .answer(json!({"token": fixture.own().data(&credential).await?.unwrap()["token"]}))?;
        fixture.own().delete::<Secret>(&credential).await?;
        fixture.fleet.delete::<ClusterProfile>(cluster.name()).await?;
        publish(&fixture, cluster.name(), profile(cluster, provider, json!({"zone": "a"}))).await?;
    }
    // These two end either side of the deadline, while the hung one is waited for.
    let answer = working.path("answer");
    let [slow, late] = [25, 35]
        .map(|seconds| Script::new(&format!("sleep {seconds}; cat '{}'", answer.display())));
    let (slow, late) = (slow?, late?);
    for name in ["slow", "late"] {
        publish(&fixture, name, profile(namespaces[0].cluster, name, json!({}))).await?;
    }
    let providers = json!([
        working.provider("working"),
        hung.provider("hung"),
        slow.provider("slow"),
        late.provider("late")
    ]);
    let file = provider_file(&working, providers)?;
    let env = [
        ("KUBECONFIG", "/ambient"),
        ("OP_CONNECT_TOKEN", MARKER),
        ("OP_CONNECT_HOST", fixture.vault.address()),
        ("CLOUD_ROLE", "kept"),
    ];
    let operator = fixture.instance.spawn(&[&file], &env).await?;
    cap::operator(&operator, cap::SMALL)?;
    fixture.fleet.grant(&fixture.a, all_clusters()).await?;
    fixture.a.ask("db", json!({"clusters": fixture.prod()})).await?;

    for version in [1, 2] {
        fixture.rotate(version).await?;
        namespaces[0].has_password("db", version, EVENTUALLY).await?;
    }
    assert_eq!((working.runs(), hung.runs()), (1, 1));
    let environment = working.read("environment");
    let value = |name: &str| {
        environment.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix('='))
    };
    assert_eq!(["KUBECONFIG", "OP_CONNECT_TOKEN"].map(value), [None; 2]);
    let told = ["CLOUD_ROLE", "LANYARD_HUB_NAMESPACE", "LANYARD_REQUIRE_PIN"].map(value);
    assert_eq!(told, [Some("kept"), Some(fixture.instance.namespace()), Some("true")]);
    let request: Value = serde_json::from_str(value("KUBERNETES_EXEC_INFO").unwrap())?;
    assert_eq!(request["spec"]["cluster"]["config"], json!({"zone": "a"}));
    let whoami = [
        "auth",
        "whoami",
        "--output=jsonpath={.status.userInfo.username}",
        "--kubeconfig",
        value("LANYARD_HUB_KUBECONFIG").unwrap(),
    ];
    assert_eq!(
        lanyard_sandbox::Exit::of(fixture.hub.kubectl(whoami)).await?.success()?,
        fixture.instance.user()
    );

    fails_with(&fixture, "west", "PluginFailed", "limit of 30 s").await?;
    hung.rewrite("cat answer")?;
    fails_with(&fixture, "late", "PluginFailed", "limit of 30 s").await?;
    let helper = hung.read("helpers").lines().next().unwrap().to_owned();
    wait::until("the plugin's own child to be killed", EVENTUALLY, async || {
        let state = std::fs::read_to_string(format!("/proc/{helper}/stat")).unwrap_or_default();
        ensure!(state.is_empty() || state.contains(") Z "), "{state}");
        Ok(())
    })
    .await?;
    namespaces[1].has_password("db", 2, EVENTUALLY).await?;
    let all_but_the_late = |synced: &SyncedSecret| {
        let clusters = synced.status.as_ref().and_then(|status| status.clusters.as_ref());
        clusters.is_some_and(|clusters| {
            clusters.current == 3 && clusters.failing.iter().all(|failure| failure.name == "late")
        })
    };
    fixture.a.sees("db", EVENTUALLY, all_but_the_late).await?;
    fixture.finish(operator).await
}
