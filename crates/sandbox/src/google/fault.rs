//! Failures that a test asks for.

use http::StatusCode;
use serde_json::Value;

use super::answer::{Answer, Failure};
use super::call::Operation;

/// A way for calls to fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// `PERMISSION_DENIED`, whoever calls. A login is `unauthorized_client`.
    Denied,
    /// `RESOURCE_EXHAUSTED`, with status 429.
    Throttled,
    /// Status 503.
    Unavailable,
    /// The API is not enabled in the project.
    ServiceDisabled,
    /// VPC Service Controls stop the request.
    OutsidePerimeter,
    /// The secret's Cloud KMS key is disabled, which only an access notices.
    KeyDisabled,
    /// An access gives other data than its checksum is of.
    Corrupted,
}

/// Which calls a fault is for.
pub(super) enum Scope {
    All,
    Operation(Operation),
    Item(String),
}

/// The faults in force.
#[derive(Default)]
pub(super) struct Faults(Vec<(Scope, Fault)>);

impl Faults {
    pub(super) fn add(&mut self, scope: Scope, fault: Fault) {
        self.0.push((scope, fault));
    }

    pub(super) fn clear(&mut self) {
        self.0.clear();
    }

    pub(super) fn clear_item(&mut self, id: &str) {
        self.0.retain(|(scope, _)| !matches!(scope, Scope::Item(failing) if failing == id));
    }

    /// What a call for `name` gets in place of its `answer`.
    pub(super) fn apply(&self, operation: Operation, name: &str, answer: Answer) -> Answer {
        let fitting = self.0.iter().rev().find(|(scope, _)| match scope {
            Scope::All => true,
            Scope::Operation(failing) => *failing == operation,
            Scope::Item(id) => id == name,
        });
        let Some(&(_, fault)) = fitting else { return answer };
        // Google's messages have such an ID, so a client that repeats them never says the same twice.
        let request_id = format!("Request ID: {:016x}", fastrand::u64(..));
        Err(match fault {
            Fault::Denied => match operation.permission() {
                Some(permission) => Failure::lacks(permission),
                None => Failure::oauth("unauthorized_client", "The given credential is rejected."),
            },
            Fault::Throttled => {
                let message = format!("Quota exceeded for quota metric. {request_id}");
                Failure::api(StatusCode::TOO_MANY_REQUESTS, "RESOURCE_EXHAUSTED", &message)
            }
            Fault::Unavailable => {
                let message = format!("The service is currently unavailable. {request_id}");
                Failure::api(StatusCode::SERVICE_UNAVAILABLE, "UNAVAILABLE", &message)
            }
            Fault::ServiceDisabled => Failure::denied(
                "SERVICE_DISABLED",
                "The API has not been used in this project before or it is disabled.",
            ),
            Fault::OutsidePerimeter => Failure::denied(
                "SECURITY_POLICY_VIOLATED",
                &format!("Request is prohibited by organization's policy. {request_id}"),
            ),
            Fault::KeyDisabled | Fault::Corrupted
                if operation != Operation::AccessSecretVersion =>
            {
                return answer;
            }
            Fault::KeyDisabled => Failure::precondition(
                "Failed precondition on Cloud KMS resource: it is not enabled, current state is: DISABLED.",
            ),
            Fault::Corrupted => return answer.map(corrupted),
        })
    }
}

fn corrupted(mut accessed: Value) -> Value {
    accessed["payload"]["data"] = "Y29ycnVwdGVk".into();
    accessed
}
