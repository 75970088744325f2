//! The stand-in for Google, as Google's own SDK and discovery documents see it.

use anyhow::Result;
use lanyard_sandbox::Folder;
use lanyard_sandbox::google::{Fault, Google, Operation, Role, State};
use lanyard_sandbox::python::run_with_sdks;
use lanyard_sandbox::tokens::TestIssuer;

#[tokio::test]
async fn googles_sdk_reads_the_stand_in_and_its_replies_fit_the_schemas() -> Result<()> {
    let (google, hub, folder) = (Google::start()?, TestIssuer::new()?, Folder::new("google")?);
    let (delegate, reader) =
        (google.federate(hub.issuer(), "a", "d"), Google::service_account("reader"));
    google.grant(&delegate, Role::Accessor, "a-");
    google.grant(&delegate, Role::TokenCreator, &reader);
    google.grant(&reader, Role::Accessor, "");
    google.grant(&reader, Role::Viewer, "");

    let secrets = google.secrets();
    secrets.set_alias("a-db", "stable", secrets.put("a-db", "123456789"))?;
    secrets.put("a-db", b"\xff\x00");
    secrets.put("a-empty", "");
    secrets.set_state("a-off", secrets.put("a-off", "x"), State::Disabled)?;
    secrets.put("b-db", "b");
    secrets.set_page_size(2);
    google.regional_secrets().put("a-db", "regional");
    google.fail_item("a-busy", Fault::Throttled);

    folder.write("trusted", hub.token("a", "d", Google::PROVIDER)?)?;
    folder.write("other-subject", hub.token("b", "d", Google::PROVIDER)?)?;
    folder.write("other-audience", hub.token("a", "d", "vault")?)?;
    folder.write("other-key", TestIssuer::new()?.sign(&hub.claims("a", "d", Google::PROVIDER))?)?;
    folder.write("deleted.json", google.create_key(&reader)?)?;
    google.delete_keys(&reader);
    folder.write("key.json", google.create_key(&reader)?)?;
    folder.write("ca.pem", google.ca_pem())?;

    let variables = [
        ("REQUESTS_CA_BUNDLE", "ca.pem"),
        ("ADDRESS", google.address()),
        ("REGIONAL_ADDRESS", google.regional_address()),
        ("PROVIDER", Google::PROVIDER),
        ("PROJECT", Google::PROJECT),
        ("LOCATION", Google::LOCATION),
        ("READER", reader.as_str()),
    ];
    run_with_sdks(&folder, include_str!("google.py"), &variables).await?;

    assert_eq!(google.count(Operation::ListSecrets), 2);
    let calls = google.calls().into_iter().filter(|call| call.name == "b-db");
    let callers = Vec::from_iter(calls.map(|call| (call.caller.unwrap(), call.succeeded)));
    assert_eq!(callers[..2], [(delegate, false), (reader, true)]);
    Ok(())
}
