//! Which source gives a plugin its identity and namespace. No I/O.

use std::fmt;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use serde::Serialize;

/// What the flags say about a plugin's identity.
#[derive(Clone, Debug, Default)]
pub struct IdentityOptions {
    /// The login that `--kubeconfig` or `--in-cluster` names.
    pub login: Option<ExplicitLogin>,
    /// The context to use in a kubeconfig.
    pub context: Option<String>,
    /// The namespace to use, in place of the context's or the pod's.
    pub namespace: Option<String>,
    /// The only source that is permitted.
    pub identity_from: Option<IdentitySource>,
}

/// A login that a flag names.
#[derive(Clone, Debug)]
pub enum ExplicitLogin {
    /// The kubeconfig at this path.
    Kubeconfig(PathBuf),
    /// The pod's ServiceAccount.
    InCluster,
}

/// Where an identity comes from, strongest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum IdentitySource {
    /// --kubeconfig, --context, --namespace or --in-cluster
    Flags,
    /// LANYARD_HUB_KUBECONFIG, LANYARD_HUB_CONTEXT or LANYARD_HUB_NAMESPACE
    Caller,
    /// The pod's ServiceAccount
    Pod,
    /// KUBECONFIG
    Environment,
}

/// What the process's environment offers.
pub struct PluginEnvironment {
    /// The caller's kubeconfig.
    pub hub_kubeconfig: Option<Vec<PathBuf>>,
    /// The caller's context.
    pub hub_context: Option<String>,
    /// The caller's namespace.
    pub hub_namespace: Option<String>,
    /// Whether a pod's ServiceAccount is there.
    pub in_pod: bool,
    /// `KUBECONFIG`.
    pub kubeconfig: Option<Vec<PathBuf>>,
}

/// Where the hub's address and a credential for it are.
#[derive(Clone, Debug, PartialEq)]
pub enum HubLogin {
    /// In the pod.
    Pod,
    /// In kubeconfig files.
    Kubeconfig {
        /// The files, to be merged. None, if the source names only a context.
        paths: Vec<PathBuf>,
        /// The context, if another than the current one.
        context: Option<String>,
    },
}

/// What one source says.
#[derive(Clone, Debug, PartialEq)]
pub struct IdentityOffer {
    pub login: HubLogin,
    /// The namespace, if another than the login's own.
    pub namespace: Option<String>,
}

/// The source that won.
#[derive(Debug)]
pub struct IdentityChoice {
    pub source: IdentitySource,
    pub offer: IdentityOffer,
    /// Why it won.
    pub reason: String,
    /// The other sources that are present.
    pub others: Vec<IdentitySource>,
}

impl IdentityOptions {
    /// The first source that is present and permitted. Whether it works plays no part.
    pub(super) fn choose(&self, environment: &PluginEnvironment) -> Result<IdentityChoice> {
        let flags = self.offer().map(|offer| (IdentitySource::Flags, offer));
        let is_partial = flags.is_none() && (self.context.is_some() || self.namespace.is_some());
        let mut offers: Vec<_> = flags.into_iter().chain(environment.offers()).collect();
        let mut others: Vec<_> = offers.iter().map(|(source, _)| *source).collect();
        offers.retain(|(source, _)| self.identity_from.is_none_or(|only| only == *source));

        let (source, offer, reason) = if is_partial {
            let (helper, offer) = self.complete(offers)?;
            (
                IdentitySource::Flags,
                offer,
                format!("the flags name no identity, so {helper} completes them"),
            )
        } else if let Some(only) = self.identity_from {
            let absent = || {
                format!(
                    "--identity-from permits only {only}, which is absent; present: {}",
                    list(&others)
                )
            };
            let (_, offer) = offers.pop().with_context(absent)?;
            (only, offer, "--identity-from permits no other".to_owned())
        } else {
            let first = offers.into_iter().next();
            let (source, offer) =
                first.context("add --kubeconfig, run in a pod, or set KUBECONFIG")?;
            (source, offer, "it is the first present of flags, caller, pod, environment".to_owned())
        };
        others.retain(|other| *other != source);
        Ok(IdentityChoice { source, offer, reason, others })
    }

    fn offer(&self) -> Option<IdentityOffer> {
        let login = match self.login.clone()? {
            ExplicitLogin::Kubeconfig(path) => {
                HubLogin::Kubeconfig { paths: vec![path], context: self.context.clone() }
            }
            ExplicitLogin::InCluster => HubLogin::Pod,
        };
        Some(IdentityOffer { login, namespace: self.namespace.clone() })
    }

    /// Lays `--context` and `--namespace` over the one identity that they can be meant for.
    fn complete(
        &self,
        mut offers: Vec<(IdentitySource, IdentityOffer)>,
    ) -> Result<(IdentitySource, IdentityOffer)> {
        let (given, missing) = match self.context {
            Some(_) => ("--context", "--kubeconfig"),
            None => ("--namespace", "--kubeconfig or --in-cluster"),
        };
        offers.retain(|(_, offer)| self.context.is_none() || offer.login != HubLogin::Pod);
        // A caller in a pod hands over the pod's own identity, which leaves no doubt.
        offers.dedup_by(|(_, later), (_, earlier)| later.login == earlier.login);
        let (source, mut offer) = match &offers[..] {
            [only] => only.clone(),
            [] => bail!("{given} has no identity to go with; add {missing}"),
            several => {
                let sources: Vec<_> = several.iter().map(|(source, _)| *source).collect();
                bail!("{given} could go with any of {}; add {missing}", list(&sources))
            }
        };
        if let HubLogin::Kubeconfig { context, .. } = &mut offer.login {
            *context = self.context.clone().or(context.take());
        }
        offer.namespace = self.namespace.clone().or(offer.namespace);
        Ok((source, offer))
    }
}

impl PluginEnvironment {
    fn offers(&self) -> impl Iterator<Item = (IdentitySource, IdentityOffer)> {
        let caller = match (self.hub_kubeconfig.clone(), self.hub_context.clone()) {
            (None, None) => self.hub_namespace.is_some().then_some(HubLogin::Pod),
            (paths, context) => {
                Some(HubLogin::Kubeconfig { paths: paths.unwrap_or_default(), context })
            }
        };
        let ambient =
            self.kubeconfig.clone().map(|paths| HubLogin::Kubeconfig { paths, context: None });
        let sources = [
            (IdentitySource::Caller, caller, self.hub_namespace.clone()),
            (IdentitySource::Pod, self.in_pod.then_some(HubLogin::Pod), None),
            (IdentitySource::Environment, ambient, None),
        ];
        sources.into_iter().filter_map(|(source, login, namespace)| {
            Some((source, IdentityOffer { login: login?, namespace }))
        })
    }
}

/// The names of `sources`, with commas.
pub fn list(sources: &[IdentitySource]) -> String {
    let names: Vec<_> = sources.iter().map(IdentitySource::to_string).collect();
    if names.is_empty() { "none".to_owned() } else { names.join(", ") }
}

impl fmt::Display for IdentitySource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for HubLogin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self::Kubeconfig { paths, context } = self else {
            return f.write_str("the pod's ServiceAccount");
        };
        f.write_str("kubeconfig")?;
        paths.iter().try_for_each(|path| write!(f, " {}", path.display()))?;
        context.iter().try_for_each(|context| write!(f, ", context {context}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn options(flags: &str) -> IdentityOptions {
        let value = |name: &str| flags.split(' ').find_map(|flag| flag.strip_prefix(name));
        let sources = [
            IdentitySource::Flags,
            IdentitySource::Caller,
            IdentitySource::Pod,
            IdentitySource::Environment,
        ];
        let kubeconfig = value("--kubeconfig=").map(|path| ExplicitLogin::Kubeconfig(path.into()));
        IdentityOptions {
            login: kubeconfig.or(value("--in-cluster").map(|_| ExplicitLogin::InCluster)),
            context: value("--context=").map(str::to_owned),
            namespace: value("--namespace=").map(str::to_owned),
            identity_from: sources
                .into_iter()
                .find(|source| value("--identity-from=") == Some(&source.to_string())),
        }
    }

    fn choose(flags: &str, present: &str) -> Result<String> {
        let has = |word| present.split(' ').any(|source| source == word);
        let environment = PluginEnvironment {
            hub_kubeconfig: has("caller").then(|| vec!["/caller".into()]),
            hub_context: has("caller-context").then(|| "theirs".into()),
            hub_namespace: has("caller-namespace").then(|| "theirs".into()),
            in_pod: has("pod"),
            kubeconfig: has("environment").then(|| vec!["/ambient".into()]),
        };
        let IdentityChoice { source, offer, .. } = options(flags).choose(&environment)?;
        Ok(format!(
            "{source}: {} in {}",
            offer.login,
            offer.namespace.as_deref().unwrap_or("its own")
        ))
    }

    #[test]
    fn one_source_gives_both_the_identity_and_the_namespace() {
        let all = "caller caller-namespace pod environment";
        let cases = [
            ("--kubeconfig=/f", all, "flags: kubeconfig /f in its own"),
            ("--in-cluster --namespace=n", all, "flags: the pod's ServiceAccount in n"),
            ("", all, "caller: kubeconfig /caller in theirs"),
            ("", "caller-namespace environment", "caller: the pod's ServiceAccount in theirs"),
            ("", "caller-context pod", "caller: kubeconfig, context theirs in its own"),
            ("", "pod environment", "pod: the pod's ServiceAccount in its own"),
            ("--identity-from=environment", all, "environment: kubeconfig /ambient in its own"),
            ("--namespace=n", "environment", "flags: kubeconfig /ambient in n"),
            ("--namespace=n", "caller-namespace pod", "flags: the pod's ServiceAccount in n"),
            ("--namespace=n --identity-from=pod", all, "flags: the pod's ServiceAccount in n"),
            ("--context=c", "pod environment", "flags: kubeconfig /ambient, context c in its own"),
        ];
        for (flags, present, expected) in cases {
            assert_eq!(choose(flags, present).unwrap(), expected, "{flags} with {present}");
        }
    }

    #[test]
    fn doubt_is_an_error_that_names_the_way_out() {
        let cases = [
            ("", "", "add --kubeconfig"),
            ("--identity-from=caller", "pod", "absent; present: pod"),
            (
                "--namespace=n",
                "pod environment",
                "pod, environment; add --kubeconfig or --in-cluster",
            ),
            ("--namespace=n --identity-from=flags", "pod", "add --kubeconfig or --in-cluster"),
            ("--context=c", "pod", "add --kubeconfig"),
        ];
        for (flags, present, expected) in cases {
            let error = choose(flags, present).unwrap_err().to_string();
            assert!(error.contains(expected), "{error}");
        }
    }
}
