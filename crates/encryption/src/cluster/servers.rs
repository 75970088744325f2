//! Sending requests to whichever API servers answered.

use anyhow::{Context, Result};
use lanyard_runtime::{ApiError, Kube};

use super::member::{Member, running};

/// The API servers that answered. There is at least one.
pub struct Servers<'a> {
    first: &'a Kube,
    others: Vec<&'a Kube>,
}

impl<'a> Servers<'a> {
    pub fn of(members: &[Member<'a>]) -> Result<Self> {
        let mut clients = running(members).map(|(_, kube)| kube);
        let first = clients.next().context("no API server answers")?;
        Ok(Self { first, others: clients.collect() })
    }

    pub fn iter(&self) -> impl Iterator<Item = &'a Kube> + Clone {
        std::iter::once(self.first).chain(self.others.iter().copied())
    }

    /// The first answer to `call`. A server whose file is out of date cannot read everything.
    pub async fn any<T>(
        &self,
        call: impl AsyncFn(&Kube) -> Result<T, ApiError>,
    ) -> Result<T, ApiError> {
        let mut outcome = call(self.first).await;
        for kube in &self.others {
            if outcome.is_err() {
                outcome = call(kube).await;
            }
        }
        outcome
    }
}
