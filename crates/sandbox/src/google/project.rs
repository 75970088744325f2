//! The project's state, and its answer to each call.

use http::StatusCode;

use super::answer::{Answer, Failure};
use super::call::{Call, Operation};
use super::fault::Faults;
use super::iam::Policy;
use super::login::Logins;
use super::request::Request;
use super::secrets::Secrets;

pub(super) const ID: &str = "shop";
pub(super) const LOCATION: &str = "europe-west3";
const NUMBER: &str = "123456789012";

/// What the servers' threads share with their owner.
#[derive(Default)]
pub(super) struct Project {
    pub(super) global: Secrets,
    pub(super) regional: Secrets,
    pub(super) logins: Logins,
    pub(super) policy: Policy,
    pub(super) faults: Faults,
    pub(super) calls: Vec<Call>,
}

impl Project {
    /// Answers and records a `request` to the endpoint of `location`, or to the global one.
    pub(super) fn serve(&mut self, location: Option<&str>, request: &Request) -> Answer {
        let (operation, caller) = (request.operation, self.logins.holder(&request.bearer));
        let answer = self.answer(location, request, caller.as_deref());
        let answer = self.faults.apply(operation, &request.name, answer);
        self.calls.push(Call {
            operation,
            caller,
            name: request.name.clone(),
            succeeded: answer.is_ok(),
        });
        answer
    }

    fn answer(
        &mut self,
        location: Option<&str>,
        request: &Request,
        caller: Option<&str>,
    ) -> Answer {
        if let Some(permission) = request.operation.permission() {
            let Some(caller) = caller else {
                let message = "Request had invalid authentication credentials.";
                return Err(Failure::api(StatusCode::UNAUTHORIZED, "UNAUTHENTICATED", message));
            };
            if request.operation != Operation::GenerateAccessToken {
                check_parent(location, request)?;
            }
            // This comes first, so a refusal does not show whether the secret exists.
            if !self.policy.allows(caller, request.operation, &request.name) {
                return Err(Failure::lacks(permission));
            }
        }
        let (secrets, parent) = match location {
            Some(location) => (&self.regional, format!("projects/{NUMBER}/locations/{location}")),
            None => (&self.global, format!("projects/{NUMBER}")),
        };
        match request.operation {
            Operation::ExchangeToken => self.logins.exchange(request),
            Operation::GrantJwt => self.logins.grant(request),
            Operation::GenerateAccessToken => self.logins.impersonate(request),
            Operation::AccessSecretVersion => secrets.access(&parent, request),
            Operation::GetSecretVersion => secrets.describe(&parent, request),
            Operation::ListSecrets => secrets.list(&parent, request),
        }
    }
}

fn check_parent(location: Option<&str>, request: &Request) -> Result<(), Failure> {
    if ![ID, NUMBER].contains(&request.project.as_str()) {
        let message = format!("Permission denied on resource project {}.", request.project);
        return Err(Failure::denied("CONSUMER_INVALID", &message));
    }
    if request.location.as_deref() != location {
        return Err(Failure::invalid("The provided name does not match the expected format."));
    }
    Ok(())
}
