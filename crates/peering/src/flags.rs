//! The settings of both peering modules.

use std::path::{Path, PathBuf};
use std::time::Duration;

use lanyard_net::pem;
use lanyard_runtime::duration::{DurationRange, days, minutes};
use lanyard_runtime::names::{dns_label, dns_subdomain};
use lanyard_runtime::settings::{
    ChartValue, Declared, Form, IMAGE, MountedFile, Passing, Setting, Values, VolumeSource, switch,
};
use lanyard_runtime::{Scope, UsageError};
use url::Url;

use crate::amounts::Amounts;
use crate::crypto::KeyType;
use crate::names::{DEFAULT_SLICE_ROLE, PROVIDER_MODULE};
use crate::settings::{Ca, Settings};

const AMOUNTS_SCHEMA: &str = r#"{"type": "array",
    "items": {"type": "string", "pattern": "^[-_./A-Za-z0-9]+=[0-9]+(\\.[0-9]+)?([KMGTPE]i|[mkMGTPE])?$"}}"#;

pub(crate) const ALL: &[&dyn Declared] = &[
    &CLUSTER_ID,
    &KEY_TYPE,
    &ADVERTISE_ADDRESS,
    &CA_FILE,
    &CA_CONFIG_MAP,
    &PUBLIC_CA,
    &TENANT_CEILING,
    &SLICE_DEFAULTS,
    &CERTIFICATE_LIFETIME,
    &SLICE_ROLE,
    &SHARED_ROLES,
];

static CLUSTER_ID: Setting<String> =
    Setting::new("cluster-id", Form::One("ID"), "This cluster's name among its peers", dns_label)
        .when_unset("the one it had before, or the hub's ID")
        .in_chart("peering.clusterId", ChartValue::OPTIONAL_LABEL);

static KEY_TYPE: Setting<KeyType> = Setting::new(
    "key-type",
    Form::One("TYPE"),
    "The kind of key that a consumer makes for itself: ed25519 or ecdsa",
    |text| text.parse::<KeyType>().map_err(|why| why.to_string()),
)
.default("ed25519")
.in_chart("peering.keyType", r#"{"enum": ["ed25519", "ecdsa"]}"#);

static ADVERTISE_ADDRESS: Setting<String> = Setting::new(
    "advertise-address",
    Form::One("URL"),
    "This cluster's API server, as peers reach it. A provider in a pod needs it",
    |text| address(text).map_err(str::to_owned),
)
.when_unset("the URL that the operator uses")
.in_chart(
    "peering.advertiseAddress",
    r#"{"type": "string",
        "pattern": "^((https://)?([-_.A-Za-z0-9]+|\\[[.:0-9A-Fa-f]+\\])(:[0-9]{1,5})?(/[^?# ]*)?)?$"}"#,
);

static CA_FILE: Setting<PathBuf> = Setting::new(
    "advertise-ca-file",
    Form::One("FILE"),
    "The certificates that vouch for that address, in PEM",
    |text| Ok(PathBuf::from(text)),
)
.when_unset("those that the operator trusts")
.passing(Passing::LocalFile);

static MOUNTED_CA: MountedFile = MountedFile {
    source: VolumeSource::ConfigMap,
    volume: "advertise-ca",
    name: "ca.crt",
    key_flag: None,
    path_flag: &CA_FILE.flag,
    variable: None,
};

static CA_CONFIG_MAP: Setting<String> = Setting::new(
    "advertise-ca-configmap",
    Form::One("NAME"),
    "The ConfigMap, in the instance's namespace, whose ca.crt vouches for that address",
    dns_subdomain,
)
.when_unset("the CA that the operator trusts")
.passing(Passing::File(&MOUNTED_CA))
.needs(&IMAGE.flag)
.in_chart("peering.advertiseCaConfigMap", ChartValue::OPTIONAL_NAME);

static PUBLIC_CA: Setting<bool> = Setting::new(
    "advertise-public-ca",
    Form::Switch,
    "That address is publicly trusted, so peers get no CA",
    switch,
)
.in_chart("peering.advertisePublicCa", ChartValue::BOOLEAN);

static TENANT_CEILING: Setting<Amounts> = Setting::new(
    "tenant-ceiling",
    Form::One("LIST"),
    "The most that one consumer gets across its slices, such as cpu=8,memory=32Gi",
    str::parse,
)
.when_unset("no limit")
.guarded()
.in_chart("peering.tenantCeiling", AMOUNTS_SCHEMA);

static SLICE_DEFAULTS: Setting<Amounts> = Setting::new(
    "slice-defaults",
    Form::One("LIST"),
    "What a slice gets of each resource that it does not name",
    str::parse,
)
.default("cpu=4,memory=8Gi,pods=110,ephemeral-storage=20Gi")
.in_chart("peering.sliceDefaults", AMOUNTS_SCHEMA);

static CERTIFICATE_LIFETIME: Setting<Duration> = Setting::new(
    "certificate-lifetime",
    Form::One("DURATION"),
    "How long a peer's certificate lasts; at least 10m",
    lifetime,
)
.default("30d")
.in_chart(
    "peering.certificateLifetime",
    r#"{"type": "string", "pattern": "^([1-9][0-9]{1,5}m|[1-9][0-9]{0,3}h|[1-9][0-9]{0,2}d)$"}"#,
);

/// `--slice-role`
pub static SLICE_ROLE: Setting<()> = Setting::new(
    "slice-role",
    Form::One("NAME"),
    "The ClusterRole that a provider gives a slice's user in the slice's namespace",
    role_name,
)
.default(DEFAULT_SLICE_ROLE)
.passing(Passing::Scope)
.guarded()
.in_chart("peering.sliceRole", r#"{"type": "string", "pattern": "^[A-Za-z0-9][-_.:A-Za-z0-9]*$"}"#);

static SHARED_ROLES: Setting<bool> = Setting::new(
    "shared-roles",
    Form::Switch,
    "Bring the ClusterRoles liqo-remote-controlplane and lanyard-slice-workloads. Helm leaves out one \
     that is not this release's. A tool that only renders the chart gets the first only with Liqo's CRDs",
    switch,
)
.default("true")
.passing(Passing::ChartOnly)
.in_chart("peering.sharedRoles", ChartValue::BOOLEAN);

/// The settings that the flags of `lanyard run` give.
pub fn settings(values: &Values, health_interval: Duration) -> Result<Settings, UsageError> {
    check_one_ca(values)?;
    let ca = match values.optional(&CA_FILE)? {
        Some(path) => Ca::Pem(read_ca(&path)?),
        None if values.get(&PUBLIC_CA)? => Ca::Public,
        None => Ca::Own,
    };
    Ok(Settings {
        cluster_id: values.optional(&CLUSTER_ID)?,
        key_type: values.get(&KEY_TYPE)?,
        address: values.optional(&ADVERTISE_ADDRESS)?,
        ca,
        ceiling: values.optional(&TENANT_CEILING)?.unwrap_or_default(),
        defaults: values.get(&SLICE_DEFAULTS)?,
        lifetime: values.get(&CERTIFICATE_LIFETIME)?,
        health_interval,
    })
}

/// Refuses what would not work in a pod. Without a Deployment the flags change nothing.
pub(crate) fn check_install(scope: &Scope, values: &Values) -> Result<(), UsageError> {
    check_one_ca(values)?;
    if !values.has(IMAGE.flag.name) {
        return Ok(());
    }
    if values.has(CA_FILE.flag.name) {
        return Err(UsageError(format!(
            "--advertise-ca-file: the pod cannot read that file; put it in a ConfigMap as {}, and \
             name that with --advertise-ca-configmap",
            MOUNTED_CA.name
        )));
    }
    if scope.runs(PROVIDER_MODULE) && !values.has(ADVERTISE_ADDRESS.flag.name) {
        return Err(UsageError(
            "--advertise-address is not set, and a pod's own address for the API server is of no use \
             to a peer; set it to the one that peers reach"
                .into(),
        ));
    }
    Ok(())
}

fn check_one_ca(values: &Values) -> Result<(), UsageError> {
    let sources = [CA_FILE.flag.name, CA_CONFIG_MAP.flag.name, PUBLIC_CA.flag.name];
    match Vec::from_iter(sources.into_iter().filter(|name| values.has(name)))[..] {
        [first, second, ..] => {
            Err(UsageError(format!("--{first} cannot be used with --{second}; set one")))
        }
        _ => Ok(()),
    }
}

fn role_name(text: &str) -> Result<(), String> {
    let is_valid = text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.:".contains(c));
    is_valid.then_some(()).ok_or_else(|| format!("{text:?} is not valid; name a ClusterRole"))
}

fn read_ca(path: &Path) -> Result<Vec<u8>, UsageError> {
    let failed = |why| UsageError(format!("--advertise-ca-file: {}: {why}", path.display()));
    let text = lanyard_document::read_text(path)
        .map_err(|error| failed(format!("cannot read it: {error}")))?;
    certificates(text.as_bytes())
        .ok_or_else(|| failed("it holds no certificate; give the CA in PEM".into()))
}

/// Only the certificates, so that a private key kept in the same file is not sent to peers.
fn certificates(text: &[u8]) -> Option<Vec<u8>> {
    let blocks = pem::certificates(text).ok()?.into_iter();
    let blocks = Vec::from_iter(blocks.map(|der| pem::encode(pem::Label::Certificate, &der)));
    // Tenants' statuses hold these bytes. Without the blank lines, an upgrade would rewrite them.
    Some(blocks.join("\n").into_bytes())
}

fn address(text: &str) -> Result<String, &'static str> {
    let rest = text.strip_prefix("https://").unwrap_or(text);
    let address = format!("https://{rest}");
    // The URL parser forgives much that a peer's client would not.
    let odd = |c: char| !c.is_ascii_graphic() || "@?#\\".contains(c);
    let plain = !rest.contains(odd) && !rest.contains("//") && !rest.starts_with('/');
    (plain && Url::parse(&address).is_ok())
        .then_some(address)
        .ok_or("write it as https://api.example:6443, with no user, query or fragment")
}

fn lifetime(text: &str) -> Result<Duration, String> {
    // Kubernetes signs nothing shorter.
    DurationRange::new(minutes(10), days(3650)).parse(text).map_err(|error| error.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_an_https_url() {
        let good = [
            ("api.example:6443", "https://api.example:6443"),
            ("https://api.example/k8s/a", "https://api.example/k8s/a"),
            ("[2001:db8::1]:6443", "https://[2001:db8::1]:6443"),
        ];
        for (text, expected) in good {
            assert_eq!(address(text).as_deref(), Ok(expected));
        }
        for bad in ["", "http://a", "https://", "/a", "u:p@a", "a?b", "a#b", "a b", "a:99999"] {
            assert!(address(bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn only_certificates_are_advertised() {
        let block = |tag| format!("-----BEGIN {tag}-----\nYQ==\n-----END {tag}-----\n");
        let (key, certificate) = (block("PRIVATE KEY"), block("CERTIFICATE"));
        let both = format!("{key}{certificate}");
        let two = certificates(certificate.repeat(2).as_bytes());
        assert_eq!(two, Some(format!("{certificate}\n{certificate}").into_bytes()));
        assert_eq!(certificates(both.as_bytes()), Some(certificate.into_bytes()));
        assert_eq!(certificates(key.as_bytes()), None);
    }

    #[test]
    fn a_lifetime_is_one_that_kubernetes_signs() {
        for (text, usable) in [("10m", true), ("30d", true), ("599s", false), ("99y", false)] {
            assert_eq!(lifetime(text).is_ok(), usable, "{text}");
        }
    }
}
