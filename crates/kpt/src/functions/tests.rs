use super::*;
use crate::package::tests::package;

/// What becomes of the end of a document, under a function and its configuration file.
fn run(image: &str, config: &str, tail: &str) -> Result<String, Error> {
    const HEAD: &str =
        "apiVersion: example.com/v1\nkind: Thing\nmetadata: {name: a-b, labels: {k: v}}\n";
    let mut files = package(&[
        ("a.yaml", &format!("{HEAD}{tail}")),
        ("c.yaml", &format!("apiVersion: v1\n{config}")),
    ]);
    let mut objects = files.objects()?;
    let config = Config::File(objects[1].root.clone());
    built_in(image).unwrap()(&config, &mut [&mut objects[0]], &mut Budget::default())?;
    files.store(&objects)?;
    Ok(String::from_utf8_lossy(&files.files()["a.yaml"].bytes[HEAD.len()..]).into_owned())
}

#[test]
fn setters_keep_quotes_and_what_is_not_supplied() {
    let set =
        |tail| run("apply-setters:v0.2.0", "kind: ConfigMap\ndata: {tag: '2', l: '[p, q]'}", tail);
    for (before, after) in [
        ("a: 1 # kpt-set: ${tag}\n", "a: 2 # kpt-set: ${tag}\n"),
        ("a: '1' # kpt-set: ${tag}\n", "a: '2' # kpt-set: ${tag}\n"),
        ("a: app:1 # kpt-set: ${name}:${tag}\n", "a: app:2 # kpt-set: ${name}:${tag}\n"),
        ("a: 1 # kpt-set: ${other}\n", "a: 1 # kpt-set: ${other}\n"),
        ("a: [] # kpt-set: ${l}\n", "a: # kpt-set: ${l}\n- p\n- q\n"),
    ] {
        assert_eq!(set(before).as_deref(), Ok(after));
    }
    assert!(
        set("a: app # kpt-set: ${name}:${tag}\n")
            .unwrap_err()
            .to_string()
            .contains("name is not given")
    );
}

#[test]
fn replacements_follow_paths_and_keep_types() {
    let replace = |source: &str, target: &str, tail| {
        let entry = format!(
            "{{source: {{kind: Thing, {source}}}, targets: [{{select: {{labelSelector: k=v}}, {target}}}]}}"
        );
        run(
            "apply-replacements",
            &format!("kind: ApplyReplacements\nreplacements: [{entry}]"),
            tail,
        )
    };
    for (source, target, before, after) in [
        ("", "fieldPaths: [t, absent.x]", "t: x\n", "t: a-b\n"),
        ("fieldPath: s", "fieldPaths: [t]", "s: 5\nt: '1'\n", "s: 5\nt: '5'\n"),
        ("fieldPath: s", "fieldPaths: [t]", "s: '5'\nt: 1\n", "s: '5'\nt: 5\n"),
        (
            "",
            "fieldPaths: ['t.[k=x.y/z].v']",
            "t:\n- k: x.y/z\n  v: 1x\n",
            "t:\n- k: x.y/z\n  v: a-b\n",
        ),
        ("", "fieldPaths: ['t.[x.y]'], options: {create: true}", "", "t:\n  x.y: a-b\n"),
        (
            "options: {delimiter: '-', index: 1}",
            "fieldPaths: [t], options: {delimiter: /, index: -1}",
            "t: x/z\n",
            "t: b/x/z\n",
        ),
        ("", "fieldPaths: [t], reject: [{name: a-b}]", "t: x\n", "t: x\n"),
    ] {
        assert_eq!(replace(source, target, before).as_deref(), Ok(after), "{target}");
    }
    assert!(replace("name: other", "", "").unwrap_err().to_string().contains("matches 0 objects"));
}

#[test]
fn growth_ends_at_a_limit() {
    let copying = |times, target: &str| {
        let entry = format!("{{source: {{fieldPath: s}}, targets: [{{select: {{}}, {target}}}]}},");
        format!("kind: ApplyReplacements\nreplacements: [{}]", entry.repeat(times))
    };
    let setting = |value: String| format!("kind: ConfigMap\ndata: {{v: '{value}'}}");
    let deep = ["a"; 200];
    let nested = format!("{}{}", "[".repeat(128), "]".repeat(128));
    let extra = format!("[{{path: {}, create: true}}]", deep.join("/"));
    let (replace, set, size, depth) = ("apply-replacements", "apply-setters", "64 MiB", "of 128");
    for (image, config, tail, limit) in [
        (replace, copying(60, "fieldPaths: [s.a, s.b]"), "s: {a: 1, b: 1}\n", size),
        (
            replace,
            copying(60, "fieldPaths: [s], options: {delimiter: /, index: -1}"),
            "s: x\n",
            size,
        ),
        (replace, copying(200, "fieldPaths: [s.a]"), "s: {a: 1}\n", depth),
        (
            replace,
            copying(1, &format!("fieldPaths: [t.{}], options: {{create: true}}", deep.join("."))),
            "s: x\n",
            depth,
        ),
        (
            set,
            setting("x".repeat(100_000)),
            &format!("s: x # kpt-set: {}\n", "${v}".repeat(1000)),
            size,
        ),
        (set, setting(nested), "s:\n  t: [] # kpt-set: ${v}\n", depth),
        (
            "set-annotations",
            format!(
                "kind: SetAnnotations\nannotations: {{a: b}}\nadditionalAnnotationFields: {extra}"
            ),
            "",
            depth,
        ),
    ] {
        let error = run(image, &config, tail).unwrap_err().to_string();
        assert!(error.contains(limit), "{image}: {error:.300}");
    }
}
