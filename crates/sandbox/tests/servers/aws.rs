//! moto's checks, and its front's logins and faults.

use std::fmt::Debug;

use anyhow::Result;
use lanyard_sandbox::Cluster;
use lanyard_sandbox::aws::Service::{ParameterStore, SecretsManager};
use lanyard_sandbox::aws::{AccessKey, Aws, Fault};
use lanyard_sandbox::tokens::{Issuer, Trust};
use serde_json::{Value, json};

const ACCOUNTS: &str = "
{apiVersion: v1, kind: ServiceAccount, metadata: {name: trusted}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: other}}
";

#[track_caller]
fn assert_refused(outcome: Result<impl Debug>, code: &str) {
    let error = outcome.unwrap_err().to_string();
    assert!(error.contains(code), "{error}");
}

async fn read(aws: &Aws, key: &AccessKey, name: &str) -> Result<Value> {
    aws.request_as(key, SecretsManager, "GetSecretValue", json!({"SecretId": name})).await
}

async fn list(aws: &Aws, key: &AccessKey, body: Value) -> Result<Value> {
    aws.request_as(key, SecretsManager, "ListSecrets", body).await
}

#[tokio::test]
async fn only_a_trusted_token_logs_in_and_only_a_right_signature_reads() -> Result<()> {
    let cluster = Cluster::builder("aws").without_controllers().start();
    let (cluster, aws) = tokio::try_join!(cluster, Aws::start())?;
    cluster.apply(ACCOUNTS).await?;
    aws.put_secret("db", "swordfish").await?;
    let role = aws.role("reader", &["secretsmanager:GetSecretValue"]).await?;
    aws.trust(&role, Trust::new(&Issuer::of(&cluster)?, "default", "trusted", Aws::AUDIENCE));

    let other = cluster.service_account_token("default", "other", &[Aws::AUDIENCE]).await?;
    assert_refused(aws.log_in(&role, &other).await, "<Code>AccessDenied<");
    let for_vault = cluster.service_account_token("default", "trusted", &["vault"]).await?;
    assert_refused(aws.log_in(&role, &for_vault).await, "InvalidIdentityToken");
    let token = cluster.service_account_token("default", "trusted", &[Aws::AUDIENCE]).await?;
    let key = aws.log_in(&role, &token).await?;
    assert_eq!(read(&aws, &key, "db").await?["SecretString"], "swordfish");
    assert_eq!(aws.calls().pop().unwrap().caller, Some(role));

    let wrong_secret = AccessKey { secret: "wrong".into(), ..key.clone() };
    assert_refused(read(&aws, &wrong_secret, "db").await, "InvalidSignatureException");
    let wrong_token = AccessKey { session_token: Some("wrong".into()), ..key.clone() };
    assert_refused(read(&aws, &wrong_token, "db").await, "UnrecognizedClientException");
    assert_refused(list(&aws, &key, json!({})).await, "AccessDeniedException");
    assert_refused(read(&aws, &key, "typo").await, "answered 400");
    aws.expire_sessions();
    assert_refused(read(&aws, &key, "db").await, "ExpiredTokenException");
    assert_eq!((aws.count("AssumeRoleWithWebIdentity"), aws.count("GetSecretValue")), (3, 5));
    Ok(())
}

#[tokio::test]
async fn a_fault_hits_only_the_calls_that_it_is_for() -> Result<()> {
    let aws = tokio::spawn(Aws::start()).await??;
    let key = aws.user("reader", &["secretsmanager:*", "ssm:*"]).await?;
    aws.put_secret("a", "one").await?;
    aws.put_binary_secret("b", &[0, 255]).await?;

    aws.fail_item("a", Fault::Denied);
    let arn = aws.secret_arn("a").await?;
    assert_refused(read(&aws, &key, &arn).await, "AccessDeniedException");
    let both = json!({"SecretIdList": ["a", "b"]});
    let batch = aws.request_as(&key, SecretsManager, "BatchGetSecretValue", both).await?;
    assert_eq!(batch["Errors"][0]["SecretId"], "a");
    assert_eq!(batch["SecretValues"].as_array().unwrap().len(), 1);
    assert_eq!(batch["SecretValues"][0]["SecretBinary"], "AP8=");

    aws.freeze_list().await?;
    aws.purge_secret("b").await?;
    let first = list(&aws, &key, json!({"MaxResults": 1})).await?;
    let second = list(&aws, &key, json!({"NextToken": first["NextToken"]})).await?;
    assert_eq!(second["SecretList"][0]["Name"], "b");
    assert_eq!(second["NextToken"], Value::Null);
    aws.fail_operation("ListSecrets", Fault::Throttled);
    assert_refused(list(&aws, &key, json!({})).await, "ThrottlingException");
    aws.heal();
    assert_eq!(list(&aws, &key, json!({})).await?["SecretList"].as_array().unwrap().len(), 1);
    assert_eq!(read(&aws, &key, "a").await?["SecretString"], "one");

    aws.put_parameter("/app/db", "swordfish").await?;
    aws.fail_item("/app/db", Fault::DecryptionFailure);
    for decrypt in [false, true] {
        let body = json!({"Names": ["/app/db"], "WithDecryption": decrypt});
        let outcome = aws.request_as(&key, ParameterStore, "GetParameters", body).await;
        assert_eq!(outcome.is_err(), decrypt, "{outcome:?}");
        assert_eq!(aws.calls().pop().unwrap().decrypted, decrypt);
    }
    Ok(())
}
