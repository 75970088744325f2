//! Two tenants that share a Repository.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use anyhow::Result;
use lanyard_sandbox::Folder;
use serde_json::json;

use super::rig::{
    PLAIN, Rig, all_repositories, draft, grant, looks, overlay, publish, register, says, variant,
};

#[tokio::test]
async fn one_tenants_slow_failures_neither_hold_up_anothers_push_nor_come_back() -> Result<()> {
    let rig = Rig::new("pk-turns").await?;
    let (a, b, fleet) = (&rig.a, &rig.b, &rig.fleet);
    let (blueprints, edge) = (rig.remote("blueprints")?, rig.remote("edge")?);
    publish(&blueprints, "web", 1, PLAIN)?;
    register(fleet, "blueprints", blueprints.url(), json!({})).await?;
    register(fleet, "edge", edge.url(), json!({"writableFrom": [a.namespace, b.namespace]}))
        .await?;
    let shared = json!({"upstream": {"namespace": fleet.namespace}, "downstream": {"namespace": fleet.namespace}});
    for tenant in [a, b] {
        grant(fleet, tenant, &[all_repositories()]).await?;
    }
    for name in ["one", "two", "three"] {
        variant(
            a,
            name,
            overlay(shared.clone(), json!({"pipeline": {"mutators": [{"image": "slow"}]}})),
        )
        .await?;
    }
    variant(b, "shop", shared).await?;

    // Each run notes whether the other tenant's draft is there. The first outlasts a round.
    let folder = Folder::new("turns")?;
    let (log, repository) = (folder.path().join("runs"), edge.path().display());
    let script = format!(
        "#!/bin/sh\n[ -e {log} ] || sleep 6\ngit -C {repository} show-ref --quiet {}\necho $? >> {log}\nexit 1\n",
        draft("shop", 1),
        log = log.display(),
    );
    let program = folder.write("slow", script)?;
    fs::set_permissions(&program, fs::Permissions::from_mode(0o755))?;
    let operator = rig.run_with(&[&format!("--function=slow={}", program.display())]).await?;
    for name in ["one", "two", "three"] {
        says(a, name, "Error", "it failed").await?;
    }
    assert_eq!(fs::read_to_string(&log)?, "1\n0\n0\n");

    rig.package(b, &["approve", "shop"]).await?.success()?;
    says(b, "shop", "NoErrors", "is at shop/v1").await?;
    looks(&edge, 2).await?;
    assert_eq!(fs::read_to_string(&log)?.lines().count(), 3);
    rig.finish(operator).await
}

#[tokio::test]
async fn a_function_that_was_killed_is_run_again() -> Result<()> {
    let rig = Rig::new("pk-killed").await?;
    let a = &rig.a;
    rig.blueprints(a, PLAIN).await?;
    rig.repository(a, "edge", json!({})).await?;
    variant(a, "shop", json!({"pipeline": {"mutators": [{"image": "hungry"}]}})).await?;

    // As the kernel kills a process while its neighbours have the pod's memory.
    let folder = Folder::new("killed")?;
    let shortage = folder.write("shortage", "")?;
    let script = format!("#!/bin/sh\n[ -e {} ] && kill -KILL $$\nexec cat\n", shortage.display());
    let program = folder.write("hungry", script)?;
    fs::set_permissions(&program, fs::Permissions::from_mode(0o755))?;
    let operator = rig.run_with(&[&format!("--function=hungry={}", program.display())]).await?;
    says(a, "shop", "Error", "SIGKILL").await?;
    fs::remove_file(shortage)?;
    says(a, "shop", "NoErrors", "").await?;
    rig.finish(operator).await
}
