//! The stand-in for Azure, as Azure's own SDK sees it.

use anyhow::Result;
use jiff::Timestamp;
use lanyard_sandbox::azure::{Chain, Fault, Format, Operation, Role, Secret};
use lanyard_sandbox::python::run_with_sdks;
use lanyard_sandbox::tokens::{TestIssuer, Trust};
use lanyard_sandbox::{Azure, Folder};
use serde_json::json;

const SCRIPT: &str = include_str!("azure.py");

#[tokio::test]
async fn the_sdk_reads_the_stand_in_and_its_models_fit_the_replies() -> Result<()> {
    let (azure, issuer) = (Azure::start()?, TestIssuer::new()?);
    let [client_id, reader_id] = [Role::SecretsUser, Role::Reader].map(|role| azure.identity(role));
    for identity in [&client_id, &reader_id] {
        azure.trust(identity, Trust::new(issuer.issuer(), "shop", "app", Azure::AUDIENCE));
    }
    let first_version = azure.put("Db", "old")?;
    azure.put("db", "new")?;
    let chain = fill(&azure)?;
    let given = json!({
        "address": azure.address(),
        "authority": azure.authority(),
        "tenant": Azure::TENANT,
        "client_id": client_id,
        "reader_id": reader_id,
        "client_secret": azure.client_secret(&client_id),
        "token": issuer.token("shop", "app", Azure::AUDIENCE)?,
        "foreign_token": issuer.token("other", "app", Azure::AUDIENCE)?,
        "first_version": first_version,
        "chain": chain,
    });
    let (folder, given) = (Folder::new("azure")?, given.to_string());
    let ca_file = folder.write("ca.pem", azure.ca_pem())?.display().to_string();
    let variables = [("GIVEN", given.as_str()), ("REQUESTS_CA_BUNDLE", ca_file.as_str())];

    let printed = run_with_sdks(&folder, SCRIPT, &variables).await?;
    assert!(printed.contains("the stand-in agrees with the SDK"), "{printed}");
    assert_eq!(azure.count(Operation::List), 3);

    // The check must fail when the stand-in answers otherwise.
    azure.put("db", "unexpected")?;
    let error = run_with_sdks(&folder, SCRIPT, &variables).await.unwrap_err();
    assert!(
        format!("{error:#}").contains("AssertionError: the latest version is wrong"),
        "{error:#}"
    );
    Ok(())
}

/// Adds the other 34 secrets that the script lists, and returns the chain as it was uploaded.
fn fill(azure: &Azure) -> Result<String> {
    let plain = (0..30).map(|index| (format!("item-{index}"), index.to_string()));
    azure.put_secrets(&Vec::from_iter(plain))?;
    azure.put("disabled", "1")?;
    azure.disable("disabled")?;
    azure.put("deleted", "1")?;
    azure.delete("deleted")?;
    assert!(azure.put("Deleted", "2").is_err());
    let expired = Secret {
        content_type: Some("text/plain".to_owned()),
        tags: [("owner".to_owned(), "shop".to_owned())].into(),
        not_before: Some(Timestamp::from_second(86_400)?),
        expires: Some(Timestamp::from_second(1_000_000_000)?),
        ..Secret::from("1")
    };
    azure.put("expired", expired)?;

    let Chain { key, leaf, intermediate, root } = Chain::new("web.example")?;
    let uploaded = [root.as_str(), leaf.as_str(), intermediate.as_str()];
    azure.put_certificate("web", Some(key.as_str()), &uploaded, Format::Pkcs12)?;
    azure.put_certificate("not-exportable", None, &uploaded, Format::Pem)?;

    azure.fail_item("walled", Fault::Firewall);
    azure.fail_item("busy", Fault::Throttled { seconds: 1 });
    azure.add_empty_pages();
    Ok(uploaded.concat())
}
