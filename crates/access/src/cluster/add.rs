//! `lanyard cluster add`.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use k8s_openapi::api::core::v1::Namespace;
use lanyard_api::multicluster::Endpoint;
use lanyard_authority::Token;
use lanyard_runtime::command::{Mode, Output};
use lanyard_runtime::module::Modules;
use lanyard_runtime::text::commas;
use lanyard_runtime::{ApiError, Fault, Key, Scope, UsageError};

use super::changes::{ClusterChanges, ClusterSettings};
use super::delivery::SecretDelivery;
use super::hub::{EntryObjects, Hub};
use super::manifests::{self, ManifestSide};
use super::remote::{Membership, MissingNamespaces, RemoteCluster, RemoteKubeconfig};
use super::summary::{AddSummary, effects};
use super::token;
use crate::advice::Origin;
use crate::enrolment::{
    ALL_NAMESPACES_EXPOSURE, Account, Enrolment, EnrolmentRecord, EnrolmentRequest,
    RemotePermissions, ServerChoice,
};
use crate::entry::Entry;
use crate::kubeconfig::KubeconfigChoice;
use crate::manager::cluster_labels;

/// Which cluster to add or change, and how.
pub struct AddOptions {
    /// Its name in the inventory.
    pub cluster: String,
    /// Without it: the inventory that has this name already, or else the instance's only one.
    pub inventory: Option<String>,
    /// How its administrator reaches it. Only printing the cluster's own side needs none.
    pub remote: Option<RemoteKubeconfig>,
    /// The settings to change.
    pub request: EnrolmentRequest,
    /// What to do about a namespace of the request that does not exist.
    pub missing_namespaces: MissingNamespaces,
    /// Whether to make the objects or to print them.
    pub action: AddAction,
}

/// What `cluster add` does with the objects that it has planned.
#[derive(Clone, Copy, Debug)]
pub enum AddAction {
    /// Checks both sides, and unless it is a dry run, makes the objects.
    Enrol(Mode),
    /// Renders them for Git, without calling the cluster.
    Print(ManifestSide),
}

/// The result of each [`AddAction`].
pub enum AddOutcome {
    /// What was done, or would be.
    Enrolled(Box<AddSummary>),
    /// Nothing was changed.
    Printed {
        /// YAML, with no newline at its end.
        manifests: String,
        /// For a known cluster, lines that say what applying them changes.
        effects: Option<String>,
    },
}

/// Adds a cluster to the instance that `named` names, on the hub of `choice`, or prints its manifests.
///
/// With a hub ID in `named`, printing needs no hub. A hub that answers is still read, since it has the
/// values that omitted flags keep.
pub async fn add(
    choice: &KubeconfigChoice,
    named: Scope,
    modules: &Modules,
    delivery: &impl SecretDelivery,
    options: AddOptions,
    output: &dyn Output,
) -> Result<AddOutcome> {
    if options.remote.is_none() && !matches!(options.action, AddAction::Print(ManifestSide::Remote))
    {
        bail!(UsageError(
            "--remote-kubeconfig is required, for the cluster's address and CA; only \
             --print=remote needs none"
                .to_owned()
        ));
    }
    let (instance, hub_id) = (Key::new(&named.namespace, &named.name), named.hub_id.clone());
    let why = match Hub::open(choice, named, modules).await {
        Ok(hub) => return add_on(&hub, delivery, options, output).await,
        Err(why) => why,
    };
    let AddAction::Print(side) = options.action else { return Err(why) };
    let Some(hub_id) = hub_id else {
        bail!("{why:#}\nTo print without the hub, pass its ID as --hub-id");
    };
    // A mistyped --kubeconfig or --context is a mistake to correct, and not an absent hub.
    if choice.path.is_some() || choice.context.is_some() {
        choice.config().await?;
    }
    let enrolment = from_flags(instance, &hub_id, options, side).await?;
    output.warning(&format!(
        "the hub was not read, so the manifests hold only what these flags say. For a cluster that \
         was added before, repeat all its flags. The cause: {why:#}"
    ));
    printed(side, &enrolment, &delivery.permissions(), None, output)
}

/// The cluster as the flags alone describe it.
async fn from_flags(
    instance: Key,
    hub_id: &str,
    options: AddOptions,
    side: ManifestSide,
) -> Result<Enrolment> {
    let AddOptions { cluster, inventory, remote, request, .. } = options;
    let required =
        |flags: &str| UsageError(format!("the hub cannot be read, so {flags} is required"));
    if !request.binds_any() {
        bail!(required("--all-namespaces or --namespaces"));
    }
    let inventory = match (inventory, side) {
        (Some(inventory), _) => inventory,
        // The cluster's own side does not name it.
        (None, ManifestSide::Remote) => instance.namespace.clone(),
        (None, _) => bail!(required("--inventory")),
    };
    let endpoint = match remote {
        Some(remote) => remote.read().await?.1,
        None => Endpoint::default(),
    };
    let account = Account::new(&instance.name, hub_id);
    let entry = Entry { instance, profile: Key::new(inventory, cluster) };
    Ok(Enrolment::new(entry, account, endpoint).amended(&request, None)?)
}

fn printed(
    side: ManifestSide,
    enrolment: &Enrolment,
    permissions: &RemotePermissions,
    effects: Option<String>,
    output: &dyn Output,
) -> Result<AddOutcome> {
    if enrolment.all_namespaces {
        output.note(&ALL_NAMESPACES_EXPOSURE);
    }
    let manifests = manifests::render(side, enrolment, permissions)?.trim_end().to_owned();
    Ok(AddOutcome::Printed { manifests, effects })
}

/// Checks both sides, makes the account, proves its token and publishes the profile.
///
/// The hub's record is written last, so a run that was cut short is simply repeated.
async fn add_on(
    hub: &Hub,
    delivery: &impl SecretDelivery,
    options: AddOptions,
    output: &dyn Output,
) -> Result<AddOutcome> {
    let AddOptions { cluster, inventory, remote, request, missing_namespaces, action } = options;
    let entry = find(hub, cluster, inventory).await?;
    let administrator = match remote {
        Some(remote) => Some(remote.read().await?),
        None => None,
    };
    let known = ExistingCluster::of(hub.owned(&entry).await?, &entry);
    let (config, endpoint) = administrator.unzip();
    let stored_endpoint = known.stored.as_ref().map(|stored| stored.endpoint.clone());
    let endpoint = endpoint.or(stored_endpoint).unwrap_or_default();
    if known.stored.is_none() && !request.binds_any() {
        bail!(UsageError(format!(
            "the hub has no credential for {}, so --all-namespaces or --namespaces is required; \
             see {}",
            entry.profile,
            hub.command(&["cluster", "list"])
        )));
    }
    let prepare = async |remote: Option<&RemoteCluster>| {
        let enrolment = known.enrolment(hub, entry, &endpoint, remote, &request).await?;
        let changes = known.changes(&enrolment, &request);
        let effects = effects(hub, delivery, &enrolment.entry.profile, &changes).await;
        warn(&request, &changes, &enrolment, &endpoint, output);
        anyhow::Ok(AddSummary { enrolment, changes, effects, token: None })
    };
    let permissions = delivery.permissions();
    let mode = match action {
        AddAction::Enrol(mode) => mode,
        AddAction::Print(side) => {
            let AddSummary { enrolment, changes, effects, .. } = prepare(None).await?;
            let profile = &enrolment.entry.profile;
            let effects = changes
                .before
                .map(|_| format!("Once these manifests are applied to {profile}:\n{effects}"));
            return printed(side, &enrolment, &permissions, effects, output);
        }
    };

    let config = config.context("--remote-kubeconfig is required")?;
    let remote = RemoteCluster::open(config, endpoint.clone()).await?;
    let mut summary = prepare(Some(&remote)).await?;
    let (enrolment, there) = (&summary.enrolment, || format!("at {}", remote.endpoint.server));
    let membership = if known.labels.is_some() { Membership::Known } else { Membership::New };
    let plan = remote.plan(enrolment, &request, &permissions, membership, missing_namespaces).await;
    let plan = plan.with_context(there)?;
    plan.warn(output);
    if known.is_in_git && !summary.changes.settings().is_empty() {
        output.warning(
            &"the cluster is kept in Git, and its next sync may undo this; commit what this \
              command prints with --print",
        );
    }
    summary.effects += &plan.describe();

    if mode == Mode::Apply {
        remote.grant(&plan).await.with_context(there)?;
        let (account, lifetime) = (enrolment.account.key(), enrolment.token_lifetime);
        let token =
            Token::request(&remote.kube, &account, None, lifetime).await.with_context(there)?;
        prove(&remote, &plan.bound, &token, output).await?;
        hub.publish(enrolment, &request, &token).await.context("on the hub")?;
        summary.token = Some(token);
    }
    Ok(AddOutcome::Enrolled(Box::new(summary)))
}

/// What the hub has of the cluster already.
struct ExistingCluster {
    stored: Option<EnrolmentRecord>,
    credential_labels: BTreeMap<String, String>,
    /// The labels that selectors see, which may have been edited on the profile. `None` for a new
    /// cluster.
    labels: Option<BTreeMap<String, String>>,
    is_in_git: bool,
}

impl ExistingCluster {
    fn of(owned: EntryObjects, entry: &Entry) -> Self {
        let on_profile = owned.profile.as_ref().map(cluster_labels);
        let on_credential = owned.credential.as_ref().map(cluster_labels);
        let labels = on_profile.clone().or(on_credential.clone());
        let origin =
            owned.credential.as_ref().map(|secret| Origin::of_credential(entry, &secret.metadata));
        Self {
            // A backup alone is what is left of a cluster that was deleted by hand.
            stored: owned
                .record(entry)
                .filter(|_| labels.is_some())
                .as_ref()
                .and_then(EnrolmentRecord::read),
            credential_labels: on_credential.or(on_profile).unwrap_or_default(),
            labels,
            is_in_git: origin == Some(Origin::Git),
        }
    }

    /// The cluster as it will be, once checked against all that the hub has. `endpoint` is the
    /// kubeconfig's.
    async fn enrolment(
        &self,
        hub: &Hub,
        entry: Entry,
        endpoint: &Endpoint,
        remote: Option<&RemoteCluster>,
        request: &EnrolmentRequest,
    ) -> Result<Enrolment> {
        let found = Enrolment {
            cluster_id: remote.map(|remote| remote.id.clone()),
            labels: self.credential_labels.clone(),
            ..Enrolment::new(entry, hub.account().await?, endpoint.clone())
        };
        let enrolment = found.amended(request, self.stored.as_ref())?;
        check_hub(hub, &enrolment).await?;
        if let Some((stored, remote)) = self.stored.as_ref().zip(remote) {
            check_rebuilt(hub, stored, remote, &enrolment).await?;
        }
        Ok(enrolment)
    }

    fn changes(&self, enrolment: &Enrolment, request: &EnrolmentRequest) -> ClusterChanges {
        let before =
            self.labels.clone().map(|labels| ClusterSettings::stored(self.stored.as_ref(), labels));
        let mut labels = self.labels.clone().unwrap_or_default();
        request.relabel(&mut labels);
        ClusterChanges { before, after: ClusterSettings::wanted(enrolment, labels) }
    }
}

/// The entry for `name`. A known cluster needs no `--inventory`.
async fn find(hub: &Hub, name: String, inventory: Option<String>) -> Result<Entry> {
    let inventory = match inventory {
        None => hub.inventory_of(&name).await?,
        asked => asked,
    };
    Ok(hub.entry(Key::new(hub.inventory(inventory)?, name)))
}

/// Points out the flags that do less than they may seem to.
fn warn(
    request: &EnrolmentRequest,
    changes: &ClusterChanges,
    enrolment: &Enrolment,
    administrators: &Endpoint,
    output: &dyn Output,
) {
    let ClusterSettings { namespaces, labels, .. } = changes.before.clone().unwrap_or_default();
    for name in request.remove_namespaces.difference(&namespaces) {
        output.warning(&format!(
            "--remove-namespaces: {name} is not among the cluster's namespaces [{}]; a \
             binding from Git has to be removed there",
            commas(&namespaces)
        ));
    }
    if enrolment.all_namespaces && !request.remove_namespaces.is_empty() {
        output.warning(
            &"--remove-namespaces: the account stays bound in all namespaces, these included; to \
              end that, pass --all-namespaces=false",
        );
    }
    for key in request.remove_labels.iter().filter(|key| !labels.contains_key(*key)) {
        let keys = commas(labels.keys());
        output
            .warning(&format!("--remove-label: {key} is not among the cluster's labels [{keys}]"));
    }
    if request.server == ServerChoice::Keep && enrolment.endpoint != *administrators {
        output.note(&format!(
            "the operator keeps reaching the cluster at {}, with the CA and the proxy that it \
             had; to take the kubeconfig's, pass --server or --reset-server",
            enrolment.endpoint.server
        ));
    }
}

async fn check_hub(hub: &Hub, enrolment: &Enrolment) -> Result<()> {
    let inventory = Key::cluster_scoped(&enrolment.entry.profile.namespace);
    let namespace = hub.kube.get::<Namespace>(&inventory).await.context("on the hub")?;
    ensure!(
        namespace.is_some(),
        "the hub has no namespace {inventory} for the inventory; create it"
    );
    let all = hub.stored().await?;
    // Git may have given the cluster a second name already, which must not bar a new token.
    let own = all.iter().find(|record| record.profile == enrolment.entry.profile);
    let mut rivals = all.iter().filter(|record| !own.is_some_and(|own| own.is_twin_of(record)));
    Ok(rivals.try_for_each(|stored| enrolment.check_against(stored, &hub.flags))?)
}

/// A cluster with a new ID has been rebuilt only if it answers at the operator's address. Otherwise
/// the kubeconfig is another cluster's, whose token would replace a working one.
async fn check_rebuilt(
    hub: &Hub,
    stored: &EnrolmentRecord,
    remote: &RemoteCluster,
    enrolment: &Enrolment,
) -> Result<()> {
    let server = &enrolment.endpoint.server;
    if stored.cluster_id.as_ref().is_none_or(|id| *id == remote.id)
        || *server == remote.endpoint.server
    {
        return Ok(());
    }
    let mut config = remote.config.clone();
    config.cluster_url = server.parse().context("--server")?;
    let there = RemoteCluster::open(config, enrolment.endpoint.clone()).await;
    ensure!(
        there.is_ok_and(|there| there.id == remote.id),
        "the kubeconfig is not for the cluster that was added as {}, and its cluster does not answer \
         at {server}; pass the right kubeconfig, or if the cluster was rebuilt, first run {}",
        stored.profile,
        hub.advice(enrolment.entry.clone(), None).command("remove", &["--keep-copies", "--force"])
    );
    Ok(())
}

/// Tries the token as the operator will, or else at the administrator's address: the operator's
/// may be one that only the hub can reach.
async fn prove(
    remote: &RemoteCluster,
    enrolment: &Enrolment,
    token: &Token,
    output: &dyn Output,
) -> Result<()> {
    let server = &enrolment.endpoint.server;
    let published = enrolment.route().config(token.value.clone())?;
    let config = match token::is_accepted(&published).await {
        Ok(true) => published,
        Ok(false) => bail!(
            "{server} does not accept the cluster's own tokens; pass the address of the API server \
             itself as --server"
        ),
        Err(ApiError { fault: Fault::Unreachable(why), .. }) => {
            output.warning(&format!(
                "make sure that the operator can reach {server}; from here, {why}"
            ));
            token::bearing(&remote.config, &token.value)
        }
        Err(error) => return Err(error).with_context(|| format!("at {server}")),
    };
    token::prove(&config, enrolment).await
}
