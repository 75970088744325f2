//! What stands in for pings on HTTP/1.1, where a watch's own connection cannot be asked.
//!
//! While there are watches, one more connection is kept beside them and asked now and then. What
//! silences it, such as a gateway that has lost its table, is taken to have silenced them too.

use std::sync::{Arc, Weak};

use futures::TryStreamExt;
use parking_lot::Mutex;
use tokio::time::{sleep, timeout};

use super::pool::{Pool, Slot};
use super::wire::{CHECK_AFTER, DEAD_AFTER, Request};
use crate::{Task, spawn};

/// It goes on for as long as a watch holds it.
pub(super) struct Heartbeat {
    probe: Arc<Mutex<Request>>,
    _task: Task,
}

impl Heartbeat {
    /// The heartbeat of `pool`, which `running` remembers. From now on it sends `probe`, whose
    /// credential is the newest.
    pub fn join(running: &mut Weak<Self>, pool: &Pool, probe: Request) -> Arc<Self> {
        if let Some(heartbeat) = running.upgrade() {
            *heartbeat.probe.lock() = probe;
            return heartbeat;
        }
        let probe = Arc::new(Mutex::new(probe));
        let heartbeat = Arc::new(Self { _task: spawn(beat(pool.clone(), probe.clone())), probe });
        *running = Arc::downgrade(&heartbeat);
        heartbeat
    }
}

async fn beat(pool: Pool, probe: Arc<Mutex<Request>>) {
    loop {
        // Taken before the wait, because a connection that is opened after the fault would work.
        let slot = pool.slot().await;
        sleep(CHECK_AFTER).await;
        let request = probe.lock().clone();
        if let Ok(slot) = slot
            && timeout(DEAD_AFTER, ask(slot, request)).await.is_err()
        {
            pool.disconnect();
        }
    }
}

/// Any answer will do, a refusal too.
async fn ask(slot: Slot, request: Request) {
    if let Ok(response) = slot.send(request).await {
        _ = response.into_body().try_for_each(|_| async { Ok(()) }).await;
    }
}
