//! The operator's own checks, for commands that say why a variant is not ready.

use lanyard_api::porch::Repository;
use lanyard_net::Guard;
use lanyard_runtime::{Key, Kube, Problem, Reason};

pub use crate::kinds::{find_kind, kinds_in};
use crate::repositories::{credential, spec};
pub use crate::sets::{is_child, selector};
pub use crate::variants::spec::check as check_variant;

/// Whether the Secret of `repository` gives a login.
pub async fn check_credential(hub: &Kube, repository: &Repository) -> Result<(), Problem> {
    let (git, address, _) = spec::source(&repository.spec, &Guard::default())?;
    credential::read(hub, &Key::of(repository).namespace, git, address.transport).await.map(drop)
}

/// Whether variants in `namespace` may push to a Repository that they may refer to. A grant has no
/// verbs, so the right to read one is never enough to push with its login.
pub fn permit_push(repository: &Repository, namespace: &str) -> Result<(), Problem> {
    let key = Key::of(repository);
    if key.namespace == namespace || repository.spec.writable_from.iter().any(|it| it == namespace)
    {
        return Ok(());
    }
    let message = format!(
        "this namespace may not push there; add {namespace} to spec.writableFrom of Repository {key}"
    );
    Err(Problem::new(Reason::RefNotPermitted, message))
}
