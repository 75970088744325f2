//! From a blueprint to one Git package for each cluster, with that cluster's description injected.
//!
//! ```text
//! sets --> variants --> a round for each downstream Repository --> edit --> one atomic push
//!              ^                   |
//!              \-- repositories <--/        catalog reads, and edit writes, Porch's layout
//! ```
//!
//! Git is the only record. A round derives everything from the refs and the Kptfiles that it finds,
//! so a crash, a lost reply and a person's push are all the ordinary case.

mod catalog;
mod conditions;
mod declaration;
mod edit;
mod git;
pub mod inspect;
mod kinds;
mod layout;
mod programs;
mod publishing;
mod references;
mod repositories;
mod review;
mod sets;
mod upstream;
mod variants;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

pub use declaration::DECLARATION;
use lanyard_authority::AuthorizedReader;
use lanyard_net::Guard;
use lanyard_runtime::lease::Fence;
use lanyard_runtime::{Fault, Operator, Problem, Reason, Task};
pub use layout::Revision;
pub use programs::{STARLARK_COMMAND, Workshop, starlark_in_child};
pub use review::{Review, place_of};
pub use sets::{CEL_COMMAND, cel_in_child};

use crate::git::Scratch;
use crate::kinds::Kinds;
use crate::repositories::Repositories;

/// The administrator's settings for the module.
pub struct Settings {
    /// Which Git servers tenants may name.
    pub guard: Guard,
    /// How often each Repository's refs are listed, and a delegate's rights are tried again.
    pub interval: Duration,
    /// The programs that stand in for images.
    pub functions: Vec<(String, PathBuf)>,
    /// How long a variant stays once its set no longer asks for it.
    pub removal_delay: Duration,
}

/// The packages module. It outlives the operator's terms as leader.
pub struct Packages {
    settings: Arc<Settings>,
    scratch: Arc<Scratch>,
}

/// What the controllers of one term share.
struct Engine {
    operator: Operator,
    settings: Arc<Settings>,
    reader: AuthorizedReader,
    repositories: Arc<Repositories>,
    kinds: Kinds,
}

impl Packages {
    /// The module. This fails if there is no temporary folder for its clones.
    pub fn new(settings: Settings) -> std::io::Result<Self> {
        Ok(Self {
            settings: Arc::new(settings),
            scratch: Arc::new(Scratch::new(&std::env::temp_dir())?),
        })
    }

    /// Runs the module until the tasks are dropped.
    pub fn start(&self, operator: &Operator) -> Vec<Task> {
        let (repositories, polling) = Repositories::start(operator, &self.settings, &self.scratch);
        let engine = Arc::new(Engine {
            operator: operator.clone(),
            settings: self.settings.clone(),
            reader: AuthorizedReader::start(operator),
            repositories,
            kinds: Kinds::new(operator),
        });
        let (variants, mut tasks) = variants::start(&engine);
        tasks.extend([polling, sets::start(&engine, variants)]);
        tasks
    }
}

/// A Git server knows nothing of the lease, so it is checked here before each push.
fn require_lease(operator: &Operator) -> Result<(), Problem> {
    if operator.fence.as_ref().is_some_and(Fence::is_shut) {
        return Err(Problem::new(Reason::ApiError, Fault::NotLeader));
    }
    Ok(())
}
