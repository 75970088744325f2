//! The table of watch lists and RBAC scopes, from the command line and from the chart.

use anyhow::Result;
use lanyard_sandbox::Cluster;

use super::{assert_permissions, assert_refused, documents, helm, installed, kubectl, lanyard};
use crate::fleet::{create_namespaces, start_member};

/// `--rbac-scope`, whether there is a watch list, and whether the binding is then cluster-wide.
const CELLS: [(&str, bool, bool); 5] = [
    ("auto", false, true),
    ("auto", true, false),
    ("cluster", false, true),
    ("cluster", true, true),
    ("namespaces", true, false),
];

async fn assert_cell(hub: &Cluster, name: &str, cluster_wide: bool) -> Result<()> {
    let own = format!("update leases/{name} -n {name}-system");
    let renew = format!("update secrets -n {name}-system");
    let permissions = [
        ("update secrets -n cell-a", true),
        ("update secrets -n cell-b", true),
        ("list clusterprofiles -n cell-fleet", true),
        (&own, true),
        ("create serviceaccounts/lanyard-delegate --subresource token -n cell-a", true),
        ("create serviceaccounts/default --subresource token -n cell-a", false),
        ("create clusterprofiles -n cell-fleet", true),
        ("delete clusterprofiles -n cell-fleet", false),
        ("create clusterprofiles -n cell-a", false),
        (&renew, true),
        ("update secrets -n cell-fleet", cluster_wide),
        ("get secrets -n cell-other", cluster_wide),
        ("list secrets --all-namespaces", cluster_wide),
        ("list namespaces --all-namespaces", false),
    ];
    assert_permissions(hub, name, &permissions).await?;
    let user = format!("system:serviceaccount:{name}-system:{name}");
    kubectl(hub, &format!("get --raw /api/v1/namespaces/kube-system --as {user}")).await?;
    let binding = format!("clusterrolebinding.rbac.authorization.k8s.io/{name}:watched");
    assert_eq!(installed(hub, name).await?.contains(&binding), cluster_wide, "{name}");

    // A listed namespace that is gone has no RoleBinding, and must not read as forbidden.
    let read = async |namespace| {
        let line = format!("get --raw /api/v1/namespaces/{namespace} --as {user}");
        kubectl(hub, &line).await.err().map(|error| error.to_string()).unwrap_or_default()
    };
    assert!(read("cell-gone").await.contains("NotFound"), "{name}");
    assert_eq!(read("cell-other").await.contains("Forbidden"), !cluster_wide, "{name}");
    Ok(())
}

/// The cells overlap, so they take turns on a hub of their own.
#[tokio::test]
async fn each_cell_from_the_command_line_and_from_the_chart() -> Result<()> {
    let hub = &start_member("cells").await?;
    create_namespaces(hub, &["cell-a", "cell-b", "cell-fleet", "cell-other"]).await?;
    from_the_command_line(hub).await?;
    from_the_chart(hub).await
}

async fn from_the_command_line(hub: &Cluster) -> Result<()> {
    for (scope, listed, cluster_wide) in CELLS {
        let name = format!("cli-{scope}-{listed}");
        let list = if listed { "--watch-namespaces cell-a,cell-b,cell-gone" } else { "" };
        let flags = format!("--rbac-scope {scope} --inventory-namespaces cell-fleet {list}");
        let exit = lanyard(hub, "install", &name, &flags).await?;
        assert_eq!(exit.stderr.contains("bound by RoleBindings"), !cluster_wide, "{exit:?}");
        exit.success()?;
        assert_cell(hub, &name, cluster_wide).await?;
        lanyard(hub, "uninstall", &name, "").await?.success()?;
    }
    let sixth = lanyard(hub, "install", "cli-sixth", "--rbac-scope namespaces").await?;
    assert_refused(&sixth, 2, "--rbac-scope=namespaces needs --watch-namespaces");
    Ok(())
}

async fn from_the_chart(hub: &Cluster) -> Result<()> {
    for (scope, listed, cluster_wide) in CELLS {
        let name = format!("chart-{scope}-{listed}");
        let list = if listed { "--set watchNamespaces={cell-a,cell-b,cell-gone}" } else { "" };
        let flags = format!("--set rbac.scope={scope},inventoryNamespaces={{cell-fleet}} {list}");
        let mut objects = documents(&helm(hub, "template", &name, &flags).await?.success()?)?;
        objects.retain(|object| object["metadata"]["namespace"] != "cell-gone");
        create_namespaces(hub, &[&format!("{name}-system")]).await?;
        hub.apply(&serde_saphyr::to_string_multiple(&objects)?).await?;
        assert_cell(hub, &name, cluster_wide).await?;
    }
    let sixth = helm(hub, "template", "chart-sixth", "--set rbac.scope=namespaces").await?;
    assert_refused(&sixth, 1, "rbac.scope=namespaces needs watchNamespaces");
    Ok(())
}
