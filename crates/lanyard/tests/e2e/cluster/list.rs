//! `lanyard cluster list`.

use anyhow::Result;
use kube::ResourceExt;
use lanyard_api::multicluster::ClusterProfile;
use lanyard_runtime::Key;
use serde_json::{Value, json};

use super::{Setup, admin};
use crate::fleet;
use crate::fleet::commands::kubectl;

#[tokio::test]
async fn list_says_whether_profile_credential_and_pin_agree() -> Result<()> {
    let (east, west) = tokio::join!(fleet::east(), fleet::west());
    let setup = Setup::new("cl-list", east).await?;
    let Setup { fleet, lab, teams: [a, ..], .. } = &setup;
    assert_eq!(setup.list().await?.len(), 0);
    fleet::create_namespaces(west, &[a]).await?;
    setup.add(east, &format!("--namespaces {a} --label env=prod")).await?;
    let namesake = format!("add east --inventory {lab} --namespaces {a}");
    setup.run(&namesake, Some(west.kubeconfig())).await?.success()?;
    let foreign = format!(
        "{{apiVersion: multicluster.x-k8s.io/v1alpha1, kind: ClusterProfile,
          metadata: {{name: managed, namespace: {lab}}}, spec: {{clusterManager: {{name: ocm}}}}}}"
    );
    setup.hub.apply(&foreign).await?;

    let mut secret = setup.credential("east").await?;
    let rows = setup.list().await?;
    let expected = json!({
        "name": "east", "inventory": fleet, "manager": "lanyard", "server": east.server(),
        "labels": {"env": "prod"}, "namespaces": [a], "status": "OK", "message": null,
        "allowRestarts": false, "expires": secret.annotations()["lanyard.dev/expires"],
        "allNamespaces": false, "allowAdoption": false,
        "health": null, "version": null, "renewalFailure": null, "notes": [],
    });
    assert_eq!(rows[0], expected);
    assert_eq!([&rows[1]["server"], &rows[1]["status"]], [west.server(), "OK"]);
    assert_eq!([&rows[2]["manager"], &rows[2]["status"]], ["ocm", "InvalidProfile"]);
    let table = setup.run(&format!("list --inventory {fleet}"), None).await?.success()?;
    assert!(table.lines().count() == 2 && table.contains("env=prod"), "{table}");

    // Go takes base64 with stray bits at its end, and Rust does not.
    let target = format!("clusterprofile managed -n {lab} --subresource status --type merge");
    let garbled = r#"{"status":{"accessProviders":[{"name":"x","cluster":{"server":"s","certificate-authority-data":"QR=="}}]}}"#;
    kubectl(setup.hub, &format!("patch {target} -p {garbled}")).await?;
    let rows = setup.list().await?;
    assert_eq!([&rows[0]["status"], &rows[2]["status"]], ["OK", "Unreadable"]);
    assert_names_the_hub(&setup, &rows[2]);

    let hub = admin(setup.hub);
    let profile = setup.profile("east").await?;
    let mut status = json!(profile.status);
    let condition = |type_, reason| json!({"type": type_, "status": "False", "reason": reason, "message": "why", "lastTransitionTime": "2020-01-01T00:00:00Z"});
    status["conditions"] = json!([
        condition("ControlPlaneHealthy", "ClusterUnhealthy"),
        condition("CredentialRenewed", "Forbidden")
    ]);
    hub.replace_status(&profile, &status).await?;
    let table = setup.run("list", None).await?.success()?;
    assert!(
        table.contains(" ClusterUnhealthy ") && table.contains("east: renewal fails: why"),
        "{table}"
    );
    assert_eq!(setup.list().await?[0]["status"], "ClusterUnhealthy");
    status["conditions"] = json!([]);
    hub.replace_status(&setup.profile("east").await?, &status).await?;
    setup.rename_provider("east", "other").await?;
    assert_eq!(setup.list().await?[0]["status"], "Plugin");
    setup.rename_provider("east", "secretreader").await?;

    // Its claims are {"exp":1}.
    secret.string_data = Some([("token".into(), "h.eyJleHAiOjF9.s".into())].into());
    secret = hub.replace(&secret).await?;
    let row = &setup.list().await?[0];
    assert_eq!([&row["status"], &row["expires"]], ["CredentialExpired", "1970-01-01T00:00:01Z"]);
    assert_names_the_hub(&setup, row);
    secret.annotations_mut().insert("lanyard.dev/server".into(), west.server().into());
    secret = hub.replace(&secret).await?;
    assert_eq!(setup.list().await?[0]["status"], "PinMismatch");
    assert_names_the_hub(&setup, &setup.list().await?[0]);
    hub.delete(&secret).await?;
    hub.delete(&hub.get::<ClusterProfile>(&Key::new(lab, "east")).await?.unwrap()).await?;
    let rows = setup.list().await?;
    assert_eq!(
        [&rows[0]["status"], &rows[1]["status"]],
        ["CredentialUnavailable", "InvalidProfile"]
    );
    assert_names_the_hub(&setup, &rows[0]);
    assert_names_the_hub(&setup, &rows[1]);
    Ok(())
}

/// A pasted command without the user's `--kubeconfig` would act on the current context.
#[track_caller]
fn assert_names_the_hub(setup: &Setup, row: &Value) {
    let flag = format!(" --kubeconfig {}`", setup.hub.kubeconfig().display());
    assert!(row["message"].as_str().is_some_and(|message| message.contains(&flag)), "{row}");
}
