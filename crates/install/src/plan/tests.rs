use lanyard_runtime::Scope;

use super::*;
use crate::testing::{ALL, given, watching};
use crate::wanted;

/// The objects of an instance, CRDs aside.
fn objects(scope: &Scope, flags: &[&str]) -> Vec<Object> {
    let mut objects = wanted::objects(&ALL, scope, &given(&flags.join(" "))).unwrap();
    objects.retain(|object| !matches!(object, Object::Crd(_)));
    objects
}

fn find<'a>(objects: &'a mut [Object], name: &str) -> &'a mut Object {
    objects.iter_mut().find(|object| object.to_string() == name).unwrap()
}

/// Plans for a cluster that has `found`, and the namespaces `a` and `b`.
fn plan(scope: &Scope, found: Vec<Object>) -> Result<Plan, PlanError> {
    let namespaces = ["a", "b", "kube-system"].map(String::from).into();
    install(
        &Instance::of(scope),
        &objects(scope, &[]),
        &Observed { objects: found, namespaces },
        ForeignCrds::Leave,
        &HubFlags(vec!["--context blue".into()]),
    )
}

/// The steps that create or delete.
fn changes(plan: &Plan) -> Vec<String> {
    plan.steps.iter().filter(|step| step.action != Operation::Update).map(Step::to_string).collect()
}

fn position(plan: &Plan, text: &str) -> usize {
    plan.steps.iter().position(|step| step.to_string().contains(text)).unwrap()
}

#[test]
fn permissions_are_held_only_under_the_policies() {
    let scope = ALL.default_scope();
    let (limit, right) = ("PolicyBinding lanyard.tokens", "ClusterRoleBinding lanyard:watched");
    let first = plan(&scope, Vec::new()).unwrap();
    assert!(position(&first, limit) < position(&first, right));
    let last = uninstall(&Instance::of(&scope), &objects(&scope, &[])).unwrap();
    assert!(position(&last, right) < position(&last, limit));
    assert!(!changes(&last).iter().any(|step| step.contains("Namespace")));
}

#[test]
fn only_what_differs_is_created_or_deleted() {
    let cases: [(&[&str], &[&str], &[&str]); 3] = [
        (&["a"], &["a"], &[]),
        (&["a", "b"], &["a"], &["delete RoleBinding b/lanyard:watched"]),
        (
            &[],
            &["a"],
            &[
                "create ClusterRole lanyard:cluster",
                "create RoleBinding a/lanyard:watched",
                "create ClusterRoleBinding lanyard:cluster",
                "delete ClusterRoleBinding lanyard:watched",
            ],
        ),
    ];
    for (before, after, expected) in cases {
        let plan = plan(&watching(after), objects(&watching(before), &[])).unwrap();
        assert_eq!(changes(&plan), expected, "{before:?} to {after:?}");
    }
}

#[test]
fn a_binding_of_another_role_is_made_anew() {
    let (scope, name) = (watching(&["a"]), "RoleBinding a/lanyard:watched");
    let mut found = objects(&scope, &[]);
    let Object::RoleBinding(binding) = find(&mut found, name) else { unreachable!() };
    binding.role_ref.name = "older".into();
    assert_eq!(
        changes(&plan(&scope, found).unwrap()),
        [format!("delete {name}"), format!("create {name}")]
    );
}

#[test]
fn a_missing_namespace_or_a_tenants_binding_stops_nothing() {
    let scope = watching(&["a", "b", "later"]);
    let mut found = objects(&watching(&["a"]), &[]);
    find(&mut found, "RoleBinding a/lanyard:watched").meta_mut().labels = None;
    let plan = plan(&scope, found).unwrap();
    assert_eq!(changes(&plan), ["create RoleBinding b/lanyard:watched"]);
    assert!(!plan.steps.iter().any(|step| step.object.key().namespace == "a"));
    assert!(plan.notes[0].starts_with("RoleBinding a/lanyard:watched belongs to someone else"));
    assert!(plan.notes[1].starts_with("namespace later does not exist"));
}

#[test]
fn what_is_anothers_is_refused() {
    let base = || ALL.default_scope();
    let mut helms = objects(&base(), &[]);
    for labels in helms.iter_mut().filter_map(|object| object.meta_mut().labels.as_mut()) {
        labels.insert("app.kubernetes.io/managed-by".into(), "Helm".into());
    }
    let mut strangers = objects(&base(), &[]);
    find(&mut strangers, "ClusterRole lanyard:own").meta_mut().labels = None;
    let cases = [
        (helms, "belongs to Helm release lanyard"),
        (strangers, "ClusterRole lanyard:own exists and belongs to someone else"),
        (objects(&Scope { namespace: "a".into(), ..base() }, &[]), "pass --namespace a"),
        (objects(&Scope { name: "first".into(), ..base() }, &[]), "belongs to instance first"),
        (objects(&base(), &["--image=lanyard:1"]), "pass --image lanyard:1 to keep it"),
        (
            objects(&base(), &["--image=i"]),
            "delete deployment lanyard -n lanyard-system --context blue`",
        ),
    ];
    for (found, expected) in cases {
        let refusal = plan(&base(), found).unwrap_err().to_string();
        assert!(refusal.contains(expected), "{refusal}");
    }
}
