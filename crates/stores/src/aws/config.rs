//! What `spec.aws` means. No I/O.

use lanyard_api::lanyard::{AwsProvider, AwsService, Cloud};
use lanyard_runtime::Problem;
use lanyard_runtime::permissions::{Claim, Identity};

use super::settings::{ACCESS_KEY_ID, LoginMethod, SECRET_ACCESS_KEY, SESSION_TOKEN, Settings};
use super::trust::Role;
use crate::cloud::{
    NameRules, NamedSecrets, Names, Setup, check_word, endpoint, invalid, refuse_unused,
};
use crate::context::Context;
use crate::credential::{CredentialRef, claim};
use crate::store::{Store, StoreConfig, StoreDescription};
use crate::trust::{TrustSteps, TrustedToken};

pub const CLAIMS: &[Claim] = &[
    claim("spec.aws.auth.serviceAccount.name", Identity::Delegate),
    claim("spec.aws.auth.accessKeySecretRef.name", Identity::Credential),
];

const DEFAULT_AUDIENCE: &str = "sts.amazonaws.com";

const SECRETS: NameRules = NameRules {
    separator: '/',
    // Only AWS's own services make names with `!`, such as RDS for a master password.
    others: "/_+=.@-!",
    longest: 512,
    ignores_case: false,
    takes_arns: true,
};
const PARAMETERS: NameRules = NameRules { others: "/_.-", longest: 1011, ..SECRETS };

impl StoreConfig for AwsProvider {
    fn describe(&self) -> StoreDescription {
        StoreDescription {
            product: product(self).0,
            address: lanyard_net::shown(&address(self)),
            scope: self.path_prefix.clone().unwrap_or_default(),
        }
    }

    fn credentials(&self) -> Vec<CredentialRef> {
        let delegate = self.auth.service_account.iter().map(|login| CredentialRef::CloudDelegate {
            name: login.name.clone(),
            cloud: Cloud::Aws,
            audience: login.audience.as_deref().unwrap_or(DEFAULT_AUDIENCE).to_owned(),
            identity: format!("role {}", login.role_arn),
        });
        let key = self.auth.access_key_secret_ref.iter().map(|secret| CredentialRef::Entries {
            name: secret.name.clone(),
            required: vec![ACCESS_KEY_ID.to_owned(), SECRET_ACCESS_KEY.to_owned()],
            optional: vec![SESSION_TOKEN.to_owned()],
        });
        delegate.chain(key).collect()
    }

    fn validate(&self) -> Result<(), Problem> {
        credential(self)?;
        check_word("region", &self.region, "-")?;
        self.names().check_prefix("pathPrefix")?;
        match &self.auth.service_account {
            Some(login) => Role::parse(&login.role_arn).map(drop),
            None => refuse_unused("stsEndpoint", &self.sts_endpoint, "auth.serviceAccount"),
        }
    }

    fn trust(&self, token: &TrustedToken) -> Option<TrustSteps> {
        Some(Role::parse(&self.auth.service_account.as_ref()?.role_arn).ok()?.trust(token))
    }

    fn open(&self, context: Context) -> Result<Box<dyn Store>, Problem> {
        let client = endpoint(&context, "endpoint", &address(self), &self.ca_bundle)?;
        let (login, sts) = match &self.auth.service_account {
            Some(login) => {
                let address =
                    self.sts_endpoint.clone().unwrap_or_else(|| regional("sts", &self.region));
                let sts = endpoint(&context, "stsEndpoint", &address, &self.ca_bundle)?;
                (
                    LoginMethod::WebIdentity { sts: sts.clone(), role_arn: login.role_arn.clone() },
                    Some(sts),
                )
            }
            None => (LoginMethod::AccessKey, None),
        };
        let setup = Setup::new(
            &context,
            product(self),
            self.names(),
            credential(self)?,
            (&client, sts.as_ref()),
        )?;
        let (service, region) = (self.service.unwrap_or_default(), self.region.clone());
        Ok(super::store::open(Settings { service, region, client, login }, setup))
    }
}

impl NamedSecrets for AwsProvider {
    /// A parameter's name always starts with `/`. A secret's does if the prefix is written so.
    fn names(&self) -> Names {
        let written = self.path_prefix.as_deref().unwrap_or_default();
        let (rules, is_rooted) = match self.service.unwrap_or_default() {
            AwsService::SecretsManager => (SECRETS, written.starts_with('/')),
            AwsService::ParameterStore => (PARAMETERS, true),
        };
        let (root, folder) = (if is_rooted { "/" } else { "" }, written.trim_matches('/'));
        let end = if folder.is_empty() { "" } else { "/" };
        Names { rules, prefix: format!("{root}{folder}{end}") }
    }

    fn home(&self) -> String {
        format!("{}:{}:", service_id(self), self.region)
    }

    fn name_in<'a>(&self, text: &'a str) -> Option<&'a str> {
        let (_partition, rest) = text.strip_prefix("arn:")?.split_once(':')?;
        let (_account, resource) = rest.strip_prefix(&self.home())?.split_once(':')?;
        match resource.strip_prefix("secret:") {
            // A whole ARN ends with six random characters.
            Some(name) => Some(
                name.rsplit_once('-').filter(|(_, end)| end.len() == 6).map_or(name, |it| it.0),
            ),
            None => resource.strip_prefix("parameter"),
        }
    }
}

fn credential(config: &AwsProvider) -> Result<CredentialRef, Problem> {
    let only = <[CredentialRef; 1]>::try_from(config.credentials()).map(|[only]| only);
    only.map_err(|_| invalid("set exactly one of serviceAccount and accessKeySecretRef in auth"))
}

/// The product's name, and its name in a metric.
fn product(config: &AwsProvider) -> (&'static str, &'static str) {
    match config.service.unwrap_or_default() {
        AwsService::SecretsManager => ("AWS Secrets Manager", "aws_secrets_manager"),
        AwsService::ParameterStore => ("AWS Parameter Store", "aws_parameter_store"),
    }
}

/// The service's name in hosts and ARNs.
fn service_id(config: &AwsProvider) -> &'static str {
    match config.service.unwrap_or_default() {
        AwsService::SecretsManager => "secretsmanager",
        AwsService::ParameterStore => "ssm",
    }
}

fn address(config: &AwsProvider) -> String {
    config.endpoint.clone().unwrap_or_else(|| regional(service_id(config), &config.region))
}

fn regional(service: &str, region: &str) -> String {
    let suffix = match region.split('-').next() {
        Some("cn") => "amazonaws.com.cn",
        Some("eusc") => "amazonaws.eu",
        _ => "amazonaws.com",
    };
    format!("https://{service}.{region}.{suffix}")
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::layout::ItemLayout;

    fn config(changes: Value) -> AwsProvider {
        let mut spec =
            json!({"region": "eu-west-1", "auth": {"accessKeySecretRef": {"name": "aws"}}});
        spec.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        serde_json::from_value(spec).unwrap()
    }

    #[test]
    fn the_endpoint_follows_from_the_service_and_the_region() {
        for (changes, expected) in [
            (
                json!({"region": "us-gov-west-1"}),
                "https://secretsmanager.us-gov-west-1.amazonaws.com",
            ),
            (
                json!({"region": "cn-north-1", "service": "ParameterStore"}),
                "https://ssm.cn-north-1.amazonaws.com.cn",
            ),
            (
                json!({"region": "eusc-de-east-1"}),
                "https://secretsmanager.eusc-de-east-1.amazonaws.eu",
            ),
        ] {
            assert_eq!(address(&config(changes)), expected);
        }
    }

    #[test]
    fn a_mistake_is_refused_by_its_fields_name() {
        assert_eq!(config(json!({"pathPrefix": "/team/"})).validate(), Ok(()));
        for (changes, field) in [
            (json!({"region": "example.com/"}), "region"),
            (json!({"pathPrefix": "team/../other"}), "pathPrefix"),
            (json!({"stsEndpoint": "https://sts.example"}), "stsEndpoint"),
            (json!({"auth": {}}), "exactly one"),
            (json!({"auth": {"serviceAccount": {"name": "d", "roleArn": "team-a"}}}), "roleArn"),
        ] {
            let problem = config(changes).validate().unwrap_err();
            assert!(problem.cause().contains(field), "{problem}");
        }
    }

    #[test]
    fn a_source_covers_what_is_below_its_prefix_by_name_or_arn() {
        let secrets = config(json!({"pathPrefix": "team"}));
        let parameters = config(json!({"pathPrefix": "team", "service": "ParameterStore"}));
        for (source, text, expected) in [
            (&secrets, "team/apps/db", Some("apps/db")),
            (&secrets, "arn:aws:secretsmanager:eu-west-1:1:secret:team/db-AbCdEf", Some("db")),
            (&secrets, "arn:aws:secretsmanager:us-east-1:1:secret:team/db-AbCdEf", None),
            (&secrets, "team-b/db", None),
            (&parameters, "/team/db", Some("db")),
            (&parameters, "arn:aws:ssm:eu-west-1:1:parameter/team/db", Some("db")),
        ] {
            let path = source.item_spelled(text).and_then(|item| source.path(&item));
            assert_eq!(path.as_deref(), expected, "{text}");
        }
    }
}
