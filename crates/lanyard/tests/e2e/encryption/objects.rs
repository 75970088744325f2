//! A rewrite changes an object's key and nothing else, and misses no object.

use anyhow::{Result, ensure};
use kube::api::{Api, ApiResource, DynamicObject, GroupVersionKind, Patch, PatchParams};
use lanyard_sandbox::{ControlPlane, wait};
use serde_json::{Map, Value, json};

use super::keys::{OLD, OLD_LABEL, PRUNE, ROTATE, file, key, refused, secrets};
use super::rig::{PLAIN, Rig, SECRETS, put};
use crate::fleet::EVENTUALLY;

const ENABLE: &[&str] = &["enable", "--yes", "--resources=*.example.com"];

/// Labels the Secret `stamped` whenever it is updated.
const POLICY: &str = r#"
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata: {name: stamp}
spec:
  reinvocationPolicy: Never
  matchConstraints:
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [secrets], resourceNames: [stamped]}
  mutations:
  - patchType: JSONPatch
    jsonPatch: {expression: "[JSONPatch{op: 'add', path: '/metadata/labels', value: {'by': 'policy'}}]"}
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata: {name: stamp}
spec: {policyName: stamp}
"#;

/// A custom resource of `example.com`, and its one object.
struct Custom<'a> {
    rig: &'a Rig,
    kind: &'static str,
}

/// A version whose `spec` has these fields.
fn version(name: &str, fields: &[&str]) -> Value {
    let fields =
        Map::from_iter(fields.iter().map(|&field| (field.to_owned(), json!({"type": "string"}))));
    let spec = json!({"type": "object", "properties": fields});
    let schema = json!({"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}});
    json!({"name": name, "served": true, "storage": false, "schema": schema})
}

fn stored(mut version: Value) -> Value {
    version["storage"] = json!(true);
    version
}

fn whole() -> Value {
    json!({"old": "kept", "new": "precious"})
}

impl Custom<'_> {
    fn plural(&self) -> String {
        format!("{}s", self.kind.to_lowercase())
    }

    async fn define(&self, versions: &[Value]) -> Result<()> {
        let definition = json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": format!("{}.example.com", self.plural())},
            "spec": {
                "group": "example.com",
                "scope": "Cluster",
                "names": {"plural": self.plural(), "kind": self.kind},
                "versions": versions,
            },
        });
        self.rig.plane.apply(&definition.to_string()).await
    }

    async fn create(&self, version: &str) -> Result<()> {
        let object = json!({
            "apiVersion": format!("example.com/{version}"),
            "kind": self.kind,
            "metadata": {"name": "one"},
            "spec": whole(),
        });
        self.rig.plane.apply(&object.to_string()).await
    }

    /// Waits until `version` shows `spec`, since a new schema takes a moment to apply.
    async fn shows(&self, version: &str, spec: Value) -> Result<()> {
        let kind = ApiResource::from_gvk(&GroupVersionKind::gvk("example.com", version, self.kind));
        let api = Api::<DynamicObject>::all_with(self.rig.plane.servers()[0].client()?, &kind);
        wait::until("the object's fields", EVENTUALLY, async || {
            let found = api.get("one").await?.data["spec"].take();
            ensure!(found == spec, "{} {version} has {found}", self.kind);
            Ok(())
        })
        .await
    }

    /// How the object is stored.
    async fn label(&self) -> Result<String> {
        let labels = self.rig.labels(&format!("/registry/example.com/{}/", self.plural())).await?;
        Ok(labels.into_keys().collect())
    }
}

/// Sees that a command fails, and says all of `causes`.
async fn stops(rig: &Rig, args: &[&str], causes: &[&str]) -> Result<()> {
    let exit = rig.run(args).await?;
    let said = causes.iter().all(|cause| exit.stderr.contains(cause));
    ensure!(exit.code == Some(1) && said, "{args:?}, not {causes:?}: {exit:?}");
    Ok(())
}

#[tokio::test]
#[ignore = "slow; run with --include-ignored"]
async fn a_custom_resource_keeps_every_field_or_its_old_key() -> Result<()> {
    let rig = Rig::start(ControlPlane::builder().servers(1)).await?;
    let [widget, gadget] = ["Widget", "Gadget"].map(|kind| Custom { rig: &rig, kind });
    let (narrow, wide) = (|name| version(name, &["old"]), |name| version(name, &["old", "new"]));

    // The version whose name sorts first lacks a field.
    widget.define(&[narrow("v1alpha1"), stored(wide("v1beta1"))]).await?;
    widget.create("v1beta1").await?;
    rig.run(ENABLE).await?.success()?;
    widget.shows("v1beta1", whole()).await?;
    let first = widget.label().await?;
    assert!(first.starts_with("k8s:enc:secretbox:"), "{first}");

    let mut unserved = stored(wide("v1beta1"));
    unserved["served"] = json!(false);
    widget.define(&[narrow("v1alpha1"), unserved]).await?;
    refused(&rig, ROTATE, "widgets.example.com are stored as v1beta1, which is not served").await?;

    // The object is still stored in a version that has more fields than today's.
    widget.define(&[wide("v1beta1"), stored(narrow("v1"))]).await?;
    widget.shows("v1", json!({"old": "kept"})).await?;
    let causes = ["change widgets.example.com one: drop .spec.new", "--allow-changes"];
    let before = rig.tree();
    stops(&rig, &["rotate", "--dry-run"], &causes).await?;
    assert!(rig.tree() == before, "a dry run changed something");
    stops(&rig, ROTATE, &causes).await?;
    assert_eq!(widget.label().await?, first);
    widget.shows("v1beta1", whole()).await?;
    widget.define(&[wide("v1beta1"), stored(wide("v1"))]).await?;
    widget.shows("v1", whole()).await?;
    rig.run(ROTATE).await?.success()?;
    assert_ne!(widget.label().await?, first);
    widget.shows("v1", whole()).await?;

    // An older CustomResourceDefinition was applied by mistake, and only etcd has the field.
    rig.run(&["disable", "--yes"]).await?.success()?;
    gadget.define(&[stored(wide("v1"))]).await?;
    gadget.create("v1").await?;
    gadget.define(&[stored(narrow("v1"))]).await?;
    gadget.shows("v1", json!({"old": "kept"})).await?;
    stops(&rig, ENABLE, &["change gadgets.example.com one: drop .spec.new"]).await?;
    assert_eq!(gadget.label().await?, PLAIN);
    gadget.define(&[stored(wide("v1"))]).await?;
    gadget.shows("v1", whole()).await
}

#[tokio::test]
#[ignore = "slow; run with --include-ignored"]
async fn admission_changes_no_object_unasked_and_a_second_etcd_is_noticed() -> Result<()> {
    let builder = ControlPlane::builder()
        .servers(1)
        .config(file("secrets", &[&key("old", OLD)]))
        .second_etcd_for("/events")
        .api_server_flag("--feature-gates=MutatingAdmissionPolicy=true")
        .api_server_flag("--runtime-config=admissionregistration.k8s.io/v1beta1=true");
    let rig = Rig::start(builder).await?;
    let server = &rig.plane.servers()[0];
    let secrets = secrets(server)?;
    rig.seed(3).await?;

    let elsewhere = "keep events in another etcd";
    refused(&rig, &["enable", "--yes", "--resources=*.*"], elsewhere).await?;
    let event = json!({
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": {"name": "one"},
        "involvedObject": {"namespace": "default"},
    });
    rig.plane.apply(&event.to_string()).await?;
    refused(&rig, &["enable", "--yes", "--resources=events"], elsewhere).await?;

    put(&secrets, "stamped", "as it was").await?;
    rig.plane.apply(POLICY).await?;
    let until_stamping = async || {
        wait::until("the policy to apply", EVENTUALLY, async || {
            let (dry, nothing) = (PatchParams::default().dry_run(), Patch::Merge(json!({})));
            ensure!(secrets.patch("stamped", &dry, &nothing).await?.metadata.labels.is_some());
            Ok(())
        })
        .await
    };
    until_stamping().await?;
    let causes =
        ["change secrets default/stamped: add .metadata.labels", "--allow-changes secrets"];
    stops(&rig, &["rotate", "--dry-run"], &causes).await?;
    stops(&rig, ROTATE, &causes).await?;
    assert_eq!(rig.labels(SECRETS).await?[OLD_LABEL], 1);
    assert_eq!(secrets.get("stamped").await?.metadata.labels, None);
    stops(&rig, &["rotate", "--yes", "--allow-changes=configmaps"], &causes).await?;
    rig.run(&["rotate", "--yes", "--allow-changes=secrets"]).await?.success()?;
    assert!(secrets.get("stamped").await?.metadata.labels.is_some());
    rig.run(&["verify"]).await?.success()?;

    // Somebody else has given the second etcd's resource a key.
    let own = std::fs::read_to_string(server.config_file())?;
    let events = format!(
        "- {{resources: [events], providers: [{{{}}}, identity: {{}}]}}\n",
        key("old", OLD)
    );
    std::fs::write(server.config_file(), own + &events)?;
    server.start().await?;
    for args in [PRUNE, &["verify"], &["status"]] {
        refused(&rig, args, elsewhere).await?;
    }
    Ok(())
}
