//! What one test of packages has to itself: an instance, two teams, an inventory and a Git server.

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use k8s_openapi::api::core::v1::{ConfigMap, Event, Secret, ServiceAccount};
use k8s_openapi::api::rbac::v1::{Role, RoleBinding};
use lanyard_api::condition::{self, Condition, READY};
use lanyard_api::gateway::ReferenceGrant;
use lanyard_api::porch::{GROUP, PackageVariant, PackageVariantSet, Repository};
use lanyard_runtime::status::Reported;
use lanyard_sandbox::git::{Access, Change};
use lanyard_sandbox::{
    AuditEvent, Cluster, Exit, GitRepository, GitServer, Instance, Operator, wait,
};
use serde_json::{Value, json};

use crate::fixture::MARKER;
use crate::fleet::{self, Cleanup, EVENTUALLY, create_namespaces};
use crate::test_namespace::{Namespaced, TestNamespace};

/// The Git user in each Repository's Secret. Its password is [`MARKER`].
pub const ROBOT: &str = "robot";
/// The Git user who runs `lanyard package`.
pub const PERSON: &str = "alice";
pub const PERSONS_PASSWORD: &str = "alices-password";
/// The ServiceAccount that the operator may act as.
pub const DELEGATE: &str = "lanyard-delegate";

pub const KPTFILE: &str = "\
apiVersion: kpt.dev/v1
kind: Kptfile
metadata:
  name: web
  annotations:
    config.kubernetes.io/local-config: \"true\"
";

pub const CONTEXT: &str = "\
apiVersion: v1
kind: ConfigMap
metadata:
  name: kptfile.kpt.dev
  annotations:
    config.kubernetes.io/local-config: \"true\"
data:
  name: web
";

pub const SETTINGS: &str = "\
# What the server reads when it starts.
apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
data:
  colour: blue
";

/// A required injection point for a ConfigMap.
pub const SITE: &str = "\
apiVersion: v1
kind: ConfigMap
metadata:
  name: site
  annotations:
    kpt.dev/config-injection: required
data:
  region: unknown
";

/// A blueprint with no injection point.
pub const PLAIN: &[(&str, &str)] =
    &[("Kptfile", KPTFILE), ("package-context.yaml", CONTEXT), ("settings.yaml", SETTINGS)];

/// [`PLAIN`] with [`SITE`] in `site.yaml`.
pub const INJECTED: &[(&str, &str)] = &[PLAIN[0], PLAIN[1], PLAIN[2], ("site.yaml", SITE)];

pub struct Rig {
    pub instance: Instance<'static>,
    pub hub: &'static Cluster,
    pub git: GitServer,
    /// A team, which is watched.
    pub a: TestNamespace<'static>,
    /// Another.
    pub b: TestNamespace<'static>,
    /// The inventory, which is not watched, so its Repositories get no status.
    pub fleet: TestNamespace<'static>,
    _cleanup: Cleanup,
}

impl Rig {
    /// Installs the instance `name` on the shared hub. It is not running yet.
    pub async fn new(name: &str) -> Result<Self> {
        Self::on(fleet::hub().await, name).await
    }

    /// [`Rig::new`] on another hub.
    pub async fn on(hub: &'static Cluster, name: &str) -> Result<Self> {
        let [a, b, inventory] = ["a", "b", "fleet"].map(|part| format!("{name}-{part}"));
        create_namespaces(hub, &[&a, &b, &inventory]).await?;
        let watched = format!("--watch-namespaces={a},{b}");
        let scope = ["--modules=packages", &watched, "--inventory-namespaces", &inventory];
        let _cleanup = Cleanup::of(name);
        let instance = Instance::install(fleet::binary(), hub, name, &scope).await?;
        let [a, b, fleet] = [a, b, inventory].map(|namespace| TestNamespace::new(hub, &namespace));
        Ok(Self { instance, hub, git: GitServer::start()?, a, b, fleet, _cleanup })
    }

    /// Starts the operator, which looks at each Repository every second and logs all that it can.
    pub async fn run(&self) -> Result<Operator> {
        self.run_with(&[]).await
    }

    /// [`Rig::run`] with more flags, which may set another `--repository-interval`.
    pub async fn run_with(&self, flags: &[&str]) -> Result<Operator> {
        let mut flags = [&["--log-level=debug"], flags].concat();
        if !flags.iter().any(|flag| flag.starts_with("--repository-interval")) {
            flags.push("--repository-interval=1s");
        }
        let operator = self.instance.spawn(&flags, &[("PATH", &std::env::var("PATH")?)]).await?;
        operator.ready().await?;
        Ok(operator)
    }

    /// Stops the operator cleanly, and starts another.
    pub async fn restart(&self, operator: Operator) -> Result<Operator> {
        self.finish(operator).await?;
        self.run().await
    }

    /// Sends SIGKILL to the operator and its children, and starts another.
    pub async fn crash(&self, operator: Operator) -> Result<Operator> {
        operator.process.kill()?;
        self.run().await
    }

    /// Creates a Git repository that [`ROBOT`] and [`PERSON`] may push to.
    pub fn remote(&self, name: &str) -> Result<GitRepository> {
        let remote = self.git.create(name)?;
        remote.set_user(ROBOT, MARKER, Access::ReadWrite);
        remote.set_user(PERSON, PERSONS_PASSWORD, Access::ReadWrite);
        Ok(remote)
    }

    /// Creates a Git repository and a Repository for it in `ns`, with more of a `spec`.
    pub async fn repository(
        &self,
        ns: &TestNamespace<'_>,
        name: &str,
        spec: Value,
    ) -> Result<GitRepository> {
        let remote = self.remote(&format!("{}/{name}", ns.namespace))?;
        register(ns, name, remote.url(), spec).await?;
        Ok(remote)
    }

    /// Gives `ns` the Repository `blueprints`, with `files` as revision 1 of the package `web`.
    pub async fn blueprints(
        &self,
        ns: &TestNamespace<'_>,
        files: &[(&str, &str)],
    ) -> Result<GitRepository> {
        let remote = self.remote(&format!("{}/blueprints", ns.namespace))?;
        publish(&remote, "web", 1, files)?;
        register(ns, "blueprints", remote.url(), json!({})).await?;
        Ok(remote)
    }

    /// Runs `lanyard package <args>` in `ns` as [`PERSON`], who administers the hub.
    pub async fn package(&self, ns: &TestNamespace<'_>, args: &[&str]) -> Result<Exit> {
        let cli = fleet::cli();
        let mut command = cli.command(&[&["package"], args, &["-n", &ns.namespace]].concat());
        command.arg("--kubeconfig").arg(self.hub.kubeconfig());
        command.envs(self.git.environment(PERSON, PERSONS_PASSWORD));
        Exit::of(command).await
    }

    /// The operator's requests to the hub, those as a delegate included.
    pub fn requests(&self) -> Result<Vec<AuditEvent>> {
        self.hub.requests_by(&self.instance.user())
    }

    /// Those that change something, its Lease aside.
    pub fn writes(&self) -> Result<Vec<String>> {
        let writes = self.requests()?.into_iter().filter(|request| {
            !["get", "list", "watch"].contains(&&*request.verb)
                && request.resource.as_deref() != Some("leases")
        });
        Ok(writes.map(|event| format!("{} {}", event.verb, event.uri)).collect())
    }

    /// Stops the operator cleanly, and checks that no password got into its log or metrics, or into
    /// an event or a status.
    pub async fn finish(&self, operator: Operator) -> Result<()> {
        let mut told = operator.get("/metrics").await?;
        ensure!(operator.process.terminate().await?.success(), "it did not stop cleanly");
        told += &operator.process.log();
        for ns in [&self.a, &self.b, &self.fleet] {
            told += &json!([
                all::<Event>(ns).await?,
                all::<Repository>(ns).await?,
                all::<PackageVariant>(ns).await?,
                all::<PackageVariantSet>(ns).await?,
            ])
            .to_string();
        }
        let header = BASE64_STANDARD.encode(format!("{ROBOT}:{MARKER}"));
        for leak in [MARKER, &BASE64_STANDARD.encode(&MARKER[..12]), &header] {
            ensure!(!told.contains(leak), "{leak} was leaked:\n{told}");
        }
        Ok(())
    }
}

/// Applies a deployment Repository for `url`, with more of a `spec`, and its Secret `git`.
pub async fn register(ns: &TestNamespace<'_>, name: &str, url: &str, spec: Value) -> Result<()> {
    let login = json!({"username": ROBOT, "password": MARKER});
    ns.apply::<Secret>("git", json!({"stringData": login})).await?;
    let git = json!({"repo": url, "secretRef": {"name": "git"}});
    let spec =
        overlay(json!({"type": "git", "deployment": name != "blueprints", "git": git}), spec);
    ns.apply::<Repository>(name, json!({"spec": spec})).await.map(drop)
}

/// Puts `files` on `main` as the whole of `package`, tags that as `revision`, and gives the commit.
pub fn publish(
    remote: &GitRepository,
    package: &str,
    revision: u32,
    files: &[(&str, &str)],
) -> Result<String> {
    let writes =
        files.iter().map(|(path, text)| Change::write(&format!("{package}/{path}"), *text));
    let changes: Vec<_> = [Change::remove(package)].into_iter().chain(writes).collect();
    let commit = remote.commit("main", None, "Publish a blueprint", &changes)?;
    remote.tag(&format!("{package}/v{revision}"), &commit)?;
    Ok(commit)
}

/// Applies a variant of revision 1 of `web` in `blueprints`, as the package `name` in `edge`, with
/// `spec` laid over that.
pub async fn variant(ns: &TestNamespace<'_>, name: &str, spec: Value) -> Result<PackageVariant> {
    let usual = json!({
        "upstream": {"repo": "blueprints", "package": "web", "revision": 1},
        "downstream": {"repo": "edge", "package": name},
    });
    ns.apply(name, json!({"spec": overlay(usual, spec)})).await
}

/// Applies a ConfigMap that fills [`SITE`].
pub async fn site(ns: &TestNamespace<'_>, name: &str, region: &str) -> Result<()> {
    ns.apply::<ConfigMap>(name, json!({"data": {"region": region}})).await.map(drop)
}

/// The `to` of a grant that covers every Repository.
pub fn all_repositories() -> Value {
    json!({"group": GROUP, "kind": "Repository"})
}

/// The `to` of a grant that covers every ConfigMap.
pub fn all_config_maps() -> Value {
    json!({"group": "", "kind": "ConfigMap"})
}

/// Lets the variants and sets of `tenant` refer to just `to` in `ns`, until it is withdrawn.
pub async fn grant(ns: &TestNamespace<'_>, tenant: &TestNamespace<'_>, to: &[Value]) -> Result<()> {
    let from = ["PackageVariant", "PackageVariantSet"]
        .map(|kind| json!({"group": GROUP, "kind": kind, "namespace": tenant.namespace}));
    let spec = json!({"spec": {"from": from, "to": to}});
    ns.apply::<ReferenceGrant>(&tenant.namespace, spec).await.map(drop)
}

/// Gives `tenant` a [`DELEGATE`] that may get and list just `resources` in `ns`, by a Role and a
/// RoleBinding there that are named after the tenant's namespace.
pub async fn delegate(
    ns: &TestNamespace<'_>,
    tenant: &TestNamespace<'_>,
    resources: &[&str],
) -> Result<()> {
    let name = &tenant.namespace;
    tenant.apply::<ServiceAccount>(DELEGATE, json!({})).await?;
    let rule = json!({"apiGroups": ["*"], "resources": resources, "verbs": ["get", "list"]});
    ns.apply::<Role>(name, json!({"rules": [rule]})).await?;
    let binding = json!({
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": name},
        "subjects": [{"kind": "ServiceAccount", "name": DELEGATE, "namespace": name}],
    });
    ns.apply::<RoleBinding>(name, binding).await.map(drop)
}

/// Waits until an object's condition `type_` gives `reason` for its present generation, with `words`
/// in its message.
pub async fn has<K: Namespaced + Reported>(
    ns: &TestNamespace<'_>,
    name: &str,
    type_: &str,
    reason: &str,
    words: &str,
) -> Result<K> {
    wait::until(&format!("{type_}/{reason} {words:?} on {name}"), EVENTUALLY, async || {
        let object = ns.api::<K>().get(name).await?;
        let fits = |condition: &Condition| {
            condition.reason.as_deref() == Some(reason)
                && condition.observed_generation == object.meta().generation
                && condition.message.as_deref().unwrap_or_default().contains(words)
        };
        let conditions = object.conditions();
        ensure!(condition::find(conditions, type_).is_some_and(fits), "it has {conditions:#?}");
        Ok(object)
    })
    .await
}

/// [`has`] for a variant's `Ready`.
pub async fn says(
    ns: &TestNamespace<'_>,
    name: &str,
    reason: &str,
    words: &str,
) -> Result<PackageVariant> {
    has(ns, name, READY, reason, words).await
}

/// Waits until Git holds what a variant's spec asks for.
pub async fn current(ns: &TestNamespace<'_>, name: &str) -> Result<PackageVariant> {
    says(ns, name, "NoErrors", "").await
}

/// The full name of a variant's `number`th draft of `package`.
pub fn draft(package: &str, number: u32) -> String {
    format!("refs/heads/drafts/{package}/packagevariant-{number}")
}

/// Waits for the ref with the full name `reference`, and gives its commit.
pub async fn has_ref(remote: &GitRepository, reference: &str) -> Result<String> {
    wait::until(reference, EVENTUALLY, async || {
        let refs = remote.refs()?;
        refs.get(reference).cloned().with_context(|| format!("there are {refs:#?}"))
    })
    .await
}

/// Waits until there is no ref with the full name `reference`.
pub async fn lacks_ref(remote: &GitRepository, reference: &str) -> Result<()> {
    wait::until(&format!("the end of {reference}"), EVENTUALLY, async || {
        ensure!(!remote.refs()?.contains_key(reference), "it exists");
        Ok(())
    })
    .await
}

/// Waits until the file at `path` in `revision` has `words`, and gives its text.
pub async fn holds(
    remote: &GitRepository,
    revision: &str,
    path: &str,
    words: &str,
) -> Result<String> {
    wait::until(&format!("{words:?} in {revision}:{path}"), EVENTUALLY, async || {
        let text = String::from_utf8(remote.read(revision, path)?)?;
        ensure!(text.contains(words), "it is:\n{text}");
        Ok(text)
    })
    .await
}

/// Waits until the refs of `remote` have been listed `rounds` more times.
pub async fn looks(remote: &GitRepository, rounds: usize) -> Result<()> {
    let wanted = remote.counts().listings + rounds;
    wait::until("more listings", EVENTUALLY, async || {
        ensure!(remote.counts().listings >= wanted, "too few");
        Ok(())
    })
    .await
}

/// Every object of a kind in `ns`.
pub async fn all<K: Namespaced>(ns: &TestNamespace<'_>) -> Result<Vec<K>> {
    Ok(ns.api::<K>().list(&Default::default()).await?.items)
}

/// `top` laid over `base`, map by map. A null removes a key.
pub fn overlay(base: Value, top: Value) -> Value {
    match (base, top) {
        (Value::Object(mut base), Value::Object(top)) => {
            for (key, value) in top {
                let merged = overlay(base.remove(&key).unwrap_or_default(), value);
                base.extend((!merged.is_null()).then_some((key, merged)));
            }
            Value::Object(base)
        }
        (_, top) => top,
    }
}
