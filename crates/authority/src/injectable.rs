//! The kinds that the operator reads on a tenant's behalf with its own permissions.

use lanyard_runtime::names::is_dns_subdomain;
use lanyard_runtime::scope::flags::items;
use lanyard_runtime::settings::{Form, Passing, Setting};

/// `--injectable-kinds`
pub static INJECTABLE_KINDS: Setting<()> = Setting::new(
    "injectable-kinds",
    Form::List,
    "What packages may read as the operator, as plural.group; never Secrets",
    |text| items(text).try_for_each(check),
)
.default("clusterprofiles.multicluster.x-k8s.io,configmaps,workloadclusters.infra.nephio.org")
.passing(Passing::Scope)
.guarded()
.in_chart(
    "injectableKinds",
    r##"{"type": "array", "items": {"$ref": "#/definitions/subdomain"}}"##,
);

fn check(kind: String) -> Result<(), String> {
    match kind.as_str() {
        "secrets" => Err("Secrets are never injected; remove secrets".into()),
        _ if is_dns_subdomain(&kind) => Ok(()),
        _ => Err(format!("{kind:?} is not valid; write it as plural.group")),
    }
}
