//! `lanyard manifests`, `install` and `uninstall`.
//!
//! ```text
//! flags, declarations -> wanted objects -> plan -> API server
//!                      observed objects ---^
//! ```
//!
//! Only [`server`] and [`variants`] do I/O. The Helm chart renders the same objects from the same
//! declarations.

#[cfg(test)]
mod chart;
pub mod crds;
mod deployment;
mod installed;
mod mounts;
pub mod needs;
pub mod neighbours;
mod object;
mod onepassword;
pub mod owner;
mod packages;
mod peering;
mod plan;
mod pruning;
mod rbac;
#[cfg(test)]
mod rights_table;
mod server;
mod shared;
mod variants;
pub mod wanted;

use lanyard_runtime::scope::Namespaces;
use lanyard_runtime::{ApiError, Fault, Key, Kube, Scope};

use self::deployment::Settings;
pub use self::deployment::scope_arguments;
pub use self::installed::{published_scope, scope_annotations, scope_of};
pub use self::needs::Right;
use self::object::Object;
use self::owner::Instance;
use self::plan::Plan;
pub use self::pruning::missing_fields;
pub use self::server::{accounts, instances};
use crate::args::{KubeArgs, ScopeArgs, UsageError};
use crate::output;

/// Instances share CRDs, so installs that run at once can each undo the other's plan a few times.
const ATTEMPTS: usize = 10;

/// The flags of `lanyard manifests`.
#[derive(clap::Args)]
pub struct ManifestsArgs {
    /// How to print the objects
    #[arg(short, long, value_name = "FORMAT", default_value = "yaml")]
    output: Syntax,
    #[command(flatten)]
    contents: Contents,
}

/// The flags of `lanyard install`.
#[derive(clap::Args)]
pub struct InstallArgs {
    /// Print the plan and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Replace the CRDs that another project or Helm installed with Lanyard's
    #[arg(long)]
    take_over_crds: bool,
    #[command(flatten)]
    contents: Contents,
    #[command(flatten)]
    kube: KubeArgs,
}

/// The flags of `lanyard uninstall`.
#[derive(clap::Args)]
pub struct UninstallArgs {
    /// Print the plan and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    scope: ScopeArgs,
    #[command(flatten)]
    kube: KubeArgs,
}

/// The flags that decide which objects make up an instance.
#[derive(clap::Args)]
struct Contents {
    /// API groups whose CRDs are left out
    #[arg(long, value_name = "GROUPS", value_delimiter = ',', value_parser = crds::known_group)]
    skip_crds: Vec<String>,
    #[command(flatten)]
    scope: ScopeArgs,
    #[command(flatten)]
    settings: Settings,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Syntax {
    /// A document for each object
    Yaml,
    /// One List
    Json,
}

/// Prints an instance's objects, in the order in which to apply them.
pub fn manifests(args: ManifestsArgs) -> anyhow::Result<()> {
    let (_, objects) = args.contents.objects()?;
    let text = match args.output {
        Syntax::Yaml => serde_saphyr::to_string_multiple(&objects)?,
        Syntax::Json => serde_json::to_string_pretty(
            &serde_json::json!({"apiVersion": "v1", "kind": "List", "items": objects}),
        )?,
    };
    Ok(output::line(text.trim_end())?)
}

/// Brings an instance in line with the flags.
pub async fn install(args: InstallArgs) -> anyhow::Result<()> {
    let (scope, wanted) = args.contents.objects()?;
    let instance = Instance::of(&scope);
    let hub = Kube::new(args.kube.config().await?)?;
    let neighbours = server::neighbours(&hub, &instance).await?;
    neighbours.iter().try_for_each(|neighbour| neighbour.check(&scope))?;
    for warning in neighbours.iter().filter_map(|neighbour| neighbour.overlap(&scope)) {
        eprintln!("warning: {warning}");
    }
    for crd in crds::needed_whole(&scope) {
        let Some(found) = hub.get(&Key::of(&crd)).await? else { continue };
        let skipped = !wanted.contains(&Object::Crd(crd.clone()));
        if skipped || !(args.take_over_crds || crds::is_ours(&found)) {
            crds::check_whole(&crd, &found, skipped)?;
        }
    }
    converge(&hub, args.dry_run, async || {
        let observed = server::observe(&hub, &instance, &wanted).await?;
        Ok(plan::install(&instance, &wanted, &observed, args.take_over_crds)?)
    })
    .await?;
    if !args.dry_run {
        server::wait_for_crds(&hub, &wanted).await?;
    }
    Ok(())
}

/// Removes an instance.
pub async fn uninstall(args: UninstallArgs) -> anyhow::Result<()> {
    let instance = Instance::of(&args.scope.scope()?);
    let hub = Kube::new(args.kube.config().await?)?;
    let remove = async |chosen: fn(&Object) -> bool| {
        converge(&hub, args.dry_run, async || {
            let mut plan = plan::uninstall(&instance, &server::labelled(&hub, &instance).await?)?;
            plan.steps.retain(|step| chosen(&step.object));
            Ok(plan)
        })
        .await
    };
    let observed = server::labelled(&hub, &instance).await?;
    let Some(watched) = variants::served_by(&instance, &observed) else {
        return remove(|_| true).await;
    };
    // Without its rights, a pod that is still stopping cannot put a finalizer back. The account
    // goes last, since it tells a second try where the variants are.
    remove(|object| !matches!(object, Object::ServiceAccount(_))).await?;
    let neighbours = server::neighbours(&hub, &instance).await?;
    variants::release(&hub, &watched, &neighbours, args.dry_run).await?;
    remove(|object| matches!(object, Object::ServiceAccount(_))).await
}

/// Prints and takes each step of a plan, and plans again if an object changes meanwhile.
async fn converge(
    hub: &Kube,
    dry_run: bool,
    make_plan: impl AsyncFn() -> anyhow::Result<Plan>,
) -> anyhow::Result<()> {
    let mut attempt = 1;
    'plan: loop {
        let plan = make_plan().await?;
        for step in &plan.steps {
            let taken = if dry_run { Ok(()) } else { server::take(hub, step).await };
            if matches!(taken, Err(ApiError { fault: Fault::Conflict(_), .. }))
                && attempt < ATTEMPTS
            {
                attempt += 1;
                continue 'plan;
            }
            taken?;
            output::line(step)?;
        }
        for note in &plan.notes {
            eprintln!("note: {note}");
        }
        return Ok(());
    }
}

impl Contents {
    fn objects(self) -> Result<(Scope, Vec<Object>), UsageError> {
        let scope = self.scope.scope()?;
        self.settings.check(&scope)?;
        warn_if_fixed(&scope);
        warn_if_shared(&self.settings);
        let objects = wanted::objects(&scope, &self.settings, &self.skip_crds);
        Ok((scope, objects))
    }
}

fn warn_if_shared(settings: &Settings) {
    if settings.one_password.shares_token_with_all() {
        eprintln!(
            "warning: the default Connect token serves every watched namespace, so each can read \
             all of its vaults; narrow that with --default-token-namespaces"
        );
    }
}

fn warn_if_fixed(scope: &Scope) {
    if scope.bound() != Namespaces::All {
        eprintln!(
            "warning: the watch list is bound by RoleBindings, so editing WATCH_NAMESPACE cannot \
             widen it; install again with the longer list, or use --rbac-scope=cluster"
        );
    }
}
