//! A package's size, and a set's variants.

use std::fs;

use anyhow::{Result, ensure};
use lanyard_api::condition::READY;
use lanyard_api::porch::{PackageVariant, PackageVariantSet};
use lanyard_sandbox::{GitRepository, wait};
use serde_json::json;

use super::yaml::aliases;
use super::{AT_LENGTH, MIB, cap, full_size};
use crate::fleet;
use crate::packages::rig::{
    KPTFILE, PLAIN, Rig, SETTINGS, all, current, draft, has, publish, says, variant,
};

const TOO_LARGE: &str = "over the limit of 64 MiB or 10,000 files";
const TOO_MANY: &str = "over the limit of 150,000 values";

#[tokio::test]
async fn a_folder_is_rendered_up_to_the_limits_and_no_further() -> Result<()> {
    let _core = fleet::reserve_core().await;
    let cli = fleet::cli();
    let folder = cli.folder().path().join("p");
    fs::create_dir(&folder)?;
    let pipeline = "pipeline: {mutators: [{image: apply-setters, configMap: {colour: grey}}]}\n";
    let kptfile = format!("{KPTFILE}{pipeline}");
    let settings = SETTINGS.replace("blue", "blue # kpt-set: ${colour}");
    fs::write(folder.join("Kptfile"), &kptfile)?;
    let render = async |mebibytes, bytes: usize| {
        fs::write(folder.join("settings.yaml"), &settings)?;
        let rest = bytes - kptfile.len() - settings.len();
        fs::File::create(folder.join("large"))?.set_len(rest as u64)?;
        let exit = cap::run(&cli, mebibytes, &["package", "render", "p"]).await?;
        anyhow::Ok((exit, fs::read_to_string(folder.join("settings.yaml"))?))
    };
    let refuses = async |bytes| {
        let (exit, text) = render(16, bytes).await?;
        ensure!(exit.code == Some(1) && exit.stderr.contains(TOO_LARGE), "{exit:?}");
        ensure!(text == settings, "{text}");
        Ok(())
    };
    refuses(1024 * MIB).await?;
    for number in 4..=10_000 {
        fs::write(folder.join(number.to_string()), "")?;
    }
    let (exit, text) = render(144, 64 * MIB).await?;
    assert_eq!((exit.code, text), (Some(0), settings.replace("blue", "grey")), "{exit:?}");
    // The last byte is found only after the large file has been read, if that comes first.
    let (exit, text) = render(144, 64 * MIB + 1).await?;
    assert!(
        exit.code == Some(1) && exit.stderr.contains(TOO_LARGE) && text == settings,
        "{exit:?}"
    );
    fs::write(folder.join("10001"), "")?;
    refuses(MIB).await
}

/// Publishes [`PLAIN`], filled up to `files` and `bytes`, as `revision` of `web`.
fn publish_filled(remote: &GitRepository, revision: u32, files: usize, bytes: usize) -> Result<()> {
    let large = "x".repeat(bytes - PLAIN.iter().map(|(_, text)| text.len()).sum::<usize>());
    let names = Vec::from_iter((PLAIN.len() + 1..files).map(|n| format!("{}/{n}", n / 100)));
    let empty = names.iter().map(|name| (name.as_str(), ""));
    let files = PLAIN.iter().copied().chain([("large", large.as_str())]).chain(empty);
    publish(remote, "web", revision, &Vec::from_iter(files)).map(drop)
}

#[tokio::test]
#[ignore = "slow; run with --include-ignored"]
async fn a_blueprint_is_cloned_up_to_the_limits_and_no_further() -> Result<()> {
    let _core = fleet::reserve_core().await;
    let rig = Rig::new("limit-package").await?;
    let (a, b) = (&rig.a, &rig.b);
    let (blueprints, edge) =
        (rig.blueprints(a, PLAIN).await?, rig.repository(a, "edge", json!({})).await?);
    // The server would otherwise spend its time comparing the large files.
    blueprints.git(&["config", "core.bigFileThreshold", "1m"])?;
    blueprints.git(&["config", "fastimport.unpackLimit", "0"])?;
    // A clone's Kptfile and annotations add to it, and the clone must fit too.
    let below = 64 * MIB - 2048;
    publish_filled(&blueprints, 2, 10_001, MIB)?;
    publish_filled(&blueprints, 3, 4, 64 * MIB + 1)?;
    publish_filled(&blueprints, 4, 4, 224 * MIB)?;
    let bomb = vec![format!("{SETTINGS}{}", aliases(100_000)); 1000].join("---\n");
    publish(&blueprints, "web", 5, &[PLAIN[0], ("bomb.yaml", &bomb)])?;
    let letters = format!("{SETTINGS}letters:\n{}", "- a\n".repeat(3 * MIB));
    publish(&blueprints, "web", 7, &[PLAIN[0], ("letters.yaml", &letters)])?;
    publish_filled(&blueprints, 6, 10_000, below)?;
    let operator = rig.run_with(&["--repository-interval=1h"]).await?;
    cap::operator(&operator, 208)?;

    variant(a, "web", json!({})).await?;
    current(a, "web").await?;
    let before = edge.refs()?;
    for (revision, words) in [
        (2, TOO_LARGE),
        (3, TOO_LARGE),
        (4, TOO_LARGE),
        (5, TOO_MANY),
        (7, "letters.yaml: the package is over the limit of 150,000"),
    ] {
        variant(a, "web", json!({"upstream": {"revision": revision}})).await?;
        says(a, "web", "Error", words).await?;
        assert_eq!(edge.refs()?, before);
    }
    rig.blueprints(b, PLAIN).await?;
    rig.repository(b, "edge", json!({})).await?;
    variant(b, "web", json!({})).await?;
    current(b, "web").await?;

    // It is held twice while it is pushed, beside what the refusals have left with the allocator.
    cap::operator(&operator, 256)?;
    variant(a, "full", json!({"upstream": {"revision": 6}})).await?;
    current(a, "full").await?;
    let listed = edge.git(&["ls-tree", "-r", "--name-only", &draft("full", 1), "full"])?;
    assert_eq!(listed.lines().count(), 10_000);
    assert_eq!(
        edge.git(&["rev-parse", &format!("{}:full/large", draft("full", 1))])?,
        blueprints.git(&["rev-parse", "web/v6:web/large"])?
    );
    rig.finish(operator).await
}

#[tokio::test]
async fn at_full_size_a_set_keeps_ten_thousand_variants_and_no_more() -> Result<()> {
    if !full_size("10,000 variants") {
        return Ok(());
    }
    let rig = Rig::new("limit-set").await?;
    let (a, b, mut remotes, mut targets) = (&rig.a, &rig.b, Vec::new(), Vec::new());
    rig.blueprints(a, PLAIN).await?;
    for name in (0..20).map(|n| format!("edge-{n}")) {
        remotes.push(rig.repository(a, &name, json!({})).await?);
        let packages = Vec::from_iter((0..500).map(|n| format!("p{n}")));
        targets.push(json!({"repositories": [{"name": name, "packageNames": packages}]}));
    }
    let operator = rig.run_with(&["--repository-interval=1h"]).await?;
    cap::operator(&operator, 320)?;
    let set = async |targets: &[_]| {
        let upstream = json!({"repo": "blueprints", "package": "web", "revision": 1});
        a.apply::<PackageVariantSet>(
            "all",
            json!({"spec": {"upstream": upstream, "targets": targets}}),
        )
        .await
    };

    set(&targets).await?;
    let mut drafts = Vec::new();
    for remote in &remotes {
        let pushed = wait::until("500 drafts", AT_LENGTH, async || {
            // Asking more often would take a core from the operator.
            tokio::time::sleep(std::time::Duration::from_millis(500)).await;
            let refs = remote.refs()?;
            ensure!((0..500).all(|n| refs.contains_key(&draft(&format!("p{n}"), 1))), "too few");
            Ok(refs)
        });
        drafts.push(pushed.await?);
    }
    has::<PackageVariantSet>(a, "all", READY, "Reconciled", "").await?;

    targets.push(json!({"repositories": [{"name": "edge-0", "packageNames": ["more"]}]}));
    set(&targets).await?;
    has::<PackageVariantSet>(a, "all", READY, "LimitExceeded", "limit of 10,000 variants").await?;
    rig.blueprints(b, PLAIN).await?;
    rig.repository(b, "edge", json!({})).await?;
    variant(b, "web", json!({})).await?;
    current(b, "web").await?;
    assert_eq!(all::<PackageVariant>(a).await?.len(), 10_000);
    for (remote, drafts) in remotes.iter().zip(drafts) {
        assert!(remote.refs()? == drafts, "{} has changed", remote.url());
    }
    rig.finish(operator).await
}
