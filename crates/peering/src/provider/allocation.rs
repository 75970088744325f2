//! How a tenant's ceiling is shared among its slices. No I/O.

use std::collections::BTreeMap;

use crate::amounts::{Amounts, Milli};

/// Each slice leaves a namespace behind, so a consumer must not be able to make them without end.
const MOST_NAMESPACES: usize = 1000;

/// What one slice has and wants.
#[derive(Clone, Debug)]
pub struct QuotaRequest {
    pub name: String,
    /// What it was granted before.
    pub granted_before: Option<Amounts>,
    /// What it asks for, defaults included, or why it can only keep what it has.
    pub wanted: Result<Amounts, FrozenGrant>,
}

/// Why a slice's grant cannot change.
#[derive(Clone, Debug)]
pub enum FrozenGrant {
    /// It is cordoned. That is no refusal for a slice that has its grant already.
    Cordoned,
    /// Its request, or the ceiling, is invalid.
    Invalid(String),
}

/// What one slice gets. One that is refused more keeps what it had.
#[derive(Clone, Debug, PartialEq)]
pub struct Allocation {
    pub granted: Option<Amounts>,
    pub refusal: Option<String>,
}

/// An allocation for each of `requests`, of which earlier ones go first.
///
/// `occupied` is what each slice's namespace can or does use, by slice. It includes slices that
/// are gone, whose pods run on.
pub fn allocate(
    requests: &[QuotaRequest],
    occupied: &BTreeMap<String, Amounts>,
    ceiling: &Amounts,
) -> Vec<Allocation> {
    let kept = keep(requests, ceiling);
    let mut total = occupied
        .values()
        .fold(Amounts::default(), |sum, amounts| sum.zip(amounts, u128::saturating_add));
    let mut namespaces = occupied.len();
    let allocation = |(quota_request, kept): (&QuotaRequest, Option<Amounts>)| {
        let wanted = match &quota_request.wanted {
            Ok(wanted) => wanted,
            Err(FrozenGrant::Cordoned) if kept.is_some() => {
                return Allocation { granted: kept, refusal: None };
            }
            Err(FrozenGrant::Cordoned) => {
                return refused(kept, "it is cordoned, so nothing new is granted".into());
            }
            Err(FrozenGrant::Invalid(why)) => return refused(kept, why.clone()),
        };
        let own = occupied.get(&quota_request.name);
        if own.is_none() && namespaces >= MOST_NAMESPACES {
            let why = format!("the tenant has {MOST_NAMESPACES} namespaces, which is the limit");
            return refused(kept, why);
        }
        let (own_use, has) = (own.cloned().unwrap_or_default(), kept.clone().unwrap_or_default());
        let others = total.zip(&own_use, u128::saturating_sub);
        let over = ceiling.iter().filter(|&(name, most)| {
            wanted.of(name) > has.of(name) && Milli(others.of(name).0 + wanted.of(name).0) > most
        });
        let figures = Vec::from_iter(over.map(|(name, most)| {
            let (asked, others) = (wanted.of(name), others.of(name));
            format!(
                "{name}: it needs {asked}, other slices hold {others}, and the ceiling is {most}"
            )
        }));
        if !figures.is_empty() {
            return refused(
                kept,
                format!("it is over the tenant's ceiling; {}", figures.join("; ")),
            );
        }
        total = others.zip(&own_use.zip(wanted, u128::max), u128::saturating_add);
        namespaces += usize::from(own.is_none());
        Allocation { granted: Some(wanted.clone()), refusal: None }
    };
    requests.iter().zip(kept).map(allocation).collect()
}

/// What each slice keeps of its grant. Only a ceiling that has been lowered takes one away.
fn keep(requests: &[QuotaRequest], ceiling: &Amounts) -> Vec<Option<Amounts>> {
    let mut total = Amounts::default();
    let keep = |quota_request: &QuotaRequest| {
        let mut kept = quota_request.granted_before.clone()?;
        if let Ok(wanted) = &quota_request.wanted {
            kept.0.retain(|name, _| wanted.0.contains_key(name));
            kept.0.iter_mut().for_each(|(name, amount)| *amount = wanted.of(name).min(*amount));
        }
        let with = total.zip(&kept, u128::saturating_add);
        let fits = ceiling.iter().all(|(name, most)| kept.of(name).0 == 0 || with.of(name) <= most);
        fits.then(|| total = with).and(Some(kept))
    };
    requests.iter().map(keep).collect()
}

fn refused(granted: Option<Amounts>, why: String) -> Allocation {
    Allocation { granted, refusal: Some(why) }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn cpu(count: u32) -> Amounts {
        format!("cpu={count}").parse().unwrap()
    }

    /// Slices as what they hold and want, and the use of a namespace whose slice is gone.
    fn allocations(slices: &[(Option<u32>, u32)], left: u32, ceiling: u32) -> Vec<Allocation> {
        let requests =
            Vec::from_iter(slices.iter().enumerate().map(|(name, (granted_before, wanted))| {
                QuotaRequest {
                    name: name.to_string(),
                    granted_before: granted_before.map(cpu),
                    wanted: Ok(cpu(*wanted)),
                }
            }));
        let slice_namespaces = requests
            .iter()
            .filter_map(|request| Some((request.name.clone(), request.granted_before.clone()?)));
        allocate(
            &requests,
            &slice_namespaces.chain([("gone".into(), cpu(left))]).collect(),
            &cpu(ceiling),
        )
    }

    fn cpus(allocations: &[Allocation]) -> Vec<Option<u32>> {
        allocations
            .iter()
            .map(|allocation| {
                allocation.granted.as_ref().map(|granted| (granted.of("cpu").0 / 1000) as u32)
            })
            .collect()
    }

    #[test]
    fn a_request_over_the_ceiling_is_denied_with_the_figures() {
        let allocations = allocations(&[(None, 3), (None, 2), (None, 1)], 0, 4);
        assert_eq!(cpus(&allocations), [Some(3), None, Some(1)]);
        let figures = "cpu: it needs 2, other slices hold 3, and the ceiling is 4";
        assert!(allocations[1].refusal.as_ref().unwrap().ends_with(figures));
    }

    #[test]
    fn growing_takes_nothing_from_another_and_costs_nothing_if_refused() {
        let allocations = allocations(&[(Some(2), 3), (Some(2), 2)], 0, 4);
        assert_eq!(cpus(&allocations), [Some(2), Some(2)]);
        assert!(allocations[0].refusal.is_some() && allocations[1].refusal.is_none());
    }

    #[test]
    fn pods_that_outlive_their_slice_count_against_new_grants_only() {
        assert_eq!(cpus(&allocations(&[(Some(2), 2), (None, 1)], 3, 4)), [Some(2), None]);
    }

    #[test]
    fn a_lowered_ceiling_ends_the_youngest_grant() {
        assert_eq!(cpus(&allocations(&[(Some(2), 2), (Some(2), 2)], 0, 3)), [Some(2), None]);
    }

    #[test]
    fn a_cordon_keeps_what_is_and_grants_nothing() {
        let quota_request = |granted_before| QuotaRequest {
            name: "a".into(),
            granted_before,
            wanted: Err(FrozenGrant::Cordoned),
        };
        let allocations = allocate(
            &[quota_request(Some(cpu(9))), quota_request(None)],
            &BTreeMap::new(),
            &cpu(10),
        );
        assert_eq!(cpus(&allocations), [Some(9), None]);
        assert!(allocations[0].refusal.is_none() && allocations[1].refusal.is_some());
    }

    #[test]
    fn an_invalid_request_is_no_shelter_from_a_lowered_ceiling() {
        let quota_request = |granted_before, wanted| QuotaRequest {
            name: "a".into(),
            granted_before: Some(cpu(granted_before)),
            wanted,
        };
        let requests = [
            quota_request(2, Ok(cpu(2))),
            quota_request(6, Err(FrozenGrant::Invalid("a typo".into()))),
        ];
        assert_eq!(cpus(&allocate(&requests, &BTreeMap::new(), &cpu(3))), [Some(2), None]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(6), ..Default::default() })]

        #[test]
        fn grants_stay_under_the_ceiling_and_come_to_rest(
            slices in prop::collection::vec((prop::option::of(0..6_u32), 0..6_u32), 0..6),
            left in 0..4_u32,
            ceiling in 0..12_u32,
        ) {
            let mut slices = slices;
            let mut rounds = Vec::new();
            for _ in 0..3 {
                let granted = cpus(&allocations(&slices, left, ceiling));
                prop_assert!(granted.iter().flatten().sum::<u32>() <= ceiling);
                slices.iter_mut().zip(&granted).for_each(|(slice, granted)| slice.0 = *granted);
                rounds.push(granted);
            }
            prop_assert_eq!(&rounds[1], &rounds[2]);
        }
    }
}
