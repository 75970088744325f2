//! Counting the calls to stores that bill for them.

use std::sync::Arc;

/// Why a call is made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    /// To log in.
    Login,
    /// For one page of a list of secrets.
    List,
    /// For the versions of some secrets, by their names.
    Batch,
    /// For a value that is new, may have changed, or has been asked for.
    Read,
    /// For a value that lists or batches have called unchanged for an hour.
    HourlyRead,
}

impl Operation {
    /// Its name in a metric.
    pub fn label(self) -> &'static str {
        match self {
            Self::Login => "login",
            Self::List => "list",
            Self::Batch => "batch",
            Self::Read => "read",
            Self::HourlyRead => "hourly_read",
        }
    }
}

/// Is told of each call. The default counts nothing.
#[derive(Clone, Default)]
pub struct CallCounter(Option<Arc<Count>>);

type Count = dyn Fn(&'static str, Operation) + Send + Sync;

impl CallCounter {
    /// `count` gets the provider's name in a metric, and the operation.
    pub fn new(count: impl Fn(&'static str, Operation) + Send + Sync + 'static) -> Self {
        Self(Some(Arc::new(count)))
    }

    pub(crate) fn count(&self, provider: &'static str, operation: Operation) {
        if let Some(count) = &self.0 {
            count(provider, operation);
        }
    }
}
