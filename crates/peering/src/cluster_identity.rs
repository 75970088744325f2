//! This cluster's own ID and key, which the operator keeps in its namespace.

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use lanyard_access::credential::value;
use lanyard_runtime::names::is_dns_label;
use lanyard_runtime::{Key, Operator, Problem, Reason};

use crate::crypto::{KeyPair, KeyType};
use crate::names::{self, ID_CONFIG_MAP, KEYS_SECRET};

const ID: &str = "CLUSTER_ID";

/// Publishes the cluster's ID: the configured one, or else the one it had, or else the hub's.
pub async fn id(operator: &Operator, configured: Option<&str>) -> Result<String, Problem> {
    let (hub, key) = (&operator.hub, Key::new(&operator.scope.namespace, ID_CONFIG_MAP));
    let found = hub.get::<ConfigMap>(&key).await?;
    let stored = found.as_ref().and_then(|found| found.data.as_ref()?.get(ID)).map(String::as_str);
    let id =
        configured.or(stored.filter(|id| is_dns_label(id))).unwrap_or(&operator.hub_id).to_owned();
    let data = Some(names::map(&[(ID, &id)]));
    if stored != Some(&id) {
        let metadata = names::labelled(&key, &[("app.kubernetes.io/name", "clusterid-configmap")]);
        match found {
            Some(found) => hub.replace(&ConfigMap { data, ..found }).await?,
            None => hub.create(&ConfigMap { metadata, data, ..Default::default() }).await?,
        };
    }
    Ok(id)
}

/// The cluster's key pair. It is made if there is none, and never replaced.
pub async fn keys(operator: &Operator, type_: KeyType) -> Result<KeyPair, Problem> {
    let key = Key::new(&operator.scope.namespace, KEYS_SECRET);
    let unusable =
        |why| Problem::new(Reason::CredentialUnavailable, format!("Secret {key}: {why}"));
    if let Some(secret) = operator.hub.get::<Secret>(&key).await? {
        return KeyPair::parse(value(&secret, "privateKey").unwrap_or_default()).map_err(unusable);
    }
    let keys = KeyPair::generate(type_).map_err(unusable)?;
    let data = [("privateKey", keys.private_pem().to_owned()), ("publicKey", keys.public().pem())];
    let data = Some(data.map(|(name, pem)| (name.to_owned(), ByteString(pem.into_bytes()))).into());
    operator.hub.create(&Secret { metadata: key.metadata(), data, ..Default::default() }).await?;
    Ok(keys)
}
