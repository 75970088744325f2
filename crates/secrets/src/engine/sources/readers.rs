//! Who reads one item, what is kept of it for them, and who pays for that.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use lanyard_runtime::{Key, Problem, Queue};
use lanyard_stores::ItemRef;
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::freshness::Tick;
use super::item::{Item, Keys};
use crate::engine::budget::{Budgets, Charge, Cost, Refusal, Standing, Waiter};

/// The memory that it takes to schedule an item and to hold it, beyond its path and content.
const ITEM_OVERHEAD: usize = 1 << 10;

/// An object that asks for an item.
#[derive(Clone, Copy)]
pub struct Applicant<'a> {
    pub key: &'a Key,
    /// Gets `key` whenever what the object reads changes, or the reason that it cannot be read.
    pub queue: &'a Queue<Key>,
    pub standing: Standing,
}

/// Names one subscription among those to an item.
#[derive(Clone, Copy)]
pub struct Ticket {
    group: u64,
    subscriber: u64,
}

/// Wakes a poller's task.
#[derive(Default)]
pub struct Inbox {
    pub changed: Notify,
    /// Items that a budget has refused, and now has room for.
    pub with_room: Mutex<Vec<Arc<ItemRef>>>,
}

/// What all the items of one source are read under.
pub struct Terms {
    pub budgets: Budgets,
    pub interval: Duration,
    pub inbox: Arc<Inbox>,
}

/// The subscribers of one item.
#[derive(Default)]
pub struct Readers(Vec<Group>);

/// The subscribers of one namespace that want the same keys.
struct Group {
    id: u64,
    namespace: Arc<str>,
    keys: Keys,
    standing: Standing,
    content: Content,
    /// The last content that was kept, for as long as the group or a Secret holds it.
    latest: Weak<Item>,
    /// A namespace pays once for reading an item, whatever keys it takes.
    reads: Arc<Charge>,
    /// For a folder that takes more than one request.
    listing: Option<Box<ListingCharge>>,
    /// In the order of their IDs.
    subscribers: Vec<Subscriber>,
}

/// Pays for all the `requests` of a listing but the first.
struct ListingCharge {
    requests: usize,
    charge: Charge,
}

enum Content {
    Unread,
    Kept(Arc<Item>),
    /// The namespace's budget has no room for it.
    Refused(Box<(Problem, Waiter)>),
    /// The item cannot be taken in the form that the group wants.
    Unusable(Box<Problem>),
}

struct Subscriber {
    id: u64,
    queue: Queue<Key>,
    key: Key,
    /// When it asked for a refresh, until a later read has ended.
    awaits: Option<Tick>,
}

impl Readers {
    /// Adds a subscriber under an `id` above all others. It is served at once if its keys are held already.
    pub fn add(
        &mut self,
        id: u64,
        item: &Arc<ItemRef>,
        keys: &Keys,
        applicant: Applicant,
        terms: &Terms,
    ) -> Result<Ticket, Refusal> {
        let Applicant { key, queue, standing } = applicant;
        let subscriber = Subscriber { id, queue: queue.clone(), key: key.clone(), awaits: None };
        let is_own = |group: &Group| *group.namespace == *key.namespace;
        if let Some(group) = self.0.iter_mut().find(|group| is_own(group) && group.keys == *keys) {
            group.standing = group.standing.max(standing);
            group.subscribers.push(subscriber);
            return Ok(Ticket { group: group.id, subscriber: id });
        }
        let reads = match self.0.iter().find(|group| is_own(group)) {
            Some(group) => group.reads.clone(),
            None => {
                let memory = Cost::memory(ITEM_OVERHEAD + item.path.len());
                let cost = Cost::read_every(terms.interval) + memory;
                Arc::new(terms.budgets.charge(&key.namespace, cost, standing)?)
            }
        };
        let mut group = Group {
            id,
            namespace: key.namespace.as_str().into(),
            keys: keys.clone(),
            standing,
            content: Content::Unread,
            latest: Weak::new(),
            reads,
            listing: None,
            subscribers: Vec::with_capacity(1),
        };
        let held = |keys: &Keys| self.0.iter().filter(|g| g.keys == *keys).find_map(Group::kept);
        let same = held(keys).map(|same| Ok(same.share()));
        if let Some(selection) = same.or_else(|| Some(held(&Keys::All)?.with_only(keys))) {
            group.take(selection, item, terms);
        }
        group.subscribers.push(subscriber);
        // Most items have one group, and a vector would start with room for four.
        self.0.reserve_exact(usize::from(self.0.is_empty()));
        self.0.push(group);
        Ok(Ticket { group: id, subscriber: id })
    }

    pub fn remove(&mut self, ticket: Ticket) {
        self.0.retain_mut(|group| {
            if group.id == ticket.group {
                group.subscribers.retain(|subscriber| subscriber.id != ticket.subscriber);
            }
            !group.subscribers.is_empty()
        });
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// A namespace may occur more than once.
    pub fn namespaces(&self) -> impl Iterator<Item = &Arc<str>> {
        self.0.iter().map(|group| &group.namespace)
    }

    /// Whether somebody wants keys that have not been read.
    pub fn lack_keys(&self) -> bool {
        self.0.iter().any(|group| matches!(group.content, Content::Unread))
    }

    /// Has a subscriber requeued by the first read that is fresh as of `at`.
    pub fn await_refresh(&mut self, ticket: Ticket, at: Tick) {
        let Some(group) = self.0.iter_mut().find(|group| group.id == ticket.group) else { return };
        let found = group.subscribers.binary_search_by_key(&ticket.subscriber, |each| each.id);
        if let Ok(index) = found {
            group.subscribers[index].awaits = Some(at);
        }
    }

    /// Whether somebody waits for a refresh.
    pub fn await_refreshes(&self) -> bool {
        self.0.iter().flat_map(|group| &group.subscribers).any(|each| each.awaits.is_some())
    }

    /// Requeues those who asked for a refresh before `fresh_at`.
    pub fn requeue_refreshed(&mut self, fresh_at: Tick) {
        for subscriber in self.0.iter_mut().flat_map(|group| &mut group.subscribers) {
            if subscriber.awaits.take_if(|at| *at < fresh_at).is_some() {
                subscriber.queue.push(subscriber.key.clone());
            }
        }
    }

    /// Charges each namespace that has room for at least so many `requests` for each listing, and
    /// says whether any has. They pay even if the listing then fails, since it is tried again.
    pub fn afford(&mut self, requests: usize, terms: &Terms) -> bool {
        let mut is_paid = false;
        for group in &mut self.0 {
            let paid = group.listing.as_ref().map_or(1, |listing| listing.requests);
            is_paid |= group.pay_for(requests.max(paid), terms).is_ok();
        }
        is_paid
    }

    /// What is kept for a subscriber, or why nothing is. `None` until its keys have been read.
    pub fn kept_for(&self, ticket: Ticket) -> Option<Result<Arc<Item>, Problem>> {
        let group = self.0.iter().find(|group| group.id == ticket.group)?;
        match &group.content {
            Content::Unread => None,
            Content::Kept(item) => Some(Ok(item.clone())),
            Content::Refused(refused) => Some(Err(refused.0.clone())),
            Content::Unusable(problem) => Some(Err(Problem::clone(problem))),
        }
    }

    /// Keeps what is wanted of `whole`, and requeues those for whom that is a change.
    pub fn deliver(&mut self, whole: &Item, item: &Arc<ItemRef>, terms: &Terms) {
        let mut selections = HashMap::<Keys, Result<Item, Problem>>::new();
        for group in &mut self.0 {
            let selection = selections.entry(group.keys.clone()).or_insert_with(|| {
                let selection = whole.with_only(&group.keys)?;
                // Equal values stay where they are, so that the other groups compare by address.
                Ok(match group.kept().filter(|held| held.content == selection.content) {
                    Some(held) => Item { content: held.content.clone(), ..selection },
                    None => selection,
                })
            });
            group.take(selection.as_ref().map(Item::share).map_err(Problem::clone), item, terms);
        }
    }

    pub fn requeue_all(&self) {
        self.0.iter().for_each(Group::requeue);
    }
}

impl Group {
    fn kept(&self) -> Option<&Item> {
        if let Content::Kept(item) = &self.content { Some(item) } else { None }
    }

    fn pay_for(&mut self, requests: usize, terms: &Terms) -> Result<(), Refusal> {
        if requests <= 1 {
            self.listing = None;
            return Ok(());
        }
        let each = Cost::read_every(terms.interval);
        let cost = (1..requests).fold(Cost::NOTHING, |sum, _| sum + each);
        if let Some(listing) = &mut self.listing {
            listing.charge.resize(cost, self.standing)?;
            listing.requests = requests;
        } else {
            let charge = terms.budgets.charge(&self.namespace, cost, self.standing)?;
            self.listing = Some(Box::new(ListingCharge { requests, charge }));
        }
        Ok(())
    }

    fn take(&mut self, selection: Result<Item, Problem>, item: &Arc<ItemRef>, terms: &Terms) {
        let problem = match selection {
            Ok(selection) => return self.keep(selection, item, terms),
            Err(problem) => problem.about(&item.path),
        };
        if !matches!(&self.content, Content::Unusable(shown) if **shown == problem) {
            self.content = Content::Unusable(Box::new(problem));
            self.requeue();
        }
    }

    fn keep(&mut self, selection: Item, item: &Arc<ItemRef>, terms: &Terms) {
        let paid = self.pay_for(selection.requests(), terms);
        if paid.is_ok() && self.kept().is_some_and(|held| *held == selection) {
            return;
        }
        // The old content goes first, and gives its room back unless a Secret still shares it.
        let earlier_refusal = match std::mem::replace(&mut self.content, Content::Unread) {
            Content::Refused(refused) => Some(refused.0),
            Content::Unread | Content::Kept(_) | Content::Unusable(_) => None,
        };
        let cost = Cost::memory(selection.footprint());
        let shared = self.latest.upgrade();
        let old = shared.as_ref().and_then(|shared| shared.charge.as_ref());
        let charged = paid.and_then(|()| {
            terms.budgets.charge_in_place_of(old, &self.namespace, cost, self.standing)
        });
        let refusal = match charged {
            Ok(charge) => {
                let kept = Arc::new(Item { charge: Some(charge), ..selection });
                (self.latest, self.content) = (Arc::downgrade(&kept), Content::Kept(kept));
                self.standing = Standing::Working;
                return self.requeue();
            }
            Err(refusal) => refusal,
        };
        let (inbox, item) = (terms.inbox.clone(), item.clone());
        let waiter = refusal.when_room(move || {
            inbox.with_room.lock().push(item);
            inbox.changed.notify_one();
        });
        // The first words stay, since other figures in them would be a write of the status.
        let problem = earlier_refusal.unwrap_or_else(|| {
            self.requeue();
            refusal.problem()
        });
        self.content = Content::Refused(Box::new((problem, waiter)));
    }

    fn requeue(&self) {
        for Subscriber { queue, key, .. } in &self.subscribers {
            queue.push(key.clone());
        }
    }
}
