//! Releasing the PackageVariants that an uninstall, or a narrower install, leaves with no operator.
//!
//! Their finalizer would otherwise keep a deleted namespace Terminating for ever.

use kube::ResourceExt;
use kube::core::PartialObjectMeta;
use lanyard_api::porch::{FINALIZER, PackageVariant};
use lanyard_runtime::scope::Namespaces;
use lanyard_runtime::{ApiError, Fault, Key, Kube};
use serde_json::json;

use super::ATTEMPTS;
use super::neighbours::Neighbour;
use crate::output;

/// Only the metadata, so that a malformed variant is released too.
type Variant = PartialObjectMeta<PackageVariant>;

/// Takes the finalizer off each variant in `watched` that none of `neighbours` serves.
pub async fn release(
    hub: &Kube,
    watched: &Namespaces,
    neighbours: &[Neighbour],
    dry_run: bool,
) -> anyhow::Result<()> {
    let places: Vec<_> = match watched {
        Namespaces::All => vec![None],
        Namespaces::Only(names) => names.iter().map(|name| Some(name.as_str())).collect(),
    };
    let others: Vec<_> = neighbours.iter().filter_map(Neighbour::serves_variants).collect();
    let mut released = false;
    for place in places {
        let variants = match hub.list::<Variant>(place, "").await {
            Err(ApiError { fault: Fault::NotServed, .. }) => return Ok(()),
            listed => listed?,
        };
        for variant in variants {
            let key = Key::of(&variant);
            let held = variant.finalizers().iter().any(|it| it == FINALIZER);
            if !held || others.iter().any(|served| served.contains(&key.namespace)) {
                continue;
            }
            if !dry_run {
                remove_finalizer(hub, variant).await?;
            }
            output::line(format!("release PackageVariant {key}"))?;
            released = true;
        }
    }
    if released {
        eprintln!(
            "note: a released PackageVariant has no finalizer {FINALIZER}, so deleting it leaves \
             its package in Git, whatever its deletionPolicy"
        );
    }
    Ok(())
}

async fn remove_finalizer(hub: &Kube, mut variant: Variant) -> Result<(), ApiError> {
    let mut attempt = 1;
    loop {
        let kept: Vec<_> = variant.finalizers().iter().filter(|it| *it != FINALIZER).collect();
        match hub.merge(&variant, json!({"metadata": {"finalizers": kept}})).await {
            Ok(_) | Err(ApiError { fault: Fault::NotFound(_), .. }) => return Ok(()),
            Err(ApiError { fault: Fault::Conflict(_), .. }) if attempt < ATTEMPTS => attempt += 1,
            Err(error) => return Err(error),
        }
        let Some(fresh) = hub.get(&Key::of(&variant)).await? else { return Ok(()) };
        variant = fresh;
    }
}
