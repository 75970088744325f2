//! Google Secret Manager, on the sandbox's stand-in.

mod logins;
mod reads;
mod rig;

use lanyard_sandbox::Google;
use serde_json::json;

config_conformance!(|address| {
    let delegate = json!({"name": "lanyard-delegate", "stsAudience": Google::PROVIDER});
    vec![
        json!({"gcp": {"project": "shop", "endpoint": address, "auth": {"keySecretRef": {"name": "gcp"}}}}),
        json!({"gcp": {
            "project": "shop",
            "endpoint": address,
            "stsEndpoint": address,
            "iamCredentialsEndpoint": address,
            "auth": {"serviceAccount": delegate, "impersonate": Google::service_account("reader")},
        }}),
    ]
});

mod as_a_delegate {
    cloud_conformance!(super::rig::Rig<super::rig::Federation>);
}

mod with_a_key {
    cloud_conformance!(super::rig::Rig<super::rig::StoredKey>);
}
