//! What the controllers share for one term as leader.

use std::sync::Arc;

use lanyard_authority::AuthorizedReader;
use lanyard_runtime::{Action, Operator};

use crate::kinds::Kinds;
use crate::repositories::Repositories;
use crate::settings::Settings;

pub struct ModuleContext {
    pub operator: Operator,
    pub settings: Arc<Settings>,
    pub reader: AuthorizedReader,
    pub repositories: Arc<Repositories>,
    pub kinds: Kinds,
}

impl ModuleContext {
    /// The requeue for an object that depends on what no watch reports, such as a delegate's
    /// permissions or a kind that is not served yet.
    pub fn resync(&self) -> Action {
        Action::RequeueAfter(self.settings.interval)
    }
}
