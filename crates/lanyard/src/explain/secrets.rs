//! The chains of SyncedSecrets, OnePasswordItems and their sources.

use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use kube::core::PartialObjectMeta;
use lanyard_access::credential::{TOKEN_KEY, token_under};
use lanyard_api::lanyard::{SecretKeyRef, SecretSource, ServiceAccountLogin, SyncedSecret};
use lanyard_api::onepassword::OnePasswordItem;
use lanyard_runtime::{Key, Reason};

use super::link::{Link, Said};
use super::{Inquiry, authority, clusters};
use crate::survey::{Refers, Unseen, shown};

/// The reasons for which an item, and not its destination, is at fault.
const OF_ITEMS: [Reason; 8] = [
    Reason::SourceNotFound,
    Reason::SourceUnavailable,
    Reason::RateLimited,
    Reason::SourceDenied,
    Reason::ItemNotFound,
    Reason::KeyNotFound,
    Reason::AddressNotAllowed,
    Reason::CredentialUnavailable,
];

/// The reasons that arise only once every item has been read.
const AFTER_ITEMS: [Reason; 5] = [
    Reason::ClustersNotCurrent,
    Reason::NoClusterSelected,
    Reason::RestartFailed,
    Reason::SecretConflict,
    Reason::TemplateFailed,
];

pub async fn synced(inquiry: &Inquiry, synced: &SyncedSecret) -> Link {
    let (key, said, references) = (Key::of(synced), Said::of(synced), synced.references());
    let mut chain = Link::ok(format!("SyncedSecret {key}"), "");
    let blamed = said
        .failure()
        .and_then(|message| named_in(message, synced.spec.from.iter().map(|it| it.path.as_str())));
    for (from, reference) in synced.spec.from.iter().zip(&references) {
        let (link, _) = authority::reference(inquiry, reference, &said).await;
        let is_meant = blamed.is_none_or(|path| path == from.path);
        let item = read(format!("Item {}", from.path), &said, is_meant);
        chain.links.push(
            link.with(source_at(inquiry, &reference.key().unwrap_or(key.clone())).await)
                .with([item]),
        );
    }

    let target = synced.spec.target.clone().unwrap_or_default();
    let secret = Key::new(&key.namespace, target.name.unwrap_or_else(|| synced.name_any()));
    let failing = synced.status.iter().flat_map(|it| &it.clusters).any(|it| !it.failing.is_empty());
    let is_remote = said.is_for(&[Reason::NoClusterSelected])
        || (failing && said.is_for(&[Reason::ClustersNotCurrent]))
        || (failing
            && said.is_for(&[Reason::RestartFailed])
            && !owes_restarts(inquiry, &secret).await);
    let name = if target.local == Some(false) {
        "The Secret's data".into()
    } else {
        format!("Secret {secret}")
    };
    chain.links.push(match () {
        () if is_remote => Link::ok(name, ""),
        () if target.local == Some(false) => Link::reported(name, &said),
        () => written(inquiry, &secret, &said).await,
    });
    if let Some((selection, reference)) = synced.spec.clusters.as_ref().zip(references.last()) {
        chain.links.push(clusters::selected(inquiry, synced, selection, reference).await);
    }
    let pending = synced.status.iter().flat_map(|status| &status.pending_removal);
    chain.with(pending.map(|it| {
        let name =
            format!("Secret {} on {}", it.secret, it.cluster.as_deref().unwrap_or("the hub"));
        Link::ok(name, format!("it is no longer wanted, and will be removed at {}", it.remove_at.0))
    }))
}

async fn owes_restarts(inquiry: &Inquiry, secret: &Key) -> bool {
    let found = inquiry.survey.get::<PartialObjectMeta<Secret>>(secret).await.ok().flatten();
    found.is_some_and(|it| it.annotations().contains_key(lanyard_secrets::RESTART_PENDING))
}

pub async fn item(inquiry: &Inquiry, item: &OnePasswordItem) -> Link {
    let (key, said) = (Key::of(item), Said::of(item));
    let own = lanyard_secrets::onepassword_source(&key.namespace);
    let token = match inquiry.survey.get::<SecretSource>(&own).await {
        Ok(Some(found)) if found.spec.one_password_connect.is_some() => {
            source(inquiry, &found).await
        }
        Ok(Some(_)) => Link::broken(
            format!("SecretSource {own}"),
            "by its name it serves this namespace's 1Password items, so it needs \
             onePasswordConnect; set that, or give the SecretSource another name",
        ),
        Err(Unseen) => Link::unseen(format!("SecretSource {own}")),
        Ok(_) if said == Said::Nothing || said.is_for(&[Reason::InvalidSpec]) => {
            Link::waiting("The default Connect token")
        }
        Ok(_) if said.is_for(&[Reason::SourceNotFound, Reason::RefNotPermitted]) => {
            Link::reported("The default Connect token", &said)
        }
        Ok(_) => Link::ok(
            "The default Connect token",
            format!("there is no SecretSource {own} for Connect"),
        )
        .by("the operator's default token"),
    };
    let path = format!("Item {}", item.spec.item_path.as_deref().unwrap_or("(none)"));
    Link::ok(format!("OnePasswordItem {key}"), "")
        .with([token.with([read(path, &said, true)]), written(inquiry, &key, &said).await])
}

pub async fn source(inquiry: &Inquiry, source: &SecretSource) -> Link {
    let key = Key::of(source);
    let chain = Link::ok(format!("SecretSource {key}"), "");
    let (server, login) = match (&source.spec.vault, &source.spec.one_password_connect) {
        (Some(vault), None) => {
            let auth = &vault.auth;
            let login = match (&auth.token_secret_ref, &auth.service_account, &auth.app_role) {
                (Some(token), ..) => Some(stored(inquiry, &key, token, TOKEN_KEY).await),
                (_, Some(account), _) => Some(delegated(inquiry, &key, account).await),
                (.., Some(role)) => {
                    Some(stored(inquiry, &key, &role.secret_id_ref, "secretId").await)
                }
                (None, None, None) => None,
            };
            (format!("Vault {}", shown(&vault.address)), login)
        }
        (None, Some(connect)) => (
            format!("Connect {}", shown(&connect.address)),
            Some(stored(inquiry, &key, &connect.token_secret_ref, TOKEN_KEY).await),
        ),
        _ => {
            return chain.with([Link::broken(
                "Its spec",
                "set exactly one of vault and onePasswordConnect",
            )]);
        }
    };
    let (login, identity) = login.unzip();
    let server = Link { identity, ..inquiry.reported_if_watched(server, &key, &Said::of(source)) };
    chain.with(login).with([server])
}

/// The links below a reference to the source at `key`.
async fn source_at(inquiry: &Inquiry, key: &Key) -> Vec<Link> {
    match inquiry.survey.get(key).await {
        Ok(Some(found)) => source(inquiry, &found).await.links,
        Ok(None) => vec![Link::broken(
            format!("SecretSource {key}"),
            "it does not exist; create it, or correct sourceRef",
        )],
        Err(Unseen) => vec![Link::unseen(format!("SecretSource {key}"))],
    }
}

/// The link for a token in a Secret, and the identity that it gives.
async fn stored(
    inquiry: &Inquiry,
    source: &Key,
    reference: &SecretKeyRef,
    default_key: &str,
) -> (Link, String) {
    let (key, entry) = (
        Key::new(&source.namespace, &reference.name),
        reference.key.as_deref().unwrap_or(default_key),
    );
    let name = format!("Secret {key}");
    let link = match inquiry.survey.get::<Secret>(&key).await {
        Ok(Some(secret)) => token_under(&secret, entry)
            .map_or_else(|problem| Link::broken(&name, problem), |_| Link::ok(&name, "")),
        Ok(None) => {
            Link::broken(&name, format!("it does not exist; create it, with the key {entry}"))
        }
        Err(Unseen) => Link::unseen(&name),
    };
    (link, format!("the {entry} in {name}"))
}

async fn delegated(inquiry: &Inquiry, source: &Key, login: &ServiceAccountLogin) -> (Link, String) {
    let key = Key::new(&source.namespace, &login.name);
    let allowed = inquiry.scope.iter().try_for_each(|it| {
        lanyard_authority::permit_token(it, &login.name, login.audience.as_deref()).map(drop)
    });
    let link = match allowed {
        Ok(()) => authority::account(inquiry, &key).await,
        Err(problem) => Link::broken(format!("ServiceAccount {key}"), problem),
    };
    (link, format!("role {}, with a ten-minute token of ServiceAccount {key}", login.role))
}

/// A Secret on the hub. A status outlives the operator that wrote it, so the Secret is looked for.
async fn written(inquiry: &Inquiry, key: &Key, said: &Said) -> Link {
    let name = format!("Secret {key}");
    if matches!(said, Said::Ready(_))
        && matches!(inquiry.survey.get::<PartialObjectMeta<Secret>>(key).await, Ok(None))
    {
        return Link::broken(
            name,
            format!(
                "it is gone, and the operator has not put it back; see {}",
                inquiry.survey.flags.lanyard("doctor")
            ),
        );
    }
    Link::reported(name, said)
}

/// The longest of `paths` that ends a word of `message`.
fn named_in<'a>(message: &str, paths: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let ends_a_word = |path: &&str| {
        message.match_indices(path).any(|(at, _)| {
            message[at + path.len()..].chars().next().is_none_or(|c| ":;, ".contains(c))
        })
    };
    paths.filter(ends_a_word).max_by_key(|path| path.len())
}

/// An item, which has been read unless the operator says that it could not be.
fn read(name: String, said: &Said, is_meant: bool) -> Link {
    match said {
        _ if is_meant && said.is_for(&OF_ITEMS) => Link::reported(name, said),
        Said::Ready(_) => Link::ok(name, ""),
        _ if said.is_for(&AFTER_ITEMS) => Link::ok(name, ""),
        _ => Link::waiting(name),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_path_is_not_blamed_for_one_that_holds_it() {
        let paths = || ["db", "apps/db", "apps/db2"].into_iter();
        for path in paths() {
            assert_eq!(
                super::named_in(&format!("cannot read secret/{path}: no"), paths()),
                Some(path)
            );
        }
        assert_eq!(super::named_in("it is sealed", paths()), None);
    }
}
