//! From a blueprint to one Git package for each cluster, with that cluster's description injected.
//!
//! ```text
//! sets --> variants --> a batch for each downstream Repository --> edit --> one atomic push
//!              ^                   |
//!              \-- repositories <--/        catalog reads, and edit writes, Porch's layout
//! ```
//!
//! Git is the only record. A batch derives everything from the refs and the Kptfiles that it finds,
//! so a crash, a lost reply and a person's push are all the ordinary case.

mod catalog;
pub mod commands;
mod conditions;
mod context;
mod declaration;
mod edit;
mod fence;
pub mod flags;
mod git;
pub mod inspect;
mod kinds;
mod layout;
mod programs;
mod publishing;
mod references;
mod refusals;
mod repositories;
mod review;
mod sets;
mod settings;
mod upstream;
mod variants;

use std::sync::Arc;

pub use declaration::MODULE;
use lanyard_authority::AuthorizedReader;
use lanyard_runtime::{Operator, Task};
pub use layout::Revision;
pub use programs::{STARLARK_COMMAND, starlark_in_child};
pub use repositories::spec::place_of;
pub use sets::{CEL_COMMAND, cel_in_child};
pub use settings::Settings;

use crate::context::ModuleContext;
use crate::git::Scratch;
use crate::kinds::Kinds;
use crate::repositories::Repositories;

/// The packages module. It outlives the operator's terms as leader.
pub struct Packages {
    settings: Arc<Settings>,
    scratch: Arc<Scratch>,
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
        let context = Arc::new(ModuleContext {
            operator: operator.clone(),
            settings: self.settings.clone(),
            reader: AuthorizedReader::start(operator),
            repositories,
            kinds: Kinds::new(operator),
            cel: Default::default(),
        });
        let (variants, mut tasks) = variants::start(&context);
        tasks.extend([polling, sets::start(&context, variants)]);
        tasks
    }
}
