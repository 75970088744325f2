//! `lanyard cluster`: the flags of its subcommands, whose logic is in [`lanyard_access::cluster`].

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use lanyard_access::cluster::diagnosis::Probing;
use lanyard_access::cluster::{
    self, AddAction, AddOptions, AddOutcome, CopyPolicy, Hub, ManifestSide, MissingNamespaces,
    RemoteKubeconfig, RemoveOptions, TOKEN_LIFETIMES,
};
use lanyard_access::enrolment::{
    EnrolmentRequest, ServerChoice, check_endpoint, parse_label, parse_label_key, parse_name,
    parse_namespace,
};
use lanyard_api::multicluster::Endpoint;
use lanyard_modules::ALL;
use lanyard_runtime::command::Mode;
use lanyard_runtime::{Scope, UsageError};
use lanyard_secrets::ClusterAdmin;

use crate::args::{InstanceArgs, KubeArgs};
use crate::output::{self, Format, Stdio};

/// The subcommands of `lanyard cluster`.
#[derive(clap::Subcommand)]
pub enum Command {
    /// Let the instance manage Secrets in some or all namespaces of a cluster; run again for a new token, or to change only what the flags name
    Add(AddArgs),
    /// Print a kubeconfig for a cluster; it holds no credential, and asks the hub for one
    Kubeconfig(KubeconfigArgs),
    /// Show the clusters, and whatever keeps Secrets from reaching them
    List(ListArgs),
    /// Revoke the instance's access to a cluster, and delete or keep its copies there
    Remove(RemoveArgs),
}

/// The arguments of `lanyard cluster add`.
#[derive(clap::Args)]
pub struct AddArgs {
    /// The cluster's name in the inventory
    #[arg(value_name = "NAME", value_parser = parse_name)]
    cluster: String,
    /// An administrator's kubeconfig for the cluster; its credential is used now and not stored. Only --print=remote needs none
    #[arg(long, value_name = "FILE", required_unless_present = "print")]
    remote_kubeconfig: Option<PathBuf>,
    /// The context in that file [default: its current one]
    #[arg(long, value_name = "NAME", requires = "remote_kubeconfig")]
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
    /// Change nothing, and print the manifests for Git: of both sides, or of one. With --hub-id this needs no hub
    #[arg(long, value_name = "SIDE", value_enum, num_args = 0..=1, require_equals = true, default_missing_value = "both")]
    print: Option<SideArg>,
    #[command(flatten)]
    hub: HubArgs,
}

/// The flags that keep their values when they are left out.
#[derive(clap::Args)]
struct SettingArgs {
    /// Namespaces in which the instance may manage Secrets, besides those that it has; a new cluster needs this or --all-namespaces
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = parse_namespace)]
    namespaces: Vec<String>,
    /// Namespaces to unbind; the copies there stay, and are no longer updated
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = parse_namespace)]
    remove_namespaces: Vec<String>,
    /// Let the instance read and manage every Secret on the cluster, so that a new team needs nothing there and namespace selectors work; =false goes back to --namespaces [default: as before, or false]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    all_namespaces: Option<bool>,
    /// A label for selectors to match, besides those that the cluster has; repeat it for more
    #[arg(long = "label", value_name = "KEY=VALUE", value_parser = parse_label)]
    labels: Vec<(String, String)>,
    /// A label to remove; repeat it for more
    #[arg(long = "remove-label", value_name = "KEY", value_parser = parse_label_key)]
    remove_labels: Vec<String>,
    /// Let the instance restart workloads when their Secrets change; =false stops that [default: as before, or false]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    allow_restarts: Option<bool>,
    /// Let a SyncedSecret with target.adopt take over a Secret that exists on the cluster; =false stops that [default: as before, or false]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    allow_adoption: Option<bool>,
    /// The address at which the operator reaches the cluster [default: as before, or the kubeconfig's]
    #[arg(long, value_name = "URL")]
    server: Option<String>,
    /// Go back to the kubeconfig's address, as after the cluster has moved
    #[arg(long, conflicts_with = "server")]
    reset_server: bool,
    /// How long the token should last; the cluster may grant less [default: as before, or 30d]
    #[arg(long, value_name = "DURATION", value_parser = |text: &str| TOKEN_LIFETIMES.parse(text))]
    token_lifetime: Option<Duration>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum SideArg {
    /// The cluster's, then the hub's
    Both,
    /// The credential Secret, without a token
    Hub,
    /// The account and its rights
    Remote,
}

/// The arguments of `lanyard cluster kubeconfig`.
#[derive(clap::Args)]
pub struct KubeconfigArgs {
    /// The cluster's name in the inventory
    #[arg(value_name = "NAME")]
    cluster: String,
    /// The namespace of the profile [default: the only inventory that has NAME]
    #[arg(long, value_name = "NAMESPACE", value_parser = parse_name)]
    inventory: Option<String>,
    #[command(flatten)]
    hub: HubArgs,
}

/// The arguments of `lanyard cluster list`.
#[derive(clap::Args)]
pub struct ListArgs {
    /// Only this inventory [default: all that the instance reads]
    #[arg(long, value_name = "NAMESPACE", value_parser = parse_name)]
    inventory: Option<String>,
    /// How to print
    #[arg(short, long, value_name = "FORMAT", value_enum, default_value_t)]
    output: Format,
    #[command(flatten)]
    probe: ProbeArgs,
    #[command(flatten)]
    hub: HubArgs,
}

/// The arguments of `lanyard cluster remove`.
#[derive(clap::Args)]
pub struct RemoveArgs {
    /// The cluster's name in the inventory
    #[arg(value_name = "NAME", value_parser = parse_name)]
    cluster: String,
    /// The namespace of the profile [default: the only one to which NAME was added]
    #[arg(long, value_name = "NAMESPACE", value_parser = parse_name)]
    inventory: Option<String>,
    /// An administrator's kubeconfig for the cluster, to remove the bindings and the policies too
    #[arg(long, value_name = "FILE")]
    remote_kubeconfig: Option<PathBuf>,
    /// The context in that file [default: its current one]
    #[arg(long, value_name = "NAME", requires = "remote_kubeconfig")]
    remote_context: Option<String>,
    /// First delete the Secrets that the instance delivered to the cluster
    #[arg(long)]
    purge: bool,
    /// Leave those Secrets there, no longer updated; while there are any, this or --purge is required
    #[arg(long, conflicts_with = "purge")]
    keep_copies: bool,
    /// Forget the cluster even if it cannot be purged or its token cannot be revoked
    #[arg(long)]
    force: bool,
    /// Print what would be deleted, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    hub: HubArgs,
}

/// The flag that keeps a command from calling other clusters.
#[derive(Clone, Copy, clap::Args)]
pub struct ProbeArgs {
    /// Call no other cluster, and rely on what the operator reports of each
    #[arg(long)]
    hub_only: bool,
}

/// The flags that choose the hub and an instance on it.
#[derive(clap::Args)]
struct HubArgs {
    #[command(flatten)]
    kube: KubeArgs,
    #[command(flatten)]
    instance: InstanceArgs,
}

/// Runs one subcommand.
pub async fn execute(command: Command) -> Result<()> {
    match command {
        Command::Add(args) => add(args).await,
        Command::Kubeconfig(args) => {
            let hub = args.hub.open().await?;
            Ok(output::line(cluster::kubeconfig(&hub, &args.cluster, args.inventory).await?)?)
        }
        Command::List(args) => list(args).await,
        Command::Remove(args) => remove(args).await,
    }
}

async fn add(args: AddArgs) -> Result<()> {
    let context = args.remote_context;
    let options = AddOptions {
        cluster: args.cluster,
        inventory: args.inventory,
        remote: args.remote_kubeconfig.map(|path| RemoteKubeconfig { path, context }),
        request: args.settings.request()?,
        missing_namespaces: match args.create_namespaces {
            true => MissingNamespaces::Create,
            false => MissingNamespaces::Refuse,
        },
        action: match args.print {
            None => AddAction::Enrol(Mode::of_flag(args.dry_run)),
            Some(SideArg::Both) => AddAction::Print(ManifestSide::Both),
            Some(SideArg::Hub) => AddAction::Print(ManifestSide::Hub),
            Some(SideArg::Remote) => AddAction::Print(ManifestSide::Remote),
        },
    };
    let (choice, named) = (args.hub.kube.choice(), args.hub.named()?);
    Ok(match cluster::add(&choice, named, &ALL, &ClusterAdmin, options, &Stdio).await? {
        AddOutcome::Enrolled(summary) => output::line(summary),
        AddOutcome::Printed { manifests, effects } => {
            eprint!("{}", effects.unwrap_or_default());
            output::line(manifests)
        }
    }?)
}

async fn list(args: ListArgs) -> Result<()> {
    let (hub, probing) = (args.hub.open().await?, args.probe.probing());
    let clusters = cluster::list(&hub, &ClusterAdmin, args.inventory, probing, &Stdio).await?;
    Ok(match args.output {
        Format::Json => output::line(serde_json::to_string_pretty(&clusters)?),
        Format::Table => output::line(clusters),
    }?)
}

async fn remove(args: RemoveArgs) -> Result<()> {
    let context = args.remote_context;
    let options = RemoveOptions {
        cluster: args.cluster,
        inventory: args.inventory,
        remote: args.remote_kubeconfig.map(|path| RemoteKubeconfig { path, context }),
        copies: match (args.purge, args.keep_copies) {
            (true, _) => CopyPolicy::Purge,
            (_, true) => CopyPolicy::Keep,
            _ => CopyPolicy::Undecided,
        },
        force: args.force,
        mode: Mode::of_flag(args.dry_run),
    };
    let (choice, named) = (args.hub.kube.choice(), args.hub.named()?);
    let hub = Hub::open_even_if_uninstalled(&choice, named, &ALL).await?;
    cluster::remove(&hub, &ClusterAdmin, options, &Stdio).await
}

impl HubArgs {
    async fn open(&self) -> Result<Hub> {
        Hub::open(&self.kube.choice(), self.named()?, &ALL).await
    }

    /// The default scope, under the name that the flags give.
    fn named(&self) -> Result<Scope, UsageError> {
        let InstanceArgs { name, namespace, hub_id } = self.instance.clone();
        let hub_id = hub_id.filter(|id| !id.is_empty());
        let scope = Scope { name, namespace, hub_id, ..ALL.default_scope() };
        ALL.check(&scope).map(|()| scope)
    }
}

impl ProbeArgs {
    pub fn probing(self) -> Probing {
        if self.hub_only { Probing::HubOnly } else { Probing::CallClusters }
    }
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
        if let Some(both) =
            self.namespaces.iter().find(|name| self.remove_namespaces.contains(name))
        {
            return Err(UsageError(format!(
                "{both} is in both --namespaces and --remove-namespaces; keep one"
            )));
        }
        let server = match self.server {
            Some(server) => {
                check_endpoint(&Endpoint { server: server.clone(), ..Default::default() })
                    .map_err(|error| UsageError(format!("--server: {error}")))?;
                ServerChoice::Given(server)
            }
            None if self.reset_server => ServerChoice::FromKubeconfig,
            None => ServerChoice::Keep,
        };
        Ok(EnrolmentRequest {
            server,
            namespaces: self.namespaces.into_iter().collect(),
            remove_namespaces: self.remove_namespaces.into_iter().collect(),
            all_namespaces: self.all_namespaces,
            labels,
            remove_labels: self.remove_labels.into_iter().collect(),
            allow_restarts: self.allow_restarts,
            allow_adoption: self.allow_adoption,
            token_lifetime: self.token_lifetime,
        })
    }
}
