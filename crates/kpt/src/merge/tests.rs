use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::package::tests::package;

fn object(kind: &str, name: &str, spec: &str) -> String {
    let group = if kind == "Thing" { "example.com/v1" } else { "v1" };
    format!("apiVersion: {group}\nkind: {kind}\nmetadata:\n  name: {name}\nspec: {spec}\n")
}

/// The merged `spec` of one object beside `crd`, and what was lost.
fn specs(kind: &str, crd: &str, sides: [&str; 3]) -> (String, Vec<String>) {
    let [base, theirs, ours] =
        sides.map(|spec| package(&[("a.yaml", &object(kind, "a", spec)), ("z.yaml", crd)]));
    let (merged, losses) = merge(&base, &theirs, &ours).unwrap();
    let spec = yaml::flow(merged.objects().unwrap()[0].root.at(&["spec"]).unwrap());
    (
        spec,
        losses
            .iter()
            .map(|loss| loss.to_string().replace(&format!("a.yaml: {kind} a: "), ""))
            .collect(),
    )
}

#[test]
fn upstream_wins_and_each_local_value_that_it_overrides_is_listed() {
    for (sides, expected, lost) in [
        (["{a: 1, b: 1}", "{a: 2, b: 1}", "{a: 1, b: 3}"], "{a: 2, b: 3}", &[][..]),
        (["{a: 1}", "{a: 2}", "{a: 3}"], "{a: 2}", &["spec.a was 3"]),
        (["{a: 1, b: 1}", "{b: 1}", "{a: 3}"], "{}", &["spec.a was 3"]),
        (["{a: 1}", "{a: 2}", "{}"], "{a: 2}", &["spec.a was deleted"]),
        (["{t: null}", "{t: null, a: 1}", "{t: null}"], "{t: null, a: 1}", &[]),
        (
            ["{args: [a]}", "{args: [a, b]}", "{args: [c]}"],
            "{args: [a, b]}",
            &["spec.args was [c]"],
        ),
        (
            [
                "{env: [{name: a, v: 1}]}",
                "{env: [{name: b}, {name: a, v: 2}]}",
                "{env: [{name: c}, {name: a, v: 3}]}",
            ],
            "{env: [{name: c}, {name: a, v: 2}, {name: b}]}",
            &["spec.env.[name=a].v was 3"],
        ),
    ] {
        let (spec, losses) = specs("Pod", "", sides);
        assert_eq!(
            (&*spec, losses),
            (expected, Vec::from_iter(lost.iter().map(|loss| loss.to_string())))
        );
    }
    assert_eq!(specs("Secret", "", ["{a: 1}", "{a: 2}", "{a: hunter2}"]).1, ["spec.a was set"]);
}

#[test]
fn a_custom_kinds_list_is_keyed_by_its_crd_alone() {
    let schema = "{properties: {spec: {properties: {env: {x-kubernetes-list-map-keys: [name]}}}}}";
    let spec = format!(
        "{{group: example.com, names: {{kind: Thing}}, versions: [{{name: v1, schema: {{openAPIV3Schema: {schema}}}}}]}}"
    );
    let sides = ["{env: []}", "{env: [{name: a}]}", "{env: [{name: b}]}"];
    let crd = object("CustomResourceDefinition", "things", &spec);
    assert_eq!(specs("Thing", &crd, sides).0, "{env: [{name: b}, {name: a}]}");
    assert_eq!(specs("Thing", "", sides).0, "{env: [{name: a}]}");
}

#[test]
fn objects_and_files_follow_upstream_unless_they_were_edited() {
    let pod = |name, spec| object("Pod", name, spec);
    let (one, edited, gone) = (pod("a", "{a: 1}"), pod("b", "{a: 1}"), pod("c", "{}"));
    let base = package(&[
        ("a.yaml", &one),
        ("b.yaml", &edited),
        ("c.yaml", &gone),
        ("x.md", "1"),
        ("y.md", "1"),
    ]);
    let theirs = package(&[
        ("moved.yaml", &pod("a", "{a: 2}")),
        ("new.yaml", &format!("# licence\n---\n{}", pod("d", "{}"))),
        ("x.md", "2"),
        ("y.md", "2"),
    ]);
    let renamed = pod("mine", "{a: 1, b: 1}").replace("metadata:", "metadata: # kpt-merge: /a");
    let ours = package(&[
        ("a.yaml", &renamed),
        ("b.yaml", &pod("b", "{a: 2}")),
        ("c.yaml", &gone),
        ("x.md", "1"),
        ("y.md", "mine"),
    ]);

    let (merged, losses) = merge(&base, &theirs, &ours).unwrap();
    let text = |path: &str| String::from_utf8_lossy(&merged.files()[path].bytes).into_owned();
    assert_eq!(
        Vec::from_iter(merged.files().keys()),
        ["a.yaml", "b.yaml", "new.yaml", "x.md", "y.md"]
    );
    assert!(text("a.yaml").contains("name: mine\n") && text("a.yaml").ends_with("{a: 2, b: 1}\n"));
    assert!(text("new.yaml").starts_with("# licence\n"));
    assert_eq!(
        Vec::from_iter(losses.iter().map(Loss::to_string)),
        ["b.yaml: Pod b: upstream removed it, and it stays because it differs here"]
    );
    assert_eq!([text("x.md"), text("y.md")], ["2", "mine"]);
}

fn any_spec() -> impl Strategy<Value = BTreeMap<&'static str, u8>> {
    prop::collection::btree_map(prop::sample::select(vec!["a", "b", "c.d"]), 0..3_u8, 0..4)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(8), ..Default::default() })]

    #[test]
    fn every_change_is_kept_or_else_listed(base in any_spec(), theirs in any_spec(), ours in any_spec()) {
        let files = |spec| package(&[("a.yaml", &object("Pod", "a", &serde_json::to_string(spec).unwrap()))]);
        let (merged, losses) = merge(&files(&base), &files(&theirs), &files(&ours)).unwrap();
        let spec: BTreeMap<String, u8> = merged.objects().unwrap()[0].root.at(&["spec"]).unwrap().decode().unwrap();
        for key in ["a", "b", "c.d"] {
            let [base, theirs, ours, result] = [base.get(key), theirs.get(key), ours.get(key), spec.get(key)];
            prop_assert_eq!(result, if theirs == base { ours } else { theirs });
            let listed = losses.iter().any(|loss| loss.field.replace(['[', ']'], "") == format!("spec.{key}"));
            prop_assert_eq!(listed, ours != base && result != ours);
        }
        let again = merge(&files(&theirs), &files(&theirs), &merged).unwrap();
        prop_assert!(again.0 == merged && again.1.is_empty());
    }
}
