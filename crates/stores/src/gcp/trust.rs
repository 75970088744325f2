//! A workload identity provider, and what makes it accept a delegate. No I/O.

use lanyard_api::lanyard::GcpProvider;
use lanyard_runtime::Problem;
use lanyard_runtime::text::{clip, shell_word};

use crate::cloud::invalid;
use crate::trust::{TrustStep, TrustSteps, TrustedToken};

/// Google refuses a longer subject.
const SUBJECT_LIMIT: usize = 127;

pub enum IdentityProvider<'a> {
    /// `pool_name` is the pool's full name, from `//iam.` on.
    InPool { pool_name: &'a str, project: &'a str, pool: &'a str, name: &'a str },
    /// The pool that GKE keeps for a project's clusters.
    Gke { pool: &'a str },
}

impl<'a> IdentityProvider<'a> {
    pub fn parse(sts_audience: &'a str) -> Result<Self, Problem> {
        Self::split(sts_audience).ok_or_else(|| {
            invalid(format!("stsAudience {:?} names no provider", clip(sts_audience, 200))).fix(
                "write it as //iam.googleapis.com/projects/NUMBER/locations/global/workloadIdentityPools/POOL/providers/NAME",
            )
        })
    }

    fn split(text: &'a str) -> Option<Self> {
        if let Some(rest) = text.strip_prefix("identitynamespace:") {
            return Some(Self::Gke { pool: rest.split_once(':')?.0 });
        }
        let (pool_name, name) = text.split_once("/providers/")?;
        let segments = Vec::from_iter(pool_name.strip_prefix("//iam.")?.split('/'));
        let [_, "projects", project, "locations", _, "workloadIdentityPools", pool] = segments[..]
        else {
            return None;
        };
        let is_number = project.parse::<u64>().is_ok();
        (is_number && !name.is_empty()).then_some(Self::InPool { pool_name, project, pool, name })
    }

    /// The audience that it expects in a token, if that is not its own name.
    pub fn own_audience(&self) -> Option<&'a str> {
        match *self {
            Self::InPool { .. } => None,
            Self::Gke { pool } => Some(pool),
        }
    }

    pub fn trust(&self, config: &GcpProvider, token: &TrustedToken) -> TrustSteps {
        let mut trust = TrustSteps::default();
        let member = match *self {
            Self::Gke { pool } => {
                format!("serviceAccount:{pool}[{}/{}]", token.account.namespace, token.account.name)
            }
            Self::InPool { pool_name, project, pool, name } => {
                trust = federate(project, pool, name, token);
                format!("principal:{pool_name}/subject/{}", token.subject())
            }
        };
        let reader = match &config.auth.impersonate {
            Some(email) => {
                trust.steps.push(TrustStep {
                    purpose: "Let the delegate impersonate the service account",
                    command: format!(
                        "gcloud iam service-accounts add-iam-policy-binding {} --role roles/iam.workloadIdentityUser --member {}",
                        shell_word(email),
                        shell_word(&member)
                    ),
                });
                format!("serviceAccount:{email}")
            }
            None => member,
        };
        trust.steps.push(grant(config, &reader));
        // Listing is a permission on the project, so no condition on names can limit it.
        let viewer = binding(config, "viewer", &reader, "None");
        trust.notes.push(format!(
            "Folders and pollVersions also need a role that shows every secret's name, and no value: `{viewer}`"
        ));
        trust
    }
}

fn federate(project: &str, pool: &str, name: &str, token: &TrustedToken) -> TrustSteps {
    // The audience has the project's number, and `gcloud iam` takes only its ID.
    let project = format!(r#""$(gcloud projects describe {project} --format='value(projectId)')""#);
    let (pool, place) = (shell_word(pool), format!("--project {project} --location global"));
    let create_pool = TrustStep {
        purpose: "Create the pool, unless it exists",
        command: format!("gcloud iam workload-identity-pools create {pool} {place}"),
    };
    let register = TrustStep {
        purpose: "Register the hub, once for each pool",
        command: format!(
            "gcloud iam workload-identity-pools providers create-oidc {} {place} --workload-identity-pool {pool} \
             --issuer-uri {} --allowed-audiences {} --attribute-mapping google.subject=assertion.sub",
            shell_word(name),
            shell_word(&token.issuer),
            shell_word(&token.audience)
        ),
    };
    let mut notes = vec![
        "If Google cannot reach the issuer, add --jwk-json-path with the output of `kubectl get --raw \
         /openid/v1/jwks`, and update it when the hub's keys change."
            .to_owned(),
    ];
    if token.subject().len() > SUBJECT_LIMIT {
        notes.push(format!("Google refuses a subject of over {SUBJECT_LIMIT} bytes; use a delegate with a shorter name."));
    }
    TrustSteps { policy: None, steps: vec![create_pool, register], notes }
}

fn grant(config: &GcpProvider, member: &str) -> TrustStep {
    let (purpose, condition) = match config
        .name_prefix
        .as_deref()
        .filter(|prefix| !prefix.is_empty())
    {
        Some(prefix) => (
            "Let it read the secrets that have the source's namePrefix",
            format!(
                r#"title={prefix}secrets,expression=resource.name.extract("/secrets/{{id}}").startsWith("{prefix}")"#
            ),
        ),
        None => (
            "Let it read every secret of the project, or else grant the role on single secrets",
            "None".to_owned(),
        ),
    };
    TrustStep { purpose, command: binding(config, "secretAccessor", member, &condition) }
}

fn binding(config: &GcpProvider, role: &str, member: &str, condition: &str) -> String {
    format!(
        "gcloud projects add-iam-policy-binding {} --role roles/secretmanager.{role} --member {} --condition {}",
        shell_word(&config.project),
        shell_word(member),
        shell_word(condition)
    )
}

#[cfg(test)]
mod tests {
    use lanyard_runtime::Key;
    use serde_json::json;

    use super::*;

    #[test]
    fn only_the_delegate_is_granted_and_only_the_prefix() {
        let pool = "//iam.googleapis.com/projects/1/locations/global/workloadIdentityPools/hubs";
        let audience = format!("{pool}/providers/one");
        let config = json!({"project": "shop", "namePrefix": "a-", "auth": {}});
        let config = serde_json::from_value(config).unwrap();
        let token = TrustedToken {
            issuer: "https://hub.example".into(),
            account: Key::new("a", "d"),
            audience,
        };
        let steps = IdentityProvider::parse(&token.audience).unwrap().trust(&config, &token).steps;
        let register = r#"create-oidc one --project "$(gcloud projects describe 1 "#;
        assert!(steps[1].command.contains(register), "{steps:?}");
        let member = format!("--member principal:{pool}/subject/system:serviceaccount:a:d ");
        assert!(steps[2].command.contains(&member), "{steps:?}");
        assert!(steps[2].command.ends_with(r#".startsWith("a-")'"#), "{steps:?}");
    }
}
