//! Which mistake made Vault refuse a credential. No I/O.

use lanyard_runtime::{Problem, Reason};
use lanyard_vault::Error;

use super::auth::AuthMethod;
use super::problems::{classify, or_namespace};

/// Vault's words for a mistake, then its cause and its fix. The `kubernetes` and `jwt` methods
/// have different words for the same mistakes.
type Mistake = (&'static [&'static str], &'static str, &'static str);

const DELEGATE_MISTAKES: &[Mistake] = &[
    (
        &["invalid role name", "could not be found"],
        "the auth method has no such role",
        "create it, or correct role",
    ),
    (
        &["namespace not authorized"],
        "the role is not bound to the source's namespace",
        "add that to its bound_service_account_namespaces",
    ),
    (
        &["service account name not authorized"],
        "the role is not bound to this ServiceAccount",
        "add its name to the role's bound_service_account_names",
    ),
    (
        &["(sub) claim"],
        "the role is bound to another ServiceAccount or namespace",
        "set its bound_subject to system:serviceaccount:NAMESPACE:NAME of this ServiceAccount",
    ),
    (
        &["(aud) claim", "audience claim"],
        "the role expects another audience",
        "make the source's audience and the role's audience or bound_audiences the same",
    ),
    (
        &["token signature", "(iss) claim"],
        "the auth method does not trust the hub's tokens",
        "give its config the hub's signing key and issuer",
    ),
    (
        &["could not load configuration", "could not load backend configuration"],
        "the auth method is not configured",
        "write its config",
    ),
];

const APP_ROLE_MISTAKES: &[Mistake] = &[(
    &["invalid role or secret ID", "invalid secret id", "invalid role ID"],
    "Vault refuses the role ID or the secret ID, which may have expired or been used up",
    "put a new secret ID in the Secret, or correct roleId. A refused pair is not sent again for \
     16 minutes or more, because five failed logins would lock the role out",
)];

const CERTIFICATE_MISTAKES: &[Mistake] = &[
    (
        &["certificate has expired"],
        "the certificate has expired, or is not valid yet",
        "put a current one in the Secret",
    ),
    (
        &["failed to match all constraints", "invalid certificate"],
        "no such role of the auth method trusts the certificate",
        "check role, and the CA and names that the role allows",
    ),
    (
        &["client certificate must be supplied"],
        "the certificate did not reach Vault",
        "use an address where TLS ends at Vault, whose listener must ask for client certificates",
    ),
];

/// The words of each method for a login that is meant for another.
const WRONG_METHOD: Mistake = (
    &["missing role", "determine alias name", "client certificate must be supplied"],
    "the auth method there is of another type",
    "correct the mount under auth",
);

/// Why Vault answered a login by `method` with `error`, given that an auth method is mounted.
pub fn refused_login(method: &AuthMethod, error: Error) -> Problem {
    let denied = |cause, fix| Problem::new(Reason::SourceDenied, cause).fix(fix);
    let mistakes = match (method, &error) {
        (AuthMethod::AppRole { .. }, Error::Denied) => {
            return denied(
                "Vault has locked the role out after five failed logins, by any of its clients",
                "find the client with the wrong secret ID, then wait 15 minutes or unlock the role \
                 under sys/locked-users",
            );
        }
        (AuthMethod::Jwt { .. }, Error::Denied) => {
            return denied(
                "Vault could not have the hub review the ServiceAccount's token",
                "check kubernetes_host, kubernetes_ca_cert and token_reviewer_jwt in the auth \
                 method's config",
            );
        }
        (AuthMethod::Token, _) => &[],
        (AuthMethod::Jwt { .. }, _) => DELEGATE_MISTAKES,
        (AuthMethod::AppRole { .. }, _) => APP_ROLE_MISTAKES,
        (AuthMethod::Certificate { .. }, _) => CERTIFICATE_MISTAKES,
    };
    let Error::Refused(why) = &error else { return classify(error).problem };
    let mut known = mistakes.iter().copied().chain([WRONG_METHOD]);
    match known.find(|(words, ..)| words.iter().any(|words| why.contains(words))) {
        Some((_, cause, fix)) => denied(cause, fix),
        None => classify(error).problem,
    }
}

pub fn no_auth_method(namespace: Option<&str>) -> Problem {
    let fix = "enable one, or correct the mount under auth";
    Problem::new(Reason::InvalidSpec, "no auth method is mounted there")
        .fix(or_namespace(fix, namespace))
}

/// Why the token that `method` gave is dead, when a new login has not helped.
pub fn dead_token(method: &AuthMethod, namespace: Option<&str>) -> Problem {
    let (cause, fix) = match method {
        AuthMethod::Token => (Error::BadToken.cause(), "put a valid one in the Secret"),
        _ => (
            "Vault denies the tokens that it has just issued".to_owned(),
            "check the role's token_bound_cidrs",
        ),
    };
    Problem::new(Reason::SourceDenied, cause).fix(or_namespace(fix, namespace))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The words are those of Vault 1.21.
    #[test]
    fn each_refusal_of_a_delegate_names_its_own_fix() {
        let method = AuthMethod::Jwt { mount: "jwt".parse().unwrap(), role: "team".into() };
        let cases = [
            (r#"role "team" could not be found"#, "correct role"),
            (r#"invalid role name "team""#, "correct role"),
            ("namespace not authorized", "bound_service_account_namespaces"),
            ("service account name not authorized", "bound_service_account_names"),
            ("error validating token: invalid subject (sub) claim", "of this ServiceAccount"),
            ("invalid audience (aud) claim: audience claim does not match", "the same"),
            ("error validating token: error verifying token signature: no", "key and issuer"),
            ("could not load configuration", "write its config"),
            ("failed to determine alias name from login request", "the mount under auth"),
            ("something new", "Vault refuses it: something new"),
        ];
        for (words, ending) in cases {
            let problem = refused_login(&method, Error::Refused(words.into()));
            assert_eq!(problem.reason, Reason::SourceDenied);
            assert!(problem.to_string().ends_with(ending), "{words}: {problem}");
        }
    }
}
