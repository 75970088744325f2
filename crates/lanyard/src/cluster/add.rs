//! `lanyard cluster add`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use k8s_openapi::api::core::v1::Namespace;
use lanyard_access::enrolment::{
    DELIVERY_ROLE, Enrolment, RESTARTS_ROLE, check_endpoint, parse_label, parse_name,
    parse_namespace,
};
use lanyard_api::multicluster::Endpoint;
use lanyard_authority::Token;
use lanyard_runtime::{ApiError, Fault, Key};

use super::hub::{Hub, HubArgs};
use super::manifests::{self, Side};
use super::remote::{Remote, read_kubeconfig};
use super::token;
use crate::args::UsageError;
use crate::install::wanted::commas;
use crate::output;

const DAY: u64 = 24 * 60 * 60;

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
    /// All the namespaces in which the instance may manage Secrets; they must exist
    #[arg(long, required = true, value_name = "LIST", value_delimiter = ',', value_parser = parse_namespace)]
    namespaces: Vec<String>,
    /// Also let the instance restart workloads in those namespaces when their Secrets change
    #[arg(long)]
    allow_restarts: bool,
    /// A label for selectors to match; repeat it for more
    #[arg(long = "label", value_name = "KEY=VALUE", value_parser = parse_label)]
    labels: Vec<(String, String)>,
    /// The namespace of the profile [default: the instance's inventory, if it has only one]
    #[arg(long, value_name = "NAMESPACE", value_parser = parse_name)]
    inventory: Option<String>,
    /// The address at which the operator reaches the cluster [default: the kubeconfig's]
    #[arg(long, value_name = "URL")]
    server: Option<String>,
    /// How long the token should last; the cluster may grant less
    #[arg(long, value_name = "DURATION", default_value = "30d", value_parser = token::parse_lifetime)]
    token_lifetime: Duration,
    /// Change nothing, and print the manifests for Git: of both sides, or of one
    #[arg(long, value_name = "SIDE", value_enum, num_args = 0..=1, require_equals = true, default_missing_value = "both")]
    print: Option<Side>,
    #[command(flatten)]
    hub: HubArgs,
}

/// Checks both sides, makes the account, proves its token and publishes the profile.
///
/// Every step is derived from the arguments alone, so a run that was cut short is simply repeated.
pub async fn add(args: AddArgs) -> Result<()> {
    let labels = distinct(args.labels)?;
    if let Some(server) = args.server.clone() {
        let checked = check_endpoint(&Endpoint { server, ..Default::default() });
        checked.map_err(|refusal| UsageError(format!("--server: {refusal}")))?;
    }
    let hub = args.hub.open().await?;
    let entry = hub.entry(Key::new(hub.inventory(args.inventory)?, args.cluster));
    let (config, endpoint) =
        read_kubeconfig(&args.remote_kubeconfig, args.remote_context.as_deref()).await?;
    let server = args.server.unwrap_or_else(|| endpoint.server.clone());
    let mut enrolment = Enrolment {
        entry,
        account: hub.account().await?,
        cluster_id: None,
        endpoint: Endpoint { server, ..endpoint.clone() },
        namespaces: args.namespaces.into_iter().collect(),
        allow_restarts: args.allow_restarts,
        labels,
    };
    if let Some(side) = args.print {
        check_hub(&hub, &enrolment).await?;
        return Ok(output::line(
            manifests::render(side, &enrolment, args.token_lifetime)?.trim_end(),
        )?);
    }
    let remote = Remote::open(config, endpoint).await?;
    enrolment.cluster_id = Some(remote.id.clone());
    let there = || format!("at {}", remote.endpoint.server);

    check_hub(&hub, &enrolment).await?;
    remote.check(&enrolment).await.with_context(there)?;

    let unbound = remote.grant(&enrolment).await.with_context(there)?;
    let token =
        Token::request(&remote.kube, &enrolment.account.key(), None, args.token_lifetime).await;
    let token = token.with_context(there)?;
    prove(&remote, &enrolment, &token).await?;
    hub.publish(&enrolment, &token, args.token_lifetime).await.context("on the hub")?;
    Ok(output::line(summary(&enrolment, &unbound, &token, args.token_lifetime))?)
}

fn distinct(pairs: Vec<(String, String)>) -> Result<BTreeMap<String, String>, UsageError> {
    let mut labels = BTreeMap::new();
    for (key, value) in pairs {
        if labels.insert(key.clone(), value).is_some() {
            return Err(UsageError(format!("--label: {key} is given twice; keep one")));
        }
    }
    Ok(labels)
}

async fn check_hub(hub: &Hub, enrolment: &Enrolment) -> Result<()> {
    let inventory = Key::cluster_scoped(&enrolment.entry.profile.namespace);
    let namespace = hub.kube.get::<Namespace>(&inventory).await.context("on the hub")?;
    ensure!(
        namespace.is_some(),
        "the hub has no namespace {inventory} for the inventory; create it"
    );
    hub.owned(&enrolment.entry).await?;
    Ok(hub.stored().await?.iter().try_for_each(|stored| enrolment.check_against(stored))?)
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

fn summary(
    enrolment: &Enrolment,
    unbound: &BTreeSet<String>,
    token: &Token,
    asked: Duration,
) -> String {
    let Enrolment { entry, account, endpoint, namespaces, .. } = enrolment;
    let mut bound = commas(namespaces);
    if !unbound.is_empty() {
        bound += &format!(" (no longer {})", commas(unbound));
    }
    let mut lifetime = spell(token.lifetime);
    if token.lifetime.as_secs() < asked.as_secs() {
        lifetime += &format!(" (the cluster's limit; {} was asked for)", spell(asked));
    }
    let (restarts, roles) = if enrolment.allow_restarts {
        ("allowed", format!("ClusterRoles {DELIVERY_ROLE} and {RESTARTS_ROLE}"))
    } else {
        ("not allowed; see --allow-restarts", format!("ClusterRole {DELIVERY_ROLE}"))
    };
    let Key { namespace, name } = account.key();
    format!(
        "\
Added {profile}.
  Server:      {server}
  Namespaces:  {bound}
  Restarts:    {restarts}
  Credential:  Secret {credential}
  Token:       lasts {lifetime}, until {expires}

The operator renews the token every day, or after a third of its life if that is sooner.

To add a team from Git, bind {roles} in its namespace to:
  subjects:
  - kind: ServiceAccount
    namespace: {namespace}
    name: {name}",
        profile = entry.profile,
        server = endpoint.server,
        credential = entry.credential(),
        expires = token.stated_end,
    )
}

/// humantime would spell 90 days in months of 30.44 days, with odd hours left over.
fn spell(duration: Duration) -> String {
    match duration.as_secs() {
        seconds if seconds % DAY == 0 => format!("{}d", seconds / DAY),
        seconds => humantime::format_duration(Duration::from_secs(seconds)).to_string(),
    }
}
