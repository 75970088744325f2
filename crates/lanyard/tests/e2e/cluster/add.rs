//! `lanyard cluster add`.

use anyhow::{Result, ensure};
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{ConfigMap, Namespace, Secret, ServiceAccount};
use k8s_openapi::api::rbac::v1::RoleBinding;
use kube::{Api, ResourceExt};
use lanyard_access::{Route, credential};
use lanyard_runtime::{ApiError, Fault, Key, Kind, Kube};
use lanyard_sandbox::{Port, wait};
use secrecy::ExposeSecret;
use serde_json::json;

use super::{Setup, admin, edited};
use crate::admission::{check_only_restarts, denied, dry_run};
use crate::fleet::commands::assert_refused;
use crate::fleet::{self, EVENTUALLY};

async fn may_list<K: Kind>(kube: &Kube, namespace: Option<&str>) -> Result<bool> {
    match kube.list::<K>(namespace, "").await {
        Err(ApiError { fault: Fault::Forbidden(_), .. }) => Ok(false),
        other => Ok(other.map(|_| true)?),
    }
}

async fn wait_for_reach(kube: &Kube, teams: &[String; 3], expected: [bool; 3]) -> Result<()> {
    wait::until("the bindings to take effect", EVENTUALLY, async || {
        for (team, expected) in teams.iter().zip(expected) {
            ensure!(may_list::<Secret>(kube, Some(team)).await? == expected, "{team}");
        }
        Ok(())
    })
    .await
}

#[tokio::test]
async fn the_token_manages_secrets_in_the_listed_namespaces_and_nothing_else() -> Result<()> {
    let east = fleet::east().await;
    let setup = Setup::new("cl-rights", east).await?;
    let [a, b, c] = &setup.teams;
    let output = setup.add(east, &format!("--namespaces {a},{b}")).await?;
    assert!(output.contains("lasts 30d") && output.ends_with("name: cl-rights.hub\n"), "{output}");
    let kube = setup.connect("east").await?;

    let secret =
        |namespace| Secret { metadata: Key::new(namespace, "db").metadata(), ..Default::default() };
    let mut minting =
        Secret { type_: Some("kubernetes.io/service-account-token".into()), ..secret(a) };
    minting.annotations_mut().insert("kubernetes.io/service-account.name".into(), "default".into());
    let secrets = Api::namespaced(setup.config("east").await?.try_into()?, a);
    denied("mints a credential", async || secrets.create(&dry_run(), &minting).await).await?;
    let refusal = kube.create(&minting).await.unwrap_err().to_string();
    assert!(refusal.contains("mints a credential"), "{refusal}");

    for team in [a, b] {
        let created = kube.create(&secret(team)).await?;
        kube.delete(&kube.replace(&created).await?).await?;
    }
    assert!(matches!(kube.create(&secret(c)).await.unwrap_err().fault, Fault::Forbidden(_)));
    for namespace in [None, Some(c.as_str()), Some("lanyard-access"), Some("kube-system")] {
        assert!(!may_list::<Secret>(&kube, namespace).await?, "{namespace:?}");
    }
    assert!(!may_list::<Namespace>(&kube, None).await?);
    assert!(!may_list::<ConfigMap>(&kube, Some(a)).await?);
    assert!(!may_list::<Deployment>(&kube, Some(a)).await?);
    assert!(!may_list::<RoleBinding>(&kube, Some(a)).await?);
    let metadata = Key::new("lanyard-access", "another.hub").metadata();
    let refusal = kube.delete(&ServiceAccount { metadata, ..Default::default() }).await;
    assert!(matches!(refusal.unwrap_err().fault, Fault::Forbidden(_)));
    Ok(())
}

#[tokio::test]
async fn a_rerun_renews_and_narrows_and_spares_what_others_made() -> Result<()> {
    let east = fleet::east().await;
    let setup = Setup::new("cl-rerun", east).await?;
    let neighbour = Setup::new("cl-neighbour", east).await?;
    let [a, b, c] = &setup.teams;
    neighbour.add(east, &format!("--namespaces {b}")).await?;
    let flags = format!("--namespaces {a},{b} --label env=prod --label zone=1");
    setup.add(east, &flags).await?;
    setup.bind_from_git(east, c).await?;
    let (first, [before, _]) = (setup.credential("east").await?, setup.versions(east).await?);

    // As after a kill between the credential and the profile.
    admin(setup.hub).delete(&setup.profile("east").await?).await?;
    setup.add(east, &flags).await?;
    assert_eq!(setup.versions(east).await?[0], before);
    let renewed = credential::token(&setup.credential("east").await?)?;
    assert!(renewed.expose_secret() != credential::token(&first)?.expose_secret());
    wait_for_reach(&setup.connect("east").await?, &setup.teams, [true, true, true]).await?;

    let output = setup
        .add(east, &format!("--remove-namespaces {b} --label env=test --remove-label zone"))
        .await?;
    assert!(output.contains(&format!("- namespace {b}: was bound")), "{output}");
    wait_for_reach(&setup.connect("east").await?, &setup.teams, [true, false, true]).await?;
    let labels = json!({"env": "test", "x-k8s.io/cluster-manager": "lanyard"});
    assert_eq!(json!(setup.profile("east").await?.labels()), labels);
    assert!(may_list::<Secret>(&neighbour.connect("east").await?, Some(b)).await?);
    Ok(())
}

#[tokio::test]
async fn restarts_are_allowed_until_they_are_turned_off() -> Result<()> {
    let east = fleet::east().await;
    let setup = Setup::new("cl-restart", east).await?;
    let [a, b, _] = &setup.teams;
    let output = setup.add(east, &format!("--namespaces {a} --allow-restarts")).await?;
    assert!(output.contains("lanyard-delivery and lanyard-restarts"), "{output}");
    let stored = setup.credential("east").await?;
    assert_eq!(stored.annotations()["lanyard.dev/allow-restarts"], "true");
    assert_eq!(setup.list().await?[0]["allowRestarts"], true);
    let table = setup.run("list", None).await?.success()?;
    assert!(table.contains("RESTARTS") && table.contains(" yes "), "{table}");

    let kube = setup.connect("east").await?;
    assert!(kube.get::<Namespace>(&Key::cluster_scoped(a)).await?.is_some());
    assert!(!may_list::<Deployment>(&kube, Some(b)).await?);
    check_only_restarts(east, setup.config("east").await?.try_into()?, a).await?;

    let output = setup.add(east, "--allow-restarts=false").await?;
    assert!(output.contains("not allowed") && !output.contains("- namespace"), "{output}");
    let stored = setup.credential("east").await?;
    assert!(!stored.annotations().contains_key("lanyard.dev/allow-restarts"));
    assert_eq!(setup.list().await?[0]["allowRestarts"], false);
    wait::until("the permission to end", EVENTUALLY, async || {
        ensure!(!may_list::<Deployment>(&kube, Some(a)).await?, "it remains");
        Ok(())
    })
    .await?;
    assert!(may_list::<Secret>(&kube, Some(a)).await?);

    // A binding from Git may remain, so the policy does.
    let policy = "ValidatingAdmissionPolicyBinding /lanyard-restarts.cl-restart.hub";
    assert!(setup.versions(east).await?[0].contains_key(policy));
    Ok(())
}

#[tokio::test]
async fn a_refusal_changes_nothing() -> Result<()> {
    let (east, west) = tokio::join!(fleet::east(), fleet::west());
    let setup = Setup::new("cl-refuse", east).await?;
    let Setup { fleet, lab, teams: [a, b, _], .. } = &setup;
    fleet::create_namespaces(west, &[a]).await?;
    setup.add(west, &format!("--namespaces {a}")).await?;
    let foreign = format!(
        "
{{apiVersion: multicluster.x-k8s.io/v1alpha1, kind: ClusterProfile,
  metadata: {{name: managed, namespace: {fleet}}}, spec: {{clusterManager: {{name: ocm}}}}}}
---
{{apiVersion: multicluster.x-k8s.io/v1alpha1, kind: ClusterProfile,
  metadata: {{name: theirs, namespace: {fleet}, annotations: {{lanyard.dev/added-by: x/y}}}},
  spec: {{clusterManager: {{name: lanyard}}}}}}
---
{{apiVersion: v1, kind: Secret, metadata: {{name: cluster.{fleet}.taken, namespace: cl-refuse-system}}}}"
    );
    setup.hub.apply(&foreign).await?;
    let binding = format!(
        "{{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, roleRef: {{kind: Role, name: x}},
          metadata: {{name: lanyard-delivery.cl-refuse.hub, namespace: {b}}}}}"
    );
    east.apply(&binding).await?;
    let cli = fleet::cli();
    let plain = edited(east, |entry| entry.server = Some(east.server().replace("https", "http")))?;
    let unchecked = edited(east, |entry| entry.insecure_skip_tls_verify = Some(true))?;
    let (plain, unchecked) = (cli.folder().write("a", plain)?, cli.folder().write("b", unchecked)?);
    let before = (setup.versions(east).await?, setup.versions(west).await?);

    let (to_east, to_west) = (east.kubeconfig(), west.kubeconfig());
    let usual = format!("--inventory {fleet} --namespaces {a}");
    let cases = [
        (format!("add East {usual}"), to_east, 2, "lower-case"),
        (format!("add east {usual},../b"), to_east, 2, "lower-case"),
        (format!("add east {usual} --label env"), to_east, 2, "key=value"),
        (format!("add east {usual} --label a=1 --label a=2"), to_east, 2, "twice"),
        (format!("add east {usual} --remove-namespaces {a}"), to_east, 2, "in both"),
        (format!("add east {usual} --label a=1 --remove-label a"), to_east, 2, "in both"),
        (format!("add east {usual} --remove-label a=1"), to_east, 2, "key alone"),
        (format!("add east --inventory {fleet}"), to_east, 2, "--namespaces is required"),
        (format!("add east {usual} --token-lifetime 5m"), to_east, 2, "10m"),
        (format!("add east {usual} --server east.example"), to_east, 2, "https"),
        (format!("add east --namespaces {a}"), to_east, 2, "choose one with --inventory"),
        (format!("add east --namespaces {a} --inventory x"), to_east, 2, "--inventory-namespaces"),
        (format!("add east {usual},cl-refuse-z"), to_east, 1, "no namespace cl-refuse-z"),
        (format!("add east {usual},{b}"), to_east, 1, "RoleBinding"),
        (format!("add east {usual}"), &plain, 1, "https"),
        (format!("add east {usual}"), &unchecked, 1, "insecure-skip-tls-verify"),
        (format!("add managed {usual}"), to_east, 1, "cluster manager ocm"),
        (format!("add theirs {usual}"), to_east, 1, "instance x/y"),
        (format!("add taken {usual}"), to_east, 1, "delete that Secret"),
        (format!("add west {usual}"), to_east, 1, "is another cluster"),
        (format!("add twin {usual}"), to_west, 1, "was added as"),
        (format!("add west --namespaces {a} --inventory {lab}"), to_west, 1, "was added as"),
        (format!("remove managed --inventory {fleet} --force"), to_east, 1, "cluster manager ocm"),
        (format!("remove east --inventory {fleet}"), to_west, 1, "is for the cluster"),
        ("remove west".to_owned(), to_east, 1, "is not for the cluster"),
    ];
    for (line, remote, code, why) in cases {
        assert_refused(&setup.run(&line, Some(remote)).await?, code, why);
    }
    let line = format!("add east {usual},cl-refuse-z --create-namespaces --dry-run");
    let plan = setup.run(&line, Some(to_east)).await?.success()?;
    assert!(plan.starts_with("Would add") && plan.contains("+ Namespace cl-refuse-z"), "{plan}");
    let absent = cli.run_on(setup.hub, &["cluster", "list", "--name=cl-absent"]).await?;
    assert_refused(&absent, 1, "is not installed");
    assert_eq!((setup.versions(east).await?, setup.versions(west).await?), before);
    Ok(())
}

#[tokio::test]
async fn the_published_endpoint_needs_nothing_from_this_machine() -> Result<()> {
    let east = fleet::east().await;
    let setup = Setup::new("cl-endpoint", east).await?;
    let cli = fleet::cli();
    cli.folder()
        .write("ca.pem", format!("{}{}", east.ca_pem(), east.service_account_public_key_pem()))?;
    let kubeconfig = edited(east, |entry| {
        entry.certificate_authority_data = None;
        entry.certificate_authority = Some("ca.pem".into());
        entry.tls_server_name = Some("localhost".into());
    })?;
    let kubeconfig = cli.folder().write("kubeconfig", kubeconfig)?;
    let closed = Port::reserve()?;
    let server = format!("https://{}", closed.address());

    let (fleet, a) = (&setup.fleet, &setup.teams[0]);
    let line = format!("add east --inventory {fleet} --namespaces {a} --server {server}");
    let exit = setup.run(&line, Some(&kubeconfig)).await?;
    assert!(exit.code == Some(0) && exit.stderr.contains("operator can reach"), "{exit:?}");
    let endpoint = Route::of(&setup.profile("east").await?)?.endpoint;
    assert_eq!(endpoint.server, server);
    assert_eq!(endpoint.tls_server_name.as_deref(), Some("localhost"));
    assert_eq!(endpoint.certificate_authority_data.unwrap().0, east.ca_pem().as_bytes());
    Ok(())
}
