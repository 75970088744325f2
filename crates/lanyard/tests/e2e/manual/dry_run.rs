//! The examples that are only checked against the hub's schemas. Those for clouds name real
//! endpoints, so none is stored where an operator could act on it.

use anyhow::Result;

use super::example;
use crate::fleet;
use crate::fleet::commands::kubectl;

#[tokio::test]
async fn the_hub_accepts_every_field_of_the_examples() -> Result<()> {
    let files = [
        "examples/clouds/delegate.yaml",
        "examples/clouds/aws.yaml",
        "examples/clouds/google.yaml",
        "examples/clouds/azure.yaml",
        "examples/clouds/synced-secret.yaml",
        "examples/issued.yaml",
    ];
    let texts = files.map(|file| example(file, &[("namespace: team-a", "namespace: default")]));
    let grant = example("examples/namespace-grant.yaml", &[("shop", "default")]);
    let cli = fleet::cli();
    let all = cli.folder().write("dry-run.yaml", [texts.join("---\n"), grant].join("---\n"))?;
    let line = format!("apply --dry-run=server --validate=strict -f {}", all.display());
    kubectl(fleet::hub().await, &line).await.map(drop)
}
