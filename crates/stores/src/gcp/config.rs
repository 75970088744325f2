//! What `spec.gcp` means. No I/O.

use std::time::Duration;

use lanyard_api::lanyard::{Cloud, GcpProvider};
use lanyard_runtime::Problem;
use lanyard_runtime::permissions::{Claim, Identity};

use super::settings::{Impersonation, KeyLogin, LoginMethod, PUBLIC_UNIVERSE, Settings};
use super::trust::IdentityProvider;
use crate::cloud::{
    NameRules, NamedSecrets, Names, Setup, check_word, endpoint, invalid, refuse_unused,
};
use crate::context::Context;
use crate::credential::{CredentialRef, claim};
use crate::store::{Store, StoreConfig, StoreDescription};
use crate::trust::{TrustSteps, TrustedToken};

pub const CLAIMS: &[Claim] = &[
    claim("spec.gcp.auth.serviceAccount.name", Identity::Delegate),
    claim("spec.gcp.auth.keySecretRef.name", Identity::Credential),
];

const PRODUCT: (&str, &str) = ("Google Secret Manager", "gcp_secret_manager");

const IDS: NameRules = NameRules {
    separator: '-',
    others: "-_",
    longest: 255,
    ignores_case: false,
    takes_arns: false,
};

impl StoreConfig for GcpProvider {
    fn describe(&self) -> StoreDescription {
        StoreDescription {
            product: PRODUCT.0,
            address: lanyard_net::shown(&address(self)),
            scope: format!("{}{}*", self.home(), self.names().prefix),
        }
    }

    fn credentials(&self) -> Vec<CredentialRef> {
        let delegate = self.auth.service_account.iter().map(|login| {
            let provider = IdentityProvider::parse(&login.sts_audience).ok();
            let default =
                provider.and_then(|it| it.own_audience()).unwrap_or(login.sts_audience.as_str());
            CredentialRef::CloudDelegate {
                name: login.name.clone(),
                cloud: Cloud::Google,
                audience: login.audience.as_deref().unwrap_or(default).to_owned(),
                identity: self
                    .auth
                    .impersonate
                    .as_deref()
                    .unwrap_or("a federated identity")
                    .to_owned(),
            }
        });
        let key = self.auth.key_secret_ref.iter().map(|secret| CredentialRef::Entries {
            name: secret.name.clone(),
            required: vec![key_entry(self)],
            optional: Vec::new(),
        });
        delegate.chain(key).collect()
    }

    fn validate(&self) -> Result<(), Problem> {
        credential(self)?;
        // An old project's ID starts with its domain, as in example.com:shop.
        check_word("project", &self.project, "-.:")?;
        check_word("universeDomain", universe(self), "-.")?;
        self.location.iter().try_for_each(|location| check_word("location", location, "-"))?;
        self.names().check_prefix("namePrefix")?;
        match &self.auth.impersonate {
            Some(email) => check_word("impersonate", email, "-._@")?,
            None => refuse_unused(
                "iamCredentialsEndpoint",
                &self.iam_credentials_endpoint,
                "auth.impersonate",
            )?,
        }
        match &self.auth.service_account {
            Some(login) => IdentityProvider::parse(&login.sts_audience).map(drop),
            None => refuse_unused("stsEndpoint", &self.sts_endpoint, "auth.serviceAccount"),
        }
    }

    /// With no list or batch that shows versions, each poll is billed for each secret.
    fn default_interval(&self) -> Duration {
        Duration::from_mins(5)
    }

    fn trust(&self, token: &TrustedToken) -> Option<TrustSteps> {
        let login = self.auth.service_account.as_ref()?;
        Some(IdentityProvider::parse(&login.sts_audience).ok()?.trust(self, token))
    }

    fn open(&self, context: Context) -> Result<Box<dyn Store>, Problem> {
        let ca_bundle = &self.ca_bundle;
        let global = |field: &str, given: &Option<String>, service: &str| {
            let address =
                given.clone().unwrap_or_else(|| format!("https://{service}.{}", universe(self)));
            endpoint(&context, field, &address, ca_bundle)
        };
        let client = endpoint(&context, "endpoint", &address(self), ca_bundle)?;
        let federation = match &self.auth.service_account {
            Some(login) => Some((
                global("stsEndpoint", &self.sts_endpoint, "sts")?,
                login.sts_audience.clone(),
            )),
            None => None,
        };
        let impersonation = match &self.auth.impersonate {
            Some(email) => Some(Impersonation {
                client: global(
                    "iamCredentialsEndpoint",
                    &self.iam_credentials_endpoint,
                    "iamcredentials",
                )?,
                email: email.clone(),
            }),
            None => None,
        };
        let servers = (&client, federation.as_ref().map(|(sts, _)| sts));
        let setup = Setup::new(&context, PRODUCT, self.names(), credential(self)?, servers)?;
        let login = match federation {
            Some((sts, audience)) => LoginMethod::Federation { sts, audience },
            None => LoginMethod::Key(KeyLogin {
                entry: key_entry(self),
                universe: universe(self).to_owned(),
                context,
                ca_bundle: ca_bundle.clone(),
            }),
        };
        let parent = parent(self).into_iter().map(str::to_owned).collect();
        let polls_versions = self.poll_versions == Some(true);
        Ok(super::store::open(
            Settings { client, parent, polls_versions, login, impersonation },
            setup,
        ))
    }
}

impl NamedSecrets for GcpProvider {
    fn names(&self) -> Names {
        Names { rules: IDS, prefix: self.name_prefix.clone().unwrap_or_default() }
    }

    fn home(&self) -> String {
        format!("{}/secrets/", parent(self).join("/"))
    }

    fn name_in<'a>(&self, text: &'a str) -> Option<&'a str> {
        text.split_once(&self.home())?.1.split('/').next()
    }
}

fn credential(config: &GcpProvider) -> Result<CredentialRef, Problem> {
    let only = <[CredentialRef; 1]>::try_from(config.credentials()).map(|[only]| only);
    only.map_err(|_| invalid("set exactly one of serviceAccount and keySecretRef in auth"))
}

fn key_entry(config: &GcpProvider) -> String {
    let named = config.auth.key_secret_ref.as_ref().and_then(|secret| secret.key.as_deref());
    named.unwrap_or("key.json").to_owned()
}

fn parent(config: &GcpProvider) -> Vec<&str> {
    let location = config.location.iter().flat_map(|location| ["locations", location.as_str()]);
    ["projects", config.project.as_str()].into_iter().chain(location).collect()
}

fn universe(config: &GcpProvider) -> &str {
    config.universe_domain.as_deref().unwrap_or(PUBLIC_UNIVERSE)
}

fn address(config: &GcpProvider) -> String {
    let regional = config.location.as_ref().map(|location| format!("{location}.rep."));
    let derived =
        format!("https://secretmanager.{}{}", regional.unwrap_or_default(), universe(config));
    config.endpoint.clone().unwrap_or(derived)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::layout::ItemLayout;

    const PROVIDER: &str =
        "//iam.googleapis.com/projects/1/locations/global/workloadIdentityPools/hubs/providers/one";

    fn config(changes: Value) -> GcpProvider {
        let mut spec = json!({"project": "shop", "auth": {"keySecretRef": {"name": "gcp"}}});
        spec.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        serde_json::from_value(spec).unwrap()
    }

    #[test]
    fn the_endpoint_follows_from_the_location_and_the_universe() {
        assert_eq!(address(&config(json!({}))), "https://secretmanager.googleapis.com");
        let regional = config(json!({"location": "u-east1", "universeDomain": "apis.example"}));
        assert_eq!(address(&regional), "https://secretmanager.u-east1.rep.apis.example");
        assert_eq!(regional.item("web/db"), "projects/shop/locations/u-east1/secrets/web-db");
    }

    #[test]
    fn the_tokens_audience_follows_from_that_of_sts() {
        let gke =
            "identitynamespace:shop.svc.id.goog:https://container.googleapis.com/v1/projects/shop";
        for (sts, expected) in [(PROVIDER, PROVIDER), (gke, "shop.svc.id.goog")] {
            let source =
                config(json!({"auth": {"serviceAccount": {"name": "d", "stsAudience": sts}}}));
            let declared = credential(&source).unwrap();
            assert!(
                matches!(declared, CredentialRef::CloudDelegate { audience, .. } if audience == expected)
            );
            assert_eq!(source.validate(), Ok(()));
        }
    }

    #[test]
    fn a_mistake_is_refused_by_its_fields_name() {
        for (changes, field) in [
            (json!({"project": "../other"}), "project"),
            (json!({"location": "example.com"}), "location"),
            (json!({"universeDomain": "example.com/a"}), "universeDomain"),
            (json!({"namePrefix": "team-a"}), "namePrefix"),
            (json!({"iamCredentialsEndpoint": "https://iam.example"}), "iamCredentialsEndpoint"),
            (
                json!({"auth": {"serviceAccount": {"name": "d", "stsAudience": "hubs"}}}),
                "stsAudience",
            ),
        ] {
            let problem = config(changes).validate().unwrap_err();
            assert!(problem.cause().contains(field), "{problem}");
        }
    }
}
