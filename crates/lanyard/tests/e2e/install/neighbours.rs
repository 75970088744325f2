//! What both tools make of the other instances on a hub.

use anyhow::Result;

use super::{assert_refused, helm, installed, kubectl, lanyard};
use crate::fleet::{create_namespaces, start_member};

#[tokio::test]
async fn an_overlap_and_anothers_own_namespace_are_refused() -> Result<()> {
    let hub = &start_member("neighbours").await?;
    create_namespaces(hub, &["a", "b"]).await?;
    lanyard(hub, "install", "first", "--watch-namespaces a,third-system").await?.success()?;
    // A tenant's labels make no instance.
    let forged = "{apiVersion: v1, kind: ServiceAccount, metadata: {name: x, namespace: b,
                   labels: {lanyard.dev/install: x, lanyard.dev/install-namespace: b}}}";
    hub.apply(forged).await?;

    // The instance, its watch list, the exit status, and what is said.
    let cases = [
        ("second", "b", 0, None),
        ("second", "a,b", 1, Some("instance first also watches a,")),
        ("second", "", 1, Some("instance first also watches a,third-system,")),
        ("second", "b,first-system", 1, Some("holds the cluster credentials of instance first")),
        ("third", "b", 1, Some("instance first reads namespace third-system")),
    ];
    for (name, list, code, expected) in cases {
        let flag =
            if list.is_empty() { String::new() } else { format!("--watch-namespaces {list}") };
        let value = if list.is_empty() {
            String::new()
        } else {
            format!("--set watchNamespaces={{{list}}}")
        };
        let by_cli = lanyard(hub, "install", name, &format!("--dry-run {flag}")).await?;
        let by_helm = helm(hub, "install", name, &format!("--dry-run=server {value}")).await?;
        for exit in [by_cli, by_helm] {
            let said = format!("{}{}", exit.stdout, exit.stderr);
            assert_eq!(exit.code, Some(code), "{list}: {}", exit.stderr);
            assert_eq!(
                said.contains(expected.unwrap_or("also watches")),
                expected.is_some(),
                "{list}: {}",
                exit.stderr
            );
        }
    }

    // Only a module that both run gets in the way.
    for expected in [None, Some("status and drafts there")] {
        let by_cli = lanyard(hub, "install", "second", "--dry-run --modules packages").await?;
        let by_helm =
            helm(hub, "install", "second", "--dry-run=server --set modules={packages}").await?;
        for exit in [by_cli, by_helm] {
            match expected {
                Some(why) => assert_refused(&exit, 1, why),
                None => drop(exit.success()?),
            }
        }
        lanyard(hub, "install", "first", "--modules packages").await?.success()?;
    }

    let refused = lanyard(hub, "install", "second", "--inventory-namespaces first-system").await?;
    assert_refused(&refused, 1, "holds the cluster credentials");
    assert_eq!(installed(hub, "second").await?, "");

    // An overlap that exists already must not block the change that ends it.
    let values = "--create-namespace --set modules={packages},watchNamespaces={b}";
    helm(hub, "install", "second", values).await?.success()?;
    let overlap =
        "serviceaccount first -n first-system --overwrite lanyard.dev/watch-namespaces=a,b";
    kubectl(hub, &format!("annotate {overlap}")).await?;
    let note = helm(hub, "upgrade", "second", values).await?.success()?;
    assert!(note.contains("WARNING: instance first also watches b,"), "{note}");
    let exit = lanyard(hub, "install", "first", "").await?;
    assert!(exit.stderr.contains("warning: instance second also watches b,"), "{exit:?}");
    exit.success()?;
    Ok(())
}

#[tokio::test]
async fn a_selector_must_exclude_its_neighbours_and_is_not_lost_by_omission() -> Result<()> {
    let hub = &start_member("selectors").await?;
    create_namespaces(hub, &["a", "b"]).await?;
    kubectl(hub, "label namespace a shard=a").await?;
    helm(hub, "install", "first", "--create-namespace --set watchSelector=shard=a")
        .await?
        .success()?;
    let forgotten = helm(hub, "upgrade", "first", "--set logLevel=debug").await?;
    assert_refused(&forgotten, 1, "would return watchSelector (now shard=a)");

    let cases = [
        ("--watch-selector shard=b", "watchSelector=shard=b", None),
        ("--watch-namespaces b", "watchNamespaces={b}", None),
        ("--watch-namespaces a,b", "watchNamespaces={a,b}", Some("also watches a,")),
        ("--watch-selector team", "watchSelector=team", Some("that matches shard=a,team,")),
        ("", "logLevel=info", Some("that matches shard=a,")),
    ];
    for (flag, value, expected) in cases {
        let by_cli = lanyard(hub, "install", "second", &format!("--dry-run {flag}")).await?;
        let by_helm =
            helm(hub, "install", "second", &format!("--dry-run=server --set {value}")).await?;
        for exit in [by_cli, by_helm] {
            match expected {
                Some(why) => assert_refused(&exit, 1, why),
                None => drop(exit.success()?),
            }
        }
    }

    let exit = lanyard(hub, "install", "second", "--watch-selector shard=b").await?;
    assert!(exit.stderr.contains("no namespace matches"), "{exit:?}");
    lanyard(hub, "install", "second", "").await?.success()?;
    let account = kubectl(hub, "get serviceaccount second -n second-system -o yaml").await?;
    assert!(account.contains("lanyard.dev/watch-selector: shard=b"), "{account}");
    Ok(())
}
