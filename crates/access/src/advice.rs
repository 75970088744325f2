//! The fix for a cluster that cannot be used, as a command that is safe to paste. No I/O.

use kube::api::ObjectMeta;
use lanyard_api::multicluster::ClusterProfile;
use lanyard_runtime::inspect::HubFlags;
use lanyard_runtime::names::claims_ownership;
use lanyard_runtime::{ApiError, Fault, Key, Problem, Reason, Scope};

use crate::credential::{ALL_NAMESPACES_ANNOTATION, cluster_id, has_all_namespaces};
use crate::entry::Entry;
use crate::route::Route;

/// What to tell an administrator about one cluster.
#[derive(Clone, Debug, PartialEq)]
pub struct Advice {
    entry: Entry,
    origin: Origin,
    /// Whether the credential is meant to be bound in all namespaces.
    all_namespaces: bool,
    hub_flags: HubFlags,
}

/// Where a cluster's access is defined, and so where it has to be fixed.
#[derive(Clone, Debug, PartialEq)]
pub enum Origin {
    /// `lanyard cluster add` made it.
    Command,
    /// `lanyard cluster add --print` printed it, and Git holds it.
    Git,
    /// Somebody else stored the credential, in the Secret of this name.
    Stored(String),
    /// A credential plugin gives the credential.
    Plugin,
}

impl Origin {
    /// The origin of a cluster whose credential Secret has this metadata.
    pub fn of_credential(entry: &Entry, credential: &ObjectMeta) -> Self {
        let marks = credential.labels.iter().chain(&credential.annotations).flatten();
        let is_applied = marks.map(|(key, _)| key).any(|key| claims_ownership(key));
        if !entry.owns(credential) {
            Self::Stored(credential.name.clone().unwrap_or_default())
        } else if is_applied || cluster_id(credential).is_none() {
            Self::Git
        } else {
            Self::Command
        }
    }
}

impl Advice {
    /// Advice on `entry`, from what exists of it.
    pub fn new(
        entry: Entry,
        profile: Option<&ClusterProfile>,
        credential: Option<&ObjectMeta>,
    ) -> Self {
        let origin = match (credential, profile.map(Route::of)) {
            (Some(credential), _) => Origin::of_credential(&entry, credential),
            (None, Some(Ok(route))) if route.credential != entry.credential().name => {
                Origin::Stored(route.credential)
            }
            (None, Some(Err(_))) => Origin::Plugin,
            (None, _) => Origin::Command,
        };
        let settings = credential.or(profile.map(|profile| &profile.metadata));
        let all_namespaces = settings
            .and_then(|metadata| metadata.annotations.as_ref())
            .is_some_and(has_all_namespaces);
        Self { entry, origin, all_namespaces, hub_flags: HubFlags::default() }
    }

    /// The same advice for a reader who chose the hub with `hub_flags`. Without them a command would
    /// act on the current context, which may be another hub.
    pub fn on_hub(self, hub_flags: Vec<String>) -> Self {
        Self { hub_flags: HubFlags(hub_flags), ..self }
    }

    /// Where the cluster's access is defined.
    pub fn origin(&self) -> &Origin {
        &self.origin
    }

    /// `lanyard cluster <verb>` for this cluster, with more `flags`, in backticks.
    pub fn command(&self, verb: &str, flags: &[&str]) -> String {
        let Entry { instance, profile } = &self.entry;
        let words =
            [&["cluster", verb, &profile.name], flags, &["--inventory", &profile.namespace]];
        instance_command(&words.concat(), instance, &self.hub_flags.0)
    }

    /// Points to `lanyard explain` for the object of this `kind` at `key`.
    pub fn see_explain(&self, kind: &str, key: &Key) -> String {
        let Key { namespace, name } = key;
        let command = format!("explain {kind}/{name} -n {namespace}");
        format!("see {}", self.hub_flags.lanyard(&command))
    }

    /// How to mend a ClusterProfile that cannot be decoded.
    pub fn correct_profile(&self) -> String {
        let Key { namespace, name } = &self.entry.profile;
        let command = format!("get clusterprofile {name} -n {namespace} -o yaml");
        format!("correct what {} shows", self.hub_flags.kubectl(&command))
    }

    /// [`Advice::command`] as the cluster's administrator. The file's name is a guess, and the
    /// commands refuse a file for another cluster.
    pub fn remote_command(&self, verb: &str, flags: &[&str]) -> String {
        let file = format!("{}.yaml", self.entry.profile.name);
        self.command(verb, &[flags, &["--remote-kubeconfig", &file]].concat())
    }

    /// How to replace the credential.
    pub fn replace_credential(&self) -> String {
        let add = self.remote_command("add", &[]);
        match &self.origin {
            Origin::Command => format!("run {add} for a new token"),
            Origin::Git => format!("sync the cluster's manifests, and run {add} for a new token"),
            Origin::Stored(name) => {
                format!(
                    "store a valid credential in Secret {}/{name}",
                    self.entry.instance.namespace
                )
            }
            Origin::Plugin => "check the identity that its credential plugin uses".to_owned(),
        }
    }

    /// How to give the credential its permissions in `namespaces`, a list with commas.
    ///
    /// An API server gives the same answer for a namespace that is missing as for one that is not
    /// bound, so this fix has to serve for both.
    pub fn bind(&self, namespaces: &str) -> String {
        if self.all_namespaces {
            return self.bind_everywhere();
        }
        let add = |flag| self.remote_command("add", &["--namespaces", namespaces, flag]);
        match &self.origin {
            Origin::Command => format!("run {}", add("--create-namespaces")),
            Origin::Git => format!(
                "the cluster is kept in Git, so commit the Namespace if it is missing, and what {} prints",
                add("--print")
            ),
            Origin::Stored(_) | Origin::Plugin => {
                format!(
                    "on that cluster, create {namespaces} and bind the credential's identity there"
                )
            }
        }
    }

    /// How to give the credential its permissions in all namespaces, as a namespace selector needs.
    pub fn bind_everywhere(&self) -> String {
        let by_hand = "on that cluster, bind the credential's identity in all namespaces and let \
                       it list and watch them";
        let annotate = |object: String| match self.all_namespaces {
            true => by_hand.to_owned(),
            false => format!("{by_hand}; then annotate {object} {ALL_NAMESPACES_ANNOTATION}=true"),
        };
        match &self.origin {
            Origin::Command => format!("run {}", self.remote_command("add", &["--all-namespaces"])),
            Origin::Git => format!(
                "the cluster is kept in Git, so commit what {} prints",
                self.remote_command("add", &["--all-namespaces", "--print"])
            ),
            Origin::Stored(name) => {
                annotate(format!("Secret {}/{name}", self.entry.instance.namespace))
            }
            Origin::Plugin => annotate(format!("ClusterProfile {}", self.entry.profile)),
        }
    }

    /// How to let a credential that may restart workloads restart Argo Rollouts too.
    pub fn bind_argo_restarts(&self) -> String {
        match &self.origin {
            Origin::Command => format!("run {}", self.remote_command("add", &[])),
            Origin::Git => format!(
                "the cluster is kept in Git, so commit what {} prints",
                self.remote_command("add", &["--print"])
            ),
            Origin::Stored(_) | Origin::Plugin => {
                "on that cluster, let the credential's identity list and patch rollouts.argoproj.io"
                    .to_owned()
            }
        }
    }

    /// `problem` with its fix, if a new credential is the fix.
    pub fn complete(&self, problem: Problem) -> Problem {
        use Reason::{CredentialExpired, CredentialRejected, CredentialUnavailable};
        match problem.reason {
            CredentialExpired | CredentialRejected | CredentialUnavailable => {
                let earlier = problem.suggested_fix().map(|fix| format!("{fix}; "));
                problem.fix(earlier.unwrap_or_default() + &self.replace_credential())
            }
            _ => problem,
        }
    }

    /// A failed call to the cluster, as a cause and its fix.
    pub fn explain(&self, error: ApiError) -> Problem {
        self.complete(match error.fault {
            Fault::Credential(problem) => problem,
            Fault::Unreachable(ref why) if why.contains("UnknownIssuer") => {
                Problem::new(Reason::ClusterUnreachable, error).fix("give the cluster's CA")
            }
            Fault::Unreachable(_) => Problem::new(Reason::ClusterUnreachable, error),
            Fault::Unauthenticated => Problem::new(Reason::CredentialRejected, error),
            _ => Problem::from(error),
        })
    }

    /// [`Advice::explain`] for a call in `namespace`.
    pub fn explain_in(&self, namespace: &str, error: ApiError) -> Problem {
        match error.fault {
            Fault::Forbidden(_) if self.all_namespaces => {
                let bind = self.bind_everywhere();
                Problem::new(Reason::Forbidden, error)
                    .fix(format!("if its ClusterRoleBinding is missing on the cluster, {bind}"))
            }
            Fault::Forbidden(_) => {
                let bind = self.bind(namespace);
                Problem::new(Reason::Forbidden, error).fix(format!(
                    "if namespace {namespace} does not exist on the cluster, or is not bound \
                     there, {bind}"
                ))
            }
            _ => self.explain(error),
        }
    }
}

/// `lanyard <words>` for `instance` on the hub that `hub_flags` choose, in backticks.
pub fn instance_command(words: &[&str], instance: &Key, hub_flags: &[String]) -> String {
    let (mut words, default) = (words.to_vec(), Scope::default());
    if (&instance.name, &instance.namespace) != (&default.name, &default.namespace) {
        words.extend(["--name", &instance.name, "--namespace", &instance.namespace]);
    }
    HubFlags(hub_flags.to_vec()).lanyard(&words.join(" "))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn advice(instance: &str, labels: Value, annotations: Value) -> Advice {
        let entry = Entry {
            instance: Key::new("lanyard-system", instance),
            profile: Key::new("fleet", "east"),
        };
        let metadata = json!({"name": "mine", "labels": labels, "annotations": annotations});
        Advice::new(entry, None, Some(&serde_json::from_value(metadata).unwrap()))
    }

    #[test]
    fn the_fix_fits_where_the_cluster_is_defined() {
        let printed = json!({"lanyard.dev/added-by": "lanyard-system/lanyard"});
        let mut added = printed.clone();
        added["lanyard.dev/cluster-id"] = json!("id");
        let flux = json!({"kustomize.toolkit.fluxcd.io/name": "hub"});
        let cases = [
            (json!({}), added.clone(), Origin::Command, "--create-namespaces"),
            (json!({}), printed, Origin::Git, "--print"),
            (flux, added, Origin::Git, "--print"),
            (json!({}), json!({}), Origin::Stored("mine".into()), "create ml and bind"),
        ];
        for (labels, annotations, origin, fix) in cases {
            let advice = advice("lanyard", labels, annotations);
            assert_eq!(*advice.origin(), origin);
            assert!(advice.bind("ml").contains(fix), "{}", advice.bind("ml"));
        }
    }

    #[test]
    fn a_cluster_with_all_namespaces_is_not_told_to_bind_one() {
        let mut added = json!({
            "lanyard.dev/added-by": "lanyard-system/lanyard",
            "lanyard.dev/cluster-id": "id",
        });
        for all_namespaces in [false, true] {
            added[ALL_NAMESPACES_ANNOTATION] = json!(all_namespaces.to_string());
            let fault = Fault::Forbidden("no".into());
            let refused = ApiError { action: "list secrets".into(), fault };
            let advice = advice("lanyard", json!({}), added.clone());
            for fix in [advice.bind("ml"), advice.explain_in("ml", refused).to_string()] {
                assert_eq!(fix.contains("--all-namespaces"), all_namespaces, "{fix}");
                assert_eq!(fix.contains("--namespaces ml"), !all_namespaces, "{fix}");
            }
        }
    }

    #[test]
    fn a_command_names_the_cluster_and_any_instance_but_the_default() {
        let command = |instance| advice(instance, json!({}), json!({})).remote_command("add", &[]);
        let usual = "lanyard cluster add east --remote-kubeconfig east.yaml --inventory fleet";
        assert_eq!(command("lanyard"), format!("`{usual}`"));
        assert_eq!(command("edge"), format!("`{usual} --name edge --namespace lanyard-system`"));
    }

    #[test]
    fn every_command_names_the_hub_as_the_reader_did() {
        let flags = vec!["--context hub".to_owned()];
        let advice = advice("lanyard", json!({}), json!({})).on_hub(flags.clone());
        let commands = [
            advice.command("remove", &[]),
            advice.remote_command("add", &[]),
            advice.see_explain("syncedsecret", &Key::new("team-a", "db")),
            advice.correct_profile(),
            instance_command(&["install"], &Key::new("system", "edge"), &flags),
        ];
        for command in commands {
            assert!(command.contains(" --context hub`"), "{command}");
        }
    }
}
