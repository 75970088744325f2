//! Keeps the files that are made from the code equal to what the code gives.

use std::path::{Path, PathBuf};
use std::{env, fs};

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
