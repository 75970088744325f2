//! The memory limit of the operator's container. `docs/limits.md` has the sums. No I/O.

use lanyard_runtime::module::Modules;
use lanyard_runtime::settings::{Form, IMAGE, Passing, Setting, Values};
use lanyard_runtime::{Scope, UsageError};

/// What the operator's container requests, and so the least that its limit can be.
pub const REQUEST_MEBIBYTES: u64 = 128;

/// The least that the operator needs beside what its budget counts.
const UNBUDGETED_MEBIBYTES: u64 = 64;

pub static MEMORY_LIMIT: Setting<Option<Limit>> = Setting::new(
    "memory-limit",
    Form::One("AMOUNT"),
    "The memory limit of the operator's container, such as 2Gi, or `none`. \
     Default: `1Gi`, or `4Gi` with the packages module",
    parse,
)
.passing(Passing::InstallOnly)
.needs(&IMAGE.flag);

#[derive(Debug, PartialEq)]
pub struct Limit {
    /// As the API server would store it, so that installing again changes nothing.
    pub quantity: String,
    mebibytes: u64,
}

/// The limit without `--memory-limit`. The chart has the same rule.
pub fn default_limit(modules: &Modules, scope: &Scope) -> Limit {
    let limits = modules.of(scope).into_iter().map(|module| module.memory_limit_gibibytes);
    let gibibytes = limits.max().unwrap_or(1);
    Limit { quantity: format!("{gibibytes}Gi"), mebibytes: gibibytes << 10 }
}

/// The limit to set, if there is to be one. Under one that is too low for a budget, a single tenant
/// could have the pod ended for all.
pub fn limit(
    modules: &Modules,
    scope: &Scope,
    values: &Values,
) -> Result<Option<Limit>, UsageError> {
    let limit = values.optional(&MEMORY_LIMIT)?;
    let Some(limit) = limit.unwrap_or_else(|| Some(default_limit(modules, scope))) else {
        return Ok(None);
    };
    for setting in modules.of(scope).iter().filter_map(|module| module.memory_budget) {
        let (flag, budget) = (setting.flag.name, u64::from(values.get(setting)?));
        // What already works may pass a budget by a quarter.
        let least = budget + budget / 4 + UNBUDGETED_MEBIBYTES;
        if limit.mebibytes < least {
            return Err(UsageError(format!(
                "a memory limit of {} is too low for --{flag}={budget}, so the pod would be ended \
                 before an object is refused; pass --memory-limit={least}Mi or more, or --{flag}={} \
                 or less",
                limit.quantity,
                (limit.mebibytes - UNBUDGETED_MEBIBYTES) / 5 * 4,
            )));
        }
    }
    Ok(Some(limit))
}

fn parse(text: &str) -> Result<Option<Limit>, String> {
    const UNITS: [(&str, &str, u64, u64); 4] = [
        ("Mi", "Gi", 1 << 20, 1024),
        ("Gi", "Ti", 1 << 30, 1024),
        ("M", "G", 1_000_000, 1000),
        ("G", "T", 1_000_000_000, 1000),
    ];
    if text == "none" {
        return Ok(None);
    }
    let limit = UNITS.into_iter().find_map(|(unit, next_unit, bytes, step)| {
        let count: u64 = text.strip_suffix(unit)?.parse().ok()?;
        let (shown, unit) =
            if count.is_multiple_of(step) { (count / step, next_unit) } else { (count, unit) };
        let mebibytes = count.checked_mul(bytes)? >> 20;
        (mebibytes >= REQUEST_MEBIBYTES)
            .then(|| Limit { quantity: format!("{shown}{unit}"), mebibytes })
    });
    limit.map(Some).ok_or_else(|| {
        format!("use a whole number with Mi or Gi, of at least {REQUEST_MEBIBYTES}Mi, or none")
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{ALL, given, scope};

    #[test]
    fn a_limit_has_a_unit_and_is_no_less_than_the_request() {
        let accepted = [("2Gi", "2Gi"), ("2048Mi", "2Gi"), ("128Mi", "128Mi"), ("1500M", "1500M")];
        for (text, quantity) in accepted {
            assert_eq!(parse(text).unwrap().unwrap().quantity, quantity, "{text}");
        }
        assert_eq!(parse("none"), Ok(None));
        for text in ["", "1024", "512m", "127Mi", "0Gi", "1.5Gi", "1GB", "99999999999999Gi"] {
            assert!(parse(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_limit_that_is_too_low_for_the_budget_is_refused_with_two_fixes_that_work() {
        let limit = |line: &str| limit(&ALL, &scope(line), &given(line));
        let cases = [
            ("--memory-limit=256Mi", "--memory-limit=624Mi", "--total-memory-budget=152"),
            ("--total-memory-budget=4096", "--memory-limit=5184Mi", "--total-memory-budget=768"),
        ];
        for (line, raise, lower) in cases {
            let refusal = limit(line).unwrap_err().0;
            assert!(
                refusal.ends_with(&format!("{raise} or more, or {lower} or less")),
                "{refusal}"
            );
        }
        for line in [
            "--memory-limit=624Mi",
            "--memory-limit=256Mi --total-memory-budget=152",
            "--memory-limit=5184Mi --total-memory-budget=4096",
            "--total-memory-budget=768",
            "--memory-limit=none --total-memory-budget=4096",
            "--memory-limit=128Mi --modules=access",
        ] {
            assert!(limit(line).is_ok(), "{line}");
        }
    }
}
