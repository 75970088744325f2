//! `lanyard package list`.

use std::collections::BTreeMap;
use std::fmt;

use anyhow::Result;
use kube::ResourceExt;
use kube::core::DeserializeGuard;
use lanyard_api::porch::{DownstreamPlace, PackageVariant};
use lanyard_runtime::command::Mode;
use lanyard_runtime::{Key, text};
use serde::Serialize;

use super::namespace::{HubNamespace, revisions_of};
use crate::layout::Revision;
use crate::repositories::spec::place_of;
use crate::review::Review;

/// Which revisions to list.
#[derive(Clone, Copy, PartialEq)]
pub enum ListScope<'a> {
    /// Each variant's drafts and proposals, and its latest published revision.
    AllVariants,
    /// Every revision of this PackageVariant's package.
    Variant(&'a str),
    /// Every revision in this Repository, whoever made it.
    Repository(&'a str),
}

/// The revisions that were found. It is shown as a table.
pub struct RevisionList {
    /// Sorted by variant, or for a Repository by package.
    pub rows: Vec<RevisionRow>,
    /// False if a variant could not be decoded, or a repository could not be fetched.
    pub is_complete: bool,
}

/// One revision, as `--output json` prints it.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RevisionRow {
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

/// Lists revisions. What cannot be read is described to `skipped`, and hides nothing else.
pub async fn list(
    tenant: &HubNamespace,
    scope: ListScope<'_>,
    skipped: &dyn Fn(String),
) -> Result<RevisionList> {
    let mut list = RevisionList { rows: Vec::new(), is_complete: true };
    let variants = match scope {
        ListScope::Repository(name) => {
            return Ok(RevisionList { rows: in_repository(tenant, name).await?, ..list });
        }
        ListScope::Variant(name) => vec![tenant.variant(name).await?],
        ListScope::AllVariants => {
            let mut variants = Vec::new();
            for variant in tenant
                .hub
                .list::<DeserializeGuard<PackageVariant>>(Some(&tenant.namespace), "")
                .await?
            {
                let name = variant.name_any();
                if variant.0.is_err() {
                    skipped(format!(
                        "{name}: it cannot be decoded; its Ready condition names the field"
                    ));
                    list.is_complete = false;
                }
                variants.extend(variant.0);
            }
            variants
        }
    };
    for places in by_repository(tenant, &variants, skipped).await {
        let Some((_, first)) = places.first() else { continue };
        let mut review = match Review::open(first, Mode::DryRun).await {
            Ok(review) => review,
            Err(error) => {
                skipped(format!("cannot fetch {} with your own Git access: {error}", first.url));
                list.is_complete = false;
                continue;
            }
        };
        for (variant, place) in places {
            let mut rows = rows_of(&mut review, &place, Some(variant)).await?;
            if scope == ListScope::AllVariants {
                rows.truncate(rows.iter().filter(|row| row.revision.is_unpublished()).count() + 1);
            }
            list.rows.extend(rows);
        }
    }
    list.rows.sort_by(|one, other| one.variant.cmp(&other.variant));
    Ok(list)
}

async fn in_repository(tenant: &HubNamespace, name: &str) -> Result<Vec<RevisionRow>> {
    let repository = tenant.repository(&Key::new(&tenant.namespace, name)).await?;
    let mut place = place_of(&repository, "")?;
    let (mut review, mut rows) = (Review::open(&place, Mode::DryRun).await?, Vec::new());
    for package in review.packages().await? {
        place.package = package;
        rows.extend(rows_of(&mut review, &place, None).await?);
    }
    Ok(rows)
}

/// Groups the variants, so that each repository is fetched once.
async fn by_repository<'a>(
    tenant: &HubNamespace,
    variants: &'a [PackageVariant],
    skipped: &dyn Fn(String),
) -> Vec<Vec<(&'a PackageVariant, DownstreamPlace)>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for variant in variants {
        match tenant.place(variant).await {
            Ok(place) => {
                let repository = (place.url.clone(), place.branch.clone(), place.directory.clone());
                groups.entry(repository).or_default().push((variant, place));
            }
            Err(error) => skipped(format!("{}: {error:#}", variant.name_any())),
        }
    }
    groups.into_values().collect()
}

async fn rows_of(
    review: &mut Review,
    place: &DownstreamPlace,
    variant: Option<&PackageVariant>,
) -> Result<Vec<RevisionRow>> {
    let revisions = match variant {
        Some(variant) => revisions_of(review, variant, place).await?,
        None => review.revisions(&place.package).await?,
    };
    let mut rows = Vec::new();
    for revision in revisions {
        let gates = review.gates(&revision).await;
        rows.push(RevisionRow {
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

impl fmt::Display for RevisionList {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&text::printable(&table(&self.rows)))
    }
}

fn table(rows: &[RevisionRow]) -> String {
    let cells = rows.iter().map(|row @ RevisionRow { revision, .. }| {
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
    text::table(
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
