//! Our definitions of Porch's kinds, alone and in place of Porch's own.

use anyhow::{Context, Result, ensure};
use lanyard_api::porch::{GROUP, PackageVariant, PackageVariantSet, Repository};
use lanyard_sandbox::{Cluster, Exit, wait};
use serde_json::{Value, json};

use super::{CHART, assert_refused, documents, helm, installed, kubectl, lanyard, words};
use crate::fleet::{Cleanup, EVENTUALLY, create_namespaces, hub, start_member, upstream};

const PLURALS: [&str; 3] = ["repositories", "packagevariants", "packagevariantsets"];

fn porchs() -> Result<Option<Vec<Value>>> {
    let files = PLURALS.map(|plural| upstream(&format!("crds/{GROUP}_{plural}.yaml")));
    let files: Option<Vec<_>> = files.into_iter().collect();
    files.map(|files| documents(&files.join("\n---\n"))).transpose()
}

/// The stored version's name and schema.
fn stored(crd: &Value) -> (&str, &Value) {
    let versions = crd["spec"]["versions"].as_array().unwrap();
    let version = versions.iter().find(|version| version["storage"] == true).unwrap();
    (version["name"].as_str().unwrap(), &version["schema"]["openAPIV3Schema"])
}

/// A value with every field that `schema` has.
fn full(schema: &Value) -> Value {
    match schema["type"].as_str().unwrap() {
        _ if schema["enum"].is_array() => schema["enum"][0].clone(),
        _ if !schema["default"].is_null() => schema["default"].clone(),
        "string" if schema["format"] == "date-time" => json!("2026-01-01T00:00:00Z"),
        "string" => json!("a"),
        "integer" => json!(1),
        "boolean" => json!(true),
        "array" => json!([full(&schema["items"])]),
        _ if schema["additionalProperties"].is_object() => {
            json!({"a": full(&schema["additionalProperties"])})
        }
        _ => {
            let fields = schema["properties"].as_object().into_iter().flatten();
            Value::Object(fields.map(|(name, field)| (name.clone(), full(field))).collect())
        }
    }
}

/// An object of `crd` with every field that it has.
fn full_object(crd: &Value, name: &str) -> Value {
    let (version, schema) = stored(crd);
    let mut object = full(schema);
    object["apiVersion"] = format!("{GROUP}/{version}").into();
    object["kind"] = crd["spec"]["names"]["kind"].clone();
    object["metadata"] = json!({"name": name, "namespace": "default"});
    object
}

fn reference(object: &Value) -> String {
    let [kind, name] =
        [&object["kind"], &object["metadata"]["name"]].map(|text| text.as_str().unwrap());
    format!("{kind}.{GROUP} {name}")
}

/// Waits, since a changed CRD takes effect a moment after it is written.
async fn write(hub: &Cluster, object: &Value) -> Result<()> {
    let target = reference(object);
    wait::until(&target, EVENTUALLY, async || {
        hub.apply(&object.to_string()).await?;
        kubectl(hub, &format!("patch {target} --subresource status --type merge -p {object}"))
            .await?;
        is_whole(hub, object).await
    })
    .await
}

async fn is_whole(hub: &Cluster, object: &Value) -> Result<()> {
    let found = kubectl(hub, &format!("get {} -o json", reference(object))).await?;
    let found: Value = serde_json::from_str(&found)?;
    ensure!(
        found["spec"] == object["spec"] && found["status"] == object["status"],
        "{found} is not {object}"
    );
    Ok(())
}

/// Checks that `ours` has no demand and no default that `theirs` lacks.
fn assert_as_lenient(ours: &Value, theirs: &Value, path: &str) {
    for (keyword, value) in ours.as_object().into_iter().flatten() {
        match keyword.as_str() {
            "properties" => {
                for (name, field) in value.as_object().unwrap() {
                    let path = format!("{path}.{name}");
                    match theirs["properties"].get(name) {
                        Some(found) => assert_as_lenient(field, found, &path),
                        None => assert_eq!(field.get("default"), None, "{path}"),
                    }
                }
            }
            "items" | "additionalProperties" if value.is_object() => {
                assert_as_lenient(value, &theirs[keyword], path)
            }
            "required" => {
                let known = theirs["required"].as_array().cloned().unwrap_or_default();
                assert!(
                    value.as_array().unwrap().iter().all(|name| known.contains(name)),
                    "{path}"
                );
            }
            // At the root there are only rules for updates.
            "x-kubernetes-validations" if path.is_empty() => {}
            "format" if value == "int64" => {}
            "description" | "title" | "nullable" | "x-kubernetes-preserve-unknown-fields" => {}
            _ => assert_eq!(value, &theirs[keyword], "{keyword} of {path}"),
        }
    }
}

fn ours() -> [Value; 3] {
    [Repository::crd(), PackageVariant::crd(), PackageVariantSet::crd()].map(|crd| json!(crd))
}

#[test]
fn ours_demand_no_more_than_porchs() -> Result<()> {
    for (ours, theirs) in ours().iter().zip(porchs()?.unwrap_or_default()) {
        assert_eq!(stored(ours).0, stored(&theirs).0);
        assert_as_lenient(stored(ours).1, stored(&theirs).1, "");
    }
    Ok(())
}

#[tokio::test]
async fn porchs_own_are_refused_until_taken_over_and_no_object_loses_a_field() -> Result<()> {
    let Some(theirs) = porchs()? else { return Ok(()) };
    let hub = &start_member("porch").await?;
    let mut objects = Vec::new();
    for crd in &theirs {
        hub.apply(&crd.to_string()).await?;
        objects.push(full_object(crd, "old"));
        write(hub, objects.last().context("an object")?).await?;
    }
    let install = async |flags: &str| {
        lanyard(
            hub,
            "install",
            "porch",
            &format!("--modules packages --watch-namespaces a {flags}"),
        )
        .await
    };
    let chart = async |values: &str| {
        helm(
            hub,
            "install",
            "chart",
            &format!("--dry-run=server --set modules={{packages}},watchNamespaces={{b}}{values}"),
        )
        .await
    };

    let skip = "--skip-crds config.porch.kpt.dev";
    let both = format!("{skip} --take-over-crds");
    let refusals = [
        install("").await?,
        install(skip).await?,
        install(&both).await?,
        chart("").await?,
        chart(r",crds.config\.porch\.kpt\.dev=false").await?,
    ];
    for exit in refusals {
        assert_refused(&exit, 1, "would drop the field spec.writableFrom,");
        assert_refused(&exit, 1, "--take-over-crds");
    }
    assert_eq!(installed(hub, "porch").await?, "");

    // The fix that the chart names, for one kind.
    kubectl(hub, &format!("replace -f {CHART}/generated/repositories.{GROUP}.yaml")).await?;
    for exit in [install("").await?, chart("").await?] {
        assert_refused(&exit, 1, "would drop the field spec.downstream.namespace,");
    }

    // A cluster that once ran an older Porch may still store sets in the version that is not served.
    let sets = format!("crd packagevariantsets.{GROUP}");
    for (stored, versions) in
        [(json!(["v1alpha1", "v1alpha2"]), "v1alpha2 v1alpha1"), (json!(["v1alpha2"]), "v1alpha2")]
    {
        let status = json!({"status": {"storedVersions": stored}});
        kubectl(hub, &format!("patch {sets} --subresource status --type merge -p {status}"))
            .await?;
        install("--take-over-crds").await?.success()?;
        assert_eq!(
            kubectl(hub, &format!("get {sets} -o jsonpath={{.spec.versions[*].name}}")).await?,
            versions
        );
        chart("").await?.success()?;
    }

    for ((old, theirs), ours) in objects.iter().zip(&theirs).zip(ours()) {
        write(hub, &full_object(&ours, "ours")).await?;
        write(hub, &full_object(theirs, "new")).await?;
        is_whole(hub, old).await?;
        let bare = json!({"apiVersion": old["apiVersion"], "kind": old["kind"], "metadata": {"name": "bare"}});
        hub.apply(&bare.to_string()).await?;
    }
    install("").await?.success()?;
    install(skip).await?.success().map(drop)
}

#[tokio::test]
async fn a_repository_stays_where_it_is() -> Result<()> {
    let _cleanup = Cleanup::of("fixed");
    let hub = hub().await;
    create_namespaces(hub, &["fixed"]).await?;
    lanyard(hub, "install", "fixed", "--modules packages --watch-namespaces fixed")
        .await?
        .success()?;
    let git = json!({"repo": "https://git.example/a"});
    for (name, spec) in [("typed", json!({"type": "git", "git": git})), ("empty", json!({}))] {
        let metadata = json!({"name": name, "namespace": "fixed"});
        let object = json!({"apiVersion": format!("{GROUP}/v1alpha1"), "kind": "Repository", "metadata": metadata, "spec": spec});
        hub.apply(&object.to_string()).await?;
    }
    let cases = [
        ("typed", json!({"type": "oci"}), Some("spec.type")),
        ("typed", json!({"git": {"repo": "https://git.example/b"}}), Some("spec.git.repo")),
        ("typed", json!({"git": {"branch": "other"}}), Some("spec.git.branch")),
        ("typed", json!({"git": {"directory": "other"}}), Some("spec.git.directory")),
        ("typed", json!({"git": null}), Some("spec.git.repo")),
        ("typed", json!(null), Some("spec.git.repo")),
        ("typed", json!({"git": {"branch": "main", "directory": "", "author": "a"}}), None),
        ("typed", json!({"deployment": true, "writableFrom": ["a"]}), None),
        ("empty", json!({"type": "git", "git": git}), None),
    ];
    for (name, spec, refused) in cases {
        let line = format!(
            "patch repository {name} -n fixed --type merge --dry-run=server -p {}",
            json!({"spec": spec})
        );
        let exit = Exit::of(hub.kubectl(words(&line))).await?;
        match refused {
            Some(field) => {
                assert_refused(&exit, 1, &format!("{field} cannot change; create another"))
            }
            None => drop(exit.success()?),
        }
    }
    Ok(())
}
