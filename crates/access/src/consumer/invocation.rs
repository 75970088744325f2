//! One profile's own command line and environment. No I/O, and nothing shared between profiles.

use std::collections::BTreeMap;
use std::ffi::OsString;

use lanyard_api::multicluster::Endpoint;
use lanyard_runtime::Problem;
use serde_json::Value;

use super::file::{ArgsPolicy, EnvPolicy, Provider, Variables};
use crate::endpoint::{check_secure, invalid};
use crate::exec::ExecRequest;
use crate::hub_identity::{HUB_CONTEXT, HUB_KUBECONFIG, HUB_NAMESPACE, HubIdentity, REQUIRE_PIN};

const ARGS_EXTENSION: &str = "clusterprofiles.multicluster.x-k8s.io/exec/additional-args";
const ENV_EXTENSION: &str = "clusterprofiles.multicluster.x-k8s.io/exec/additional-envs";

/// How an earlier proposal spelled the two. No consumer knows these.
const PROPOSED_PREFIX: &str = "multicluster.x-k8s.io/clusterprofiles/auth/exec/";

/// Variables that choose what code runs, where traffic goes, or who the plugin is.
const DANGEROUS_PREFIXES: [&str; 11] = [
    "LD_", "DYLD_", "KUBE", "LANYARD_", "BASH_", "PYTHON", "PERL", "RUBY", "NODE_", "SSL_",
    "GLIBC_",
];
const DANGEROUS_SUFFIXES: [&str; 8] =
    ["PATH", "PROXY", "HOME", "_FILE", "_DIR", "_BUNDLE", "_OPTIONS", "_CONFIG"];
const DANGEROUS_NAMES: [&str; 7] =
    ["ENV", "IFS", "PS4", "SHELL", "SHELLOPTS", "GODEBUG", "HOSTALIASES"];

/// What a program passes on to each plugin that it runs, and what it keeps from them.
#[derive(Clone, Debug)]
pub(super) struct Caller {
    pub identity: HubIdentity,
    /// The variables that hold its own secrets.
    pub withheld: Vec<String>,
    pub require_pin: bool,
}

/// How one cluster is reached. While it stays equal, a client need not be made anew.
#[derive(Clone, Debug, PartialEq)]
pub struct Plan {
    /// The provider's name.
    pub provider: String,
    /// Where the cluster is.
    pub endpoint: Endpoint,
    /// The program to run.
    pub command: String,
    /// The provider file's arguments, then any that the profile may add.
    pub args: Vec<String>,
    /// What was odd about the profile.
    pub warnings: Vec<String>,
    pub(super) request: ExecRequest,
    env: Variables,
    inherit_env: Option<Vec<String>>,
}

impl Plan {
    pub(crate) fn new(provider: &Provider, endpoint: &Endpoint) -> Result<Self, Problem> {
        if !provider.allow_insecure {
            check_secure(endpoint)?;
        }
        let proposed = endpoint
            .extensions
            .iter()
            .filter(|extension| extension.name.starts_with(PROPOSED_PREFIX));
        let warning = |name| {
            format!(
                "the extension {name} is ignored; its name is {ARGS_EXTENSION} or {ENV_EXTENSION}"
            )
        };
        Ok(Self {
            provider: provider.name.clone(),
            command: provider.command.clone(),
            args: [provider.args.clone(), profile_args(provider, endpoint)?].concat(),
            env: variables(provider, endpoint)?,
            inherit_env: provider.inherit_env.clone(),
            warnings: proposed.map(|extension| warning(&extension.name)).collect(),
            request: ExecRequest {
                api_version: provider.api_version,
                cluster: provider.provide_cluster_info.then(|| endpoint.clone()),
            },
            endpoint: endpoint.clone(),
        })
    }

    /// The plugin's whole environment, but for the request.
    pub(super) fn environment(
        &self,
        inherited: impl Iterator<Item = (OsString, OsString)>,
        caller: &Caller,
    ) -> BTreeMap<OsString, OsString> {
        let is_inherited = |name: &str| {
            let ambient =
                ["KUBECONFIG", HUB_KUBECONFIG, HUB_CONTEXT, HUB_NAMESPACE].contains(&name);
            let listed = self
                .inherit_env
                .as_ref()
                .is_none_or(|allowed| allowed.iter().any(|variable| variable == name));
            listed && !ambient && !caller.withheld.iter().any(|variable| variable == name)
        };
        let identity = caller.identity.clone();
        let told = [
            (HUB_KUBECONFIG, identity.kubeconfig),
            (HUB_CONTEXT, identity.context.map(Into::into)),
            (HUB_NAMESPACE, Some(identity.namespace.into())),
            (REQUIRE_PIN, caller.require_pin.then(|| "true".into())),
        ];
        let mut environment: BTreeMap<_, _> =
            inherited.filter(|(name, _)| is_inherited(&name.to_string_lossy())).collect();
        environment
            .extend(told.into_iter().filter_map(|(name, value)| Some((name.into(), value?))));
        environment.extend(self.env.0.iter().map(|(name, value)| (name.into(), value.into())));
        environment
    }
}

fn profile_args(provider: &Provider, endpoint: &Endpoint) -> Result<Vec<String>, Problem> {
    match (endpoint.extension(ARGS_EXTENSION), provider.args_policy) {
        (None, _) | (_, ArgsPolicy::Ignore) => Ok(Vec::new()),
        (Some(_), ArgsPolicy::Unknown) => {
            Err(unknown_policy("profileSourcedCLIArgsPolicy", "Ignore or Append"))
        }
        (Some(args), ArgsPolicy::Append) => args
            .as_array()
            .and_then(|args| args.iter().map(scalar).collect())
            .ok_or_else(|| invalid(format!("{ARGS_EXTENSION} must be a list of strings"))),
    }
}

fn variables(provider: &Provider, endpoint: &Endpoint) -> Result<Variables, Problem> {
    let (own, policy) = (provider.env.clone(), provider.env_policy);
    let Some(asked) = endpoint.extension(ENV_EXTENSION).filter(|_| policy != EnvPolicy::Ignore)
    else {
        return Ok(own);
    };
    if policy == EnvPolicy::Unknown {
        return Err(unknown_policy(
            "profileSourcedEnvVarsPolicy",
            "Ignore, AppendIfNotExists or Replace",
        ));
    }
    let asked: BTreeMap<String, String> = asked
        .as_object()
        .and_then(|asked| {
            asked.iter().map(|(name, value)| Some((name.clone(), scalar(value)?))).collect()
        })
        .ok_or_else(|| invalid(format!("{ENV_EXTENSION} must map names to strings")))?;
    let listed = |name: &String| {
        provider.profile_env_allowed.as_ref().is_none_or(|allowed| allowed.contains(name))
    };
    if let Some(name) = asked.keys().find(|name| is_dangerous(name) || !listed(name)) {
        return Err(invalid(format!("a profile may not set the variable {name:?}"))
            .fix("set it in the provider file"));
    }
    let (weaker, stronger) =
        if policy == EnvPolicy::Replace { (own.0, asked) } else { (asked, own.0) };
    Ok(Variables(weaker.into_iter().chain(stronger).collect()))
}

/// The text of a scalar. Go's consumers read the extensions as YAML, where `443` is a string too.
fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        Value::Null => Some(String::new()),
        Value::Array(_) | Value::Object(_) => None,
    }
}

fn is_dangerous(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    name.is_empty()
        || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        || DANGEROUS_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
        || DANGEROUS_SUFFIXES.iter().any(|suffix| name.ends_with(suffix))
        || DANGEROUS_NAMES.contains(&name.as_str())
}

fn unknown_policy(key: &str, known: &str) -> Problem {
    invalid(format!("it has an extension for which the provider file's {key} is unknown"))
        .fix(format!("set that to {known}"))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::consumer::{Consumer, ProviderFile};

    fn consumer(mut settings: Value) -> Consumer {
        settings["name"] = "first".into();
        settings["execConfig"] = json!({
            "apiVersion": "client.authentication.k8s.io/v1",
            "command": "plugin",
            "args": ["file"],
            "env": [{"name": "REGION", "value": "file"}],
        });
        let second = json!({"name": "second", "execConfig": settings["execConfig"]});
        let file =
            ProviderFile::parse(&json!({"providers": [settings, second]}).to_string()).unwrap();
        let identity = HubIdentity {
            kubeconfig: Some("/own".into()),
            context: None,
            namespace: "system".into(),
        };
        Consumer::new(file, identity).withholding(&["OWN_SECRET"])
    }

    fn plan(
        consumer: &Consumer,
        server: &str,
        extensions: &[(&str, Value)],
    ) -> Result<Plan, Problem> {
        let extensions: Vec<_> = extensions
            .iter()
            .map(|(name, value)| json!({"name": name, "extension": value}))
            .collect();
        let cluster = json!({"server": server, "extensions": extensions});
        let providers =
            json!([{"name": "second", "cluster": cluster}, {"name": "first", "cluster": cluster}]);
        let profile = json!({"metadata": {}, "spec": {"clusterManager": {"name": "m"}}, "status": {"accessProviders": providers}});
        consumer.plan(&serde_json::from_value(profile).unwrap())
    }

    const SERVER: &str = "https://a.example";

    #[test]
    fn the_policies_decide_and_nothing_sticks_for_the_next_profile() {
        let asked = [
            (ARGS_EXTENSION, json!(["file", "more"])),
            (ENV_EXTENSION, json!({"REGION": "profile", "ZONE": "a"})),
        ];
        let cases = [
            ("Ignore", "", vec!["file"], json!({"REGION": "file"})),
            (
                "Append",
                "AppendIfNotExists",
                vec!["file", "file", "more"],
                json!({"REGION": "file", "ZONE": "a"}),
            ),
            ("", "Replace", vec!["file"], json!({"REGION": "profile", "ZONE": "a"})),
        ];
        for (args_policy, env_policy, args, env) in cases {
            let consumer = consumer(
                json!({"profileSourcedCLIArgsPolicy": args_policy, "profileSourcedEnvVarsPolicy": env_policy}),
            );
            let first = plan(&consumer, SERVER, &asked).unwrap();
            assert_eq!(
                (first.provider.as_str(), json!(first.args), json!(first.env.0)),
                ("first", json!(args), env)
            );
            let next = plan(&consumer, SERVER, &[]).unwrap();
            assert_eq!(
                (json!(next.args), json!(next.env.0)),
                (json!(["file"]), json!({"REGION": "file"}))
            );
        }
    }

    #[test]
    fn any_scalar_stands_for_its_text() {
        let consumer = consumer(
            json!({"profileSourcedCLIArgsPolicy": "Append", "profileSourcedEnvVarsPolicy": "Replace"}),
        );
        let env = json!({"PORT": 443, "FIPS": true, "REGION": null});
        let found = plan(&consumer, SERVER, &[(ARGS_EXTENSION, json!([1])), (ENV_EXTENSION, env)]);
        let found = found.unwrap();
        assert_eq!(found.args, ["file", "1"]);
        assert_eq!(json!(found.env.0), json!({"PORT": "443", "FIPS": "true", "REGION": ""}));
        assert!(plan(&consumer, SERVER, &[(ENV_EXTENSION, json!({"PORT": [443]}))]).is_err());
    }

    #[test]
    fn an_unknown_policy_matters_only_with_its_extension() {
        let consumer = consumer(json!({"profileSourcedCLIArgsPolicy": "Sometimes"}));
        assert!(plan(&consumer, SERVER, &[]).is_ok());
        assert!(
            plan(&consumer, SERVER, &[(ARGS_EXTENSION, json!([]))])
                .unwrap_err()
                .to_string()
                .contains("Ignore or Append")
        );
    }

    #[test]
    fn the_proposals_spelling_is_ignored_with_a_warning() {
        let consumer = consumer(json!({"profileSourcedCLIArgsPolicy": "Append"}));
        let plan = plan(
            &consumer,
            SERVER,
            &[(&format!("{PROPOSED_PREFIX}additional-args"), json!(["more"]))],
        )
        .unwrap();
        assert_eq!((plan.args.len(), plan.warnings.len()), (1, 1));
    }

    #[test]
    fn a_profile_cannot_steer_the_loader_the_network_or_the_identity() {
        let open = consumer(json!({"profileSourcedEnvVarsPolicy": "AppendIfNotExists"}));
        let setting = |consumer, name: &str| {
            plan(consumer, SERVER, &[(ENV_EXTENSION, json!({name: "x"}))]).is_ok()
        };
        for name in [
            "LD_PRELOAD",
            "PATH",
            "KUBECONFIG",
            "https_proxy",
            "KUBERNETES_EXEC_INFO",
            HUB_NAMESPACE,
            "BASH_ENV",
            "HOME",
            "A=B",
        ] {
            assert!(!setting(&open, name), "{name}");
        }
        let listed = consumer(
            json!({"profileSourcedEnvVarsPolicy": "Replace", "profileSourcedEnvVarsAllowed": ["ZONE", "PATH"]}),
        );
        assert_eq!(
            ["ZONE", "AWS_PROFILE", "PATH"].map(|name| setting(&listed, name)),
            [true, false, false]
        );
        assert!(setting(&open, "AWS_PROFILE"));
    }

    #[test]
    fn plain_http_needs_the_files_consent() {
        assert!(plan(&consumer(json!({})), "http://a.example", &[]).is_err());
        assert!(plan(&consumer(json!({"allowInsecure": true})), "http://a.example", &[]).is_ok());
    }

    #[test]
    fn a_plugin_is_told_who_it_is_and_gets_no_ambient_identity_or_secret() {
        let environment = |settings| {
            let consumer = consumer(settings);
            let inherited = ["PATH", "AWS_ROLE", "KUBECONFIG", "OWN_SECRET", HUB_CONTEXT]
                .map(|name| (name.into(), "ambient".into()));
            let environment = plan(&consumer, SERVER, &[])
                .unwrap()
                .environment(inherited.into_iter(), &consumer.caller);
            environment
                .iter()
                .map(|(name, value)| format!("{}={}", name.display(), value.display()))
                .collect::<Vec<_>>()
                .join(" ")
        };
        let told = "LANYARD_HUB_KUBECONFIG=/own LANYARD_HUB_NAMESPACE=system";
        assert_eq!(
            environment(json!({})),
            format!("AWS_ROLE=ambient {told} PATH=ambient REGION=file")
        );
        assert_eq!(
            environment(json!({"inheritEnv": ["PATH", "OWN_SECRET"]})),
            format!("{told} PATH=ambient REGION=file")
        );
    }
}
