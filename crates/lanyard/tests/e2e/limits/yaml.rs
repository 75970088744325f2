//! Nesting and aliases, in both readers: that of packages, and that of the files that people write.

use anyhow::Result;
use lanyard_sandbox::Exit;

use super::cap;
use crate::fleet;
use crate::packages::rig::{KPTFILE, SETTINGS};

/// A field that takes a document to `depth`, of which its root is the first level.
fn nested(depth: usize) -> String {
    format!("deep: {}{}\n", "[".repeat(depth - 1), "]".repeat(depth - 1))
}

/// Fields whose aliases add `values`. A list counts as four.
pub fn aliases(values: usize) -> String {
    let (lists, singles) = ("*list, ".repeat(values / 1000), "*one, ".repeat(values % 1000));
    format!("one: &one x\nlist: &list [{}]\ncopies: [{lists}{singles}]\n", "x, ".repeat(996))
}

/// Fields whose aliases would add a million million values.
fn bomb() -> String {
    let level = |n: u32| format!("a{n}: &a{n} [{}]\n", format!("*a{}, ", n - 1).repeat(10));
    format!("a0: &a0 x\n{}", String::from_iter((1..=12).map(level)))
}

/// Renders a package with an object for each of `fields`, and checks that either each gets a label
/// and nothing else, or none changes.
async fn render(mebibytes: u64, fields: &[String]) -> Result<Exit> {
    let (cli, label) = (fleet::cli(), "  labels:\n    tried: here\n");
    let file = |label: &str| {
        let start = SETTINGS.replace("\ndata:", &format!("\n{label}data:"));
        Vec::from_iter(fields.iter().map(|fields| format!("{start}{fields}"))).join("---\n")
    };
    std::fs::create_dir(cli.folder().path().join("p"))?;
    let pipeline = "pipeline: {mutators: [{image: set-labels, configMap: {tried: here}}]}\n";
    cli.folder().write("p/Kptfile", format!("{KPTFILE}{pipeline}"))?;
    let path = cli.folder().write("p/a.yaml", file(""))?;
    let exit = cap::run(&cli, mebibytes, &["package", "render", "p"]).await?;
    let expected = file(if exit.code == Some(0) { label } else { "" });
    assert!(std::fs::read_to_string(path)? == expected, "{exit:?}");
    Ok(exit)
}

#[tokio::test]
async fn a_packages_yaml_is_bounded_in_depth_and_aliases() -> Result<()> {
    let _core = fleet::reserve_core().await;
    let anchors = String::from_iter((0..100).map(|n| format!("&a{n} [")));
    let anchors = format!("anchors: {anchors}{}{}\n", "x, ".repeat(20_000), "]".repeat(100));
    let spread = |last| vec![aliases(100_000), aliases(last)];
    for (mebibytes, fields) in [
        (16, vec![nested(128)]),
        (64, vec![aliases(100_000)]),
        (64, vec![anchors]),
        (112, spread(45_000)),
    ] {
        render(mebibytes, &fields).await?.success()?;
    }
    for (mebibytes, fields, words) in [
        (16, vec![nested(129)], "limit of 128"),
        (16, vec![nested(100_000)], "limit of 128"),
        (16, vec![format!("deep:\n{}x\n", "- ".repeat(100_000))], "limit of 128"),
        (64, vec![aliases(100_001)], "limit of 100,000 values"),
        (64, vec![bomb()], "limit of 100,000 values"),
        (64, spread(50_000), "limit of 150,000 values"),
        (64, vec![format!("letters: [{}]\n", "a,".repeat(2 << 20))], "limit of 150,000 values"),
        (64, vec![aliases(100_000); 1000], "limit of 150,000 values"),
    ] {
        let exit = render(mebibytes, &fields).await?;
        let named = exit.stderr.contains("a.yaml, line") && exit.stderr.contains(words);
        assert!(exit.code == Some(1) && named, "{words}: {exit:?}");
    }
    Ok(())
}

#[tokio::test]
async fn a_provider_file_is_bounded_in_depth_and_aliases() -> Result<()> {
    let _core = fleet::reserve_core().await;
    let (cli, hub) = (fleet::cli(), fleet::hub().await);
    let kubeconfig = format!("--kubeconfig={}", hub.kubeconfig().display());
    // The anchor and 30 copies, of half a MiB each, are the most that 16 MiB has room for.
    let copies = |count| format!("a: &a {}\nb: [{}]\n", "x".repeat(1 << 19), "*a, ".repeat(count));
    // A file that is read whole is refused only for what it lacks, so no operator starts.
    for (text, words) in [
        (nested(128), "providers"),
        (copies(30), "providers"),
        (nested(129), "more than 128 deep"),
        (format!("deep:\n{}x\n", "- ".repeat(100_000)), "more than 128 deep"),
        (copies(31), "more than 16 MiB"),
        (bomb(), "more than 16 MiB"),
    ] {
        cli.folder().write("file.yaml", text)?;
        let args = [
            "run",
            &kubeconfig,
            "--name=limit-yaml",
            "--watch-namespaces=limit-yaml",
            "--admin-address=127.0.0.1:0",
            "--clusterprofile-provider-file=file.yaml",
        ];
        let exit = cap::run(&cli, 48, &args).await?;
        assert!(exit.code == Some(2) && exit.stderr.contains(words), "{words}: {exit:?}");
    }
    Ok(())
}
