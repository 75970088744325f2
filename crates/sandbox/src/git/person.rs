//! What a person does, straight on the bare repository: past its users, hook and counts.
//!
//! A `reference` is a full name, or else a branch. A `revision` is anything that Git resolves.

use std::collections::BTreeMap;
use std::io::{BufRead, Read, Write};
use std::path::Path;

use anyhow::{Context, Result};

use super::program::{self, PERSON};
use super::{Change, File, GitRepository, Mode};

impl GitRepository {
    /// Runs `git` in the repository, and returns its output without the last line's end.
    pub fn git(&self, args: &[&str]) -> Result<String> {
        Ok(String::from_utf8(self.git_with_input(args, &[])?)?.trim_end_matches('\n').to_owned())
    }

    /// [`git`](Self::git) with input, and the output as it is.
    pub fn git_with_input(&self, args: &[&str], input: &[u8]) -> Result<Vec<u8>> {
        let mut command = self.git.command("git");
        command.args(args).current_dir(self.path()).env("GIT_DIR", self.path());
        program::run(command, input)
    }

    /// Commits `changes` on `reference`, a branch or a full name, and returns the commit.
    ///
    /// The parent is the revision `from`, wherever the ref was. Without one it is the ref's tip,
    /// and a new ref starts a history of its own.
    pub fn commit(
        &self,
        reference: &str,
        from: Option<&str>,
        message: &str,
        changes: &[Change],
    ) -> Result<String> {
        let reference = full_name(reference);
        let mut script = Vec::new();
        writeln!(script, "commit {reference}\nmark :1")?;
        writeln!(script, "committer {PERSON} <{}> now", program::email(PERSON))?;
        write_data(&mut script, message.as_bytes())?;
        let exists = || self.git(&["show-ref", "--verify", &reference]).is_ok();
        if let Some(parent) = from.or_else(|| exists().then_some(reference.as_str())) {
            writeln!(script, "from {parent}^0")?;
        }
        for Change { path, file } in changes {
            let path = path.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
            match file {
                Some(file) => {
                    writeln!(script, "M {} inline \"{path}\"", file.mode.octal())?;
                    write_data(&mut script, &file.bytes)?;
                }
                None => writeln!(script, "D \"{path}\"")?,
            }
        }
        writeln!(script, "\nget-mark :1")?;
        let mut args = vec!["fast-import", "--quiet", "--date-format=now"];
        args.extend(from.map(|_| "--force"));
        Ok(String::from_utf8(self.git_with_input(&args, &script)?)?.trim_end().to_owned())
    }

    /// Commits a copy of `folder` in place of what is at `path`, and returns the commit.
    ///
    /// An empty `path` is the root. The rest is as for [`commit`](Self::commit).
    pub fn copy_folder(
        &self,
        reference: &str,
        from: Option<&str>,
        path: &str,
        folder: &Path,
    ) -> Result<String> {
        let mut changes = vec![Change::remove(path)];
        changes.extend(Change::folder(path, folder)?);
        self.commit(reference, from, "Copy a folder", &changes)
    }

    /// Makes or moves the lightweight tag `name`.
    pub fn tag(&self, name: &str, revision: &str) -> Result<()> {
        self.set_ref(&format!("refs/tags/{name}"), revision)
    }

    /// Makes or moves `reference`, a branch or a full name.
    pub fn set_ref(&self, reference: &str, revision: &str) -> Result<()> {
        self.git(&["update-ref", &full_name(reference), revision]).map(drop)
    }

    /// Deletes `reference`, a branch or a full name.
    pub fn delete_ref(&self, reference: &str) -> Result<()> {
        self.git(&["update-ref", "-d", &full_name(reference)]).map(drop)
    }

    /// Each ref's full name and commit. An annotated tag gives the commit that it marks.
    pub fn refs(&self) -> Result<BTreeMap<String, String>> {
        let list =
            self.git(&["for-each-ref", "--format=%(refname) %(*objectname) %(objectname)"])?;
        let entry = |line: &str| {
            let mut words = line.split(' ').filter(|word| !word.is_empty());
            Some((words.next()?.to_owned(), words.next()?.to_owned()))
        };
        Ok(list.lines().filter_map(entry).collect())
    }

    /// The bytes of one file.
    pub fn read(&self, revision: &str, path: &str) -> Result<Vec<u8>> {
        self.git_with_input(&["cat-file", "blob", &format!("{revision}:{path}")], &[])
    }

    /// Every file under the folder `path`, by its path from there. An empty `path` is the root.
    pub fn files(&self, revision: &str, path: &str) -> Result<BTreeMap<String, File>> {
        let list = self.git(&["ls-tree", "-r", "-z", &format!("{revision}:{path}")])?;
        let entries: Vec<_> = list.split_terminator('\0').filter_map(tree_entry).collect();
        let ids: String = entries.iter().flat_map(|(_, id, _)| [*id, "\n"]).collect();
        let blobs = self.git_with_input(&["cat-file", "--batch=%(objectsize)"], ids.as_bytes())?;
        let mut blobs = blobs.as_slice();
        let file = |(mode, _, name): (Mode, &str, &str)| {
            let bytes = next_blob(&mut blobs).with_context(|| format!("cannot read {name}"))?;
            Ok((name.to_owned(), File { bytes, mode }))
        };
        entries.into_iter().map(file).collect()
    }
}

fn full_name(reference: &str) -> String {
    let prefix = if reference.starts_with("refs/") { "" } else { "refs/heads/" };
    format!("{prefix}{reference}")
}

fn write_data(script: &mut Vec<u8>, bytes: &[u8]) -> Result<()> {
    writeln!(script, "data {}", bytes.len())?;
    script.extend(bytes);
    Ok(writeln!(script)?)
}

/// The mode, id and path in a line of `ls-tree`, unless it is a submodule.
fn tree_entry(line: &str) -> Option<(Mode, &str, &str)> {
    let (about, path) = line.split_once('\t')?;
    let (mode, id) = about.split_once(" blob ")?;
    Some((Mode::parse(mode)?, id, path))
}

/// Takes a size, that many bytes and a line's end from the output of `cat-file`.
fn next_blob(batch: &mut &[u8]) -> Result<Vec<u8>> {
    let mut size = String::new();
    batch.read_line(&mut size)?;
    let mut bytes = vec![0; size.trim_end().parse()?];
    batch.read_exact(&mut bytes)?;
    batch.read_exact(&mut [0])?;
    Ok(bytes)
}
