//! Vault's database engine, mounted at `database` on first use.

use std::time::Duration;

use anyhow::Result;
use serde_json::json;

use super::Vault;
use crate::Postgres;

const CREATE_USER: &str =
    r#"CREATE ROLE "{{name}}" LOGIN PASSWORD '{{password}}' VALID UNTIL '{{expiration}}'"#;

impl Vault {
    /// Creates a role for which each read of `database/creds/<role>` makes a user in `postgres`.
    ///
    /// A lease lasts `ttl`, and can be renewed until it is `max_ttl` old.
    pub async fn database_role(
        &self,
        postgres: &Postgres,
        role: &str,
        ttl: Duration,
        max_ttl: Duration,
    ) -> Result<()> {
        self.connect(postgres, role).await?;
        let body = json!({
            "db_name": role,
            "creation_statements": [CREATE_USER],
            "default_ttl": ttl.as_secs(),
            "max_ttl": max_ttl.as_secs(),
        });
        self.api.post(&format!("database/roles/{role}"), body).await
    }

    /// Creates the user `role` in `postgres`, whose password is at `database/static-creds/<role>`.
    ///
    /// Vault changes the password every `period`, which is at least five seconds.
    pub async fn static_database_role(
        &self,
        postgres: &Postgres,
        role: &str,
        period: Duration,
    ) -> Result<()> {
        postgres.sql(&format!(r#"CREATE ROLE "{role}" LOGIN"#)).await?;
        self.connect(postgres, role).await?;
        let body = json!({"db_name": role, "username": role, "rotation_period": period.as_secs()});
        self.api.post(&format!("database/static-roles/{role}"), body).await
    }

    /// Changes the password of a static role now.
    pub async fn rotate_static_role(&self, role: &str) -> Result<()> {
        self.api.post(&format!("database/rotate-role/{role}"), json!({})).await
    }

    /// Gives `role` a connection of its own, so that adding a role disturbs no other.
    async fn connect(&self, postgres: &Postgres, role: &str) -> Result<()> {
        self.enable("sys/mounts/database", "database").await?;
        let server =
            format!("127.0.0.1:{}/{}?sslmode=disable", postgres.port(), Postgres::DATABASE);
        let url = ["postgresql://{{username}}:{{password}}@", &server].concat();
        let body = json!({
            "plugin_name": "postgresql-database-plugin",
            "connection_url": url,
            "username": Postgres::ADMIN,
            "password": postgres.admin_password(),
            "allowed_roles": [role],
        });
        self.api.post(&format!("database/config/{role}"), body).await
    }
}
