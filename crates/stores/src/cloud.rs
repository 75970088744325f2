//! What the stores of all clouds share. A provider implements [`CloudApi`], which is single calls
//! with no state, and [`CloudStore`] makes a store of that.
//!
//! ```text
//! store -- survey: asks in few calls which secrets have changed -- login -- CloudApi
//!   |        `-- ledger: what each direct read has shown
//!   `-- names: from a path to a secret's name, below the prefix
//! ```

mod api;
mod claims;
mod ledger;
mod listing;
mod login;
mod names;
mod replies;
mod setup;
mod store;
mod survey;
#[cfg(test)]
mod tests;

pub use self::api::{
    Batching, CallError, CloudApi, Found, Granted, Listed, Page, Quota, Stamp, Target,
};
pub use self::claims::Claims;
pub use self::names::{NameRules, NamedSecrets, Names};
pub use self::replies::{decode, error_code, unexpected};
pub use self::setup::{Setup, check_word, endpoint, invalid, refuse_unused};
pub use self::store::CloudStore;
