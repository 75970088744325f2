use serde_json::json;

use super::*;
use crate::package::tests::package;
use crate::unmet_gates;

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
        ..Variant::default()
    }
}

fn text(package: &Package, path: &str) -> String {
    String::from_utf8_lossy(&package.files()[path].bytes).into_owned()
}

#[test]
fn a_clone_is_whole_and_a_second_pass_changes_nothing() {
    let clone = variant().create(&blueprint(str::to_owned), &origin("c1")).unwrap();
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
    assert_eq!(unmet_gates(&clone), Ok(vec![]));
    assert_eq!(variant().refresh(&clone), Ok(clone));
}

#[test]
fn a_source_that_has_gone_leaves_its_data_and_fails_the_gate() {
    let clone = variant().create(&blueprint(str::to_owned), &origin("c1")).unwrap();
    let without = Variant { injected: vec![], ..variant() }.refresh(&clone).unwrap();
    assert!(text(&without, "site.yaml").contains("zone: a"));
    assert_eq!(unmet_gates(&without).unwrap(), [GATE]);
}

#[test]
fn a_secret_is_never_injected() {
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "data": {"a": "hunter2"}, "spec": "hunter2"});
    let blueprint = blueprint(|text| text.replace("kind: ConfigMap", "kind: Secret"));
    let clone = Variant { injected: vec![Injected(secret.into())], ..variant() }
        .create(&blueprint, &origin("c1"))
        .unwrap();
    assert!(!text(&clone, "site.yaml").contains("hunter2"));
    assert_eq!(unmet_gates(&clone).unwrap(), ["config.injection.Secret.site"]);
}

#[test]
fn an_image_that_cannot_run_holds_the_package() {
    let blueprint = blueprint(|text| text.replace("set-namespace", "example.com/own"));
    let clone = variant().create(&blueprint, &origin("c1")).unwrap();
    assert_eq!(unmet_gates(&clone).unwrap(), [RENDERED]);
    assert!(text(&clone, "Kptfile").contains("cannot run example.com/own:v1"));
}

#[test]
fn an_upgrade_keeps_a_persons_function_and_is_held_only_for_a_persons_value() {
    let base = blueprint(str::to_owned);
    let clone = variant().create(&base, &origin("c1")).unwrap();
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
    let (upgraded, losses) = variant().upgrade([&base, &harmless, &local], &origin("c2")).unwrap();
    for part in [
        "name: edge\n",
        "commit: c2\n",
        "set-namespace:v2",
        "image: set-annotations",
        "PackageVariant.",
    ] {
        assert_eq!(text(&upgraded, "Kptfile").matches(part).count(), 1, "{part}");
    }
    assert!(losses.is_empty() && unmet_gates(&upgraded) == Ok(vec![]), "{losses:?}");

    let harmful = blueprint(|text| text.replace("small", "large"));
    let (upgraded, _) = variant().upgrade([&base, &harmful, &local], &origin("c2")).unwrap();
    assert_eq!(unmet_gates(&upgraded).unwrap(), [MERGE_REVIEWED]);
    assert!(text(&upgraded, "Kptfile").contains("binaryData.size was mine"));
}
