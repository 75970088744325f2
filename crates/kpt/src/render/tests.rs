use serde_json::json;

use super::*;
use crate::package::tests::package;

/// One image, and what runs it.
pub struct Mapped<F>(pub &'static str, pub F);

type Filter = fn(&[u8]) -> Result<Vec<u8>, String>;

pub const NONE: Mapped<Filter> = Mapped("", |_| Err("nothing is mapped".into()));
pub const STARLARK: Mapped<Filter> =
    Mapped("starlark", |list| crate::run_starlark(list).map_err(|error| error.to_string()));

impl<F: Fn(&[u8]) -> Result<Vec<u8>, String> + Sync> Programs for Mapped<F> {
    fn has(&self, image: &str) -> bool {
        image == self.0
    }

    fn run(&self, _: &str, resource_list: &[u8]) -> Result<Vec<u8>, String> {
        self.1(resource_list)
    }
}

/// A pipeline entry for a script, in which `items` are the items and `r` is the last of them.
pub fn scripted(script: &str) -> serde_json::Value {
    let source = format!("items = ctx.resource_list['items']\nr = items[-1]\n{script}");
    json!({"image": "starlark", "configMap": {"source": source}})
}

const MAP: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\n";

fn kptfile(mutators: &str) -> String {
    format!(
        "apiVersion: kpt.dev/v1\nkind: Kptfile\nmetadata:\n  name: p\npipeline:\n  mutators: [{mutators}]\n"
    )
}

fn labelling(value: &str) -> String {
    format!("{{image: set-labels, configMap: {{by: {value}}}, selectors: [{{kind: ConfigMap}}]}}")
}

fn labels(package: &Package) -> Vec<String> {
    package.objects().unwrap().iter().filter_map(|object| object.meta("labels", "by")).collect()
}

#[test]
fn a_parent_has_the_last_word_and_a_child_sees_only_its_own() {
    let (parent, child) = (kptfile(&labelling("parent")), kptfile(&labelling("child")));
    for (root, expected) in [(&parent, &["parent"; 2][..]), (&kptfile(""), &["child"])] {
        let files =
            [("Kptfile", &**root), ("a.yaml", MAP), ("sub/Kptfile", &child), ("sub/a.yaml", MAP)];
        let mut rendered = package(&files);
        assert_eq!(render(&mut rendered, &NONE), Ok(vec![]));
        assert_eq!(labels(&rendered), expected);
    }
}

#[test]
fn an_unknown_image_is_named_and_ends_its_pipeline() {
    let pipeline =
        [labelling("first"), "{image: example.com/set-labels}".into(), labelling("last")];
    let mut rendered = package(&[("Kptfile", &kptfile(&pipeline.join(","))), ("a.yaml", MAP)]);
    assert_eq!(render(&mut rendered, &NONE), Ok(vec!["example.com/set-labels".to_owned()]));
    assert_eq!(labels(&rendered), ["first"]);
}

#[test]
fn a_failure_changes_nothing() {
    let pipeline = format!("{}, {{image: set-namespace}}", labelling("first"));
    let before = package(&[("Kptfile", &kptfile(&pipeline)), ("a.yaml", MAP)]);
    let mut after = before.clone();
    assert!(
        render(&mut after, &NONE).unwrap_err().to_string().starts_with("Kptfile: set-namespace: ")
    );
    assert_eq!(after, before);
}

const NOTED: &str = "# Licence.
apiVersion: v1
kind: Thing
metadata: # kpt-merge: /a
  name: 'a'
spec:
  # Why.
  ratio: 1.50
  env:
  # About one.
  - name: one
    value: x # kpt-set: ${one}
  - name: two
    value: w # kpt-set: ${two}
";

/// The files but for the Kptfile, after a script has had `a.yaml`.
fn files_after(script: &str) -> Result<Vec<(String, String)>, Error> {
    let mut files =
        package(&[("Kptfile", &kptfile(&scripted(script).to_string())), ("a.yaml", NOTED)]);
    render(&mut files, &STARLARK)?;
    let files = files.files().iter().filter(|(path, _)| *path != "Kptfile");
    Ok(files
        .map(|(path, file)| (path.clone(), String::from_utf8_lossy(&file.bytes).into()))
        .collect())
}

fn moving(key: &str, path: &str) -> String {
    format!("r['metadata']['annotations']['{key}config.kubernetes.io/path'] = '{path}'")
}

#[test]
fn what_a_program_returns_is_laid_over_the_text() {
    let add = "items.append({'apiVersion': 'v1', 'kind': 'ConfigMap', 'metadata': {'name': 'a'}})";
    let edited = |from, to| vec![("a.yaml", NOTED.replace(from, to))];
    let (one, two) = (
        "  - name: one\n    value: x # kpt-set: ${one}\n",
        "  - name: two\n    value: w # kpt-set: ${two}\n",
    );
    for (script, expected) in [
        ("pass", edited("", "")),
        ("r['metadata'].pop('annotations')", edited("", "")),
        ("r['metadata']['name'] = 'b'", edited("'a'", "'b'")),
        (
            "env = r['spec']['env']\nenv[1]['value'] = 'z'\nenv.insert(1, {'name': 'new'})",
            edited("  - name: two\n    value: w", "  - name: new\n  - name: two\n    value: z"),
        ),
        (
            "env = r['spec']['env']\nenv.append(env.pop(0))",
            vec![("a.yaml", NOTED.replace(&format!("{one}{two}"), &format!("{two}{one}")))],
        ),
        (&moving("", "./b/../c/d.yml"), vec![("c/d.yml", NOTED.into())]),
        (&moving("internal.", "b.yaml"), vec![("b.yaml", NOTED.into())]),
        ("items.pop()", vec![]),
        (add, vec![("a.yaml", NOTED.into()), ("configmap_a.yaml", MAP.into())]),
        (
            &format!(
                "{add}\nr = items[-1]\nr['metadata']['annotations'] = {{}}\n{}",
                moving("", "a.yaml")
            ),
            vec![("a.yaml", format!("{NOTED}---\n{MAP}"))],
        ),
    ] {
        let expected = expected.into_iter().map(|(path, text)| (path.to_owned(), text));
        assert_eq!(files_after(script), Ok(expected.collect()), "{script}");
    }
    assert!(files_after("ctx.resource_list['results'] = [{'severity': 'warning'}, {}]").is_ok());
}

#[test]
fn bad_output_is_refused() {
    let result = "{'severity': 'error', 'message': 'too big', 'file': {'path': 'a.yaml'}}";
    for (script, cause) in [
        (&*moving("", "../a.yaml"), "leaves the package"),
        (&moving("internal.", "/a.yaml"), "leaves the package"),
        (&moving("", ".git/a.yaml"), "leaves the package"),
        (&moving("", "a.md"), "not that of a YAML file"),
        (&moving("", "Kptfile/a.yaml"), "in its way"),
        ("items.append(r)", "another item has its path and index"),
        ("items.append({})", "no apiVersion"),
        ("items.pop(0)", "Kptfile is missing"),
        ("ctx.resource_list['kind'] = 'List'", "its output: it is no ResourceList"),
        (&format!("ctx.resource_list['results'] = [{result}]"), "starlark: a.yaml: too big"),
        ("fail('no')", "Kptfile: starlark: line 3 of the script"),
    ] {
        let error = files_after(script).unwrap_err().to_string();
        assert!(error.contains(cause), "{script}: {error}");
    }
}

#[test]
fn a_mapped_program_wins_and_gets_what_is_selected_with_paths_from_its_own_package() {
    let check = |input: &[u8]| {
        let list = resource_list::read(input).unwrap().json();
        let config = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "function-input"}, "data": {"by": "1"}});
        assert_eq!(list["functionConfig"], config);
        assert_eq!(list["items"].as_array().unwrap().len(), 1);
        let annotations = &list["items"][0]["metadata"]["annotations"];
        for prefix in ["", "internal."] {
            assert_eq!(annotations[format!("{prefix}config.kubernetes.io/path")], "a.yaml");
            assert_eq!(annotations[format!("{prefix}config.kubernetes.io/index")], "1");
        }
        Ok(list.to_string().replace(r#""name":"a""#, r#""name":"b""#).into_bytes())
    };
    let with = |map: &str| {
        package(&[
            ("Kptfile", &kptfile("")),
            ("a.yaml", MAP),
            ("sub/Kptfile", &kptfile(&labelling("1"))),
            ("sub/a.yaml", &format!("{NOTED}---\n{map}  annotations: {{}}\n")),
        ])
    };
    let mut rendered = with(MAP);
    assert_eq!(render(&mut rendered, &Mapped("set-labels", check)), Ok(vec![]));
    assert_eq!(rendered, with(&MAP.replace(": a", ": b")));
}

#[test]
fn a_validator_changes_nothing_and_an_exec_is_never_run() {
    for (entry, outcome) in [
        (scripted("items.pop()"), Some(vec![])),
        (scripted("ctx.resource_list['results'] = [{'severity': 'error'}]"), None),
        (json!({"image": "set-labels", "configMap": {"a": "b"}}), Some(vec![])),
        (json!({"exec": "starlark"}), Some(vec!["starlark".to_owned()])),
    ] {
        let text = kptfile(&entry.to_string()).replace("mutators", "validators");
        let before = package(&[("Kptfile", &text), ("a.yaml", MAP)]);
        let mut after = before.clone();
        assert_eq!(render(&mut after, &STARLARK).ok(), outcome, "{entry}");
        assert_eq!(after, before);
    }
}
