//! Serving the variants of one downstream Repository together.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::StreamExt;
use lanyard_api::porch::PackageVariant;
use lanyard_runtime::{Action, Blocked, Problem};

use super::draft::{Drafter, Filling, Standing};
use super::lookups::Lookups;
use super::order::{self, Order};
use super::ownership::Claim;
use super::{Variants, status};
use crate::catalog::{Catalog, Snapshot};
use crate::edit::Edit;
use crate::git::Unpushed;
use crate::upstream::{self, Held};

const WRITES_AT_ONCE: usize = 8;

/// After this long a round pushes what it has, so that slow functions hold up nobody for long.
const LONGEST_WORK: Duration = Duration::from_secs(5);

/// How a round ended for one variant.
#[derive(Clone)]
pub enum Verdict {
    /// Git holds what it asks for.
    Current(Box<Order>, Standing),
    /// It has left its place in order.
    Left,
    Blocked(Blocked),
    /// Something changed under the round, and nothing was pushed.
    Again,
    /// Its turn comes in the next round.
    Later,
}

/// One order's work, before the push.
struct Worked {
    outcome: Result<Standing, Blocked>,
    filling: Option<Filling>,
    pushes: bool,
}

pub async fn serve(variants: &Variants, batch: &[Arc<PackageVariant>]) -> Action {
    let mut lookups = Lookups::new(&variants.engine);
    let (mut verdicts, mut due, mut objects) = (Vec::new(), Vec::new(), None);
    for variant in batch {
        let verdict = match order::of(variants, &mut lookups, variant).await {
            Err(blocked) => Verdict::Blocked(blocked),
            Ok(None) => Verdict::Left,
            Ok(Some(order)) => match variants
                .settled
                .recall(
                    &order,
                    &mut lookups,
                    objects.get_or_insert_with(|| order.downstream.snapshot.catalog().objects),
                )
                .await
            {
                Some(outcome) => verdict(&order, outcome),
                None => match status::hold(variants, order).await {
                    Ok(order) => {
                        due.push(order);
                        continue;
                    }
                    Err(verdict) => verdict,
                },
            },
        };
        verdicts.push((variant.clone(), verdict));
    }

    drop(objects);
    // Namespaces take turns.
    let mut turns = HashMap::new();
    due.sort_by_cached_key(|order| {
        *turns.entry(order.key.namespace.clone()).and_modify(|it| *it += 1).or_insert(0)
    });
    let served = match carry_out(variants, &mut lookups, &due).await {
        // One ref that the server refuses must not hold up the others.
        Err(Unpushed::Refused(_)) if due.len() > 1 => {
            let mut served = Vec::new();
            for one in due.chunks(1) {
                served.extend(
                    carry_out(variants, &mut lookups, one)
                        .await
                        .unwrap_or_else(|it| vec![it.into()]),
                );
            }
            served
        }
        other => other.unwrap_or_else(|it| vec![it.into(); due.len()]),
    };
    verdicts.extend(
        due.into_iter()
            .map(|order| order.variant)
            .zip(served.into_iter().chain(std::iter::repeat(Verdict::Later))),
    );

    let reports: Vec<_> = verdicts
        .into_iter()
        .map(|(variant, verdict)| status::conclude(variants, variant, verdict))
        .collect();
    let wishes: Vec<_> =
        futures::stream::iter(reports).buffer_unordered(WRITES_AT_ONCE).collect().await;
    wishes.into_iter().fold(Action::AwaitChange, Action::sooner)
}

/// Looks at the server, works on the orders that there is time for, and pushes once.
async fn carry_out(
    variants: &Variants,
    lookups: &mut Lookups<'_>,
    orders: &[Order],
) -> Result<Vec<Verdict>, Unpushed> {
    let Some(Order { downstream, .. }) = orders.last() else { return Ok(Vec::new()) };
    let failed = |problem: Problem| {
        Unpushed::Failed(problem.about(format!("Repository {}", downstream.key)))
    };
    // A variant that stays stuck costs the server nothing: the Repository's own look will do.
    let snapshot = if orders.iter().all(|order| variants.settled.is_stuck(order)) {
        downstream.snapshot.latest()
    } else {
        downstream.snapshot.refreshed().await.map_err(failed)?
    };
    let (mut catalog, mut edit) = (snapshot.catalog(), Edit::new(&snapshot, downstream.author()));
    let (mut worked, mut held, mut served, began) =
        (Vec::new(), None, HashSet::new(), Instant::now());
    for order in orders {
        if !served.insert(&order.key.namespace) && began.elapsed() > LONGEST_WORK {
            break;
        }
        let (mut filling, before) = (None, edit.touches(&order.package));
        let outcome =
            work(variants, order, lookups, (&mut catalog, &mut edit), &mut filling, &mut held)
                .await;
        worked.push(Worked { outcome, filling, pushes: !before && edit.touches(&order.package) });
    }
    drop((catalog, held));

    let mut afresh = Lookups::new(&variants.engine);
    for (order, worked) in orders.iter().zip(&worked).filter(|(_, it)| it.pushes) {
        if !is_still_ordered(variants, &mut afresh, &snapshot, order, worked.filling.as_ref()).await
        {
            return Err(Unpushed::Raced);
        }
    }
    crate::require_lease(&variants.engine.operator).map_err(Unpushed::Failed)?;
    let pushed = Snapshot { refs: Arc::new(edit.refs.clone()), ..snapshot };
    edit.push()
        .await
        .map_err(|it| if let Unpushed::Failed(problem) = it { failed(problem) } else { it })?;

    let settle = |(order, worked): (&Order, Worked)| {
        variants.settled.note(order, &pushed, worked.filling, &worked.outcome);
        verdict(order, worked.outcome)
    };
    Ok(orders.iter().zip(worked).map(settle).collect())
}

async fn work(
    variants: &Variants,
    order: &Order,
    lookups: &mut Lookups<'_>,
    (catalog, edit): (&mut Catalog, &mut Edit),
    filling: &mut Option<Filling>,
    held: &mut Option<Held>,
) -> Result<Standing, Blocked> {
    let Some(upstream) = &order.upstream else {
        let revisions = catalog.revisions(&order.package).await?;
        Claim::new(variants, order)
            .held(catalog, revisions)
            .await?
            .iter()
            .for_each(|it| edit.remove(it));
        return Ok(Standing::default());
    };
    let wanted = &order.variant.spec.upstream;
    let place = held.insert(variants.sources.hold(upstream, wanted));
    let source = place
        .get_or_try_init(|| upstream::read(upstream, wanted, &variants.workshop))
        .await?
        .clone();
    Drafter { variants, order, upstream, source, lookups, catalog, edit, filling }.run().await
}

/// Work takes time, so the spec, each right and each injected object is read again before a push.
async fn is_still_ordered(
    variants: &Variants,
    lookups: &mut Lookups<'_>,
    snapshot: &Snapshot,
    order: &Order,
    filling: Option<&Filling>,
) -> bool {
    let Ok(Some(variant)) = variants.controller.objects.get(&order.key) else { return false };
    let Ok(Some(now)) = order::of(variants, lookups, &variant).await else { return false };
    let (old, new) = (&order.variant.metadata, &variant.metadata);
    if (&old.uid, old.generation) != (&new.uid, new.generation)
        || !Arc::ptr_eq(&now.downstream.snapshot.bare, &snapshot.bare)
    {
        return false;
    }
    let Some(Filling { points, digest }) = filling else { return true };
    lookups.inject(&order.key, &variant, points).await.is_ok_and(|it| it.digest == *digest)
}

fn verdict(order: &Order, outcome: Result<Standing, Blocked>) -> Verdict {
    match outcome {
        Ok(_) if order.upstream.is_none() => Verdict::Left,
        Ok(standing) => Verdict::Current(Box::new(order.clone()), standing),
        Err(blocked) => Verdict::Blocked(blocked),
    }
}

impl From<Unpushed> for Verdict {
    fn from(unpushed: Unpushed) -> Self {
        match unpushed {
            Unpushed::Raced => Self::Again,
            Unpushed::Refused(problem) | Unpushed::Failed(problem) => Self::Blocked(problem.into()),
        }
    }
}
