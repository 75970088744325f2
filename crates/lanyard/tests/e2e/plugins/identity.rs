//! Who a plugin is on the hub.

use std::fs;

use anyhow::{Context, Result};
use lanyard_access::consumer::{HUB_CONTEXT, HUB_KUBECONFIG, HUB_NAMESPACE};
use lanyard_sandbox::Folder;
use serde_json::{Value, json};

use super::rig::{CredentialNamespace, Plugin};
use crate::fixture::MARKER;

type Variables = Vec<(&'static str, String)>;

/// The folder and the variables that a pod of the store's reader would have.
async fn pod(credentials: &CredentialNamespace) -> Result<(Folder, Variables)> {
    let (hub, folder) = (credentials.ns.cluster, Folder::new("pod")?);
    folder
        .write("token", hub.service_account_token(credentials.namespace(), "reader", &[]).await?)?;
    folder.write("ca.crt", hub.ca_pem())?;
    folder.write("namespace", credentials.namespace())?;
    let address = hub.server().trim_start_matches("https://");
    let (host, port) = address.rsplit_once(':').context("the hub has no port")?;
    let variables = vec![
        ("KUBERNETES_SERVICE_HOST", host.to_owned()),
        ("KUBERNETES_SERVICE_PORT", port.to_owned()),
        ("LANYARD_SERVICE_ACCOUNT_DIR", folder.path().display().to_string()),
    ];
    Ok((folder, variables))
}

fn plugin(
    credentials: &CredentialNamespace,
    args: &[&str],
    env: &[(&'static str, String)],
) -> Plugin {
    let mut plugin = Plugin::new(credentials.east, args, json!({"clusterName": "east"}));
    plugin.env = env.to_vec();
    plugin
}

async fn whoami(
    credentials: &CredentialNamespace,
    flags: &[&str],
    env: &[(&'static str, String)],
) -> Result<Value> {
    plugin(credentials, &[&["whoami", "-o=json"], flags].concat(), env).reply().await
}

#[tokio::test]
async fn each_source_works_alone_and_beats_those_after_it() -> Result<()> {
    let names = ["flags", "caller", "pod", "environment"];
    let mut namespaces = Vec::new();
    for name in names {
        namespaces.push(CredentialNamespace::new(&format!("source-{name}")).await?);
    }
    let (_folder, in_pod) = pod(&namespaces[2]).await?;
    let flag = format!("--kubeconfig={}", namespaces[0].kubeconfig);
    let variables = [
        vec![],
        vec![(HUB_KUBECONFIG, namespaces[1].kubeconfig.clone())],
        in_pod,
        vec![("KUBECONFIG", namespaces[3].kubeconfig.clone())],
    ];
    // A reader has permissions in its own namespace only, so success shows that nothing was mixed.
    for (rank, (name, credentials)) in names.iter().zip(&namespaces).enumerate() {
        let flags = if rank == 0 { vec![flag.as_str()] } else { vec![] };
        let args = [&["secret"], &flags[..]].concat();
        let conflict = variables[rank..].concat();
        assert_eq!(plugin(credentials, &args, &variables[rank]).user().await?, credentials.guest());
        assert_eq!(plugin(credentials, &args, &conflict).user().await?, credentials.guest());
        let only =
            plugin(credentials, &["secret", &flag, "--identity-from", name], &variables.concat());
        assert_eq!(only.user().await?, credentials.guest());

        let report = whoami(credentials, &flags, &conflict).await?;
        let told = ["source", "alsoPresent", "server", "user", "namespace"].map(|key| &report[key]);
        let server = credentials.ns.cluster.server();
        assert_eq!(
            json!(told),
            json!([name, names[rank + 1..], server, credentials.reader(), credentials.namespace()])
        );
    }
    Ok(())
}

#[tokio::test]
async fn a_caller_hands_over_its_pod_or_its_list_of_kubeconfigs() -> Result<()> {
    let (own, other) = (
        CredentialNamespace::new("handover-own").await?,
        CredentialNamespace::new("handover-other").await?,
    );
    other.admit(&own).await?;
    let (folder, in_pod) = pod(&own).await?;
    let namespace = (HUB_NAMESPACE, other.namespace().to_owned());
    let first = folder.write("first", "current-context: elsewhere")?;
    let list = (HUB_KUBECONFIG, format!("{}:{}", first.display(), own.kubeconfig));
    let cases = [
        [&in_pod[..], &[namespace.clone(), ("KUBECONFIG", other.kubeconfig.clone())]].concat(),
        vec![list, (HUB_CONTEXT, "hub".into()), namespace],
    ];
    for env in cases {
        assert_eq!(plugin(&own, &["secret"], &env).user().await?, other.guest());
        let report = whoami(&own, &[], &env).await?;
        assert_eq!(json!([report["source"], report["user"]]), json!(["caller", own.reader()]));
    }
    assert_eq!(plugin(&own, &["secret", "--in-cluster"], &in_pod).user().await?, own.guest());
    Ok(())
}

#[tokio::test]
async fn a_lone_namespace_flag_is_completed_only_beyond_doubt() -> Result<()> {
    let credentials = CredentialNamespace::new("lone-flag").await?;
    let (_folder, mut env) = pod(&credentials).await?;
    let report =
        plugin(&credentials, &["whoami", "--namespace=default"], &env).run().await?.success()?;
    assert!(report.contains("pod completes") && report.contains(&credentials.reader()), "{report}");
    let args = ["secret", "--namespace=default"];
    let forbidden = ["forbidden", "source flags: the pod's ServiceAccount; namespace default"];
    plugin(&credentials, &args, &env).refuses(&forbidden).await?;
    env.push(("KUBECONFIG", credentials.kubeconfig.clone()));
    plugin(&credentials, &args, &env).refuses(&["add --kubeconfig or --in-cluster"]).await
}

#[tokio::test]
async fn a_broken_source_is_not_passed_over_and_no_source_is_not_made_up() -> Result<()> {
    let credentials = CredentialNamespace::new("broken-source").await?;
    let (folder, in_pod) = pod(&credentials).await?;
    fs::remove_file(folder.path().join("token"))?;
    let garbled = folder.write("garbled", format!("users: {MARKER}"))?.display().to_string();
    let cases = [
        (
            vec!["secret", "--kubeconfig", &garbled],
            vec![],
            ["source flags", "not a valid kubeconfig"],
        ),
        (
            vec!["secret"],
            vec![(HUB_KUBECONFIG, "missing".into())],
            ["source caller", "cannot read"],
        ),
        (vec!["secret"], vec![(HUB_CONTEXT, "hub".into())], ["source caller", "no kubeconfig"]),
        (vec!["secret"], in_pod, ["source pod", "cannot read"]),
        (vec!["secret", "--context=other"], vec![], ["source flags", "no context other"]),
        (vec!["secret", "--identity-from=pod"], vec![], ["only pod", "present: environment"]),
    ];
    for (args, mut env, expected) in cases {
        env.push(("KUBECONFIG", credentials.kubeconfig.clone()));
        plugin(&credentials, &args, &env).refuses(&expected).await?;
    }

    let bare = plugin(&credentials, &["secret"], &[]);
    fs::create_dir(bare.cli.folder().path().join(".kube"))?;
    bare.cli.folder().write(".kube/config", fs::read(&credentials.kubeconfig)?)?;
    bare.refuses(&["no identity source"]).await
}

#[tokio::test]
async fn a_plugin_does_not_run_itself_to_reach_the_hub() -> Result<()> {
    let credentials = CredentialNamespace::new("nesting").await?;
    // Under the second name it is not recognised, as behind a script.
    for (name, expected) in [("lanyard", "--kubeconfig"), ("renamed", "no Lanyard plugin")] {
        let mut plugin = plugin(&credentials, &["secret"], &[]).called(name)?;
        plugin.env.push(("KUBECONFIG", plugin.kubeconfig()?.display().to_string()));
        plugin.refuses(&["source environment", expected]).await?;
    }
    Ok(())
}
