//! Stands in for the 1Password operator: its OnePasswordItem, and its annotations on Deployments.

mod adoption;
mod annotations;
mod default_token;
mod deployments;
mod item_secret;
mod items;
mod metadata;
mod tokens;

use std::sync::Arc;

use lanyard_runtime::{Problem, Task};

pub use self::adoption::SOURCE_ANNOTATIONS;
pub use self::annotations::declared_secret;
use self::default_token::DefaultStore;
pub use self::item_secret::data_notes;
use self::items::OnePasswordItems;
use self::tokens::Tokens;
pub use self::tokens::{DefaultTokenScope, item_source, onepassword_source};
use crate::engine::sources::PollerFactory;
use crate::engine::{Engine, KindController};
use crate::settings::OnePasswordSettings;

/// What the 1Password kinds keep from one term as leader to the next.
pub struct OnePassword {
    default_store: Option<Arc<DefaultStore>>,
    copy_annotations: bool,
}

impl OnePassword {
    pub fn new(
        settings: OnePasswordSettings,
        pollers: &Arc<PollerFactory>,
    ) -> Result<Self, Problem> {
        let store = settings.default_token.map(|token| DefaultStore::new(token, pollers.clone()));
        let default_store = store.transpose()?.map(Arc::new);
        Ok(Self { default_store, copy_annotations: settings.copy_annotations })
    }

    /// Runs the controllers until the tasks are dropped.
    pub fn start(&self, engine: &Arc<Engine>) -> Vec<Task> {
        let tokens = Arc::new(Tokens::new(engine.operator.hub.clone(), self.default_store.clone()));
        let items = OnePasswordItems {
            tokens: tokens.clone(),
            metadata: metadata::MetadataRules {
                copy_annotations: self.copy_annotations,
                operator_namespace: engine.operator.scope.namespace.clone(),
            },
        };
        let items =
            KindController::start(engine, items, "onepassworditem", Some(adoption::OLD_FINALIZER));
        [items].into_iter().chain(deployments::start(engine, tokens)).collect()
    }
}
