//! The chain of a SecretSource: the credential that its store declares, and the store.

use k8s_openapi::api::core::v1::Secret;
use lanyard_access::credential::token_under;
use lanyard_api::lanyard::SecretSource;
use lanyard_authority::inspect::Explainer;
use lanyard_authority::{permit_cloud_token, permit_token};
use lanyard_runtime::inspect::{ChainLink, ReportedStatus, Unseen};
use lanyard_runtime::{Key, Problem, Scope};
use lanyard_stores::{CredentialRef, StoreDescription, certificate_in, entries_in};

pub async fn explain(explainer: &Explainer, source: &SecretSource) -> ChainLink {
    let key = Key::of(source);
    let mut chain = ChainLink::ok(format!("SecretSource {key}"), "");
    let config = lanyard_stores::config(&source.spec);
    let config = match config.and_then(|config| config.validate().map(|()| config)) {
        Ok(config) => config,
        Err(problem) => return chain.with([ChainLink::broken("Its spec", problem)]),
    };
    let StoreDescription { product, address, .. } = config.describe();
    let status = ReportedStatus::of(source);
    let mut store = explainer.reported_if_watched(format!("{product} {address}"), &key, &status);
    for credential in config.credentials() {
        let (link, identity) = explain_credential(explainer, &key.namespace, credential).await;
        chain.links.push(link);
        store.identity.get_or_insert(identity);
    }
    chain.with([store])
}

/// The links below a reference to the source at `key`.
pub async fn links_at(explainer: &Explainer, key: &Key) -> Vec<ChainLink> {
    let name = format!("SecretSource {key}");
    match explainer.reader.get(key).await {
        Ok(Some(source)) => explain(explainer, &source).await.links,
        Ok(None) => {
            vec![ChainLink::broken(name, "it does not exist; create it, or correct sourceRef")]
        }
        Err(Unseen) => vec![ChainLink::unseen(name)],
    }
}

/// The link for a credential in `namespace`, and the identity that it gives.
async fn explain_credential(
    explainer: &Explainer,
    namespace: &str,
    credential: CredentialRef,
) -> (ChainLink, String) {
    match credential {
        CredentialRef::Secret { name, key: entry } => {
            let key = Key::new(namespace, name);
            let contents = format!("the key {entry}");
            let link = secret_link(explainer, &key, &contents, |it| token_under(it, &entry)).await;
            (link, format!("the {entry} in Secret {key}"))
        }
        CredentialRef::Certificate { name } => {
            let key = Key::new(namespace, name);
            let contents = "the type kubernetes.io/tls";
            let link = secret_link(explainer, &key, contents, certificate_in).await;
            (link, format!("the certificate in Secret {key}"))
        }
        CredentialRef::Entries { name, required, optional } => {
            let (key, entries) = (Key::new(namespace, name), required.join(" and "));
            let take = |it: &Secret| entries_in(it, &required, &optional);
            (
                secret_link(explainer, &key, &entries, take).await,
                format!("the {entries} in Secret {key}"),
            )
        }
        CredentialRef::Delegate { name, audience, role } => {
            let key = Key::new(namespace, &name);
            let permit = |scope: &Scope| permit_token(scope, &name, audience.as_deref()).map(drop);
            let link = delegate_link(explainer, &key, permit).await;
            (link, format!("role {role}, with a ten-minute token of ServiceAccount {key}"))
        }
        CredentialRef::CloudDelegate { name, cloud, audience, identity } => {
            let key = Key::new(namespace, &name);
            let permit = |scope: &Scope| permit_cloud_token(scope, &name, cloud, &audience);
            let link = delegate_link(explainer, &key, permit).await;
            (
                link,
                format!(
                    "{identity}, with a ten-minute token of ServiceAccount {key} for {audience}"
                ),
            )
        }
    }
}

/// The link for the delegate at `key`, whose token the operator's settings have to `permit`.
async fn delegate_link(
    explainer: &Explainer,
    key: &Key,
    permit: impl Fn(&Scope) -> Result<(), Problem>,
) -> ChainLink {
    match explainer.scope.iter().try_for_each(permit) {
        Ok(()) => explainer.account(key).await,
        Err(problem) => ChainLink::broken(format!("ServiceAccount {key}"), problem),
    }
}

/// The link for the Secret at `key`, which should have `contents`, as `take` checks.
async fn secret_link<T>(
    explainer: &Explainer,
    key: &Key,
    contents: &str,
    take: impl FnOnce(&Secret) -> Result<T, Problem>,
) -> ChainLink {
    let name = format!("Secret {key}");
    match explainer.reader.get::<Secret>(key).await {
        Ok(Some(secret)) => match take(&secret) {
            Ok(_) => ChainLink::ok(&name, ""),
            Err(problem) => ChainLink::broken(&name, problem),
        },
        Ok(None) => {
            ChainLink::broken(&name, format!("it does not exist; create it, with {contents}"))
        }
        Err(Unseen) => ChainLink::unseen(&name),
    }
}
