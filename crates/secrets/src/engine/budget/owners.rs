//! The charges of one kind's objects, by their keys.

use std::collections::{HashMap, HashSet};

use lanyard_runtime::{Key, Problem, Queue};
use parking_lot::Mutex;

use super::cost::Cost;
use super::ledger::{Budgets, Charge, Precedence, Waiter};
use super::rules::Standing;

/// One charge for each object. An object that is refused is requeued when there is room.
pub struct OwnerCharges {
    budgets: Budgets,
    queue: Queue<Key>,
    by_owner: Mutex<HashMap<Key, OwnerCharge>>,
}

#[derive(Default)]
struct OwnerCharge {
    charge: Option<Charge>,
    _waiter: Option<Waiter>,
}

impl OwnerCharges {
    pub fn new(budgets: &Budgets, queue: &Queue<Key>) -> Self {
        Self { budgets: budgets.clone(), queue: queue.clone(), by_owner: Mutex::default() }
    }

    /// Makes `cost` the charge of `owner`. Only an increase can be refused.
    pub fn set(&self, owner: &Key, cost: Cost, standing: Standing) -> Result<(), Problem> {
        let mut by_owner = self.by_owner.lock();
        let mut charge = by_owner.remove(owner).and_then(|before| before.charge);
        let result = match &mut charge {
            Some(charge) => charge.resize(cost, standing),
            None => {
                self.budgets.charge(&owner.namespace, cost, standing).map(|new| charge = Some(new))
            }
        };
        let _waiter = result.as_ref().err().map(|refusal| {
            let (queue, owner) = (self.queue.clone(), owner.clone());
            refusal.when_room(move || queue.push(owner))
        });
        by_owner.insert(owner.clone(), OwnerCharge { charge, _waiter });
        result.map_err(|refusal| refusal.problem())
    }

    /// Whether `owner` has been admitted.
    pub fn has(&self, owner: &Key) -> bool {
        self.by_owner.lock().get(owner).is_some_and(|owner| owner.charge.is_some())
    }

    pub fn release(&self, owner: &Key) {
        self.by_owner.lock().remove(owner);
    }
}

/// The objects that worked before this term, and have not been charged in it yet.
pub struct Returning {
    budgets: Budgets,
    seen_namespaces: Mutex<HashSet<String>>,
    awaited: Mutex<HashMap<Key, Precedence>>,
}

impl Returning {
    pub fn new(budgets: &Budgets) -> Self {
        Self {
            budgets: budgets.clone(),
            seen_namespaces: Mutex::default(),
            awaited: Mutex::default(),
        }
    }

    /// Gives precedence to the `working` objects of `namespace`, on the first call for it. That must
    /// come before any of its objects is charged.
    pub fn expect(&self, namespace: &str, working: impl FnOnce() -> Vec<Key>) {
        if self.seen_namespaces.lock().insert(namespace.to_owned()) {
            let awaited =
                working().into_iter().map(|key| (key, self.budgets.precedence(namespace)));
            self.awaited.lock().extend(awaited);
        }
    }

    /// For an object that has been charged, or will not be soon.
    pub fn settle(&self, owner: &Key) {
        let mut awaited = self.awaited.lock();
        if awaited.remove(owner).is_some() && awaited.is_empty() {
            awaited.shrink_to_fit();
        }
    }
}
