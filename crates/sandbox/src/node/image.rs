//! Container images made with no builder and no registry.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use ring::digest::{SHA256, digest};
use serde_json::json;
use tar::{Builder, EntryType, Header, HeaderMode};

/// Where [`install`] puts a program.
pub const BIN: &str = "/usr/local/bin";

/// Go programs may name this though they link no library, and then `ldd` does not list it.
const LOADER: &str = "/lib64/ld-linux-x86-64.so.2";

/// Copies `program` and its shared libraries into the folder `root`. Returns its path in an image
/// of that folder.
pub fn install(program: &Path, root: &Path) -> Result<PathBuf> {
    let installed = Path::new(BIN).join(program.file_name().context("the program has no name")?);
    copy(program, root, &installed)?;
    let loader = Some(PathBuf::from(LOADER)).filter(|path| path.is_file());
    libraries(program)?
        .into_iter()
        .chain(loader)
        .try_for_each(|library| copy(&library, root, &library))?;
    Ok(installed)
}

/// The shared libraries that `program` needs, with their loader. A static one has none.
pub fn libraries(program: &Path) -> Result<Vec<PathBuf>> {
    // `ldd` fails on a static program, and then lists nothing.
    let listing = Command::new("ldd").arg(program).output().context("cannot run ldd")?.stdout;
    let listing = String::from_utf8_lossy(&listing);
    let paths = listing.split_whitespace().filter(|word| word.starts_with('/'));
    Ok(paths.map(PathBuf::from).filter(|path| path.is_file()).collect())
}

/// Copies the file `from` so that it is at `to` in an image of the folder `root`.
pub fn copy(from: &Path, root: &Path, to: &Path) -> Result<()> {
    let copied = fs::copy(from, place(root, to)?);
    copied.map(drop).with_context(|| format!("cannot copy {}", from.display()))
}

/// Where a file must be written to be at `path` in an image of the folder `root`. Its folder is made.
pub fn place(root: &Path, path: impl AsRef<Path>) -> Result<PathBuf> {
    let place = root.join(path.as_ref().strip_prefix("/")?);
    fs::create_dir_all(place.parent().unwrap_or(root))?;
    Ok(place)
}

/// What an image says of itself.
#[derive(Debug, Default)]
pub struct Image<'a> {
    /// Its name and tag.
    pub reference: &'a str,
    /// The program that it runs, and the first arguments.
    pub entrypoint: &'a [&'a str],
    /// As whom, in the form `UID:GID`. Empty means root.
    pub user: &'a str,
    /// The labels in the image's configuration.
    pub labels: BTreeMap<&'a str, &'a str>,
}

impl Image<'_> {
    /// Writes `archive`, in the format of `docker save`. The one layer is `folder`, owned by root
    /// and readable by all, and a `/tmp` that all may write.
    pub fn pack(&self, folder: &Path, archive: &Path) -> Result<()> {
        let mut layer = Builder::new(Vec::new());
        append_folder(&mut layer, "", folder)?;
        let mut tmp = header(0o1777, 0);
        tmp.set_entry_type(EntryType::Directory);
        layer.append_data(&mut tmp, "tmp", io::empty())?;
        let layer = layer.into_inner()?;

        let layer_id = format!("sha256:{}", hex::encode(digest(&SHA256, &layer)));
        let config = json!({
            "os": "linux",
            "architecture": if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" },
            "rootfs": {"type": "layers", "diff_ids": [layer_id]},
            "config": {
                "Entrypoint": self.entrypoint,
                "Env": [format!("PATH={BIN}:/usr/bin:/bin")],
                "User": self.user,
                "Labels": self.labels,
            },
        });
        let index =
            json!([{"RepoTags": [self.reference], "Config": "config", "Layers": ["layer"]}]);

        let mut image = Builder::new(File::create(archive)?);
        for (name, contents) in [
            ("layer", layer),
            ("config", serde_json::to_vec(&config)?),
            ("manifest.json", serde_json::to_vec(&index)?),
        ] {
            image.append_data(&mut header(0o644, contents.len()), name, contents.as_slice())?;
        }
        Ok(image.finish()?)
    }
}

fn header(mode: u32, size: usize) -> Header {
    let mut header = Header::new_gnu();
    header.set_mode(mode);
    header.set_uid(0);
    header.set_gid(0);
    header.set_size(size as u64);
    header
}

/// Adds what `folder` holds to `tar`, under `name`. The same files always give the same bytes.
pub fn append_folder(
    tar: &mut Builder<impl io::Write>,
    name: impl AsRef<Path>,
    folder: &Path,
) -> Result<()> {
    tar.mode(HeaderMode::Deterministic);
    tar.follow_symlinks(false);
    tar.sparse(false);
    let listed = fs::read_dir(folder).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let mut entries = listed.with_context(|| format!("cannot read {}", folder.display()))?;
    entries.sort_by_key(fs::DirEntry::file_name);
    for entry in entries {
        let name = name.as_ref().join(entry.file_name());
        tar.append_path_with_name(entry.path(), &name)?;
        if entry.file_type()?.is_dir() {
            append_folder(tar, name, &entry.path())?;
        }
    }
    Ok(())
}
