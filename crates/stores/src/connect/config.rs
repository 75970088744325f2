//! What `spec.onePasswordConnect` means. No I/O.

use lanyard_api::lanyard::ConnectProvider;
use lanyard_runtime::Problem;
use lanyard_runtime::permissions::{Claim, Identity};

use super::store::ConnectStore;
use crate::context::Context;
use crate::credential::{CredentialRef, claim};
use crate::store::{Store, StoreConfig, StoreDescription};

pub const CLAIMS: &[Claim] =
    &[claim("spec.onePasswordConnect.tokenSecretRef.name", Identity::Credential)];

impl StoreConfig for ConnectProvider {
    fn describe(&self) -> StoreDescription {
        StoreDescription {
            product: "Connect",
            address: lanyard_net::shown(&self.address),
            scope: self.vaults.join(", "),
        }
    }

    fn credentials(&self) -> Vec<CredentialRef> {
        vec![token(self)]
    }

    fn open(&self, context: Context) -> Result<Box<dyn Store>, Problem> {
        let client = context.client(&self.address, self.ca_bundle.as_deref())?;
        let token = context.credential(token(self))?;
        Ok(Box::new(ConnectStore::new(client, token, self.vaults.clone())))
    }
}

fn token(config: &ConnectProvider) -> CredentialRef {
    CredentialRef::secret(&config.token_secret_ref, "token")
}
