//! Parameter Store's parameters.

use anyhow::{Context, Result};
use serde_json::json;

use super::Aws;
use super::wire::Service::ParameterStore;

impl Aws {
    /// Creates a `SecureString` or gives it a new version, and returns the version.
    pub async fn put_parameter(&self, name: &str, value: &str) -> Result<u64> {
        self.put_typed(name, "SecureString", value).await
    }

    /// [`put_parameter`](Self::put_parameter) for a `String`, which is not encrypted.
    pub async fn put_plain_parameter(&self, name: &str, value: &str) -> Result<u64> {
        self.put_typed(name, "String", value).await
    }

    /// [`put_parameter`](Self::put_parameter) for each name and value.
    pub async fn put_parameters(&self, parameters: &[(String, String)]) -> Result<()> {
        for (name, value) in parameters {
            self.put_parameter(name, value).await?;
        }
        Ok(())
    }

    /// Puts a label on one version, which `name:label` then reads.
    pub async fn label_parameter(&self, name: &str, version: u64, label: &str) -> Result<()> {
        let body = json!({"Name": name, "ParameterVersion": version, "Labels": [label]});
        self.request(ParameterStore, "LabelParameterVersion", body).await.map(drop)
    }

    /// Deletes a parameter. A later one of that name starts again at version 1.
    pub async fn delete_parameter(&self, name: &str) -> Result<()> {
        self.request(ParameterStore, "DeleteParameter", json!({"Name": name})).await.map(drop)
    }

    async fn put_typed(&self, name: &str, kind: &str, value: &str) -> Result<u64> {
        let body = json!({"Name": name, "Type": kind, "Value": value, "Overwrite": true});
        let written = self.request(ParameterStore, "PutParameter", body).await?;
        written["Version"].as_u64().context("the parameter has no version")
    }
}
