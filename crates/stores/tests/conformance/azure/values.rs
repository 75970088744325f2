//! Names, versions and certificates.

use lanyard_runtime::Reason;
use lanyard_sandbox::azure::{Chain, Format, Operation};
use lanyard_stores::{ErrorScope, ItemRef, Version};
use serde_json::json;

use super::rig::source;
use crate::cloud_suite::value_of;
use crate::suite::{Opened, assert_fields, class};

#[tokio::test]
async fn names_and_the_prefix_ignore_case() {
    let source = source(json!({"namePrefix": "Team-"}));
    for name in ["TEAM-web-Db", "team-WEB-key", "Teams-web-other"] {
        source.0.azure.put(name, name).unwrap();
    }
    let mut opened = Opened::new(&source);
    assert_eq!(value_of(&opened.read(&ItemRef::latest("WEB/db")).await.unwrap()), b"TEAM-web-Db");
    assert_eq!(opened.list("Web").await.unwrap().members, ["Db", "key"]);
}

#[tokio::test]
async fn only_a_versions_id_reads_an_earlier_version() {
    let source = source(json!({}));
    let (mut opened, azure) = (Opened::new(&source), &source.0.azure);
    let [first, second] = ["1", "2"].map(|value| azure.put("team-db", value).unwrap());
    azure.disable("team-db").unwrap();
    let at = |id: &str| ItemRef::at("db", Version(id.to_owned()));

    let item = opened.read(&at(&first.to_uppercase())).await.unwrap();
    assert_eq!(value_of(&item), b"1");
    assert_eq!(item.metadata.version, Some(Version(first)));
    for (item, reason) in [
        (ItemRef::latest("db"), Reason::ItemDisabled),
        (at(&second), Reason::ItemDisabled),
        (at(&"0".repeat(32)), Reason::ItemNotFound),
        (at("versions"), Reason::InvalidSpec),
        (at("latest"), Reason::InvalidSpec),
    ] {
        assert_eq!(
            class(opened.read(&item).await),
            Some((reason, ErrorScope::Request)),
            "{item:?}"
        );
    }
    assert_eq!(azure.count(Operation::Read), 4);
}

#[tokio::test]
async fn a_certificate_in_either_format_gives_its_key_and_its_chain_in_order() {
    let source = source(json!({}));
    let (mut opened, azure) = (Opened::new(&source), &source.0.azure);
    for format in [Format::Pem, Format::Pkcs12] {
        let Chain { key, leaf, intermediate, root } = Chain::new("web.example").unwrap();
        let uploaded = [root.as_str(), leaf.as_str(), intermediate.as_str()];
        let (chain, ordered) = (uploaded.concat(), format!("{leaf}{intermediate}{root}"));
        let version =
            azure.put_certificate("team-web", Some(key.as_str()), &uploaded, format).unwrap();
        let latest = opened.read(&ItemRef::latest("web")).await.unwrap();
        let whole = format!("{key}{chain}");
        let expected =
            [("value", whole.as_str()), ("tls.crt", ordered.as_str()), ("tls.key", key.as_str())];
        assert_fields(&latest, &expected);
        assert_eq!(latest.metadata.warning, None);

        azure.put_certificate("team-web", None, &uploaded, format).unwrap();
        let keyless = opened.read(&ItemRef::latest("web")).await.unwrap();
        assert_fields(&keyless, &[("value", chain.as_str()), ("tls.crt", ordered.as_str())]);
        assert!(keyless.metadata.warning.unwrap().contains("not exportable"));
        assert_eq!(opened.read(&ItemRef::at("web", Version(version))).await, Ok(latest));
    }
    // Only PKCS#12 takes a second call, and the metric has it.
    assert_eq!(azure.count(Operation::Read), 3 + 6);
    assert_eq!(opened.calls.lock().len(), azure.calls().len());
}

#[tokio::test]
async fn an_earlier_api_that_cannot_convert_gives_no_archive_in_place_of_pem() {
    let source = source(json!({"apiVersion": "7.4"}));
    let (mut opened, azure) = (Opened::new(&source), &source.0.azure);
    let Chain { key, leaf, .. } = Chain::new("web.example").unwrap();
    for (name, format) in [("team-pem", Format::Pem), ("team-pfx", Format::Pkcs12)] {
        azure.put_certificate(name, Some(key.as_str()), &[leaf.as_str()], format).unwrap();
    }
    opened.read(&ItemRef::latest("pem")).await.unwrap();
    let problem = opened.read(&ItemRef::latest("pfx")).await.unwrap_err().problem;
    assert_eq!(problem.reason, Reason::InvalidData);
    assert!(problem.suggested_fix().unwrap().contains("apiVersion 2025-07-01"), "{problem}");
}
