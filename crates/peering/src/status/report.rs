//! The state of a cluster's peerings. The fields are the keys of the JSON output.

use std::collections::BTreeMap;
use std::fmt;

use anyhow::{Result, bail, ensure};
use jiff::Timestamp;
use lanyard_api::liqo::{Amount, AuthzPolicy, TenantCondition, Verdict};
use lanyard_runtime::text::table;
use serde::Serialize;

use super::defect::Defect;

/// A cluster's peerings. Shown as the tables of `lanyard peering status`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct StatusReport {
    /// The ID of the cluster that was asked.
    #[serde(rename = "clusterID")]
    pub cluster_id: String,
    /// One for each pair of a consumer and a provider.
    pub peerings: Vec<PeeringStatus>,
    /// Namespaces whose slices are gone.
    pub left_namespaces: Vec<LeftoverNamespace>,
    /// All that could not be read, on any cluster, and why.
    pub unseen: Vec<String>,
    /// The entries of `unseen` that are about the cluster that was asked.
    #[serde(skip)]
    pub unseen_here: Vec<String>,
    /// Whether a second cluster was named, and could not be read.
    #[serde(skip)]
    pub(super) remote_failed: bool,
}

/// One consumer with one provider.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PeeringStatus {
    /// The consumer's cluster ID.
    pub consumer: String,
    /// The provider's cluster ID.
    pub provider: String,
    /// Whether the Tenant needs a handshake, if the Tenant was seen.
    pub policy: Option<AuthzPolicy>,
    /// Whether the Tenant is active, cordoned or drained, if it was seen.
    pub condition: Option<TenantCondition>,
    /// The Tenant's own limit across its slices, as its annotation spells it.
    pub ceiling: Option<String>,
    /// The end of the consumer's credential, or else of the provider's newest certificate.
    pub expires: Option<Timestamp>,
    /// What the peering needs, in the order in which it is set up.
    pub links: Vec<PeeringLink>,
    /// The slices that either side has.
    pub slices: Vec<SliceStatus>,
    /// The first thing to fix, in the peering itself or else in one of its slices.
    pub first_missing: Option<PeeringLink>,
}

/// One thing that a peering needs.
#[derive(Clone, Debug, Serialize)]
pub struct PeeringLink {
    /// What is needed, such as `nonce` or `binding of slice a`.
    pub name: String,
    /// The ID of the cluster on which it is.
    pub on: String,
    /// Whether it is there.
    pub state: LinkState,
    /// What it is, or the cause and the fix.
    pub detail: String,
    /// For a missing link, the parts of `detail`.
    #[serde(skip)]
    pub defect: Option<Defect>,
}

/// Whether a link is there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum LinkState {
    /// It is there, and in order.
    Ok,
    /// It is absent or broken.
    Missing,
    /// The objects that would tell could not be read.
    Unseen,
}

/// One ResourceSlice, as the provider has it or else as the consumer has it.
#[derive(Serialize)]
pub struct SliceStatus {
    /// The name that the original and its copy share.
    pub name: String,
    /// Whether the provider has issued a certificate, once it has decided.
    pub authentication: Option<Verdict>,
    /// Whether the provider has granted the request, once it has decided.
    pub resources: Option<Verdict>,
    /// The quota, by resource.
    pub granted: BTreeMap<String, Amount>,
    /// The namespace that the provider keeps for the slice.
    pub namespace: Option<String>,
    /// The end of the slice's certificate.
    pub expires: Option<Timestamp>,
    /// The first thing that the slice lacks.
    pub missing: Option<PeeringLink>,
}

/// A namespace whose slice is gone.
#[derive(Serialize)]
pub struct LeftoverNamespace {
    /// The namespace's own name.
    pub name: String,
    /// The ID of the provider that has it.
    pub on: String,
    /// The slice that it was made for.
    pub slice: String,
}

impl StatusReport {
    /// Fails if a peering lacks a link, or if the second cluster could not be read.
    pub fn require_complete(&self) -> Result<()> {
        for PeeringStatus { consumer, provider, first_missing, .. } in &self.peerings {
            if let Some(link) = first_missing {
                bail!("the peering of {consumer} with {provider} lacks a link: {}", link.name);
            }
        }
        ensure!(!self.remote_failed, "the other cluster could not be seen");
        Ok(())
    }
}

impl fmt::Display for StatusReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "This cluster's ID is {}.", self.cluster_id)?;
        if self.peerings.is_empty() {
            write!(f, " It has no peerings.")?;
        }
        self.peerings.iter().try_for_each(|peering| write!(f, "\n\n{peering}"))?;
        if !self.left_namespaces.is_empty() || !self.unseen.is_empty() {
            writeln!(f)?;
        }
        for LeftoverNamespace { name, on, slice } in &self.left_namespaces {
            write!(f, "\nNamespace {name} on {on} is left from the slice {slice}.")?;
        }
        self.unseen.iter().try_for_each(|what| write!(f, "\nNot seen: {what}"))
    }
}

impl fmt::Display for PeeringStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "Consumer {}, provider {}", self.consumer, self.provider)?;
        let links = self.links.iter().map(|PeeringLink { name, on, state, detail, .. }| {
            let detail = if *state == LinkState::Missing { "" } else { detail };
            [name.clone(), on.clone(), format!("{state:?}"), detail.to_owned()]
        });
        f.write_str(&table(["LINK", "ON", "STATE", "DETAIL"], links))?;
        if !self.slices.is_empty() {
            let verdict = |decided: Option<Verdict>| {
                decided.map(|verdict| format!("{verdict:?}")).unwrap_or_default()
            };
            let slices = self.slices.iter().map(|slice| {
                [
                    slice.name.clone(),
                    verdict(slice.authentication),
                    verdict(slice.resources),
                    Vec::from_iter(
                        slice.granted.iter().map(|(name, amount)| format!("{name}={amount}")),
                    )
                    .join(","),
                    slice.namespace.clone().unwrap_or_default(),
                    slice.expires.map(|end| end.to_string()).unwrap_or_default(),
                ]
            });
            let header =
                ["SLICE", "AUTHENTICATION", "RESOURCES", "GRANTED", "NAMESPACE", "EXPIRES"];
            write!(f, "\n\n{}", table(header, slices))?;
        }
        self.first_missing.iter().try_for_each(|PeeringLink { name, on, detail, .. }| {
            write!(f, "\n\nFirst missing link: {name}, on {on}: {detail}")
        })
    }
}
