//! Which wave may have which data. It goes by what the clusters and the user have done, and knows
//! nothing of revisions or of the ledger's state.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

/// Each wave's pause, in seconds.
pub const PAUSES: [u64; 3] = [60, 30, 0];

/// The index of the one wave that needs approval.
pub const GUARDED: usize = 1;

/// Stands for the hub, and for the clusters that match no wave.
pub const LAST: usize = PAUSES.len();

/// A bad one keeps every workload that uses it unavailable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Password {
    Good(usize),
    Bad(usize),
}

/// A look at a cluster's workloads that found them available.
#[derive(Clone, Copy)]
pub struct HealthCheck {
    pub password: Password,
    pub time: Timestamp,
}

/// A selected cluster.
pub struct Member {
    pub wave: usize,
    /// Its last health check, unless that failed.
    pub check: Option<HealthCheck>,
    pub is_away: bool,
}

pub struct Gates {
    /// The last wave that may have each password. The first wave may have any.
    reach: BTreeMap<Password, usize>,
    first_healthy: BTreeMap<(Password, usize), Timestamp>,
    approved: BTreeMap<Password, Timestamp>,
}

impl Gates {
    /// The `first` delivery is not staged.
    pub fn new(first: Password) -> Self {
        Self { reach: [(first, LAST)].into(), first_healthy: [].into(), approved: [].into() }
    }

    pub fn note_health(&mut self, wave: usize, check: HealthCheck) {
        self.first_healthy.entry((check.password, wave)).or_insert(check.time);
    }

    pub fn note_approval(&mut self, password: Password, time: Timestamp) {
        self.approved.entry(password).or_insert(time);
    }

    /// Lets each password go one wave further, if the `members` show that it may. Returns how many
    /// have just passed every wave.
    pub fn open(&mut self, members: &[Member]) -> usize {
        let checked = members.iter().filter_map(|member| Some(member.check?.password));
        let mut passed = 0;
        for password in BTreeSet::from_iter(checked) {
            let next = self.reach(password) + 1;
            if next <= LAST && self.may_start(next, password, members) {
                self.reach.insert(password, next);
                passed += usize::from(next == LAST);
            }
        }
        passed
    }

    pub fn assert_may_have(&self, wave: usize, password: Password) {
        let is_bad = matches!(password, Password::Bad(_));
        assert!(!(is_bad && wave == LAST), "bad data has reached the last wave");
        let reach = self.reach(password);
        assert!(
            wave <= reach,
            "{password:?} skips a gate, from wave {} to {}",
            reach + 1,
            wave + 1
        );
    }

    fn reach(&self, password: Password) -> usize {
        self.reach.get(&password).copied().unwrap_or(0)
    }

    /// Only health that was seen after the pause and after the approval counts.
    fn may_start(&self, wave: usize, password: Password, members: &[Member]) -> bool {
        let Some(&healthy) = self.first_healthy.get(&(password, wave - 1)) else { return false };
        let paused = healthy + Duration::from_secs(PAUSES[wave - 1]);
        let since = match self.approved.get(&password) {
            _ if wave != GUARDED => paused,
            Some(&approved) => paused.max(approved),
            None => return false,
        };
        let is_healthy = |member: &Member| {
            member.check.is_some_and(|check| check.password == password && check.time >= since)
        };
        (0..wave).all(|ahead| {
            let each = || members.iter().filter(move |member| member.wave == ahead);
            each().any(is_healthy) && each().all(|member| member.is_away || is_healthy(member))
        })
    }
}
