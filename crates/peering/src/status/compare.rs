//! From the snapshots of one cluster or two to the report. No I/O.

use std::collections::BTreeSet;

use jiff::Timestamp;
use kube::ResourceExt;
use lanyard_api::liqo::ResourceSlice;
use lanyard_runtime::Key;

use super::report::{LeftoverNamespace, StatusReport};
use super::snapshot::{Snapshot, within};
use super::view::PeeringView;
use crate::names::{self, label};
use crate::objects::{is_being_deleted, slice_of};
use crate::side::Role;

impl StatusReport {
    /// The peerings of `here` with `there`, or with `peer`, or else with anyone.
    pub(super) fn of(
        here: &Snapshot,
        there: Option<&Snapshot>,
        peer: Option<&str>,
        now: Timestamp,
    ) -> Self {
        let (id, peer) = (here.id.as_str(), there.map(|there| there.id.as_str()).or(peer));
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
            PeeringView::new((consumer, seen(consumer)), (provider, seen(provider)), now).follow()
        });
        let mut left_namespaces = leftover_namespaces(here, peer);
        left_namespaces
            .extend(there.into_iter().flat_map(|there| leftover_namespaces(there, Some(id))));
        Self {
            cluster_id: id.to_owned(),
            peerings: peerings.collect(),
            left_namespaces,
            unseen,
            unseen_here: here.unseen.clone(),
            remote_failed: false,
        }
    }
}

fn leftover_namespaces(side: &Snapshot, consumer: Option<&str>) -> Vec<LeftoverNamespace> {
    let namespaces = side.slice_namespaces.iter().filter(|namespace| {
        !is_being_deleted(*namespace)
            && consumer.is_none_or(|consumer| slice_of(namespace, consumer).is_some())
    });
    let left = namespaces.filter_map(|namespace| {
        let (home, slice) = (label(namespace, names::MADE_FOR)?, label(namespace, names::SLICE)?);
        let is_gone = !within(&side.slices, home).any(|existing| existing.name_any() == slice)
            && !side.unreadable_of::<ResourceSlice>().any(|key| *key == Key::new(home, slice));
        is_gone.then(|| LeftoverNamespace {
            name: namespace.name_any(),
            on: side.id.clone(),
            slice: slice.to_owned(),
        })
    });
    left.collect()
}
