//! Who may do what.

use super::call::Operation;

/// A predefined IAM role.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// `roles/secretmanager.secretAccessor`: values, and nothing else.
    Accessor,
    /// `roles/secretmanager.viewer`: the list and the states of versions, and no value.
    Viewer,
    /// `roles/iam.workloadIdentityUser` or `roles/iam.serviceAccountTokenCreator`: impersonation.
    TokenCreator,
}

impl Role {
    fn allows(self, operation: Operation) -> bool {
        match self {
            Self::Accessor => operation == Operation::AccessSecretVersion,
            Self::Viewer => {
                matches!(operation, Operation::GetSecretVersion | Operation::ListSecrets)
            }
            Self::TokenCreator => operation == Operation::GenerateAccessToken,
        }
    }
}

struct Binding {
    principal: String,
    role: Role,
    prefix: String,
}

/// The project's IAM policy.
#[derive(Default)]
pub(super) struct Policy(Vec<Binding>);

impl Policy {
    pub(super) fn grant(&mut self, principal: &str, role: Role, prefix: &str) {
        self.0.push(Binding { principal: principal.to_owned(), role, prefix: prefix.to_owned() });
    }

    pub(super) fn revoke(&mut self, principal: &str) {
        self.0.retain(|binding| binding.principal != principal);
    }

    pub(super) fn allows(&self, principal: &str, operation: Operation, name: &str) -> bool {
        let mut own = self.0.iter().filter(|binding| binding.principal == principal);
        own.any(|binding| binding.role.allows(operation) && name.starts_with(&binding.prefix))
    }
}
