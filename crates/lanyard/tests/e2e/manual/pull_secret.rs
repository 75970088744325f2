//! The platform team's pull secret, from its file in `examples/`.

use anyhow::{Context, Result};
use k8s_openapi::api::core::v1::Secret;
use serde_json::{Value, json};

use super::example;
use crate::fixture::{Fixture, password};
use crate::fleet::{self, EVENTUALLY, create_namespaces};
use crate::test_namespace::TestNamespace;

const NAME: &str = "registry";

#[tokio::test]
async fn the_example_reaches_the_namespaces_that_have_its_label() -> Result<()> {
    let (hub, vault) = (fleet::hub().await, fleet::vault().await);
    let (fixture, edge) = tokio::try_join!(
        Fixture::new("man-pull", hub, vault, &["--platform-namespaces=man-pull-a"]),
        fleet::start_member("edge"),
    )?;
    let labelled = async |name: &str| {
        let metadata = json!({"name": name, "labels": {"registry": "true"}});
        let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata});
        edge.apply(&namespace.to_string()).await
    };
    create_namespaces(&edge, &["unlabelled"]).await?;
    labelled("early").await?;
    fixture.instance.add_cluster(&edge, &["--all-namespaces"]).await?;
    fixture.put(NAME, json!({"username": "puller", "password": password(1)})).await?;
    let operator = fixture.run().await?;

    let names = [("platform", &*fixture.a.namespace), ("fleet", &*fixture.fleet.namespace)];
    hub.apply(&example("examples/pull-secret.yaml", &names)).await?;
    TestNamespace::new(&edge, "early").sees(NAME, EVENTUALLY, |_: &Secret| true).await?;
    labelled("late").await?;
    let late = TestNamespace::new(&edge, "late");
    let copy = late.sees(NAME, EVENTUALLY, |_: &Secret| true).await?;

    assert_eq!(copy.type_.as_deref(), Some("kubernetes.io/dockerconfigjson"));
    let logins = copy.data.unwrap_or_default().remove(".dockerconfigjson").context("no logins")?;
    let logins: Value = serde_json::from_slice(&logins.0)?;
    assert_eq!(logins["auths"]["registry.example"]["password"], password(1));
    fixture.a.synced(NAME, "Synced", EVENTUALLY).await?;
    assert_eq!(TestNamespace::new(&edge, "unlabelled").data(NAME).await?, None);
    fixture.finish(operator).await
}
