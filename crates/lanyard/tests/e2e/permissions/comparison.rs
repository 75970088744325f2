//! What was granted against what was done. No I/O.

use std::collections::BTreeSet;
use std::fmt;

use k8s_openapi::api::rbac::v1::PolicyRule;
use lanyard_runtime::scope::Namespaces;
use lanyard_sandbox::AuditEvent;

/// One verb on one resource, as a rule grants it or as a request needs it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Action {
    group: String,
    /// With its subresource, if any.
    resource: String,
    verb: String,
    name: Option<String>,
}

impl Action {
    pub fn new(verb: &str, group: &str, resource: &str, name: Option<&str>) -> Self {
        let [verb, group, resource] = [verb, group, resource].map(str::to_owned);
        Self { group, resource, verb, name: name.map(str::to_owned) }
    }

    /// All that `rules` grant, one by one. A wildcard stays a word, which no request matches.
    pub fn granted_by(rules: &[PolicyRule]) -> BTreeSet<Self> {
        let mut actions = BTreeSet::new();
        for rule in rules {
            let mut names = Vec::from_iter(
                rule.resource_names.iter().flatten().map(|name| Some(name.as_str())),
            );
            names.extend(names.is_empty().then_some(None));
            for group in rule.api_groups.iter().flatten() {
                for resource in rule.resources.iter().flatten() {
                    for verb in &rule.verbs {
                        actions.extend(
                            names.iter().map(|&name| Self::new(verb, group, resource, name)),
                        );
                    }
                }
            }
        }
        actions
    }

    fn covers(&self, other: &Self) -> bool {
        (&self.group, &self.resource, &self.verb) == (&other.group, &other.resource, &other.verb)
            && (self.name.is_none() || self.name == other.name)
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let words = [&self.verb, &self.group, &self.resource].into_iter().chain(&self.name);
        f.write_str(&Vec::from_iter(words.filter(|word| !word.is_empty()).cloned()).join(" "))
    }
}

/// A ClusterRole, and where the operator is bound to it.
#[derive(Debug)]
pub struct Role {
    pub name: String,
    pub bound: Namespaces,
    pub actions: BTreeSet<Action>,
}

impl Role {
    fn holds_for(&self, usage: &Usage) -> bool {
        self.bound == Namespaces::All
            || usage.namespace.as_ref().is_some_and(|namespace| self.bound.contains(namespace))
    }

    pub fn allows(&self, usage: &Usage) -> bool {
        self.holds_for(usage) && self.actions.iter().any(|action| action.covers(&usage.action))
    }
}

/// Something that the API server let the operator do.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Usage {
    pub action: Action,
    pub namespace: Option<String>,
}

impl Usage {
    /// What a request shows, if it succeeded. A `get` may be there to learn that an object is gone.
    pub fn of(request: &AuditEvent) -> Option<Self> {
        if !(succeeded(request) || (request.verb == "get" && request.code == 404)) {
            return None;
        }
        // What is done as somebody else needs their permissions, and only this one of the operator's.
        if let Some(user) = &request.impersonated {
            let (namespace, name) = user.strip_prefix("system:serviceaccount:")?.split_once(':')?;
            let action = Action::new("impersonate", "", "serviceaccounts", Some(name));
            return Some(Self { action, namespace: Some(namespace.to_owned()) });
        }
        let path = [request.resource.as_deref()?].into_iter().chain(request.subresource.as_deref());
        let resource = Vec::from_iter(path).join("/");
        let action = Action::new(&request.verb, &request.group, &resource, request.name.as_deref());
        Some(Self { action, namespace: request.namespace.clone() })
    }
}

pub fn succeeded(request: &AuditEvent) -> bool {
    (200..300).contains(&request.code)
}

/// Each refusal among the operator's `requests`, and each permission that neither they nor the `implied`
/// usages needed. A usage that two roles allow shows the need of neither.
pub fn compare(roles: &[Role], requests: &[AuditEvent], implied: &[Usage]) -> Vec<String> {
    let refused = requests.iter().filter(|request| request.code == 403);
    let mut findings =
        Vec::from_iter(refused.map(|request| format!("refused: {} {}", request.verb, request.uri)));
    let usages = BTreeSet::from_iter(requests.iter().filter_map(Usage::of).chain(implied.to_vec()));
    let needs_its_role =
        |usage: &&Usage| roles.iter().filter(|role| role.allows(usage)).count() == 1;
    let usages = Vec::from_iter(usages.iter().filter(needs_its_role));
    for role in roles {
        for action in &role.actions {
            if !usages.iter().any(|usage| role.holds_for(usage) && action.covers(&usage.action)) {
                findings.push(format!("unused in {}: {action}", role.name));
            }
        }
    }
    findings
}

#[test]
fn only_a_success_of_that_very_permission_in_that_very_namespace_counts() {
    let role =
        |name: &str, bound, action| Role { name: name.into(), bound, actions: [action].into() };
    let permission = Action::new("patch", "apps", "deployments", Some("web"));
    let roles = [role("watched", Namespaces::one("a"), permission.clone())];
    let used = AuditEvent {
        user: "operator".into(),
        impersonated: None,
        verb: "patch".into(),
        group: "apps".into(),
        resource: Some("deployments".into()),
        subresource: None,
        namespace: Some("a".into()),
        name: Some("web".into()),
        code: 200,
        uri: "/web".into(),
    };
    let but = |change: fn(&mut AuditEvent)| {
        let mut request = used.clone();
        change(&mut request);
        vec![request]
    };
    let as_delegate =
        but(|request| request.impersonated = Some("system:serviceaccount:a:delegate".into()));
    let unused = &["unused in watched: patch apps deployments web"][..];
    let cases = [
        (but(|_| ()), &[][..]),
        (Vec::new(), unused),
        (but(|request| request.verb = "update".into()), unused),
        (but(|request| request.group = "example.com".into()), unused),
        (but(|request| request.resource = Some("daemonsets".into())), unused),
        (but(|request| request.subresource = Some("status".into())), unused),
        (but(|request| request.name = Some("other".into())), unused),
        (but(|request| request.namespace = Some("b".into())), unused),
        (but(|request| request.namespace = None), unused),
        (but(|request| request.code = 404), unused),
        (but(|request| request.code = 409), unused),
        (as_delegate.clone(), unused),
        (but(|request| request.code = 403), &["refused: patch /web", unused[0]]),
        ([but(|_| ()), but(|request| request.code = 403)].concat(), &["refused: patch /web"]),
    ];
    for (requests, expected) in cases {
        assert_eq!(compare(&roles, &requests, &[]), expected, "{requests:?}");
    }

    let twice = [Namespaces::All, Namespaces::one("a")]
        .map(|bound| role("watched", bound, permission.clone()));
    assert_eq!(compare(&twice, &but(|_| ()), &[]), [unused[0]; 2]);

    // Verbs that no request has need evidence of their own.
    let on_delegate = |verb| Action::new(verb, "", "serviceaccounts", Some("delegate"));
    let roles =
        ["impersonate", "use"].map(|verb| role(verb, Namespaces::one("a"), on_delegate(verb)));
    let implied = [Usage { action: on_delegate("use"), namespace: Some("a".into()) }];
    assert_eq!(compare(&roles, &but(|_| ()), &[]).len(), 2);
    assert_eq!(compare(&roles, &as_delegate, &[]), ["unused in use: use serviceaccounts delegate"]);
    assert_eq!(compare(&roles, &as_delegate, &implied), [""; 0]);
}
