//! Credentials that Vault issues: database users, static roles and certificates.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::pin::pin;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures::TryStreamExt;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Secret, ServiceAccount};
use kube::ResourceExt;
use kube::api::{ListParams, PostParams, WatchEvent, WatchParams};
use lanyard_api::lanyard::{IssuedStatus, SecretSource, SyncedSecret};
use lanyard_net::Identity;
use lanyard_sandbox::relay::{Relay, Verdict};
use lanyard_sandbox::{Method, Postgres, StatusCode, wait};
use serde_json::{Value, json};
use tokio::time::MissedTickBehavior;

use crate::explain::explain;
use crate::fixture::{Fixture, all_clusters, message, password, shows};
use crate::fleet::{self, EVENTUALLY};
use crate::test_namespace::TestNamespace;

const DELEGATE: &str = "lanyard-delegate";
const ELECT: &[&str] = &["--leader-elect", "--lease-duration=5s", "--log-level=debug"];
const HOUR: Duration = Duration::from_secs(3600);

/// Replaces the fixture's policy with one that also has a capability on each of `paths`.
pub async fn allow(fixture: &Fixture<'_>, paths: &[(&str, &str)]) -> Result<()> {
    let stored = format!("secret/data/{}/*", fixture.name());
    let all = [&[(stored.as_str(), "read")][..], paths].concat();
    let rules =
        all.iter().map(|(path, can)| format!("path \"{path}\" {{ capabilities = [\"{can}\"] }}\n"));
    fixture.vault.policy(fixture.name(), &String::from_iter(rules)).await
}

/// Lets the source `vault` in `ns` issue at `paths`.
pub async fn list_paths(ns: &TestNamespace<'_>, paths: &[&str]) -> Result<()> {
    ns.merge::<SecretSource>("vault", json!({"spec": {"vault": {"issuePaths": paths}}}))
        .await
        .map(drop)
}

/// Waits until the operator keeps no record of an issued credential.
pub async fn has_no_record(fixture: &Fixture<'_>) -> Result<()> {
    let records = ListParams::default().labels("lanyard.dev/issued-by");
    wait::until("the records to go", EVENTUALLY, async || {
        let left = fixture.own().api::<Secret>().list(&records).await?.items.len();
        ensure!(left == 0, "{left} are left");
        Ok(())
    })
    .await
}

fn issue(path: &str) -> Value {
    json!({"sourceRef": {"name": "vault"}, "issue": {"path": path}})
}

fn issued(synced: &SyncedSecret) -> Result<&IssuedStatus> {
    synced
        .status
        .as_ref()
        .and_then(|status| status.issued.first())
        .context("no credential is listed")
}

async fn has_no_user(postgres: &Postgres) -> Result<()> {
    wait::until("the users to go", EVENTUALLY, async || {
        let users = postgres.users().await?;
        ensure!(!users.iter().any(|user| user.starts_with("v-")), "{users:?}");
        Ok(())
    })
    .await
}

/// Logs in with what the Secret `name` holds now, and returns its data.
async fn log_in(
    postgres: &Postgres,
    ns: &TestNamespace<'_>,
    name: &str,
) -> Result<BTreeMap<String, String>> {
    let data = ns.data(name).await?.context("the Secret is missing")?;
    postgres.log_in(&data["username"], &data["password"]).await?;
    Ok(data)
}

/// Waits until the Secret `name` has other data than `before`, with which a login works.
async fn replaced(
    postgres: &Postgres,
    (ns, name): (&TestNamespace<'_>, &str),
    before: &BTreeMap<String, String>,
) -> Result<BTreeMap<String, String>> {
    wait::until("new data", EVENTUALLY, async || {
        let data = log_in(postgres, ns, name).await?;
        ensure!(data != *before, "it is as before");
        Ok(data)
    })
    .await
}

#[tokio::test]
async fn a_client_never_fails_through_rotations_a_kill_a_new_leader_and_an_outage() -> Result<()> {
    let _core = fleet::reserve_core().await;
    let (fixture, postgres) = (Fixture::shared("db-users").await?, Postgres::start().await?);
    let (a, vault, name, path) =
        (&fixture.a, fixture.vault, fixture.name(), "database/creds/db-users");
    let east = fixture.join(fleet::east().await).await?;
    // A user is replaced after 18 s. Both its lease and its token must be renewed to last the 27.
    let (ttl, max_ttl) = (Duration::from_secs(20), Duration::from_secs(27));
    vault.database_role(&postgres, name, ttl, max_ttl).await?;
    allow(&fixture, &[(path, "read")]).await?;
    vault.trust_cluster(name, fixture.hub).await?;
    vault.jwt_role(name, name, &a.namespace, DELEGATE, "vault", &[name], ttl).await?;
    a.apply::<ServiceAccount>(DELEGATE, json!({})).await?;
    let relay = Relay::to(vault.address())?;
    let login = json!({"serviceAccount": {"name": DELEGATE, "mount": name, "role": name}});
    let source = json!({"address": relay.url(), "auth": login, "issuePaths": [path]});
    fixture.source_with(a, "vault", source).await?;
    let calls = |end: &str| {
        let requests = relay.requests().into_iter();
        Vec::from_iter(
            requests.filter(|request| request.path.ends_with(end)).map(|request| request.at),
        )
    };

    let first = fixture.instance.run(ELECT).await?;
    fixture.fleet.grant(a, all_clusters()).await?;
    let stored =
        json!({"sourceRef": {"name": "vault"}, "path": "db", "keys": {"password": "api-key"}});
    let target = json!({"template": {"url": "postgres://{{ username }}@db"}});
    a.ask(
        "db",
        json!({"from": [issue(path), stored], "target": target, "clusters": fixture.prod()}),
    )
    .await?;
    let synced = a.synced("db", "Synced", EVENTUALLY).await?;
    let IssuedStatus { issued_at, expires_at, .. } = issued(&synced)?;
    let life = expires_at.as_ref().context("no deadline")?.0.duration_since(issued_at.0).as_secs();
    assert!((25..=29).contains(&life), "the deadline is not the role's limit: {life} s");
    let data = log_in(&postgres, &east, "db").await?;
    assert_eq!(
        (&data["api-key"], &data["url"]),
        (&password(1), &format!("postgres://{}@db", data["username"]))
    );

    let passwords = RefCell::new(BTreeSet::new());
    let client = async {
        let mut ticks = tokio::time::interval(Duration::from_millis(100));
        ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
        loop {
            ticks.tick().await;
            match log_in(&postgres, &east, "db").await {
                Ok(data) => _ = passwords.borrow_mut().insert(data["password"].clone()),
                Err(error) => return error,
            }
        }
    };
    let has_used = async |users: usize| {
        wait::until("a rotation", EVENTUALLY, async || {
            ensure!(passwords.borrow().len() >= users, "not yet");
            Ok(())
        })
        .await
    };
    let upheaval = async {
        first.process.kill()?;
        let second = fixture.instance.run(ELECT).await?;
        shows(&second, "/metrics", "lanyard_leader 1").await?;
        let third = fixture.instance.run(ELECT).await?;
        has_used(2).await?;
        fixture.finish(second).await?;
        has_used(3).await?;

        let renewals = calls("renew-self").len();
        let sealed = json!({"errors": ["Vault is sealed"]}).to_string();
        relay.decide(move |_| Verdict::Reply(StatusCode::SERVICE_UNAVAILABLE, sealed.clone()));
        shows(
            &third,
            "/metrics",
            &format!("at_risk{{namespace=\"{}\",name=\"db\"}} 1", a.namespace),
        )
        .await?;
        wait::until("a renewal to fail", EVENTUALLY, async || {
            ensure!(calls("renew-self").len() > renewals, "none was tried");
            Ok(())
        })
        .await?;
        relay.pass_all();
        has_used(4).await?;
        anyhow::Ok(third)
    };
    let third = tokio::select! {
        error = client => return Err(error.context("the client could not log in")),
        third = upheaval => third?,
    };
    let issues = calls(path);
    let is_on_schedule = issues.windows(2).all(|pair| pair[1] - pair[0] >= Duration::from_secs(15));
    assert!(issues.len() == 4 && is_on_schedule, "users were issued at {issues:?}");

    // The default policy allows no revocation of a lease, so each user goes with its own token.
    a.delete::<SyncedSecret>("db").await?;
    has_no_record(&fixture).await?;
    let paths = relay.requests().into_iter().map(|request| request.path);
    let ended = BTreeSet::from_iter(paths.filter(|path| path.contains("sys/leases/revoke/")));
    assert_eq!(ended.len(), 4, "the tokens of replaced users are given up too");
    has_no_user(&postgres).await?;
    let logs = first.process.log() + &third.process.log();
    assert!(!passwords.borrow().iter().any(|password| logs.contains(password.as_str())));
    fixture.finish(third).await
}

#[tokio::test]
async fn a_certificate_is_replaced_before_it_ends_with_its_key_in_one_write() -> Result<()> {
    lanyard_net::install_tls_provider();
    let fixture = Fixture::shared("certificates").await?;
    let (a, path) = (&fixture.a, "pki/issue/certificates");
    let east = fixture.join(fleet::east().await).await?;
    let authority = fixture.vault.pki_role(fixture.name(), HOUR).await?;
    allow(&fixture, &[(path, "update"), ("pki/revoke", "update")]).await?;
    list_paths(a, &[path]).await?;
    fixture.fleet.grant(a, all_clusters()).await?;
    let ask = async |ttl: &str| {
        let mut entry = issue(path);
        entry["issue"]["parameters"] = json!({"common_name": "web.example", "ttl": ttl});
        let target = json!({"type": "kubernetes.io/tls"});
        a.ask("web", json!({"from": [entry], "target": target, "clusters": fixture.prod()}))
            .await?;
        a.synced("web", "Synced", EVENTUALLY).await
    };
    let operator = fixture.run().await?;
    let first = ask("30s").await?;
    let end = issued(&first)?.expires_at.clone().context("no deadline")?.0;

    let (secrets, only_web) =
        (east.api::<Secret>(), WatchParams::default().fields("metadata.name=web"));
    let mut writes = pin!(secrets.watch(&only_web, "0").await?);
    let mut certificates = BTreeSet::new();
    while certificates.len() < 2 {
        let event = tokio::time::timeout(EVENTUALLY, writes.try_next()).await??;
        let Some(WatchEvent::Added(secret) | WatchEvent::Modified(secret)) = event else {
            ensure!(matches!(event, Some(WatchEvent::Bookmark(_))), "{event:?}");
            continue;
        };
        let data = secret.data.unwrap_or_default();
        let [chain, key, ca] = ["tls.crt", "tls.key", "ca.crt"].map(|name| data[name].0.as_slice());
        ensure!(
            Identity::from_pem(chain, key).is_ok(),
            "the key is not that of the first certificate"
        );
        assert_eq!(str::from_utf8(ca)?, format!("{authority}\n"));
        assert!(
            chain.len() > ca.len()
                && chain.ends_with(ca)
                && key.ends_with(b"\n")
                && data.len() == 3
        );
        certificates.insert(chain.to_vec());
    }
    assert!(Timestamp::now().as_second() < end.as_second(), "the first had ended at {end}");

    // A changed request gets a new one, and neither a restart nor a sync does.
    let long = ask("2h").await?;
    assert!(message(&long).contains("Vault warns"), "the role allows only 1h: {}", message(&long));
    let before = east.data("web").await?;
    fixture.finish(operator).await?;
    let operator = fixture.run().await?;
    let run = async |args: &[&str]| {
        fleet::cli()
            .run_on(fixture.hub, &[args, &["-n", a.namespace.as_str()]].concat())
            .await?
            .success()
    };
    run(&["sync", "web", "--wait"]).await?;
    assert_eq!(east.data("web").await?, before);
    let status = run(&["status", "web"]).await?;
    assert!(
        status.contains("REPLACEMENT DUE") && status.contains(&issued(&long)?.version),
        "{status}"
    );
    let explained = explain(a, "syncedsecret/web", "json").await?.stdout;
    assert!(explained.contains(&format!("Issued credential {path}")), "{explained}");
    let mapped = run(&["map", "--path", path, "-o", "json"]).await?;
    assert!(mapped.contains(&format!("SyncedSecret/{}/web", a.namespace)), "{mapped}");

    a.delete::<SyncedSecret>("web").await?;
    has_no_record(&fixture).await?;
    let log = operator.process.log();
    let version = issued(&long)?.version.as_str();
    assert!(
        log.lines().any(|line| line.contains("revoked a credential") && line.contains(version)),
        "{log}"
    );
    let listed = fixture.vault.request(Method::GET, "pki/certs/revoked?list=true", None).await?;
    assert!(
        listed["data"]["keys"].as_array().is_some_and(|serials| !serials.is_empty()),
        "{listed}"
    );
    fixture.finish(operator).await
}

#[tokio::test]
async fn a_static_role_is_followed_around_its_rotation_whatever_the_interval() -> Result<()> {
    let (fixture, postgres) = (Fixture::shared("static-role").await?, Postgres::start().await?);
    let (a, path) = (&fixture.a, "database/static-creds/static-role");
    fixture.vault.static_database_role(&postgres, fixture.name(), Duration::from_secs(10)).await?;
    allow(&fixture, &[(path, "read")]).await?;
    list_paths(a, &[path]).await?;
    a.merge::<SecretSource>("vault", json!({"spec": {"refreshInterval": "24h"}})).await?;
    let operator = fixture.run().await?;
    a.ask("db", json!({"from": [issue(path)]})).await?;
    let first = replaced(&postgres, (a, "db"), &BTreeMap::new()).await?;
    assert_eq!(Vec::from_iter(first.keys()), ["password", "username"]);
    replaced(&postgres, (a, "db"), &first).await?;
    assert!(issued(&a.synced("db", "Synced", EVENTUALLY).await?)?.replace_at.is_some());
    has_no_record(&fixture).await?;

    // The shared Vault would go on rotating in a database that is gone.
    fixture.vault.request(Method::DELETE, "database/static-roles/static-role", None).await?;
    fixture.finish(operator).await
}

#[tokio::test]
async fn a_tenant_gets_only_what_is_listed_and_granted_and_its_users_go_with_it() -> Result<()> {
    let (fixture, postgres) = (Fixture::shared("db-tenants").await?, Postgres::start().await?);
    let (a, b, vault) = (&fixture.a, &fixture.b, fixture.vault);
    let (path, unlisted) = ("database/creds/db-tenants", "database/creds/db-tenants-admin");
    for role in ["db-tenants", "db-tenants-admin"] {
        vault.database_role(&postgres, role, HOUR, 24 * HOUR).await?;
    }
    allow(&fixture, &[("database/creds/*", "read")]).await?;
    let operator = fixture.run().await?;
    let refused = async |ns: &TestNamespace<'_>, entry: Value, words: &str| {
        ns.ask("db", json!({"from": [entry]})).await?;
        let synced = ns.synced("db", "RefNotPermitted", EVENTUALLY).await?;
        ensure!(message(&synced).contains(words), "{}", message(&synced));
        anyhow::Ok(())
    };
    let as_guest = |path: &str| json!({"sourceRef": {"name": "vault", "namespace": a.namespace}, "issue": {"path": path}});
    // Vault's policy would allow each of these.
    refused(a, issue(path), "issuePaths").await?;
    refused(a, issue(unlisted), "issuePaths").await?;
    list_paths(a, &[path]).await?;
    refused(b, as_guest(path), "ReferenceGrant").await?;
    refused(b, as_guest(unlisted), "ReferenceGrant").await?;
    assert_eq!(postgres.users().await?, [""; 0]);

    // Each SyncedSecret has a user of its own, under the source's one stored token.
    a.grant(b, json!({"group": "lanyard.dev", "kind": "SecretSource"})).await?;
    for ns in [a, b] {
        ns.ask("db", json!({"from": [as_guest(path)]})).await?;
        ns.synced("db", "Synced", EVENTUALLY).await?;
    }
    let (own, guest) = (log_in(&postgres, a, "db").await?, log_in(&postgres, b, "db").await?);
    assert_eq!((own == guest, postgres.users().await?.len()), (false, 2));

    // Revoking that token ends its leases, so new users are issued under the next one.
    let token = a.data("vault-token").await?.context("no token")?["token"].clone();
    let next = vault.token(&[fixture.name()]).await?;
    a.apply::<Secret>("vault-token", json!({"stringData": {"token": next}})).await?;
    vault.request(Method::POST, "auth/token/revoke", Some(json!({"token": token}))).await?;
    replaced(&postgres, (a, "db"), &own).await?;
    replaced(&postgres, (b, "db"), &guest).await?;

    // Everything is deleted while the operator is down, the source too.
    fixture.finish(operator).await?;
    a.delete::<SecretSource>("vault").await?;
    for ns in [a, b] {
        ns.delete::<SyncedSecret>("db").await?;
    }
    let operator = fixture.run().await?;
    has_no_user(&postgres).await?;
    has_no_record(&fixture).await?;
    vault.request_as(&next, Method::GET, "auth/token/lookup-self", None).await?;
    fixture.finish(operator).await
}

#[tokio::test]
async fn a_record_from_a_backup_revokes_nothing_although_its_owner_is_missing() -> Result<()> {
    let (fixture, postgres) = (Fixture::shared("db-restore").await?, Postgres::start().await?);
    let (team, path) = (&fixture.a, "database/creds/db-restore");
    fixture.vault.database_role(&postgres, "db-restore", HOUR, 24 * HOUR).await?;
    allow(&fixture, &[(path, "read")]).await?;
    list_paths(team, &[path]).await?;
    team.ask("db", json!({"from": [issue(path)]})).await?;
    let operator = fixture.run().await?;
    team.synced("db", "Synced", EVENTUALLY).await?;
    let user = log_in(&postgres, team, "db").await?;
    fixture.finish(operator).await?;

    let records = fixture.own().api::<Secret>();
    let listed = records.list(&ListParams::default().labels("lanyard.dev/issued-by")).await?;
    let mut backup = listed.items.into_iter().next().context("there is no record")?;
    team.delete::<SyncedSecret>("db").await?;
    fixture.own().delete::<Secret>(&backup.name_any()).await?;
    (backup.metadata.uid, backup.metadata.resource_version) = (None, None);
    records.create(&PostParams::default(), &backup).await?;

    let operator = fixture.run().await?;
    has_no_record(&fixture).await?;
    postgres.log_in(&user["username"], &user["password"]).await?;
    fixture.finish(operator).await
}

#[tokio::test]
async fn an_expired_issuer_and_a_token_that_cannot_keep_its_lease_are_named() -> Result<()> {
    let (fixture, postgres) = (Fixture::shared("db-causes").await?, Postgres::start().await?);
    let (team, vault, name) = (&fixture.a, fixture.vault, fixture.name());
    let (user, certificate) = ("database/creds/db-causes", "old-pki/issue/web");
    vault.database_role(&postgres, name, HOUR, 24 * HOUR).await?;
    vault.trust_cluster(name, fixture.hub).await?;
    vault.jwt_role(name, name, &team.namespace, DELEGATE, "vault", &[name], HOUR).await?;
    for (path, body) in [
        (
            "auth/db-causes/role/db-causes",
            json!({"role_type": "jwt", "token_no_default_policy": true}),
        ),
        ("sys/mounts/old-pki", json!({"type": "pki"})),
        (
            "old-pki/root/generate/internal",
            json!({"common_name": "ca", "key_type": "ec", "ttl": "1s"}),
        ),
        ("old-pki/issuer/default", json!({"leaf_not_after_behavior": "truncate"})),
        ("old-pki/roles/web", json!({"allow_any_name": true, "key_type": "ec"})),
    ] {
        vault.request(Method::POST, path, Some(body)).await?;
    }
    allow(&fixture, &[(user, "read"), (certificate, "update")]).await?;
    team.apply::<ServiceAccount>(DELEGATE, json!({})).await?;
    let login = json!({"serviceAccount": {"name": DELEGATE, "mount": name, "role": name}});
    let source = json!({"auth": login, "issuePaths": [user, certificate]});
    fixture.source_with(team, "vault", source).await?;
    let mut entry = issue(certificate);
    entry["issue"]["parameters"] = json!({"common_name": "web.example"});
    team.ask("web", json!({"from": [entry]})).await?;
    team.ask("db", json!({"from": [issue(user)]})).await?;

    let operator = fixture.run().await?;
    for (name, words) in [("web", "had ended when it was issued"), ("db", "default policy")] {
        wait::until(words, EVENTUALLY, async || {
            let status = team.api::<SyncedSecret>().get(name).await?.status.unwrap_or_default();
            let said = format!("{:?}", status.conditions);
            ensure!(said.contains(words), "{said}");
            Ok(())
        })
        .await?;
    }
    fixture.finish(operator).await
}
