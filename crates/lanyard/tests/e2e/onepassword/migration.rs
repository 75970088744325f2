//! Taking over from the 1Password operator, and moving on to a SyncedSecret.

use anyhow::Result;
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::Secret;
use kube::api::{Patch, PatchParams};
use kube::{Resource, ResourceExt};
use lanyard_api::condition::ConditionStatus;
use lanyard_api::onepassword::{FINALIZER, IGNORE_TAG, ITEM_PATH, ITEM_VERSION, OnePasswordItem};
use lanyard_runtime::status::Reported;
use lanyard_sandbox::Exit;
use serde_json::{Value, json};

use super::teams::own_source;
use super::{Account, DB, asking, login, workload};
use crate::fixture::{Fixture, message, password, polls};
use crate::fleet::{self, EVENTUALLY};

/// A Secret as the 1Password operator leaves it.
fn left_behind(account: &Account, owners: Value) -> Value {
    let annotations = json!({ITEM_PATH: format!("vaults/{}/items/{}", account.vault, account.db), ITEM_VERSION: "1"});
    json!({"metadata": {"annotations": annotations, "ownerReferences": owners}, "stringData": {"password": password(1)}})
}

#[tokio::test]
async fn the_old_operators_secrets_are_adopted_unchanged_and_its_finalizers_released() -> Result<()>
{
    let (fixture, account) = (Fixture::shared("op-adopt").await?, Account::start()?);
    let held = json!({"metadata": {"finalizers": [FINALIZER, "example.com/theirs"]}});
    let item = fixture.a.item("owned", DB, held).await?;
    let upstreams_status = json!({"status": {"conditions": [{"type": "Ready", "status": "True"}]}});
    fixture
        .a
        .api::<OnePasswordItem>()
        .patch_status("owned", &PatchParams::default(), &Patch::Merge(upstreams_status))
        .await?;
    fixture.a.item("ownerless", DB, json!({})).await?;
    let finalized = |mut workload: Value| {
        workload["metadata"]["finalizers"] = json!([FINALIZER]);
        workload
    };
    let app = finalized(workload(asking(DB, "annotated"), &["owned", "ownerless"]));
    let app = fixture.a.apply::<Deployment>("app", app).await?;
    let mut before = Vec::new();
    for (name, owner) in
        [("owned", item.owner_ref(&())), ("ownerless", None), ("annotated", app.owner_ref(&()))]
    {
        before.push(
            fixture
                .a
                .apply::<Secret>(name, left_behind(&account, json!(Vec::from_iter(owner))))
                .await?,
        );
    }
    fixture.a.apply::<Deployment>("stranded", finalized(workload(json!({}), &[]))).await?;
    fixture.a.delete::<Deployment>("stranded").await?;
    fixture.a.item("stranded", DB, json!({"metadata": {"finalizers": [FINALIZER]}})).await?;
    fixture.a.delete::<OnePasswordItem>("stranded").await?;

    let operator = account.run_with(&fixture, &[], &[("AUTO_RESTART", "true")]).await?;
    for old in &before {
        let adopted = |secret: &Secret| secret.labels().contains_key("lanyard.dev/instance");
        let new = fixture.a.sees(&old.name_any(), EVENTUALLY, adopted).await?;
        assert_eq!((&new.data, new.uid(), new.owner_references().len()), (&old.data, old.uid(), 1));
        fixture.a.settled(&old.name_any()).await?;
    }
    assert_eq!(
        fixture.a.item_reports("owned", "Synced").await?.finalizers(),
        ["example.com/theirs"]
    );
    fixture.a.sees("app", EVENTUALLY, |app: &Deployment| app.finalizers().is_empty()).await?;
    fixture.a.lacks::<Deployment>("stranded", EVENTUALLY).await?;
    fixture.a.lacks::<OnePasswordItem>("stranded", EVENTUALLY).await?;
    assert_eq!(fixture.a.data("stranded").await?, None);
    assert!(fixture.a.never_restarted("app").await?);
    fixture.finish(operator).await
}

#[tokio::test]
async fn an_items_secret_is_handed_to_a_synced_secret_with_no_gap() -> Result<()> {
    let (fixture, account) = (Fixture::shared("op-handover").await?, Account::start()?);
    own_source(&fixture.a, &account, &account.token, json!({})).await?;
    fixture.a.item("db", DB, json!({})).await?;
    fixture.a.apply::<Deployment>("app", workload(json!({}), &["db"])).await?;
    let operator = fixture.instance.run(&["--auto-restart"]).await?;
    fixture.a.item_reports("db", "Synced").await?;
    let before = fixture.a.secret("db").await?;

    fixture
        .a
        .ask("db", json!({"from": [{"sourceRef": {"name": "onepassword"}, "path": DB}]}))
        .await?;
    fixture.a.synced("db", "SecretConflict", EVENTUALLY).await?;
    fixture
        .a
        .merge::<Secret>("db", json!({"metadata": {"annotations": {"lanyard.dev/adopt": "true"}}}))
        .await?;
    fixture.a.synced("db", "Synced", EVENTUALLY).await?;
    assert!(
        message(&fixture.a.item_reports("db", "SecretConflict").await?)
            .contains("belongs to SyncedSecret db")
    );
    fixture.a.delete::<OnePasswordItem>("db").await?;
    polls(&operator, 2).await?;

    let after = fixture.a.settled("db").await?;
    assert_eq!((after.uid(), &after.data), (before.uid(), &before.data));
    assert_eq!(
        after.owner_references().iter().map(|owner| owner.kind.as_str()).collect::<Vec<_>>(),
        ["SyncedSecret"]
    );
    assert!(fixture.a.never_restarted("app").await?);
    account.put(&login("db", 2));
    fixture.a.has_password("db", 2, EVENTUALLY).await?;
    fixture.finish(operator).await
}

#[tokio::test]
async fn upstreams_manifests_work_under_both_of_its_crds_without_a_write_loop() -> Result<()> {
    let crds =
        ["onepassword.com_onepassworditems.yaml", "onepassword.com_onepassworditems.chart.yaml"];
    let manifests = [
        "secret",
        "secret-26char-title",
        "secret-by-uuid",
        "secret-for-update",
        "secret-ignored",
        "secret-vault-case",
        "secret-with-file",
    ];
    let files = crds
        .map(|name| format!("crds/{name}"))
        .into_iter()
        .chain(manifests.map(|name| format!("secrets/{name}.yaml")));
    let Some(files) = files.map(|path| fleet::upstream(&path)).collect::<Option<Vec<_>>>() else {
        return Ok(());
    };
    let (crds, manifests) = files.split_at(crds.len());

    let mut account = Account::start()?;
    account.vault = account.connect.vault("operator-acceptance-tests");
    account.token = account.connect.token(&[&account.vault]);
    let items = [
        login("test-login", 1),
        login("test26charlongitemtitle123", 1),
        login("by its ID", 1).id("a5x2mnd4rwiiiejsul2u424yv4"),
        login("secret-for-update", 1),
        login("secret-ignored", 1).tag(IGNORE_TAG),
        login("secret-with-file", 1).file("test.txt", "file"),
    ];
    items.iter().for_each(|item| _ = account.put(item));

    let hub = lanyard_sandbox::Cluster::builder("upstream")
        .audit_log()
        .without_controllers()
        .start()
        .await?;
    let folder = lanyard_sandbox::Folder::new("upstream")?;
    let apply = async |namespace: &str, yaml: &str| {
        let file = folder.write("manifest.yaml", yaml)?.display().to_string();
        Exit::of(hub.kubectl(["apply", "--namespace", namespace, "--filename", &file]))
            .await?
            .success()
    };
    for (index, crd) in crds.iter().enumerate() {
        apply("default", crd).await?;
        let fixture =
            Fixture::new(&format!("upstream-{index}"), &hub, fleet::vault().await, &[]).await?;
        apply(&fixture.a.namespace, &manifests.join("\n---\n")).await?;
        fixture
            .a
            .item("missing", "vaults/operator-acceptance-tests/items/missing", json!({}))
            .await?;
        let operator = account.run(&fixture, &[]).await?;
        for name in fixture
            .a
            .api::<OnePasswordItem>()
            .list(&Default::default())
            .await?
            .iter()
            .map(ResourceExt::name_any)
        {
            let item = fixture
                .a
                .sees(&name, EVENTUALLY, |item: &OnePasswordItem| item.status.is_some())
                .await?;
            let ready = &item.conditions()[0];
            assert_eq!(
                (ready.status == ConditionStatus::True, &ready.reason),
                (name != "missing", &None),
                "{item:?}"
            );
            assert_eq!(
                fixture.a.data(&name).await?.map(|data| data["password"].clone()),
                (name != "missing").then(|| password(1))
            );
        }
        polls(&operator, 2).await?;
        let writes = fixture.writes()?;
        fixture.finish(operator).await?;
        let operator = account.run(&fixture, &[]).await?;
        polls(&operator, 6).await?;
        assert_eq!(fixture.writes()?, writes);
        fixture.finish(operator).await?;
    }
    Ok(())
}
