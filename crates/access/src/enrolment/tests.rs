use k8s_openapi::ByteString;
use k8s_openapi::jiff::Timestamp;
use lanyard_api::multicluster::AccessProvider;
use lanyard_authority::Token;
use lanyard_runtime::Key;
use lanyard_runtime::names::is_label_value;
use secrecy::ExposeSecret;

use super::*;
use crate::{Pin, SECRET_READER, credential, renewal};

fn at(server: &str) -> Endpoint {
    Endpoint { server: server.into(), ..Default::default() }
}

fn entry(instance: &str, inventory: &str, name: &str) -> Entry {
    Entry { instance: Key::new("lanyard-system", instance), profile: Key::new(inventory, name) }
}

fn east() -> Enrolment {
    Enrolment {
        entry: entry("lanyard", "fleet", "east"),
        account: Account::new("lanyard", "hub"),
        cluster_id: Some("east-id".into()),
        endpoint: Endpoint {
            certificate_authority_data: Some(ByteString("ca".into())),
            tls_server_name: Some("api.east.example".into()),
            ..at("https://east.example")
        },
        namespaces: ["a".into(), "b".into()].into(),
        all_namespaces: false,
        allow_restarts: false,
        allow_adoption: false,
        labels: [("env".into(), "prod".into())].into(),
        token_lifetime: Token::SHORTEST,
    }
}

fn secret_of(enrolment: &Enrolment) -> Secret {
    let (asked, lifetime) = (Timestamp::UNIX_EPOCH, Token::SHORTEST);
    let mut secret = enrolment.credential();
    renewal::store(
        &mut secret,
        &Token { value: "t0ken".into(), asked, lifetime, stated_end: asked },
    );
    secret
}

#[test]
fn the_operator_accepts_what_is_published() {
    let mut east = east();
    east.endpoint.proxy_url = Some("socks5://proxy.example".into());
    let profile =
        ClusterProfile { status: Some(east.status(Default::default())), ..east.profile() };
    let (route, secret) = (Route::of(&profile).unwrap(), secret_of(&east));
    assert_eq!(route.credential, secret.name_any());
    assert_eq!(Pin::read(secret.annotations()).unwrap().admit(&route.endpoint), Ok(()));
    assert_eq!(credential::token(&secret).unwrap().expose_secret(), "t0ken");

    let stored = EnrolmentRecord::read(&secret).unwrap();
    assert_eq!((stored.endpoint, stored.namespaces), (east.endpoint, east.namespaces));
}

#[test]
fn restarts_are_bound_and_recorded_only_when_allowed() {
    for (allow_restarts, bound) in [(false, &[][..]), (true, &["a", "b"])] {
        let east = Enrolment { allow_restarts, ..east() };
        let bindings =
            east.bindings().into_iter().filter(|binding| binding.role_ref.name == RESTARTS_ROLE);
        assert_eq!(Vec::from_iter(bindings.filter_map(|binding| binding.namespace())), bound);
        assert_eq!(
            EnrolmentRecord::read(&secret_of(&east)).unwrap().allow_restarts,
            allow_restarts
        );
    }
}

#[test]
fn only_all_namespaces_binds_anything_cluster_wide() {
    let restarting = [DELIVERY_ROLE, RESTARTS_ROLE, ARGO_RESTARTS_ROLE];
    let cases = [
        (false, false, vec![]),
        (false, true, vec![]),
        (true, false, vec![DELIVERY_ROLE, NAMESPACES_ROLE]),
        (true, true, [&restarting[..], &[NAMESPACES_ROLE]].concat()),
    ];
    for (all_namespaces, allow_restarts, expected) in cases {
        let east = Enrolment { all_namespaces, allow_restarts, ..east() };
        let bindings = east.cluster_bindings();
        assert!(bindings.iter().all(|binding| east.account.made_cluster_wide(binding)));
        assert_eq!(Vec::from_iter(bindings.into_iter().map(|bound| bound.role_ref.name)), expected);
        assert!(east.bindings().iter().all(|binding| binding.role_ref.name != NAMESPACES_ROLE));
        let roles = east.roles(&RemotePermissions::default());
        assert_eq!(roles.iter().any(|role| role.name_any() == NAMESPACES_ROLE), all_namespaces);
    }
}

#[test]
fn all_namespaces_and_adoption_last_until_they_are_turned_off() {
    // The stored value, the flag, and the value afterwards.
    let cases = [
        (false, None, false),
        (false, Some(true), true),
        (true, None, true),
        (true, Some(false), false),
    ];
    for (before, flag, after) in cases {
        let stored = Enrolment { all_namespaces: before, allow_adoption: before, ..east() };
        let record = EnrolmentRecord::read(&stored.credential());
        let requests = [
            (EnrolmentRequest { all_namespaces: flag, ..Default::default() }, (after, before)),
            (EnrolmentRequest { allow_adoption: flag, ..Default::default() }, (before, after)),
        ];
        for (request, expected) in requests {
            let amended = found().amended(&request, record.as_ref()).unwrap();
            let written = amended.credential_over(stored.credential(), &request);
            let read = EnrolmentRecord::read(&written).unwrap();
            assert_eq!((read.all_namespaces, read.allow_adoption), expected, "{request:?}");
        }
    }
}

#[test]
fn other_providers_stay_in_the_status() {
    let provider = |name: &str| AccessProvider { name: name.into(), cluster: None };
    let access_providers = vec![provider(SECRET_READER), provider("other")];
    let status = east().status(ClusterProfileStatus { access_providers, ..Default::default() });
    let found = status
        .access_providers
        .iter()
        .map(|provider| (provider.name.as_str(), provider.cluster.is_some()));
    assert_eq!(Vec::from_iter(found), [("other", false), (SECRET_READER, true)]);
}

#[test]
fn names_do_not_run_together() {
    assert_ne!(entry("l", "a-b", "c").credential(), entry("l", "a", "b-c").credential());
    assert_ne!(Account::new("a-b", "c").key(), Account::new("a", "b-c").key());
    let longest = Account::new(&"a".repeat(63), &"b".repeat(63)).service_account();
    assert!(longest.labels().values().all(|value| is_label_value(value)));
}

#[test]
fn a_cluster_has_one_name_and_a_name_one_cluster() {
    let stored = EnrolmentRecord::read(&secret_of(&east())).unwrap();
    let proxied = Endpoint { proxy_url: Some("http://p.example".into()), ..east().endpoint };
    let (here, there) = (at("https://EAST.example:443/"), at("https://west.example"));
    let cases = [
        ("fleet", "east", "east-id", &here, None),
        ("fleet", "east", "east-id", &there, None),
        ("fleet", "east", "rebuilt", &here, None),
        ("fleet", "east", "west-id", &there, Some("is another cluster")),
        ("fleet", "west", "west-id", &there, None),
        ("fleet", "west", "west-id", &proxied, None),
        ("other", "east", "west-id", &there, None),
        ("fleet", "west", "east-id", &there, Some("was added as fleet/east")),
        ("fleet", "west", "rebuilt", &here, Some("was added as fleet/east")),
        ("other", "east", "east-id", &here, Some("was added as fleet/east")),
    ];
    for (inventory, name, id, endpoint, expected) in cases {
        let asked = Enrolment {
            entry: entry("lanyard", inventory, name),
            cluster_id: Some(id.into()),
            endpoint: endpoint.clone(),
            ..east()
        };
        match (asked.check_against(&stored, &[]), expected) {
            (Ok(()), None) => {}
            (Err(refusal), Some(text)) if refusal.to_string().contains(text) => {}
            (found, _) => panic!("{inventory}/{name} {id} {}: {found:?}", endpoint.server),
        }
    }
    let renamed_hub = Enrolment { account: Account::new("lanyard", "new"), ..east() };
    assert!(renamed_hub.check_against(&stored, &[]).unwrap_err().to_string().contains("--hub-id"));
}

#[test]
fn another_clusters_address_is_to_be_corrected_before_anything_is_removed() {
    let stored = EnrolmentRecord::read(&secret_of(&east())).unwrap();
    let entry = entry("lanyard", "fleet", "west");
    let west = Enrolment { entry, cluster_id: Some("west-id".into()), ..east() };
    let refusal = west.check_against(&stored, &["--context hub".into()]).unwrap_err().to_string();
    let (first, last) = refusal.split_once("first run").unwrap();
    assert!(first.contains("correct the address"), "{refusal}");
    assert_eq!(
        last,
        " `lanyard cluster remove east --keep-copies --inventory fleet --context hub`"
    );
}

#[test]
fn only_the_instance_that_added_a_cluster_owns_it() {
    let (east, other) = (east(), entry("other", "fleet", "east"));
    assert_eq!(east.entry.check_profile(&east.profile()), Ok(()));
    assert_eq!(east.entry.check_credential(&secret_of(&east)), Ok(()));
    assert!(
        other
            .check_profile(&east.profile())
            .unwrap_err()
            .to_string()
            .contains("lanyard-system/lanyard")
    );
    assert!(other.check_credential(&secret_of(&east)).is_err());

    let mut foreign = east.profile();
    foreign.spec.cluster_manager.name = "ocm".into();
    assert!(east.entry.check_profile(&foreign).unwrap_err().to_string().contains("manager ocm"));
}

#[test]
fn an_account_knows_the_bindings_made_for_it() {
    let account = east().account;
    let ours = account.binding(DELIVERY_ROLE, "a");
    let (mut renamed, mut unlabelled) = (ours.clone(), ours.clone());
    renamed.metadata.name = Some("from-git".into());
    unlabelled.metadata.labels = None;
    let others = Account::new("lanyard", "hub2").binding(DELIVERY_ROLE, "a");
    let bindings = [ours, renamed, unlabelled, others, account.revocation().1];
    assert_eq!(bindings.map(|binding| account.made(&binding)), [true, false, false, false, false]);
}

#[test]
fn labels_are_checked() {
    assert_eq!(parse_label("example.com/a="), Ok(("example.com/a".into(), String::new())));
    for bad in ["env", "=prod", "env=a b", "lanyard.dev/a=b", "x-k8s.io/cluster-manager=ocm"] {
        assert!(parse_label(bad).is_err(), "{bad}");
    }
}

#[test]
fn an_unsafe_endpoint_is_refused_without_being_quoted() {
    assert_eq!(check_endpoint(&east().endpoint), Ok(()));
    let cases = [
        at("http://east.example"),
        at("east.example:6443"),
        at("https://me:hunter2@east.example"),
        Endpoint { insecure_skip_tls_verify: Some(true), ..east().endpoint },
        Endpoint { proxy_url: Some("http://me:hunter2@proxy.example".into()), ..east().endpoint },
    ];
    for endpoint in cases {
        assert!(
            !check_endpoint(&endpoint).unwrap_err().to_string().contains("hunter2"),
            "{endpoint:?}"
        );
    }
}

#[test]
fn clusters_from_git_are_told_apart_by_address() {
    let from_git = Enrolment { cluster_id: None, ..east() };
    let stored = EnrolmentRecord::read(&from_git.credential()).unwrap();
    assert_eq!(east().check_against(&stored, &[]), Ok(()));
    let twin = Enrolment { entry: entry("lanyard", "fleet", "west"), ..from_git };
    assert!(twin.check_against(&stored, &[]).is_err());
    assert_eq!(
        Enrolment { endpoint: at("https://west.example"), ..twin }.check_against(&stored, &[]),
        Ok(())
    );
}

/// `east` as a kubeconfig shows it, before any flag.
fn found() -> Enrolment {
    Enrolment { namespaces: [].into(), token_lifetime: Duration::from_hours(720), ..east() }
}

#[test]
fn only_what_a_request_names_changes() {
    let before = Enrolment { allow_restarts: true, ..east() };
    let stored = EnrolmentRecord::read(&secret_of(&before));
    let after = |request: EnrolmentRequest| {
        found().amended(&request, stored.as_ref()).unwrap().credential()
    };
    let hour = Duration::from_hours(1);
    let cases = [
        (EnrolmentRequest::default(), before.clone()),
        (
            EnrolmentRequest { namespaces: ["c".into()].into(), ..Default::default() },
            Enrolment { namespaces: ["a", "b", "c"].map(Into::into).into(), ..before.clone() },
        ),
        (
            EnrolmentRequest { remove_namespaces: ["a".into()].into(), ..Default::default() },
            Enrolment { namespaces: ["b".into()].into(), ..before.clone() },
        ),
        (
            EnrolmentRequest { remove_labels: ["env".into()].into(), ..Default::default() },
            Enrolment { labels: [].into(), ..before.clone() },
        ),
        (EnrolmentRequest { allow_restarts: Some(false), ..Default::default() }, east()),
        (
            EnrolmentRequest { token_lifetime: Some(hour), ..Default::default() },
            Enrolment { token_lifetime: hour, ..before.clone() },
        ),
    ];
    for (request, expected) in cases {
        assert_eq!(after(request.clone()), expected.credential(), "{request:?}");
        assert_eq!(expected.credential_over(before.credential(), &request), expected.credential());
    }
}

#[test]
fn the_operators_address_is_kept_and_does_not_vouch_for_the_kubeconfig() {
    let tunnel = Endpoint { server: "https://localhost:6443".into(), ..east().endpoint };
    let (stranger, own) = (at("https://west.example"), east().endpoint);
    // The stored ID, the kubeconfig's ID and endpoint, the flag, and the operator's endpoint.
    let cases = [
        (Some("east-id"), Some("east-id"), &stranger, ServerChoice::Keep, Some(&own)),
        (Some("east-id"), Some("east-id"), &tunnel, ServerChoice::FromKubeconfig, Some(&tunnel)),
        (Some("east-id"), Some("west-id"), &tunnel, ServerChoice::Keep, None),
        (Some("east-id"), None, &tunnel, ServerChoice::Keep, Some(&own)),
        (None, Some("east-id"), &tunnel, ServerChoice::Keep, Some(&own)),
        (None, Some("west-id"), &stranger, ServerChoice::Keep, None),
    ];
    for (stored_id, id, endpoint, server, expected) in cases {
        let stored = Enrolment { cluster_id: stored_id.map(Into::into), ..east() }.record();
        let found =
            Enrolment { cluster_id: id.map(Into::into), endpoint: endpoint.clone(), ..found() };
        let after =
            found.amended(&EnrolmentRequest { server, ..Default::default() }, Some(&stored));
        assert_eq!(
            after.ok().map(|enrolment| enrolment.endpoint).as_ref(),
            expected,
            "{stored_id:?} {id:?}"
        );
    }
}
