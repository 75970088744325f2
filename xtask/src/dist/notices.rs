//! The licences of the crates that are linked into the binary.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Deserialize;

use crate::build::{self, PACKAGE};

/// The name under which they are shipped.
pub const FILE: &str = "THIRD-PARTY-LICENSES";

const HEADING: &str = "\
The binary contains the crates below, and Rust's standard library (MIT OR Apache-2.0). A static build
also contains the GNU C Library (LGPL-2.1-or-later); `cargo xtask dist` in Lanyard's source links it
anew with any other copy of that library.
";

#[derive(Deserialize)]
struct Package {
    name: String,
    version: String,
    license: Option<String>,
    authors: Vec<String>,
    repository: Option<String>,
    /// None for a crate of this workspace.
    source: Option<String>,
    manifest_path: PathBuf,
}

/// Each crate with its licence's name, and then each distinct text with the crates that carry it.
pub fn gather() -> Result<String> {
    let edges = "--edges=normal,no-proc-macro";
    let tree = build::ask(&["tree", "--package", PACKAGE, edges, "--prefix=none"])?;
    let linked: BTreeSet<_> = tree.lines().filter_map(|line| line.split(" (").next()).collect();

    let mut notices = format!("{HEADING}\n");
    let mut texts = BTreeMap::<_, Vec<_>>::new();
    for package in build::packages::<Package>("--filter-platform=host-tuple")? {
        let name = format!("{} v{}", package.name, package.version);
        if package.source.is_some() && linked.contains(name.as_str()) {
            notices += &format!("{name}: {}\n", package.license.as_deref().unwrap_or("see below"));
            let mut own = licences(&package.manifest_path.with_file_name(""))?;
            if own.is_empty() {
                own.insert(credit(&package));
            }
            for text in own {
                texts.entry(text).or_default().push(name.clone());
            }
        }
    }
    for (text, names) in texts {
        notices += &format!("\n===== {}\n\n{text}\n", names.join(", "));
    }
    Ok(notices)
}

/// For a crate that is published without the text of its licence.
fn credit(package: &Package) -> String {
    let authors = Some(package.authors.join(", ")).filter(|names| !names.is_empty());
    format!(
        "Copyright {}. Licensed under {}, whose standard text is in this file.\nIts source: {}",
        authors.as_deref().unwrap_or("its authors"),
        package.license.as_deref().unwrap_or("the licence in its source"),
        package.repository.as_deref().unwrap_or(&package.name),
    )
}

fn licences(folder: &Path) -> Result<BTreeSet<String>> {
    let mut texts = BTreeSet::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_uppercase();
        let kinds = ["COPYING", "COPYRIGHT", "LICENCE", "LICENSE", "NOTICE"];
        if path.is_file() && kinds.iter().any(|kind| name.starts_with(kind)) {
            texts.insert(String::from_utf8_lossy(&fs::read(path)?).trim().to_owned());
        }
    }
    Ok(texts)
}
