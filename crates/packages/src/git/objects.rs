//! Reading commits, trees and files from a clone.

use std::sync::Arc;

use lanyard_kpt::{File, Package};
use lanyard_runtime::{Problem, Reason};

use super::bare::BareClone;
use super::pipe::{self, Pipe};
use super::refs::Oid;

/// The mode of a submodule, which a package carries as a file that holds the commit's ID.
pub const SUBMODULE: u32 = 0o160_000;
const FOLDER: u32 = 0o40_000;

/// A few small trees can stand for any number of folders.
const MOST_FOLDERS: usize = 20_000;
const LONGEST_PATH: usize = 4096;

/// A reader of one clone. It starts no process until it is used.
pub struct Objects {
    bare: Arc<BareClone>,
    pipe: Option<Pipe>,
}

/// What a path in a commit leads to.
#[derive(Debug, PartialEq)]
pub struct GitObject {
    pub oid: Oid,
    pub is_folder: bool,
    pub bytes: Vec<u8>,
}

impl Objects {
    pub fn new(bare: &Arc<BareClone>) -> Self {
        Self { bare: bare.clone(), pipe: None }
    }

    /// The file or folder at `path` in `commit`.
    pub async fn at(&mut self, commit: &str, path: &str) -> Result<Option<GitObject>, Problem> {
        self.read(&format!("{commit}:{path}")).await
    }

    /// The ID of what is at `path` in `commit`. It changes when anything inside does.
    pub async fn id(&mut self, commit: &str, path: &str) -> Result<Option<Oid>, Problem> {
        Ok(self.at(commit, path).await?.map(|found| found.oid))
    }

    /// A commit's headers and message.
    pub async fn commit(&mut self, commit: &str) -> Result<String, Problem> {
        let found = self.read(commit).await?;
        Ok(found
            .map(|found| String::from_utf8_lossy(&found.bytes).into_owned())
            .unwrap_or_default())
    }

    /// The files under `path` in `commit`.
    pub async fn package(&mut self, commit: &str, path: &str) -> Result<Package, Problem> {
        let mut package = Package::default();
        let (mut folders, mut visited) = (vec![(String::new(), format!("{commit}:{path}"))], 0);
        while let Some((prefix, name)) = folders.pop() {
            let tree =
                self.read(&name).await?.filter(|found| found.is_folder).ok_or_else(pipe::ended)?;
            for (mode, name, oid) in entries(&tree.bytes, tree.oid.len() / 2)? {
                let path = format!("{prefix}{name}");
                visited += usize::from(mode == FOLDER);
                if visited > MOST_FOLDERS || path.len() > LONGEST_PATH {
                    return Err(too_large());
                }
                let bytes = match mode {
                    FOLDER => {
                        folders.push((path + "/", oid));
                        continue;
                    }
                    SUBMODULE => oid.into_bytes(),
                    _ => {
                        self.read_within(&oid, package.room()).await?.ok_or_else(pipe::ended)?.bytes
                    }
                };
                let added = package.insert(&path, File { bytes: bytes.into(), mode });
                added.map_err(|error| Problem::new(Reason::InvalidPackage, error))?;
            }
        }
        Ok(package)
    }

    async fn read(&mut self, name: &str) -> Result<Option<GitObject>, Problem> {
        self.read_within(name, Package::MOST_BYTES).await
    }

    async fn read_within(&mut self, name: &str, most: usize) -> Result<Option<GitObject>, Problem> {
        if name.contains(char::is_control) {
            return Ok(None);
        }
        // After a failure the pipe is out of step, so it is put back only at the end.
        let started = || Pipe::start(&self.bare, &["cat-file", "--batch"]);
        let mut pipe = self.pipe.take().map_or_else(started, Ok)?;
        let header = pipe.ask(format!("{name}\n").as_bytes()).await?;
        let mut words = header.rsplitn(3, ' ');
        let found =
            match (words.next().and_then(|size| size.parse().ok()), words.next(), words.next()) {
                (Some(size), ..) if size > most => return Err(too_large()),
                (Some(size), Some(kind @ ("blob" | "tree" | "commit" | "tag")), Some(oid)) => {
                    Some(GitObject {
                        oid: oid.into(),
                        is_folder: kind == "tree",
                        bytes: pipe.body(size).await?,
                    })
                }
                _ => None,
            };
        self.pipe = Some(pipe);
        Ok(found)
    }
}

/// The mode, name and ID of each entry of a tree.
fn entries(mut tree: &[u8], id_size: usize) -> Result<Vec<(u32, &str, Oid)>, Problem> {
    let mut entries = Vec::new();
    while let Some(end) = tree.iter().position(|&byte| byte == 0) {
        let (head, rest) = tree.split_at(end);
        let entry = str::from_utf8(head).ok().and_then(|head| {
            let (mode, name) = head.split_once(' ')?;
            Some((u32::from_str_radix(mode, 8).ok()?, name, hex::encode(rest.get(1..=id_size)?)))
        });
        let unnamed =
            || Problem::new(Reason::InvalidPackage, "a file's name is not UTF-8").fix("rename it");
        entries.push(entry.ok_or_else(unnamed)?);
        tree = &rest[1 + id_size..];
    }
    Ok(entries)
}

fn too_large() -> Problem {
    Problem::new(Reason::InvalidPackage, Package::TOO_LARGE)
}
