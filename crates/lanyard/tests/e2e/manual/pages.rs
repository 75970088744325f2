//! What the pages show and link to is in the checkout.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use regex::Regex;

use super::markdown::{Block, Page, files, pages, root};

fn read(path: &Path) -> String {
    fs::read_to_string(root().join(path)).unwrap()
}

/// Whether a block is an object or a file, and not a few fields or some commands.
fn is_whole(block: &Block) -> bool {
    ["json", "hcl"].contains(&&*block.language)
        || block.text.lines().any(|line| line.starts_with("apiVersion:"))
}

/// A page says in prose what a file says in its opening comment.
fn without_preface(text: &str) -> Vec<&str> {
    text.lines().skip_while(|line| line.starts_with('#')).collect()
}

#[test]
fn every_whole_object_or_file_in_a_page_is_an_example() {
    let texts = Vec::from_iter(files("examples").iter().map(|path| read(path)));
    let parts = texts.iter().flat_map(|text| text.split("\n---\n").chain([&**text]));
    let known = BTreeSet::from_iter(parts.map(without_preface));
    let (mut shown, mut strangers) = (0, String::new());
    for page in pages() {
        for block in page.blocks.iter().filter(|block| is_whole(block)) {
            shown += 1;
            if !known.contains(&without_preface(&block.text)) {
                strangers += &format!("\n{}:\n{}", page.path.display(), block.text);
            }
        }
    }
    assert!(shown > 0);
    assert!(strangers.is_empty(), "no file in examples/ has this text:\n{strangers}");
}

#[test]
fn every_example_is_named_by_a_test_that_runs_the_real_thing() {
    let code = |folder| {
        let texts = Vec::from_iter(files(folder).iter().map(|path| read(path)));
        let lines = texts.iter().flat_map(|text| text.lines());
        String::from_iter(lines.filter(|line| !line.trim_start().starts_with("//")))
    };
    let (here, on_a_node) = (code("crates/lanyard/tests/e2e"), code("xtask/src/node_test"));
    let mut unused = files("examples");
    unused.retain(|file| {
        // A package is used as a folder.
        let package = file.parent().filter(|folder| root().join(folder).join("Kptfile").exists());
        let path = package.unwrap_or(file);
        let short = path.strip_prefix("examples").unwrap();
        !here.contains(&format!("{}\"", path.display()))
            && !on_a_node.contains(&format!("\"{}\"", short.display()))
    });
    assert!(unused.is_empty(), "no end-to-end or node test uses {unused:?}");
}

/// The anchors that GitHub gives the headings in `prose`.
fn anchors(prose: &str) -> Vec<String> {
    let mut seen = BTreeMap::<String, usize>::new();
    let headings = prose.lines().filter_map(|line| line.strip_prefix('#'));
    let headings = headings.filter_map(|line| line.trim_start_matches('#').strip_prefix(' '));
    let anchor = |heading: &str| {
        let mut slug = heading.to_lowercase().replace(' ', "-");
        slug.retain(|c| c.is_alphanumeric() || "-_".contains(c));
        match seen.entry(slug.clone()).and_modify(|repeats| *repeats += 1).or_default() {
            0 => slug,
            repeats => format!("{slug}-{repeats}"),
        }
    };
    headings.map(anchor).collect()
}

#[test]
fn anchors_drop_punctuation_and_number_repeats() {
    let prose = "# Why, and Porch's?\n#no\n## `lanyard run`\ntext\n### Limits\n## Limits\n";
    assert_eq!(anchors(prose), ["why-and-porchs", "lanyard-run", "limits", "limits-1"]);
}

#[test]
fn every_relative_link_resolves() {
    // A code span comes first, so that what looks like a link inside one is passed over.
    let link = Regex::new(r"`[^`]*`|\]\(([^)\s]+)").unwrap();
    let (mut links, mut broken) = (0, Vec::new());
    for page in pages() {
        let targets =
            link.captures_iter(&page.prose).filter_map(|captures| Some(captures.get(1)?.as_str()));
        for target in targets.filter(|target| !target.contains(':')) {
            let (file, anchor) = target.split_once('#').unwrap_or((target, ""));
            let path =
                if file.is_empty() { page.path.clone() } else { page.path.with_file_name(file) };
            let has_anchor = || anchors(&Page::read(path.clone()).prose).contains(&anchor.into());
            links += 1;
            if !(root().join(&path).exists() && (anchor.is_empty() || has_anchor())) {
                broken.push(format!("{}: {target}", page.path.display()));
            }
        }
    }
    assert!(links > 0);
    assert!(broken.is_empty(), "these lead nowhere: {broken:#?}");
}
