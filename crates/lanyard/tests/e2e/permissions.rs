//! The operator uses every permission that it is granted, and is refused nothing.
//!
//! Each test drives one module through all that needs a permission, and then holds the API server's audit
//! log against the roles that are installed. A new permission needs a step here.

mod audit;
mod comparison;
mod packages;
mod peering;
mod secrets;

use anyhow::Result;
use lanyard_sandbox::Cluster;
use serde_json::json;
use tokio::sync::OnceCell;

use crate::fleet;

const ELECT: &str = "--leader-elect";

/// A hub for these tests alone, since they define kinds.
async fn hub() -> &'static Cluster {
    static HUB: OnceCell<Cluster> = OnceCell::const_new();
    HUB.get_or_try_init(fleet::start_hub).await.expect("the hub starts")
}

/// Has `cluster` serve another project's kind, with any fields.
async fn define(cluster: &Cluster, api_version: &str, kind: &str) -> Result<()> {
    let (group, version) = api_version.split_once('/').expect("a group");
    let plural = format!("{}s", kind.to_lowercase());
    let schema = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let version = json!({
        "name": version, "served": true, "storage": true,
        "schema": {"openAPIV3Schema": schema}, "subresources": {"status": {}},
    });
    let crd = json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{group}")},
        "spec": {
            "group": group, "scope": "Namespaced", "versions": [version],
            "names": {"kind": kind, "plural": plural},
        },
    });
    cluster.apply(&crd.to_string()).await
}
