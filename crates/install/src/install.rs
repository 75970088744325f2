//! `lanyard manifests` and `lanyard install`.

use k8s_openapi::api::core::v1::Namespace;
use lanyard_runtime::command::{Mode, Output};
use lanyard_runtime::inspect::HubFlags;
use lanyard_runtime::module::Modules;
use lanyard_runtime::scope::flags::WATCH_NAMESPACES;
use lanyard_runtime::scope::{Namespaces, ScopeFlags, watch_variable};
use lanyard_runtime::settings::Values;
use lanyard_runtime::text::commas;
use lanyard_runtime::{Key, Kube, Problem, Scope, UsageError};

use crate::crds::{self, ForeignCrds};
use crate::flags::{self, SKIP_CRDS};
use crate::neighbours::Neighbour;
use crate::object::Object;
use crate::owner::Instance;
use crate::recorded::{self, Recorded};
use crate::{hub_id, plan, server, unserved, wanted};

/// What `lanyard install` is asked to do.
pub struct InstallOptions {
    /// The [flags](flags::all) that were given.
    pub given: Values,
    /// The flags that return to their defaults, and not to their recorded values. An empty list
    /// stands for all.
    pub reset: Option<Vec<String>>,
    /// What to do about CRDs that somebody else installed.
    pub foreign_crds: ForeignCrds,
    /// Whether to change anything.
    pub mode: Mode,
    /// The flags that chose the hub, for commands in messages.
    pub hub_flags: HubFlags,
}

/// An instance's objects, in the order in which to apply them. Of other projects' CRDs it has only
/// those in the `included` groups.
pub fn manifests(
    modules: &'static Modules,
    given: &Values,
    included: &[String],
    output: &dyn Output,
) -> Result<Vec<Object>, UsageError> {
    check_each(modules, given)?;
    crds::check_groups(modules, "include-crds", included)?;
    let values = flags::merge(&flags::all(modules), given, Values::default())?;
    let (scope, mut objects) = wanted::from_flags(modules, &values)?;
    warn_if_fixed(&scope, output);
    let left_out = wanted::leave_out_others(modules, &mut objects, included);
    if !left_out.is_empty() {
        output.note(&format_args!(
            "other projects' CRDs are left out, since applying them would overwrite the real ones; \
             where nothing else installs them, or an earlier output in Git has them, pass \
             --include-crds {}",
            commas(left_out)
        ));
    }
    Ok(objects)
}

/// Brings an instance in line with the flags, and keeps the settings that they leave out. Wrong usage
/// is refused before `connect` is asked for the hub.
pub async fn install(
    modules: &'static Modules,
    options: InstallOptions,
    connect: impl AsyncFnOnce() -> anyhow::Result<Kube>,
    output: &dyn Output,
) -> anyhow::Result<()> {
    let InstallOptions { mut given, reset, foreign_crds, mode, hub_flags } = options;
    if let Some(Namespaces::Only(names)) = watch_variable()
        && !given.has(WATCH_NAMESPACES.flag.name)
    {
        given.set(WATCH_NAMESPACES.flag.name, commas(names));
    }
    let instance = Instance::of(&check_each(modules, &given)?);
    let hub = connect().await?;
    let found = server::labelled(&hub, &instance).await?;
    let before = Recorded::among(modules, &instance, &found, &hub_flags)?;
    if before.is_none() && reset.is_none() {
        plan::check_record(&instance, &found)?;
    }
    let (scope, mut wanted) = objects_over(modules, &given, before.as_ref(), reset.as_deref())?;
    warn_if_fixed(&scope, output);
    if server::gateway_api_guards_its_crds(&hub).await? {
        wanted.retain(
            |object| !matches!(object, Object::Crd(crd) if crd.spec.group == crds::GATEWAY_GROUP),
        );
        output.note(&"the ReferenceGrant CRD is left to the Gateway API, which is installed here");
    }

    // Every refusal comes before the first write.
    let make_plan = async || {
        let observed = server::observe(&hub, &instance, &wanted).await?;
        anyhow::Ok(plan::install(&instance, &wanted, &observed, foreign_crds, &hub_flags)?)
    };
    make_plan().await?;
    let installed = before.as_ref().map(|recorded| &recorded.scope);
    let others = server::other_instances(modules, &hub, &instance).await?;
    let scopes = Vec::from_iter(others.iter().chain(installed).chain([&scope]));
    let namespaces = server::namespaces_for(&hub, &scopes).await?;
    check_neighbours(modules, &others, installed, &scope, &namespaces, output)?;
    warn_if_unlabelled(modules, &scope, &namespaces, output);
    check_crds(modules, &hub, &scope, &wanted, foreign_crds).await?;
    let old_hub_id = hub_id::check_change(modules, &hub, installed, &scope).await?;

    if let Some((before, after)) =
        before.as_ref().zip(Recorded::among(modules, &instance, &wanted, &hub_flags)?)
    {
        for change in flags::changes(&flags::all(modules), &before.flags, &after.flags) {
            output.line(&change)?;
        }
    }
    if let Some(secret) = old_hub_id {
        if mode == Mode::Apply {
            hub.delete(&secret).await?;
        }
        output.line(&format_args!("delete Secret {}", Key::of(&secret)))?;
    }
    server::converge(&hub, mode, make_plan, output).await?;
    if mode == Mode::Apply {
        server::wait_for_crds(&hub, &wanted, &hub_flags).await?;
    }

    let Some(installed) = installed else { return Ok(()) };
    let serving = [others, vec![scope]].concat();
    let handover = unserved::Handover { modules, hub: &hub, serving: &serving, mode, output };
    handover.mark_not_ready(installed).await?;
    handover.remove_finalizers(installed).await
}

/// Refuses a flag that no recorded value could make right. Returns the scope that the flags name.
fn check_each(modules: &'static Modules, given: &Values) -> Result<Scope, UsageError> {
    given.check(&flags::settings(modules))?;
    modules.all.iter().try_for_each(|module| (module.check_given)(given))?;
    crds::check_groups(
        modules,
        SKIP_CRDS.flag.name,
        &given.optional(&SKIP_CRDS)?.unwrap_or_default(),
    )?;
    ScopeFlags::new(modules, given.clone()).check_each()
}

/// The scope and the objects for the `given` flags, over those recorded `before` and not `reset`.
fn objects_over(
    modules: &'static Modules,
    given: &Values,
    before: Option<&Recorded>,
    reset: Option<&[String]>,
) -> anyhow::Result<(Scope, Vec<Object>)> {
    let known = flags::all(modules);
    let mut kept = before.map(|recorded| recorded.flags.clone()).unwrap_or_default();
    if let Some(names) = reset {
        kept = flags::reset(kept, names);
    }
    let values = flags::merge(&known, given, kept)?;
    let hint = "\nnote: flags that are left out keep their recorded values; --reset=FLAG drops one";
    let hint = if before.is_some() { hint } else { "" };
    let built = wanted::from_flags(modules, &values);
    let (scope, mut objects) = built.map_err(|error| UsageError(format!("{error}{hint}")))?;
    recorded::record(&known, &values, &mut objects)?;
    Ok((scope, objects))
}

/// An overlap that was there before only gets a warning, or neither instance could be narrowed.
fn check_neighbours(
    modules: &Modules,
    others: &[Scope],
    installed: Option<&Scope>,
    wanted: &Scope,
    namespaces: &[Namespace],
    output: &dyn Output,
) -> Result<(), Problem> {
    let neighbours = || others.iter().map(|scope| Neighbour { modules, scope });
    neighbours().try_for_each(|neighbour| neighbour.check(wanted))?;
    for neighbour in neighbours() {
        match neighbour.overlap_among(wanted, namespaces) {
            Some(overlap) if neighbour.overlap_grows(installed, wanted, namespaces) => {
                return Err(overlap);
            }
            Some(overlap) => output.warning(&overlap),
            None => {}
        }
    }
    Ok(())
}

/// Refuses a CRD that would be left as it is, and that drops a field which a module needs.
async fn check_crds(
    modules: &Modules,
    hub: &Kube,
    scope: &Scope,
    wanted: &[Object],
    foreign_crds: ForeignCrds,
) -> anyhow::Result<()> {
    for (module, crd) in crds::needed_whole(modules, scope) {
        let Some(found) = hub.get(&Key::of(&crd)).await? else { continue };
        let Some(refusal) = crds::drops_a_field(module, &crd, &found) else { continue };
        if !wanted.contains(&Object::Crd(crd)) {
            anyhow::bail!("{refusal}, and leave its group out of --skip-crds");
        }
        anyhow::ensure!(foreign_crds.allows_replacing(&found), refusal);
    }
    Ok(())
}

/// These are no errors, since a namespace may be labelled after the instance is installed.
fn warn_if_unlabelled(
    modules: &Modules,
    scope: &Scope,
    namespaces: &[Namespace],
    output: &dyn Output,
) {
    let Some(selector) = scope.watch_selector() else { return };
    let served = scope.served(namespaces);
    if served.listed().next().is_none() {
        output.warning(&format_args!(
            "no namespace matches --watch-selector={selector}, so nothing is served until one is \
             labelled"
        ));
    }
    if let Some((flag, name)) = modules.first_unwatched(scope, &served) {
        output.warning(&format_args!(
            "--{}: {name} is not watched until it matches --watch-selector={selector}; label it",
            flag.name
        ));
    }
}

fn warn_if_fixed(scope: &Scope, output: &dyn Output) {
    if scope.bound() != Namespaces::All {
        output.warning(
            &"the watch list is bound by RoleBindings, so editing WATCH_NAMESPACE cannot widen it; \
              install again with the longer list, or use --rbac-scope=cluster",
        );
    }
}
