//! `lanyard source trust`: what a cloud needs in order to accept a source's delegate.

use lanyard_api::lanyard::{Cloud, SecretSource};
use lanyard_authority::permit_cloud_token;
use lanyard_runtime::module::Modules;
use lanyard_runtime::text::plain;
use lanyard_runtime::{Key, Kube};
use lanyard_stores::{CredentialRef, TrustSteps, TrustedToken};
use serde::{Deserialize, Serialize};

use super::error::CommandError;
use super::operators::{Operators, cause};

const DISCOVERY_PATH: &str = "/.well-known/openid-configuration";

/// The trust settings for one SecretSource.
#[derive(Serialize)]
pub struct TrustReport {
    store: &'static str,
    issuer: String,
    subject: String,
    audience: String,
    #[serde(flatten)]
    trust: TrustSteps,
}

#[derive(Deserialize)]
struct Discovery {
    issuer: String,
}

/// The settings for the source at `key`. Without an `issuer`, the hub is asked for its own.
pub async fn trust(
    hub: &Kube,
    key: &Key,
    issuer: Option<String>,
    modules: &Modules,
) -> Result<TrustReport, CommandError> {
    let failure = |text: String| CommandError::Failed(format!("SecretSource {key}: {text}"));
    let source = hub.get::<SecretSource>(key).await?;
    let source =
        source.ok_or_else(|| failure("it does not exist; check the name and -n".to_owned()))?;
    let config = lanyard_stores::config(&source.spec).and_then(|it| it.validate().map(|()| it));
    let config = config.map_err(|problem| failure(problem.to_string()))?;
    let needs_none = || {
        let text =
            "it needs no trust settings; those are for aws, gcp and azure with auth.serviceAccount";
        failure(text.to_owned())
    };
    let Some(CredentialRef::CloudDelegate { name, cloud, audience, .. }) =
        config.credentials().pop()
    else {
        return Err(needs_none());
    };
    let issuer = match issuer {
        Some(issuer) => issuer,
        None => issuer_of(hub).await?,
    };
    let token = TrustedToken { issuer, account: Key::new(&key.namespace, name), audience };
    let mut trust = config.trust(&token).ok_or_else(needs_none)?;
    trust.notes.extend(unreachable_issuer(&token.issuer));
    trust.notes.extend(refused_token(&Operators::read(hub, modules).await, cloud, &token));
    let (store, subject) = (config.describe().product, token.subject());
    Ok(TrustReport { store, issuer: token.issuer, subject, audience: token.audience, trust })
}

async fn issuer_of(hub: &Kube) -> Result<String, CommandError> {
    let discovery = hub.get_path::<Discovery>(DISCOVERY_PATH).await.map_err(|error| {
        let cause = cause(&error);
        CommandError::Failed(format!(
            "the hub's issuer is not known: {cause}; give it with --issuer. A refused login shows it in the source's Ready message, and an administrator can run `kubectl get --raw {DISCOVERY_PATH}`"
        ))
    })?;
    Ok(discovery.issuer)
}

fn unreachable_issuer(issuer: &str) -> Option<String> {
    let is_private =
        !issuer.starts_with("https://") || issuer.starts_with("https://kubernetes.default");
    is_private.then(|| {
        "No cloud can fetch keys from this issuer. Publish the hub's discovery document and keys at \
         a public https URL, and set that as --service-account-issuer on its API server."
            .to_owned()
    })
}

/// Why the operator will not ask for the token, or what to check if that cannot be seen.
fn refused_token(operators: &Operators, cloud: Cloud, token: &TrustedToken) -> Option<String> {
    let TrustedToken { account, audience, .. } = token;
    if operators.instances.is_empty() {
        return Some(format!("The operator's --token-audiences must have {audience}."));
    }
    let scopes = operators.instances.iter().map(|instance| &instance.scope);
    let mut serving = scopes.filter(|scope| {
        scope.watch.contains(&account.namespace) || scope.inventory.contains(&account.namespace)
    });
    serving.find_map(|scope| {
        let problem = permit_cloud_token(scope, &account.name, cloud, audience).err()?;
        Some(format!("The operator {} will not log in: {problem}.", scope.key()))
    })
}

impl TrustReport {
    /// The report for people. All but the commands are comments for a shell.
    pub fn text(&self) -> String {
        let Self { store, issuer, subject, audience, trust } = self;
        let mut lines = vec![
            format!("# {store} must trust tokens with these claims:"),
            format!("#   Issuer:    {issuer}"),
            format!("#   Subject:   {subject}"),
            format!("#   Audience:  {audience}"),
        ];
        for step in &trust.steps {
            lines.extend([String::new(), format!("# {}:", step.purpose), step.command.clone()]);
        }
        lines.extend(trust.notes.first().map(|_| String::new()));
        lines.extend(trust.notes.iter().map(|note| format!("# {note}")));
        Vec::from_iter(lines.iter().map(|line| plain(line))).join("\n")
    }
}

#[cfg(test)]
mod tests {
    use lanyard_runtime::Scope;

    use super::*;
    use crate::commands::operators::Instance;

    #[test]
    fn an_audience_that_the_operator_lacks_is_pointed_out() {
        let token = TrustedToken {
            issuer: "https://hub.example".into(),
            account: Key::new("team-a", "lanyard-delegate"),
            audience: "sts.amazonaws.com".into(),
        };
        let note = |audience: &str| {
            let scope = Scope { token_audiences: vec![audience.into()], ..Scope::default() };
            let operators =
                Operators { instances: vec![Instance { scope, is_stopped: false }], unseen: None };
            refused_token(&operators, Cloud::Aws, &token)
        };
        assert_eq!(note("sts.amazonaws.com"), None);
        assert!(note("vault").unwrap().contains("--token-audiences"));
    }
}
