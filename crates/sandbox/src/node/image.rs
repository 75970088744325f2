//! Container images made with no builder and no registry.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use ring::digest::{SHA256, digest};
use serde_json::json;
use tar::{Builder, Header, HeaderMode};

const BIN: &str = "/usr/local/bin";

/// Go programs may name this though they link no library, and then `ldd` does not list it.
const LOADER: &str = "/lib64/ld-linux-x86-64.so.2";

/// Copies `program` and its shared libraries into the folder `root`. Returns its path in an image
/// of that folder.
pub fn install(program: &Path, root: &Path) -> Result<PathBuf> {
    let installed = Path::new(BIN).join(program.file_name().context("the program has no name")?);
    // `ldd` fails on a static program, and then lists nothing.
    let listing = Command::new("ldd").arg(program).output().context("cannot run ldd")?.stdout;
    let listing = String::from_utf8_lossy(&listing);
    let libraries = listing.split_whitespace().filter(|word| word.starts_with('/'));
    let libraries = libraries.chain([LOADER]).map(Path::new).filter(|path| path.is_file());
    for (from, to) in libraries.map(|path| (path, path)).chain([(program, installed.as_path())]) {
        let to = root.join(to.strip_prefix("/")?);
        fs::create_dir_all(to.parent().unwrap_or(root))?;
        fs::copy(from, to).with_context(|| format!("cannot copy {}", from.display()))?;
    }
    Ok(installed)
}

/// Writes `archive`, in the format of `docker save`: an image called `reference` whose one layer is
/// `folder`, owned by root and readable by all.
pub fn pack(folder: &Path, reference: &str, entrypoint: &[&str], archive: &Path) -> Result<()> {
    let mut layer = Builder::new(Vec::new());
    layer.mode(HeaderMode::Deterministic);
    layer.follow_symlinks(false);
    layer.sparse(false);
    layer
        .append_dir_all("", folder)
        .with_context(|| format!("cannot read {}", folder.display()))?;
    let layer = layer.into_inner()?;

    let layer_id = format!("sha256:{}", hex::encode(digest(&SHA256, &layer)));
    let config = json!({
        "os": "linux",
        "architecture": if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" },
        "rootfs": {"type": "layers", "diff_ids": [layer_id]},
        "config": {"Entrypoint": entrypoint, "Env": [format!("PATH={BIN}")]},
    });
    let index = json!([{"RepoTags": [reference], "Config": "config", "Layers": ["layer"]}]);

    let mut image = Builder::new(File::create(archive)?);
    for (name, contents) in [
        ("layer", layer),
        ("config", serde_json::to_vec(&config)?),
        ("manifest.json", serde_json::to_vec(&index)?),
    ] {
        let mut header = Header::new_gnu();
        header.set_mode(0o644);
        header.set_size(contents.len() as u64);
        image.append_data(&mut header, name, contents.as_slice())?;
    }
    Ok(image.finish()?)
}
