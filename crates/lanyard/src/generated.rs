//! Keeps the files that are made from the code equal to what the code gives.

use std::path::{Path, PathBuf};
use std::{env, fs};

use lanyard_install::chart;
use lanyard_modules::ALL;
use lanyard_runtime::text::distinct;

/// The command that rewrites all of them.
pub const BLESS: &str = "LANYARD_BLESS=1 cargo test --workspace --bins";

/// The top of the checkout.
pub fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// Compares the file at `path` with `expected`, after rewriting it if asked to. `None` stands for no
/// file.
pub fn check(path: &str, expected: Option<&str>) {
    let file = root().join(path);
    if env::var_os("LANYARD_BLESS").is_some_and(|value| value == "1") {
        expected.map_or_else(|| fs::remove_file(&file), |text| fs::write(&file, text)).unwrap();
    }
    assert!(fs::read_to_string(file).ok().as_deref() == expected, "{path} is stale; run `{BLESS}`");
}

/// [`check`] for the part of a file between a line that starts with `start` and one that starts with `end`.
fn check_between(path: &str, start: &str, end: &str, expected: &str) {
    let found = fs::read_to_string(root().join(path)).unwrap();
    let first = found.find(start).expect("the first marker");
    let after_first = first + found[first..].find('\n').unwrap() + 1;
    let (before, after) =
        (&found[..after_first], &found[found.find(end).expect("the second marker")..]);
    check(path, Some(&format!("{before}{expected}\n{after}")));
}

#[test]
fn the_charts_generated_files_are_current() {
    let expected = chart::generated_files(&ALL).unwrap();
    let found = fs::read_dir(root().join("charts/lanyard/generated")).unwrap();
    let found =
        Vec::from_iter(found.map(|entry| entry.unwrap().file_name().into_string().unwrap()));
    for name in distinct(expected.keys().chain(&found)) {
        let text =
            expected.get(name).map(|yaml| format!("# Do not edit. Written by: {BLESS}\n{yaml}"));
        check(&format!("charts/lanyard/generated/{name}"), text.as_deref());
    }
}

#[test]
fn the_charts_values_are_the_declared_settings() {
    let section = chart::values_section(&ALL).unwrap();
    check_between("charts/lanyard/values.yaml", "# Settings: start", "# Settings: end", &section);
    check("charts/lanyard/values.schema.json", Some(&chart::values_schema(&ALL).unwrap()));
}

#[test]
fn the_chart_deploys_this_version() {
    let text = fs::read_to_string(root().join("charts/lanyard/Chart.yaml")).unwrap();
    let chart: serde_json::Value = serde_saphyr::from_str(&text).unwrap();
    assert_eq!(chart["appVersion"], env!("CARGO_PKG_VERSION"));
}

#[test]
fn the_documented_permissions_are_the_declared_ones() {
    let tables = chart::permissions_table(&ALL);
    check_between("docs/security.md", "<!-- rights: start", "<!-- rights: end", &tables);
}
