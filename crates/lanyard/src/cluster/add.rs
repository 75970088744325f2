//! `lanyard cluster add`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use k8s_openapi::api::core::v1::Namespace;
use lanyard_access::Origin;
use lanyard_access::enrolment::{
    Enrolment, EnrolmentRecord, EnrolmentRequest, Entry, ServerChoice, check_endpoint, parse_label,
    parse_label_key, parse_name, parse_namespace,
};
use lanyard_access::manager::cluster_labels;
use lanyard_api::multicluster::Endpoint;
use lanyard_authority::Token;
use lanyard_runtime::{ApiError, Fault, Key};

use super::changes::{Changes, Settings};
use super::hub::{Hub, HubArgs, Owned};
use super::manifests::{self, Side};
use super::remote::{Remote, read_kubeconfig};
use super::summary::{effects, summary};
use super::token;
use crate::args::UsageError;
use crate::install::wanted::commas;
use crate::output;

const DEFAULT_LIFETIME: Duration = Duration::from_hours(30 * 24);

/// The arguments of `lanyard cluster add`.
#[derive(clap::Args)]
pub struct AddArgs {
    /// The cluster's name in the inventory
    #[arg(value_name = "NAME", value_parser = parse_name)]
    cluster: String,
    /// An administrator's kubeconfig for the cluster; its credential is used now and not stored
    #[arg(long, value_name = "FILE")]
    remote_kubeconfig: PathBuf,
    /// The context in that file [default: its current one]
    #[arg(long, value_name = "NAME")]
    remote_context: Option<String>,
    /// The namespace of the profile [default: the one that has NAME, or the instance's only one]
    #[arg(long, value_name = "NAMESPACE", value_parser = parse_name)]
    inventory: Option<String>,
    #[command(flatten)]
    settings: SettingArgs,
    /// Create those of --namespaces that do not exist on the cluster
    #[arg(long, requires = "namespaces", conflicts_with = "print")]
    create_namespaces: bool,
    /// Check both sides and print what would change, but change nothing
    #[arg(long, conflicts_with = "print")]
    dry_run: bool,
    /// Change nothing, and print the manifests for Git: of both sides, or of one
    #[arg(long, value_name = "SIDE", value_enum, num_args = 0..=1, require_equals = true, default_missing_value = "both")]
    print: Option<Side>,
    #[command(flatten)]
    hub: HubArgs,
}

/// The flags that keep their values when they are left out.
#[derive(clap::Args)]
struct SettingArgs {
    /// Namespaces in which the instance may manage Secrets, besides those that it has; required for a new cluster
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = parse_namespace)]
    namespaces: Vec<String>,
    /// Namespaces to unbind; the copies there stay, and are no longer updated
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = parse_namespace)]
    remove_namespaces: Vec<String>,
    /// A label for selectors to match, besides those that the cluster has; repeat it for more
    #[arg(long = "label", value_name = "KEY=VALUE", value_parser = parse_label)]
    labels: Vec<(String, String)>,
    /// A label to remove; repeat it for more
    #[arg(long = "remove-label", value_name = "KEY", value_parser = parse_label_key)]
    remove_labels: Vec<String>,
    /// Let the instance restart workloads when their Secrets change; =false stops that [default: as before, or false]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    allow_restarts: Option<bool>,
    /// The address at which the operator reaches the cluster [default: as before, or the kubeconfig's]
    #[arg(long, value_name = "URL")]
    server: Option<String>,
    /// Go back to the kubeconfig's address, as after the cluster has moved
    #[arg(long, conflicts_with = "server")]
    reset_server: bool,
    /// How long the token should last; the cluster may grant less [default: as before, or 30d]
    #[arg(long, value_name = "DURATION", value_parser = token::parse_lifetime)]
    token_lifetime: Option<Duration>,
}

/// Checks both sides, makes the account, proves its token and publishes the profile.
///
/// The hub's record is written last, so a run that was cut short is simply repeated.
pub async fn add(args: AddArgs) -> Result<()> {
    let request = args.settings.request()?;
    let hub = args.hub.open().await?;
    let entry = find(&hub, args.cluster, args.inventory).await?;
    let (config, endpoint) =
        read_kubeconfig(&args.remote_kubeconfig, args.remote_context.as_deref()).await?;
    let known = Known::of(hub.owned(&entry).await?, &entry);
    if known.stored.is_none() && request.namespaces.is_empty() {
        bail!(UsageError(format!(
            "the hub has no credential for {}, so --namespaces is required; see {}",
            entry.profile,
            hub.command(&["cluster", "list"])
        )));
    }
    let remote = match args.print {
        Some(_) => None,
        None => Some(Remote::open(config, endpoint.clone()).await?),
    };
    let found = Enrolment {
        entry,
        account: hub.account().await?,
        cluster_id: remote.as_ref().map(|remote| remote.id.clone()),
        endpoint: endpoint.clone(),
        namespaces: BTreeSet::new(),
        allow_restarts: false,
        labels: known.credential_labels.clone(),
        token_lifetime: DEFAULT_LIFETIME,
    };
    let enrolment = found.amended(&request, known.stored.as_ref())?;
    check_hub(&hub, &enrolment).await?;
    if let Some((stored, remote)) = known.stored.as_ref().zip(remote.as_ref()) {
        check_rebuilt(&hub, stored, remote, &enrolment).await?;
    }
    let changes = known.changes(&enrolment, &request);
    let effects = effects(&hub, &enrolment.entry.profile, &changes).await;
    warn(&request, &changes, &enrolment, &endpoint);

    let Some(remote) = remote else {
        if changes.before.is_some() {
            eprint!("Once these manifests are applied to {}:\n{effects}", enrolment.entry.profile);
        }
        let side = args.print.unwrap_or(Side::Both);
        return Ok(output::line(manifests::render(side, &enrolment)?.trim_end())?);
    };
    let there = || format!("at {}", remote.endpoint.server);
    let is_new = changes.before.is_none();
    let work = remote.plan(&enrolment, &request, is_new, args.create_namespaces).await;
    let work = work.with_context(there)?;
    work.warn();
    if known.is_in_git && !changes.settings().is_empty() {
        eprintln!(
            "warning: the cluster is kept in Git, and its next sync may undo this; commit what \
             this command prints with --print"
        );
    }
    let effects = effects + &work.describe();
    if args.dry_run {
        return Ok(output::line(summary(&enrolment, &changes, &effects, None))?);
    }

    remote.grant(&work).await.with_context(there)?;
    let (account, lifetime) = (enrolment.account.key(), enrolment.token_lifetime);
    let token = Token::request(&remote.kube, &account, None, lifetime).await.with_context(there)?;
    prove(&remote, &work.bound, &token).await?;
    hub.publish(&enrolment, &request, &token).await.context("on the hub")?;
    Ok(output::line(summary(&enrolment, &changes, &effects, Some(&token)))?)
}

impl SettingArgs {
    fn request(self) -> Result<EnrolmentRequest, UsageError> {
        let mut labels = BTreeMap::new();
        for (key, value) in self.labels {
            if self.remove_labels.contains(&key) {
                return Err(UsageError(format!(
                    "{key} is in both --label and --remove-label; keep one"
                )));
            }
            if labels.insert(key.clone(), value).is_some() {
                return Err(UsageError(format!("--label: {key} is given twice; keep one")));
            }
        }
        if let Some(both) = self.namespaces.iter().find(|it| self.remove_namespaces.contains(it)) {
            return Err(UsageError(format!(
                "{both} is in both --namespaces and --remove-namespaces; keep one"
            )));
        }
        let server = match self.server {
            Some(server) => {
                check_endpoint(&Endpoint { server: server.clone(), ..Default::default() })
                    .map_err(|refusal| UsageError(format!("--server: {refusal}")))?;
                ServerChoice::Given(server)
            }
            None if self.reset_server => ServerChoice::FromKubeconfig,
            None => ServerChoice::Keep,
        };
        Ok(EnrolmentRequest {
            server,
            namespaces: self.namespaces.into_iter().collect(),
            remove_namespaces: self.remove_namespaces.into_iter().collect(),
            labels,
            remove_labels: self.remove_labels.into_iter().collect(),
            allow_restarts: self.allow_restarts,
            token_lifetime: self.token_lifetime,
        })
    }
}

/// What the hub has of the cluster already.
struct Known {
    stored: Option<EnrolmentRecord>,
    credential_labels: BTreeMap<String, String>,
    /// The labels that selectors see, which may have been edited on the profile. `None` for a new
    /// cluster.
    labels: Option<BTreeMap<String, String>>,
    is_in_git: bool,
}

impl Known {
    fn of(owned: Owned, entry: &Entry) -> Self {
        let on_profile = owned.profile.as_ref().map(cluster_labels);
        let on_credential = owned.credential.as_ref().map(cluster_labels);
        let labels = on_profile.clone().or(on_credential.clone());
        let origin = owned.credential.as_ref().map(|it| Origin::of_credential(entry, &it.metadata));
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

    fn changes(&self, enrolment: &Enrolment, request: &EnrolmentRequest) -> Changes {
        let before =
            self.labels.clone().map(|labels| Settings::stored(self.stored.as_ref(), labels));
        let mut labels = self.labels.clone().unwrap_or_default();
        request.relabel(&mut labels);
        Changes { before, after: Settings::wanted(enrolment, labels) }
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
    changes: &Changes,
    enrolment: &Enrolment,
    administrators: &Endpoint,
) {
    let Settings { namespaces, labels, .. } = changes.before.clone().unwrap_or_default();
    for name in request.remove_namespaces.difference(&namespaces) {
        eprintln!(
            "warning: --remove-namespaces: {name} is not among the cluster's namespaces [{}]; a \
             binding from Git has to be removed there",
            commas(&namespaces)
        );
    }
    for key in request.remove_labels.iter().filter(|key| !labels.contains_key(*key)) {
        let keys = commas(labels.keys());
        eprintln!("warning: --remove-label: {key} is not among the cluster's labels [{keys}]");
    }
    if request.server == ServerChoice::Keep && enrolment.endpoint != *administrators {
        eprintln!(
            "note: the operator keeps reaching the cluster at {}, with the CA and the proxy that it \
             had; to take the kubeconfig's, pass --server or --reset-server",
            enrolment.endpoint.server
        );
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
    let own = all.iter().find(|it| it.profile == enrolment.entry.profile);
    let mut rivals = all.iter().filter(|it| !own.is_some_and(|own| own.is_twin_of(it)));
    Ok(rivals.try_for_each(|stored| enrolment.check_against(stored, &hub.flags))?)
}

/// A cluster with a new ID has been rebuilt only if it answers at the operator's address. Otherwise
/// the kubeconfig is another cluster's, whose token would replace a working one.
async fn check_rebuilt(
    hub: &Hub,
    stored: &EnrolmentRecord,
    remote: &Remote,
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
    let there = Remote::open(config, enrolment.endpoint.clone()).await;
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
async fn prove(remote: &Remote, enrolment: &Enrolment, token: &Token) -> Result<()> {
    let server = &enrolment.endpoint.server;
    let published = enrolment.route().config(token.value.clone())?;
    let config = match token::is_accepted(&published).await {
        Ok(true) => published,
        Ok(false) => bail!(
            "{server} does not accept the cluster's own tokens; pass the address of the API server \
             itself as --server"
        ),
        Err(ApiError { fault: Fault::Unreachable(why), .. }) => {
            eprintln!("warning: make sure that the operator can reach {server}; from here, {why}");
            token::bearing(&remote.config, &token.value)
        }
        Err(error) => return Err(error).with_context(|| format!("at {server}")),
    };
    token::prove(&config, enrolment).await
}
