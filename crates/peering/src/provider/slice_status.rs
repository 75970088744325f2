//! A slice's status, built afresh from what was decided. No I/O.

use lanyard_api::liqo::{
    Amount, Aspect, AuthParams, ResourceSlice, ResourceSliceStatus, SliceCondition, Verdict,
};
use lanyard_runtime::status::now;

use super::allocation::Allocation;
use crate::names::{self, SLICE_NAMESPACE};

/// What has been decided about a slice's resources.
pub enum Resources<'a> {
    /// Lanyard has decided. The slice's user is bound in the namespace if it is `usable`.
    Decided { allocation: &'a Allocation, namespace: String, usable: bool },
    /// Its class is another controller's.
    Theirs,
}

/// The status of a slice that gets neither a certificate nor resources.
pub fn denied(slice: &ResourceSlice, why: &str) -> ResourceSliceStatus {
    let both = [Aspect::Authentication, Aspect::Resources];
    let conditions = both.map(|aspect| condition(slice, aspect, Verdict::Denied, why)).into();
    ResourceSliceStatus { conditions, ..Default::default() }
}

/// The status of a slice whose identity is in order. What is still under way has no condition.
pub fn accepted(
    slice: &ResourceSlice,
    auth_params: Option<AuthParams>,
    resources: Resources,
) -> ResourceSliceStatus {
    let mut status = match resources {
        Resources::Decided { allocation, namespace, usable } => {
            decided(slice, allocation, &namespace, usable)
        }
        Resources::Theirs => {
            let ours =
                |status: &ResourceSliceStatus| status.node_labels.contains_key(SLICE_NAMESPACE);
            let mut status =
                slice.status.clone().filter(|status| !ours(status)).unwrap_or_default();
            let was_denied = status.verdict(Aspect::Authentication) == Some(Verdict::Denied);
            status
                .conditions
                .retain(|condition| condition.aspect == Aspect::Resources && !was_denied);
            status
        }
    };
    if auth_params.is_some() {
        status.conditions.insert(0, issued(slice));
    }
    ResourceSliceStatus { auth_params, ..status }
}

fn decided(
    slice: &ResourceSlice,
    allocation: &Allocation,
    namespace: &str,
    usable: bool,
) -> ResourceSliceStatus {
    let mut status = ResourceSliceStatus::default();
    // Known from the start, so that the consumer's first kubeconfig points there.
    if allocation.granted.is_some() {
        status.node_labels = names::map(&[(SLICE_NAMESPACE, namespace)]);
    }
    if let Some(granted) = allocation.granted.as_ref().filter(|_| usable) {
        for (name, amount) in granted.iter() {
            let asked = slice
                .spec
                .resources
                .get(name)
                .filter(|asked| asked.to_string().parse() == Ok(amount));
            let spelled = asked.map_or(amount.to_string(), Amount::to_string);
            status.resources.insert(name.to_owned(), Amount::Text(spelled));
        }
    }
    let (verdict, message) = match (&allocation.refusal, usable) {
        (Some(why), true) => (Verdict::Denied, format!("{why}; it keeps what it had")),
        (Some(why), false) => (Verdict::Denied, why.clone()),
        (None, true) => (Verdict::Accepted, format!("its namespace is {namespace}")),
        (None, false) => return status,
    };
    status.conditions.push(condition(slice, Aspect::Resources, verdict, &message));
    status
}

/// The condition of a slice that has its certificate.
pub fn issued(slice: &ResourceSlice) -> SliceCondition {
    condition(slice, Aspect::Authentication, Verdict::Accepted, "the certificate is issued")
}

pub fn condition(
    slice: &ResourceSlice,
    aspect: Aspect,
    status: Verdict,
    message: &str,
) -> SliceCondition {
    let before = slice.status.as_ref().and_then(|stored| stored.condition(aspect));
    let since = before
        .filter(|condition| condition.status == status)
        .and_then(|condition| condition.last_transition_time.clone());
    SliceCondition {
        aspect,
        status,
        reason: Some(format!("ResourceSlice{aspect:?}{status:?}")),
        message: Some(message.to_owned()),
        last_transition_time: Some(since.unwrap_or_else(now)),
    }
}
