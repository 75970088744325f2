//! The fake store, on which the engine's tests rely.

use lanyard_runtime::{Problem, Reason};
use lanyard_stores::fake::{Call, FakeStore, Loss, TOKEN};
use lanyard_stores::{StoreConfig, StoreError};

use crate::suite::Backend;

store_conformance!(FakeStore);

impl Backend for FakeStore {
    async fn start() -> Self {
        Self::default()
    }

    fn config(&self) -> &dyn StoreConfig {
        self
    }

    fn credential(&self) -> String {
        TOKEN.to_owned()
    }

    fn path(&self, name: &str) -> String {
        name.to_owned()
    }

    async fn put(&self, name: &str, fields: &[(&str, &str)]) {
        FakeStore::put(self, name, fields);
    }

    async fn remove(&self, name: &str) {
        FakeStore::remove(self, name);
    }

    async fn lose(&self, _: &str, version: u64, loss: Loss) {
        FakeStore::lose(self, version.into(), loss);
    }

    async fn break_down(&self) {
        let problem = Problem::new(Reason::SourceUnavailable, "the store is down");
        self.fail(Call::BeginPoll, StoreError::outage(problem));
    }

    async fn recover(&self) {
        self.heal();
    }
}
