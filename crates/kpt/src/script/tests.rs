use serde_json::json;

use super::*;

/// The `spec` of one item after a script, in which that item is `r`.
fn spec_after(script: &str) -> Result<String, Error> {
    let source = format!("r = ctx.resource_list['items'][0]\n{script}");
    let metadata = json!({"name": "a", "namespace": "b"});
    let item = json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": [1, 1.5]});
    let config = json!({"kind": "StarlarkRun", "source": source, "params": {"size": 3}});
    let list = json!({"kind": "ResourceList", "items": [item], "functionConfig": config});
    let list = resource_list::read(&run_starlark(list.to_string().as_bytes())?)?;
    Ok(yaml::flow(list.at(&["items"]).unwrap().items()[0].at(&["spec"]).unwrap()))
}

#[test]
fn a_script_edits_the_list_in_place() {
    for (script, spec) in [
        ("print('unseen')", "[1, 1.5]"),
        ("for i in range(2):\n  if i: r['spec'].append(i + 1)", "[1, 1.5, 2]"),
        ("x = 1\nx = 2\nr['spec'] = (x, None, True, 'no', 2.0)", "[2, null, true, \"no\", 2.0]"),
        (
            "r['spec'] = {'z': 1 << 63, 80: -float('inf')}",
            "{z: 9223372036854775808, \"80\": -.inf}",
        ),
        ("r['spec'] = ctx.resource_list['functionConfig']['params']['size'] + 1", "4"),
        ("ctx.resource_list['items'] = [{'spec': 'new'}]", "new"),
        ("seen = []\ndef f():\n  seen.append(1)\nf()\nr['spec'] = seen", "[1]"),
        (
            "load('krmfn.star', 'krmfn')\nr['spec'] = [krmfn.match_gvk(r, 'v1', 'Pod'), \
             krmfn.match_gvk(r, 'v2', 'Pod'), krmfn.match_name(r, 'a'), krmfn.match_name(r, 'b'), \
             krmfn.match_namespace(r, 'b'), krmfn.match_namespace({}, 'b')]",
            "[true, false, true, false, true, false]",
        ),
        (
            "load('encoding/yaml.star', 'yaml')\nv = yaml.loads('b: 1')\nv['a'] = ['x']\n\
             r['spec'] = yaml.dumps(v) == 'a:\\n- x\\nb: 1\\n'",
            "true",
        ),
        (
            "load('encoding/json.star', 'json')\nr['spec'] = json.decode(json.encode({'a': [2]}))",
            "{a: [2]}",
        ),
    ] {
        assert_eq!(spec_after(script).as_deref(), Ok(spec), "{script}");
    }
}

#[test]
fn a_failure_names_its_line_and_cause() {
    for (script, start, cause) in [
        ("x = = 1", "line 2 ", "Parse error"),
        ("def f():\n  fail('too small')\nf()", "line 3 ", "too small"),
        ("\nr['absent']", "line 3 ", "absent"),
        ("load('http.star', 'http')", "line 2 ", "http.star cannot be loaded"),
        ("load('other.star', 'x')", "line 2 ", "there are only krmfn.star"),
        ("ctx.environment", "line 2 ", "environment"),
        ("def f():\n  f()\nf()", "line 3 ", "stack overflow"),
        ("r['spec'] = r", "ctx.resource_list", "limit of 128"),
        ("r['spec'] = len", "ctx.resource_list", "cannot be written"),
    ] {
        let error = spec_after(script).unwrap_err().to_string();
        assert!(error.starts_with(start) && error.contains(cause), "{script}: {error}");
    }
}

#[test]
fn a_script_comes_from_a_config_map_too() {
    let run = |config| {
        run_starlark(format!("kind: ResourceList\nfunctionConfig: {config}").as_bytes())
            .unwrap_err()
            .to_string()
    };
    assert!(run("{kind: ConfigMap, data: {source: fail('ran')}}").ends_with("ran"));
    assert!(run("{kind: ConfigMap, source: pass}").starts_with("there is no script"));
}

/// Later versions of Starlark switch on a feature of serde_json that makes a number a mapping.
#[test]
fn a_json_number_stays_a_number_in_yaml() {
    let written = serde_saphyr::to_string(&json!({"a": 3, "b": 1.5})).unwrap();
    assert_eq!(written, "a: 3\nb: 1.5\n");
}
