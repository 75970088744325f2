//! Google Secret Manager, on the sandbox's stand-in.

use anyhow::Result;
use lanyard_sandbox::google::{self, Google, Role, State};
use lanyard_sandbox::tokens::Trust;
use serde_json::{Value, json};

use super::cloud::{Access, Cloud, Fault};
use super::steps;

#[tokio::test]
async fn secret_manager_serves_each_tenant_as_its_own_delegate() -> Result<()> {
    steps::run::<SecretManager>().await
}

struct SecretManager(Google);

impl Cloud for SecretManager {
    const INSTANCE: &'static str = "gcp-secrets";
    const FIELD: &'static str = "gcp";
    const PROVIDER: &'static str = "gcp_secret_manager";
    const PREFIX: &'static str = "team-";
    const FAULTS: &'static [(Fault, &'static str)] = &[
        (Fault::Denied, "secretmanager.versions.access"),
        (Fault::Disabled, "is disabled"),
        (Fault::Deleted, "is deleted"),
    ];
    const THROTTLES_ONE_SECRET: bool = true;

    async fn start() -> Result<Self> {
        Google::start().map(Self)
    }

    fn audience(&self) -> String {
        Google::PROVIDER.to_owned()
    }

    /// Each team has a workload identity provider of its own, and all allow the same audience.
    async fn identity(&self, namespace: &str, access: Access) -> Result<String> {
        if access == Access::Read {
            let delegate = Google::principal(namespace, "lanyard-delegate");
            self.0.grant(&delegate, Role::Accessor, Self::PREFIX);
            self.0.grant(&delegate, Role::Viewer, "");
        }
        Ok(format!("{}-{namespace}", Google::PROVIDER))
    }

    fn trust(&self, identity: &str, trust: Trust) {
        self.0.trust(identity, trust);
    }

    fn settings(&self, identity: &str) -> Value {
        json!({
            "project": Google::PROJECT,
            "namePrefix": Self::PREFIX,
            "endpoint": self.0.address(),
            "stsEndpoint": self.0.address(),
            "caBundle": self.0.ca_pem(),
            "auth": {"serviceAccount": {"stsAudience": identity, "audience": self.audience()}},
        })
    }

    async fn put(&self, name: &str, value: &str) -> Result<String> {
        Ok(self.0.secrets().put(name, value).to_string())
    }

    async fn spoil(&self, name: &str, fault: Fault) -> Result<()> {
        let secrets = self.0.secrets();
        match fault {
            Fault::Denied => self.0.fail_item(name, google::Fault::Denied),
            Fault::KeyDisabled => self.0.fail_item(name, google::Fault::KeyDisabled),
            Fault::Throttled => self.0.fail_item(name, google::Fault::Throttled),
            Fault::Disabled => secrets.set_state(name, secrets.newest(name), State::Disabled)?,
            Fault::Deleted => secrets.delete(name),
        }
        Ok(())
    }

    async fn mend(&self, name: &str, _: Fault) -> Result<()> {
        self.0.heal_item(name);
        Ok(())
    }
}
