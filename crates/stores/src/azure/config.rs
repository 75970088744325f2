//! What `spec.azure` means. No I/O.

use lanyard_api::lanyard::{AzureCloud, AzureProvider, Cloud};
use lanyard_runtime::Problem;
use lanyard_runtime::permissions::{Claim, Identity};

use super::settings::{LoginMethod, Settings};
use crate::cloud::{NameRules, NamedSecrets, Names, Setup, check_word, endpoint, invalid};
use crate::context::Context;
use crate::credential::{CredentialRef, claim};
use crate::store::{Store, StoreConfig, StoreDescription};
use crate::trust::{TrustSteps, TrustedToken};

pub const CLAIMS: &[Claim] = &[
    claim("spec.azure.auth.serviceAccount.name", Identity::Delegate),
    claim("spec.azure.auth.clientSecret.secretRef.name", Identity::Credential),
];

const PRODUCT: (&str, &str) = ("Azure Key Vault", "azure_key_vault");

const NAMES: NameRules =
    NameRules { separator: '-', others: "-", longest: 127, ignores_case: true, takes_arns: false };

/// What differs among Azure's clouds.
struct Hosts {
    authority: &'static str,
    vaults: &'static str,
    audience: &'static str,
}

impl StoreConfig for AzureProvider {
    fn describe(&self) -> StoreDescription {
        StoreDescription {
            product: PRODUCT.0,
            address: lanyard_net::shown(&address(self)),
            scope: self.name_prefix.as_ref().map(|prefix| format!("{prefix}*")).unwrap_or_default(),
        }
    }

    fn credentials(&self) -> Vec<CredentialRef> {
        let delegate = self.auth.service_account.iter().map(|login| CredentialRef::CloudDelegate {
            name: login.name.clone(),
            cloud: Cloud::Azure,
            audience: login.audience.as_deref().unwrap_or(hosts(self).audience).to_owned(),
            identity: format!("client {}", login.client_id),
        });
        let secrets = self.auth.client_secret.iter();
        delegate
            .chain(secrets.map(|login| CredentialRef::secret(&login.secret_ref, "clientSecret")))
            .collect()
    }

    fn validate(&self) -> Result<(), Problem> {
        check_word("clientId", login(self)?.1, "-")?;
        check_word("vaultName", &self.vault_name, "-")?;
        check_word("tenantId", &self.tenant_id, "-.")?;
        check_word("apiVersion", api_version(self), "-.")?;
        self.names().check_prefix("namePrefix")
    }

    fn trust(&self, token: &TrustedToken) -> Option<TrustSteps> {
        Some(super::trust::steps(&self.auth.service_account.as_ref()?.client_id, token))
    }

    fn open(&self, context: Context) -> Result<Box<dyn Store>, Problem> {
        let ((login, client_id), hosts) = (login(self)?, hosts(self));
        let credential = self.credentials().pop().ok_or_else(not_one_login)?;
        let authority = self
            .authority_endpoint
            .clone()
            .unwrap_or_else(|| format!("https://{}", hosts.authority));
        let client = endpoint(&context, "endpoint", &address(self), &self.ca_bundle)?;
        let authority = endpoint(&context, "authorityEndpoint", &authority, &self.ca_bundle)?;
        let setup =
            Setup::new(&context, PRODUCT, self.names(), credential, (&client, Some(&authority)))?;
        let settings = Settings {
            client,
            api_version: api_version(self).to_owned(),
            authority,
            tenant: self.tenant_id.clone(),
            client_id: client_id.to_owned(),
            scope: format!("https://{}/.default", hosts.vaults),
            login,
        };
        Ok(super::store::open(settings, setup))
    }
}

impl NamedSecrets for AzureProvider {
    fn names(&self) -> Names {
        Names { rules: NAMES, prefix: self.name_prefix.clone().unwrap_or_default() }
    }

    fn home(&self) -> String {
        format!("{}.{}/secrets/", self.vault_name.to_ascii_lowercase(), hosts(self).vaults)
    }

    fn name_in<'a>(&self, text: &'a str) -> Option<&'a str> {
        text.strip_prefix("https://")?.strip_prefix(&self.home())?.split('/').next()
    }
}

/// The way to log in, and the client ID.
fn login(config: &AzureProvider) -> Result<(LoginMethod, &str), Problem> {
    match (&config.auth.service_account, &config.auth.client_secret) {
        (Some(login), None) => Ok((LoginMethod::Assertion, login.client_id.as_str())),
        (None, Some(login)) => Ok((LoginMethod::ClientSecret, login.client_id.as_str())),
        _ => Err(not_one_login()),
    }
}

fn not_one_login() -> Problem {
    invalid("set exactly one of serviceAccount and clientSecret in auth")
}

fn api_version(config: &AzureProvider) -> &str {
    config.api_version.as_deref().unwrap_or("2025-07-01")
}

fn address(config: &AzureProvider) -> String {
    config
        .endpoint
        .clone()
        .unwrap_or_else(|| format!("https://{}.{}", config.vault_name, hosts(config).vaults))
}

fn hosts(config: &AzureProvider) -> Hosts {
    let (authority, vaults, audience) = match config.cloud.unwrap_or_default() {
        AzureCloud::Public => {
            ("login.microsoftonline.com", "vault.azure.net", "api://AzureADTokenExchange")
        }
        AzureCloud::UsGovernment => (
            "login.microsoftonline.us",
            "vault.usgovcloudapi.net",
            "api://AzureADTokenExchangeUSGov",
        ),
        AzureCloud::China => {
            ("login.chinacloudapi.cn", "vault.azure.cn", "api://AzureADTokenExchangeChina")
        }
    };
    Hosts { authority, vaults, audience }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::layout::ItemLayout;

    fn config(changes: Value) -> AzureProvider {
        let auth = json!({"serviceAccount": {"name": "d", "clientId": "c"}});
        let mut spec = json!({"vaultName": "shop", "tenantId": "shop.example", "auth": auth});
        spec.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        serde_json::from_value(spec).unwrap()
    }

    #[test]
    fn the_host_and_the_audience_follow_from_the_cloud() {
        let source = config(json!({"cloud": "USGovernment"}));
        assert_eq!(address(&source), "https://shop.vault.usgovcloudapi.net");
        let declared = source.credentials().remove(0);
        assert!(
            matches!(declared, CredentialRef::CloudDelegate { audience, .. } if audience.ends_with("USGov"))
        );
    }

    #[test]
    fn a_mistake_is_refused_by_its_fields_name() {
        assert_eq!(config(json!({})).validate(), Ok(()));
        for (changes, field) in [
            (json!({"vaultName": "https://shop.vault.azure.net"}), "vaultName"),
            (json!({"tenantId": ".."}), "tenantId"),
            (json!({"namePrefix": "team_"}), "namePrefix"),
            (json!({"auth": {}}), "exactly one"),
        ] {
            let problem = config(changes).validate().unwrap_err();
            assert!(problem.cause().contains(field), "{problem}");
        }
    }

    #[test]
    fn a_source_covers_the_names_with_its_prefix_in_any_case() {
        let source = config(json!({"namePrefix": "Team-"}));
        for (text, expected) in [
            ("TEAM-db", Some("db")),
            ("https://shop.vault.azure.net/secrets/team-db/1f", Some("db")),
            ("https://other.vault.azure.net/secrets/team-db", None),
            ("teams-db", None),
        ] {
            let path = source.item_spelled(text).and_then(|item| source.path(&item));
            assert_eq!(path.as_deref(), expected, "{text}");
        }
    }
}
