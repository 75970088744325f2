//! The smallest manifests that mend a chain. No I/O.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::ServiceAccount;
use k8s_openapi::api::rbac::v1::{Role, RoleBinding, RoleRef, Subject};
use lanyard_api::gateway::{GrantFrom, GrantTo, ReferenceGrant, ReferenceGrantSpec, SecretAccess};
use lanyard_runtime::Key;
use lanyard_runtime::digest::Digest;
use lanyard_runtime::inspect::{ManifestFix, MissingGrant};
use lanyard_runtime::permissions::Privilege;
use serde_json::{Value, json};

/// The limit of the Gateway API's CRD.
const TARGETS_IN_ONE_GRANT: usize = 16;

/// As few objects as give exactly `fixes`.
pub fn manifests(fixes: &[ManifestFix]) -> Vec<Value> {
    let mut objects = Vec::new();
    let (mut grants, mut permissions) =
        (BTreeMap::<_, Vec<_>>::new(), BTreeMap::<_, BTreeSet<_>>::new());
    for fix in fixes {
        let object = match fix {
            ManifestFix::Object(object) => object.clone(),
            ManifestFix::Account(key) => {
                json!(ServiceAccount { metadata: key.metadata(), ..Default::default() })
            }
            ManifestFix::Permission(account, namespace, privilege) => {
                permissions.entry((namespace, account)).or_default().insert(privilege);
                continue;
            }
            ManifestFix::Grant(grant) => {
                let MissingGrant { namespace, from_namespace, from_kind, .. } = &**grant;
                let ends = (namespace, from_namespace, &from_kind.group, &from_kind.kind);
                // The annotation that allows writing holds for a whole grant.
                let writes = grant.secret_access == Some(SecretAccess::Write);
                grants.entry((ends, writes)).or_default().push(&**grant);
                continue;
            }
        };
        if !objects.contains(&object) {
            objects.push(object);
        }
    }
    for (((namespace, tenant, group, kind), _), missing) in grants {
        let from =
            GrantFrom { group: group.clone(), kind: kind.clone(), namespace: tenant.clone() };
        objects.extend(reference_grants(namespace, &from, &missing));
    }
    for ((namespace, account), privileges) in permissions {
        objects.extend(role_and_binding(namespace, account, privileges));
    }
    objects
}

fn reference_grants(namespace: &str, from: &GrantFrom, missing: &[&MissingGrant]) -> Vec<Value> {
    let targets = BTreeSet::from_iter(
        missing.iter().map(|grant| (&grant.kind.group, &grant.kind.kind, &grant.name)),
    );
    // A grant to the whole kind covers each name.
    let needed = targets
        .iter()
        .filter(|&&(group, kind, name)| name.is_none() || !targets.contains(&(group, kind, &None)));
    let needed = Vec::from_iter(needed.map(|&(group, kind, name)| GrantTo {
        group: group.clone(),
        kind: kind.clone(),
        name: name.clone(),
    }));
    let access = missing.iter().find_map(|grant| grant.secret_access);
    let suffix = if access == Some(SecretAccess::Write) { "-write" } else { "" };
    let grants = needed.chunks(TARGETS_IN_ONE_GRANT).map(|to| {
        let spec = ReferenceGrantSpec { from: vec![from.clone()], to: to.into() };
        let prefix = format!("{}-{}{suffix}", from.namespace, from.kind.to_lowercase());
        let metadata = new_key(namespace, &prefix, &json!(spec)).metadata();
        json!(ReferenceGrant { metadata, spec }.allowing(access))
    });
    grants.collect()
}

fn role_and_binding(
    namespace: &str,
    account: &Key,
    privileges: BTreeSet<&Privilege>,
) -> [Value; 2] {
    let rules = Some(Vec::from_iter(privileges.into_iter().map(Privilege::rule)));
    let key = new_key(namespace, &format!("{}-{}", account.namespace, account.name), &json!(rules));
    let role_ref = RoleRef {
        api_group: "rbac.authorization.k8s.io".into(),
        kind: "Role".into(),
        name: key.name.clone(),
    };
    let subject = Subject {
        api_group: None,
        kind: "ServiceAccount".into(),
        name: account.name.clone(),
        namespace: Some(account.namespace.clone()),
    };
    let binding = RoleBinding { metadata: key.metadata(), role_ref, subjects: Some(vec![subject]) };
    [json!(Role { metadata: key.metadata(), rules }), json!(binding)]
}

/// A name that ends in a hash of `content`, so that applying the object replaces nobody's.
fn new_key(namespace: &str, prefix: &str, content: &Value) -> Key {
    let hash = Digest::of(content.to_string().as_bytes()).hex();
    Key::new(namespace, format!("{prefix}-{}", &hash[..6]))
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::Secret;
    use kube::core::ApiResource;
    use lanyard_api::lanyard::SyncedSecret;
    use lanyard_api::porch::{PackageVariant, Repository};

    use super::*;

    #[test]
    fn one_grant_names_just_what_is_referred_to() {
        let targets = |names: [Option<&str>; 2]| {
            let manifests = manifests(&names.map(|name| {
                ManifestFix::Grant(Box::new(MissingGrant {
                    from_kind: ApiResource::erase::<PackageVariant>(&()),
                    from_namespace: "team".into(),
                    kind: ApiResource::erase::<Repository>(&()),
                    namespace: "fleet".into(),
                    name: name.map(str::to_owned),
                    secret_access: None,
                }))
            }));
            assert_eq!(
                (manifests.len(), &manifests[0]["metadata"]["namespace"]),
                (1, &json!("fleet"))
            );
            Vec::from_iter(
                manifests[0]["spec"]["to"].as_array().unwrap().iter().map(|to| to["name"].clone()),
            )
        };
        assert_eq!(targets([Some("a"), Some("b")]), [json!("a"), json!("b")]);
        assert_eq!(targets([None, Some("b")]), [Value::Null]);
    }

    #[test]
    fn reading_and_writing_a_secret_get_a_grant_each() {
        let manifests = manifests(&[SecretAccess::Read, SecretAccess::Write].map(|access| {
            ManifestFix::Grant(Box::new(MissingGrant {
                from_kind: ApiResource::erase::<SyncedSecret>(&()),
                from_namespace: "team".into(),
                kind: ApiResource::erase::<Secret>(&()),
                namespace: "shop".into(),
                name: Some("db".into()),
                secret_access: Some(access),
            }))
        }));
        let (read, write) = (&manifests[0]["metadata"], &manifests[1]["metadata"]);
        assert_ne!(read["name"], write["name"]);
        assert_eq!(read["annotations"], Value::Null);
        assert_eq!(write["annotations"], json!({"lanyard.dev/allow": "write"}));
    }
}
