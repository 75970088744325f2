//! Failures that a test asks for, laid over moto's answers.

use http::StatusCode;
use serde_json::{Value, json};

use super::call::{Call, Input};
use super::wire::{Answer, Service};

const BATCH: &str = "BatchGetSecretValue";
const DEFAULT_PAGE: usize = 100;

/// A way for calls to fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// `AccessDeniedException`. In a batch of secrets it is that secret's error, while
    /// `GetParameters` fails whole.
    Denied,
    /// `ThrottlingException`, for the whole call.
    Throttled,
    /// The KMS key is unusable, which only calls that decrypt notice. Secrets Manager says
    /// `DecryptionFailure`, and Parameter Store `InvalidKeyId`.
    DecryptionFailure,
    /// Status 503, for the whole call.
    Unavailable,
}

/// Which calls a fault is for.
pub(super) enum Scope {
    All,
    Operation(String),
    Item(String),
}

/// The faults in force.
#[derive(Default)]
pub(super) struct Faults {
    added: Vec<(Scope, Fault)>,
    /// What `ListSecrets` gives in place of the present secrets.
    pub(super) frozen_list: Option<Vec<Value>>,
}

impl Faults {
    pub(super) fn add(&mut self, scope: Scope, fault: Fault) {
        self.added.push((scope, fault));
    }

    pub(super) fn clear(&mut self) {
        *self = Self::default();
    }

    pub(super) fn clear_item(&mut self, name: &str) {
        self.added.retain(|(scope, _)| !matches!(scope, Scope::Item(item) if item == name));
    }

    /// The answer to a login, if a fault takes its place.
    pub(super) fn of_login(&self, call: &Call) -> Option<Answer> {
        let (status, code, message) = match self.find(call, &[])? {
            Fault::Denied => (StatusCode::FORBIDDEN, "AccessDenied", "Not authorized"),
            Fault::Throttled => (StatusCode::BAD_REQUEST, "Throttling", "Rate exceeded"),
            _ => (StatusCode::SERVICE_UNAVAILABLE, "ServiceUnavailable", "Service unavailable"),
        };
        Some(Answer::xml_error(status, code, message))
    }

    /// What becomes of moto's `answer` to a call that it authorized.
    pub(super) fn apply(
        &self,
        service: Service,
        call: &Call,
        input: &Input,
        answer: Answer,
    ) -> Answer {
        let mut reply: Value = serde_json::from_str(&answer.body).unwrap_or_default();
        let mut names: Vec<&str> = call.names.iter().map(String::as_str).collect();
        if call.operation == "GetParametersByPath" {
            let found = reply["Parameters"].as_array().into_iter().flatten();
            names.extend(found.filter_map(|parameter| parameter["Name"].as_str()));
        }
        if call.operation == BATCH {
            let fails_whole = |fault: Fault| matches!(fault, Fault::Throttled | Fault::Unavailable);
            names.retain(|&name| self.find(call, &[name]).is_some_and(fails_whole));
        }
        if let Some(fault) = self.find(call, &names) {
            let (status, code, message) = error(fault, service, call);
            return Answer::json_error(status, code, &message);
        }
        match (call.operation.as_str(), &self.frozen_list) {
            ("ListSecrets", Some(list)) => page(list, input),
            (BATCH, _) if answer.status.is_success() => {
                self.fail_in_batch(call, &mut reply);
                Answer::ok(&reply)
            }
            _ => answer,
        }
    }

    fn fail_in_batch(&self, call: &Call, reply: &mut Value) {
        for id in &call.names {
            let Some(fault) = self.find(call, &[id.as_str()]) else { continue };
            let (_, code, message) = error(fault, Service::SecretsManager, call);
            if let Some(values) = reply["SecretValues"].as_array_mut() {
                values.retain(|value| value["Name"] != item_name(id));
            }
            let mut errors = reply["Errors"].as_array().cloned().unwrap_or_default();
            errors.retain(|error| error["SecretId"] != id.as_str());
            errors.push(json!({"SecretId": id, "ErrorCode": code, "Message": message}));
            reply["Errors"] = errors.into();
        }
    }

    /// The latest fault that is for the whole call, or for one of `names`.
    fn find(&self, call: &Call, names: &[&str]) -> Option<Fault> {
        let decrypts = call.decrypted || call.operation.ends_with("GetSecretValue");
        self.added.iter().rev().find_map(|(scope, fault)| {
            let fits = match scope {
                Scope::All => true,
                Scope::Operation(operation) => *operation == call.operation,
                Scope::Item(item) => names.iter().any(|name| item_name(name) == item.as_str()),
            };
            (fits && (decrypts || *fault != Fault::DecryptionFailure)).then_some(*fault)
        })
    }
}

/// The name in a secret's full ARN, or in a parameter's `name:version`.
fn item_name(id: &str) -> &str {
    match id.split_once(":secret:") {
        Some((_, rest)) => rest.rsplit_once('-').map_or(rest, |(name, _)| name),
        None => id.split_once(':').map_or(id, |(name, _)| name),
    }
}

fn error(fault: Fault, service: Service, call: &Call) -> (StatusCode, &'static str, String) {
    let (code, message) = match (fault, service) {
        (Fault::Unavailable, _) => {
            let message = "Service unavailable".to_owned();
            return (StatusCode::SERVICE_UNAVAILABLE, "ServiceUnavailable", message);
        }
        (Fault::Throttled, _) => ("ThrottlingException", "Rate exceeded".to_owned()),
        (Fault::Denied, _) => {
            let caller = call.caller.as_deref().unwrap_or_default();
            let action = format!("{}:{}", service.name(), call.operation);
            let message = format!("User: {caller} is not authorized to perform: {action}");
            ("AccessDeniedException", message)
        }
        (Fault::DecryptionFailure, Service::SecretsManager) => {
            ("DecryptionFailure", "Secrets Manager can't decrypt the secret value".to_owned())
        }
        (Fault::DecryptionFailure, Service::ParameterStore) => {
            ("InvalidKeyId", "The KMS key is disabled".to_owned())
        }
    };
    (StatusCode::BAD_REQUEST, code, message)
}

/// One page of a frozen list. Its tokens are offsets, as moto's are, so paging survives a thaw.
fn page(list: &[Value], input: &Input) -> Answer {
    if input.filters.iter().any(|filter| filter.key != "name") {
        let message = "the sandbox filters a frozen list only by name";
        return Answer::json_error(StatusCode::BAD_REQUEST, "InvalidParameterException", message);
    }
    let is_wanted = |secret: &&Value| {
        let name = secret["Name"].as_str().unwrap_or_default();
        let has_prefix = |prefix: &String| name.starts_with(prefix.as_str());
        input.filters.iter().all(|filter| filter.values.iter().any(has_prefix))
    };
    let start: usize = input.next_token.as_deref().and_then(|at| at.parse().ok()).unwrap_or(0);
    let size = input.max_results.unwrap_or(DEFAULT_PAGE);
    let mut rest = list.iter().filter(is_wanted).skip(start);
    let secrets: Vec<&Value> = rest.by_ref().take(size).collect();
    let mut reply = json!({"SecretList": secrets});
    if rest.next().is_some() {
        reply["NextToken"] = (start + size).to_string().into();
    }
    Answer::ok(&reply)
}
