//! PostgreSQL, and the credentials that Vault issues.

use std::time::Duration;

use anyhow::Result;
use lanyard_sandbox::{Method, Postgres, Vault};
use serde_json::{Value, json};

const HOUR: Duration = Duration::from_secs(3600);

async fn works(postgres: &Postgres, issued: &Value) -> Result<bool> {
    let text = |name: &str| issued["data"][name].as_str().unwrap();
    postgres.can_log_in(text("username"), text("password")).await
}

#[tokio::test]
async fn vault_issues_users_passwords_and_certificates() -> Result<()> {
    let postgres = tokio::spawn(Postgres::start());
    let vault = Vault::start().await?;
    let postgres = postgres.await??;

    vault.database_role(&postgres, "app", HOUR, HOUR).await?;
    let issued = vault.request(Method::GET, "database/creds/app", None).await?;
    assert!(works(&postgres, &issued).await?);
    assert_eq!(postgres.users().await?, [issued["data"]["username"].as_str().unwrap()]);
    let revoke = json!({"lease_id": issued["lease_id"], "sync": true});
    vault.request(Method::PUT, "sys/leases/revoke", Some(revoke)).await?;
    assert!(!works(&postgres, &issued).await?);
    assert!(postgres.users().await?.is_empty());

    vault.static_database_role(&postgres, "fixed", HOUR).await?;
    let old = vault.request(Method::GET, "database/static-creds/fixed", None).await?;
    vault.rotate_static_role("fixed").await?;
    let new = vault.request(Method::GET, "database/static-creds/fixed", None).await?;
    assert!(works(&postgres, &new).await? && !works(&postgres, &old).await?);

    let authority = vault.pki_role("web", HOUR).await?;
    let name = json!({"common_name": "web.example"});
    let issued = vault.request(Method::POST, "pki/issue/web", Some(name)).await?;
    assert_eq!(issued["data"]["issuing_ca"].as_str().unwrap().trim(), authority.trim());
    Ok(())
}
