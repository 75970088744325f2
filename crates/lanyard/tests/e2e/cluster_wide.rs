//! A cluster whose account is bound in all namespaces.

use anyhow::{Result, ensure};
use k8s_openapi::api::core::v1::ServiceAccount;
use kube::ResourceExt;
use lanyard_api::lanyard::SyncedSecret;
use lanyard_sandbox::{Cluster, wait};
use serde_json::json;

use crate::fixture::{Fixture, all_clusters, message};
use crate::fleet::commands::kubectl;
use crate::fleet::{EVENTUALLY, create_namespaces};
use crate::test_namespace::TestNamespace;

#[tokio::test]
async fn one_watch_serves_every_team_until_the_binding_is_taken_away() -> Result<()> {
    let fixture = Fixture::shared("wide").await?;
    let cluster = Cluster::builder("wide").without_controllers().audit_log().start().await?;
    let (a, b) = (fixture.a.on(&cluster), fixture.b.on(&cluster));
    create_namespaces(&cluster, &[&a.namespace]).await?;
    let flags = ["--namespaces", &a.namespace, "--label=env=prod"];
    fixture.instance.add_cluster(&cluster, &flags).await?;
    let accounts = TestNamespace::new(&cluster, "lanyard-access").api::<ServiceAccount>();
    let account = accounts.list(&Default::default()).await?.items[0].name_any();
    let bind = format!(
        "create clusterrolebinding wide --clusterrole lanyard-delivery --serviceaccount lanyard-access:{account}"
    );
    kubectl(&cluster, &bind).await?;
    cluster.authorizer_synced().await?;
    let user = format!("system:serviceaccount:lanyard-access:{account}");
    let requests = |skipped: usize| -> Result<Vec<_>> {
        let all = cluster.requests_by(&user)?.into_iter();
        Ok(all.filter(|asked| asked.resource.as_deref() == Some("secrets")).skip(skipped).collect())
    };
    let by_the_command = requests(0)?.len();

    fixture.source(&fixture.b).await?;
    fixture.fleet.grant(&fixture.b, all_clusters()).await?;
    fixture.b.ask("db", json!({"clusters": fixture.prod()})).await?;
    let operator = fixture.run().await?;
    fixture.deliver().await?;
    let missing = fixture.b.synced("db", "ClustersNotCurrent", EVENTUALLY).await?;
    assert!(message(&missing).contains("wide-b does not exist there"), "{}", message(&missing));
    create_namespaces(&cluster, &[&b.namespace]).await?;
    fixture.b.synced("db", "Synced", EVENTUALLY).await?;

    let before_the_change = requests(0)?.len();
    fixture.rotate(2).await?;
    wait::until("one write for each copy, and no read", EVENTUALLY, async || {
        let verbs =
            Vec::from_iter(requests(before_the_change)?.into_iter().map(|asked| asked.verb));
        ensure!(verbs.iter().filter(|verb| *verb == "update").count() == 2, "{verbs:?}");
        assert!(!verbs.contains(&"get".to_owned()), "{verbs:?}");
        Ok(())
    })
    .await?;
    for ns in [&a, &b] {
        ns.still_has_password("db", 2).await?;
    }
    let asked = requests(by_the_command)?;
    assert!(asked.iter().all(|asked| asked.code != 403));
    let mut lists = asked.iter().filter(|asked| asked.verb == "list").peekable();
    assert!(lists.peek().is_some() && lists.all(|list| list.namespace.is_none()));

    // An open watch outlives its binding.
    kubectl(&cluster, "delete clusterrolebinding wide").await?;
    cluster.stop().await?;
    cluster.restart().await?;
    let is_refused = |synced: &SyncedSecret| message(synced).contains("--namespaces wide-b");
    fixture.b.sees("db", EVENTUALLY, is_refused).await?;
    fixture.rotate(3).await?;
    a.has_password("db", 3, EVENTUALLY).await?;
    fixture.a.synced("db", "Synced", EVENTUALLY).await?;
    b.still_has_password("db", 2).await?;
    fixture.finish(operator).await
}
