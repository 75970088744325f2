//! Which requests a source may have issued, and how Vault is asked for each. No I/O.

use lanyard_api::lanyard::VaultProvider;
use lanyard_runtime::{Problem, Reason};
use lanyard_vault::Path;

use super::problems::invalid_path;
use crate::issuer::{IssueKind, IssueRequest};

/// Each receipt holds the CA bundle, and several receipts have to fit in one Secret.
const CA_BUNDLE_LIMIT: usize = 32 << 10;

/// A request that Lanyard knows how to make.
#[derive(Debug, PartialEq)]
pub struct Route {
    pub path: Path,
    pub engine: Engine,
}

#[derive(Debug, PartialEq)]
pub enum Engine {
    /// `MOUNT/creds/ROLE`
    Leasing,
    /// `MOUNT/static-creds/ROLE`
    Static,
    /// `MOUNT/issue/ROLE` or `MOUNT/issuer/NAME/issue/ROLE`
    Pki { mount: Path },
}

pub fn is_listed(provider: &VaultProvider, path: &str) -> bool {
    provider.issue_paths.iter().any(|listed| listed.trim_matches('/') == path)
}

/// Refuses a request that `provider` does not list, or that could not work.
pub fn permit(provider: &VaultProvider, request: &IssueRequest) -> Result<IssueKind, Problem> {
    let path = &request.path;
    if !is_listed(provider, path) {
        let cause = format!("the source may not issue {path}");
        let fix = "correct the path, or add it to the source's vault.issuePaths";
        return Err(Problem::new(Reason::RefNotPermitted, cause).fix(fix));
    }
    if provider.ca_bundle.as_ref().is_some_and(|bundle| bundle.len() > CA_BUNDLE_LIMIT) {
        let cause = "the caBundle of a source that issues is limited to 32 KiB";
        return Err(
            Problem::new(Reason::LimitExceeded, cause).fix("keep only Vault's own CA in it")
        );
    }
    Ok(match Route::of(request)?.engine {
        Engine::Static => IssueKind::Rotated,
        Engine::Leasing | Engine::Pki { .. } => IssueKind::New,
    })
}

impl Route {
    pub fn of(IssueRequest { path, parameters }: &IssueRequest) -> Result<Self, Problem> {
        let invalid = |cause: String, fix: &str| Problem::new(Reason::InvalidSpec, cause).fix(fix);
        let parse = |text: &str| text.parse::<Path>().map_err(invalid_path);
        let segments = Vec::from_iter(path.split('/'));
        let engine = match segments.as_slice() {
            [_, .., "creds", _] => Engine::Leasing,
            // LDAP's engine has the singular.
            [_, .., "static-creds" | "static-cred", _] => Engine::Static,
            [mount @ .., "issuer", _, "issue", _] | [mount @ .., "issue", _]
                if !mount.is_empty() =>
            {
                Engine::Pki { mount: parse(&mount.join("/"))? }
            }
            _ => {
                let fix = "write MOUNT/creds/ROLE, MOUNT/static-creds/ROLE or MOUNT/issue/ROLE";
                return Err(invalid(format!("Lanyard cannot issue {path}"), fix));
            }
        };
        if !matches!(engine, Engine::Pki { .. }) && !parameters.is_empty() {
            return Err(invalid("only a certificate takes parameters".to_owned(), "remove them"));
        }
        // A bundle would put the key into tls.crt.
        if parameters.get("format").is_some_and(|format| format != "pem") {
            let cause = "a certificate is delivered in the format pem".to_owned();
            return Err(invalid(cause, "remove the parameter format"));
        }
        Ok(Self { path: parse(path)?, engine })
    }

    /// The rule of a policy that allows it.
    pub fn rule(&self) -> String {
        let capability = if matches!(self.engine, Engine::Pki { .. }) { "update" } else { "read" };
        format!(r#"path "{}" {{ capabilities = ["{capability}"] }}"#, self.path)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn request(path: &str, parameters: Value) -> IssueRequest {
        serde_json::from_value(json!({"path": path, "parameters": parameters})).unwrap()
    }

    fn permitted(listed: &[&str], request: &IssueRequest) -> Result<IssueKind, Reason> {
        let provider =
            json!({"address": "https://vault.example", "auth": {}, "issuePaths": listed});
        permit(&serde_json::from_value(provider).unwrap(), request).map_err(|why| why.reason)
    }

    #[test]
    fn only_a_path_that_is_listed_whole_is_issued() {
        let app = request("database/creds/app", json!({}));
        assert_eq!(permitted(&["/database/creds/app/"], &app), Ok(IssueKind::New));
        for listed in
            [&[][..], &["database/creds"], &["database/creds/*"], &["database/creds/apps"]]
        {
            assert_eq!(permitted(listed, &app), Err(Reason::RefNotPermitted), "{listed:?}");
        }
    }

    #[test]
    fn a_listed_path_must_also_be_one_that_issues() {
        let refused = Err(Reason::InvalidSpec);
        let cases = [
            ("team/db/static-creds/app", json!({}), Ok(IssueKind::Rotated)),
            ("pki/issue/web", json!({"common_name": "web", "format": "pem"}), Ok(IssueKind::New)),
            ("pki/issue/web", json!({"format": "pem_bundle"}), refused),
            ("database/creds/app", json!({"ttl": "1h"}), refused),
            ("database/rotate-root/pg", json!({}), refused),
            ("secret/data/db", json!({}), refused),
            ("creds/app", json!({}), refused),
            ("issue/web", json!({}), refused),
            ("database/creds/..", json!({}), refused),
        ];
        for (path, parameters, expected) in cases {
            assert_eq!(permitted(&[path], &request(path, parameters)), expected, "{path}");
        }
        for path in ["team/pki/issue/web", "team/pki/issuer/second/issue/web"] {
            let engine = Route::of(&request(path, json!({}))).unwrap().engine;
            assert_eq!(engine, Engine::Pki { mount: "team/pki".parse().unwrap() });
        }
    }
}
