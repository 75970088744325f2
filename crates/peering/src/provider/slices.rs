//! Deciding on all of one tenant's slices, and carrying that out.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use jiff::Timestamp;
use kube::ResourceExt;
use lanyard_api::liqo::{ResourceSlice, ResourceSliceStatus, TenantCondition};
use lanyard_runtime::cache::Unreadable;
use lanyard_runtime::digest::Digest;
use lanyard_runtime::{Action, Blocked, Problem, Reason};
use serde_json::json;

use super::Provider;
use super::allot::{Claim, Frozen, Share, allot};
use super::bindings::Bound;
use super::issuer::Order;
use super::room::Room;
use super::tenant::Admitted;
use super::unreadable::stand_in;
use super::verdict::{self, Resources};
use crate::Amounts;
use crate::crypto::PublicKey;
use crate::names::{self, CORDON, CORDON_TENANT};
use crate::pass::{Pass, together};
use crate::writes::{deleted, written};

/// How long a new slice's status waits for both verdicts, so that it is written once.
const HALF_VERDICT_DELAY: Duration = Duration::from_secs(5);

/// What becomes of a slice, before resources are shared out.
enum Fate<'a> {
    /// It is no tenant's, and gets no verdict.
    Ignored(Problem),
    Denied(Problem),
    /// Its tenant is drained.
    Removed,
    /// It cannot be decoded, and keeps what it had.
    Unreadable(&'a Admitted, &'a Unreadable),
    Served(&'a Admitted, &'a [u8]),
}

impl Provider {
    pub(super) async fn serve_slices(
        &self,
        pass: &Pass,
        tenant: Option<&Admitted>,
    ) -> Result<(), Blocked> {
        if let Some(tenant) = tenant {
            self.adopt_rooms(pass, &tenant.id).await?;
        }
        let (mut slices, rooms) = (pass.list(&self.slices)?, self.rooms_of(pass)?);
        let unreadable = pass.unreadable(&self.slices)?;
        slices.extend(unreadable.iter().map(|object| Arc::new(stand_in(object))));
        slices.sort_by_key(|slice| (slice.creation_timestamp(), slice.name_any()));
        if slices.is_empty() && rooms.is_empty() {
            return Ok(());
        }
        let mut bound = self.bound_elsewhere(pass)?;
        for (key, namespace) in self.namespaces.list("")? {
            let id = names::peer_of(&*namespace).map(str::to_owned);
            bound.extend(id.map(|id| (id, format!("the tenant namespace {key}"))));
        }
        let (mut fates, mut claims) = (Vec::new(), Vec::new());
        for slice in &slices {
            let room = rooms.get(&slice.name_any());
            let object = unreadable.iter().find(|object| object.metadata.uid == slice.metadata.uid);
            let fate = match object.zip(tenant) {
                Some((_, tenant)) if tenant.condition == TenantCondition::Drained => Fate::Removed,
                Some((object, tenant)) => Fate::Unreadable(tenant, object),
                None => self.fate(pass, slice, room, tenant, &bound)?,
            };
            match fate {
                Fate::Served(tenant, _) if is_ours_to_grant(slice) => {
                    claims.push(self.claim(slice, room, tenant));
                }
                Fate::Unreadable(tenant, object) => {
                    let wanted = Err(Frozen::Invalid(object.problem.to_string()));
                    claims.push(Claim { wanted, ..self.claim(slice, room, tenant) });
                }
                _ => {}
            }
            fates.push(fate);
        }
        let ceiling = tenant.and_then(|it| it.ceiling.clone().ok()).unwrap_or_default();
        let occupied = rooms.iter().map(|(name, room)| (name.clone(), room.occupied())).collect();
        let shares = allot(&claims, &occupied, &ceiling);
        let shares: BTreeMap<_, _> =
            claims.into_iter().map(|claim| claim.name).zip(shares).collect();

        // Access ends before any status says so.
        let granted = |name: &String| shares.get(name).is_some_and(|share| share.granted.is_some());
        let closing = rooms.iter().filter(|(name, _)| !granted(name)).map(|(_, room)| {
            async move { _ = pass.note(&*room.namespace, self.close(pass, room).await) }.boxed()
        });
        together(closing.collect()).await;
        let serving = slices.iter().zip(fates).map(|(slice, fate)| {
            let name = slice.name_any();
            let place = (rooms.get(&name), shares.get(&name));
            async move { _ = pass.note(&**slice, self.serve(pass, slice, fate, place).await) }
                .boxed()
        });
        together(serving.collect()).await;
        Ok(())
    }

    fn fate<'a>(
        &self,
        pass: &Pass,
        slice: &'a ResourceSlice,
        room: Option<&Room>,
        tenant: Option<&'a Admitted>,
        bound: &Bound,
    ) -> Result<Fate<'a>, Blocked> {
        let refusal = |why: &str| Problem::new(Reason::InvalidTenant, why);
        let Some(tenant) = tenant else {
            return Ok(Fate::Ignored(refusal(
                "the provider has admitted no Tenant in its namespace",
            )));
        };
        let claims_to_be =
            [slice.spec.consumer_cluster_id.as_deref(), names::label(slice, names::ORIGIN_ID)];
        if claims_to_be != [Some(tenant.id.as_str()); 2] {
            let why =
                format!("its consumerClusterID and {} must be {}", names::ORIGIN_ID, tenant.id);
            return Ok(Fate::Ignored(refusal(&why)));
        }
        let name = slice.name_any();
        let cache = self.secrets.get(&Self::cache_key(pass, Some(&name)))?;
        let known = cache.is_some_and(|cache| names::is_owned_by(&*cache, slice))
            || room.is_some_and(|room| room.held_by(slice).is_some());
        let user = names::slice_user(&tenant.id, &name);
        Ok(match (tenant.condition, &slice.spec.csr) {
            (TenantCondition::Drained, _) if known => Fate::Removed,
            (TenantCondition::Drained, _) => Fate::Denied(refusal("the tenant is drained")),
            (TenantCondition::Cordoned, _) if !known => {
                Fate::Denied(refusal("the tenant is cordoned"))
            }
            (_, None) => Fate::Ignored(Problem::new(Reason::InvalidCSR, "it has no CSR")),
            // Which binding that is, is none of the consumer's business.
            _ if !known && bound.contains_key(&user) => {
                let why = format!("the name {user} is in use on the provider; rename the slice");
                Fate::Denied(Problem::new(Reason::InvalidCSR, why))
            }
            (_, Some(csr)) => {
                let key = tenant.key.as_ref().map(PublicKey::pem).unwrap_or_default();
                let inputs = Digest::of_parts([
                    user.as_bytes(),
                    tenant.id.as_bytes(),
                    key.as_bytes(),
                    &csr.0,
                ]);
                if !pass.is_settled(inputs)
                    && let Err(problem) = tenant.vouch_for(slice, &csr.0)
                {
                    return Ok(Fate::Denied(problem));
                }
                pass.settle(inputs);
                Fate::Served(tenant, &csr.0)
            }
        })
    }

    fn claim(&self, slice: &ResourceSlice, room: Option<&Room>, tenant: &Admitted) -> Claim {
        // The consumer can get rid of a slice's annotation, and not of its namespace's.
        let marks =
            [slice.annotations()].into_iter().chain(room.map(|it| it.namespace.annotations()));
        let cordoned = marks
            .filter_map(|it| it.get(CORDON))
            .any(|it| !["false", "False", "0"].contains(&&**it));
        let wanted = if cordoned || tenant.condition == TenantCondition::Cordoned {
            Err(Frozen::Cordoned)
        } else if tenant.ceiling.is_err() {
            Err(Frozen::Invalid("the provider cannot read the tenant's ceiling".into()))
        } else {
            let asked = Amounts::read(&slice.spec.resources).map_err(Frozen::Invalid);
            asked.map(|asked| asked.or(&self.settings.defaults))
        };
        Claim { name: slice.name_any(), held: room.and_then(|room| room.held_by(slice)), wanted }
    }

    async fn serve(
        &self,
        pass: &Pass,
        slice: &ResourceSlice,
        fate: Fate<'_>,
        (room, share): (Option<&Room>, Option<&Share>),
    ) -> Result<(), Blocked> {
        let hub = &self.operator.hub;
        let (tenant, csr) = match fate {
            Fate::Served(tenant, csr) => (tenant, csr),
            Fate::Removed => return deleted(&self.slices, slice, hub.delete(slice).await),
            Fate::Unreadable(_, object) => {
                return self.report_unreadable(pass, object, share).await;
            }
            Fate::Ignored(problem) if slice.status.is_none() => {
                pass.blame(slice, problem);
                return Ok(());
            }
            Fate::Ignored(problem) | Fate::Denied(problem) => {
                let status = verdict::denied(slice, &problem.to_string());
                pass.blame(slice, problem);
                return self.set_status(slice, &status).await;
            }
        };
        let mut slice = slice.clone();
        let mark = (tenant.condition == TenantCondition::Cordoned).then_some("true");
        if slice.annotations().get(CORDON_TENANT).map(String::as_str) != mark {
            let annotation = json!({"metadata": {"annotations": {CORDON_TENANT: mark}}});
            slice = written(&self.slices, hub.merge(&slice, annotation).await)?;
        }

        let name = slice.name_any();
        let params = self.issue(pass, &slice, &Order { tenant, slice: Some(&name), csr }).await?;
        let (mut usable, mut blocked) = (false, None);
        if let Some(granted) = share.and_then(|share| share.granted.as_ref()) {
            // While the ceiling cannot be read, what the quota limits stays limited.
            let capped =
                tenant.ceiling.clone().ok().or(room.map(Room::occupied)).unwrap_or_default();
            match self.open(pass, (&tenant.id, &slice), room, (granted, &capped)).await {
                Err(Blocked::By(problem)) if problem.reason == Reason::NameConflict => {
                    let why = "its namespace, or something in it, is taken on the provider";
                    blocked = Some(Share { granted: None, refusal: Some(why.to_owned()) });
                    pass.blame(&slice, problem);
                }
                opened => usable = opened?,
            }
        }
        let (share, namespace) =
            (blocked.as_ref().or(share), names::slice_namespace(&tenant.id, &name));
        let resources = share.map_or(Resources::Theirs, |share| Resources::Decided {
            share,
            namespace,
            usable,
        });
        let status = verdict::accepted(&slice, params, resources);

        let complete = status.conditions.len() == 1 + usize::from(share.is_some());
        let born = slice.creation_timestamp().map_or(Timestamp::MIN, |time| time.0);
        let wait =
            HALF_VERDICT_DELAY.checked_sub(Timestamp::now().duration_since(born).unsigned_abs());
        if let Some(wait) = wait.filter(|_| !complete && slice.status.is_none()) {
            pass.again(Action::RequeueAfter(wait));
            return Ok(());
        }
        self.set_status(&slice, &status).await
    }

    async fn set_status(
        &self,
        slice: &ResourceSlice,
        status: &ResourceSliceStatus,
    ) -> Result<(), Blocked> {
        if slice.status.clone().unwrap_or_default() == *status {
            return Ok(());
        }
        written(&self.slices, self.operator.hub.replace_status(slice, status).await).map(drop)
    }
}

fn is_ours_to_grant(slice: &ResourceSlice) -> bool {
    matches!(slice.spec.class.as_deref(), None | Some("" | "default"))
}
