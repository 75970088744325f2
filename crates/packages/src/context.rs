//! What the controllers share for one term as leader.

use std::sync::Arc;

use lanyard_authority::AuthorizedReader;
use lanyard_runtime::child::Lanes;
use lanyard_runtime::status::Reported;
use lanyard_runtime::{Action, Controller, Key, Operator};

use crate::kinds::Kinds;
use crate::repositories::Repositories;
use crate::settings::Settings;

pub struct ModuleContext {
    pub operator: Operator,
    pub settings: Arc<Settings>,
    pub reader: AuthorizedReader,
    pub repositories: Arc<Repositories>,
    pub kinds: Kinds,
    /// For the children that evaluate CEL.
    pub cel: Lanes,
}

impl ModuleContext {
    /// Requeues each object that a changed grant is for. `targets` gives the namespaces that an
    /// object refers to.
    pub fn follow_grants<K: Reported>(
        &self,
        controller: &Controller<K>,
        targets: fn(&Key, &K) -> Vec<String>,
    ) {
        let (objects, queue) = (controller.objects.finder(), controller.queue.clone());
        self.reader.grants.listen(move |change| {
            for referrer in change.referrers() {
                queue.extend(objects.keys_in(referrer, |key, object| {
                    targets(key, object).iter().any(|target| change.touches(&key.namespace, target))
                }));
            }
        });
    }

    /// The requeue for an object that depends on what no watch reports, such as a delegate's
    /// permissions or a kind that is not served yet.
    pub fn resync(&self) -> Action {
        Action::RequeueAfter(self.settings.interval)
    }
}
