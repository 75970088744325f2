//! The least that any operator must do: for each repository one fetch and one atomic push, and for
//! each variant one create and one status.
//!
//! It sends what the operator made, so it reads no blueprint or description, renders nothing and
//! makes no commit. No write waits for a push.

use std::time::Instant;

use anyhow::Result;
use kube::ResourceExt;
use kube::api::{ObjectMeta, Patch, PatchParams};
use lanyard_api::porch::PackageVariant;
use lanyard_runtime::Key;
use lanyard_sandbox::GitRepository;
use serde_json::json;
use tokio::task::block_in_place;

use super::cost::Cost;
use super::remote;
use super::rig::{FLOOR_NAMESPACE, Rig};
use crate::bench::audit::Phase;
use crate::bench::bulk::{self, WIDTH, Write};
use crate::bench::plain::{Caller, at_once};

const DRAFTS: &str = "refs/heads/drafts/*:refs/heads/drafts/*";

/// A fresh repository, and a clone that holds its drafts already.
struct Prepared {
    repository: GitRepository,
    clone: String,
}

/// Writes `variants` and their drafts again, under the operator's identity.
pub async fn measure(rig: &Rig<'_>, variants: &[PackageVariant]) -> Result<Cost> {
    let (namespace, name) = (rig.instance.namespace(), rig.instance.name());
    let token = rig.cluster.service_account_token(namespace, name, &[]).await?;
    let caller = Caller::new(rig.cluster, &token)?;
    // A status follows its create, so the two share a connection.
    let mut lanes = vec![Vec::new(); WIDTH];
    for (index, variant) in variants.iter().enumerate() {
        for write in writes(variant)? {
            lanes[index % WIDTH].push(caller.encode(&write)?);
        }
    }
    let sites = rig.sites.iter().enumerate();
    let prepared = sites.map(|(index, site)| prepare(rig, index, site));
    let prepared = block_in_place(|| prepared.collect::<Result<Vec<_>>>())?;

    let send = |lane: &[Vec<u8>]| {
        let mut connection = caller.connect()?;
        lane.iter().try_for_each(|request| connection.send(request))
    };
    let push = |Prepared { repository, clone }: &Prepared| {
        let url = repository.url();
        rig.remote.run("git", &["-C", clone, "fetch", "--quiet", url, "main:main"])?;
        rig.remote.run("git", &["-C", clone, "push", "--quiet", "--atomic", url, DRAFTS])
    };
    let api = || at_once(lanes.iter().map(|lane| || send(lane)));
    let git = || at_once(prepared.iter().map(|prepared| || push(prepared)));
    let both: [&(dyn Fn() -> Result<()> + Sync); 2] = [&api, &git];

    Phase::Floor(0).begin(rig.cluster).await?;
    let started = Instant::now();
    block_in_place(|| at_once(both))?;
    let time = started.elapsed();

    let repositories = || prepared.iter().map(|prepared| &prepared.repository);
    repositories().try_for_each(|repository| rig.verify_refs(repository))?;
    Ok(Cost { time, git: remote::take_counts(repositories()) })
}

/// The clone has the branch too, as the operator's has when its clock starts.
fn prepare(rig: &Rig<'_>, index: usize, site: &GitRepository) -> Result<Prepared> {
    let (clone, source) = (format!("floor-{index}"), site.path().to_string_lossy());
    let repository = rig.remote.create(&clone)?;
    repository.git(&["fetch", "--quiet", &source, "+main:main"])?;
    rig.remote.run("git", &["clone", "--quiet", "--bare", "--no-local", &source, &clone])?;
    Ok(Prepared { repository, clone })
}

fn writes(variant: &PackageVariant) -> Result<[Write; 2]> {
    let (name, made) = (variant.name_any(), variant.metadata.clone());
    let metadata = ObjectMeta {
        labels: made.labels,
        annotations: made.annotations,
        finalizers: made.finalizers,
        owner_references: made.owner_references,
        ..Key::new(FLOOR_NAMESPACE, &name).metadata()
    };
    let status = Patch::Merge(json!({"status": variant.status}));
    let requests = bulk::requests::<PackageVariant>(Some(FLOOR_NAMESPACE));
    Ok([
        bulk::create(&PackageVariant { metadata, spec: variant.spec.clone(), status: None })?,
        requests.patch_subresource("status", &name, &PatchParams::default(), &status)?,
    ])
}
