//! Who is admitted to a budget. No I/O.
//!
//! - A newcomer is admitted up to the budget. What already works may go a quarter beyond it, so that
//!   a namespace that is full can still rotate its secrets.
//! - A new value need not fit beside the one that it replaces, which a Secret holds until then.
//! - After a restart, what worked before goes first. Until all of that is back, new objects share an
//!   eighth of the budget, and those that had been refused get nothing.
//! - The last quarter of the instance's memory is kept for namespaces that use little, so that a few
//!   large ones cannot lock the others out.

use lanyard_api::condition::{self, Condition, READY};
use lanyard_runtime::status::Reported;
use lanyard_runtime::{Problem, Reason};

use super::cost::{Cost, Resource};
use crate::engine::writer::History;

/// A namespace that uses at most this much memory may take the last of the instance's.
const SMALL_NAMESPACE: u64 = 1 << 20;

/// What claim an object has to its namespace's budget.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    /// It was refused when it last asked.
    Refused,
    /// It has never worked.
    New,
    /// It works, or did before a restart.
    Working,
}

impl Standing {
    /// What the status of `object` tells, which is all that a restart leaves.
    pub fn of(object: &impl Reported) -> Self {
        Self::from_status(object.conditions(), History::of(object))
    }

    /// [`Standing::of`], for a kind that has a better way to tell its history.
    pub fn from_status(conditions: &[Condition], history: History) -> Self {
        let ready = condition::find(conditions, READY);
        let reason = ready.and_then(|ready| ready.reason.as_deref()?.parse().ok());
        match history {
            _ if reason == Some(Reason::BudgetExceeded) => Self::Refused,
            History::Written => Self::Working,
            History::New | History::Unwritten => Self::New,
        }
    }
}

/// A request for more of a namespace's budget.
#[derive(Clone, Debug)]
pub(super) struct Demand {
    pub namespace: String,
    pub cost: Cost,
    /// The part of what is used that will be given back once this is admitted.
    pub replaces: Cost,
    pub standing: Standing,
}

/// The state of one budget.
#[derive(Clone, Copy, Debug)]
pub(super) struct Balance {
    pub budget: Cost,
    pub used: Cost,
    /// What newcomers have taken, while objects that worked before a restart are still to come.
    pub taken_early: Option<Cost>,
}

/// Why a demand does not fit a balance.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Obstacle {
    Full,
    OthersGoFirst,
}

/// Why a demand is refused.
#[derive(Clone, Copy, Debug)]
pub(super) struct Shortage {
    level: Level,
    resource: Resource,
    obstacle: Obstacle,
    balance: Balance,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Level {
    Namespace,
    Instance,
}

impl Demand {
    pub fn check(&self, namespace: Balance, instance: Balance) -> Result<(), Shortage> {
        let check = |level, balance: Balance, resource, limit| {
            let obstacle = self.obstacle(balance, resource, limit);
            obstacle.map_or(Ok(()), |obstacle| Err(Shortage { level, resource, obstacle, balance }))
        };
        for resource in Resource::ALL {
            check(Level::Namespace, namespace, resource, namespace.budget.of(resource))?;
        }
        let total = instance.budget.of(Resource::Memory);
        let afterwards = namespace.used - self.replaces + self.cost;
        let is_small = afterwards.of(Resource::Memory) <= SMALL_NAMESPACE;
        let limit = if is_small { total } else { total - total / 4 };
        check(Level::Instance, instance, Resource::Memory, limit)
    }

    fn obstacle(&self, balance: Balance, resource: Resource, limit: u64) -> Option<Obstacle> {
        let (ceiling, early_share) = match self.standing {
            Standing::Working => (limit + limit / 4, u64::MAX),
            Standing::New => (limit, limit.div_ceil(8)),
            Standing::Refused => (limit, 0),
        };
        let passes = |before: Cost, most| (before + self.cost).of(resource) > most;
        if self.cost.of(resource) == 0 {
            None
        } else if passes(balance.used - self.replaces, ceiling) {
            Some(Obstacle::Full)
        } else {
            let is_early = balance.taken_early.is_some_and(|taken| passes(taken, early_share));
            is_early.then_some(Obstacle::OthersGoFirst)
        }
    }
}

impl Shortage {
    /// The instance's use is left out, since it would tell one tenant about the others.
    pub fn problem(&self, demand: &Demand) -> Problem {
        let Self { level, resource, obstacle, balance } = *self;
        let [needed, used, budget] = [demand.cost, balance.used, balance.budget]
            .map(|cost| resource.in_words(cost.of(resource)));
        let (less, flag) = match (level, resource) {
            (Level::Instance, _) => ("select fewer keys or clusters", "--total-memory-budget"),
            (_, Resource::Memory) => ("select fewer keys or clusters", "--namespace-memory-budget"),
            (_, Resource::Sources) => ("share a SecretSource", "--namespace-source-budget"),
            (_, Resource::Reads) => ("lengthen refreshInterval", "--namespace-read-budget"),
        };
        let namespace = &demand.namespace;
        let why = match (obstacle, level) {
            (Obstacle::Full, Level::Namespace) => {
                format!("namespace {namespace} uses {used} of its budget of {budget}")
            }
            (Obstacle::Full, Level::Instance) => {
                format!("the budget of {budget} for all namespaces has no room for it")
            }
            (Obstacle::OthersGoFirst, _) => {
                "the operator has just started, and serves first what worked before".to_owned()
            }
        };
        let problem = Problem::new(Reason::BudgetExceeded, format!("it needs {needed}, and {why}"));
        match obstacle {
            Obstacle::Full => problem.fix(format!(
                "{less}, delete what is not used, or ask an administrator to raise {flag}"
            )),
            Obstacle::OthersGoFirst => problem.fix("wait for up to five minutes"),
        }
    }
}
