//! Who a plugin is on the hub.

use std::fs;

use anyhow::{Context, Result};
use lanyard_access::consumer::{HUB_CONTEXT, HUB_KUBECONFIG, HUB_NAMESPACE};
use lanyard_sandbox::Folder;
use serde_json::{Value, json};

use super::rig::{Plugin, Store};
use crate::scene::MARKER;

type Variables = Vec<(&'static str, String)>;

/// The folder and the variables that a pod of the store's reader would have.
async fn pod(store: &Store) -> Result<(Folder, Variables)> {
    let (hub, folder) = (store.place.cluster, Folder::new("pod")?);
    folder.write("token", hub.service_account_token(store.namespace(), "reader", &[]).await?)?;
    folder.write("ca.crt", hub.ca_pem())?;
    folder.write("namespace", store.namespace())?;
    let address = hub.server().trim_start_matches("https://");
    let (host, port) = address.rsplit_once(':').context("the hub has no port")?;
    let variables = vec![
        ("KUBERNETES_SERVICE_HOST", host.to_owned()),
        ("KUBERNETES_SERVICE_PORT", port.to_owned()),
        ("LANYARD_SERVICE_ACCOUNT_DIR", folder.path().display().to_string()),
    ];
    Ok((folder, variables))
}

fn plugin(store: &Store, args: &[&str], env: &[(&'static str, String)]) -> Plugin {
    let mut plugin = Plugin::new(store.east, args, json!({"clusterName": "east"}));
    plugin.env = env.to_vec();
    plugin
}

async fn whoami(store: &Store, flags: &[&str], env: &[(&'static str, String)]) -> Result<Value> {
    plugin(store, &[&["whoami", "-o=json"], flags].concat(), env).reply().await
}

#[tokio::test]
async fn each_source_works_alone_and_beats_those_after_it() -> Result<()> {
    let names = ["flags", "caller", "pod", "environment"];
    let mut stores = Vec::new();
    for name in names {
        stores.push(Store::new(&format!("source-{name}")).await?);
    }
    let (_folder, in_pod) = pod(&stores[2]).await?;
    let flag = format!("--kubeconfig={}", stores[0].kubeconfig);
    let variables = [
        vec![],
        vec![(HUB_KUBECONFIG, stores[1].kubeconfig.clone())],
        in_pod,
        vec![("KUBECONFIG", stores[3].kubeconfig.clone())],
    ];
    // A reader has rights in its own namespace only, so success shows that nothing was mixed.
    for (rank, (name, store)) in names.iter().zip(&stores).enumerate() {
        let flags = if rank == 0 { vec![flag.as_str()] } else { vec![] };
        let args = [&["secret"], &flags[..]].concat();
        let conflict = variables[rank..].concat();
        assert_eq!(plugin(store, &args, &variables[rank]).user().await?, store.guest());
        assert_eq!(plugin(store, &args, &conflict).user().await?, store.guest());
        let only = plugin(store, &["secret", &flag, "--identity-from", name], &variables.concat());
        assert_eq!(only.user().await?, store.guest());

        let report = whoami(store, &flags, &conflict).await?;
        let told = ["source", "alsoPresent", "server", "user", "namespace"].map(|key| &report[key]);
        let server = store.place.cluster.server();
        assert_eq!(
            json!(told),
            json!([name, names[rank + 1..], server, store.reader(), store.namespace()])
        );
    }
    Ok(())
}

#[tokio::test]
async fn a_caller_hands_over_its_pod_or_its_list_of_kubeconfigs() -> Result<()> {
    let (own, other) = (Store::new("handover-own").await?, Store::new("handover-other").await?);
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
    let store = Store::new("lone-flag").await?;
    let (_folder, mut env) = pod(&store).await?;
    let report = plugin(&store, &["whoami", "--namespace=default"], &env).run().await?.success()?;
    assert!(report.contains("pod completes") && report.contains(&store.reader()), "{report}");
    let args = ["secret", "--namespace=default"];
    let forbidden = ["forbidden", "source flags: the pod's ServiceAccount; namespace default"];
    plugin(&store, &args, &env).refuses(&forbidden).await?;
    env.push(("KUBECONFIG", store.kubeconfig.clone()));
    plugin(&store, &args, &env).refuses(&["add --kubeconfig or --in-cluster"]).await
}

#[tokio::test]
async fn a_broken_source_is_not_passed_over_and_no_source_is_not_made_up() -> Result<()> {
    let store = Store::new("broken-source").await?;
    let (folder, in_pod) = pod(&store).await?;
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
        env.push(("KUBECONFIG", store.kubeconfig.clone()));
        plugin(&store, &args, &env).refuses(&expected).await?;
    }

    let bare = plugin(&store, &["secret"], &[]);
    fs::create_dir(bare.cli.folder().path().join(".kube"))?;
    bare.cli.folder().write(".kube/config", fs::read(&store.kubeconfig)?)?;
    bare.refuses(&["no identity source"]).await
}

#[tokio::test]
async fn a_plugin_does_not_run_itself_to_reach_the_hub() -> Result<()> {
    let store = Store::new("nesting").await?;
    // Under the second name it is not recognised, as behind a script.
    for (name, expected) in [("lanyard", "--kubeconfig"), ("renamed", "no Lanyard plugin")] {
        let mut plugin = plugin(&store, &["secret"], &[]).called(name)?;
        plugin.env.push(("KUBECONFIG", plugin.kubeconfig()?.display().to_string()));
        plugin.refuses(&["source environment", expected]).await?;
    }
    Ok(())
}
