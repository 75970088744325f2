use std::collections::BTreeMap;

use serde_json::json;

use super::customize::CONTEXT_FILE;
use super::*;
use crate::gates::{MERGE_REVIEWED, RENDERED};
use crate::package::tests::package;
use crate::package::{File, Package};
use crate::render::tests::{Mapped, NONE, STARLARK, scripted};
use crate::summary::Summary;
use crate::yaml::PARSES;

const KPTFILE: &str = "# A blueprint.
apiVersion: kpt.dev/v1
kind: Kptfile
metadata:
  name: blueprint
pipeline:
  mutators:
  - image: set-namespace:v1
    configPath: package-context.yaml
";

const CONTEXT: &str = "apiVersion: v1
kind: ConfigMap
metadata:
  name: kptfile.kpt.dev
  annotations:
    config.kubernetes.io/local-config: 'true'
data:
  name: example
  own: kept
";

const POINT: &str = "apiVersion: v1
kind: ConfigMap
metadata:
  name: site
  namespace: example
  annotations:
    kpt.dev/config-injection: required
data:
  zone: none
binaryData:
  size: small
";

const GATE: &str = "config.injection.ConfigMap.site";

fn blueprint(change: impl Fn(&str) -> String) -> Package {
    package(&[
        ("Kptfile", &change(KPTFILE)),
        (CONTEXT_FILE, CONTEXT),
        ("site.yaml", &change(POINT)),
    ])
}

fn origin(commit: &str) -> Origin {
    let [repo, directory, reference, commit] = ["r", "d", "d/v1", commit].map(str::to_owned);
    Origin { repo, directory, reference, commit }
}

fn variant() -> Variant {
    let source = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "east"}, "data": {"zone": "a"}});
    Variant {
        name: "edge.one".into(),
        package: "sites/edge".into(),
        deployment: true,
        mutators: vec![
            json!({"name": "a.b", "image": "set-labels", "configMap": {"team": "a"}}).into(),
        ],
        injected: vec![Injected(source.into())],
        annotations: [("owner".into(), "edge".into())].into(),
        ..Variant::default()
    }
}

fn text(package: &Package, path: &str) -> String {
    String::from_utf8_lossy(&package.files()[path].bytes).into_owned()
}

fn ready(package: &Package) -> Blueprint {
    Blueprint::new(package.clone()).unwrap()
}

fn unmet(package: &Package) -> Vec<String> {
    Summary::of(package).unwrap().unmet_gates.into_iter().map(|gate| gate.condition).collect()
}

fn edited(package: &Package, path: &str, from: &str, to: &str) -> Package {
    let (mut package, text) = (package.clone(), text(package, path));
    assert!(text.contains(from), "{from} is not in:\n{text}");
    let bytes = text.replace(from, to).into_bytes().into();
    package.insert(path, File { bytes, mode: File::PLAIN }).unwrap();
    package
}

#[test]
fn a_clone_is_whole_and_a_second_pass_changes_nothing() {
    let clone = variant().create(&ready(&blueprint(str::to_owned)), &origin("c1"), &NONE).unwrap();
    for (path, part) in [
        ("Kptfile", "# A blueprint.\n"),
        ("Kptfile", "name: PackageVariant.edge.one.a.b.0\n"),
        (CONTEXT_FILE, "  name: edge\n  own: kept\n  package-path: sites/edge\n"),
        ("site.yaml", "metadata: # kpt-merge: example/site\n  name: site\n  namespace: edge\n"),
        ("site.yaml", "kpt.dev/injected-resource: east\n"),
        ("site.yaml", "  zone: a\n"),
    ] {
        assert!(text(&clone, path).contains(part), "{part} is not in:\n{}", text(&clone, path));
    }
    assert!(unmet(&clone).is_empty());
    assert_eq!(variant().refresh(&clone, &NONE), Ok(clone));
}

#[test]
fn a_source_that_has_gone_leaves_its_data_and_fails_the_gate() {
    let clone = variant().create(&ready(&blueprint(str::to_owned)), &origin("c1"), &NONE).unwrap();
    let without = Variant { injected: vec![], ..variant() }.refresh(&clone, &NONE).unwrap();
    assert!(text(&without, "site.yaml").contains("zone: a"));
    assert_eq!(unmet(&without), [GATE]);
}

#[test]
fn a_secret_is_never_injected() {
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "data": {"a": "hunter2"}, "spec": "hunter2"});
    let blueprint = blueprint(|text| text.replace("kind: ConfigMap", "kind: Secret"));
    let clone = Variant { injected: vec![Injected(secret.into())], ..variant() }
        .create(&ready(&blueprint), &origin("c1"), &NONE)
        .unwrap();
    assert!(!text(&clone, "site.yaml").contains("hunter2"));
    assert_eq!(unmet(&clone), ["config.injection.Secret.site"]);
}

#[test]
fn an_image_that_cannot_run_holds_the_package() {
    let blueprint = blueprint(|text| text.replace("set-namespace", "example.com/own"));
    let clone = variant().create(&ready(&blueprint), &origin("c1"), &NONE).unwrap();
    assert_eq!(unmet(&clone), [RENDERED]);
    assert!(text(&clone, "Kptfile").contains("cannot run example.com/own:v1"));
}

#[test]
fn an_upgrade_keeps_a_persons_function_and_is_held_only_for_a_persons_value() {
    let base = blueprint(str::to_owned);
    let clone = variant().create(&ready(&base), &origin("c1"), &NONE).unwrap();
    let function = "package-context.yaml\n  - image: set-annotations\n    configMap: {by: hand}\n";
    let edit = |path| {
        text(&clone, path).replace("package-context.yaml\n", function).replace("small", "mine")
    };
    let local = package(&[
        ("Kptfile", &edit("Kptfile")),
        (CONTEXT_FILE, &edit(CONTEXT_FILE)),
        ("site.yaml", &edit("site.yaml")),
    ]);

    let harmless =
        blueprint(|text| text.replace("namespace:v1", "namespace:v2").replace("none", "other"));
    let (upgraded, losses) =
        variant().upgrade([&base, &harmless, &local], &origin("c2"), &NONE).unwrap();
    for part in [
        "name: edge\n",
        "commit: c2\n",
        "set-namespace:v2",
        "image: set-annotations",
        "PackageVariant.",
    ] {
        assert_eq!(text(&upgraded, "Kptfile").matches(part).count(), 1, "{part}");
    }
    assert!(losses.is_empty() && unmet(&upgraded).is_empty(), "{losses:?}");

    let harmful = blueprint(|text| text.replace("small", "large"));
    let (upgraded, _) = variant().upgrade([&base, &harmful, &local], &origin("c2"), &NONE).unwrap();
    assert_eq!(unmet(&upgraded), [MERGE_REVIEWED]);
    assert!(text(&upgraded, "Kptfile").contains("binaryData.size was mine"));
}

#[test]
fn points_are_the_marked_objects() {
    for (mark, expected) in [
        ("config-injection: required", Some(vec![true])),
        ("config-injection: optional", Some(vec![false])),
        ("other: required", Some(vec![])),
        ("config-injection: maybe", None),
    ] {
        let package = blueprint(|text| text.replace("config-injection: required", mark));
        let found = points(&package);
        assert_eq!(Blueprint::new(package).map(|blueprint| blueprint.points().to_vec()), found);
        assert!(
            found
                .iter()
                .flatten()
                .all(|point| point.api_version == "v1" && point.kind == "ConfigMap")
        );
        assert_eq!(
            found.ok().map(|points| points.iter().map(|point| point.required).collect()),
            expected
        );
    }
}

#[test]
fn a_summary_needs_only_the_kptfile() {
    let variant = Variant { injected: vec![], ..variant() };
    let clone = variant.create(&ready(&blueprint(str::to_owned)), &origin("123"), &NONE).unwrap();
    let kptfile = text(&clone, "Kptfile").replace("Gates:\n", "Gates:\n  - conditionType: Own\n");
    let summary = Summary::of(&package(&[("Kptfile", &kptfile), ("bad.yaml", "{{")])).unwrap();
    assert_eq!((summary.annotations, summary.lock), (variant.annotations, Some(origin("123"))));
    assert_eq!(
        Vec::from_iter(summary.unmet_gates.iter().map(ToString::to_string)),
        ["Own", &format!("{GATE} (no injector gives a ConfigMap)")]
    );
    assert_eq!(Summary::of(&blueprint(str::to_owned)).unwrap().lock, None);
    assert!(Summary::of(&Package::default()).is_err());
}

#[test]
fn a_refresh_runs_functions_only_for_a_cause() {
    let script = "r['binaryData']['size'] += '+'\nitems[0]['metadata']['annotations'].pop('owner')";
    let variant = Variant { mutators: vec![scripted(script).into()], ..variant() };
    let blueprint = ready(&blueprint(str::to_owned));
    let [held, rendered] = [NONE, STARLARK]
        .map(|programs| variant.create(&blueprint, &origin("c1"), &programs).unwrap());
    let by_hand = edited(&held, "Kptfile", "\"False\"", "\"True\"");
    let refusing = Mapped("starlark", NONE.1);
    for (package, programs) in
        [(&held, &NONE), (&by_hand, &NONE), (&by_hand, &refusing), (&rendered, &refusing)]
    {
        assert_eq!(variant.refresh(package, programs).as_ref(), Ok(package));
    }

    let caught_up = variant.refresh(&held, &STARLARK).unwrap();
    assert!(text(&caught_up, "site.yaml").contains("small+\n") && unmet(&caught_up).is_empty());
    let entry = BTreeMap::from([("owner".to_owned(), "other".to_owned())]);
    for changed in [
        Variant { context: entry.clone(), ..variant.clone() },
        Variant { annotations: entry, ..variant.clone() },
        Variant { injected: vec![], ..variant.clone() },
        Variant { validators: vec![scripted("pass").into()], ..variant.clone() },
    ] {
        let refreshed = changed.refresh(&rendered, &STARLARK).unwrap();
        assert!(text(&refreshed, "site.yaml").contains("small++\n"), "{changed:?}");
        assert_eq!(Summary::of(&refreshed).unwrap().annotations, changed.annotations);
    }
}

#[test]
fn a_blueprint_that_is_a_variant_lends_neither_its_owner_nor_its_status() {
    let plain = blueprint(str::to_owned);
    let [first, second] = ["one", "two"].map(|name| {
        let annotations = [("owner".into(), name.into())].into();
        let parent = Variant { package: name.into(), annotations, injected: vec![], ..variant() };
        parent.create(&ready(&plain), &origin(name), &NONE).unwrap()
    });
    let held = edited(&second, "Kptfile", "\"True\"", "\"False\"");
    let held = edited(&held, "Kptfile", "Gates:\n", "Gates:\n  - conditionType: MergeReviewed\n");
    let reviewed = "conditions:\n  - {type: MergeReviewed, status: 'False'}\n";
    let held = edited(&held, "Kptfile", "conditions:\n", reviewed);
    for (base, upstream) in [(&first, &held), (&held, &first), (&held, &plain), (&plain, &held)] {
        let local = variant().create(&ready(base), &origin("c1"), &NONE).unwrap();
        let (upgraded, losses) =
            variant().upgrade([base, upstream, &local], &origin("c2"), &NONE).unwrap();
        assert!(losses.is_empty(), "{:?}", Vec::from_iter(losses.iter().map(ToString::to_string)));
        let summary = Summary::of(&upgraded).unwrap();
        assert_eq!((summary.annotations, summary.unmet_gates), (variant().annotations, vec![]));
        assert!(unmet(&local).is_empty() && !text(&upgraded, "Kptfile").contains(MERGE_REVIEWED));
        assert!(text(&upgraded, CONTEXT_FILE).contains("  name: edge\n"));
    }
}

#[test]
fn an_upgrade_follows_upstreams_gates() {
    let plain = blueprint(str::to_owned);
    let gate = "info:\n  readinessGates:\n  - conditionType: Own\npipeline:";
    let gated = edited(&plain, "Kptfile", "pipeline:", gate);
    for (base, upstream, expected) in [(&plain, &gated, &["Own"][..]), (&gated, &plain, &[])] {
        let local = variant().create(&ready(base), &origin("c1"), &NONE).unwrap();
        let upgraded = variant().upgrade([base, upstream, &local], &origin("c2"), &NONE).unwrap();
        assert_eq!(unmet(&upgraded.0), expected);
    }
}

#[test]
fn a_clone_parses_each_changed_document_once_and_no_other() {
    let blueprint = ready(&blueprint(str::to_owned));
    for (deployment, changed) in [(true, 3), (false, 2)] {
        let before = PARSES.get();
        Variant { deployment, ..variant() }.create(&blueprint, &origin("c1"), &NONE).unwrap();
        assert_eq!(PARSES.get() - before, changed);
    }
}

#[test]
fn a_blueprint_can_be_shared_between_threads() {
    let blueprint = std::sync::Arc::new(ready(&blueprint(str::to_owned)));
    let create = move || variant().create(&blueprint, &origin("c1"), &NONE).unwrap();
    assert_eq!(std::thread::spawn(create.clone()).join().unwrap(), create());
}
