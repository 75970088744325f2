use super::*;
use crate::fixture::{file, key, layout};
use crate::hosts::KubeOne;

fn enable(selector: &str, cipher: Option<Cipher>) -> Request {
    Request::Enable(vec![selector.parse().unwrap()], cipher)
}

fn goal_on(hosts_file: &ControlPlane, current: &str, request: Request) -> Result<Goal> {
    GoalContext { hosts_file, current: &layout(current), last: None }.goal(request)
}

fn goal(current: &str, request: Request) -> Result<Goal> {
    goal_on(&ControlPlane::this_machine(), current, request)
}

fn writer(goal: &Goal, selector: &str) -> Key {
    goal.layout().ring(&selector.parse().unwrap()).writer().clone()
}

fn cipher(goal: &Goal, selector: &str) -> Option<Cipher> {
    if let Key::Local(key) = writer(goal, selector) { Some(key.cipher) } else { None }
}

#[test]
fn enabling_leaves_alone_what_is_encrypted_already() {
    let all = goal("secrets=a; configmaps=-,b", enable("*.*", None)).unwrap();
    assert_eq!(writer(&all, "secrets"), key("a"));
    assert_eq!(cipher(&all, "pods"), Some(Cipher::Secretbox));
    assert_eq!(writer(&all, "configmaps"), writer(&all, "pods"));

    let other = goal("secrets=K", enable("secrets", Some(Cipher::AesGcm))).unwrap();
    assert_eq!(cipher(&other, "secrets"), Some(Cipher::AesGcm));
}

#[test]
fn rotating_keeps_separate_keys_separate_and_remote_keys_in_place() {
    let rotated = goal("secrets,pods=a; configmaps=b; *.apps=K", Request::Rotate(None)).unwrap();
    assert_ne!(writer(&rotated, "secrets"), key("a"));
    assert_eq!(writer(&rotated, "secrets"), writer(&rotated, "pods"));
    assert_ne!(writer(&rotated, "secrets"), writer(&rotated, "configmaps"));
    assert_eq!(writer(&rotated, "deployments.apps"), key("K"));
    assert!(goal("secrets=-,a", Request::Rotate(None)).is_err());
}

#[test]
fn an_unfinished_command_makes_no_second_key() {
    let hosts_file = ControlPlane::this_machine();
    for (current, request) in
        [("secrets=-", enable("secrets", None)), ("secrets=a", Request::Rotate(None))]
    {
        let first = goal(current, request.clone()).unwrap();
        let context = GoalContext {
            hosts_file: &hosts_file,
            current: &layout(current),
            last: Some((&first, GoalState::Unfinished)),
        };
        for again in [request, Request::Apply(None)] {
            assert_eq!(context.goal(again).unwrap().layout(), first.layout());
        }
    }
}

#[test]
fn a_rotation_waits_for_another_command_to_finish() {
    let (hosts_file, current) = (ControlPlane::this_machine(), layout("secrets=a,-"));
    let last = Goal { verb: Verb::Enable, file: file("secrets=a").unwrap() };
    let context = GoalContext {
        hosts_file: &hosts_file,
        current: &current,
        last: Some((&last, GoalState::Unfinished)),
    };
    let error = context.goal(Request::Rotate(None)).unwrap_err().to_string();
    assert!(error.contains("`lanyard encryption enable` has not finished"), "{error}");
}

#[test]
fn a_kubeone_cluster_stays_as_its_next_upgrade_expects() {
    let hosts_file = |enabled, wanted| ControlPlane {
        kubeone: Some(KubeOne { enabled, custom: matches!(wanted, Wanted::Custom(_)) }),
        wanted: Some(wanted),
        ..ControlPlane::this_machine()
    };
    let generated = hosts_file(true, Wanted::On);
    let enabled = goal_on(&generated, "secrets=-", Request::Apply(None)).unwrap();
    assert_eq!(cipher(&enabled, "secrets"), Some(Cipher::AesCbc));

    let custom = hosts_file(true, Wanted::Custom(file("secrets=a").unwrap()));
    assert!(goal_on(&custom, "secrets=b", Request::Apply(None)).is_ok());
    for (hosts_file, request, cause) in [
        (&generated, enable("secrets", Some(Cipher::Secretbox)), "expects aescbc"),
        (&generated, Request::Apply(file("secrets=K")), "expects aescbc"),
        (&generated, enable("configmaps", None), "encrypted configmaps would be lost"),
        (&generated, enable("*.*", None), "encrypted *.* would be lost"),
        (&custom, Request::Rotate(None), "would overwrite"),
        (&hosts_file(false, Wanted::Off), enable("secrets", None), "enable: true"),
    ] {
        let current = if matches!(request, Request::Rotate(_)) { "secrets=a" } else { "secrets=-" };
        let error = goal_on(hosts_file, current, request).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
    assert!(goal_on(&generated, "secrets,configmaps=a", Request::Disable).is_ok());
    let wider = hosts_file(true, Wanted::Custom(file("secrets,configmaps=a").unwrap()));
    assert!(goal_on(&wider, "secrets=a", Request::Apply(None)).is_ok());
}

#[test]
fn a_rotation_that_the_next_apply_would_undo_is_refused() {
    let wanted = Some(Wanted::Custom(file("secrets=a").unwrap()));
    let hosts_file = ControlPlane { wanted, ..ControlPlane::this_machine() };
    let error = goal_on(&hosts_file, "secrets=a", Request::Rotate(None)).unwrap_err().to_string();
    assert!(error.contains("would go back to it"), "{error}");
    let meets = |now| {
        GoalContext { hosts_file: &hosts_file, current: &layout(now), last: None }.meets_features()
    };
    assert!(meets("secrets=a,b") && !meets("secrets=b,a"));
}

#[test]
fn nothing_is_decrypted_unless_somebody_asked_for_that() {
    let (hosts_file, current) = (ControlPlane::this_machine(), layout("secrets=-,a"));
    let last = |text| Goal { verb: Verb::Apply, file: file(text).unwrap() };
    for (request, last, allowed) in [
        (Request::Apply(None), None, false),
        (Request::Apply(None), Some(last("secrets=a")), false),
        (enable("pods", None), None, false),
        (Request::Apply(None), Some(last("secrets=-")), true),
        (Request::Disable, None, true),
    ] {
        let context = GoalContext {
            hosts_file: &hosts_file,
            current: &current,
            last: last.as_ref().zip(Some(GoalState::Reached)),
        };
        let outcome = context.require_meant(&request, &[Resource::new("", "secrets")].into());
        assert_eq!(outcome.is_ok(), allowed, "{request:?} after {last:?}");
    }
}
