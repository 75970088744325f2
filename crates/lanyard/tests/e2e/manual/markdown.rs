//! The checkout's Markdown files, parted into prose and code. The help's tests read this file too.

use std::fs;
use std::path::{Path, PathBuf};

/// One Markdown file.
pub struct Page {
    /// From the top of the checkout.
    pub path: PathBuf,
    /// All that is outside its code blocks.
    pub prose: String,
    pub blocks: Vec<Block>,
}

/// A fenced code block, without the indentation of its fence.
pub struct Block {
    pub language: String,
    pub text: String,
}

/// The top of the checkout.
pub fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// The files below `folder`, from the top of the checkout, but for hidden and built ones.
pub fn files(folder: impl AsRef<Path>) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for entry in fs::read_dir(root().join(&folder)).unwrap().map(Result::unwrap) {
        let path = folder.as_ref().join(entry.file_name());
        if entry.file_name().to_string_lossy().starts_with('.') || path == Path::new("target") {
            continue;
        }
        found.extend(if entry.file_type().unwrap().is_dir() { files(path) } else { vec![path] });
    }
    found
}

/// Every Markdown file.
pub fn pages() -> Vec<Page> {
    let paths = files("")
        .into_iter()
        .filter(|path| path.extension().is_some_and(|extension| extension == "md"));
    paths.map(Page::read).collect()
}

impl Page {
    pub fn read(path: PathBuf) -> Self {
        let text = fs::read_to_string(root().join(&path)).unwrap();
        let (mut prose, mut blocks) = (String::new(), Vec::new());
        let mut lines = text.lines();
        while let Some(line) = lines.next() {
            match line.split_once("```").filter(|(indent, _)| indent.trim().is_empty()) {
                Some((indent, language)) => {
                    let inside = lines.by_ref().take_while(|line| line.trim() != "```");
                    let inside =
                        inside.flat_map(|line| [line.strip_prefix(indent).unwrap_or(line), "\n"]);
                    blocks.push(Block { language: language.to_owned(), text: inside.collect() });
                }
                None => prose.extend([line, "\n"]),
            }
        }
        Self { path, prose, blocks }
    }
}
