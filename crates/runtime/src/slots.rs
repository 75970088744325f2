//! A semaphore that serves namespaces in turn.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::sync::oneshot::{self, error::TryRecvError};

use crate::turns::{Turns, Width};

/// Slots for work that is not a reconcile, handed out in the same order as a [`Queue`](crate::Queue)'s.
pub struct Slots(Arc<Shared>);

struct Shared {
    width: Width,
    turns: Mutex<Turns<oneshot::Sender<()>>>,
    arrived: Notify,
}

/// One of the [`Slots`], until it is dropped.
pub struct Slot {
    shared: Arc<Shared>,
    namespace: String,
    granted: oneshot::Receiver<()>,
}

impl Slots {
    /// Slots of which `width` may be taken at once.
    pub fn new(width: Width) -> Self {
        Self(Arc::new(Shared { width, turns: Mutex::default(), arrived: Notify::new() }))
    }

    /// Waits for the turn of `namespace`. Dropping the future leaves the line.
    pub async fn take(&self, namespace: &str) -> Slot {
        let (grant, granted) = oneshot::channel();
        let mut slot = Slot { shared: self.0.clone(), namespace: namespace.to_owned(), granted };
        self.0.change(|turns| turns.push(namespace, grant));
        self.0.arrived.notify_waiters();
        // The sender is dropped unused only when `slot` is.
        _ = (&mut slot.granted).await;
        slot
    }

    /// Ends once somebody waits for a slot.
    pub(crate) async fn wanted(&self) {
        loop {
            let arrived = self.0.arrived.notified();
            if self.0.turns.lock().has_waiting() {
                return;
            }
            arrived.await;
        }
    }
}

impl Shared {
    /// Makes a change, and grants the slots that are then free.
    fn change(&self, change: impl FnOnce(&mut Turns<oneshot::Sender<()>>)) {
        let mut turns = self.turns.lock();
        change(&mut turns);
        while let Some(grant) = turns.start(self.width) {
            // A receiver leaves the line, under this lock, before it is dropped.
            _ = grant.send(());
        }
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        let Self { shared, namespace, granted } = self;
        shared.change(|turns| {
            if granted.try_recv() == Err(TryRecvError::Empty) {
                granted.close();
                turns.withdraw(namespace, oneshot::Sender::is_closed);
            } else {
                turns.finish(namespace);
            }
        });
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[test]
    fn a_slot_is_never_lost_to_a_waiter_that_gives_up() {
        let slots = Slots::new(Width::one_each(1));
        let held = slots.take("a").now_or_never().unwrap();
        assert!(slots.take("b").now_or_never().is_none());
        assert_eq!(slots.wanted().now_or_never(), None, "b has left the line");

        let [mut granted, mut next] = ["c", "d"].map(|namespace| Box::pin(slots.take(namespace)));
        assert!((&mut granted).now_or_never().is_none() && (&mut next).now_or_never().is_none());
        assert_eq!(slots.wanted().now_or_never(), Some(()));
        drop(held);
        assert!((&mut next).now_or_never().is_none());
        drop(granted);
        assert!(next.now_or_never().is_some());
        assert!(slots.take("a").now_or_never().is_some());
    }
}
