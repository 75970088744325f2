//! `lanyard map`, against what the operator does, and its page in a browser.

mod browser;

use anyhow::Result;
use k8s_openapi::api::rbac::v1::{Role, RoleBinding};
use lanyard_api::gateway::ReferenceGrant;
use lanyard_api::lanyard::{SecretSource, SyncedSecret};
use lanyard_api::multicluster::ClusterProfile;
use serde_json::{Value, json};

use self::browser::Browser;
use crate::explain::explain;
use crate::fixture::{Fixture, MARKER, all_clusters};
use crate::fleet::{self, EVENTUALLY};
use crate::packages::rig::{self, Rig};
use crate::test_namespace::TestNamespace;

async fn map(args: &[&str]) -> Result<String> {
    fleet::cli().run_on(fleet::hub().await, &[&["map"], args].concat()).await?.success()
}

async fn without(kind: &str, name: &str, ns: &TestNamespace<'_>) -> Result<Value> {
    let args = ["-ojson", "--without", &format!("{kind}/{name}"), "-n", &ns.namespace];
    Ok(serde_json::from_str(&map(&args).await?)?)
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().unwrap().iter()
}

/// A string, without all up to its last slash.
fn word(text: &Value) -> &str {
    text.as_str().unwrap().rsplit('/').next().unwrap()
}

/// The reaches of `team`. Other tests' are on the same hub.
fn reaches(map: &Value, team: &TestNamespace<'_>) -> Vec<String> {
    let own = items(&map["reaches"]).filter(|edge| edge["team"] == *team.namespace);
    own.map(|edge| {
        let by = items(&edge["by"]).map(|by| &by["type"]);
        let words = [&edge["access"], &edge["target"], &edge["state"]].into_iter().chain(by);
        Vec::from_iter(words.map(word)).join(" ")
    })
    .collect()
}

fn stops(map: &Value) -> Vec<String> {
    let stops = items(&map["without"]["objects"]).map(|object| {
        let words = [&object["name"], &object["effect"]].into_iter().chain(items(&object["loses"]));
        Vec::from_iter(words.map(word)).join(" ")
    });
    stops.collect()
}

async fn grant(
    ns: &TestNamespace<'_>,
    name: &str,
    teams: &[&TestNamespace<'_>],
    cluster: &str,
) -> Result<()> {
    let from = teams.iter().map(
        |team| json!({"group": "lanyard.dev", "kind": "SyncedSecret", "namespace": team.namespace}),
    );
    let to = rig::overlay(all_clusters(), json!({"name": cluster}));
    let spec = json!({"spec": {"from": Vec::from_iter(from), "to": [to]}});
    ns.apply::<ReferenceGrant>(name, spec).await.map(drop)
}

#[tokio::test]
async fn what_would_stop_without_a_grant_does_stop() -> Result<()> {
    let (fixture, east, west) =
        tokio::join!(Fixture::shared("mapped"), fleet::east(), fleet::west());
    let fixture = fixture?;
    let Fixture { a, fleet, .. } = &fixture;
    let (on_east, on_west) = (fixture.join(east).await?, fixture.join(west).await?);
    let operator = fixture.run().await?;
    fixture.deliver().await?;
    grant(fleet, "east", &[a], "east").await?;

    assert_eq!(stops(&without("referencegrant", "east", fleet).await?), [""; 0]);
    let wide = without("referencegrant", &a.namespace, fleet).await?;
    let vault = "read vault inUse sameNamespace";
    assert_eq!(
        reaches(&wide, a),
        ["deliver east inUse grant grant", "deliver west inUse grant", vault]
    );
    assert_eq!(stops(&wide), ["db narrowed west"]);
    assert!(!wide.to_string().contains(MARKER));
    fleet.withdraw(a).await?;
    let selected =
        |synced: &SyncedSecret| Some(synced.status.as_ref()?.clusters.as_ref()?.selected);
    a.sees("db", EVENTUALLY, |synced| selected(synced) == Some(1)).await?;
    fixture.rotate(2).await?;
    on_east.has_password("db", 2, EVENTUALLY).await?;
    on_west.still_has_password("db", 1).await?;

    assert_eq!(stops(&without("referencegrant", "east", fleet).await?), ["db refused east"]);
    fleet.delete::<ReferenceGrant>("east").await?;
    a.synced("db", "RefNotPermitted", EVENTUALLY).await?;
    assert_eq!(
        reaches(&serde_json::from_str(&map(&["-ojson"]).await?)?, a),
        ["deliver * refused", vault]
    );
    let gone = without("referencegrant", "east", fleet).await.unwrap_err().to_string();
    assert!(gone.contains("there is no ReferenceGrant mapped-fleet/east"), "{gone}");

    // A member of the team cannot see the inventory's grants, and is told so.
    let rule = json!({"apiGroups": ["lanyard.dev"], "resources": ["*"], "verbs": ["list"]});
    a.apply::<Role>("member", json!({"rules": [rule]})).await?;
    let role = json!({"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": "member"});
    let binding = json!({"roleRef": role, "subjects": [{"kind": "User", "name": "mapper"}]});
    a.apply::<RoleBinding>("member", binding).await?;
    let kubeconfig =
        format!("--kubeconfig={}", fixture.hub.user_kubeconfig("mapper", &[])?.display());
    lanyard_sandbox::wait::until("the member's map", EVENTUALLY, async || {
        let printed = fleet::cli().run(&["map", "-ojson", "-n", &a.namespace, &kubeconfig]).await?;
        let seen: Value = serde_json::from_str(&printed.success()?)?;
        anyhow::ensure!(reaches(&seen, a) == ["deliver * unknown", vault], "{seen:#}");
        let unseen = seen["unseen"].to_string();
        assert!(unseen.contains("any ReferenceGrant: you may not list"), "{unseen}");
        assert!(unseen.contains("any SyncedSecret outside mapped-a:"), "{unseen}");
        Ok(())
    })
    .await?;
    fixture.finish(operator).await
}

#[tokio::test]
async fn a_default_token_that_the_operator_does_not_use_is_not_shown() -> Result<()> {
    let fixture = Fixture::shared("mapped-token").await?;
    let (team, operator) = (&fixture.b, fixture.run().await?);
    let shown =
        async || anyhow::Ok(reaches(&serde_json::from_str(&map(&["-ojson"]).await?)?, team));
    team.item("db", "vaults/v/items/i", json!({})).await?;
    team.item_reports("db", "SourceNotFound").await?;
    assert_eq!(shown().await?, ["read default Connect token refused"]);

    // By its name this source serves the namespace's items, though it is for another store.
    let vault =
        json!({"address": fixture.vault.address(), "auth": {"tokenSecretRef": {"name": "none"}}});
    team.apply::<SecretSource>("onepassword", json!({"spec": {"vault": vault}})).await?;
    team.item_reports("db", "InvalidSpec").await?;
    assert_eq!(
        shown().await?,
        ["read onepassword permitted sameNamespace", "read onepassword refused"]
    );
    let tree = explain(team, "onepassworditem/db", "tree").await?.stdout;
    assert!(tree.contains("[BROKEN] SecretSource") && !tree.contains("default"), "{tree}");
    fixture.finish(operator).await
}

#[tokio::test]
async fn a_delegate_takes_over_from_a_grant_until_its_binding_goes() -> Result<()> {
    let rig = Rig::new("mapped-packages").await?;
    let Rig { a, fleet, .. } = &rig;
    rig.blueprints(fleet, rig::INJECTED).await?;
    rig.repository(fleet, "edge", json!({"writableFrom": [a.namespace]})).await?;
    rig::site(fleet, "site", "north").await?;
    rig::grant(fleet, a, &[rig::all_repositories(), rig::all_config_maps()]).await?;
    rig::delegate(fleet, a, &["repositories", "configmaps"]).await?;
    let there = json!({"namespace": fleet.namespace});
    let injectors = json!([{"namespace": fleet.namespace, "name": "site"}]);
    for (name, account) in [("delegated", rig::DELEGATE), ("granted", "")] {
        let spec = json!({"upstream": there, "downstream": there, "injectors": injectors, "serviceAccountName": account});
        rig::variant(a, name, spec).await?;
    }
    let operator = rig.run().await?;
    rig::current(a, "granted").await?;

    let ungranted = without("referencegrant", &a.namespace, fleet).await?;
    assert_eq!(stops(&ungranted), ["granted refused site blueprints edge"]);
    assert!(reaches(&ungranted, a).contains(&"push edge inUse grant delegate writableFrom".into()));
    assert_eq!(stops(&without("rolebinding", &a.namespace, fleet).await?), [""; 0]);
    fleet.withdraw(a).await?;
    rig::says(a, "granted", "RefNotPermitted", "").await?;
    rig::variant(
        a,
        "delegated",
        json!({
            "upstream": there, "downstream": there, "injectors": injectors,
            "serviceAccountName": rig::DELEGATE, "labels": {"round": "2"},
        }),
    )
    .await?;
    rig::current(a, "delegated").await?;

    let unbound = without("rolebinding", &a.namespace, fleet).await?;
    assert_eq!(stops(&unbound), ["delegated refused site blueprints edge"]);
    fleet.delete::<RoleBinding>(&a.namespace).await?;
    // The operator does not watch bindings, so it learns at its next pass.
    let operator = rig.restart(operator).await?;
    rig::says(a, "delegated", "RefNotPermitted", "").await?;
    rig.finish(operator).await
}

#[tokio::test]
async fn the_page_finds_and_lights_exactly_what_is_reached() -> Result<()> {
    const HOSTILE: &str = "</script></title><img src=x onerror=\"document.title=1\">'&amp;";
    const LIT: &str =
        "[...document.querySelectorAll('.shape.lit .name')].map(it => it.textContent).sort()";
    const MATCHES: &str = "[...document.querySelectorAll('#matches a')].map(it => it.textContent)";
    let Some(mut browser) = Browser::start().await? else { return Ok(()) };
    let fixture = Fixture::shared("paged").await?;
    let Fixture { a, b, fleet, .. } = &fixture;
    for name in ["one", "two", "three"] {
        let spec = json!({"clusterManager": {"name": "other"}, "displayName": format!("{name}{HOSTILE}\u{1b}")});
        let metadata = json!({"labels": {"paged": name}});
        fleet.apply::<ClusterProfile>(name, json!({"metadata": metadata, "spec": spec})).await?;
    }
    grant(fleet, "shared", &[a, b], "one").await?;
    grant(fleet, "own", &[b], "two").await?;
    let vault =
        json!({"address": format!("https://user:{MARKER}@vault.example"), "pathPrefix": HOSTILE});
    a.merge::<SecretSource>("vault", json!({"spec": {"vault": vault}})).await?;
    let page = map(&["-ohtml"]).await?;
    assert!(!page.contains(MARKER));

    browser.open(&page, "").await?;
    let heading = r"/^Hub \S+:\d+ at 20/.test(document.getElementById('hub').textContent)";
    browser.sees(heading, json!(true)).await?;
    browser.press("/").await?;
    browser.write("paged-a").await?;
    browser.sees(MATCHES, json!(["paged-a namespace", "paged-a/vault source"])).await?;
    browser.press("Enter").await?;
    browser.sees("location.hash", json!("#Namespace/paged-a")).await?;
    browser
        .sees(LIT, json!(["paged-a", "paged-a/vault", "paged-fleet/one", "paged-fleet/shared"]))
        .await?;
    browser.sees("document.querySelectorAll('.line.lit').length", json!(4)).await?;
    let dimmed = "getComputedStyle(document.querySelector('.shape:not(.lit)')).opacity";
    browser.sees(dimmed, json!("0.35")).await?;

    browser.press("Escape").await?;
    browser.sees(LIT, json!([])).await?;
    browser.write("paged=one").await?;
    browser.press("ArrowDown").await?;
    browser.press("Enter").await?;
    browser
        .sees(LIT, json!(["paged-a", "paged-b", "paged-fleet/one", "paged-fleet/shared"]))
        .await?;

    browser.open(&page, "#ClusterProfile/paged-fleet/two").await?;
    browser.sees(LIT, json!(["paged-b", "paged-fleet/own", "paged-fleet/two"])).await?;
    let about = format!("two{HOSTILE}\\u{{1b}} · paged=two");
    browser.sees("document.getElementById('about').textContent", json!(about)).await?;
    let intact = "[document.images.length, document.scripts.length, document.title]";
    browser.sees(intact, json!([0, 2, "Lanyard: who reaches what"])).await?;

    // The picture alone is well-formed XML, with the same text.
    browser.open("", "").await?;
    let picture = format!(
        "(it => [it.querySelectorAll('parsererror, img, script').length, it.textContent.includes({})])\
         (new DOMParser().parseFromString({}, 'image/svg+xml').documentElement)",
        json!(HOSTILE),
        json!(map(&["-osvg"]).await?),
    );
    browser.sees(&picture, json!([0, true])).await?;
    assert_eq!(browser.complaints, [Value::Null; 0]);
    Ok(())
}
