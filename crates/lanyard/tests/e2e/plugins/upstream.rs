//! The stock plugins' own provider files, with Lanyard under their file names.

use std::os::unix::fs::symlink;
use std::path::Path;
use std::{env, fs};

use anyhow::Result;
use k8s_openapi::api::authentication::v1::SelfSubjectReview;
use lanyard_access::consumer::{Consumer, HubIdentity, ProviderFile};
use lanyard_access::{KUBECONFIG_READER, SECRET_READER};
use lanyard_runtime::Kube;
use lanyard_sandbox::{Exit, Folder};
use serde_json::json;

use super::rig::{CredentialNamespace, configured, endpoint, kubeconfig};
use crate::fleet;

const TEST: &str = "plugins::upstream::the_stock_provider_files_work_unchanged";
const NAMESPACE: &str = "stock-files";

/// The files' commands are relative to the working directory, which all tests of a process share.
/// So the test runs again in a child, to which this variable gives the hub's kubeconfig.
const CHILD: &str = "LANYARD_TEST_HUB";

#[tokio::test]
async fn the_stock_provider_files_work_unchanged() -> Result<()> {
    if let Some(hub) = env::var_os(CHILD) {
        return connect(HubIdentity {
            kubeconfig: Some(hub),
            ..HubIdentity::in_cluster(NAMESPACE)
        })
        .await;
    }
    let credentials = CredentialNamespace::new(NAMESPACE).await?;
    let stored = kubeconfig(endpoint(credentials.east), json!({"token": credentials.token}));
    credentials.put_unpinned("file", json!({"value": stored})).await?;
    credentials.put_unpinned("east", json!({"token": credentials.token})).await?;
    let cases = [
        (SECRET_READER, json!({"clusterName": "east"})),
        (KUBECONFIG_READER, json!({"name": "file", "key": "value"})),
    ];
    for (provider, config) in cases {
        let Some(file) = fleet::upstream(&format!("access/{provider}.json")) else { continue };
        let folder = Folder::new("consumer")?;
        folder.write("providers.json", file)?;
        let offered =
            json!([{"name": provider, "cluster": configured(endpoint(credentials.east), &config)}]);
        let profile = json!({
            "metadata": {"name": "east"},
            "spec": {"clusterManager": {"name": "another"}},
            "status": {"accessProviders": offered},
        });
        folder.write("profile.json", profile.to_string())?;
        fs::create_dir(folder.path().join("bin"))?;
        symlink(fleet::binary(), folder.path().join(format!("bin/{provider}-plugin")))?;

        let mut child = folder.command(env::current_exe()?);
        child
            .args(["--exact", TEST])
            .env(CHILD, &credentials.kubeconfig)
            .current_dir(folder.path());
        let exit = Exit::of(child).await?;
        assert!(exit.stdout.contains("ok. 1 passed"), "{provider}: {exit:?}");
    }
    Ok(())
}

async fn connect(identity: HubIdentity) -> Result<()> {
    lanyard_net::install_tls_provider();
    let consumer = Consumer::new(ProviderFile::load(Path::new("providers.json"))?, identity);
    let client = consumer.connect(&serde_json::from_slice(&fs::read("profile.json")?)?).await?;
    let review = Kube::from(client).create(&SelfSubjectReview::default()).await?;
    let user = review.status.and_then(|status| status.user_info?.username);
    assert_eq!(user, Some(format!("system:serviceaccount:{NAMESPACE}:guest")));
    Ok(())
}
