//! `helm upgrade` from one cell of the scope table to the next.

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1::Secret;
use lanyard_sandbox::{Exit, wait};

use super::hub::{Hub, NAMESPACE, OTHER_TEAM, PATIENCE, lives};
use super::secrets::{holds, rotate};
use crate::example::{self, INSTANCE, TEAM};
use crate::node_test::progress::step;

/// The chart's values, and what they must mean for the other team.
struct Cell {
    values: &'static [&'static str],
    is_bound: bool,
    is_watched: bool,
}

/// The instance starts with `auto` and a list of one.
const CELLS: [Cell; 3] = [
    Cell {
        values: &["rbac.scope=cluster", "watchNamespaces={team-a}"],
        is_bound: true,
        is_watched: false,
    },
    Cell { values: &["rbac.scope=auto", "reset=true"], is_bound: true, is_watched: true },
    Cell {
        values: &["rbac.scope=namespaces", "watchNamespaces={team-a}"],
        is_bound: false,
        is_watched: false,
    },
];

pub async fn test(hub: &Hub<'_>) -> Result<()> {
    example::admit(&hub.vault, OTHER_TEAM).await?;
    for file in ["secret-source.yaml", "synced-secret.yaml"] {
        hub.apply(&hub.example(file)?.replace(TEAM, OTHER_TEAM)).await?;
    }
    ensure!(!is_bound(hub).await?, "the first scope reaches {OTHER_TEAM}");
    for cell in CELLS {
        step(&format!("helm upgrade to {}", cell.values.join(" and ")), enter(hub, cell)).await?;
    }
    step("RoleBindings with no list are refused, and nothing changes", refuse(hub)).await
}

async fn enter(hub: &Hub<'_>, cell: Cell) -> Result<()> {
    hub.helm("upgrade", cell.values).await?;
    ensure!(is_bound(hub).await? == cell.is_bound, "the bindings are wrong for {OTHER_TEAM}");

    let password = example::write_password_of(&hub.vault, OTHER_TEAM).await?;
    let has_it = async || {
        let secret: Secret = hub.get(OTHER_TEAM, &["secret/db"]).await?;
        holds(&secret, "DB_PASSWORD", &password)
    };
    rotate(hub).await?;
    if cell.is_watched {
        wait::until("the other team's Secret", PATIENCE, async || has_it().await).await?;
    } else {
        // Both sources have one interval, so the other would have been read by now.
        rotate(hub).await?;
        ensure!(has_it().await.is_err(), "{OTHER_TEAM} is served though it is not watched");
    }
    hub.lanyard(&["doctor"]).await.map(drop)
}

async fn refuse(hub: &Hub<'_>) -> Result<()> {
    let before = hub.operators().await?;
    let refusal = hub.helm("upgrade", &["rbac.scope=namespaces", "reset=true"]).await;
    let refusal = refusal.err().context("Helm has accepted it")?.root_cause().to_string();
    let names_both = refusal.contains("rbac.scope") && refusal.contains("watchNamespaces");
    ensure!(names_both, "the refusal does not name both settings: {refusal}");
    ensure!(lives(&hub.operators().await?) == lives(&before), "the pods have changed");
    let kept = hub.get::<Secret>(OTHER_TEAM, &["secret/db"]).await;
    kept.map(drop).context("the narrower scope has cost the other team its Secret")
}

/// Whether the operator may read the other team's Secrets.
async fn is_bound(hub: &Hub<'_>) -> Result<bool> {
    let mut kubectl = hub.node.command("kubectl");
    kubectl.args(["auth", "can-i", "get", "secrets", "--namespace", OTHER_TEAM]);
    kubectl.arg(format!("--as=system:serviceaccount:{NAMESPACE}:{INSTANCE}"));
    let exit = Exit::of(kubectl).await?;
    match exit.stdout.trim() {
        "yes" => Ok(true),
        "no" => Ok(false),
        _ => anyhow::bail!("kubectl cannot tell: {}", exit.stderr),
    }
}
