//! Which files of a crate import from which, as their text shows.
//!
//! An import is a path that starts with `crate`, `super`, `self` or a child module's name. It leads
//! through any `pub use` to the file that defines the item. Declaring a module, re-exporting from
//! it, and whatever is under `#[cfg(test)]` are no imports.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use super::tokens::{tokens, without_tests};

/// The names in a path. Those of a module are counted from the crate's root.
type Segments = Vec<String>;

/// The modules of one crate that have a file.
#[derive(Default)]
pub struct Modules(BTreeMap<Segments, Module>);

#[derive(Default)]
struct Module {
    children: Vec<String>,
    imports: Vec<Segments>,
    /// The path behind each name that it re-exports.
    exports: BTreeMap<String, Segments>,
}

impl Modules {
    /// Reads the crate whose root file is in `folder`.
    pub fn read(folder: &Path) -> Result<Self> {
        let (mut modules, mut unread) = (Self::default(), vec![Segments::new()]);
        while let Some(name) = unread.pop() {
            let path = folder.join(name.join("/"));
            let files = match name.is_empty() {
                true => [path.join("lib.rs"), path.join("main.rs")],
                false => [path.with_extension("rs"), path.join("mod.rs")],
            };
            let file = files.iter().find(|file| file.is_file());
            let file = file.with_context(|| format!("{} has no file", path.display()))?;
            let module = Module::parse(&fs::read_to_string(file)?);
            unread.extend(module.children.iter().map(|child| joined(&name, child)));
            modules.0.insert(name, module);
        }
        Ok(modules)
    }

    /// Each import that is part of a circle, as `from -> to`.
    pub fn circular_imports(&self) -> Vec<String> {
        let imports = BTreeMap::from_iter(self.0.keys().map(|name| (name, self.imported_by(name))));
        let leads = |from: &Segments, to: &Segments| {
            let (mut seen, mut next) = (BTreeSet::new(), vec![from]);
            while let Some(module) = next.pop() {
                next.extend(imports[module].iter().filter(|&imported| seen.insert(imported)));
            }
            seen.contains(to)
        };
        let shown = |name: &Segments| [&["crate".to_owned()], &name[..]].concat().join("::");
        let pairs = imports.iter().flat_map(|(from, all)| all.iter().map(move |to| (*from, to)));
        let circular = pairs.filter(|(from, to)| leads(to, from));
        circular.map(|(from, to)| format!("{} -> {}", shown(from), shown(to))).collect()
    }

    fn imported_by(&self, name: &Segments) -> BTreeSet<Segments> {
        let targets = self.0[name].imports.iter().map(|path| self.resolve(name.clone(), path));
        targets.filter(|target| target != name).collect()
    }

    /// The module that defines what `path` names in `module`.
    fn resolve(&self, mut module: Segments, path: &[String]) -> Segments {
        for (index, segment) in path.iter().enumerate() {
            match segment.as_str() {
                "crate" => module.clear(),
                "super" => _ = module.pop(),
                "self" => {}
                _ if self.0.contains_key(&joined(&module, segment)) => module.push(segment.clone()),
                _ => {
                    let Some(export) = self.0[&module].exports.get(segment) else { break };
                    return self.resolve(module, &[export, &path[index + 1..]].concat());
                }
            }
        }
        module
    }
}

impl Module {
    fn parse(code: &str) -> Self {
        let tokens = without_tests(&tokens(code));
        let declared = tokens.windows(3).filter(|words| words[0] == "mod" && words[2] == ";");
        let children = Vec::from_iter(declared.map(|words| words[1].to_owned()));
        let (mut module, mut at) = (Self { children, ..Self::default() }, 0);
        while let Some(&token) = tokens.get(at) {
            let is_local = ["crate", "super", "self"].contains(&token)
                || module.children.iter().any(|child| child == token);
            let (before, mut rest) = tokens.split_at(at);
            if !is_local || rest.get(1) != Some(&"::") || before.last() == Some(&"::") {
                at += 1;
                continue;
            }
            let paths = take_paths(&mut rest, Vec::new());
            if matches!(before, [.., "pub" | ")", "use"]) {
                module.exports.extend(paths);
            } else {
                module.imports.extend(paths.into_iter().map(|(_, path)| path));
            }
            at = tokens.len() - rest.len();
        }
        module
    }
}

/// Takes a path or a tree such as `a::{b, c as d}` off `tokens`. Each path comes after its name.
fn take_paths(tokens: &mut &[&str], mut path: Segments) -> Vec<(String, Segments)> {
    let Some(&first) = tokens.split_off_first() else { return Vec::new() };
    if first == "{" {
        let mut paths = Vec::new();
        while tokens.first().is_some_and(|&token| token != "}") {
            paths.extend(take_paths(tokens, path.clone()));
            *tokens = tokens.strip_prefix(&[","]).unwrap_or(*tokens);
        }
        tokens.split_off_first();
        return paths;
    }
    if first != "self" || path.is_empty() {
        path.push(first.to_owned());
    }
    match *tokens {
        ["::", next, ..] if *next != "<" => {
            tokens.split_off_first();
            take_paths(tokens, path)
        }
        ["as", name, rest @ ..] => {
            *tokens = rest;
            vec![((*name).to_owned(), path)]
        }
        _ => vec![(path.last().cloned().unwrap_or_default(), path)],
    }
}

fn joined(module: &[String], child: &str) -> Segments {
    [module, &[child.to_owned()]].concat()
}

#[test]
fn a_circle_is_found_through_re_exports_and_not_through_tests_or_text() {
    let both = ["crate::a -> crate::b", "crate::b -> crate::a"];
    let cases: [(&str, &[&str]); 9] = [
        ("use super::a::Thing;", &both),
        ("use crate::{a::{self as first}, Missing};", &both),
        ("use crate::Renamed;", &both),
        ("fn f() { crate::a::run::<u8>(); }", &both),
        ("fn f() -> char { '\"' } use super::a;", &both),
        ("use super::Own;", &[]),
        ("#[cfg(test)] mod tests { use crate::a::Thing; }", &[]),
        ("/// [`crate::a`]\nconst A: [&str; 2] = [\"\\\"crate::a\", r#\"\"crate::a\"#];", &[]),
        ("use other::a::Thing;", &[]),
    ];
    for (code, expected) in cases {
        let root = "mod a; mod b; pub use self::a::Thing as Renamed; pub struct Own;";
        let files = [(None, root), (Some("a"), "use crate::b::Other;"), (Some("b"), code)];
        let modules = files.map(|(name, code)| {
            (Segments::from_iter(name.map(str::to_owned)), Module::parse(code))
        });
        assert_eq!(Modules(modules.into()).circular_imports(), expected, "{code}");
    }
}
