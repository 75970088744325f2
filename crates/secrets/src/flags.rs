//! The settings of the secrets module, under the 1Password operator's names where it has them.
//!
//! What that operator reads from its environment reaches the pod the same way. The exception is the
//! token, which is mounted so that a rotation reaches the running pods. It has no flag, so that it is
//! in no argument list.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use lanyard_document::read_text;
use lanyard_net::Guard;
use lanyard_runtime::duration;
use lanyard_runtime::names::{DNS_LABEL_RULE, dns_subdomain, is_dns_label};
use lanyard_runtime::scope::Namespaces;
use lanyard_runtime::scope::flags::items;
use lanyard_runtime::settings::{
    ChartValue, Declared, Form, IMAGE, MountedFile, Passing, Setting, Values, VolumeSource, switch,
};
use lanyard_runtime::{Scope, UsageError};
use secrecy::SecretString;

use crate::settings::{
    BudgetLimits, DefaultToken, EngineSettings, OnePasswordSettings, Settings, TokenSource,
    parse_switch,
};

/// The module's name in `--modules`.
pub(crate) const MODULE_NAME: &str = "secrets";

/// The variable that holds the default Connect token where no file does.
pub const TOKEN_VARIABLE: &str = "OP_CONNECT_TOKEN";

pub(crate) const ALL: &[&dyn Declared] = &[
    &PLATFORM_NAMESPACES,
    &TOKEN_SECRET,
    &TOKEN_KEY,
    &TOKEN_FILE,
    &CONNECT_HOST,
    &CA_SECRET,
    &CA_FILE,
    &TOKEN_NAMESPACES,
    &POLLING_INTERVAL,
    &AUTO_RESTART,
    &COPY_ANNOTATIONS,
    &ALLOW_EMPTY_VALUES,
    &NAMESPACE_MEMORY,
    &NAMESPACE_SOURCES,
    &NAMESPACE_READS,
    &TOTAL_MEMORY,
];

pub(crate) static PLATFORM_NAMESPACES: Setting<()> = Setting::new(
    "platform-namespaces",
    Form::List,
    "The watched namespaces whose SyncedSecrets may write to other namespaces without a grant, and \
     may choose them by label. Let only administrators write there",
    |text| match items(text).find(|name| !is_dns_label(name)) {
        None => Ok(()),
        Some(name) => Err(format!("{name:?} is not valid; {DNS_LABEL_RULE}")),
    },
)
.when_unset("none")
.passing(Passing::Scope)
.guarded()
.in_chart("platformNamespaces", r##"{"type": "array", "items": {"$ref": "#/definitions/label"}}"##);

static TOKEN_SECRET: Setting<String> = Setting::new(
    "connect-token-secret",
    Form::One("NAME"),
    "The Secret, in the instance's namespace, that holds the default 1Password Connect token",
    dns_subdomain,
)
.when_unset("no such token")
.passing(Passing::File(&MOUNTED_TOKEN))
.needs(&IMAGE.flag)
.guarded()
.in_chart("onePassword.token.name", ChartValue::OPTIONAL_NAME);

static MOUNTED_TOKEN: MountedFile = MountedFile {
    source: VolumeSource::Secret,
    volume: "connect-token",
    name: "token",
    key_flag: Some(&TOKEN_KEY.flag),
    path_flag: &TOKEN_FILE.flag,
    variable: Some(TOKEN_VARIABLE),
};

static TOKEN_KEY: Setting<()> = Setting::new(
    "connect-token-key",
    Form::One("KEY"),
    "The token's key in that Secret",
    secret_key,
)
.default("token")
.passing(Passing::InstallOnly)
.needs(&TOKEN_SECRET.flag)
.in_chart("onePassword.token.key", r#"{"type": "string", "pattern": "^[-_.A-Za-z0-9]+$"}"#);

static TOKEN_FILE: Setting<PathBuf> = Setting::new(
    "connect-token-file",
    Form::One("FILE"),
    "The file that holds the default 1Password Connect token, which is read again for each poll",
    |text| Ok(PathBuf::from(text)),
)
.when_unset("the token in OP_CONNECT_TOKEN, if any")
.passing(Passing::RunOnly);

/// The address is checked where it is used, so that `lanyard run` can name the variable.
static CONNECT_HOST: Setting<String> = Setting::new(
    "connect-host",
    Form::One("URL"),
    "The Connect server to which that token is sent",
    |text| Ok(text.to_owned()),
)
.default("http://onepassword-connect:8080")
.passing(Passing::Variable("OP_CONNECT_HOST"))
.needs(&TOKEN_SECRET.flag)
.in_chart(
    "onePassword.connectHost",
    r#"{"type": "string", "pattern": "^(https?://[^/@?# ]+(/[^?# ]*)?)?$"}"#,
);

static CA_SECRET: Setting<String> = Setting::new(
    "connect-ca-secret",
    Form::One("NAME"),
    "The Secret, in the instance's namespace, whose tls.crt is trusted for that server",
    dns_subdomain,
)
.when_unset("the system's certificates")
.passing(Passing::File(&MountedFile {
    source: VolumeSource::Secret,
    volume: "connect-ca",
    name: "tls.crt",
    key_flag: None,
    path_flag: &CA_FILE.flag,
    variable: None,
}))
.needs(&TOKEN_SECRET.flag)
.in_chart("onePassword.caSecret", ChartValue::OPTIONAL_NAME);

static CA_FILE: Setting<PathBuf> = Setting::new(
    "connect-ca-file",
    Form::One("FILE"),
    "The certificates that vouch for that server, in PEM",
    |text| Ok(PathBuf::from(text)),
)
.when_unset("the system's")
.passing(Passing::RunOnly);

static TOKEN_NAMESPACES: Setting<Namespaces> = Setting::new(
    "default-token-namespaces",
    Form::List,
    "The only namespaces that the default token serves, or `*` for all. Required if there is no \
     watch list",
    served_namespaces,
)
.when_unset("the watch list")
.needs(&TOKEN_SECRET.flag)
.guarded()
.in_chart(
    "onePassword.defaultTokenNamespaces",
    r##"{"type": "array", "items": {"anyOf": [{"const": "*"}, {"$ref": "#/definitions/label"}]}}"##,
);

static POLLING_INTERVAL: Setting<Duration> = Setting::new(
    "polling-interval",
    Form::One("SECONDS"),
    "How often the default token's items are checked for changes, in seconds",
    |text| polling_interval(text).map_err(str::to_owned),
)
.default("600")
.passing(Passing::Variable("POLLING_INTERVAL"))
.needs(&IMAGE.flag)
.in_chart(
    "onePassword.pollingInterval",
    r#"{"type": "integer", "minimum": 1, "maximum": 2592000}"#,
);

static AUTO_RESTART: Setting<bool> = Setting::new(
    "auto-restart",
    Form::Switch,
    "Restart a Deployment when a Secret that it uses changes, unless an annotation says otherwise",
    |text| parse_switch(text).ok_or_else(|| "AUTO_RESTART takes true or false".to_owned()),
)
.passing(Passing::Variable("AUTO_RESTART"))
.needs(&IMAGE.flag)
.in_chart("autoRestart", ChartValue::BOOLEAN);

static COPY_ANNOTATIONS: Setting<bool> = Setting::new(
    "enable-annotations",
    Form::Switch,
    "Copy a OnePasswordItem's annotations to its Secret",
    switch,
)
.needs(&IMAGE.flag)
.in_chart("onePassword.enableAnnotations", ChartValue::BOOLEAN);

static ALLOW_EMPTY_VALUES: Setting<bool> = Setting::new(
    "allow-empty-values",
    Form::Switch,
    "Keep a 1Password item's empty fields as empty keys",
    switch,
)
.needs(&IMAGE.flag)
.in_chart("onePassword.allowEmptyValues", ChartValue::BOOLEAN);

const BUDGET_SCHEMA: &str = r#"{"type": "integer", "minimum": 1, "maximum": 999999}"#;

static NAMESPACE_MEMORY: Setting<u32> = Setting::new(
    "namespace-memory-budget",
    Form::One("MIB"),
    "The memory that one namespace's secrets may hold in the operator, in MiB",
    mebibytes,
)
.default("64")
.needs(&IMAGE.flag)
.guarded()
.in_chart("budgets.namespaceMemory", BUDGET_SCHEMA);

static NAMESPACE_SOURCES: Setting<u32> = Setting::new(
    "namespace-source-budget",
    Form::One("COUNT"),
    "How many SecretSources one namespace may have polled",
    budget,
)
.default("200")
.needs(&IMAGE.flag)
.guarded()
.in_chart("budgets.namespaceSources", BUDGET_SCHEMA);

static NAMESPACE_READS: Setting<u32> = Setting::new(
    "namespace-read-budget",
    Form::One("COUNT"),
    "How many reads a second one namespace's items may cause, at their sources' intervals",
    budget,
)
.default("2000")
.needs(&IMAGE.flag)
.guarded()
.in_chart("budgets.namespaceReads", BUDGET_SCHEMA);

pub(crate) static TOTAL_MEMORY: Setting<u32> = Setting::new(
    "total-memory-budget",
    Form::One("MIB"),
    "The memory that all namespaces' secrets may hold in the operator, in MiB. Raise the pod's \
     memory limit with it",
    mebibytes,
)
.default("448")
.needs(&IMAGE.flag)
.guarded()
.in_chart("budgets.totalMemory", BUDGET_SCHEMA);

/// `--platform-namespaces`. While it has any, the operator may list and watch the hub's namespaces.
pub fn platform_namespaces(scope: &Scope) -> BTreeSet<String> {
    scope.items(&PLATFORM_NAMESPACES.flag)
}

/// The settings that the flags of `lanyard run` and the environment give.
pub fn settings(
    values: &Values,
    guard: Guard,
    removal_delay: Duration,
) -> Result<Settings, UsageError> {
    if variable("OP_SERVICE_ACCOUNT_TOKEN").is_some() {
        return Err(UsageError(
            "OP_SERVICE_ACCOUNT_TOKEN: Lanyard cannot use a 1Password service account; run a Connect \
             server, and set OP_CONNECT_HOST and OP_CONNECT_TOKEN instead"
                .into(),
        ));
    }
    if variable("MANAGE_CONNECT").is_some_and(|value| parse_switch(&value) == Some(true)) {
        tracing::warn!(
            "MANAGE_CONNECT is ignored: Lanyard uses a Connect server and does not deploy one"
        );
    }
    let onepassword = OnePasswordSettings {
        default_token: default_token(values)?,
        copy_annotations: values.get(&COPY_ANNOTATIONS)?,
    };
    let engine = EngineSettings {
        guard,
        auto_restart: values.get(&AUTO_RESTART)?,
        allow_empty_values: values.get(&ALLOW_EMPTY_VALUES)?,
        removal_delay,
        budgets: budgets(values)?,
    };
    Ok(Settings { engine, onepassword })
}

fn budgets(values: &Values) -> Result<BudgetLimits, UsageError> {
    Ok(BudgetLimits {
        namespace_mebibytes: values.get(&NAMESPACE_MEMORY)?,
        total_mebibytes: values.get(&TOTAL_MEMORY)?,
        sources: values.get(&NAMESPACE_SOURCES)?,
        reads_per_second: values.get(&NAMESPACE_READS)?,
    })
}

/// Refuses the flags of `lanyard run` if the default token would serve every namespace, future ones
/// too, without the administrator having said so. `is_set` tells whether the operator has a variable.
pub fn check_run(
    scope: &Scope,
    values: &Values,
    is_set: impl Fn(&str) -> bool,
) -> Result<(), UsageError> {
    if values.has(TOKEN_FILE.flag.name) || is_set(TOKEN_VARIABLE) {
        return check_token_is_confined(scope, values);
    }
    Ok(())
}

/// Refuses values with which the operator would not start, or that an unset shell variable gives.
pub(crate) fn check_given(values: &Values) -> Result<(), UsageError> {
    let host = Guard::default().admit(&values.get(&CONNECT_HOST)?);
    host.map_err(|error| UsageError(format!("--connect-host: {error}")))?;
    if values.text(&TOKEN_NAMESPACES.flag).is_some_and(|list| list.split(',').any(str::is_empty)) {
        return Err(UsageError(format!(
            "--default-token-namespaces has an empty name; {DNS_LABEL_RULE}, or * alone"
        )));
    }
    Ok(())
}

/// Refuses a default token that would serve every namespace unasked.
pub(crate) fn check_install(scope: &Scope, values: &Values) -> Result<(), UsageError> {
    if values.has(TOKEN_SECRET.flag.name) { check_token_is_confined(scope, values) } else { Ok(()) }
}

/// A selector is no watch list, since whoever can label a namespace would then get the token.
fn check_token_is_confined(scope: &Scope, values: &Values) -> Result<(), UsageError> {
    if values.has(TOKEN_NAMESPACES.flag.name)
        || scope.watch != Namespaces::All
        || !scope.runs(MODULE_NAME)
    {
        return Ok(());
    }
    Err(UsageError(
        "with no watch list, the default Connect token would give its vaults to every \
         namespace; list the namespaces that it serves in --default-token-namespaces, or pass \
         --default-token-namespaces='*' for all"
            .into(),
    ))
}

fn default_token(values: &Values) -> Result<Option<DefaultToken>, UsageError> {
    let in_variable = || {
        variable(TOKEN_VARIABLE).map(|token| TokenSource::Fixed(SecretString::from(token.trim())))
    };
    let Some(token) = values.optional(&TOKEN_FILE)?.map(TokenSource::File).or_else(in_variable)
    else {
        if values.has(CONNECT_HOST.flag.name) {
            return Err(UsageError(
                "OP_CONNECT_HOST is set and OP_CONNECT_TOKEN is not; set both or neither".into(),
            ));
        }
        return Ok(None);
    };
    let read = |path: PathBuf| {
        read_text(&path).map(|text| text.to_string()).map_err(|error| {
            UsageError(format!("--connect-ca-file: cannot read {}: {error}", path.display()))
        })
    };
    Ok(Some(DefaultToken {
        address: values.get(&CONNECT_HOST)?,
        ca_bundle: values.optional(&CA_FILE)?.map(read).transpose()?,
        token,
        interval: values.get(&POLLING_INTERVAL)?,
        // The operator serves nothing beyond its watch list, so "all" means that list if it has one.
        namespaces: values.optional(&TOKEN_NAMESPACES)?.unwrap_or(Namespaces::All),
    }))
}

/// `*` stands for all namespaces, and an empty list for none.
fn served_namespaces(text: &str) -> Result<Namespaces, String> {
    let names = Namespaces::or_all(text.split(','));
    if names == Namespaces::one("*") {
        return Ok(Namespaces::All);
    }
    match names.listed().find(|name| !is_dns_label(name)) {
        None => Ok(Namespaces::Only(names.listed().cloned().collect())),
        Some(name) => Err(format!("{name:?} is not valid; {DNS_LABEL_RULE}, or * alone")),
    }
}

fn budget(text: &str) -> Result<u32, String> {
    let count = text.parse().ok().filter(|count| (1..=999_999).contains(count));
    count.ok_or_else(|| "use a whole number from 1 to 999999, with no unit".to_owned())
}

fn mebibytes(text: &str) -> Result<u32, String> {
    budget(text).map_err(|rule| format!("this counts MiB; {rule}, such as 64 for 64 MiB"))
}

fn secret_key(text: &str) -> Result<(), String> {
    let allowed = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    let is_valid = !text.is_empty() && text.chars().all(allowed);
    is_valid.then_some(()).ok_or_else(|| "use letters, digits, '-', '_' and '.'".to_owned())
}

/// The value of an environment variable that is set to more than blanks.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.trim().is_empty())
}

fn polling_interval(text: &str) -> Result<Duration, &'static str> {
    let interval = text.parse().map(Duration::from_secs).or_else(|_| duration::parse(text)).ok();
    let usable = interval.filter(|interval| (1..=30 * 24 * 3600).contains(&interval.as_secs()));
    usable.ok_or("POLLING_INTERVAL takes whole seconds or a duration, from 1 to 720h")
}
