//! `lanyard cluster add --print`: what `add` would make, as YAML for Git.

use anyhow::Result;
use serde::Serialize;
use serde_json::json;

use crate::credential::TOKEN_KEY;
use crate::enrolment::{ALL_NAMESPACES_EXPOSURE, Enrolment, RemotePermissions, access_namespace};
use crate::renewal::RENEW_AT_ANNOTATION;

/// Whose manifests to print.
#[derive(Clone, Copy, Debug)]
pub enum ManifestSide {
    /// The cluster's, then the hub's.
    Both,
    /// The credential Secret, without a token.
    Hub,
    /// The account and its permissions.
    Remote,
}

/// The manifests of `side`, each side under a comment that says where it goes.
pub fn render(
    side: ManifestSide,
    enrolment: &Enrolment,
    permissions: &RemotePermissions,
) -> Result<String> {
    Ok(match side {
        ManifestSide::Both => format!("{}\n{}", remote(enrolment, permissions)?, hub(enrolment)?),
        ManifestSide::Hub => hub(enrolment)?,
        ManifestSide::Remote => remote(enrolment, permissions)?,
    })
}

/// The policies come first, so that the account never has a permission without its limits.
fn remote(enrolment: &Enrolment, permissions: &RemotePermissions) -> Result<String> {
    let Enrolment { entry, account, endpoint, .. } = enrolment;
    let at = match endpoint.server.as_str() {
        "" => String::new(),
        server => format!(", at {server}"),
    };
    let mut text = format!("# ===== For the cluster {}{at} =====\n", entry.profile.name);
    if enrolment.all_namespaces {
        text.extend(ALL_NAMESPACES_EXPOSURE.lines().map(|line| format!("# {line}\n")));
    }
    for (policy, enforcement) in account.policies() {
        text += &documents([policy])?;
        text += &documents([enforcement])?;
    }
    let (role, binding) = account.revocation();
    text += &documents([access_namespace()])?;
    text += &documents([account.service_account()])?;
    text += &documents([role])?;
    text += &documents(enrolment.roles(permissions))?;
    text += &documents([binding].into_iter().chain(enrolment.bindings()))?;
    text += &documents(enrolment.cluster_bindings())?;
    Ok(text)
}

fn hub(enrolment: &Enrolment) -> Result<String> {
    let (account, secret) = (enrolment.account.key(), enrolment.entry.credential());
    // To sed, `&` is the line that it read. Without a time for renewal, that is due at once.
    let patch = json!({"metadata": {"annotations": {RENEW_AT_ANNOTATION: null}}, "stringData": {TOKEN_KEY: "&"}});
    Ok(format!(
        "\
# ===== For the hub =====
# Once both sides are applied, put in a first token, with your contexts for REMOTE and HUB. The
# operator replaces it at once. Keep it, and the annotations that the operator adds, out of Git.
#
#   kubectl --context REMOTE create token {} -n {} --duration 1h |
#     sed 's|.*|{patch}|' |
#     kubectl --context HUB patch secret {} -n {} --type merge --field-manager=lanyard --patch-file /dev/stdin
{}",
        account.name,
        account.namespace,
        secret.name,
        secret.namespace,
        documents([enrolment.credential()])?
    ))
}

fn documents(objects: impl IntoIterator<Item: Serialize>) -> Result<String> {
    objects
        .into_iter()
        .map(|object| Ok(format!("---\n{}", serde_saphyr::to_string(&object)?)))
        .collect()
}
