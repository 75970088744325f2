//! Failures on demand.

use super::call::{Call, Operation};

/// A way for a call to fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// 403 `ForbiddenByRbac`. A login gets `AADSTS70021`, as for minutes after trust is added.
    Denied,
    /// 403 `ForbiddenByFirewall`. A login gets the `AADSTS53003` of Conditional Access.
    Firewall,
    /// 429.
    Throttled {
        /// The value of `Retry-After`.
        seconds: u32,
    },
    /// 503.
    Unavailable,
}

/// The calls that a fault applies to.
pub(super) enum Scope {
    Vault,
    Operation(Operation),
    Item(String),
}

/// The faults in force, oldest first.
#[derive(Default)]
pub(super) struct Faults(Vec<(Scope, Fault)>);

impl Faults {
    pub(super) fn add(&mut self, scope: Scope, fault: Fault) {
        self.0.push((scope, fault));
    }

    pub(super) fn clear(&mut self) {
        self.0.clear();
    }

    pub(super) fn clear_item(&mut self, name: &str) {
        self.0.retain(
            |(scope, _)| !matches!(scope, Scope::Item(it) if it.eq_ignore_ascii_case(name)),
        );
    }

    pub(super) fn of(&self, call: &Call) -> Option<Fault> {
        let latest = self.0.iter().rfind(|(scope, _)| match scope {
            Scope::Vault => call.operation != Operation::Login,
            Scope::Operation(operation) => call.operation == *operation,
            Scope::Item(name) => call.name.as_ref().is_some_and(|it| it.eq_ignore_ascii_case(name)),
        });
        latest.map(|(_, fault)| *fault)
    }
}
