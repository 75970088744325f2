//! What a Repository's spec asks for, checked. No I/O.

use std::time::Duration;

use lanyard_api::porch::{DownstreamPlace, GitSource, Repository, RepositorySpec};
use lanyard_net::{AddressError, GitAddress, Guard};
use lanyard_runtime::duration::{DurationRange, days, seconds};
use lanyard_runtime::{Key, Problem, Reason};

use crate::layout::Layout;
use crate::references::invalid;

const INTERVALS: DurationRange = DurationRange::new(seconds(1), days(366));

/// The Git repository that a spec names.
pub fn source<'a>(
    spec: &'a RepositorySpec,
    guard: &Guard,
) -> Result<(&'a GitSource, GitAddress, Layout), Problem> {
    let git = spec.git.as_ref().filter(|_| matches!(&*spec.type_, "" | "git"));
    let git = git.ok_or_else(|| {
        invalid("Lanyard serves only Git").fix("set spec.type to git, and spec.git.repo")
    })?;
    if !matches!(&*spec.content, "" | "Package") {
        return Err(invalid("spec.content can only be Package"));
    }
    let address = guard.admit_git(&git.repo).map_err(|error| match error {
        AddressError::LinkLocal | AddressError::NotAllowed(_) => {
            Problem::new(Reason::AddressNotAllowed, error)
        }
        _ => invalid(error),
    });
    let layout = Layout::new(&git.branch, &git.directory)?;
    Ok((git, address.map_err(|problem| problem.about("spec.git.repo"))?, layout))
}

/// How often to list the refs. A cron expression asks for once a minute at most, which the default covers.
pub fn interval(spec: &RepositorySpec, default: Duration) -> Result<Duration, Problem> {
    let schedule = spec.sync.as_ref().and_then(|sync| sync.schedule.trim().strip_prefix("@every"));
    let Some(every) = schedule else { return Ok(default) };
    INTERVALS.parse(every.trim()).map_err(|_| {
        invalid("spec.sync.schedule is not valid")
            .fix("write it as `@every 30s`, from 1s to a year")
    })
}

/// Where `repository` keeps `package`.
pub fn place_of(repository: &Repository, package: &str) -> Result<DownstreamPlace, Problem> {
    let (_, address, Layout { branch, directory }) = source(&repository.spec, &Guard::default())?;
    let Key { namespace, name: repo } = Key::of(repository);
    Ok(DownstreamPlace {
        namespace,
        repo,
        package: package.into(),
        url: address.to_string(),
        branch,
        directory,
    })
}

/// Whether variants in `namespace` may push to a Repository that they may refer to. A grant has no
/// verbs, so the permission to read one is never enough to push with its login.
pub fn permit_push(repository: &Repository, namespace: &str) -> Result<(), Problem> {
    let key = Key::of(repository);
    if key.namespace == namespace
        || repository.spec.writable_from.iter().any(|listed| listed == namespace)
    {
        return Ok(());
    }
    Err(Problem::new(Reason::RefNotPermitted, "this namespace may not push there")
        .fix(format!("add {namespace} to spec.writableFrom of Repository {key}")))
}
