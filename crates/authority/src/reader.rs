//! Reading what a spec refers to: by a grant, or else by a delegate's own rights.

use kube::core::ApiResource;
use lanyard_runtime::{
    AnyMetadata, ApiError, Blocked, Fault, Gap, Key, Kube, Operator, Problem, Reason,
};

use crate::{Coverage, Delegates, Grants, Party};

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// The object whose spec holds a reference.
#[derive(Clone, Debug)]
pub struct Referrer<'a> {
    /// Its kind and namespace.
    pub party: Party<'a>,
    /// The ServiceAccount that it names; empty for none.
    pub delegate: &'a str,
}

/// What a selector found.
pub struct Selection {
    /// The objects.
    pub objects: Vec<AnyMetadata>,
    /// What it could see. An object outside this may well exist and match.
    pub coverage: Coverage,
}

/// Decides under which identity a reference is read, and reads it.
pub struct Reader {
    operator: Operator,
    /// The grants that it goes by.
    pub grants: Grants,
    delegates: Delegates,
}

impl Reader {
    /// Starts following grants.
    pub fn start(operator: &Operator) -> Self {
        let (grants, delegates) = (Grants::start(operator), Delegates::new(operator));
        Self { operator: operator.clone(), grants, delegates }
    }

    /// Allows or refuses a reference to an object that the operator has in a mirror.
    pub async fn permit(
        &self,
        from: &Referrer<'_>,
        kind: &ApiResource,
        key: &Key,
    ) -> Result<(), Blocked> {
        let to = Party::of_kind(kind, &key.namespace);
        let Err(refusal) = self.grants.permit(&from.party, &to, &key.name) else { return Ok(()) };
        let get = async |hub: Kube| hub.get_as::<AnyMetadata>(kind, key).await;
        self.as_delegate(from, refusal, ("get", kind, &key.namespace), get).await.map(drop)
    }

    /// Reads one object afresh. It is never a Secret.
    pub async fn get(
        &self,
        from: &Referrer<'_>,
        kind: &ApiResource,
        key: &Key,
    ) -> Result<Option<serde_json::Value>, Blocked> {
        refuse_secrets(kind)?;
        let to = Party::of_kind(kind, &key.namespace);
        let get = async |hub: Kube| hub.get_as(kind, key).await;
        match self.grants.permit(&from.party, &to, &key.name).and_then(|()| self.injectable(kind)) {
            Ok(()) => Ok(get(self.operator.hub.clone()).await.map_err(Problem::from)?),
            Err(refusal) => {
                self.as_delegate(from, refusal, ("get", kind, &key.namespace), get).await
            }
        }
    }

    /// Reads the metadata of the objects that match `labels` afresh. They are never Secrets.
    pub async fn select(
        &self,
        from: &Referrer<'_>,
        kind: &ApiResource,
        namespace: &str,
        labels: &str,
    ) -> Result<Selection, Blocked> {
        refuse_secrets(kind)?;
        let list =
            async |hub: Kube| hub.list_as::<AnyMetadata>(kind, Some(namespace), labels).await;
        let granted = self
            .grants
            .permit_selection(&from.party, &Party::of_kind(kind, namespace))
            .and_then(|coverage| self.injectable(kind).map(|()| coverage));
        let asked = ("list", kind, namespace);
        let as_operator =
            async |coverage| Ok::<_, Problem>((list(self.operator.hub.clone()).await?, coverage));
        let (mut objects, coverage) = match granted {
            Err(refusal) => (self.as_delegate(from, refusal, asked, list).await?, Coverage::All),
            // A grant for some names must not hide the rest from a delegate that may list them all.
            Ok(some @ Coverage::Named(_)) if !from.delegate.is_empty() => {
                let refusal = Problem::new(Reason::RefNotPermitted, "the grant covers only some");
                match self.as_delegate(from, refusal.into(), asked, list).await {
                    Ok(objects) => (objects, Coverage::All),
                    Err(_) => as_operator(some).await?,
                }
            }
            Ok(coverage) => as_operator(coverage).await?,
        };
        objects.retain(|it| it.metadata.name.as_deref().is_some_and(|name| coverage.covers(name)));
        // It repeats the whole object, which a selector is not given.
        let annotations = objects.iter_mut().filter_map(|it| it.metadata.annotations.as_mut());
        annotations.for_each(|annotations| _ = annotations.remove(LAST_APPLIED));
        Ok(Selection { objects, coverage })
    }

    /// Whether the operator itself may read objects of `kind` for a spec.
    pub fn is_injectable(&self, kind: &ApiResource) -> bool {
        self.operator.scope.injectable_kinds.contains(&qualified(kind))
            || (kind.group == lanyard_api::porch::GROUP && kind.plural == "repositories")
    }

    fn injectable(&self, kind: &ApiResource) -> Result<(), Blocked> {
        if self.is_injectable(kind) {
            return Ok(());
        }
        let message = format!("{} is not among the operator's --injectable-kinds", qualified(kind));
        Err(Problem::new(Reason::RefNotPermitted, message).into())
    }

    /// The API server's 403 is the same whether or not the target exists, and so is what this makes
    /// of it.
    async fn as_delegate<T>(
        &self,
        from: &Referrer<'_>,
        refusal: Blocked,
        (verb, kind, namespace): (&str, &ApiResource, &str),
        read: impl AsyncFnOnce(Kube) -> Result<T, ApiError>,
    ) -> Result<T, Blocked> {
        let Blocked::By(refusal) = refusal else { return Err(refusal) };
        let right = format!("{verb} {} in namespace {namespace}", qualified(kind));
        let refuse = |other_way: String| match refusal.reason {
            Reason::RefNotPermitted => {
                Problem::new(refusal.reason, format!("{refusal}; {other_way}"))
            }
            _ => refusal.clone(),
        };
        if from.delegate.is_empty() {
            return Err(refuse(format!(
                "or set serviceAccountName to a delegate that may {right}"
            ))
            .into());
        }
        let hub = self.delegates.act_as(from.party.namespace, from.delegate).await?;
        match read(hub).await {
            Err(ApiError { fault: Fault::Forbidden(words), .. })
                if !words.contains("cannot impersonate") =>
            {
                Err(refuse(format!("or let ServiceAccount {} {right}", from.delegate)).into())
            }
            Err(error) => Err(Problem::from(error).into()),
            Ok(_) if !self.operator.scope.readable().contains(namespace) => {
                Err(Gap::NotWatched(namespace.to_owned()).into())
            }
            Ok(found) => Ok(found),
        }
    }
}

/// A kind as `--injectable-kinds` spells it.
fn qualified(kind: &ApiResource) -> String {
    format!("{}.{}", kind.plural, kind.group).trim_end_matches('.').to_owned()
}

fn refuse_secrets(kind: &ApiResource) -> Result<(), Problem> {
    if qualified(kind) == "secrets" {
        return Err(Problem::new(
            Reason::RefNotPermitted,
            "a package never reads a Secret; use a SyncedSecret",
        ));
    }
    Ok(())
}
