//! What `status` prints. The fields are the keys of the JSON output.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use jiff::Timestamp;
use kube::ResourceExt;
use lanyard_api::liqo::{Amount, AuthzPolicy, ResourceSlice, TenantCondition, Verdict};
use lanyard_peering::names::{self, label};
use lanyard_runtime::Key;
use serde::Serialize;

use super::chain::Chain;
use super::snapshot::{Snapshot, within};
use crate::output;
use crate::peering::objects::{is_going, slice_of};
use crate::peering::side::Role;

/// A cluster's peerings.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    #[serde(rename = "clusterID")]
    pub cluster_id: String,
    pub peerings: Vec<Peering>,
    /// Namespaces whose slices are gone.
    pub left_namespaces: Vec<Left>,
    pub unseen: Vec<String>,
}

/// One consumer with one provider.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Peering {
    pub consumer: String,
    pub provider: String,
    pub policy: Option<AuthzPolicy>,
    pub condition: Option<TenantCondition>,
    pub ceiling: Option<String>,
    /// The end of the consumer's credential, or else of the provider's newest certificate.
    pub expires: Option<Timestamp>,
    pub links: Vec<Link>,
    pub slices: Vec<Slice>,
    pub first_missing: Option<Link>,
}

/// One thing that a peering needs.
#[derive(Clone, Debug, Serialize)]
pub struct Link {
    pub name: String,
    /// The ID of the cluster on which it is.
    pub on: String,
    pub state: State,
    /// What it is, or the cause and the fix.
    pub detail: String,
}

/// Whether a link is there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum State {
    Ok,
    Missing,
    Unseen,
}

/// One slice.
#[derive(Serialize)]
pub struct Slice {
    pub name: String,
    pub authentication: Option<Verdict>,
    pub resources: Option<Verdict>,
    pub granted: BTreeMap<String, Amount>,
    pub namespace: Option<String>,
    pub expires: Option<Timestamp>,
    pub missing: Option<Link>,
}

/// A namespace whose slice is gone.
#[derive(Serialize)]
pub struct Left {
    pub name: String,
    pub on: String,
    pub slice: String,
}

impl Report {
    /// The peerings of `here` with `there`, or with `peer`, or else with anyone.
    pub fn of(
        here: &Snapshot,
        there: Option<&Snapshot>,
        peer: Option<&str>,
        now: Timestamp,
    ) -> Self {
        let (id, peer) = (here.id.as_str(), there.map(|it| it.id.as_str()).or(peer));
        let sides = || [Some(here), there].into_iter().flatten();
        let mut pairs = BTreeSet::new();
        for side in sides() {
            let own = side.id.as_str();
            pairs.extend(side.peers(Role::Consumer).into_iter().map(|other| (own, other)));
            pairs.extend(side.peers(Role::Provider).into_iter().map(|other| (other, own)));
        }
        if let Some(peer) = peer {
            pairs.retain(|pair| [(id, peer), (peer, id)].contains(pair));
            if pairs.is_empty() {
                pairs.insert((id, peer));
            }
        }

        let mut unseen = Vec::from_iter(sides().flat_map(|side| side.unseen.clone()));
        let others = BTreeSet::from_iter(pairs.iter().flat_map(|&(one, other)| [one, other]));
        let seen = |id: &str| sides().find(|side| side.id == id);
        for other in others.into_iter().filter(|other| seen(other).is_none()) {
            unseen.push(format!("the side of {other}; --remote-kubeconfig shows it"));
        }
        let peerings = pairs.into_iter().map(|(consumer, provider)| {
            Chain::new((consumer, seen(consumer)), (provider, seen(provider)), now).follow()
        });
        let mut left_namespaces = left(here, peer);
        left_namespaces.extend(there.into_iter().flat_map(|there| left(there, Some(id))));
        Self { cluster_id: id.to_owned(), peerings: peerings.collect(), left_namespaces, unseen }
    }
}

fn left(side: &Snapshot, consumer: Option<&str>) -> Vec<Left> {
    let namespaces = side.slice_namespaces.iter().filter(|it| {
        !is_going(*it) && consumer.is_none_or(|consumer| slice_of(it, consumer).is_some())
    });
    let left = namespaces.filter_map(|it| {
        let (home, slice) = (label(it, names::MADE_FOR)?, label(it, names::SLICE)?);
        let is_gone = !within(&side.slices, home).any(|it| it.name_any() == slice)
            && !side.unreadable_of::<ResourceSlice>().any(|key| *key == Key::new(home, slice));
        is_gone.then(|| Left { name: it.name_any(), on: side.id.clone(), slice: slice.to_owned() })
    });
    left.collect()
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "This cluster's ID is {}.", self.cluster_id)?;
        if self.peerings.is_empty() {
            write!(f, " It has no peerings.")?;
        }
        self.peerings.iter().try_for_each(|peering| write!(f, "\n\n{peering}"))?;
        if !self.left_namespaces.is_empty() || !self.unseen.is_empty() {
            writeln!(f)?;
        }
        for Left { name, on, slice } in &self.left_namespaces {
            write!(f, "\nNamespace {name} on {on} is left from the slice {slice}.")?;
        }
        self.unseen.iter().try_for_each(|what| write!(f, "\nNot seen: {what}"))
    }
}

impl fmt::Display for Peering {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "Consumer {}, provider {}", self.consumer, self.provider)?;
        let links = self.links.iter().map(|Link { name, on, state, detail }| {
            let detail = if *state == State::Missing { "" } else { detail };
            [name.clone(), on.clone(), format!("{state:?}"), detail.to_owned()]
        });
        f.write_str(&output::table(["LINK", "ON", "STATE", "DETAIL"], links))?;
        if !self.slices.is_empty() {
            let verdict = |it: Option<Verdict>| it.map(|it| format!("{it:?}")).unwrap_or_default();
            let slices = self.slices.iter().map(|it| {
                [
                    it.name.clone(),
                    verdict(it.authentication),
                    verdict(it.resources),
                    Vec::from_iter(it.granted.iter().map(|(name, it)| format!("{name}={it}")))
                        .join(","),
                    it.namespace.clone().unwrap_or_default(),
                    it.expires.map(|end| end.to_string()).unwrap_or_default(),
                ]
            });
            let header =
                ["SLICE", "AUTHENTICATION", "RESOURCES", "GRANTED", "NAMESPACE", "EXPIRES"];
            write!(f, "\n\n{}", output::table(header, slices))?;
        }
        self.first_missing.iter().try_for_each(|Link { name, on, detail, .. }| {
            write!(f, "\n\nFirst missing link: {name}, on {on}: {detail}")
        })
    }
}
