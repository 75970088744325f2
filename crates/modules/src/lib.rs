//! The list of modules, and the settings that they share.

use std::path::PathBuf;
use std::time::Duration;

use lanyard_net::{Guard, HostPattern, Loopback, NoProxy, Proxy};
use lanyard_runtime::UsageError;
use lanyard_runtime::module::Modules;
use lanyard_runtime::names::dns_subdomain;
use lanyard_runtime::scope::flags::{WATCH_SELECTOR, scope_flag};
use lanyard_runtime::settings::{
    ChartValue, Form, IMAGE, MountedFile, Passing, Setting, Values, VolumeSource, each_in_list,
};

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
    common: &[
        &WATCH_SELECTOR,
        &ALLOWED_HOSTS,
        &PROXY,
        &NO_PROXY,
        &PROXY_SECRET,
        &PROXY_FILE,
        &REMOVAL_DELAY,
    ],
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

static PROXY: Setting<Proxy> = Setting::new(
    "proxy",
    Form::One("URL"),
    "The HTTP proxy through which secret stores are reached, such as `http://proxy.example:3128`. \
     Git servers and clusters are not",
    |text| text.parse().map_err(str::to_owned),
)
.when_unset("no proxy")
.needs(&IMAGE.flag)
.guarded()
.in_chart("proxy.url", r#"{"type": "string", "pattern": "^(http://[^/@?# ]+/?)?$"}"#);

static NO_PROXY: Setting<NoProxy> = Setting::new(
    "no-proxy",
    Form::List,
    "The stores that are reached without the proxy, written as in NO_PROXY: `vault.example`, `.svc` \
     or `10.0.0.0/8`",
    |text| text.parse().map_err(str::to_owned),
)
.when_unset("only those on loopback")
.needs(&PROXY.flag)
.guarded()
.in_chart(
    "proxy.noProxy",
    r#"{"type": "array", "items": {"type": "string",
        "pattern": "^(\\*|(\\*?\\.)?[-_.A-Za-z0-9]+(:[0-9]{1,5})?|\\[[.:0-9A-Fa-f]+\\](:[0-9]{1,5})?|[.:0-9A-Fa-f]+(/[0-9]{1,3})?)$"}}"#,
);

static PROXY_SECRET: Setting<String> = Setting::new(
    "proxy-credentials-secret",
    Form::One("NAME"),
    "The Secret, in the instance's namespace, whose key `credentials` holds `user:password` for the \
     proxy",
    dns_subdomain,
)
.when_unset("no login")
.passing(Passing::File(&MountedFile {
    source: VolumeSource::Secret,
    volume: "proxy",
    name: "credentials",
    key_flag: None,
    path_flag: &PROXY_FILE.flag,
    variable: None,
}))
.needs(&PROXY.flag)
.in_chart("proxy.credentialsSecret", ChartValue::OPTIONAL_NAME);

static PROXY_FILE: Setting<PathBuf> = Setting::new(
    "proxy-credentials-file",
    Form::One("FILE"),
    "The file that holds `user:password` for the proxy, which is read again for each connection",
    |text| Ok(PathBuf::from(text)),
)
.when_unset("no login")
.passing(Passing::RunOnly);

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

/// The addresses that tenants may name, by `--allowed-hosts`, and the way to them, by `--proxy`.
pub fn guard(values: &Values) -> Result<Guard, UsageError> {
    // A pod's loopback is the operator itself, and its sidecars.
    let in_pod = std::env::var("KUBERNETES_SERVICE_HOST").is_ok_and(|host| !host.trim().is_empty());
    let loopback = if in_pod { Loopback::IfListed } else { Loopback::Allowed };
    let guard = Guard::new(values.optional(&ALLOWED_HOSTS)?.unwrap_or_default());
    Ok(guard.with_loopback(loopback).with_proxy(proxy(values)?))
}

fn proxy(values: &Values) -> Result<Option<Proxy>, UsageError> {
    let Some(proxy) = values.optional(&PROXY)? else {
        let idle =
            [NO_PROXY.flag.name, PROXY_FILE.flag.name].into_iter().find(|name| values.has(name));
        return idle.map_or(Ok(None), |name| {
            Err(UsageError(format!("--{name} has no effect without --proxy; pass both")))
        });
    };
    let file = values.optional(&PROXY_FILE)?;
    if let Some(path) = &file
        && let Err(error) = std::fs::File::open(path)
    {
        let path = path.display();
        return Err(UsageError(format!("--proxy-credentials-file: cannot read {path}: {error}")));
    }
    Ok(Some(proxy.except(values.optional(&NO_PROXY)?.unwrap_or_default()).with_credentials(file)))
}

#[cfg(test)]
mod tests;
