use lanyard_runtime::Scope;
use lanyard_runtime::installed;
use lanyard_runtime::scope::{Namespaces, RbacScope, ScopeFlags};

use super::*;

fn given(line: &str) -> ScopeFlags {
    ScopeFlags::new(&ALL, Values::among(&ALL.scope_flags(), line.split_whitespace()))
}

const UNUSUAL: &str = "--hub-id=hub --modules=packages --watch-namespaces=a --rbac-scope=cluster \
    --inventory-namespaces=fleet --delegate-accounts=d --token-audiences=z,t --injectable-kinds=k \
    --slice-role=edit --platform-namespaces=a";

fn unusual() -> Scope {
    Scope {
        hub_id: Some("hub".into()),
        modules: vec!["packages"],
        watch: Namespaces::one("a"),
        rbac: RbacScope::Cluster,
        inventory: ["fleet".into()].into(),
        delegate_accounts: ["d".into()].into(),
        token_audiences: vec!["z".into(), "t".into()],
        settings: [
            ("injectable-kinds", "k".into()),
            ("platform-namespaces", "a".into()),
            ("slice-role", "edit".into()),
            ("watch-selector", String::new()),
        ]
        .into(),
        ..Scope::default()
    }
}

#[test]
fn only_the_flags_that_are_given_replace_a_setting() {
    let (default, unusual) = (ALL.default_scope(), unusual());
    assert_eq!(given(UNUSUAL).over(&default).unwrap(), unusual);
    assert_eq!(given("").over(&unusual).unwrap(), unusual);
    assert_eq!(given("--rbac-scope=auto").over(&unusual).unwrap().rbac, RbacScope::Auto);
    assert!(given("--rbac-scope=namespaces").over(&unusual).is_ok());
    assert!(given("--rbac-scope=namespaces").over(&default).is_err());
}

#[test]
fn modules_keep_one_order_however_they_are_named() {
    let scope = given("--modules=packages,peering,secrets,secrets").over(&ALL.default_scope());
    assert_eq!(
        scope.unwrap().modules,
        ["secrets", "peering-consumer", "peering-provider", "packages"]
    );
}

#[test]
fn watch_scope_and_binding_scope_are_separate() {
    let list = Some(Namespaces::or_all(["a", "b"]));
    let cases = [
        ("--rbac-scope=auto", Some(Namespaces::All)),
        ("--rbac-scope=auto --watch-namespaces=a,b,", list.clone()),
        ("--rbac-scope=cluster", Some(Namespaces::All)),
        ("--rbac-scope=cluster --watch-namespaces=a,b", Some(Namespaces::All)),
        ("--rbac-scope=namespaces", None),
        ("--rbac-scope=namespaces --watch-namespaces=a,b", list),
    ];
    for (line, bound) in cases {
        let scope = given(line).over(&ALL.default_scope());
        assert_eq!(scope.ok().map(|scope| scope.bound()), bound, "{line}");
    }
}

#[test]
fn a_bad_setting_is_named() {
    let cases = [
        "--name=My.App",
        "--hub-id=a/b",
        "--watch-namespaces=*",
        "--watch-namespaces=",
        "--rbac-scope=all",
        "--delegate-accounts=lanyard",
        "--token-audiences=a'b",
        "--token-audiences=https://kubernetes.default.svc",
        "--injectable-kinds=secrets",
        "--modules=",
        "--modules=secrets,encryption",
        "--modules=peering --watch-namespaces=a",
        "--slice-role=",
        "--slice-role=a/b",
        "--platform-namespaces=*",
        "--platform-namespaces=a,b --watch-namespaces=a --inventory-namespaces=b",
        "--watch-selector=",
        "--watch-selector=team:a",
        "--watch-selector=team --watch-namespaces=a",
        "--watch-selector=team --watch-namespaces=a --rbac-scope=cluster",
        "--watch-selector=team --rbac-scope=namespaces",
    ];
    for line in cases {
        let UsageError(error) = given(line).scope().unwrap_err();
        assert!(error.starts_with(line.split('=').next().unwrap()), "{line}: {error}");
    }
}

#[test]
fn a_scope_is_read_back_as_it_was_recorded() {
    let elsewhere = Scope { name: "other".into(), namespace: "elsewhere".into(), ..unusual() };
    let emptied = given("--delegate-accounts= --injectable-kinds=").over(&unusual()).unwrap();
    let selecting = given("--watch-selector=team,shard!=b").over(&ALL.default_scope()).unwrap();
    for recorded in [ALL.default_scope(), elsewhere, emptied, selecting] {
        let mut metadata = recorded.key().metadata();
        metadata.annotations = Some(installed::annotations(&recorded));
        let account = k8s_openapi::api::core::v1::ServiceAccount { metadata, ..Default::default() };
        assert_eq!(installed::scope_of(&ALL, &account), recorded);
    }
}

#[test]
fn a_selector_narrows_what_is_served_and_one_that_is_not_valid_serves_nothing() {
    let namespaces = [("a", "yes"), ("b", "no")].map(|(name, value)| {
        let mut metadata = lanyard_runtime::Key::cluster_scoped(name).metadata();
        metadata.labels = Some([("team".into(), value.into())].into());
        k8s_openapi::api::core::v1::Namespace { metadata, ..Default::default() }
    });
    let mut scope = ALL.default_scope();
    assert_eq!(scope.served(&namespaces), Namespaces::All);
    scope.settings.insert("watch-selector", "team=yes".into());
    assert_eq!(scope.served(&namespaces), Namespaces::one("a"));
    // As if the record on the ServiceAccount had been edited.
    scope.settings.insert("watch-selector", "team: yes".into());
    assert_eq!(scope.served(&namespaces), Namespaces::Only([].into()));
    assert!(given("").over(&scope).is_err());
}

#[test]
fn each_setting_has_one_name_and_accepts_its_default() {
    let settings = ALL.settings_of(ALL.all);
    for setting in ALL.all.iter().flat_map(|module| module.settings).chain(ALL.common) {
        let flag = setting.flag();
        assert!(
            settings.iter().any(|known| known.flag() == flag),
            "two settings are {}",
            flag.name
        );
        assert_eq!(
            flag.default.map_or(Ok(()), |text| setting.check(text)),
            Ok(()),
            "{}",
            flag.name
        );
    }
}

#[test]
fn a_mistake_in_the_proxys_settings_is_refused_and_no_password_is_repeated() {
    let flags = [&PROXY.flag, &NO_PROXY.flag, &PROXY_FILE.flag];
    let cases = [
        ("--proxy=http://me:hunter2@p:1", "--proxy: a user or password"),
        ("--proxy=p:1", "--proxy: write it as"),
        ("--proxy=http://p:1 --no-proxy=a,https://b", "--no-proxy: write each entry"),
        ("--proxy=http://p:1 --proxy-credentials-file=/absent", "--proxy-credentials-file: cannot"),
        ("--no-proxy=.svc", "--no-proxy has no effect without --proxy"),
    ];
    for (line, expected) in cases {
        let UsageError(error) = guard(&Values::among(&flags, line.split(' '))).unwrap_err();
        assert!(error.starts_with(expected) && !error.contains("hunter2"), "{error}");
    }
}
