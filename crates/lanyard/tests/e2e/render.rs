//! Rendering, cloning and merging other projects' packages.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use lanyard_kpt::{Blueprint, File, Injected, Origin, Package, Programs, Summary, Variant};
use lanyard_sandbox::{Cli, Exit};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::fleet::{cli, upstream_path};
use crate::limits::cap;

const WALL: &str = "apiVersion: v1
kind: ConfigMap
metadata:
  name: wall
data:
  colour: grey # for now
";

/// How an example without a Kptfile is to be run.
#[derive(Deserialize)]
struct Imperative {
    image: String,
    args: Value,
}

/// Runs scripts in this process, and has no other program.
struct Scripts;

impl Programs for Scripts {
    fn has(&self, image: &str) -> bool {
        lanyard_kpt::is_starlark(image)
    }

    fn run(&self, _: &str, resource_list: &[u8]) -> Result<Vec<u8>, String> {
        lanyard_kpt::run_starlark(resource_list).map_err(|error| error.to_string())
    }
}

#[tokio::test]
async fn the_functions_give_what_their_catalogue_expects() -> Result<()> {
    let Some(examples) = upstream_path("functions") else { return Ok(()) };
    let examples = entries(&examples)?;
    assert!(!examples.is_empty());
    for example in examples {
        let cli = cli();
        let (ours, theirs) =
            (copy(&cli, &example, "ours").await?, copy(&cli, &example, "theirs").await?);
        let mut apply = Command::new("git");
        apply.args(["apply", ".expected/diff.patch"]).current_dir(&theirs);
        apply.env("GIT_CEILING_DIRECTORIES", cli.folder().path());
        Exit::of(apply).await?.success()?;
        if !ours.join("Kptfile").exists() {
            let config = fs::read_to_string(ours.join(".expected/config.yaml"))?;
            let Imperative { image, args } = serde_saphyr::from_str(&config)?;
            let pipeline = json!({"mutators": [{"image": image, "configMap": args}]});
            let kptfile =
                json!({"apiVersion": "kpt.dev/v1", "kind": "Kptfile", "pipeline": pipeline});
            fs::write(ours.join("Kptfile"), kptfile.to_string())?;
        }
        // One example leaves it to kpt to generate the context that its Kptfile names.
        let [context, generated] =
            [&ours, &theirs].map(|folder| folder.join("package-context.yaml"));
        if generated.exists() {
            fs::copy(generated, context)?;
        }
        assert!(cli.run(&["package", "render", "ours"]).await?.success()?.starts_with("Changed"));
        for expected in entries(&theirs)?
            .into_iter()
            .filter(|path| path.extension().is_some_and(|extension| extension == "yaml"))
        {
            let rendered = ours.join(expected.file_name().unwrap());
            assert_eq!(
                data(&rendered)?,
                data(&expected)?,
                "{}: {}",
                example.display(),
                rendered.display()
            );
        }
    }
    Ok(())
}

#[tokio::test]
async fn a_real_package_renders_once_or_names_the_image_that_it_needs() -> Result<()> {
    let Some(packages) = upstream_path("packages") else { return Ok(()) };
    let mut rendered = 0;
    for package in entries(&packages)? {
        let cli = cli();
        let kptfile = fs::read_to_string(copy(&cli, &package, "p").await?.join("Kptfile"))?;
        let exit = cli.run(&["package", "render", "p"]).await?;
        match Some("interface-fn:").filter(|image| kptfile.contains(image)) {
            Some(image) => assert!(exit.code == Some(1) && exit.stderr.contains(image), "{exit:?}"),
            None => {
                ensure!(exit.code == Some(0), "{}: {exit:?}", package.display());
                let again = cli.run(&["package", "render", "p"]).await?.success()?;
                assert_eq!(again, "Nothing changed.\n", "{}", package.display());
                rendered += 1;
            }
        }
    }
    assert!(rendered > 0);
    Ok(())
}

#[test]
fn a_merge_agrees_with_porchs() -> Result<()> {
    let Some(case) = upstream_path("merge") else { return Ok(()) };
    let [base, upstream, local, expected] =
        ["original", "upstream", "local", "updated"].map(|side| load(&case.join(side)));
    let (merged, losses) = lanyard_kpt::merge(&base?, &upstream?, &local?)?;
    // Lanyard also stamps each object with its identity, as a merge with itself does.
    let expected = expected?;
    let expected = lanyard_kpt::merge(&expected, &expected, &expected)?.0;
    assert!(losses.is_empty(), "{losses:?}");
    assert!(merged == expected);
    Ok(())
}

#[test]
fn every_real_package_clones_and_is_held_only_for_what_it_lacks() -> Result<()> {
    let Some(packages) = upstream_path("packages") else { return Ok(()) };
    for folder in entries(&packages)? {
        let blueprint = load(&folder)?;
        let [repo, directory, reference, commit] = ["r", "d", "d/v1", "c"].map(str::to_owned);
        let origin = Origin { repo, directory, reference, commit };
        let spec = json!({"clusterName": "edge", "cnis": ["macvlan"], "masterInterface": "eth1"});
        let cluster = json!({"apiVersion": "infra.nephio.org/v1alpha1", "kind": "WorkloadCluster", "metadata": {"name": "edge"}, "spec": spec});
        let injected = vec![Injected(cluster.into())];
        let variant =
            Variant { package: "edge".into(), deployment: true, injected, ..Variant::default() };
        let clone = variant
            .create(&Blueprint::new(blueprint.clone())?, &origin, &Scripts)
            .with_context(|| folder.display().to_string())?;
        let unmet = Summary::of(&clone)?.unmet_gates;
        assert!(!unmet.iter().any(|gate| gate.condition.contains("WorkloadCluster")), "{unmet:?}");
        assert!(
            variant.refresh(&clone, &Scripts)? == clone,
            "{} does not come to rest",
            folder.display()
        );
        let (upgraded, losses) =
            variant.upgrade([&blueprint, &blueprint, &clone], &origin, &Scripts)?;
        assert!(
            upgraded == clone && losses.is_empty(),
            "{} changes with no cause",
            folder.display()
        );
    }
    Ok(())
}

#[tokio::test]
async fn the_example_renders_and_keeps_its_comments() -> Result<()> {
    let cli = cli();
    let example = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples/packages/web");
    let file = copy(&cli, &example, "web").await?.join("deployment.yaml");
    let before = fs::read_to_string(&file)?;
    let plan = cli.run(&["package", "render", "web", "--dry-run"]).await?.success()?;
    assert!(plan.starts_with("Would change "), "{plan}");
    assert_eq!(
        cli.run(&["package", "render", "web"]).await?.success()?,
        "Changed deployment.yaml\n"
    );
    let expected =
        before.replace("namespace: example", "namespace: team-a").replace("web:1.0", "web:1.1");
    assert_eq!(fs::read_to_string(&file)?, expected);
    Ok(())
}

#[tokio::test]
async fn a_mapped_program_stands_in_for_an_image() -> Result<()> {
    let cli = cli();
    let file = package_with(&cli, json!({"image": "registry.example/paint:v2"}))?;
    let render = async |script: &str| {
        let program = cli.folder().write("paint", format!("#!/bin/sh\n{script}\n"))?;
        fs::set_permissions(&program, fs::Permissions::from_mode(0o755))?;
        let mapping = format!("--function=registry.example/paint={}", program.display());
        let mut command = cli.command(&["package", "render", "p", &mapping]);
        command.env("TOKEN", "-leaked");
        Exit::of(command).await
    };

    let unmapped = cli.run(&["package", "render", "p"]).await?;
    assert_refused(&unmapped, &["registry.example/paint:v2", "--function IMAGE=PATH"]);
    assert_refused(&render("echo no paint >&2; exit 3").await?, &["paint:v2", "no paint"]);
    assert_refused(&render("cat >/dev/null; echo '[oops'").await?, &["paint:v2"]);
    assert_eq!(fs::read_to_string(&file)?, WALL);

    assert_eq!(render(r#"sed "s/grey/green$TOKEN/""#).await?.success()?, "Changed wall.yaml\n");
    assert_eq!(fs::read_to_string(&file)?, WALL.replace("grey", "green"));
    Ok(())
}

#[tokio::test]
async fn a_script_that_loops_or_eats_memory_is_stopped_and_changes_nothing() -> Result<()> {
    let render = async |source: &str| {
        let (cli, paint) = (cli(), "for it in ctx.resource_list['items']:\n  it['painted'] = True");
        let config = json!({"source": format!("{paint}\n{source}")});
        let file = package_with(&cli, json!({"image": "starlark:v0.5.0", "configMap": config}))?;
        let exit = cap::run(&cli, 16, &["package", "render", "p"]).await?;
        anyhow::Ok((exit, fs::read_to_string(file)?))
    };
    let keeping = |megabytes: u32| {
        format!("part = 'x' * 1000000\nkept = [str(n) + part for n in range({megabytes})]")
    };
    let (exit, text) = render(&keeping(100)).await?;
    assert_eq!((exit.code, text), (Some(0), format!("{WALL}painted: true\n")), "{exit:?}");

    let cases = [
        ("fail('no ladder')", "line 3 of the script"),
        (&keeping(270), "the script needs over the limit of 256 MiB"),
        (&keeping(4000), "the script needs over the limit of 256 MiB"),
        (
            "for a in range(1 << 30):\n  for b in range(1 << 30):\n    c = b",
            "the script needs over the limit of 256 MiB or 10 s",
        ),
    ];
    for (source, cause) in cases {
        let (exit, text) = render(source).await?;
        assert_refused(&exit, &["starlark:v0.5.0", cause]);
        assert_eq!(text, WALL);
    }
    Ok(())
}

/// Writes the package `p`, with one mutator, and returns the path of its [`WALL`].
fn package_with(cli: &Cli, mutator: Value) -> Result<PathBuf> {
    fs::create_dir(cli.folder().path().join("p"))?;
    let kptfile = json!({
        "apiVersion": "kpt.dev/v1", "kind": "Kptfile", "metadata": {"name": "p"},
        "pipeline": {"mutators": [mutator]},
    });
    cli.folder().write("p/Kptfile", kptfile.to_string())?;
    cli.folder().write("p/wall.yaml", WALL)
}

#[track_caller]
fn assert_refused(exit: &Exit, words: &[&str]) {
    assert!(
        exit.code == Some(1) && words.iter().all(|word| exit.stderr.contains(word)),
        "{exit:?}"
    );
}

async fn copy(cli: &Cli, from: &Path, name: &str) -> Result<PathBuf> {
    let (mut copy, mut unlock, to) =
        (Command::new("cp"), Command::new("chmod"), cli.folder().path().join(name));
    copy.arg("-R").args([from, &to]);
    unlock.args(["-R", "u+w"]).arg(&to);
    for command in [copy, unlock] {
        Exit::of(command).await?.success()?;
    }
    Ok(to)
}

fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    Ok(fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<_>>()?)
}

fn load(root: &Path) -> Result<Package> {
    let (mut package, mut paths) = (Package::default(), entries(root)?);
    while let Some(path) = paths.pop() {
        if path.is_dir() {
            paths.extend(entries(&path)?);
        } else {
            let file = File { bytes: fs::read(&path)?.into(), mode: File::PLAIN };
            package.insert(&path.strip_prefix(root)?.to_string_lossy(), file)?;
        }
    }
    Ok(package)
}

fn data(path: &Path) -> Result<Vec<Value>> {
    Ok(serde_saphyr::from_multiple(&fs::read_to_string(path)?)?)
}

#[tokio::test]
async fn a_script_runs_under_a_hard_limit_that_is_lower_than_its_own() -> Result<()> {
    let (cli, source) = (cli(), "for it in ctx.resource_list['items']:\n  it['painted'] = True");
    let file =
        package_with(&cli, json!({"image": "starlark:v0.5.0", "configMap": {"source": source}}))?;
    let mut command = cli.folder().command("/bin/sh");
    command.args(["-c", r#"ulimit -d 131072 && exec "$0" package render p"#]);
    command.arg(crate::fleet::binary()).current_dir(cli.folder().path());
    Exit::of(command).await?.success()?;
    assert!(fs::read_to_string(file)?.contains("painted: true"));
    Ok(())
}
