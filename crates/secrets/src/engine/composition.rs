//! A Secret as it was composed, with what it was made from.

use std::sync::Arc;

use lanyard_api::lanyard::SourceStatus;

use super::problem::ComposeError;
use super::sources::Item;
use super::writer::{DataPolicy, DesiredSecret};

pub type Composed = Result<Arc<Composition>, ComposeError>;

pub struct Composition {
    pub desired: Arc<DesiredSecret>,
    pub outcome: DataOutcome,
    pub sources: Vec<SourceStatus>,
    /// The Secret shares their values, so their namespace pays for them as long as this is kept.
    pub _items: Vec<Arc<Item>>,
}

/// How the Secret's data was put together.
#[derive(Clone)]
pub struct DataOutcome {
    /// [`DataPolicy::KeepExisting`] if an item is frozen in its store.
    pub policy: DataPolicy,
    pub warnings: Vec<String>,
    /// An item is empty, and counts as accepted only if no Secret loses a key by it.
    pub is_in_doubt: bool,
    /// Why only the issued credentials are current, while the other entries have their last good data.
    pub failure: Option<ComposeError>,
}

impl Composition {
    pub fn has_data_of(&self, other: &Self) -> bool {
        self.desired.fingerprint.data == other.desired.fingerprint.data
    }
}

/// `sources` as `PATH@VERSION`, for a log line or an event.
pub fn versions_in_words<'a>(sources: impl IntoIterator<Item = &'a SourceStatus>) -> String {
    const WIDTH: usize = 900;
    let named = sources.into_iter().map(|source| match &source.version {
        Some(version) => format!("{}@{version}", source.path),
        None => source.path.clone(),
    });
    lanyard_runtime::text::clip(&Vec::from_iter(named).join(", "), WIDTH)
}
