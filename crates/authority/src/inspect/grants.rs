//! The chain of a ReferenceGrant: each entry of `from`, with the references that it allows.

use lanyard_api::gateway::{ALLOW, ALLOW_WRITE, GrantFrom, GrantTo, ReferenceGrant, SecretAccess};
use lanyard_runtime::inspect::ChainLink;
use lanyard_runtime::{Key, Scope};

use super::explainer::{ExplainedKind, Explainer};
use super::inspector::Inspector;
use super::reference::ReferenceDecision;

/// Explains ReferenceGrants, which serve every module.
pub struct GrantInspector;

impl Inspector for GrantInspector {
    fn explained_kinds(&self) -> Vec<ExplainedKind> {
        vec![ExplainedKind::of(None, explain)]
    }
}

async fn explain(explainer: &Explainer, grant: &ReferenceGrant) -> ChainLink {
    let key = Key::of(grant);
    let is_ours = grant.spec.from.iter().any(|from| from.kind == "SyncedSecret");
    let is_for_secrets = |to: &GrantTo| is_ours && to.kind == "Secret";
    let targets = grant.spec.to.iter().map(|to| {
        let purpose = match grant.secret_access(to) {
            _ if !is_for_secrets(to) => "",
            Some(SecretAccess::Read) => " for reading",
            Some(SecretAccess::Write) => " for writing",
            None => " for nothing",
        };
        match &to.name {
            Some(name) => format!("{} {name}{purpose}", to.kind),
            None => format!("every {}{purpose}", to.kind),
        }
    });
    let opens = format!("it opens {}", Vec::from_iter(targets).join(", "));
    let mut chain = ChainLink::ok(format!("ReferenceGrant {key}"), opens);
    if grant.spec.to.iter().any(|to| is_for_secrets(to) && grant.secret_access(to).is_none()) {
        let cause = format!(
            "its value allows nothing; set it to {ALLOW_WRITE}, or remove it to allow reading the \
             Secrets that the grant names"
        );
        chain.links.push(ChainLink::broken(format!("Annotation {ALLOW}"), cause));
    }
    let instances = explainer.operator.instances().await;
    if instances.is_ok_and(|all| !all.iter().any(|scope| scope.readable().contains(&key.namespace)))
    {
        let cause = format!(
            "no instance reads namespace {}; add it to --inventory-namespaces",
            key.namespace
        );
        chain.links.push(ChainLink::broken("Operator", cause));
    }
    for from in &grant.spec.from {
        chain.links.push(users(explainer, grant, from).await);
    }
    chain
}

async fn users(explainer: &Explainer, grant: &ReferenceGrant, from: &GrantFrom) -> ChainLink {
    let name = format!("From each {} in {}", from.kind, from.namespace);
    // A plural or the wrong case is a typo for one of our kinds, and not another project's kind.
    let meant = from.kind.trim_end_matches('s');
    let mut kinds = explainer.referring_kinds.iter();
    let Some(kind) = kinds.find(|kind| kind.resource.kind.eq_ignore_ascii_case(meant)) else {
        return ChainLink::ok(name, "that is no kind of Lanyard's");
    };
    let (group, spelling) = (&kind.resource.group, &kind.resource.kind);
    if (group, spelling) != (&from.group, &from.kind) {
        return ChainLink::broken(
            name,
            format!("that names nothing; write group: {group}, kind: {spelling}"),
        );
    }
    let Ok(references) = kind.references_in(&explainer.reader, &from.namespace).await else {
        return ChainLink::unseen(name);
    };
    let allowed = references.into_iter().filter(|reference| {
        let decision = reference.decide(&Scope::default(), std::slice::from_ref(grant));
        matches!(decision, ReferenceDecision::Granted(..))
    });
    ChainLink::ok(name, "").with(allowed.map(|reference| {
        ChainLink::ok(
            format!("{spelling} {}", reference.from),
            format!("uses it for {}", reference.field),
        )
    }))
}
