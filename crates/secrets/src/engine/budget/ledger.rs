//! Keeps count of what each namespace has been charged, and of who waits for room.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use lanyard_runtime::metrics::Metrics;
use lanyard_runtime::{Problem, Task, spawn};
use parking_lot::Mutex;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use tokio::time::{Instant, sleep};

use super::cost::{Cost, Resource};
use super::rules::{Balance, Demand, Shortage, Standing};
use crate::settings::BudgetLimits;

/// How often waiters are looked at. Many releases thus cost one look.
const WAKE_INTERVAL: Duration = Duration::from_secs(1);

/// A store that stays away must not keep newcomers waiting for ever.
const LONGEST_PRECEDENCE: Duration = Duration::from_mins(5);

type Ratios = Family<[(&'static str, String); 2], Gauge<f64, AtomicU64>>;
type Wake = Box<dyn FnOnce() + Send>;

/// The budgets of all namespaces. Clones share them.
///
/// Its lock is never held while other code runs, so a charge may be made or dropped anywhere.
#[derive(Clone)]
pub struct Budgets(Arc<Mutex<Ledger>>);

struct Ledger {
    limits: BudgetLimits,
    /// Only the namespaces that have something charged or awaited.
    namespaces: HashMap<String, Account>,
    instance: Account,
    /// In the order of their arrival.
    waiters: BTreeMap<u64, (Demand, Wake)>,
    last_waiter: u64,
    ratios: Ratios,
}

#[derive(Clone, Copy, Default)]
struct Account {
    used: Cost,
    /// How many [`Precedence`]s there are, and when they lapse.
    awaited: usize,
    awaited_until: Option<Instant>,
    taken_early: Cost,
}

/// A part of a namespace's budget, which is given back when this is dropped.
pub struct Charge {
    budgets: Budgets,
    namespace: String,
    cost: Cost,
}

/// A charge that did not fit.
#[derive(Clone)]
pub struct Refusal {
    budgets: Budgets,
    details: Arc<(Demand, Shortage)>,
}

/// Waits for room, until it is woken or dropped.
pub struct Waiter {
    budgets: Budgets,
    id: u64,
}

/// Stands for an object that worked before a restart and has not been charged yet. While it lives,
/// newcomers cannot take that object's room.
pub struct Precedence {
    budgets: Budgets,
    namespace: String,
}

impl Budgets {
    pub fn new(limits: BudgetLimits, metrics: &Metrics) -> Self {
        let help = "How much of a budget is used, where 1 is all of it. An empty namespace stands \
                    for the whole instance";
        Self(Arc::new(Mutex::new(Ledger {
            limits,
            namespaces: HashMap::new(),
            instance: Account::default(),
            waiters: BTreeMap::new(),
            last_waiter: 0,
            ratios: metrics.register("budget_used_ratio", help, Ratios::default()),
        })))
    }

    /// Wakes waiters until the task is dropped.
    pub fn start(&self) -> Task {
        let budgets = self.clone();
        spawn(async move {
            loop {
                sleep(WAKE_INTERVAL).await;
                let woken = budgets.0.lock().take_waiters_that_fit();
                woken.into_iter().for_each(|wake| wake());
            }
        })
    }

    /// Takes all of `cost` from the budgets of `namespace`, or none of it.
    pub fn charge(
        &self,
        namespace: &str,
        cost: Cost,
        standing: Standing,
    ) -> Result<Charge, Refusal> {
        self.charge_in_place_of(None, namespace, cost, standing)
    }

    /// [`Budgets::charge`], for what takes the place of `old`. Both count until `old` is dropped.
    pub fn charge_in_place_of(
        &self,
        old: Option<&Charge>,
        namespace: &str,
        cost: Cost,
        standing: Standing,
    ) -> Result<Charge, Refusal> {
        let namespace = namespace.to_owned();
        let mut charge = Charge { budgets: self.clone(), namespace, cost: Cost::NOTHING };
        charge.change(cost, old.map_or(Cost::NOTHING, |old| old.cost), standing).map(|()| charge)
    }

    pub fn precedence(&self, namespace: &str) -> Precedence {
        self.0.lock().update(namespace, |account| {
            if account.awaited == 0 {
                account.awaited_until = Some(Instant::now() + LONGEST_PRECEDENCE);
                account.taken_early = Cost::NOTHING;
            }
            account.awaited += 1;
        });
        Precedence { budgets: self.clone(), namespace: namespace.to_owned() }
    }

    #[cfg(test)]
    pub fn used(&self, namespace: &str) -> Cost {
        self.0.lock().account(namespace).used
    }
}

/// The default limits, with a metric that nobody reads.
#[cfg(test)]
impl Default for Budgets {
    fn default() -> Self {
        Self::new(BudgetLimits::default(), &Metrics::default())
    }
}

impl Charge {
    /// Changes the charge to `cost`. Only an increase can be refused, which leaves it as it was.
    pub fn resize(&mut self, cost: Cost, standing: Standing) -> Result<(), Refusal> {
        self.change(cost, Cost::NOTHING, standing)
    }

    fn change(&mut self, cost: Cost, replaces: Cost, standing: Standing) -> Result<(), Refusal> {
        if cost == self.cost {
            return Ok(());
        }
        let namespace = self.namespace.clone();
        let demand = Demand { namespace, cost: cost - self.cost, replaces, standing };
        let mut ledger = self.budgets.0.lock();
        if let Err(shortage) = ledger.check(&demand, Cost::NOTHING, Cost::NOTHING) {
            let details = Arc::new((demand, shortage));
            return Err(Refusal { budgets: self.budgets.clone(), details });
        }
        ledger.update(&self.namespace, |account| {
            account.used = account.used + cost - self.cost;
            if standing != Standing::Working {
                account.taken_early = account.taken_early + demand.cost;
            }
        });
        self.cost = cost;
        Ok(())
    }
}

impl Refusal {
    /// For the status of the object that asked. It is not retried: see [`Refusal::when_room`].
    pub fn problem(&self) -> Problem {
        let (demand, shortage) = &*self.details;
        shortage.problem(demand)
    }

    /// Calls `wake` once, when the same charge would fit. Another may still take the room first.
    pub fn when_room(&self, wake: impl FnOnce() + Send + 'static) -> Waiter {
        let mut ledger = self.budgets.0.lock();
        ledger.last_waiter += 1;
        let id = ledger.last_waiter;
        ledger.waiters.insert(id, (self.details.0.clone(), Box::new(wake)));
        Waiter { budgets: self.budgets.clone(), id }
    }
}

impl Ledger {
    fn account(&self, namespace: &str) -> Account {
        self.namespaces.get(namespace).copied().unwrap_or_default()
    }

    /// Whether `demand` fits beside what has been promised in its namespace, and in all.
    fn check(&self, demand: &Demand, promised: Cost, in_all: Cost) -> Result<(), Shortage> {
        demand.check(
            self.account(&demand.namespace).balance(Cost::namespace_budget(&self.limits), promised),
            self.instance.balance(Cost::instance_budget(&self.limits), in_all),
        )
    }

    /// Makes the same change to the account of `namespace` and to the instance's.
    fn update(&mut self, namespace: &str, change: impl Fn(&mut Account)) {
        let mut account = self.account(namespace);
        change(&mut account);
        change(&mut self.instance);
        if account.used == Cost::NOTHING && account.awaited == 0 {
            self.namespaces.remove(namespace);
        } else {
            self.namespaces.insert(namespace.to_owned(), account);
        }
        for resource in Resource::ALL {
            self.publish(namespace, resource, account.used, Cost::namespace_budget(&self.limits));
        }
        self.publish("", Resource::Memory, self.instance.used, Cost::instance_budget(&self.limits));
    }

    fn publish(&self, namespace: &str, resource: Resource, used: Cost, budget: Cost) {
        let labels =
            [("namespace", namespace.to_owned()), ("resource", resource.name().to_owned())];
        match used.of(resource) {
            0 => _ = self.ratios.remove(&labels),
            used => {
                self.ratios.get_or_create(&labels).set(used as f64 / budget.of(resource) as f64);
            }
        }
    }

    /// Only as many as fit together, so that a little room does not wake a crowd.
    fn take_waiters_that_fit(&mut self) -> Vec<Wake> {
        let (mut promised, mut in_all) = (HashMap::<&str, Cost>::new(), Cost::NOTHING);
        let mut fitting = Vec::new();
        for (id, (demand, _)) in &self.waiters {
            let promised = promised.entry(&demand.namespace).or_default();
            if self.check(demand, *promised, in_all).is_ok() {
                (*promised, in_all) = (*promised + demand.cost, in_all + demand.cost);
                fitting.push(*id);
            }
        }
        fitting.iter().filter_map(|id| self.waiters.remove(id)).map(|(_, wake)| wake).collect()
    }
}

impl Account {
    fn balance(&self, budget: Cost, promised: Cost) -> Balance {
        let is_early =
            self.awaited > 0 && self.awaited_until.is_some_and(|until| Instant::now() < until);
        let taken_early = is_early.then(|| self.taken_early + promised);
        Balance { budget, used: self.used + promised, taken_early }
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        if self.cost != Cost::NOTHING {
            let release = |account: &mut Account| account.used = account.used - self.cost;
            self.budgets.0.lock().update(&self.namespace, release);
        }
    }
}

impl Drop for Waiter {
    fn drop(&mut self) {
        let waiter = self.budgets.0.lock().waiters.remove(&self.id);
        // After the lock is released, since its closure may own a charge.
        drop(waiter);
    }
}

impl Drop for Precedence {
    fn drop(&mut self) {
        self.budgets.0.lock().update(&self.namespace, |account| account.awaited -= 1);
    }
}

impl fmt::Debug for Charge {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} in {}", self.cost, self.namespace)
    }
}

impl fmt::Debug for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.details.fmt(f)
    }
}
