//! `lanyard explain` names the true cause, and its manifest mends it.

mod packages;
mod secrets;
mod ways;

use anyhow::{Result, ensure};
use lanyard_sandbox::{Exit, wait};
use serde_json::Value;

use crate::fleet::{self, EVENTUALLY};
use crate::test_namespace::TestNamespace;

/// Runs the command as the administrator.
pub async fn explain(ns: &TestNamespace<'_>, object: &str, form: &str) -> Result<Exit> {
    let args = ["explain", object, "-n", &ns.namespace, "-o", form];
    fleet::cli().run_on(ns.cluster, &args).await
}

/// Waits until the first broken link is the one called `link`, for `cause`.
pub async fn blames(
    ns: &TestNamespace<'_>,
    object: &str,
    link: &str,
    cause: &str,
) -> Result<Value> {
    wait::until(&format!("{object} to be broken at {link}"), EVENTUALLY, async || {
        let exit = explain(ns, object, "json").await?;
        let told: Value = serde_json::from_str(&exit.stdout)?;
        let has = |field: &str, words| {
            told["firstBroken"][field].as_str().is_some_and(|text| text.contains(words))
        };
        ensure!(exit.code == Some(1) && has("name", link) && has("detail", cause), "{told:#}");
        Ok(told)
    })
    .await
}

/// Waits until no link is broken, and gives the tree.
pub async fn whole(ns: &TestNamespace<'_>, object: &str) -> Result<String> {
    wait::until(&format!("{object} to be whole"), EVENTUALLY, async || {
        let exit = explain(ns, object, "tree").await?;
        ensure!(
            exit.code == Some(0) && !exit.stdout.contains("[waiting]"),
            "{}{}",
            exit.stdout,
            exit.stderr
        );
        Ok(exit.stdout)
    })
    .await
}

/// Hands what `-o fix` prints to kubectl, and checks that it is objects of just `kinds`.
async fn mend(ns: &TestNamespace<'_>, object: &str, kinds: &[&str]) -> Result<()> {
    let manifest = explain(ns, object, "fix").await?.success()?;
    let printed = Vec::from_iter(manifest.lines().filter_map(|line| line.strip_prefix("kind: ")));
    assert_eq!(printed, kinds, "{manifest}");
    let scratch = fleet::cli();
    let file = scratch.folder().write("fix.yaml", manifest)?;
    Exit::of(ns.cluster.kubectl(["apply".as_ref(), "-f".as_ref(), file.as_os_str()]))
        .await?
        .success()
        .map(drop)
}

/// Checks that `-o fix` prints nothing, and fails.
async fn has_no_fix(ns: &TestNamespace<'_>, object: &str) -> Result<()> {
    let exit = explain(ns, object, "fix").await?;
    assert_eq!((exit.code, &*exit.stdout), (Some(1), ""), "{}", exit.stderr);
    Ok(())
}
