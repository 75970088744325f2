//! `lanyard cluster`.

mod git;
mod kubeconfig;
mod purge;

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{ConfigMap, Namespace, Secret, ServiceAccount};
use k8s_openapi::api::rbac::v1::RoleBinding;
use kube::ResourceExt;
use kube::config::Kubeconfig;
use lanyard_access::{Route, credential};
use lanyard_api::multicluster::ClusterProfile;
use lanyard_runtime::{ApiError, Fault, Key, Kind, Kube};
use lanyard_sandbox::{Cluster, Exit, Instance, Port, wait};
use secrecy::ExposeSecret;
use serde_json::{Value, json};

use crate::admission::check_only_restarts;
use crate::fleet::{self, EVENTUALLY};

/// An instance `<name>` on the shared hub, whose account on any cluster is `<name>.hub`.
struct Setup {
    instance: Instance<'static>,
    hub: &'static Cluster,
    /// Its inventories are `<name>-fleet` and `<name>-lab`.
    fleet: String,
    lab: String,
    /// The namespaces `<name>-a`, `<name>-b` and `<name>-c` of the cluster given to `new`.
    teams: [String; 3],
}

impl Setup {
    async fn new(name: &str, cluster: &Cluster) -> Result<Self> {
        let hub = fleet::hub().await;
        let [fleet, lab] = ["fleet", "lab"].map(|it| format!("{name}-{it}"));
        let teams = ["a", "b", "c"].map(|it| format!("{name}-{it}"));
        fleet::create_namespaces(hub, &[&fleet, &lab]).await?;
        fleet::create_namespaces(cluster, &teams.each_ref().map(String::as_str)).await?;
        let inventories = format!("--inventory-namespaces={fleet},{lab}");
        let scope = ["--hub-id=hub", &inventories, "--watch-namespaces", &fleet];
        let instance = Instance::install(fleet::binary(), hub, name, &scope).await?;
        Ok(Self { instance, hub, fleet, lab, teams })
    }

    /// Runs `lanyard cluster <line>`.
    async fn run(&self, line: &str, remote: Option<&Path>) -> Result<Exit> {
        let remote = remote.map(|path| format!("--remote-kubeconfig={}", path.display()));
        let args = ["cluster"].into_iter().chain(line.split_whitespace()).chain(remote.as_deref());
        let exit = self.instance.admin(&Vec::from_iter(args)).await?;
        // Every ServiceAccount token starts so.
        assert!(!format!("{exit:?}").contains("eyJhbGci"), "a token was printed");
        Ok(exit)
    }

    /// Adds `cluster` to the inventory `fleet`, under its own name.
    async fn add(&self, cluster: &Cluster, flags: &str) -> Result<String> {
        let line = format!("add {} --inventory {} {flags}", cluster.name(), self.fleet);
        self.run(&line, Some(cluster.kubeconfig())).await?.success()
    }

    async fn list(&self) -> Result<Vec<Value>> {
        Ok(serde_json::from_str(&self.run("list -o json", None).await?.success()?)?)
    }

    async fn profile(&self, name: &str) -> Result<ClusterProfile> {
        admin(self.hub).get(&Key::new(&self.fleet, name)).await?.context("no profile")
    }

    async fn credential(&self, name: &str) -> Result<Secret> {
        let key = Key::new(self.instance.namespace(), format!("cluster.{}.{name}", self.fleet));
        admin(self.hub).get(&key).await?.context("no credential")
    }

    async fn is_being_removed(&self, name: &str) -> Result<bool> {
        Ok(self.credential(name).await?.annotations().contains_key(credential::REMOVING_ANNOTATION))
    }

    /// Gives the profile's one access provider another name.
    async fn rename_provider(&self, name: &str, provider: &str) -> Result<()> {
        let profile = self.profile(name).await?;
        let mut status = profile.status.clone().unwrap_or_default();
        status.access_providers[0].name = provider.into();
        Ok(admin(self.hub).replace_status(&profile, &status).await.map(drop)?)
    }

    /// A connection made from the profile and the stored token, as the operator makes it.
    async fn config(&self, name: &str) -> Result<kube::Config> {
        let token = credential::token(&self.credential(name).await?)?;
        Ok(Route::of(&self.profile(name).await?)?.config(token)?)
    }

    async fn connect(&self, name: &str) -> Result<Kube> {
        Ok(Kube::new(self.config(name).await?)?)
    }

    /// The version of each of this instance's objects on `cluster` and, in a second map, the hub.
    async fn versions(&self, cluster: &Cluster) -> Result<[BTreeMap<String, String>; 2]> {
        let kinds = "namespaces,serviceaccounts,secrets,roles,rolebindings,\
                     validatingadmissionpolicies,validatingadmissionpolicybindings";
        let name = self.instance.name();
        let there = versions(cluster, kinds, name).await?;
        Ok([there, versions(self.hub, "secrets,clusterprofiles", name).await?])
    }

    async fn bind_from_git(&self, cluster: &Cluster, namespace: &str) -> Result<()> {
        let example = include_str!("../../../../examples/role-binding.yaml");
        let account = format!("name: {}.hub", self.instance.name());
        cluster
            .apply(&example.replace("team-a", namespace).replace("name: lanyard.hub", &account))
            .await
    }
}

fn admin(cluster: &Cluster) -> Kube {
    cluster.client().unwrap().into()
}

async fn versions(cluster: &Cluster, kinds: &str, name: &str) -> Result<BTreeMap<String, String>> {
    let each =
        r#"{.kind} {.metadata.namespace}/{.metadata.name}={.metadata.resourceVersion}{"\n"}"#;
    let format = format!("--output=jsonpath={{range .items[*]}}{each}{{end}}");
    let listing = Exit::of(cluster.kubectl(["get", kinds, "-A", &format])).await?.success()?;
    let pairs =
        listing.lines().filter(|line| line.contains(name)).filter_map(|it| it.split_once('='));
    Ok(pairs.map(|(object, version)| (object.to_owned(), version.to_owned())).collect())
}

async fn may_list<K: Kind>(kube: &Kube, namespace: Option<&str>) -> Result<bool> {
    match kube.list::<K>(namespace, "").await {
        Err(ApiError { fault: Fault::Forbidden(_), .. }) => Ok(false),
        other => Ok(other.map(|_| true)?),
    }
}

async fn wait_for_reach(kube: &Kube, teams: &[String; 3], expected: [bool; 3]) -> Result<()> {
    wait::until("the bindings to take effect", EVENTUALLY, async || {
        for (team, expected) in teams.iter().zip(expected) {
            ensure!(may_list::<Secret>(kube, Some(team)).await? == expected, "{team}");
        }
        Ok(())
    })
    .await
}

async fn is_revoked(kube: &Kube) -> bool {
    kube.get_path::<Value>("/api").await.is_err_and(|error| error.fault == Fault::Unauthenticated)
}

#[track_caller]
fn assert_refused(exit: &Exit, code: i32, why: &str) {
    assert!(exit.code == Some(code) && exit.stderr.contains(why), "expected {why:?}: {exit:?}");
}

/// The administrator's kubeconfig of `cluster`, with its one cluster entry edited.
fn edited(cluster: &Cluster, edit: impl FnOnce(&mut kube::config::Cluster)) -> Result<String> {
    let mut file = Kubeconfig::read_from(cluster.kubeconfig())?;
    edit(file.clusters[0].cluster.as_mut().unwrap());
    Ok(serde_json::to_string(&file)?)
}

#[tokio::test]
async fn the_token_manages_secrets_in_the_listed_namespaces_and_nothing_else() -> Result<()> {
    let east = fleet::east().await;
    let setup = Setup::new("cl-rights", east).await?;
    let [a, b, c] = &setup.teams;
    let output = setup.add(east, &format!("--namespaces {a},{b}")).await?;
    assert!(output.contains("lasts 30d") && output.ends_with("name: cl-rights.hub\n"), "{output}");
    let kube = setup.connect("east").await?;

    let secret =
        |namespace| Secret { metadata: Key::new(namespace, "db").metadata(), ..Default::default() };
    let mut minting =
        Secret { type_: Some("kubernetes.io/service-account-token".into()), ..secret(a) };
    minting.annotations_mut().insert("kubernetes.io/service-account.name".into(), "default".into());
    let refusal = kube.create(&minting).await.unwrap_err().to_string();
    assert!(refusal.contains("mints a credential"), "{refusal}");

    for team in [a, b] {
        let created = kube.create(&secret(team)).await?;
        kube.delete(&kube.replace(&created).await?).await?;
    }
    assert!(matches!(kube.create(&secret(c)).await.unwrap_err().fault, Fault::Forbidden(_)));
    for namespace in [None, Some(c.as_str()), Some("lanyard-access"), Some("kube-system")] {
        assert!(!may_list::<Secret>(&kube, namespace).await?, "{namespace:?}");
    }
    assert!(!may_list::<ConfigMap>(&kube, Some(a)).await?);
    assert!(!may_list::<Deployment>(&kube, Some(a)).await?);
    assert!(!may_list::<RoleBinding>(&kube, Some(a)).await?);
    let metadata = Key::new("lanyard-access", "another.hub").metadata();
    let refusal = kube.delete(&ServiceAccount { metadata, ..Default::default() }).await;
    assert!(matches!(refusal.unwrap_err().fault, Fault::Forbidden(_)));
    Ok(())
}

#[tokio::test]
async fn a_rerun_renews_and_narrows_and_spares_what_others_made() -> Result<()> {
    let east = fleet::east().await;
    let setup = Setup::new("cl-rerun", east).await?;
    let neighbour = Setup::new("cl-neighbour", east).await?;
    let [a, b, c] = &setup.teams;
    neighbour.add(east, &format!("--namespaces {b}")).await?;
    let flags = format!("--namespaces {a},{b} --label env=prod --label zone=1");
    setup.add(east, &flags).await?;
    setup.bind_from_git(east, c).await?;
    let (first, [before, _]) = (setup.credential("east").await?, setup.versions(east).await?);

    // As after a kill between the credential and the profile.
    admin(setup.hub).delete(&setup.profile("east").await?).await?;
    setup.add(east, &flags).await?;
    assert_eq!(setup.versions(east).await?[0], before);
    let renewed = credential::token(&setup.credential("east").await?)?;
    assert!(renewed.expose_secret() != credential::token(&first)?.expose_secret());
    wait_for_reach(&setup.connect("east").await?, &setup.teams, [true, true, true]).await?;

    let output = setup.add(east, &format!("--namespaces {a} --label env=test")).await?;
    assert!(output.contains(&format!("{a} (no longer {b})")), "{output}");
    wait_for_reach(&setup.connect("east").await?, &setup.teams, [true, false, true]).await?;
    let labels = json!({"env": "test", "x-k8s.io/cluster-manager": "lanyard"});
    assert_eq!(json!(setup.profile("east").await?.labels()), labels);
    assert!(may_list::<Secret>(&neighbour.connect("east").await?, Some(b)).await?);
    Ok(())
}

#[tokio::test]
async fn restarts_are_allowed_while_the_flag_is_given() -> Result<()> {
    let east = fleet::east().await;
    let setup = Setup::new("cl-restart", east).await?;
    let [a, b, _] = &setup.teams;
    let output = setup.add(east, &format!("--namespaces {a} --allow-restarts")).await?;
    assert!(output.contains("lanyard-delivery and lanyard-restarts"), "{output}");
    let stored = setup.credential("east").await?;
    assert_eq!(stored.annotations()["lanyard.dev/allow-restarts"], "true");
    assert_eq!(setup.list().await?[0]["allowRestarts"], true);
    let table = setup.run("list", None).await?.success()?;
    assert!(table.contains("RESTARTS") && table.contains(" yes "), "{table}");

    let kube = setup.connect("east").await?;
    assert!(kube.get::<Namespace>(&Key::cluster_scoped(a)).await?.is_some());
    assert!(!may_list::<Deployment>(&kube, Some(b)).await?);
    check_only_restarts(east, setup.config("east").await?.try_into()?, a).await?;

    let output = setup.add(east, &format!("--namespaces {a}")).await?;
    assert!(output.contains("not allowed") && !output.contains("no longer"), "{output}");
    let stored = setup.credential("east").await?;
    assert!(!stored.annotations().contains_key("lanyard.dev/allow-restarts"));
    assert_eq!(setup.list().await?[0]["allowRestarts"], false);
    wait::until("the right to end", EVENTUALLY, async || {
        ensure!(!may_list::<Deployment>(&kube, Some(a)).await?, "it remains");
        Ok(())
    })
    .await?;
    assert!(may_list::<Secret>(&kube, Some(a)).await?);

    // A binding from Git may remain, so the policy does.
    let policy = "ValidatingAdmissionPolicyBinding /lanyard-restarts.cl-restart.hub";
    assert!(setup.versions(east).await?[0].contains_key(policy));
    Ok(())
}

#[tokio::test]
async fn a_refusal_changes_nothing() -> Result<()> {
    let (east, west) = tokio::join!(fleet::east(), fleet::west());
    let setup = Setup::new("cl-refuse", east).await?;
    let Setup { fleet, lab, teams: [a, b, _], .. } = &setup;
    fleet::create_namespaces(west, &[a]).await?;
    setup.add(west, &format!("--namespaces {a}")).await?;
    let foreign = format!(
        "
{{apiVersion: multicluster.x-k8s.io/v1alpha1, kind: ClusterProfile,
  metadata: {{name: managed, namespace: {fleet}}}, spec: {{clusterManager: {{name: ocm}}}}}}
---
{{apiVersion: multicluster.x-k8s.io/v1alpha1, kind: ClusterProfile,
  metadata: {{name: theirs, namespace: {fleet}, annotations: {{lanyard.dev/added-by: x/y}}}},
  spec: {{clusterManager: {{name: lanyard}}}}}}
---
{{apiVersion: v1, kind: Secret, metadata: {{name: cluster.{fleet}.taken, namespace: cl-refuse-system}}}}"
    );
    setup.hub.apply(&foreign).await?;
    let binding = format!(
        "{{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, roleRef: {{kind: Role, name: x}},
          metadata: {{name: lanyard-delivery.cl-refuse.hub, namespace: {b}}}}}"
    );
    east.apply(&binding).await?;
    let cli = fleet::cli();
    let plain = edited(east, |it| it.server = Some(east.server().replace("https", "http")))?;
    let unchecked = edited(east, |it| it.insecure_skip_tls_verify = Some(true))?;
    let (plain, unchecked) = (cli.folder().write("a", plain)?, cli.folder().write("b", unchecked)?);
    let before = (setup.versions(east).await?, setup.versions(west).await?);

    let (to_east, to_west) = (east.kubeconfig(), west.kubeconfig());
    let usual = format!("--inventory {fleet} --namespaces {a}");
    let cases = [
        (format!("add East {usual}"), to_east, 2, "lower-case"),
        (format!("add east {usual},../b"), to_east, 2, "lower-case"),
        (format!("add east {usual} --label env"), to_east, 2, "key=value"),
        (format!("add east {usual} --label a=1 --label a=2"), to_east, 2, "twice"),
        (format!("add east {usual} --token-lifetime 5m"), to_east, 2, "10m"),
        (format!("add east {usual} --server east.example"), to_east, 2, "https"),
        (format!("add east --namespaces {a}"), to_east, 2, "choose one with --inventory"),
        (format!("add east --namespaces {a} --inventory x"), to_east, 2, "--inventory-namespaces"),
        (format!("add east {usual},cl-refuse-z"), to_east, 1, "no namespace cl-refuse-z"),
        (format!("add east {usual},{b}"), to_east, 1, "RoleBinding"),
        (format!("add east {usual}"), &plain, 1, "https"),
        (format!("add east {usual}"), &unchecked, 1, "insecure-skip-tls-verify"),
        (format!("add managed {usual}"), to_east, 1, "cluster manager ocm"),
        (format!("add theirs {usual}"), to_east, 1, "instance x/y"),
        (format!("add taken {usual}"), to_east, 1, "delete that Secret"),
        (format!("add west {usual}"), to_east, 1, "is another cluster"),
        (format!("add twin {usual}"), to_west, 1, "was added as"),
        (format!("add west --namespaces {a} --inventory {lab}"), to_west, 1, "was added as"),
        (format!("remove managed --inventory {fleet} --force"), to_east, 1, "cluster manager ocm"),
        (format!("remove east --inventory {fleet}"), to_west, 1, "is for the cluster"),
        ("remove west".to_owned(), to_east, 1, "is not for the cluster"),
    ];
    for (line, remote, code, why) in cases {
        assert_refused(&setup.run(&line, Some(remote)).await?, code, why);
    }
    let absent = cli.run_on(setup.hub, &["cluster", "list", "--name=cl-absent"]).await?;
    assert_refused(&absent, 1, "is not installed");
    assert_eq!((setup.versions(east).await?, setup.versions(west).await?), before);
    Ok(())
}

#[tokio::test]
async fn the_published_endpoint_needs_nothing_from_this_machine() -> Result<()> {
    let east = fleet::east().await;
    let setup = Setup::new("cl-endpoint", east).await?;
    let cli = fleet::cli();
    cli.folder()
        .write("ca.pem", format!("{}{}", east.ca_pem(), east.service_account_public_key_pem()))?;
    let kubeconfig = edited(east, |it| {
        it.certificate_authority_data = None;
        it.certificate_authority = Some("ca.pem".into());
        it.tls_server_name = Some("localhost".into());
    })?;
    let kubeconfig = cli.folder().write("kubeconfig", kubeconfig)?;
    let closed = Port::reserve()?;
    let server = format!("https://{}", closed.address());

    let (fleet, a) = (&setup.fleet, &setup.teams[0]);
    let line = format!("add east --inventory {fleet} --namespaces {a} --server {server}");
    let exit = setup.run(&line, Some(&kubeconfig)).await?;
    assert!(exit.code == Some(0) && exit.stderr.contains("operator can reach"), "{exit:?}");
    let endpoint = Route::of(&setup.profile("east").await?)?.endpoint;
    assert_eq!(endpoint.server, server);
    assert_eq!(endpoint.tls_server_name.as_deref(), Some("localhost"));
    assert_eq!(endpoint.certificate_authority_data.unwrap().0, east.ca_pem().as_bytes());
    Ok(())
}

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
        "health": null, "version": null, "renewalFailure": null,
    });
    assert_eq!(rows[0], expected);
    assert_eq!([&rows[1]["server"], &rows[1]["status"]], [west.server(), "OK"]);
    assert_eq!([&rows[2]["manager"], &rows[2]["status"]], ["ocm", "InvalidProfile"]);
    let table = setup.run(&format!("list --inventory {fleet}"), None).await?.success()?;
    assert!(table.lines().count() == 2 && table.contains("env=prod"), "{table}");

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
    setup.rename_provider("east", "other").await?;
    assert_eq!(setup.list().await?[0]["status"], "Plugin");
    setup.rename_provider("east", "secretreader").await?;

    // Its claims are {"exp":1}.
    secret.string_data = Some([("token".into(), "h.eyJleHAiOjF9.s".into())].into());
    secret = hub.replace(&secret).await?;
    let row = &setup.list().await?[0];
    assert_eq!([&row["status"], &row["expires"]], ["CredentialExpired", "1970-01-01T00:00:01Z"]);
    secret.annotations_mut().insert("lanyard.dev/server".into(), west.server().into());
    secret = hub.replace(&secret).await?;
    assert_eq!(setup.list().await?[0]["status"], "PinMismatch");
    hub.delete(&secret).await?;
    hub.delete(&hub.get::<ClusterProfile>(&Key::new(lab, "east")).await?.unwrap()).await?;
    let rows = setup.list().await?;
    assert_eq!(
        [&rows[0]["status"], &rows[1]["status"]],
        ["CredentialUnavailable", "InvalidProfile"]
    );
    Ok(())
}

#[tokio::test]
async fn remove_revokes_at_the_pinned_server_and_keeps_the_copies() -> Result<()> {
    let (east, west) = tokio::join!(fleet::east(), fleet::west());
    let setup = Setup::new("cl-remove", east).await?;
    let a = &setup.teams[0];
    setup.add(east, &format!("--namespaces {a}")).await?;
    let kube = setup.connect("east").await?;
    let copy = Key::new(a, "db");
    kube.create(&Secret { metadata: copy.metadata(), ..Default::default() }).await?;
    let profile = setup.profile("east").await?;
    let redirected = serde_json::to_string(&profile.status)?.replace(east.server(), west.server());
    admin(setup.hub).replace_status(&profile, &serde_json::from_str::<Value>(&redirected)?).await?;

    let output = setup.run("remove east", None).await?.success()?;
    assert!(output.contains("revokes its tokens") && output.contains("stay there"), "{output}");
    assert_eq!(setup.versions(east).await?[1], BTreeMap::new());
    assert!(admin(east).get::<Secret>(&copy).await?.is_some());
    wait::until("the token to be refused", EVENTUALLY, async || {
        is_revoked(&kube).await.then_some(()).context("it still works")
    })
    .await?;
    let again = setup.run(&format!("remove east --inventory {}", setup.fleet), None).await?;
    assert_refused(&again, 1, "there is no cluster");
    Ok(())
}

#[tokio::test]
async fn remove_with_a_kubeconfig_leaves_only_what_was_there() -> Result<()> {
    let east = fleet::east().await;
    let setup = Setup::new("cl-clean", east).await?;
    setup.bind_from_git(east, &setup.teams[1]).await?;
    let before = setup.versions(east).await?;
    setup.add(east, &format!("--namespaces {} --allow-restarts", setup.teams[0])).await?;
    let kube = setup.connect("east").await?;

    setup.run("remove east", Some(east.kubeconfig())).await?.success()?;
    assert!(is_revoked(&kube).await);
    assert_eq!(setup.versions(east).await?, before);
    Ok(())
}

#[tokio::test]
async fn a_cluster_that_is_away_is_forgotten_only_by_force() -> Result<()> {
    let capped = "--service-account-max-token-expiration=2h";
    let far = Cluster::builder("far").without_controllers().api_server_flag(capped).start().await?;
    let setup = Setup::new("cl-away", &far).await?;
    let before = setup.versions(&far).await?;
    let output = setup.add(&far, &format!("--namespaces {}", setup.teams[0])).await?;
    assert!(output.contains("lasts 2h (the cluster's limit; 30d was asked for)"), "{output}");

    far.stop().await?;
    assert_refused(&setup.run("remove far", None).await?, 1, "--force");
    assert!(!setup.is_being_removed("far").await?);
    assert_eq!(setup.list().await?[0]["status"], "OK");
    let forced = setup.run("remove far --force", None).await?;
    assert!(forced.code == Some(0) && forced.stderr.contains("not revoked"), "{forced:?}");
    assert_eq!(setup.list().await?.len(), 0);

    far.restart().await?;
    let line = format!("remove far --inventory {}", setup.fleet);
    setup.run(&line, Some(far.kubeconfig())).await?.success()?;
    assert_eq!(setup.versions(&far).await?, before);
    Ok(())
}
