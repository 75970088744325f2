//! `lanyard manifests`, `install` and `uninstall`.
//!
//! ```text
//! given and recorded flags, declarations -> wanted objects -> plan -> API server
//!                                         observed objects ---^
//! ```
//!
//! Below the commands, only [`server`], [`ownership`], [`abandoned`] and [`variants`] do I/O. The chart
//! renders the same objects from the same declarations.

mod abandoned;
#[cfg(test)]
mod chart;
pub mod crds;
mod deployment;
mod flags;
mod installed;
mod mounts;
pub mod needs;
pub mod neighbours;
mod object;
mod onepassword;
pub mod owner;
mod ownership;
mod packages;
mod peering;
mod plan;
mod pruning;
mod rbac;
mod recorded;
#[cfg(test)]
mod rights_table;
mod server;
mod shared;
mod uninstall;
mod variants;
pub mod wanted;

use lanyard_runtime::scope::Namespaces;
use lanyard_runtime::{ApiError, Fault, Key, Kube, Scope};

use self::deployment::Settings;
pub use self::deployment::scope_arguments;
use self::flags::Flags;
pub use self::installed::{published_scope, scope_annotations, scope_of};
pub use self::needs::Right;
use self::neighbours::Neighbour;
use self::object::Object;
use self::owner::Instance;
use self::plan::{Plan, Refusal};
pub use self::pruning::missing_fields;
use self::recorded::Recorded;
pub use self::server::{accounts, instances};
pub use self::uninstall::{UninstallArgs, uninstall};
use crate::args::{KubeArgs, ScopeArgs, UsageError, watch_variable};
use crate::output;

/// Instances share CRDs, so installs that run at once can each undo the other's plan a few times.
const ATTEMPTS: usize = 10;

/// The flags of `lanyard manifests`.
#[derive(clap::Args)]
pub struct ManifestsArgs {
    /// How to print the objects
    #[arg(short, long, value_name = "FORMAT", default_value = "yaml")]
    output: Syntax,
    /// Other projects' API groups whose CRDs to print too. Applying one overwrites the CRD that its
    /// own project installed
    #[arg(long, value_name = "GROUPS", value_delimiter = ',', value_parser = crds::known_group)]
    include_crds: Vec<String>,
    #[command(flatten)]
    flags: Flags,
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
    /// Return the flags that are left out to their defaults, and not to their recorded values: all
    /// of them, or those named, as in --reset=allowed-hosts. The hub ID stays
    #[arg(long, value_name = "FLAGS", num_args = 0..=1, require_equals = true)]
    #[arg(value_delimiter = ',', value_parser = flags::resettable)]
    reset: Option<Vec<String>>,
    #[command(flatten)]
    flags: Flags,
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
    let (scope, mut objects) = args.flags.over(Flags::default())?.contents()?.objects()?;
    warn_if_fixed(&scope);
    let left_out = wanted::leave_out_others(&mut objects, &args.include_crds);
    if !left_out.is_empty() {
        eprintln!(
            "note: other projects' CRDs are left out, since applying them would overwrite the \
             real ones; where nothing else installs them, or an earlier output in Git has them, \
             pass --include-crds {}",
            wanted::commas(left_out)
        );
    }
    let text = match args.output {
        Syntax::Yaml => serde_saphyr::to_string_multiple(&objects)?,
        Syntax::Json => serde_json::to_string_pretty(
            &serde_json::json!({"apiVersion": "v1", "kind": "List", "items": objects}),
        )?,
    };
    Ok(output::line(text.trim_end())?)
}

/// Brings an instance in line with the flags, and keeps the settings that they leave out.
pub async fn install(args: InstallArgs) -> anyhow::Result<()> {
    let InstallArgs { dry_run, take_over_crds, reset, flags: mut given, kube } = args;
    if let Some(Namespaces::Only(names)) = watch_variable()
        && !given.has("watch-namespaces")
    {
        given.set("watch-namespaces", wanted::commas(names));
    }
    let instance = Instance::of(&given.contents()?.scope.each_checked()?);
    let hub = Kube::new(kube.config().await?)?;
    let found = server::labelled(&hub, &instance).await?;
    let before = Recorded::among(&instance, &found)?;
    if before.is_none() && reset.is_none() {
        plan::check_record(&instance, &found)?;
    }
    let (scope, mut wanted) = objects_over(&given, before.as_ref(), reset.as_deref())?;
    warn_if_fixed(&scope);
    if server::gateway_api_guards_its_crds(&hub).await? {
        wanted
            .retain(|it| !matches!(it, Object::Crd(crd) if crd.spec.group == crds::GATEWAY_GROUP));
        eprintln!(
            "note: the ReferenceGrant CRD is left to the Gateway API, which is installed here"
        );
    }

    // Every refusal comes before the first write.
    let make_plan = async || {
        let observed = server::observe(&hub, &instance, &wanted).await?;
        anyhow::Ok(plan::install(&instance, &wanted, &observed, take_over_crds)?)
    };
    make_plan().await?;
    let installed = before.as_ref().map(|it| &it.scope);
    let mut neighbours = server::neighbours(&hub, &instance).await?;
    check_neighbours(&neighbours, installed, &scope)?;
    check_crds(&hub, &scope, &wanted, take_over_crds).await?;
    let old_hub_id = ownership::check_hub_id(&hub, installed, &scope).await?;

    if let Some((before, after)) = before.as_ref().zip(Recorded::among(&instance, &wanted)?) {
        before.flags.changes(&after.flags).iter().try_for_each(output::line)?;
    }
    if let Some(secret) = old_hub_id {
        if !dry_run {
            hub.delete(&secret).await?;
        }
        output::line(format!("delete Secret {}", Key::of(&secret)))?;
    }
    converge(&hub, dry_run, make_plan).await?;
    if !dry_run {
        server::wait_for_crds(&hub, &wanted).await?;
    }

    if let Some(before) = &before {
        let serving = Vec::from_iter(neighbours.iter().map(|it| &it.0).chain([&scope]));
        abandoned::report(&hub, &before.scope, &serving, dry_run).await?;
    }
    let (before, after) = (before.map(|it| Neighbour(it.scope)), Neighbour(scope));
    if let Some(served) = before.as_ref().and_then(Neighbour::serves_variants)
        && !after.serves_variants().is_some_and(|now| now.covers(served))
    {
        neighbours.push(after);
        variants::release(&hub, served, &neighbours, dry_run).await?;
    }
    Ok(())
}

/// The scope and the objects for the `given` flags, over those recorded `before` and not `reset`.
fn objects_over(
    given: &Flags,
    before: Option<&Recorded>,
    reset: Option<&[String]>,
) -> anyhow::Result<(Scope, Vec<Object>)> {
    let recorded = before.map(|it| it.flags.clone()).unwrap_or_default();
    let flags = given.over(match reset {
        Some(names) => recorded.reset(names),
        None => recorded,
    })?;
    let hint = "\nnote: flags that are left out keep their recorded values; --reset=FLAG drops one";
    let hint = if before.is_some() { hint } else { "" };
    let built = flags.contents().and_then(Contents::objects);
    let (scope, mut objects) = built.map_err(|error| UsageError(format!("{error}{hint}")))?;
    recorded::record(&flags, &mut objects)?;
    Ok((scope, objects))
}

/// An overlap that was there before only gets a warning, or neither instance could be narrowed.
fn check_neighbours(
    neighbours: &[Neighbour],
    installed: Option<&Scope>,
    wanted: &Scope,
) -> Result<(), Refusal> {
    neighbours.iter().try_for_each(|neighbour| neighbour.check(wanted))?;
    for neighbour in neighbours {
        match neighbour.overlap(wanted) {
            Some(overlap) if neighbour.overlap_grows(installed, wanted) => {
                return Err(Refusal(overlap));
            }
            Some(overlap) => eprintln!("warning: {overlap}"),
            None => {}
        }
    }
    Ok(())
}

/// Refuses a CRD that would be left as it is, and that drops a field which a module needs.
async fn check_crds(
    hub: &Kube,
    scope: &Scope,
    wanted: &[Object],
    take_over: bool,
) -> anyhow::Result<()> {
    for crd in crds::needed_whole(scope) {
        let Some(found) = hub.get(&Key::of(&crd)).await? else { continue };
        let skipped = !wanted.contains(&Object::Crd(crd.clone()));
        if skipped || !(take_over || crds::is_ours(&found)) {
            crds::check_whole(&crd, &found, skipped)?;
        }
    }
    Ok(())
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
        let objects = wanted::objects(&scope, &self.settings, &self.skip_crds);
        Ok((scope, objects))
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
