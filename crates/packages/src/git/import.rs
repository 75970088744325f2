//! Writing commits into a clone, with no work tree.

use std::collections::HashMap;
use std::sync::Arc;

use lanyard_kpt::{File, Package};
use lanyard_runtime::Problem;

use super::bare::BareClone;
use super::objects::SUBMODULE;
use super::pipe::{self, Pipe};
use super::refs::Oid;

/// Who a commit is by, as `name <address>`.
#[derive(Clone, Debug)]
pub struct Author(String);

impl Author {
    /// The operator, under the name and address that are not empty.
    pub fn new(name: &str, email: &str) -> Self {
        let clean = |text: &str, default: &str| {
            let text = text.replace(|c: char| c.is_control() || "<>".contains(c), "");
            if text.trim().is_empty() { default.to_owned() } else { text.trim().to_owned() }
        };
        Self(format!("{} <{}>", clean(name, "Lanyard"), clean(email, "lanyard@lanyard.invalid")))
    }
}

/// A commit whose tree is that of its first parent, with one folder replaced.
pub struct Commit<'a> {
    pub parents: &'a [&'a str],
    pub author: &'a Author,
    pub message: &'a str,
    /// The folder; empty for the root of a commit with no parent.
    pub path: &'a str,
    pub content: Content<'a>,
}

/// What a folder is replaced with.
pub enum Content<'a> {
    Files(&'a Package),
    /// The folder of the same path in this commit.
    From(&'a str),
}

/// A writer to one clone. Its commits can be read and pushed once it has finished.
pub struct Import {
    bare: Arc<BareClone>,
    pipe: Option<Pipe>,
    /// Until then they are known only by number.
    marks: HashMap<Oid, usize>,
    count: usize,
}

impl Import {
    pub fn new(bare: &Arc<BareClone>) -> Self {
        Self { bare: bare.clone(), pipe: None, marks: HashMap::new(), count: 0 }
    }

    pub async fn commit(&mut self, commit: Commit<'_>) -> Result<Oid, Problem> {
        let Commit { parents, author: Author(author), message, path, content } = commit;
        self.count += 1;
        let mark = self.count;
        let mut text = format!(
            "reset refs/lanyard/work\ncommit refs/lanyard/work\nmark :{mark}\ncommitter {author} now\n\
             data {}\n{message}\n",
            message.len()
        );
        for (word, parent) in ["from", "merge"].iter().zip(parents) {
            text += &format!("{word} {}\n", self.name_of(parent));
        }
        let mut request = text.into_bytes();
        match content {
            Content::Files(package) => {
                // Left to grow by itself, the request would take up to twice the package's size.
                let files = package.files().iter();
                request.reserve(
                    files.map(|(name, file)| path.len() + name.len() + file.bytes.len() + 64).sum(),
                );
                if !path.is_empty() {
                    request.extend(format!("D {}\n", quoted(path)).bytes());
                }
                for (name, file) in package.files() {
                    add(&mut request, format!("{path}/{name}").trim_start_matches('/'), file);
                }
            }
            Content::From(source) => {
                let listed = self
                    .ask(format!("ls {} {}\n", self.name_of(source), quoted(path)).as_bytes())
                    .await?;
                let tree =
                    listed.strip_prefix("040000 tree ").and_then(|rest| rest.split('\t').next());
                request.extend(
                    format!("M 040000 {} {}\n", tree.ok_or_else(pipe::ended)?, quoted(path))
                        .bytes(),
                );
            }
        }
        request.extend(format!("\nget-mark :{mark}\n").bytes());
        let oid = self.ask(&request).await?;
        self.marks.insert(oid.clone(), mark);
        Ok(oid)
    }

    pub async fn finish(self) -> Result<(), Problem> {
        match self.pipe {
            Some(pipe) => pipe.finish().await,
            None => Ok(()),
        }
    }

    fn name_of(&self, commit: &str) -> String {
        self.marks.get(commit).map_or_else(|| commit.to_owned(), |mark| format!(":{mark}"))
    }

    async fn ask(&mut self, request: &[u8]) -> Result<String, Problem> {
        let arguments = ["fast-import", "--quiet", "--force", "--date-format=now"];
        let pipe = self.pipe.take().map_or_else(|| Pipe::start(&self.bare, &arguments), Ok)?;
        self.pipe.insert(pipe).ask(request).await
    }
}

fn add(request: &mut Vec<u8>, path: &str, file: &File) {
    let path = quoted(path);
    if file.mode == SUBMODULE {
        return request
            .extend(format!("M 160000 {} {path}\n", String::from_utf8_lossy(&file.bytes)).bytes());
    }
    let mode = match file.mode {
        File::LINK => File::LINK,
        mode if mode & 0o100 != 0 => 0o100_755,
        _ => File::PLAIN,
    };
    request.extend(format!("M {mode:o} inline {path}\ndata {}\n", file.bytes.len()).bytes());
    request.extend_from_slice(&file.bytes);
    request.push(b'\n');
}

fn quoted(path: &str) -> String {
    format!("\"{}\"", path.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
}
