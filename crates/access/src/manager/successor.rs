//! Using a stored token to ask its cluster for the next one.

use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use lanyard_authority::Token;
use lanyard_runtime::{ApiError, Fault, Kube, Operator, Problem, Reason};

use crate::advice::Advice;
use crate::enrolment::Account;
use crate::pin::Pin;
use crate::renewal::{self, LIFETIME_ANNOTATION};
use crate::route::{CredentialKind, Route};
use crate::{credential, endpoint};

/// `secret` with a new token that has been seen to work. The address is the pin's, not a profile's.
pub(super) async fn renew(
    operator: &Operator,
    advice: &Advice,
    mut secret: Secret,
) -> Result<Secret, Problem> {
    let incomplete = || {
        let message = format!(
            "renewal needs the annotations lanyard.dev/account and {LIFETIME_ANNOTATION}, such as 30d"
        );
        Problem::new(Reason::InvalidSpec, message)
    };
    let account = Account::named_in(&secret).ok_or_else(incomplete)?;
    let lifetime = renewal::lifetime(secret.annotations());
    let route = Route {
        endpoint: Pin::endpoint(&secret)?,
        credential: secret.name_any(),
        kind: CredentialKind::Token,
    };
    endpoint::check_secure(&route.endpoint)?;
    let client =
        |token| Ok::<_, Problem>(Kube::new(route.config(token)?)?.fenced(operator.fence.clone()));

    let old = client(credential::token(&secret).map_err(|problem| advice.complete(problem))?)?;
    let token = Token::request(&old, &account.key(), None, lifetime.ok_or_else(incomplete)?)
        .await
        .map_err(|error| match error {
            ApiError { fault: Fault::Forbidden(_), .. } => {
                Problem::new(Reason::Forbidden, error).fix(advice.replace_credential())
            }
            other => advice.explain(other),
        })?;
    client(token.value.clone())?.touch("/api").await.map_err(|error| advice.explain(error))?;
    renewal::store(&mut secret, &token);
    Ok(secret)
}
