//! Which data each place is offered. No I/O.

use std::sync::Arc;

use lanyard_api::lanyard::RolloutPhase;
use lanyard_runtime::Key;

use super::ledger::Ledger;
use crate::engine::composition::{Composed, Composition};
use crate::engine::delivery::{Offer, Payload};
use crate::engine::request::SecretRequest;
use crate::engine::rollout::has_started;
use crate::engine::writer::{Replaces, RevisionMark};

impl Ledger {
    /// For a place in `wave`. `cluster` is set if it has its own value, and `composed` is what was
    /// just made for it.
    pub fn offer(
        &self,
        request: &SecretRequest,
        cluster: Option<&Key>,
        wave: Option<usize>,
        composed: &Composed,
    ) -> Offer {
        let payload = |content: Option<&Arc<Composition>>, number, replaces| {
            // Data that was made for another name would be written under that one.
            let desired = &content
                .filter(|content| content.desired.meta.name == request.secret.name)?
                .desired;
            let mark = if cluster.is_some() { RevisionMark::AtMost } else { RevisionMark::Exactly };
            Some(Payload {
                desired: desired.clone(),
                revision: Some(mark(number)),
                replaces,
                health_check: None,
            })
        };
        let Some(revision) = self.state.revision else {
            // A first delivery is not staged, and need not wait for the clusters that are slow to answer.
            let first = payload(composed.as_ref().ok(), 1, Replaces::Nothing);
            return first.map_or(Offer::Hold, |first| Offer::Keep(Some(first)));
        };
        let rollout = self.state.rollout.as_ref();
        let is_held = rollout.is_some_and(|rollout| {
            rollout.phase == RolloutPhase::Halted || !has_started(rollout, wave)
        });
        if is_held {
            let previous = self.state.previous.as_ref().map(|previous| previous.revision);
            let earlier = self.earlier.get(cluster);
            return Offer::Keep(
                previous.and_then(|number| payload(earlier, number, Replaces::UpTo(number))),
            );
        }
        match payload(self.current.get(cluster), revision, Replaces::Any) {
            Some(payload) => Offer::Deliver(Payload {
                health_check: rollout.map(|_| self.round.number),
                ..payload
            }),
            None if composed.is_ok() => Offer::Keep(None),
            None => Offer::Hold,
        }
    }
}
