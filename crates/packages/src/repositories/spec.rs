//! What a Repository's spec asks for, checked. No I/O.

use std::time::Duration;

use lanyard_api::porch::{GitSource, RepositorySpec};
use lanyard_net::{GitAddress, Guard, Refusal};
use lanyard_runtime::{Problem, Reason};

use crate::layout::Layout;
use crate::references::invalid;

/// The Git repository that a spec names.
pub fn source<'a>(
    spec: &'a RepositorySpec,
    guard: &Guard,
) -> Result<(&'a GitSource, GitAddress, Layout), Problem> {
    let git = spec.git.as_ref().filter(|_| matches!(&*spec.type_, "" | "git"));
    let git = git.ok_or_else(|| {
        invalid("Lanyard serves only Git; set spec.type to git, and spec.git.repo")
    })?;
    if !matches!(&*spec.content, "" | "Package") {
        return Err(invalid("spec.content can only be Package"));
    }
    let address = guard.admit_git(&git.repo).map_err(|refusal| match refusal {
        Refusal::LinkLocal | Refusal::NotAllowed(_) => {
            Problem::new(Reason::AddressNotAllowed, refusal)
        }
        _ => invalid(refusal),
    });
    let layout = Layout::new(&git.branch, &git.directory).map_err(invalid)?;
    Ok((git, address.map_err(|it| it.about("spec.git.repo"))?, layout))
}

/// How often to look. A cron expression asks for once a minute at most, which the default covers.
pub fn interval(spec: &RepositorySpec, default: Duration) -> Result<Duration, Problem> {
    let schedule = spec.sync.as_ref().and_then(|sync| sync.schedule.trim().strip_prefix("@every"));
    let Some(every) = schedule else { return Ok(default) };
    let parsed = humantime::parse_duration(every.trim())
        .ok()
        .filter(|it| (1..=366 * 86_400).contains(&it.as_secs()));
    parsed.ok_or_else(|| {
        invalid("spec.sync.schedule is not valid; write it as `@every 30s`, from 1s to a year")
    })
}
