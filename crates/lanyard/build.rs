//! Lays a release build out so that a credential plugin's call touches little of it.
//!
//! The kernel maps 64 KiB around each page that runs, so code that a plugin never calls counts towards
//! its memory unless it lies apart. Each flag is used only if a trial program links and runs with it.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=elsewhere.ld");
    let variable = |name| env::var(name).unwrap_or_default();
    let is_native =
        variable("HOST") == variable("TARGET") && variable("CARGO_CFG_TARGET_OS") == "linux";
    if variable("PROFILE") != "release" || !is_native {
        return;
    }
    let script = Path::new(&variable("CARGO_MANIFEST_DIR")).join("elsewhere.ld");
    for flag in [format!("-Wl,-T,{}", script.display()), "-Wl,-z,pack-relative-relocs".into()] {
        if works(&flag).unwrap_or(false) {
            println!("cargo::rustc-link-arg-bins={flag}");
        }
    }
}

fn works(flag: &str) -> Option<bool> {
    let folder = PathBuf::from(env::var_os("OUT_DIR")?);
    let (source, program) = (folder.join("trial.rs"), folder.join("trial"));
    std::fs::write(&source, "fn main() {}").ok()?;
    let mut rustc = Command::new(env::var_os("RUSTC")?);
    rustc.arg(&source).arg("-o").arg(&program).arg(format!("-Clink-arg={flag}"));
    rustc.args(env::var("CARGO_ENCODED_RUSTFLAGS").ok()?.split('\x1f').filter(|it| !it.is_empty()));
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    Some(rustc.output().ok()?.status.success() && Command::new(program).status().ok()?.success())
}
