//! `lanyard cluster add --all-namespaces`, from the first run to the cluster's removal.

use anyhow::{Context, Result};
use k8s_openapi::api::core::v1::{Namespace, Secret};
use kube::config::Kubeconfig;
use kube::{Api, Client, ResourceExt};
use lanyard_authority::admission::MINTING_TYPES;
use lanyard_sandbox::Cluster;
use serde_json::{Value, from_value, json};

use super::follow;
use crate::admission::{denied, dry_run};
use crate::fixture::{Fixture, all_clusters};
use crate::fleet::commands::{assert_refused, kubectl};
use crate::fleet::{self, EVENTUALLY, create_namespaces};

/// The ClusterRoles that `cluster add` has bound in all namespaces.
async fn bound_everywhere(cluster: &Cluster) -> Result<String> {
    let roles = "-o jsonpath={.items[*].roleRef.name}";
    kubectl(cluster, &format!("get clusterrolebindings -l lanyard.dev/enrolment {roles}")).await
}

async fn row(fixture: &Fixture<'_>) -> Result<Value> {
    let list = fixture.instance.admin(&["cluster", "list", "-o", "json"]).await?.success()?;
    Ok(serde_json::from_str::<Value>(&list)?[0].take())
}

/// Checks that `account` can write Secrets anywhere but beside itself, and none that mints a token.
async fn check_limits(account: &Client) -> Result<()> {
    let create = async |namespace: &str, type_: &str| {
        let annotations = json!({"kubernetes.io/service-account.name": "default"});
        let secret =
            json!({"metadata": {"name": "new", "annotations": annotations}, "type": type_});
        let secrets = Api::<Secret>::namespaced(account.clone(), namespace);
        secrets.create(&dry_run(), &from_value(secret).unwrap()).await
    };
    for namespace in ["kube-system", "default", "lanyard-access"] {
        for type_ in MINTING_TYPES {
            denied("mints a credential", async || create(namespace, type_).await).await?;
        }
    }
    denied("beside its accounts", async || create("lanyard-access", "Opaque").await).await?;
    create("default", "Opaque").await?;
    Api::<Namespace>::all(account.clone()).list(&Default::default()).await?;
    Ok(())
}

#[tokio::test]
async fn a_team_needs_nothing_on_the_cluster_until_the_flag_is_turned_off() -> Result<()> {
    let (fixture, cluster) = (Fixture::shared("cl-all").await?, fleet::start_member("all").await?);
    let (a, b) = (fixture.a.on(&cluster), fixture.b.on(&cluster));
    let add = async |flags: &[&str]| fixture.instance.add_cluster(&cluster, flags).await;
    let flags = ["--all-namespaces", "--allow-adoption", "--label=env=prod"];

    let plan = add(&[&flags[..], &["--dry-run"]].concat()).await?;
    assert_eq!(bound_everywhere(&cluster).await?, "");
    for output in [plan, add(&flags).await?] {
        for told in ["every Secret on this cluster", "+ ClusterRoleBinding lanyard-delivery."] {
            assert!(output.contains(told), "{output}");
        }
    }
    assert!(add(&[]).await?.contains("No setting changes"));
    assert_eq!(bound_everywhere(&cluster).await?, "lanyard-delivery lanyard-namespaces");
    let listed = row(&fixture).await?;
    assert_eq!(
        json!([listed["allNamespaces"], listed["allowAdoption"], listed["status"]]),
        json!([true, true, "OK"])
    );
    let credential = fixture.own().secret(&fixture.credential("all")).await?;
    let account = &credential.annotations()["lanyard.dev/account"];
    let kubeconfig = cluster.service_account_kubeconfig("lanyard-access", account).await?;
    check_limits(&Client::try_from(Kubeconfig::read_from(kubeconfig)?)?).await?;

    kubectl(&cluster, &format!("delete clusterrolebinding lanyard-namespaces.{account}")).await?;
    cluster.authorizer_synced().await?;
    let broken = row(&fixture).await?;
    assert_eq!(broken["status"], "Forbidden");
    follow(broken["message"].as_str().context("no message")?, fixture.hub, &cluster).await?;

    // The namespaces come later, and one copy goes to another team's.
    create_namespaces(&cluster, &[&a.namespace, &b.namespace]).await?;
    let operator = fixture.run().await?;
    fixture.deliver().await?;
    fixture.fleet.grant(&fixture.b, all_clusters()).await?;
    fixture.b.grant(&fixture.a, json!({"group": "", "kind": "Secret"})).await?;
    let spec = json!({"clusters": fixture.prod(), "namespaces": {"names": [b.namespace]}});
    fixture.a.ask("shared", spec).await?;
    fixture.a.synced("shared", "Synced", EVENTUALLY).await?;
    a.still_has_password("db", 1).await?;
    b.still_has_password("shared", 1).await?;

    let plan = add(&["--all-namespaces=false", "--namespaces", &a.namespace, "--dry-run"]).await?;
    for told in [
        "- all namespaces: was bound",
        "SyncedSecret cl-all-a/shared: its copies in cl-all-b stay",
        "- ClusterRoleBinding lanyard-delivery.",
    ] {
        assert!(plan.contains(told) && !plan.contains("cl-all-a/db"), "{plan}");
    }
    add(&["--allow-restarts", "--allow-adoption=false"]).await?;
    assert_eq!(
        bound_everywhere(&cluster).await?,
        "lanyard-argo-restarts lanyard-delivery lanyard-namespaces lanyard-restarts"
    );
    assert_eq!(row(&fixture).await?["allowAdoption"], false);
    add(&["--all-namespaces=false"]).await?;
    assert_eq!(bound_everywhere(&cluster).await?, "");
    cluster.authorizer_synced().await?;
    let purge = ["cluster", "remove", "all", "--purge"];
    assert_refused(&fixture.instance.admin(&purge).await?, 1, "cl-all-b/shared");
    b.still_has_password("shared", 1).await?;

    add(&["--all-namespaces"]).await?;
    let removed = fixture.instance.admin(&purge).await?.success()?;
    assert!(removed.contains("Deleted the copy cl-all-b/shared"), "{removed}");
    assert_eq!([a.data("db").await?, b.data("shared").await?], [None, None]);
    fixture.b.still_has_password("shared", 1).await?;
    follow(&removed, fixture.hub, &cluster).await?;
    assert_eq!(bound_everywhere(&cluster).await?, "");
    fixture.finish(operator).await
}
