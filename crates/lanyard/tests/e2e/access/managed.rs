//! The profiles that the operator manages: publishing, health and renewal.

use anyhow::Result;
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::api::rbac::v1::RoleBinding;
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use kube::api::{Patch, PatchParams};
use lanyard_api::condition::ConditionStatus;
use lanyard_api::multicluster::{CREDENTIAL_RENEWED, ClusterProfile};
use lanyard_sandbox::{Cluster, Exit};
use serde_json::json;

use super::{condition, health, profile, publish};
use crate::fixture::{Fixture, message, shows};
use crate::fleet::{self, EVENTUALLY, create_namespaces};
use crate::test_namespace::TestNamespace;

const RENEW_AT: &str = "lanyard.dev/renew-at";
const QUICK: &[&str] = &["--health-interval=1s", "--log-level=debug"];

fn hours_until_renewal(secret: &Secret) -> f64 {
    let at: Timestamp = secret.annotations()[RENEW_AT].parse().unwrap();
    (at.duration_since(Timestamp::now()).as_secs_f64() / 3600.0).round()
}

#[tokio::test]
async fn health_and_version_follow_the_cluster_and_a_token_renews_on_the_life_granted() -> Result<()>
{
    let fixture = Fixture::shared("renewal").await?;
    let capped = Cluster::builder("capped")
        .without_controllers()
        .api_server_flag("--service-account-max-token-expiration=6h");
    let capped = capped.start().await?;
    let (there, _) = (fixture.join(&capped).await?, fixture.join(fleet::east().await).await?);
    let (own, name) = (fixture.own(), fixture.credential("capped"));
    assert_eq!(hours_until_renewal(&own.secret(&fixture.credential("east")).await?), 24.0);
    let operator = fixture.instance.run(QUICK).await?;
    fixture.deliver().await?;
    assert_eq!(health(&fixture, "capped", "Healthy").await?.status, ConditionStatus::True);
    let version =
        fixture.fleet.api::<ClusterProfile>().get("capped").await?.status.unwrap().version.unwrap();
    assert_eq!(version.kubernetes, Some(capped.client()?.apiserver_version().await?.git_version));
    shows(
        &operator,
        "/metrics",
        r#"lanyard_credential_expiry_timestamp_seconds{cluster="renewal-fleet/capped"}"#,
    )
    .await?;

    let at: Timestamp = own.secret(&name).await?.annotations()[RENEW_AT].parse()?;
    let series = r#"lanyard_credential_renewal_timestamp_seconds{cluster="renewal-fleet/capped"}"#;
    shows(&operator, "/metrics", &format!("{series} {}", at.as_second())).await?;

    let due = json!({"metadata": {"annotations": {RENEW_AT: "2000-01-01T00:00:00Z"}}});
    let before = own.merge::<Secret>(&name, due.clone()).await?;
    let renewed = own.sees(&name, EVENTUALLY, |secret: &Secret| secret.data != before.data).await?;
    assert_eq!(hours_until_renewal(&renewed), 2.0);
    fixture.rotate(2).await?;
    there.has_password("db", 2, EVENTUALLY).await?;
    let log = operator.process.log();
    let connections = |cluster| {
        log.lines().filter(|line| line.contains("connecting") && line.contains(cluster)).count()
    };
    assert!(
        connections("fleet/capped") > 1 && connections("fleet/east") == 1,
        "only that cluster reconnects: {log}"
    );
    assert!(!log.contains("ClustersNotCurrent"), "{log}");

    let accounts = TestNamespace::new(&capped, "lanyard-access");
    let binding = accounts.api::<RoleBinding>().list(&Default::default()).await?.items.remove(0);
    accounts.delete::<RoleBinding>(&binding.name_any()).await?;
    let before = own.merge::<Secret>(&name, due.clone()).await?;
    assert_eq!(
        condition(&fixture, "capped", CREDENTIAL_RENEWED, "Forbidden").await?.status,
        ConditionStatus::False
    );
    assert_eq!(own.secret(&name).await?.data, before.data);
    shows(&operator, "/metrics", &format!("{series} 946684800")).await?;
    fixture.join(&capped).await?;
    condition(&fixture, "capped", CREDENTIAL_RENEWED, "OnSchedule").await?;

    // A cluster whose health cannot be seen still renews.
    let roles = ["system:discovery", "system:public-info-viewer"];
    let narrow = [
        "patch",
        "clusterrole",
        roles[0],
        roles[1],
        r#"--patch={"rules": [{"nonResourceURLs": ["/api"], "verbs": ["get"]}]}"#,
    ];
    Exit::of(capped.kubectl(narrow)).await?.success()?;
    assert_eq!(health(&fixture, "capped", "Forbidden").await?.status, ConditionStatus::Unknown);
    let before = own.merge::<Secret>(&name, due.clone()).await?;
    own.sees(&name, EVENTUALLY, |secret: &Secret| secret.data != before.data).await?;

    capped.stop().await?;
    own.merge::<Secret>(&name, due).await?;
    condition(&fixture, "capped", CREDENTIAL_RENEWED, "ClusterUnreachable").await?;
    assert_eq!(
        health(&fixture, "capped", "ClusterUnreachable").await?.status,
        ConditionStatus::False
    );
    capped.restart().await?;
    health(&fixture, "capped", "Healthy").await?;
    fixture.finish(operator).await
}

#[tokio::test]
async fn an_expired_or_refused_token_is_named_and_mended_by_adding_the_cluster_again() -> Result<()>
{
    let fixture = Fixture::shared("expired").await?;
    let east = fixture.join(fleet::east().await).await?;
    let operator = fixture.instance.run(QUICK).await?;
    fixture.deliver().await?;

    // No server issues a token for under ten minutes, so this one only says {"exp":946684800}.
    let expired = "e30.eyJleHAiOjk0NjY4NDgwMH0.c2ln";
    for (version, token, reason, hint) in [
        (2, expired, "CredentialExpired", "expired at 2000-01-01"),
        (3, "revoked", "CredentialRejected", "does not accept"),
    ] {
        fixture
            .own()
            .merge::<Secret>(&fixture.credential("east"), json!({"stringData": {"token": token}}))
            .await?;
        let unknown = health(&fixture, "east", reason).await?;
        assert_eq!(unknown.status, ConditionStatus::Unknown);
        let failing = fixture.a.synced("db", "ClustersNotCurrent", EVENTUALLY).await?;
        for told in [message(&failing), &unknown.message.unwrap()] {
            assert!(told.contains(hint) && told.contains("lanyard cluster add east"), "{told}");
        }
        fixture.rotate(version).await?;
        fixture.join(east.cluster).await?;
        east.has_password("db", version, EVENTUALLY).await?;
        health(&fixture, "east", "Healthy").await?;
        fixture.a.synced("db", "Synced", EVENTUALLY).await?;
    }
    fixture.finish(operator).await
}

#[tokio::test]
async fn a_labelled_secret_is_enough_and_its_profile_is_kept_true() -> Result<()> {
    let fixture = Fixture::shared("from-git").await?;
    let (east, west) = (fleet::east().await, fleet::west().await);
    create_namespaces(east, &[&fixture.a.namespace]).await?;
    let labels = |name| json!({"lanyard.dev/cluster": name, "env": "prod"});
    let kubeconfig =
        std::fs::read_to_string(east.user_kubeconfig("from-git", &["system:masters"])?)?;
    let with_kubeconfig =
        json!({"metadata": {"labels": labels("east")}, "stringData": {"kubeconfig": kubeconfig}});
    fixture.own().apply::<Secret>("any-name", with_kubeconfig).await?;
    let unpinned = json!({"metadata": {"labels": labels("west")}, "data": {"ca.crt": ByteString(west.ca_pem().into())}});
    fixture.own().apply::<Secret>("unpinned", unpinned).await?;
    let operator = fixture.instance.run(QUICK).await?;

    health(&fixture, "east", "Healthy").await?;
    fixture.deliver().await?;
    fixture.a.on(east).still_has_password("db", 1).await?;
    shows(
        &operator,
        "/metrics",
        r#"kind="ClusterProfile",namespace="from-git-fleet",name="west",reason="PinMismatch""#,
    )
    .await?;

    fixture
        .own()
        .apply::<Secret>("misnamed", json!({"metadata": {"labels": labels("Prod_1")}}))
        .await?;
    shows(&operator, "/metrics", r#"name="Prod_1",reason="InvalidSpec""#).await?;
    let listed = fixture.instance.admin(&["cluster", "list"]).await?.success()?;
    assert!(
        listed.contains("it is not pinned") && listed.contains("cannot name a profile"),
        "{listed}"
    );

    // With no digest, the Secret's own CA is the pin.
    let pin = json!({"annotations": {"lanyard.dev/server": west.server()}});
    let data = json!({"ca.crt": east.ca_pem(), "token": "any"});
    fixture.own().apply::<Secret>("own-ca", json!({"metadata": pin, "stringData": data})).await?;
    publish(&fixture, "other-ca", profile(west, "secretreader", json!({"clusterName": "own-ca"})))
        .await?;
    let listed = fixture.instance.admin(&["cluster", "list"]).await?.success()?;
    assert!(listed.contains("another certificate authority than the key ca.crt"), "{listed}");

    let profiles = fixture.fleet.api::<ClusterProfile>();
    let published = profiles.get("east").await?.status.unwrap().access_providers;
    let as_published = |profile: &ClusterProfile| {
        profile.status.as_ref().is_some_and(|status| status.access_providers == published)
    };
    profiles
        .patch_status(
            "east",
            &PatchParams::default(),
            &Patch::Merge(json!({"status": {"accessProviders": []}})),
        )
        .await?;
    fixture.fleet.sees("east", EVENTUALLY, as_published).await?;
    fixture.fleet.delete::<ClusterProfile>("east").await?;
    assert_eq!(fixture.fleet.sees("east", EVENTUALLY, as_published).await?.labels()["env"], "prod");
    fixture.a.on(east).still_has_password("db", 1).await?;
    fixture.finish(operator).await
}

#[tokio::test]
async fn the_main_job_runs_under_upstreams_crds_and_under_the_newer_profile_version_alone()
-> Result<()> {
    let crds = [
        "crds/multicluster.x-k8s.io_clusterprofiles.yaml",
        "crds/gateway.networking.k8s.io_referencegrants.yaml",
    ];
    let Some(crds) = crds.into_iter().map(fleet::upstream).collect::<Option<Vec<_>>>() else {
        return Ok(());
    };
    let hub = fleet::start_member("upstream").await?;
    for crd in &crds {
        hub.apply(crd).await?;
    }
    let fixture = Fixture::new("upstream-fleet", &hub, fleet::vault().await, &[]).await?;
    let east = fixture.join(fleet::east().await).await?;
    let operator = fixture.run().await?;
    fixture.deliver().await?;
    health(&fixture, "east", "Healthy").await?;
    operator.process.kill()?;

    let mut crd: serde_json::Value = serde_saphyr::from_str(&crds[0])?;
    let mut newer = crd["spec"]["versions"][0].clone();
    (newer["name"], newer["storage"], crd["spec"]["versions"][0]["served"]) =
        ("v1alpha2".into(), false.into(), false.into());
    crd["spec"]["versions"].as_array_mut().unwrap().push(newer);
    hub.apply(&crd.to_string()).await?;
    lanyard_sandbox::wait::until("v1alpha1 to go", EVENTUALLY, async || {
        anyhow::ensure!(
            fixture.fleet.api::<ClusterProfile>().list(&Default::default()).await.is_err()
        );
        Ok(())
    })
    .await?;
    fixture.rotate(2).await?;
    let _operator = fixture.run().await?;
    east.has_password("db", 2, EVENTUALLY).await
}
