//! Secrets Manager and Parameter Store, on moto.

use anyhow::{Result, bail};
use lanyard_sandbox::tokens::Trust;
use lanyard_sandbox::{Aws, aws};
use serde_json::{Value, json};

use super::cloud::{Access, Cloud, Fault};
use super::steps;

#[tokio::test]
async fn secrets_manager_serves_each_tenant_as_its_own_delegate() -> Result<()> {
    steps::run::<SecretsManager>().await
}

#[tokio::test]
async fn parameter_store_serves_each_tenant_as_its_own_delegate() -> Result<()> {
    steps::run::<ParameterStore>().await
}

struct SecretsManager(Aws);

impl Cloud for SecretsManager {
    const INSTANCE: &'static str = "aws-secrets";
    const FIELD: &'static str = "aws";
    const PROVIDER: &'static str = "aws_secrets_manager";
    const PREFIX: &'static str = "team/";
    const FAULTS: &'static [(Fault, &'static str)] = &[
        (Fault::Denied, "secretsmanager:GetSecretValue"),
        (Fault::KeyDisabled, "DecryptionFailure"),
        (Fault::Deleted, "scheduled for deletion"),
    ];
    const THROTTLES_ONE_SECRET: bool = true;
    const LIST_CAN_LAG: bool = true;

    async fn start() -> Result<Self> {
        Aws::start().await.map(Self)
    }

    fn audience(&self) -> String {
        Aws::AUDIENCE.to_owned()
    }

    async fn identity(&self, namespace: &str, access: Access) -> Result<String> {
        let reading = ["secretsmanager:GetSecretValue", "secretsmanager:ListSecrets"];
        role(&self.0, namespace, access, &reading).await
    }

    fn trust(&self, identity: &str, trust: Trust) {
        self.0.trust(identity, trust);
    }

    fn settings(&self, identity: &str) -> Value {
        settings(&self.0, "SecretsManager", identity)
    }

    async fn put(&self, name: &str, value: &str) -> Result<String> {
        self.0.put_secret(name, value).await
    }

    async fn spoil(&self, name: &str, fault: Fault) -> Result<()> {
        match fault {
            Fault::Deleted => self.0.delete_secret(name).await,
            _ => inject(&self.0, name, fault),
        }
    }

    async fn mend(&self, name: &str, fault: Fault) -> Result<()> {
        self.0.heal_item(name);
        if fault == Fault::Deleted { self.0.restore_secret(name).await } else { Ok(()) }
    }

    async fn freeze_list(&self) -> Result<()> {
        self.0.freeze_list().await
    }
}

struct ParameterStore(Aws);

impl Cloud for ParameterStore {
    const INSTANCE: &'static str = "aws-parameters";
    const FIELD: &'static str = "aws";
    const PROVIDER: &'static str = "aws_parameter_store";
    const PREFIX: &'static str = "/team/";
    const FAULTS: &'static [(Fault, &'static str)] = &[
        (Fault::Denied, "ssm:GetParameters"),
        (Fault::KeyDisabled, "InvalidKeyId"),
        (Fault::Deleted, "deleted"),
    ];
    const THROTTLES_ONE_SECRET: bool = true;

    async fn start() -> Result<Self> {
        Aws::start().await.map(Self)
    }

    fn audience(&self) -> String {
        Aws::AUDIENCE.to_owned()
    }

    async fn identity(&self, namespace: &str, access: Access) -> Result<String> {
        role(&self.0, namespace, access, &["ssm:GetParameters", "ssm:GetParametersByPath"]).await
    }

    fn trust(&self, identity: &str, trust: Trust) {
        self.0.trust(identity, trust);
    }

    fn settings(&self, identity: &str) -> Value {
        settings(&self.0, "ParameterStore", identity)
    }

    async fn put(&self, name: &str, value: &str) -> Result<String> {
        Ok(self.0.put_parameter(name, value).await?.to_string())
    }

    async fn spoil(&self, name: &str, fault: Fault) -> Result<()> {
        match fault {
            Fault::Deleted => self.0.delete_parameter(name).await,
            _ => inject(&self.0, name, fault),
        }
    }

    async fn mend(&self, name: &str, _: Fault) -> Result<()> {
        self.0.heal_item(name);
        Ok(())
    }
}

async fn role(server: &Aws, name: &str, access: Access, reading: &[&str]) -> Result<String> {
    server.role(name, if access == Access::Read { reading } else { &[] }).await
}

fn settings(server: &Aws, service: &str, role: &str) -> Value {
    json!({
        "region": Aws::REGION,
        "service": service,
        "pathPrefix": "team",
        "endpoint": server.address(),
        "stsEndpoint": server.address(),
        "auth": {"serviceAccount": {"roleArn": role}},
    })
}

fn inject(server: &Aws, name: &str, fault: Fault) -> Result<()> {
    let injected = match fault {
        Fault::Denied => aws::Fault::Denied,
        Fault::KeyDisabled => aws::Fault::DecryptionFailure,
        Fault::Throttled => aws::Fault::Throttled,
        Fault::Disabled | Fault::Deleted => {
            bail!("{fault:?} is not an error that AWS can be made to give")
        }
    };
    server.fail_item(name, injected);
    Ok(())
}
