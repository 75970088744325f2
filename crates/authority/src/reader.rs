//! Reading what a spec refers to: by a grant, or else by a delegate's own permissions.

use kube::core::ApiResource;
use lanyard_runtime::names::LAST_APPLIED;
use lanyard_runtime::{
    AnyMetadata, ApiError, Blocked, CacheUnavailable, Fault, Key, Kube, Operator, Problem, Reason,
};

use crate::{Coverage, Delegates, Grants, ReadAs, Referrer, Target, decide, is_injectable};

/// What a selector found.
pub struct Selection {
    /// The metadata of the objects that matched, and that may be seen.
    pub objects: Vec<AnyMetadata>,
    /// What it could see. An object outside this may well exist and match.
    pub coverage: Coverage,
}

/// Reads each reference under the identity that [`decide`] gives.
pub struct AuthorizedReader {
    operator: Operator,
    /// The grants that it goes by.
    pub grants: Grants,
    delegates: Delegates,
}

impl AuthorizedReader {
    /// Starts following grants.
    pub fn start(operator: &Operator) -> Self {
        let (grants, delegates) = (Grants::start(operator), Delegates::new(operator));
        Self { operator: operator.clone(), grants, delegates }
    }

    /// Allows or refuses a reference to an object that the operator has in a cache.
    pub async fn permit(
        &self,
        from: &Referrer<'_>,
        kind: &ApiResource,
        key: &Key,
    ) -> Result<(), Blocked> {
        let to = Target { kind, namespace: &key.namespace, name: Some(&key.name) };
        let ReadAs::Delegate(refusal) = self.way(from, to)? else { return Ok(()) };
        let get = async |hub: Kube| hub.get_as::<AnyMetadata>(kind, key).await;
        self.as_delegate(from, to, refusal, get).await.map(drop)
    }

    /// Reads one object afresh.
    pub async fn get(
        &self,
        from: &Referrer<'_>,
        kind: &ApiResource,
        key: &Key,
    ) -> Result<Option<serde_json::Value>, Blocked> {
        let to = Target { kind, namespace: &key.namespace, name: Some(&key.name) };
        let get = async |hub: Kube| hub.get_as(kind, key).await;
        match self.way(from, to)? {
            ReadAs::Operator(_) => {
                Ok(get(self.operator.hub.clone()).await.map_err(Problem::from)?)
            }
            ReadAs::Delegate(refusal) => self.as_delegate(from, to, refusal, get).await,
        }
    }

    /// Reads the metadata of the objects that match `labels` afresh.
    pub async fn select(
        &self,
        from: &Referrer<'_>,
        kind: &ApiResource,
        namespace: &str,
        labels: &str,
    ) -> Result<Selection, Blocked> {
        let to = Target { kind, namespace, name: None };
        let list =
            async |hub: Kube| hub.list_as::<AnyMetadata>(kind, Some(namespace), labels).await;
        let as_operator =
            async |coverage| Ok::<_, Problem>((list(self.operator.hub.clone()).await?, coverage));
        let (mut objects, coverage) = match self.way(from, to)? {
            ReadAs::Delegate(refusal) => {
                (self.as_delegate(from, to, refusal, list).await?, Coverage::All)
            }
            // A grant for some names must not hide the rest from a delegate that may list them all.
            ReadAs::Operator(some @ Coverage::Named(_)) if !from.delegate.is_empty() => {
                let refusal = Problem::new(Reason::RefNotPermitted, "the grant covers only some");
                match self.as_delegate(from, to, refusal, list).await {
                    Ok(objects) => (objects, Coverage::All),
                    Err(_) => as_operator(some).await?,
                }
            }
            ReadAs::Operator(coverage) => as_operator(coverage).await?,
        };
        objects.retain(|object| {
            object.metadata.name.as_deref().is_some_and(|name| coverage.covers(name))
        });
        // It repeats the whole object, which a selector is not given.
        let annotations =
            objects.iter_mut().filter_map(|object| object.metadata.annotations.as_mut());
        annotations.for_each(|annotations| _ = annotations.remove(LAST_APPLIED));
        Ok(Selection { objects, coverage })
    }

    /// See [`is_injectable`].
    pub fn is_injectable(&self, kind: &ApiResource) -> bool {
        is_injectable(&self.operator.scope, kind)
    }

    fn way(&self, from: &Referrer, to: Target) -> Result<ReadAs, Blocked> {
        decide(
            &self.operator.scope,
            from,
            to,
            self.grants.coverage(&from.party, &to.party(), to.name),
        )
    }

    /// The API server's 403 is the same whether or not the target exists, and so is `refusal`.
    async fn as_delegate<T>(
        &self,
        from: &Referrer<'_>,
        to: Target<'_>,
        refusal: Problem,
        read: impl AsyncFnOnce(Kube) -> Result<T, ApiError>,
    ) -> Result<T, Blocked> {
        let hub = self.delegates.act_as(from.party.namespace, from.delegate).await?;
        match read(hub).await {
            Err(ApiError { fault: Fault::Forbidden(words), .. })
                if !words.contains("cannot impersonate") =>
            {
                Err(refusal.into())
            }
            Err(error) => Err(Problem::from(error).into()),
            Ok(_) if !self.operator.reads(to.namespace) => {
                Err(CacheUnavailable::NotWatched(to.namespace.to_owned()).into())
            }
            Ok(found) => Ok(found),
        }
    }
}
