use super::*;
use crate::fixture::{key, layout};
use crate::stored::Stray;

/// Running servers, and one Secret under each of the keys in `stored`.
fn observed(files: &[&str], stored: &[&str]) -> Observed {
    let server = |file: &&str| Server { disk: Some(layout(file)), loaded: Some(layout(file)) };
    let mut census = Census::default();
    for name in stored {
        let object = lanyard_runtime::Key::new("default", *name);
        census.count(Resource::new("", "secrets"), key(name).label().into(), object);
    }
    Observed { servers: files.iter().map(server).collect(), census, ..Observed::default() }
}

fn load(phase: Phase, file: &str) -> Step {
    Step::Load(phase, layout(file))
}

fn rewrite(secrets: u64) -> Step {
    Step::Rewrite([(Resource::new("", "secrets"), secrets)].into())
}

#[test]
fn even_the_first_key_is_read_everywhere_before_it_writes() {
    let steps = observed(&["secrets=-"; 2], &["-"]).converge(&layout("secrets=a"));
    let expected =
        [load(Phase::Widen, "secrets=-,a"), load(Phase::Switch, "secrets=a,-"), rewrite(1)];
    assert_eq!(steps.unwrap(), expected);
}

#[test]
fn a_key_that_all_can_read_writes_at_once() {
    let steps = observed(&["secrets=a,-"; 2], &["a"]).converge(&layout("secrets=-"));
    assert_eq!(steps.unwrap(), [load(Phase::Switch, "secrets=-,a"), rewrite(1)]);
}

#[test]
fn a_file_that_is_on_disk_but_not_loaded_is_no_barrier() {
    let mut state = observed(&["secrets=a,b"; 2], &["a"]);
    state.servers[1].loaded = Some(layout("secrets=a"));
    let steps = state.converge(&layout("secrets=b")).unwrap();
    assert_eq!(steps[0], load(Phase::Widen, "secrets=a,b"));
}

#[test]
fn nothing_is_rewritten_while_a_server_lags() {
    let state = observed(&["secrets=b,a", "secrets=a,b"], &["a", "b"]);
    let steps = state.converge(&layout("secrets=b"));
    assert_eq!(steps.unwrap(), [load(Phase::Switch, "secrets=b,a"), rewrite(1)]);
}

#[test]
fn a_file_that_means_the_same_needs_no_step() {
    let state = observed(&["secrets=a,b,-; configmaps=-"], &["a"]);
    assert_eq!(state.converge(&layout("secrets=a,-,b")), Ok(vec![]));
}

#[test]
fn a_resource_that_leaves_or_gets_its_own_entry_takes_its_readers_along() {
    let steps = observed(&["secrets,configmaps=a"], &["a"]).converge(&layout("configmaps=a"));
    assert_eq!(steps.unwrap()[1], load(Phase::Switch, "secrets=-,a; configmaps=a"));
    let steps = observed(&["*.*=a"], &["a"]).converge(&layout("secrets=b; *.*=a"));
    assert_eq!(steps.unwrap()[1], load(Phase::Switch, "secrets=b,a; *.*=a"));
}

#[test]
fn one_kms_provider_serves_two_orders() {
    let steps = observed(&["secrets=K"], &["K"]).converge(&layout("secrets,configmaps=K"));
    assert_eq!(steps.unwrap()[0], load(Phase::Widen, "configmaps=-; secrets,configmaps=K"));
}

#[test]
fn a_host_that_is_out_of_date_follows_the_others() {
    let state = observed(&["secrets=-", "secrets=a,-"], &["a"]);
    let steps = state.converge(&state.prevailing()).unwrap();
    assert_eq!(steps[0], load(Phase::Switch, "secrets=a,-"));

    let mut state = observed(&["secrets=a"], &["a"]);
    state.servers.push(Server { disk: None, loaded: None });
    assert_eq!(state.converge(&layout("secrets=a")).unwrap(), [load(Phase::Widen, "secrets=a")]);
}

#[test]
fn a_key_that_only_memory_holds_is_in_the_next_file() {
    let mut state = observed(&["secrets=b"], &["a"]);
    state.servers[0].loaded = Some(layout("secrets=a"));
    let steps = state.converge(&layout("secrets=b")).unwrap();
    assert_eq!(steps[0], load(Phase::Widen, "secrets=a,b"));
}

#[test]
fn what_has_no_safe_way_is_refused() {
    let refusal =
        |files, stored, goal| observed(files, stored).converge(&layout(goal)).unwrap_err();
    assert_eq!(
        refusal(&["secrets=a"], &["a"], "secrets=a'"),
        PlanError::NameReused(key("a").label())
    );
    assert_eq!(refusal(&["secrets=K"], &[], "pods=K'"), PlanError::NameReused(key("K").label()));
    assert_eq!(refusal(&["secrets=K"], &["K"], "*.*=K"), PlanError::Inexpressible);
    assert_eq!(
        refusal(&["secrets=a", "secrets=a'"], &["a"], "secrets=b"),
        PlanError::HostsClash(key("a").label())
    );
    assert!(matches!(refusal(&["secrets=b"], &["a"], "secrets=b,a"), PlanError::KeyLost { .. }));
}

#[test]
fn narrowing_keeps_what_is_asked_for_and_what_strays_need() {
    let mut state = observed(&["secrets=c,b,a,-"], &["c"]);
    assert_eq!(state.narrow(None).unwrap(), [load(Phase::Narrow, "secrets=c")]);
    let stray = |folder: &str, name| Stray { folder: folder.into(), label: key(name).label() };
    state.census.strays.extend([(stray("gone", "a"), 1), (stray("jobs", "-"), 1)]);
    let steps = state.narrow(Some(&layout("secrets=c,-")));
    assert_eq!(steps.unwrap(), [load(Phase::Narrow, "secrets=c,a,-")]);

    // They are in clear, and a wildcard may cover them once their API is switched on again.
    let mut wide = observed(&["secrets=c,-; *.*=b,a,-"], &["c"]);
    wide.census.strays.insert(stray("jobs", "-"), 1);
    assert_eq!(wide.narrow(None).unwrap(), [load(Phase::Narrow, "secrets=c; *.*=b,-")]);
}

#[test]
fn nothing_is_dropped_while_one_value_or_one_server_needs_it() {
    let stale = observed(&["secrets=b,a"], &["a", "b"]).narrow(None);
    assert!(matches!(stale, Err(PlanError::Stale { count: 1, .. })));
    let lagging = observed(&["secrets=b,a", "secrets=a,b"], &["b"]).narrow(None);
    assert_eq!(lagging, Err(PlanError::WritersDiffer));
}
