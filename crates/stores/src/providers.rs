//! The one place that maps a SecretSource's spec to its provider.

use lanyard_api::lanyard::SecretSourceSpec;
use lanyard_runtime::permissions::{Claim, Identity};
use lanyard_runtime::{Problem, Reason};

use crate::credential::claim;
use crate::store::StoreConfig;
use crate::{aws, azure, connect, gcp, vault};

struct Provider {
    /// The field of the spec that selects the provider.
    field: &'static str,
    config: fn(&SecretSourceSpec) -> Option<&dyn StoreConfig>,
    /// The fields below that one which name a credential.
    claims: &'static [Claim],
}

const PROVIDERS: &[Provider] = &[
    Provider { field: "vault", config: |spec| Some(spec.vault.as_ref()?), claims: vault::CLAIMS },
    Provider {
        field: "onePasswordConnect",
        config: |spec| Some(spec.one_password_connect.as_ref()?),
        claims: connect::CLAIMS,
    },
    Provider { field: "aws", config: |spec| Some(spec.aws.as_ref()?), claims: aws::CLAIMS },
    Provider { field: "gcp", config: |spec| Some(spec.gcp.as_ref()?), claims: gcp::CLAIMS },
    Provider { field: "azure", config: |spec| Some(spec.azure.as_ref()?), claims: azure::CLAIMS },
];

/// The store that `spec` configures.
pub fn config(spec: &SecretSourceSpec) -> Result<&dyn StoreConfig, Problem> {
    let mut configs = configs(spec);
    if let (Some(only), None) = (configs.next(), configs.next()) {
        return Ok(only);
    }
    let mut fields = Vec::from_iter(PROVIDERS.iter().map(|provider| provider.field));
    let last = fields.pop().unwrap_or_default();
    let cause = format!("set exactly one of {} and {last}", fields.join(", "));
    Err(Problem::new(Reason::InvalidSpec, cause))
}

/// Every store that `spec` configures. A valid spec has exactly one.
pub fn configs(spec: &SecretSourceSpec) -> impl Iterator<Item = &dyn StoreConfig> {
    PROVIDERS.iter().filter_map(move |provider| (provider.config)(spec))
}

/// Every field of a SecretSource that names a credential. Admission requires whoever writes such a
/// field to hold the credential.
pub const CLAIMS: &[Claim] = &all_claims();

// Declarations are constants, and iterators are not yet available in constant functions.
const fn claim_count() -> usize {
    let (mut count, mut providers) = (0, PROVIDERS);
    while let [provider, rest @ ..] = providers {
        (count, providers) = (count + provider.claims.len(), rest);
    }
    count
}

const fn all_claims() -> [Claim; claim_count()] {
    let mut all = [claim("", Identity::Credential); claim_count()];
    let (mut unfilled, mut providers) = (all.as_mut_slice(), PROVIDERS);
    while let [provider, rest @ ..] = providers {
        let (own, others) = unfilled.split_at_mut(provider.claims.len());
        own.copy_from_slice(provider.claims);
        (unfilled, providers) = (others, rest);
    }
    all
}

#[cfg(test)]
mod tests {
    use std::collections::{BTreeMap, BTreeSet};

    use kube::CustomResourceExt;
    use lanyard_api::lanyard::SecretSource;
    use serde_json::{Value, json};

    use super::*;

    /// The schema of `spec` in each version of the CRD.
    fn spec_schemas() -> Vec<Value> {
        let versions = SecretSource::crd().spec.versions;
        let schemas = versions.iter().map(|version| serde_json::to_value(&version.schema).unwrap());
        schemas.map(|schema| schema["openAPIV3Schema"]["properties"]["spec"].clone()).collect()
    }

    /// Finds the fields at or below `path` that name another object: each `name` in a nested
    /// object, and each field that is called like a Secret's or a ServiceAccount's name.
    fn credential_fields(path: &str, schema: &Value, found: &mut BTreeMap<String, Identity>) {
        let lower = path.to_lowercase();
        let endings = [".name", "ref", "secret", "secretname", "account", "accountname"];
        if schema["type"] == "string" && endings.iter().any(|ending| lower.ends_with(ending)) {
            let is_account = lower.contains("serviceaccount");
            let identity = if is_account { Identity::Delegate } else { Identity::Credential };
            found.insert(path.to_owned(), identity);
        }
        for (name, property) in schema["properties"].as_object().into_iter().flatten() {
            credential_fields(&format!("{path}.{name}"), property, found);
        }
        // No claim can express such a path, so a credential in a list or a map fails the test.
        for container in ["items", "additionalProperties"] {
            if let Some(entry) = schema.get(container) {
                credential_fields(&format!("{path}[]"), entry, found);
            }
        }
    }

    #[test]
    fn every_credential_field_of_the_crd_has_a_claim_and_every_claim_a_field() {
        let claimed = CLAIMS.iter().map(|claim| (claim.field.to_owned(), claim.identity));
        let claimed = BTreeMap::from_iter(claimed);
        assert_eq!(claimed.len(), CLAIMS.len(), "a field is claimed twice");
        for schema in spec_schemas() {
            let mut found = BTreeMap::new();
            credential_fields("spec", &schema, &mut found);
            assert_eq!(found, claimed);
        }
    }

    #[test]
    fn the_search_finds_a_credential_in_any_usual_form() {
        let (text, named) = (json!({"type": "string"}), json!({"name": {"type": "string"}}));
        let schema = json!({"properties": {
            "region": text,
            "accessKeySecretRef": {"properties": named},
            "serviceAccount": {"properties": named},
            "serviceAccountName": text,
            "certificates": {"items": {"properties": {"secretName": text}}},
        }});
        let mut found = BTreeMap::new();
        credential_fields("new", &schema, &mut found);
        let expected = [
            ("new.accessKeySecretRef.name", Identity::Credential),
            ("new.serviceAccount.name", Identity::Delegate),
            ("new.serviceAccountName", Identity::Delegate),
            ("new.certificates[].secretName", Identity::Credential),
        ];
        assert_eq!(found, expected.map(|(path, identity)| (path.to_owned(), identity)).into());
    }

    #[test]
    fn every_store_of_the_crd_has_a_provider() {
        let known = BTreeSet::from_iter(PROVIDERS.iter().map(|provider| provider.field));
        for schema in spec_schemas() {
            let properties = schema["properties"].as_object().unwrap().iter();
            let stores = properties.filter(|(_, property)| property["type"] == "object");
            assert_eq!(BTreeSet::from_iter(stores.map(|(name, _)| name.as_str())), known);
        }
    }

    #[test]
    fn a_spec_has_exactly_one_store() {
        let vault = json!({"address": "https://v", "auth": {}});
        let connect = json!({"address": "https://c", "tokenSecretRef": {"name": "token"}});
        let invalid =
            || Err("set exactly one of vault, onePasswordConnect, aws, gcp and azure".to_owned());
        let cases = [
            (json!({"vault": vault}), Ok("Vault")),
            (json!({"onePasswordConnect": connect}), Ok("Connect")),
            (json!({"vault": vault, "onePasswordConnect": connect}), invalid()),
            (json!({"aws": {"region": "eu-west-1", "auth": {}}}), Ok("AWS Secrets Manager")),
            (json!({}), invalid()),
        ];
        for (spec, expected) in cases {
            let spec = serde_json::from_value(spec).unwrap();
            let product = config(&spec).map(|config| config.describe().product);
            assert_eq!(product.map_err(|problem| problem.to_string()), expected);
        }
    }
}
