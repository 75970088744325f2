//! `lanyard package list`.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use kube::ResourceExt;
use kube::core::DeserializeGuard;
use lanyard_api::porch::{DownstreamPlace, PackageVariant};
use lanyard_packages::{Review, Revision};
use lanyard_runtime::Key;
use serde::Serialize;

use super::{Tenant, TenantArgs};
use crate::output::{self, Format};

/// The flags of `lanyard package list`.
#[derive(clap::Args)]
pub struct ListArgs {
    /// Show every revision of this PackageVariant's package
    #[arg(value_name = "VARIANT")]
    variant: Option<String>,
    /// Show every revision in this Repository, whoever made it
    #[arg(long, value_name = "NAME", conflicts_with = "variant")]
    repository: Option<String>,
    /// How to print
    #[arg(long, short, value_enum, default_value_t)]
    output: Format,
    #[command(flatten)]
    tenant: TenantArgs,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    #[serde(skip_serializing_if = "Option::is_none")]
    variant: Option<String>,
    /// As Porch names it.
    name: String,
    repository: String,
    #[serde(flatten)]
    revision: Revision,
    unmet_gates: Vec<String>,
    /// Why its Kptfile cannot be read.
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

pub async fn list(args: ListArgs) -> Result<()> {
    let tenant = args.tenant.connect().await?;
    let (mut rows, mut complete) = (Vec::new(), true);
    if let Some(name) = &args.repository {
        let repository = tenant.repository(&Key::new(&tenant.namespace, name)).await?;
        let mut place = lanyard_packages::place_of(&repository, "")?;
        let mut review = Review::open(&place).await?;
        for package in review.packages().await? {
            place.package = package;
            rows.extend(rows_of(&mut review, &place, None).await?);
        }
    } else {
        let variants = match &args.variant {
            Some(name) => vec![tenant.variant(name).await?],
            None => readable_variants(&tenant, &mut complete).await?,
        };
        complete &= of_variants(&tenant, &variants, args.variant.is_some(), &mut rows).await?;
    }
    match args.output {
        Format::Json => output::line(serde_json::to_string_pretty(&rows)?)?,
        Format::Table if rows.is_empty() => {
            eprintln!("No revisions in namespace {}.", tenant.namespace)
        }
        Format::Table => output::line(output::printable(&table(&rows)))?,
    }
    ensure!(complete, "some variants or repositories could not be read");
    Ok(())
}

/// One variant that cannot be decoded is named, and hides no other.
async fn readable_variants(tenant: &Tenant, complete: &mut bool) -> Result<Vec<PackageVariant>> {
    let mut variants = Vec::new();
    for variant in
        tenant.hub.list::<DeserializeGuard<PackageVariant>>(Some(&tenant.namespace), "").await?
    {
        let name = variant.name_any();
        match variant.0 {
            Ok(variant) => variants.push(variant),
            Err(_) => {
                eprintln!("{name}: it cannot be decoded; its Ready condition names the field");
                *complete = false;
            }
        }
    }
    Ok(variants)
}

/// Fetches each repository once, and returns whether all could be.
async fn of_variants(
    tenant: &Tenant,
    variants: &[PackageVariant],
    history: bool,
    rows: &mut Vec<Row>,
) -> Result<bool> {
    let (mut by_repository, mut complete) = (BTreeMap::<_, Vec<_>>::new(), true);
    for variant in variants {
        match tenant.place(variant).await {
            Ok(place) => {
                let repository = (place.url.clone(), place.branch.clone(), place.directory.clone());
                by_repository.entry(repository).or_default().push((variant, place));
            }
            Err(error) => eprintln!("{}: {error:#}", variant.name_any()),
        }
    }
    for ((url, ..), places) in by_repository {
        let Some((_, first)) = places.first() else { continue };
        let opened = Review::open(first)
            .await
            .inspect_err(|error| eprintln!("cannot fetch {url} with your own Git access: {error}"));
        let Ok(mut review) = opened else {
            complete = false;
            continue;
        };
        for (variant, place) in places {
            let mut found = rows_of(&mut review, &place, Some(variant)).await?;
            if !history {
                found.truncate(found.iter().filter(|row| row.revision.is_work()).count() + 1);
            }
            rows.extend(found);
        }
    }
    rows.sort_by(|one, other| one.variant.cmp(&other.variant));
    Ok(complete)
}

async fn rows_of(
    review: &mut Review,
    place: &DownstreamPlace,
    variant: Option<&PackageVariant>,
) -> Result<Vec<Row>> {
    let revisions = match variant {
        Some(variant) => super::revisions_of(review, variant, place).await?,
        None => review.revisions(&place.package).await?,
    };
    let mut rows = Vec::new();
    for revision in revisions {
        let gates = review.gates(&revision).await;
        rows.push(Row {
            variant: variant.map(ResourceExt::name_any),
            name: revision.name(&place.repo),
            repository: place.repo.clone(),
            error: gates.as_ref().err().map(ToString::to_string),
            unmet_gates: gates.into_iter().flatten().map(|gate| gate.condition).collect(),
            revision,
        });
    }
    Ok(rows)
}

fn table(rows: &[Row]) -> String {
    let cells = rows.iter().map(|row @ Row { revision, .. }| {
        [
            row.variant.clone().unwrap_or_default(),
            row.repository.clone(),
            revision.package.clone(),
            revision.workspace.clone(),
            if revision.is_tagged() { revision.suffix().to_owned() } else { String::new() },
            format!("{:?}", revision.lifecycle),
            revision.commit.chars().take(12).collect(),
            row.error.clone().unwrap_or_else(|| row.unmet_gates.join(", ")),
        ]
    });
    output::table(
        [
            "VARIANT",
            "REPOSITORY",
            "PACKAGE",
            "WORKSPACE",
            "REVISION",
            "LIFECYCLE",
            "COMMIT",
            "UNMET GATES",
        ],
        cells,
    )
}
