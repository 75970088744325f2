//! `lanyard run`: the operator's life, from start-up through its terms as leader to shutdown.

mod init;
mod start;

use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use lanyard_access::Inventory;
use lanyard_access::consumer::Consumer;
use lanyard_access::manager::Manager;
use lanyard_modules::{ALL, REMOVAL_DELAY};
use lanyard_packages::Packages;
use lanyard_peering::Peering;
use lanyard_runtime::UsageError;
use lanyard_runtime::admin::Admin;
use lanyard_runtime::duration::{DurationRange, hours, seconds};
use lanyard_runtime::installed;
use lanyard_runtime::lease::{self, Candidate, Election};
use lanyard_runtime::metrics::{Metrics, ReplicaRole};
use lanyard_runtime::{Kube, Operator};
use lanyard_secrets::Secrets;
use lanyard_secrets::flags::variable;
use rustix::process::{Resource, getrlimit, setrlimit};

use crate::args::{Given, GivenScope, KubeArgs, LogArgs, RunSettings};

const LEASE_DURATIONS: DurationRange = DurationRange::new(seconds(2), hours(1));

/// The flags of `lanyard run`.
#[derive(clap::Args)]
pub struct RunArgs {
    /// Where to serve /healthz, /readyz and /metrics; port 0 picks a free one
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8081", value_parser = listen_address)]
    admin_address: SocketAddr,
    /// Share a Lease with other replicas, and act only while holding it
    #[arg(long, num_args = 0..=1, require_equals = true, default_value_t = false, default_missing_value = "true", action = clap::ArgAction::Set)]
    leader_elect: bool,
    /// How long the others wait for a silent leader, which stops after two thirds of this
    #[arg(long, value_name = "DURATION", default_value = "15s", value_parser = |text: &str| LEASE_DURATIONS.parse(text))]
    lease_duration: Duration,
    #[command(flatten)]
    log: LogArgs,
    #[command(flatten)]
    settings: Given<RunSettings>,
    #[command(flatten)]
    kube: KubeArgs,
    #[command(flatten)]
    scope: GivenScope,
}

/// The parts of the modules that outlive a term as leader.
struct Modules {
    consumer: Arc<Consumer>,
    manager: Manager,
    secrets: Secrets,
    peering: Peering,
    packages: Option<Packages>,
}

/// Runs the operator until it is told to stop.
pub async fn run(args: RunArgs) -> anyhow::Result<()> {
    if init::is_first() {
        std::process::exit(init::supervise().await.context("cannot start the operator")?);
    }
    let (given, values) = (args.scope.scope_flags(), &args.settings.values);
    let instance = given.check_each()?.key();
    values.check(&ALL.settings_of(ALL.all))?;
    args.log.start();
    let metrics = Metrics::default();
    let (guard, removal_delay) = (lanyard_modules::guard(values)?, values.get(&REMOVAL_DELAY)?);
    let health_interval = values.get(&lanyard_access::flags::HEALTH_INTERVAL)?;
    let packages = lanyard_packages::flags::settings(values, guard.clone(), removal_delay)?;
    let secrets = lanyard_secrets::flags::settings(values, guard, removal_delay)?;
    let secrets =
        Secrets::new(secrets, &metrics).map_err(|problem| UsageError(problem.to_string()))?;
    let peering =
        Peering::new(lanyard_peering::flags::settings(values, health_interval)?, &metrics);
    let mut termination = pin!(lanyard_runtime::termination().context("cannot catch signals")?);
    raise_file_limit();

    let hub_config = Arc::new(args.kube.config().await?);
    let hub = Kube::new((*hub_config).clone())?.urgent();
    let identity = args.kube.identity(&instance.namespace)?;
    let manager = Manager::new(health_interval, &metrics);
    let consumer = Arc::new(lanyard_access::flags::consumer(values, identity)?);
    let admin = Admin::bind(args.admin_address, metrics.clone()).await.with_context(|| {
        format!("cannot listen on {}; choose another --admin-address", args.admin_address)
    })?;
    tracing::info!(version = env!("CARGO_PKG_VERSION"), instance = instance.name, address = %admin.address(), "serving probes and metrics");

    let learn = async {
        let scope = start::scope(&hub, &given).await?;
        lanyard_secrets::flags::check_run(&scope, values, |name| variable(name).is_some())?;
        let hub_id = start::hub_id(&hub, &scope).await?;
        anyhow::Ok((Arc::new(scope), hub_id.into()))
    };
    let (scope, hub_id) = tokio::select! {
        learnt = learn => learnt?,
        () = &mut termination => return Ok(()),
    };
    let packages = scope.runs(&lanyard_packages::MODULE).then(|| Packages::new(packages));
    let packages = packages
        .transpose()
        .context("cannot make a folder for Git clones; set TMPDIR to one that can be written")?;
    let modules = Modules { consumer, manager, secrets, peering, packages };

    let published = installed::annotations(&scope);
    let candidate = args.leader_elect.then(|| {
        let (key, published) = (instance.clone(), published.clone());
        Candidate::start(Election::new(hub.clone(), key, args.lease_duration, published))
    });
    let mut candidate = candidate.transpose().context("cannot start a thread for the lease")?;
    let operate = async {
        if candidate.is_none() {
            start::publish(&hub, &instance, &published).await;
        }
        admin.set_started();
        let operator = Operator {
            hub: hub.clone().reporting_as(&scope.name),
            scope,
            hub_id,
            hub_config,
            fence: None,
            metrics,
            selection: None,
        };
        let Some(candidate) = &mut candidate else { return act(operator, &modules).await };
        loop {
            let fence = candidate.term().await;
            let term = Operator {
                hub: operator.hub.clone().fenced(Some(fence.clone())),
                fence: Some(fence.clone()),
                ..operator.clone()
            };
            tokio::select! { biased; () = fence.closed() => {}, () = act(term, &modules) => {} }
            operator.metrics.set_role(ReplicaRole::Standby);
            tracing::warn!("lost the lease; standing by");
        }
    };
    // Every write is atomic and the next start derives what is left, so nothing needs draining.
    let ended = tokio::select! {
        () = operate => Ok(()),
        () = termination => Ok(()),
        () = lanyard_runtime::task_panic() => Err(anyhow::anyhow!("a background task panicked; please report this")),
    };
    match candidate {
        Some(candidate) => candidate.resign().await,
        None => lease::withdraw(&hub, &instance).await,
    }
    modules.secrets.shut_down().await;
    tracing::info!("stopped");
    ended
}

/// Runs the modules until the future is dropped.
async fn act(operator: Operator, modules: &Modules) {
    tracing::info!(hub_id = &*operator.hub_id, "leading");
    operator.metrics.set_role(ReplicaRole::Leader);
    let (operator, _namespaces) = operator.following_selector();
    let runs = |module| operator.scope.runs(module);
    let inventory = runs(&lanyard_access::MODULE)
        .then(|| Inventory::start(&operator, modules.consumer.clone()));
    let _manager = inventory.as_ref().map(|inventory| modules.manager.start(inventory));
    let _secrets =
        runs(&lanyard_secrets::MODULE).then(|| modules.secrets.start(&operator, inventory.clone()));
    let _peering = modules.peering.start(&operator);
    let _packages = modules.packages.as_ref().map(|packages| packages.start(&operator));
    std::future::pending().await
}

/// Each cluster has a connection, and over HTTP/1.1 each watch, so the usual 1,024 is soon too few.
fn raise_file_limit() {
    let mut limit = getrlimit(Resource::Nofile);
    limit.current = limit.maximum;
    if let Err(error) = setrlimit(Resource::Nofile, limit) {
        tracing::debug!(%error, "cannot raise the limit on open files");
    }
}

fn listen_address(text: &str) -> Result<SocketAddr, &'static str> {
    let host = if text.starts_with(':') { "[::]" } else { "" };
    format!("{host}{text}")
        .parse()
        .map_err(|_| "write it as 127.0.0.1:8081, or :8081 for every interface")
}
