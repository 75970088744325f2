//! Azure Key Vault, on the sandbox's stand-in.

use anyhow::{Result, bail};
use lanyard_sandbox::Azure;
use lanyard_sandbox::azure::{self, Role};
use lanyard_sandbox::tokens::Trust;
use serde_json::{Value, json};

use super::cloud::{Access, Cloud, Fault};
use super::steps;

#[tokio::test]
async fn key_vault_serves_each_tenant_as_its_own_delegate() -> Result<()> {
    steps::run::<KeyVault>().await
}

struct KeyVault(Azure);

impl Cloud for KeyVault {
    const INSTANCE: &'static str = "azure-vault";
    const FIELD: &'static str = "azure";
    const PROVIDER: &'static str = "azure_key_vault";
    const PREFIX: &'static str = "team-";
    const FAULTS: &'static [(Fault, &'static str)] = &[
        (Fault::Denied, "Key Vault Secrets User"),
        (Fault::Disabled, "SecretDisabled"),
        (Fault::Deleted, "recover the deleted secret"),
    ];
    const THROTTLES_ONE_SECRET: bool = true;
    const LIST_CAN_LAG: bool = true;

    async fn start() -> Result<Self> {
        Azure::start().map(Self)
    }

    fn audience(&self) -> String {
        Azure::AUDIENCE.to_owned()
    }

    async fn identity(&self, _: &str, access: Access) -> Result<String> {
        Ok(self.0.identity(if access == Access::Read { Role::SecretsUser } else { Role::Nothing }))
    }

    fn trust(&self, identity: &str, trust: Trust) {
        self.0.trust(identity, trust);
    }

    fn settings(&self, identity: &str) -> Value {
        json!({
            "vaultName": "shop",
            "tenantId": Azure::TENANT,
            "namePrefix": Self::PREFIX,
            "endpoint": self.0.address(),
            "authorityEndpoint": self.0.authority(),
            "caBundle": self.0.ca_pem(),
            "auth": {"serviceAccount": {"clientId": identity}},
        })
    }

    async fn put(&self, name: &str, value: &str) -> Result<String> {
        self.0.put(name, value)
    }

    async fn spoil(&self, name: &str, fault: Fault) -> Result<()> {
        match fault {
            Fault::Denied => self.0.fail_item(name, azure::Fault::Denied),
            Fault::Throttled => self.0.fail_item(name, azure::Fault::Throttled { seconds: 120 }),
            Fault::Disabled => self.0.disable(name)?,
            Fault::Deleted => self.0.delete(name)?,
            Fault::KeyDisabled => bail!("a secret in Key Vault has no key of its own"),
        }
        Ok(())
    }

    async fn mend(&self, name: &str, fault: Fault) -> Result<()> {
        self.0.heal_item(name);
        if fault == Fault::Deleted { self.0.recover(name) } else { Ok(()) }
    }

    async fn freeze_list(&self) -> Result<()> {
        self.0.freeze_list();
        Ok(())
    }
}
