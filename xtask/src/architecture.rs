//! Tests that the crates' manifests agree with `docs/architecture.md` and with their sources.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Deserialize;

/// Dependencies that are there only to hold back a version, or to choose features.
const PINS: [&str; 2] = ["allocative", FEATURES];

/// The package that has every dependency and no code.
const FEATURES: &str = "lanyard-features";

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
}

#[test]
fn a_crate_imports_only_from_the_rows_below_its_own() -> Result<()> {
    let (rows, packages) = (rows()?, packages()?);
    let mut rooms = Vec::from_iter(packages.iter().map(|it| room(&it.name)));
    rooms.sort_unstable();
    assert_eq!(rooms, Vec::from_iter(rows.keys()), "the diagram shows each crate, and no other");
    for package in &packages {
        for dependency in package.dependencies.iter().filter(|it| it.path.is_some()) {
            let (from, to) = (room(&package.name), room(&dependency.name));
            assert!(rows[from] < rows[to], "{from} imports {to}, which is not below it");
        }
    }
    Ok(())
}

/// No crate that the binary imports is above the sandbox, so none can bring it along.
#[test]
fn the_binary_has_the_sandbox_only_in_its_tests() -> Result<()> {
    let packages = packages()?;
    let binary = packages.iter().find(|it| room(&it.name) == "lanyard").context("no binary")?;
    let sandbox = binary.dependencies.iter().filter(|it| room(&it.name) == "sandbox");
    assert_eq!(Vec::from_iter(sandbox.map(|it| it.kind.as_deref())), [Some("dev")]);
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

#[test]
fn only_the_start_of_a_path_names_a_crate() {
    assert!(starts_a_path("use url::Url;", "url"));
    for code in ["let url = 1;", "curl::get()", "file_url::parse()", "crate::url::parse()"] {
        assert!(!starts_a_path(code, "url"), "{code}");
    }
}

/// The row of each crate in the page's first diagram, counted from the top.
fn rows() -> Result<BTreeMap<String, usize>> {
    let page = fs::read_to_string(crate::root().join("docs/architecture.md"))?;
    let lines = page.lines().skip_while(|line| *line != "```text").skip(1);
    let rows = lines.take_while(|line| *line != "```").enumerate();
    Ok(rows
        .flat_map(|(row, line)| line.split_whitespace().map(move |it| (it.to_owned(), row)))
        .collect())
}

fn packages() -> Result<Vec<Package>> {
    crate::build::packages("--no-deps")
}

/// A package's name in the diagram.
fn room(package: &str) -> &str {
    package.trim_start_matches("kube-").trim_start_matches("lanyard-")
}

/// All the Rust in `folder`, except that of another crate inside it.
fn sources(folder: &Path) -> Result<String> {
    let mut code = String::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.is_dir() && !path.join("Cargo.toml").exists() {
            code += &sources(&path)?;
        } else if path.extension().is_some_and(|it| it == "rs") {
            code += &fs::read_to_string(path)?;
        }
    }
    Ok(code)
}

fn starts_a_path(code: &str, name: &str) -> bool {
    let continues = |c: char| c.is_alphanumeric() || "_:".contains(c);
    code.match_indices(&format!("{name}::")).any(|(at, _)| !code[..at].ends_with(continues))
}
