//! What makes Microsoft Entra ID accept a delegate. No I/O.

use lanyard_runtime::digest::Digest;
use lanyard_runtime::text::shell_word;
use serde_json::json;

use crate::trust::{TrustStep, TrustSteps, TrustedToken};

/// `client_id` has only letters, digits and `-`.
pub fn steps(client_id: &str, token: &TrustedToken) -> TrustSteps {
    let subject = token.subject();
    // A credential replaces its namesake, so each hub and delegate has a name of its own.
    let name =
        format!("lanyard-{}", Digest::of_parts([token.issuer.as_str(), subject.as_str()]).short());
    let policy = json!({"name": name, "issuer": token.issuer, "subject": subject, "audiences": [token.audience]});
    let of_identity = |field: &str| {
        format!(r#""$(az identity list --query "[?clientId=='{client_id}'].{field}" -o tsv)""#)
    };
    let managed = TrustStep {
        purpose: "If clientId is that of a managed identity",
        command: format!(
            "az identity federated-credential create --name {name} --identity-name {} --resource-group {} \
             --issuer {} --subject {} --audiences {}",
            of_identity("name"),
            of_identity("resourceGroup"),
            shell_word(&token.issuer),
            shell_word(&subject),
            shell_word(&token.audience)
        ),
    };
    let application = TrustStep {
        purpose: "If it is that of an application",
        command: format!(
            "az ad app federated-credential create --id {client_id} --parameters {}",
            shell_word(&policy.to_string())
        ),
    };
    let notes = [
        "Azure fetches the hub's keys from the issuer, which must be a public https URL. They must be RSA keys.",
        "An identity has at most 20 federated credentials, and a new one may be refused for some minutes.",
        "The identity also needs the role Key Vault Secrets User, on the key vault or on single secrets.",
    ];
    TrustSteps {
        policy: Some(policy),
        steps: vec![managed, application],
        notes: notes.map(String::from).into(),
    }
}
