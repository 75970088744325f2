//! Tests that the crates' manifests and sources agree with `docs/architecture.md`.

mod imports;
mod tokens;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Deserialize;

use self::imports::Modules;
use crate::build::{self, PACKAGE};
use crate::checkout;

/// Dependencies that are there only to hold back a version, or to choose features.
const PINS: [&str; 2] = ["allocative", FEATURES];

/// The package that has every dependency and no code.
const FEATURES: &str = "lanyard-features";

const SANDBOX: &str = "lanyard-sandbox";

#[derive(Deserialize)]
struct Package {
    name: String,
    manifest_path: PathBuf,
    dependencies: Vec<Dependency>,
}

#[derive(Deserialize)]
struct Dependency {
    name: String,
    /// `dev` or `build`. A normal dependency has none.
    kind: Option<String>,
    /// Only a crate of the workspace has one.
    path: Option<PathBuf>,
    features: Vec<String>,
}

#[test]
fn a_crate_imports_only_from_the_rows_below_its_own() -> Result<()> {
    let (rows, packages) = (rows()?, packages()?);
    let mut names = Vec::from_iter(packages.iter().map(|package| short_name(&package.name)));
    names.sort_unstable();
    assert_eq!(names, Vec::from_iter(rows.keys()), "the diagram shows each crate, and no other");
    for package in &packages {
        for dependency in package.dependencies.iter().filter(|dependency| dependency.path.is_some())
        {
            let (from, to) = (short_name(&package.name), short_name(&dependency.name));
            assert!(rows[from] < rows[to], "{from} imports {to}, which is not below it");
        }
    }
    Ok(())
}

#[test]
fn no_file_imports_from_one_that_imports_it() -> Result<()> {
    let mut folders = vec![checkout::root().join("xtask")];
    for entry in fs::read_dir(checkout::root().join("crates"))? {
        folders.push(entry?.path());
    }
    let mut circular = Vec::new();
    for folder in folders {
        let imports = Modules::read(&folder.join("src"))?.circular_imports();
        let name = folder.file_name().context("no folder name")?;
        circular.extend(imports.iter().map(|import| format!("{}: {import}", name.display())));
    }
    assert!(circular.is_empty(), "move what these share into a file of its own: {circular:#?}");
    Ok(())
}

#[test]
fn the_binary_stays_thin() -> Result<()> {
    let lines = sources(&checkout::root().join("crates/lanyard/src"))?.lines().count();
    assert!(lines < 6_000, "it has {lines} lines; move logic to the crate that it is about");
    Ok(())
}

/// No crate that the binary imports is above the sandbox, so none can bring it along.
#[test]
fn the_binary_has_the_sandbox_only_in_its_tests() -> Result<()> {
    let packages = packages()?;
    let binary = packages.iter().find(|package| package.name == PACKAGE).context("no binary")?;
    let sandbox = binary.dependencies.iter().filter(|dependency| dependency.name == SANDBOX);
    assert_eq!(Vec::from_iter(sandbox.map(|dependency| dependency.kind.as_deref())), [Some("dev")]);
    Ok(())
}

#[test]
fn a_crate_names_each_of_its_dependencies() -> Result<()> {
    let mut unused = Vec::new();
    for package in packages()?.iter().filter(|package| package.name != FEATURES) {
        let code = sources(package.manifest_path.parent().context("no folder")?)?;
        for Dependency { name, .. } in &package.dependencies {
            if !starts_a_path(&code, &name.replace('-', "_")) && !PINS.contains(&name.as_str()) {
                unused.push(format!("{name} in {}", package.name));
            }
        }
    }
    assert!(unused.is_empty(), "remove these unused dependencies: {unused:?}");
    Ok(())
}

/// Otherwise `cargo test -p NAME` would build some dependency again, with other features.
#[test]
fn the_features_package_asks_for_all_that_any_crate_does() -> Result<()> {
    let (features, others): (Vec<_>, Vec<_>) =
        packages()?.into_iter().partition(|package| package.name == FEATURES);
    let listed = &features.first().context("no features package")?.dependencies;
    let external = others.iter().flat_map(|package| &package.dependencies);
    let external = Vec::from_iter(external.filter(|dependency| dependency.path.is_none()));
    for Dependency { name, features, .. } in &external {
        let found = listed.iter().find(|dependency| dependency.name == *name);
        let has_all =
            found.is_some_and(|found| features.iter().all(|name| found.features.contains(name)));
        assert!(has_all, "add {name} with the features {features:?} to {FEATURES}");
    }
    for Dependency { name, .. } in listed {
        let is_used = external.iter().any(|dependency| dependency.name == *name);
        assert!(is_used, "no crate uses {name}; remove it from {FEATURES} and the workspace");
    }

    let crates = checkout::root().join("crates");
    for package in others.iter().filter(|package| package.manifest_path.starts_with(&crates)) {
        let found = package.dependencies.iter().filter(|dependency| dependency.name == FEATURES);
        let kinds = Vec::from_iter(found.map(|dependency| dependency.kind.as_deref()));
        assert_eq!(kinds, [Some("dev")], "{} needs {FEATURES} as a dev-dependency", package.name);
    }
    Ok(())
}

/// `cargo install` and `cargo xtask dist` both ask for the binary's package alone.
#[test]
fn a_release_has_no_feature_that_is_for_tests() -> Result<()> {
    let edges = "--edges=normal,build";
    let tree = build::ask(&["tree", "--package", PACKAGE, edges, "--format={p} {f}"])?;
    assert!(tree.contains("rt-multi-thread"), "the tree shows no features:\n{tree}");
    for unwanted in [FEATURES, "test-util"] {
        assert!(!tree.contains(unwanted), "a release would have {unwanted}");
    }
    Ok(())
}

#[test]
fn only_the_start_of_a_path_names_a_crate() {
    assert!(starts_a_path("use url::Url;", "url"));
    for code in ["let url = 1;", "curl::get()", "file_url::parse()", "crate::url::parse()"] {
        assert!(!starts_a_path(code, "url"), "{code}");
    }
}

/// The row of each crate in the page's first diagram, counted from the top.
fn rows() -> Result<BTreeMap<String, usize>> {
    let page = fs::read_to_string(checkout::root().join("docs/architecture.md"))?;
    let lines = page.lines().skip_while(|line| *line != "```text").skip(1);
    let rows = lines.take_while(|line| *line != "```").enumerate();
    Ok(rows
        .flat_map(|(row, line)| line.split_whitespace().map(move |name| (name.to_owned(), row)))
        .collect())
}

fn packages() -> Result<Vec<Package>> {
    build::packages("--no-deps")
}

/// A package's name in the diagram.
fn short_name(package: &str) -> &str {
    package.trim_start_matches("kube-").trim_start_matches("lanyard-")
}

/// All the Rust in `folder`, except that of another crate inside it.
fn sources(folder: &Path) -> Result<String> {
    let mut code = String::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.is_dir() && !path.join("Cargo.toml").exists() {
            code += &sources(&path)?;
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            code += &fs::read_to_string(path)?;
        }
    }
    Ok(code)
}

fn starts_a_path(code: &str, name: &str) -> bool {
    let continues = |c: char| c.is_alphanumeric() || "_:".contains(c);
    code.match_indices(&format!("{name}::")).any(|(at, _)| !code[..at].ends_with(continues))
}
