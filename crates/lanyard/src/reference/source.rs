//! The operator's source, for the words that exist only as literals where they are used.

use std::fs;
use std::path::Path;

use regex::Regex;

/// The text of each file of each crate that goes into the binary, without its tests.
pub fn files() -> Vec<String> {
    let mut texts = Vec::new();
    for entry in fs::read_dir(super::root().join("crates")).unwrap() {
        let folder = entry.unwrap().path();
        // The command reads conditions and makes none.
        if !folder.ends_with("sandbox") && !folder.ends_with("lanyard") {
            read(&folder.join("src"), &mut texts);
        }
    }
    texts
}

fn read(path: &Path, texts: &mut Vec<String>) {
    if path.is_dir() {
        fs::read_dir(path).unwrap().for_each(|entry| read(&entry.unwrap().path(), texts));
    } else if path.extension().is_some_and(|extension| extension == "rs")
        && !path.ends_with("tests.rs")
    {
        let text = fs::read_to_string(path).unwrap();
        texts.extend(text.split("#[cfg(test)]\nmod tests {").next().map(String::from));
    }
}

/// The `N` groups of each match of `pattern`.
pub fn find<'a, const N: usize>(pattern: &str, text: &'a str) -> Vec<[&'a str; N]> {
    Regex::new(pattern).unwrap().captures_iter(text).map(|found| found.extract().1).collect()
}
