//! The flags that shape an instance, and how they merge with those that it has recorded. No I/O.

use std::collections::BTreeSet;

use lanyard_runtime::UsageError;
use lanyard_runtime::module::Modules;
use lanyard_runtime::scope::flags::{HUB_ID, NAME, NAMESPACE, WATCH_NAMESPACES, items};
use lanyard_runtime::settings::{Declared, Flag, Form, IMAGE, Passing, Setting, Values};

use crate::memory::MEMORY_LIMIT;

/// `--skip-crds`
pub static SKIP_CRDS: Setting<Vec<String>> =
    Setting::new("skip-crds", Form::List, "API groups whose CRDs are left out", |text| {
        Ok(items(text).collect())
    })
    .passing(Passing::InstallOnly);

pub(crate) static REPLICAS: Setting<u16> = Setting::new(
    "replicas",
    Form::One("COUNT"),
    "How many pods to run; one acts and the others stand by",
    |text| text.parse().map_err(|_| "use a whole number, such as 2".to_owned()),
)
.default("2")
.passing(Passing::InstallOnly)
.needs(&IMAGE.flag);

const LOG_LEVELS: &[&str] = &["error", "warn", "info", "debug"];

static LOG_LEVEL: Setting<()> = Setting::new(
    "log-level",
    Form::OneOf("LEVEL", LOG_LEVELS),
    "How much the operator logs",
    |text| {
        LOG_LEVELS
            .contains(&text)
            .then_some(())
            .ok_or_else(|| format!("use one of {}", LOG_LEVELS.join(", ")))
    },
)
.default("info")
.needs(&IMAGE.flag)
.in_chart("logLevel", r#"{"enum": ["error", "warn", "info", "debug"]}"#);

/// The settings of the Deployment itself.
pub static DEPLOYMENT: &[&dyn Declared] = &[&IMAGE, &REPLICAS, &MEMORY_LIMIT, &LOG_LEVEL];

/// Every setting beyond those that make up the scope of every instance.
pub fn settings(modules: &Modules) -> Vec<&'static dyn Declared> {
    [&[&SKIP_CRDS as &dyn Declared], DEPLOYMENT, &modules.settings_of(modules.all)].concat()
}

/// Every flag that `lanyard install` and `lanyard manifests` share.
pub fn all(modules: &Modules) -> Vec<&'static Flag> {
    let others = settings(modules).into_iter().map(Declared::flag);
    let others = others.filter(|flag| flag.is_for_install() && flag.passing != Passing::Scope);
    modules.scope_flags().into_iter().chain(others).collect()
}

/// Whether a flag says which instance it is, and so has no default to return to.
fn is_identity(name: &str) -> bool {
    [&NAME, &NAMESPACE, &HUB_ID].iter().any(|setting| setting.flag.name == name)
}

/// Checks an entry of `--reset`.
pub fn resettable(modules: &Modules, name: &str) -> Result<String, &'static str> {
    let name = name.trim_start_matches('-');
    let is_known = all(modules).iter().any(|flag| flag.name == name) && !is_identity(name);
    is_known.then(|| name.to_owned()).ok_or(
        "name a flag of this command, such as allowed-hosts; name, namespace and hub-id cannot be reset",
    )
}

/// What is left of `values` after `--reset` with `names`, of which none stands for all.
pub(crate) fn reset(mut values: Values, names: &[String]) -> Values {
    values.retain(|flag, _| {
        is_identity(flag) || !(names.is_empty() || names.iter().any(|name| name == flag))
    });
    values
}

/// The `values` of the flags that `keep` accepts.
pub(crate) fn only(known: &[&Flag], mut values: Values, keep: impl Fn(&Flag) -> bool) -> Values {
    values.retain(|name, _| known.iter().all(|flag| flag.name != name || keep(flag)));
    values
}

/// The `values` that say something else than their default.
pub(crate) fn without_defaults(known: &[&Flag], values: Values) -> Values {
    let is_default = |flag: &Flag| {
        // A scope records a flag that is not set as empty.
        let default = flag.default.or((flag.passing == Passing::Scope).then_some(""));
        default.is_some_and(|default| values.given(flag.name) == [default])
    };
    only(known, values.clone(), |flag| !is_default(flag))
}

/// The `given` flags, and for those that they leave out, the `recorded` ones that still apply.
pub(crate) fn merge(
    known: &[&Flag],
    given: &Values,
    recorded: Values,
) -> Result<Values, UsageError> {
    let mut merged = recorded.overlaid(given.clone());
    // A flag is declared after the one that it needs, so one pass follows a chain of them.
    for flag in known {
        let Some(needed) = flag.needs.filter(|needed| !merged.has(needed)) else { continue };
        if given.has(flag.name) {
            let is_for_run = needed == IMAGE.flag.name && flag.passing != Passing::InstallOnly;
            let or_else = if is_for_run { ", or configure `lanyard run` itself" } else { "" };
            return Err(UsageError(format!(
                "--{} has no effect without --{needed}; set both{or_else}",
                flag.name
            )));
        }
        merged.retain(|name, _| name != flag.name);
    }
    Ok(merged)
}

/// A line for each flag whose value differs.
pub(crate) fn changes(known: &[&Flag], before: &Values, after: &Values) -> Vec<String> {
    let shown = |values: &Values, name: &str| {
        let default = known.iter().find(|flag| flag.name == name).and_then(|flag| flag.default);
        let text = values.has(name).then(|| values.given(name).join(" "));
        match text.as_deref().or(default) {
            None if name == WATCH_NAMESPACES.flag.name => "all namespaces".to_owned(),
            None => "not set".to_owned(),
            Some("") => "none".to_owned(),
            Some(text) => text.to_owned(),
        }
    };
    let names = BTreeSet::from_iter(before.names().chain(after.names())).into_iter();
    let changed = names.filter(|name| before.given(name) != after.given(name));
    changed
        .map(|name| format!("change --{name}: {} -> {}", shown(before, name), shown(after, name)))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{ALL, given};

    #[test]
    fn a_flag_keeps_its_recorded_value_unless_it_is_given_or_reset() {
        let recorded = "--hub-id h --watch-namespaces a,b --image i:1 --auto-restart \
                        --connect-token-secret t --connect-ca-secret c";
        let cases: [(&str, Option<&[&str]>, &str); 6] = [
            ("", None, recorded),
            ("--image i:2", None, &recorded.replace("i:1", "i:2")),
            ("--watch-namespaces c --watch-namespaces d", None, &recorded.replace("a,b", "c,d")),
            ("--image i:2", Some(&[]), "--hub-id h --image i:2"),
            ("", Some(&["image"]), "--hub-id h --watch-namespaces a,b"),
            (
                "",
                Some(&["connect-token-secret", "auto-restart"]),
                "--hub-id h --watch-namespaces a,b --image i:1",
            ),
        ];
        for (line, reset, expected) in cases {
            let reset = reset.map(|names| Vec::from_iter(names.iter().map(ToString::to_string)));
            let kept = reset.map_or(given(recorded), |names| super::reset(given(recorded), &names));
            assert_eq!(merge(&all(&ALL), &given(line), kept).unwrap(), given(expected), "{line}");
        }
    }

    #[test]
    fn a_flag_that_would_have_no_effect_is_refused() {
        let known = all(&ALL);
        for (index, flag) in known.iter().enumerate() {
            let is_earlier = |needed| known[..index].iter().any(|earlier| earlier.name == needed);
            assert!(flag.needs.is_none_or(is_earlier), "--{} comes too early", flag.name);
        }
        let error = merge(&known, &given("--log-level debug"), Values::default()).unwrap_err();
        let fix = "set both, or configure `lanyard run` itself";
        assert_eq!(error.0, format!("--log-level has no effect without --image; {fix}"));
        assert!(merge(&known, &given("--log-level debug"), given("--image i")).is_ok());
    }

    #[test]
    fn a_change_shows_both_values() {
        let before = given("--watch-namespaces a --image i --auto-restart");
        let after = given("--image i --replicas 3 --delegate-accounts=");
        let expected = [
            "change --auto-restart: true -> false",
            "change --delegate-accounts: lanyard-delegate -> none",
            "change --replicas: 2 -> 3",
            "change --watch-namespaces: a -> all namespaces",
        ];
        assert_eq!(changes(&all(&ALL), &before, &after), expected);
    }
}
