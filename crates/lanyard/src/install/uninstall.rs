//! `lanyard uninstall`.

use anyhow::{Result, bail};
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::Secret;
use kube::core::PartialObjectMeta;
use lanyard_access::credential::CLUSTER_LABEL;
use lanyard_access::manager::profile_of;
use lanyard_runtime::{Key, Kube, Scope};

use super::neighbours::Neighbour;
use super::object::Object;
use super::owner::Instance;
use super::wanted::commas;
use super::{converge, ownership, plan, recorded, scope_of, server, variants};
use crate::args::{KubeArgs, ScopeArgs};
use crate::output;

/// The flags of `lanyard uninstall`.
#[derive(clap::Args)]
pub struct UninstallArgs {
    /// Print the plan and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Go ahead though clusters are attached. Their credentials, accounts and copies stay, and
    /// `lanyard cluster remove` still works
    #[arg(long)]
    keep_clusters: bool,
    /// Remove no instance; only take the finalizer off the PackageVariants in --watch-namespaces
    /// that no instance serves
    #[arg(long, conflicts_with = "keep_clusters")]
    variants_only: bool,
    #[command(flatten)]
    scope: ScopeArgs,
    #[command(flatten)]
    kube: KubeArgs,
}

/// Removes an instance.
pub async fn uninstall(args: UninstallArgs) -> Result<()> {
    let (asked, dry_run) = (args.scope.scope()?, args.dry_run);
    let hub = Kube::new(args.kube.config().await?)?;
    if args.variants_only {
        let serving = Vec::from_iter(server::instances(&hub).await?.into_iter().map(Neighbour));
        return variants::release(&hub, &asked.watch, &serving, dry_run).await;
    }
    let instance = Instance::of(&asked);
    let remove = async |chosen: fn(&Object) -> bool| {
        converge(&hub, dry_run, async || {
            let mut plan = plan::uninstall(&instance, &server::labelled(&hub, &instance).await?)?;
            plan.steps.retain(|step| chosen(&step.object));
            Ok(plan)
        })
        .await
    };
    let observed = server::labelled(&hub, &instance).await?;
    if plan::uninstall(&instance, &observed)?.steps.is_empty() {
        return remove(|_| true).await;
    }
    let installed = recorded::account(&instance, &observed).map(scope_of);
    check_clusters(&hub, installed.as_ref().unwrap_or(&asked), args.keep_clusters, &args.kube)
        .await?;
    let Some(installed) = installed else { return remove(|_| true).await };
    if !dry_run {
        ownership::keep_hub_id(&hub, &installed).await?;
    }

    // Without its rights, a pod that is still stopping cannot put a finalizer back. The account
    // goes last, since it tells a second try where the variants are.
    remove(|object| !matches!(object, Object::ServiceAccount(_))).await?;
    delete_lease(&hub, &Key::new(&installed.namespace, &installed.name), dry_run).await?;
    if let Some(watched) = Neighbour(installed).serves_variants() {
        let neighbours = server::neighbours(&hub, &instance).await?;
        variants::release(&hub, watched, &neighbours, dry_run).await?;
    }
    remove(|object| matches!(object, Object::ServiceAccount(_))).await
}

/// Refuses to leave attached clusters behind, unless the user has said to `keep` them.
async fn check_clusters(hub: &Kube, scope: &Scope, keep: bool, chosen: &KubeArgs) -> Result<()> {
    let Scope { name, namespace, inventory, .. } = scope;
    let credentials = hub.list::<PartialObjectMeta<Secret>>(Some(namespace), CLUSTER_LABEL).await?;
    let cluster = |it| profile_of(it, inventory).unwrap_or_else(|| Key::of(it));
    let clusters = Vec::from_iter(credentials.iter().map(cluster));
    let Some(first) = clusters.first() else { return Ok(()) };
    let attached = commas(&clusters);
    let hub_flags = String::from_iter(chosen.flags().iter().map(|flag| format!(" {flag}")));
    let removal = format!(
        "`lanyard cluster remove {} --inventory {} --keep-copies --name {name} --namespace \
         {namespace}{hub_flags}` (--purge in place of --keep-copies deletes its copies)",
        first.name, first.namespace
    );
    if !keep {
        bail!(
            "clusters are still attached to instance {name} ({attached}), and their tokens and \
             accounts would stay in force; remove each, as with {removal}, or pass --keep-clusters"
        );
    }
    eprintln!(
        "note: these clusters stay attached, and nothing renews their tokens now: {attached}; \
         remove each, as with {removal}"
    );
    Ok(())
}

/// A later instance of this name must not be taken to run with the scope that is published there.
async fn delete_lease(hub: &Kube, key: &Key, dry_run: bool) -> Result<()> {
    let Some(mut lease) = hub.get::<Lease>(key).await? else { return Ok(()) };
    // A leader may renew it until the API server sees that its rights are gone.
    lease.metadata.resource_version = None;
    if !dry_run {
        hub.delete(&lease).await?;
    }
    Ok(output::line(format!("delete Lease {key}"))?)
}
