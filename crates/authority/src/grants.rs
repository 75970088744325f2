//! The operator's view of the grants that allow references to leave their namespace.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use kube::api::ObjectMeta;
use lanyard_api::gateway::{self, ALLOW, ReferenceGrant, SecretAccess};
use lanyard_api::multicluster::ClusterProfile;
use lanyard_runtime::cache::{Edit, Listed, Unreadable, Watch};
use lanyard_runtime::{ApiError, Blocked, Cache, CacheUnavailable, Fault, Operator};
use parking_lot::Mutex;

use crate::cluster_access::ClusterAccess;
use crate::cluster_grants::{ClusterGrantChange, ClusterGrants};
use crate::coverage::{Coverage, Party, refusal};

/// The grants in every namespace that a reference may point into.
///
/// Ask before reading the target: a refusal then reads the same whether or not the target exists.
pub struct Grants {
    cache: Cache<ReferenceGrant>,
    /// By the target's namespace, until a grant there changes. An owner asks once for each cluster,
    /// and an inventory has a grant for each team.
    answers: Arc<Mutex<HashMap<String, Answers>>>,
    /// `None` for a module that ClusterGrants do not serve.
    cluster_grants: Option<ClusterGrants>,
}

/// By both ends' groups and kinds, the referrer's namespace, and what is done with a Secret.
type Answers = HashMap<([String; 5], Option<SecretAccess>), Arc<Answer>>;

/// What the grants of one namespace say to one party.
struct Answer {
    coverage: Arc<Coverage>,
    unreadable: Option<Arc<Unreadable>>,
}

/// A change that may give some references another answer.
pub struct GrantChange<'a>(pub &'a Edit<'a, ReferenceGrant>);

impl Grants {
    /// Starts following ReferenceGrants.
    pub fn start(operator: &Operator) -> Self {
        let watch = Watch { versions: gateway::VERSIONS, ..operator.watch_readable() };
        let cache = Cache::bounded(watch, |grant: ReferenceGrant| Some(terms_of(grant)));
        let answers = Arc::<Mutex<HashMap<String, Answers>>>::default();
        let outdated = answers.clone();
        // The first listener, so that no other is given an old answer.
        cache.listen_for_edits(move |edit| match GrantChange(edit).namespace() {
            Some(namespace) => _ = outdated.lock().remove(namespace),
            None => outdated.lock().clear(),
        });
        Self { cache, answers, cluster_grants: None }
    }

    /// Starts following ReferenceGrants, and the inventories' ClusterGrants too.
    pub fn start_for_delivery(operator: &Operator) -> Self {
        Self { cluster_grants: Some(ClusterGrants::start(operator)), ..Self::start(operator) }
    }

    /// Calls `listener` whenever ReferenceGrants may give another answer.
    pub fn listen(&self, listener: impl Fn(&GrantChange) + Send + Sync + 'static) {
        self.cache.listen_for_edits(move |edit| listener(&GrantChange(edit)));
    }

    /// Calls `listener` whenever ClusterGrants may give another answer.
    pub fn listen_for_cluster_grants(
        &self,
        listener: impl Fn(&ClusterGrantChange) + Send + Sync + 'static,
    ) {
        if let Some(cluster_grants) = &self.cluster_grants {
            cluster_grants.listen(listener);
        }
    }

    /// Allows or refuses a reference to the object called `name`.
    pub fn permit(&self, from: &Party, to: &Party, name: &str) -> Result<(), Blocked> {
        let is_covered = self.answer(from, to)?.coverage(Some(name))?.covers(name);
        if is_covered { Ok(()) } else { Err(refusal(from, to, Some(name)).into()) }
    }

    /// The clusters of `inventory` that grants of either kind give `from`, which may be none.
    pub fn cluster_access(&self, from: &Party, inventory: &str) -> Result<ClusterAccess, Blocked> {
        let answer = self.answer(from, &Party::of::<ClusterProfile>(inventory))?;
        let mut access = ClusterAccess::by_name(answer.coverage.clone());
        if let Some(grant) = &answer.unreadable {
            access.note_fault(&grant.problem);
        }
        match &self.cluster_grants {
            Some(grants) if from.takes_cluster_grants() && !access.covers_all() => {
                grants.in_inventory(inventory)?.add_to(&mut access, from.namespace);
                Ok(access)
            }
            _ => Ok(access),
        }
    }

    /// The namespaces that the ClusterGrants of `inventory` name.
    pub fn cluster_grantees(&self, inventory: &str) -> Result<Arc<BTreeSet<String>>, Blocked> {
        let Some(grants) = &self.cluster_grants else { return Ok(Arc::default()) };
        Ok(grants.in_inventory(inventory)?.grantees.clone())
    }

    /// What the grants cover, for a reference to `name` or with `None` for a selection.
    pub(crate) fn coverage(
        &self,
        from: &Party,
        to: &Party,
        name: Option<&str>,
    ) -> Result<Coverage, CacheUnavailable> {
        self.answer(from, to)?.coverage(name).cloned()
    }

    fn answer(&self, from: &Party, to: &Party) -> Result<Arc<Answer>, CacheUnavailable> {
        let plain =
            |coverage| Ok(Arc::new(Answer { coverage: Arc::new(coverage), unreadable: None }));
        if from.namespace == to.namespace {
            return plain(Coverage::All);
        }
        match self.cache.check(to.namespace) {
            Err(CacheUnavailable::Failed(ApiError { fault: Fault::NotServed, .. })) => {
                return plain(Coverage::of([], from, to));
            }
            checked => checked?,
        }
        let ends = [&*from.group, &*from.kind, from.namespace, &*to.group, &*to.kind];
        let question = (ends.map(str::to_owned), to.access);
        let mut answers = self.answers.lock();
        if let Some(known) = answers.get(to.namespace).and_then(|known| known.get(&question)) {
            return Ok(known.clone());
        }
        let grants = self.cache.list_partly(to.namespace)?;
        let answer = Arc::new(Answer::of(&grants, from, to));
        // A tenant can name any number of namespaces that do not exist.
        if !grants.readable.is_empty() {
            answers.entry(to.namespace.to_owned()).or_default().insert(question, answer.clone());
        }
        Ok(answer)
    }
}

/// Only what decides a reference, so that no other edit of a grant wakes anybody.
fn terms_of(grant: ReferenceGrant) -> ReferenceGrant {
    let allow = grant.metadata.annotations.and_then(|mut all| all.remove_entry(ALLOW));
    let annotations = allow.map(|entry| [entry].into());
    ReferenceGrant {
        metadata: ObjectMeta { annotations, ..ObjectMeta::default() },
        spec: grant.spec,
    }
}

impl Answer {
    fn of(grants: &Listed<ReferenceGrant>, from: &Party, to: &Party) -> Self {
        let readable = grants.readable.iter().map(|(_, grant)| &**grant);
        Self {
            coverage: Arc::new(Coverage::of(readable, from, to)),
            unreadable: grants.unreadable.first().cloned(),
        }
    }

    /// An unreadable grant allows nothing, and takes nothing from what the others allow. But it may
    /// be meant for a reference that they refuse, so that is not called a refusal.
    fn coverage(&self, name: Option<&str>) -> Result<&Coverage, CacheUnavailable> {
        match &self.unreadable {
            Some(grant) if !self.coverage.allows(name) => {
                Err(CacheUnavailable::Unreadable(grant.clone()))
            }
            _ => Ok(&*self.coverage),
        }
    }
}

impl GrantChange<'_> {
    /// The namespaces whose objects it can concern, each once. `None` stands for all.
    pub fn referrers(&self) -> BTreeSet<Option<&str>> {
        match *self.0 {
            Edit::Known { old, new, .. } if old == new => BTreeSet::new(),
            Edit::Known { old, new, .. } => {
                let referrers = old.into_iter().chain(new).flat_map(|grant| &grant.spec.from);
                referrers.map(|referrer| Some(referrer.namespace.as_str())).collect()
            }
            Edit::Unknown(_) => [None].into(),
        }
    }

    /// Whether it can concern any reference from the namespace `from` into the namespace `to`.
    pub fn touches(&self, from: &str, to: &str) -> bool {
        from != to && self.namespace().is_none_or(|changed| changed == to)
    }

    /// Whether it can change the answer for a reference to `name`, or with `None` for a selection.
    pub fn affects(&self, from: &Party, to: &Party, name: Option<&str>) -> bool {
        if !self.touches(from.namespace, to.namespace) {
            return false;
        }
        let Edit::Known { old, new, .. } = *self.0 else { return true };
        let [old, new] = [old, new].map(|grant| Coverage::of(grant, from, to));
        match name {
            Some(name) => old.covers(name) != new.covers(name),
            None => old != new,
        }
    }

    /// The namespace of the grants that changed. `None` stands for all.
    pub fn namespace(&self) -> Option<&str> {
        match self.0 {
            Edit::Known { key, .. } => Some(&key.namespace),
            Edit::Unknown(place) => *place,
        }
    }
}

#[cfg(test)]
mod tests {
    use kube::ResourceExt;
    use lanyard_api::gateway::{GrantFrom, GrantTo, ReferenceGrantSpec};
    use lanyard_api::lanyard::{SecretSource, SyncedSecret};
    use lanyard_runtime::{Key, Problem, Reason};
    use proptest::prelude::*;
    use proptest::sample::select;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn grant(from: (&str, &str, &str), to: (&str, &str, Option<&str>)) -> ReferenceGrant {
        let spec = ReferenceGrantSpec {
            from: vec![GrantFrom {
                group: from.0.into(),
                kind: from.1.into(),
                namespace: from.2.into(),
            }],
            to: vec![GrantTo { group: to.0.into(), kind: to.1.into(), name: to.2.map(Into::into) }],
        };
        ReferenceGrant::new("grant", spec)
    }

    fn allows(grants: &[ReferenceGrant]) -> bool {
        let (from, to) = (Party::of::<SyncedSecret>("team-a"), Party::of::<SecretSource>("shared"));
        Coverage::of(grants, &from, &to).covers("vault")
    }

    const FROM: (&str, &str, &str) = ("lanyard.dev", "SyncedSecret", "team-a");
    const TO: (&str, &str, Option<&str>) = ("lanyard.dev", "SecretSource", None);

    #[test]
    fn one_grant_must_match_both_ends() {
        let other_team = (FROM.0, FROM.1, "team-b");
        let other_kind = (TO.0, "ClusterProfile", None);
        let cases = [
            ("no grant", vec![], false),
            ("the whole kind", vec![grant(FROM, TO)], true),
            ("that name", vec![grant(FROM, (TO.0, TO.1, Some("vault")))], true),
            ("another name", vec![grant(FROM, (TO.0, TO.1, Some("other")))], false),
            ("a star is no wildcard", vec![grant(FROM, (TO.0, TO.1, Some("*")))], false),
            ("another namespace", vec![grant(other_team, TO)], false),
            ("another referring kind", vec![grant((FROM.0, "PackageVariant", FROM.2), TO)], false),
            ("another referring group", vec![grant(("", FROM.1, FROM.2), TO)], false),
            ("another target group", vec![grant(FROM, ("", TO.1, None))], false),
            ("halves of two grants", vec![grant(FROM, other_kind), grant(other_team, TO)], false),
        ];
        for (case, grants, allowed) in cases {
            assert_eq!(allows(&grants), allowed, "{case}");
        }
    }

    #[test]
    fn an_unreadable_grant_allows_nothing_and_blocks_nothing_that_another_allows() {
        let key = Key::new("shared", "later");
        let problem = Problem::new(Reason::Unreadable, "it cannot be decoded");
        let unreadable = Arc::new(Unreadable {
            metadata: key.metadata(),
            key,
            conditions: Vec::new(),
            problem,
            cause: lanyard_runtime::cache::Cause::Undecodable,
        });
        let named = Arc::new(grant(FROM, (TO.0, TO.1, Some("vault"))));
        let ask = |tenant, name| {
            let readable = vec![(Key::new("shared", "named"), named.clone())];
            let grants = Listed { readable, unreadable: vec![unreadable.clone()] };
            let to = Party::of::<SecretSource>("shared");
            Answer::of(&grants, &Party::of::<SyncedSecret>(tenant), &to).coverage(name).cloned()
        };
        let (some, unknown) = (
            Ok(Coverage::Named(["vault".into()].into())),
            Err(CacheUnavailable::Unreadable(unreadable.clone())),
        );
        assert_eq!([ask("team-a", Some("vault")), ask("team-a", None)], [some.clone(), some]);
        assert_eq!([ask("team-a", Some("other")), ask("team-b", None)], [unknown.clone(), unknown]);
    }

    #[test]
    fn a_grant_to_secrets_allows_reading_or_writing_and_never_both() {
        use SecretAccess::{Read, Write};
        let annotated = |to: (&str, &str, Option<&str>), allow: Option<&str>| {
            let mut grant = grant(FROM, to);
            grant.annotations_mut().extend(allow.map(|it| (ALLOW.to_owned(), it.to_owned())));
            terms_of(grant)
        };
        let (from, key) = (Party::of::<SyncedSecret>("team-a"), &Key::new("shared", "grant"));
        let to_read = annotated(("", "Secret", Some("db")), None);
        for (name, allow, expected) in [
            (Some("db"), None, Some(Read)),
            (Some("db"), Some("write"), Some(Write)),
            (Some("other"), Some("write"), None),
            (None, None, Some(Write)),
            (None, Some("write"), Some(Write)),
            (Some("db"), Some("Write"), None),
            (Some("db"), Some("read"), None),
            (None, Some(""), None),
        ] {
            let new = annotated(("", "Secret", name), allow);
            let edit = Edit::Known { key, old: Some(&to_read), new: Some(&new) };
            for access in [Read, Write] {
                let (to, is_allowed) = (Party::secrets("shared", access), expected == Some(access));
                let case = format!("{name:?} {allow:?} {access:?}");
                assert_eq!(Coverage::of([&new], &from, &to).covers("db"), is_allowed, "{case}");
                let is_affected = GrantChange(&edit).affects(&from, &to, Some("db"));
                assert_eq!(is_affected, is_allowed != (access == Read), "{case}");
            }
        }
        assert!(allows(&[annotated(TO, Some("anything"))]), "only Secrets depend on it");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn grants_together_allow_exactly_what_one_of_them_does(
            grants in prop::collection::vec(
                (
                    select(&["team-a", "team-b"][..]),
                    select(&["SecretSource", "Secret"][..]),
                    select(&[None, Some("vault"), Some("other")][..]),
                ).prop_map(|(team, kind, name)| grant((FROM.0, FROM.1, team), (TO.0, kind, name))),
                0..5,
            ),
        ) {
            prop_assert_eq!(allows(&grants), grants.chunks(1).any(allows));
        }
    }
}
