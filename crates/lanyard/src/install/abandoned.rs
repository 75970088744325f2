//! The objects that an instance stops serving. No operator will write their status again, so it
//! must not be left saying Ready.

use kube::api::ObjectMeta;
use kube::core::ApiResource;
use kube::{Resource, ResourceExt};
use lanyard_api::lanyard::SyncedSecret;
use lanyard_api::onepassword::OnePasswordItem;
use lanyard_runtime::scope::{Module, Namespaces};
use lanyard_runtime::{
    AnyMetadata, ApiError, Fault, Key, Kind, Kube, Problem, Reason, Scope, status,
};

use crate::output;

/// Reports on the objects that were served `before`, and that none of the `serving` instances is.
pub async fn report(
    hub: &Kube,
    before: &Scope,
    serving: &[&Scope],
    dry_run: bool,
) -> anyhow::Result<()> {
    let serving = Vec::from_iter(serving.iter().filter_map(|scope| served(scope)));
    let is_served = |namespace: &str| serving.iter().any(|it| it.contains(namespace));
    let places = match served(before) {
        Some(watched) if serving.iter().any(|it| it.covers(watched)) => Vec::new(),
        Some(Namespaces::All) => vec![None],
        Some(watched) => {
            watched.listed().filter(|it| !is_served(it)).map(|it| Some(&**it)).collect()
        }
        None => Vec::new(),
    };
    let mut count = 0;
    for place in places {
        count += report_kind::<SyncedSecret>(hub, place, is_served, dry_run).await?;
        count += report_kind::<OnePasswordItem>(hub, place, is_served, dry_run).await?;
    }
    if count > 0 {
        eprintln!(
            "warning: no instance serves {count} objects after this, so their Secrets stay and are \
             not updated; --watch-namespaces and --modules replace the recorded lists, so name all \
             that you want"
        );
    }
    Ok(())
}

fn served(scope: &Scope) -> Option<&Namespaces> {
    scope.modules.contains(&Module::Secrets).then_some(&scope.watch)
}

async fn report_kind<K: Kind>(
    hub: &Kube,
    place: Option<&str>,
    is_served: impl Fn(&str) -> bool,
    dry_run: bool,
) -> anyhow::Result<usize> {
    let mut objects =
        match hub.list_as::<AnyMetadata>(&ApiResource::erase::<K>(&()), place, "").await {
            Err(ApiError { fault: Fault::NotServed, .. }) => return Ok(0),
            listed => listed?,
        };
    objects.retain(|object| !is_served(&object.namespace().unwrap_or_default()));
    for object in &objects {
        if !dry_run {
            end_ready::<K>(hub, object.meta()).await?;
        }
        output::line(format!("stop serving {} {}", K::kind(&()), Key::of(object)))?;
    }
    Ok(objects.len())
}

async fn end_ready<K: Kind>(hub: &Kube, meta: &ObjectMeta) -> Result<(), ApiError> {
    let message = "no instance serves this namespace, so the Secret is not updated; add it to --watch-namespaces";
    let ready = status::ready(
        &[],
        meta.generation,
        &Err(Problem::new(Reason::NamespaceNotWatched, message)),
    );
    // Whatever the status has become since the list, it is about to be out of date.
    let unconditional = ObjectMeta { resource_version: None, ..meta.clone() };
    match hub.set_conditions::<K>(&unconditional, &[ready]).await {
        Err(ApiError { fault: Fault::NotFound(_), .. }) => Ok(()),
        written => written,
    }
}
