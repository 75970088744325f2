//! How a tenant's ceiling is shared among its slices. No I/O.

use std::collections::BTreeMap;

use crate::Amounts;
use crate::amounts::Milli;

/// Each slice leaves a namespace behind, so a consumer must not be able to make them without end.
const MOST_NAMESPACES: usize = 1000;

/// What one slice has and wants.
#[derive(Clone, Debug)]
pub struct Claim {
    pub name: String,
    /// What it was granted before.
    pub held: Option<Amounts>,
    /// What it asks for, defaults included, or why it can only keep what it has.
    pub wanted: Result<Amounts, Frozen>,
}

/// Why a slice's grant cannot change.
#[derive(Clone, Debug)]
pub enum Frozen {
    /// It is cordoned, which is no complaint about a slice that has its grant.
    Cordoned,
    /// Its request, or the ceiling, is invalid.
    Invalid(String),
}

/// What one slice gets. One that is refused more keeps what it had.
#[derive(Clone, Debug, PartialEq)]
pub struct Share {
    pub granted: Option<Amounts>,
    pub refusal: Option<String>,
}

/// A share for each of `claims`, of which earlier ones go first.
///
/// `occupied` is what each slice's namespace can or does use, by slice. It includes slices that
/// are gone, whose pods run on.
pub fn allot(
    claims: &[Claim],
    occupied: &BTreeMap<String, Amounts>,
    ceiling: &Amounts,
) -> Vec<Share> {
    let kept = keep(claims, ceiling);
    let mut total =
        occupied.values().fold(Amounts::default(), |sum, it| sum.zip(it, u128::saturating_add));
    let mut namespaces = occupied.len();
    let share = |(claim, kept): (&Claim, Option<Amounts>)| {
        let wanted = match &claim.wanted {
            Ok(wanted) => wanted,
            Err(Frozen::Cordoned) if kept.is_some() => {
                return Share { granted: kept, refusal: None };
            }
            Err(Frozen::Cordoned) => {
                return refused(kept, "it is cordoned, so nothing new is granted".into());
            }
            Err(Frozen::Invalid(why)) => return refused(kept, why.clone()),
        };
        let own = occupied.get(&claim.name);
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
        Share { granted: Some(wanted.clone()), refusal: None }
    };
    claims.iter().zip(kept).map(share).collect()
}

/// What each slice keeps of its grant. Only a ceiling that has been lowered takes one away.
fn keep(claims: &[Claim], ceiling: &Amounts) -> Vec<Option<Amounts>> {
    let mut total = Amounts::default();
    let keep = |claim: &Claim| {
        let mut kept = claim.held.clone()?;
        if let Ok(wanted) = &claim.wanted {
            kept.0.retain(|name, _| wanted.0.contains_key(name));
            kept.0.iter_mut().for_each(|(name, amount)| *amount = wanted.of(name).min(*amount));
        }
        let with = total.zip(&kept, u128::saturating_add);
        let fits = ceiling.iter().all(|(name, most)| kept.of(name).0 == 0 || with.of(name) <= most);
        fits.then(|| total = with).and(Some(kept))
    };
    claims.iter().map(keep).collect()
}

fn refused(granted: Option<Amounts>, why: String) -> Share {
    Share { granted, refusal: Some(why) }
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
    fn shares(slices: &[(Option<u32>, u32)], left: u32, ceiling: u32) -> Vec<Share> {
        let claims = Vec::from_iter(slices.iter().enumerate().map(|(name, (held, wanted))| {
            Claim { name: name.to_string(), held: held.map(cpu), wanted: Ok(cpu(*wanted)) }
        }));
        let rooms = claims.iter().filter_map(|it| Some((it.name.clone(), it.held.clone()?)));
        allot(&claims, &rooms.chain([("gone".into(), cpu(left))]).collect(), &cpu(ceiling))
    }

    fn cpus(shares: &[Share]) -> Vec<Option<u32>> {
        shares
            .iter()
            .map(|it| it.granted.as_ref().map(|it| (it.of("cpu").0 / 1000) as u32))
            .collect()
    }

    #[test]
    fn a_request_over_the_ceiling_is_denied_with_the_figures() {
        let shares = shares(&[(None, 3), (None, 2), (None, 1)], 0, 4);
        assert_eq!(cpus(&shares), [Some(3), None, Some(1)]);
        let figures = "cpu: it needs 2, other slices hold 3, and the ceiling is 4";
        assert!(shares[1].refusal.as_ref().unwrap().ends_with(figures));
    }

    #[test]
    fn growing_takes_nothing_from_another_and_costs_nothing_if_refused() {
        let shares = shares(&[(Some(2), 3), (Some(2), 2)], 0, 4);
        assert_eq!(cpus(&shares), [Some(2), Some(2)]);
        assert!(shares[0].refusal.is_some() && shares[1].refusal.is_none());
    }

    #[test]
    fn pods_that_outlive_their_slice_count_against_new_grants_only() {
        assert_eq!(cpus(&shares(&[(Some(2), 2), (None, 1)], 3, 4)), [Some(2), None]);
    }

    #[test]
    fn a_lowered_ceiling_ends_the_youngest_grant() {
        assert_eq!(cpus(&shares(&[(Some(2), 2), (Some(2), 2)], 0, 3)), [Some(2), None]);
    }

    #[test]
    fn a_cordon_keeps_what_is_and_grants_nothing() {
        let claim = |held| Claim { name: "a".into(), held, wanted: Err(Frozen::Cordoned) };
        let shares = allot(&[claim(Some(cpu(9))), claim(None)], &BTreeMap::new(), &cpu(10));
        assert_eq!(cpus(&shares), [Some(9), None]);
        assert!(shares[0].refusal.is_none() && shares[1].refusal.is_some());
    }

    #[test]
    fn an_invalid_request_is_no_shelter_from_a_lowered_ceiling() {
        let claim = |held, wanted| Claim { name: "a".into(), held: Some(cpu(held)), wanted };
        let claims = [claim(2, Ok(cpu(2))), claim(6, Err(Frozen::Invalid("a typo".into())))];
        assert_eq!(cpus(&allot(&claims, &BTreeMap::new(), &cpu(3))), [Some(2), None]);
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
                let granted = cpus(&shares(&slices, left, ceiling));
                prop_assert!(granted.iter().flatten().sum::<u32>() <= ceiling);
                slices.iter_mut().zip(&granted).for_each(|(slice, granted)| slice.0 = *granted);
                rounds.push(granted);
            }
            prop_assert_eq!(&rounds[1], &rounds[2]);
        }
    }
}
