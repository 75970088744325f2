//! Azure Key Vault, on the sandbox's stand-in.

mod logins;
mod polling;
mod rig;
mod values;

use serde_json::json;

config_conformance!(|address| {
    let logins = [
        json!({"serviceAccount": {"name": "delegate", "clientId": "client"}}),
        json!({"clientSecret": {"clientId": "client", "secretRef": {"name": "azure"}}}),
    ];
    Vec::from(logins.map(|auth| {
        json!({"azure": {
            "vaultName": "shop",
            "tenantId": "tenant",
            "endpoint": address,
            "authorityEndpoint": address,
            "auth": auth,
        }})
    }))
});

mod as_a_delegate {
    cloud_conformance!(super::rig::Rig<super::rig::Delegate>);
}

mod with_a_client_secret {
    cloud_conformance!(super::rig::Rig<super::rig::ClientSecret>);
}
