//! The list of modules, and the settings that they share.

use std::time::Duration;

use lanyard_net::{Guard, HostPattern, Loopback};
use lanyard_runtime::UsageError;
use lanyard_runtime::module::Modules;
use lanyard_runtime::scope::flags::scope_flag;
use lanyard_runtime::settings::{Form, IMAGE, Setting, Values, each_in_list};

/// Every module of this version.
pub static ALL: Modules = Modules {
    all: &[
        &lanyard_secrets::MODULE,
        &lanyard_access::MODULE,
        &lanyard_peering::CONSUMER,
        &lanyard_peering::PROVIDER,
        &lanyard_packages::MODULE,
    ],
    flag: &MODULES,
    common: &[&ALLOWED_HOSTS, &REMOVAL_DELAY],
};

static MODULES: Setting<String> = scope_flag(
    "modules",
    Form::List,
    "The modules that get CRDs and permissions, and that run: secrets, access, packages, \
     peering-consumer, peering-provider, or peering for both",
)
.default("secrets,access");

static ALLOWED_HOSTS: Setting<Vec<HostPattern>> = Setting::new(
    "allowed-hosts",
    Form::List,
    "The only hosts that tenants' addresses may name: `vault.example` or `*.example`, each with an \
     optional `:port`",
    |text| each_in_list(text, str::parse),
)
.when_unset("any but link-local ones and, in a pod, loopback")
.needs(&IMAGE.flag)
.guarded()
.in_chart(
    "allowedHosts",
    r#"{"type": "array", "items": {"type": "string",
        "pattern": "^((\\*\\.)?[-_.A-Za-z0-9]+|\\[[.:0-9A-Fa-f]+\\])(:[0-9]{1,5})?$"}}"#,
);

/// `--removal-delay`
pub static REMOVAL_DELAY: Setting<Duration> = Setting::new(
    "removal-delay",
    Form::One("DURATION"),
    "How long a Secret or a set's PackageVariant stays once it is deselected or renamed, up to 720h. \
     A SyncedSecret can set its own",
    |text| lanyard_secrets::parse_removal_delay(text).map_err(|why| why.to_string()),
)
.default("1h")
.needs(&IMAGE.flag)
.guarded()
.in_chart("removalDelay", r#"{"type": "string", "pattern": "^[0-9]{1,7}[smh]$"}"#);

/// The addresses that tenants may name, by `--allowed-hosts`.
pub fn guard(values: &Values) -> Result<Guard, UsageError> {
    // A pod's loopback is the operator itself, and its sidecars.
    let in_pod = std::env::var("KUBERNETES_SERVICE_HOST").is_ok_and(|host| !host.trim().is_empty());
    let loopback = if in_pod { Loopback::IfListed } else { Loopback::Allowed };
    Ok(Guard::new(values.optional(&ALLOWED_HOSTS)?.unwrap_or_default()).with_loopback(loopback))
}

#[cfg(test)]
mod tests;
