//! The rules by which the API server refuses a SecretSource that cannot work.

use schemars::Schema;

use crate::lanyard::synced_secret::schema::require;

pub fn one_store(schema: &mut Schema) {
    exactly_one(schema, &["vault", "onePasswordConnect", "aws", "gcp"], "azure");
}

pub fn one_aws_login(schema: &mut Schema) {
    exactly_one(schema, &["serviceAccount"], "accessKeySecretRef");
}

pub fn one_gcp_login(schema: &mut Schema) {
    exactly_one(schema, &["serviceAccount"], "keySecretRef");
}

pub fn one_azure_login(schema: &mut Schema) {
    exactly_one(schema, &["serviceAccount"], "clientSecret");
}

fn exactly_one(schema: &mut Schema, fields: &[&str], last: &str) {
    let counts = fields.iter().chain([&last]).map(|field| format!("(has(self.{field}) ? 1 : 0)"));
    let rule = format!("{} == 1", Vec::from_iter(counts).join(" + "));
    require(schema, &rule, &format!("set exactly one of {} and {last}", fields.join(", ")));
}
