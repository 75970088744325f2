//! Secrets Manager and Parameter Store, on moto with its checks of signatures and actions.
//!
//! The services share their logins, so the whole suite runs with one login for each.

mod logins;
mod parameters;
mod rig;
mod secrets;

use serde_json::json;

config_conformance!(|address| {
    let delegate =
        json!({"name": "lanyard-delegate", "roleArn": "arn:aws:iam::123456789012:role/team"});
    vec![
        json!({"aws": {
            "region": "eu-west-1",
            "endpoint": address,
            "stsEndpoint": address,
            "auth": {"serviceAccount": delegate},
        }}),
        json!({"aws": {
            "region": "eu-west-1",
            "service": "ParameterStore",
            "endpoint": address,
            "auth": {"accessKeySecretRef": {"name": "aws"}},
        }}),
    ]
});

mod secrets_manager_as_a_delegate {
    cloud_conformance!(super::rig::Secrets);
}

mod parameter_store_with_an_access_key {
    cloud_conformance!(super::rig::Parameters);
}
