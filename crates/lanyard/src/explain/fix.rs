//! The smallest manifests that mend a chain. No I/O.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::ServiceAccount;
use k8s_openapi::api::rbac::v1::{Role, RoleBinding, RoleRef, Subject};
use lanyard_api::gateway::{GrantFrom, GrantTo, ReferenceGrant, ReferenceGrantSpec};
use lanyard_runtime::Key;
use lanyard_runtime::digest::Digest;
use serde_json::{Value, json};

use crate::install::Right;
use crate::survey::Reference;

const TARGETS_IN_ONE_GRANT: usize = 16;

/// What one link lacks.
#[derive(Clone, Debug, PartialEq)]
pub enum Fix {
    Grant(Box<Reference>),
    Account(Key),
    /// A right of a ServiceAccount, in a namespace.
    Right(Key, String, Right),
    /// An object, whole.
    Object(Value),
}

/// As few objects as give exactly `fixes`. A new one is named for what it holds, so that applying
/// it replaces nobody's.
pub fn manifests(fixes: &[Fix]) -> Vec<Value> {
    let (mut objects, mut grants, mut rights) =
        (Vec::new(), BTreeMap::<_, BTreeSet<_>>::new(), BTreeMap::<_, BTreeSet<_>>::new());
    for fix in fixes {
        let object = match fix {
            Fix::Object(object) => object.clone(),
            Fix::Account(key) => {
                json!(ServiceAccount { metadata: key.metadata(), ..Default::default() })
            }
            Fix::Right(account, namespace, right) => {
                rights.entry((namespace, account)).or_default().insert(right);
                continue;
            }
            Fix::Grant(it) => {
                let from =
                    (&it.namespace, &it.from.namespace, &it.from_kind.group, &it.from_kind.kind);
                grants.entry(from).or_default().insert((&it.kind.group, &it.kind.kind, &it.name));
                continue;
            }
        };
        if !objects.contains(&object) {
            objects.push(object);
        }
    }
    for ((namespace, tenant, group, kind), targets) in grants {
        let is_covered = |(group, kind, name): &&(&String, &String, &Option<String>)| {
            name.is_some() && targets.contains(&(group, kind, &None))
        };
        let targets = targets.iter().filter(|it| !is_covered(it));
        let targets: Vec<_> = targets
            .map(|&(group, kind, name)| GrantTo {
                group: group.clone(),
                kind: kind.clone(),
                name: name.clone(),
            })
            .collect();
        for to in targets.chunks(TARGETS_IN_ONE_GRANT) {
            let from = vec![GrantFrom {
                group: group.clone(),
                kind: kind.clone(),
                namespace: tenant.clone(),
            }];
            let spec = ReferenceGrantSpec { from, to: to.into() };
            let metadata =
                named(namespace, &format!("{tenant}-{}", kind.to_lowercase()), &json!(spec))
                    .metadata();
            objects.push(json!(ReferenceGrant { metadata, spec }));
        }
    }
    for ((namespace, account), rights) in rights {
        let rules = Some(Vec::from_iter(rights.into_iter().map(Right::rule)));
        let key =
            named(namespace, &format!("{}-{}", account.namespace, account.name), &json!(rules));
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
        objects.push(json!(Role { metadata: key.metadata(), rules }));
        objects.push(json!(RoleBinding {
            metadata: key.metadata(),
            role_ref,
            subjects: Some(vec![subject])
        }));
    }
    objects
}

fn named(namespace: &str, start: &str, content: &Value) -> Key {
    Key::new(
        namespace,
        format!("{start}-{}", &Digest::of(content.to_string().as_bytes()).hex()[..6]),
    )
}

#[cfg(test)]
mod tests {
    use lanyard_api::porch::PackageVariant;

    use super::*;
    use crate::survey::Refers;

    #[test]
    fn one_grant_names_just_what_is_referred_to() {
        let variant: PackageVariant = serde_json::from_value(json!({
            "metadata": {"name": "v", "namespace": "team"},
            "spec": {"upstream": {"namespace": "fleet", "repo": "a"}, "downstream": {"namespace": "fleet", "repo": "b"}},
        }))
        .unwrap();
        let mut references = variant.references();
        let targets = |references: &[Reference]| {
            let manifests = manifests(&Vec::from_iter(
                references.iter().cloned().map(Box::new).map(Fix::Grant),
            ));
            assert_eq!(
                (manifests.len(), &manifests[0]["metadata"]["namespace"]),
                (1, &json!("fleet"))
            );
            Vec::from_iter(
                manifests[0]["spec"]["to"].as_array().unwrap().iter().map(|it| it["name"].clone()),
            )
        };
        assert_eq!(targets(&references), [json!("a"), json!("b")]);
        references[0].name = None;
        assert_eq!(targets(&references), [Value::Null]);
    }
}
