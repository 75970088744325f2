use super::*;
use crate::package::tests::package;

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
        assert_eq!(render(&mut rendered), Ok(vec![]));
        assert_eq!(labels(&rendered), expected);
    }
}

#[test]
fn an_unknown_image_is_named_and_ends_its_pipeline() {
    let pipeline =
        [labelling("first"), "{image: example.com/set-labels}".into(), labelling("last")];
    let mut rendered = package(&[("Kptfile", &kptfile(&pipeline.join(","))), ("a.yaml", MAP)]);
    assert_eq!(render(&mut rendered), Ok(vec!["example.com/set-labels".to_owned()]));
    assert_eq!(labels(&rendered), ["first"]);
}

#[test]
fn a_failure_changes_nothing() {
    let pipeline = format!("{}, {{image: set-namespace}}", labelling("first"));
    let before = package(&[("Kptfile", &kptfile(&pipeline)), ("a.yaml", MAP)]);
    let mut after = before.clone();
    assert!(render(&mut after).unwrap_err().to_string().starts_with("Kptfile: set-namespace: "));
    assert_eq!(after, before);
}
