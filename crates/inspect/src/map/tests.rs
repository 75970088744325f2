use k8s_openapi::api::core::v1::ConfigMap;
use kube::core::ApiResource;
use lanyard_access::inspect::ClusterMapper;
use lanyard_authority::inspect::Mapper;
use lanyard_modules::ALL;
use lanyard_packages::inspect::{KindHint, PackagesMapper};
use lanyard_runtime::inspect::{Authorization, HubFlags, NodeRole};
use lanyard_runtime::scope::Namespaces;
use lanyard_runtime::{Key, Scope, text};
use lanyard_secrets::inspect::SecretsMapper;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::diagram::Diagram;
use super::model::{HubMap, ItemMap};
use super::observed::ObservedHub;
use super::{MapFormat, Removable, delegates, edges, layout, render, render_item, resolver};
use crate::rbac::Rbac;

const HOSTILE: &str = "</script><img src=x onerror='alert(1)'>\"&\u{1b}[2J\u{9b}\u{202e}\n";

/// A hub's objects, in brief. The inventory is `fleet`.
#[derive(Clone, Default)]
struct Objects(Vec<(&'static str, Value)>);

impl Objects {
    fn add(mut self, kind: &'static str, key: &str, mut object: Value) -> Self {
        let (namespace, name) = key.split_once('/').unwrap();
        object["metadata"]["namespace"] = namespace.into();
        object["metadata"]["name"] = name.into();
        self.0.push((kind, object));
        self
    }

    fn cluster(self, name: &str, env: &str) -> Self {
        let spec = json!({"clusterManager": {"name": "m"}});
        self.add(
            "cluster",
            &format!("fleet/{name}"),
            json!({"metadata": {"labels": {"env": env}}, "spec": spec}),
        )
    }

    fn repository(self, name: &str, writable_from: &[&str]) -> Self {
        let git = json!({"repo": "https://git.example/r.git"});
        self.add(
            "repository",
            &format!("fleet/{name}"),
            json!({"spec": {"type": "git", "git": git, "writableFrom": writable_from}}),
        )
    }

    /// `to` is a kind, with `/NAME` or without.
    fn grant(self, name: &str, kind: &str, teams: &[&str], to: &[&str]) -> Self {
        self.grant_at(&format!("fleet/{name}"), kind, teams, to)
    }

    fn grant_at(self, key: &str, kind: &str, teams: &[&str], to: &[&str]) -> Self {
        let group = |kind: &str| match kind {
            "SyncedSecret" | "SecretSource" => "lanyard.dev",
            "ClusterProfile" => "multicluster.x-k8s.io",
            "ConfigMap" | "Secret" => "",
            _ => "config.porch.kpt.dev",
        };
        let from =
            teams.iter().map(|team| json!({"group": group(kind), "kind": kind, "namespace": team}));
        let to = to.iter().map(|target| {
            let (kind, name) =
                target.split_once('/').map_or((*target, None), |(kind, name)| (kind, Some(name)));
            json!({"group": group(kind), "kind": kind, "name": name})
        });
        let spec = json!({"from": Vec::from_iter(from), "to": Vec::from_iter(to)});
        self.add("grant", key, json!({"spec": spec}))
    }

    fn cluster_grant(self, key: &str, teams: &[&str], env: &str) -> Self {
        let spec = json!({"namespaces": teams, "clusterSelector": {"matchLabels": {"env": env}}});
        self.add("clustergrant", key, json!({"spec": spec}))
    }

    /// Makes `p` a platform namespace.
    fn platform(self) -> Self {
        self.add("platform", "p/p", json!({}))
    }

    /// A source of `team`, called `vault`.
    fn vault(self, team: &str, prefix: &str) -> Self {
        let vault = json!({"address": "https://vault.example", "pathPrefix": prefix, "auth": {}});
        self.add("source", &format!("{team}/vault"), json!({"spec": {"vault": vault}}))
    }

    fn spec(self, key: &str, spec: Value) -> Self {
        self.add("synced", key, json!({"spec": spec}))
    }

    /// A SyncedSecret for the clusters with `env=prod`.
    fn synced(self, team: &str) -> Self {
        let clusters = json!({"namespace": "fleet", "selector": {"matchLabels": {"env": "prod"}}});
        self.add(
            "synced",
            &format!("{team}/db"),
            json!({"spec": {"from": [], "clusters": clusters}}),
        )
    }

    /// A variant of `a` from `blue` to `edge`.
    fn variant(self, delegate: &str, injectors: Value) -> Self {
        let [upstream, downstream] =
            ["blue", "edge"].map(|repo| json!({"namespace": "fleet", "repo": repo}));
        let spec = json!({"upstream": upstream, "downstream": downstream, "serviceAccountName": delegate, "injectors": injectors});
        self.add("variant", "a/web", json!({"spec": spec}))
    }

    /// Lets the delegate of `a` do `verb` to the Repositories with these `names`, or to all.
    fn binding(self, name: &str, verb: &str, names: &[&str]) -> Self {
        let rule = json!({"apiGroups": ["*"], "resources": ["repositories"], "verbs": [verb], "resourceNames": names});
        let subject =
            json!({"kind": "ServiceAccount", "name": "lanyard-delegate", "namespace": "a"});
        let binding = json!({"roleRef": {"apiGroup": "", "kind": "Role", "name": name}, "subjects": [subject]});
        let key = format!("fleet/{name}");
        self.add("role", &key, json!({"rules": [rule]})).add("binding", &key, binding)
    }

    fn all<K: DeserializeOwned>(&self, kind: &str) -> Vec<K> {
        let all = self.0.iter().filter(|entry| entry.0 == kind);
        all.map(|entry| serde_json::from_value(entry.1.clone()).unwrap()).collect()
    }

    fn observed(&self) -> ObservedHub {
        let teams = ["a", "b", "p"].map(str::to_owned);
        let teams = teams.into_iter().chain((0..50).map(|team| format!("t{team:02}")));
        let mut scope = Scope {
            modules: ALL.all.iter().map(|module| module.name).collect(),
            watch: Namespaces::or_all(teams),
            inventory: ["fleet".into()].into(),
            ..ALL.default_scope()
        };
        if self.0.iter().any(|entry| entry.0 == "platform") {
            scope.settings.insert("platform-namespaces", "p".to_owned());
        }
        let config_maps = ApiResource::erase::<ConfigMap>(&());
        let site =
            serde_json::from_value(json!({"metadata": {"namespace": "fleet", "name": "site"}}))
                .unwrap();
        let mappers: [Box<dyn Mapper>; 3] = [
            Box::new(SecretsMapper {
                synced: self.all("synced"),
                items: self.all("item"),
                sources: self.all("source").into(),
                ..SecretsMapper::default()
            }),
            Box::new(ClusterMapper { profiles: self.all("cluster").into() }),
            Box::new(PackagesMapper {
                variants: self.all("variant"),
                sets: self.all("set"),
                repositories: self.all("repository").into(),
                kinds: [(KindHint::default(), vec![config_maps.clone()])].into(),
                objects: vec![(config_maps, vec![site].into())],
            }),
        ];
        let mut hub = ObservedHub::new(
            Some(vec![scope]),
            self.all("grant").into(),
            self.all("clustergrant").into(),
            HubFlags::default(),
        );
        for mapper in mappers {
            mapper.add_to(&mut hub.topology);
        }
        let rbac = Rbac::new((self.all("role"), self.all("binding")), Default::default());
        hub.delegates = delegates::bindings(&rbac, [Key::new("a", "lanyard-delegate")]);
        let questions = resolver::open_questions(&hub).into_iter();
        hub.reviews = questions.map(|question| (question, Authorization::Denied)).collect();
        hub
    }
}

fn clusters() -> Objects {
    Objects::default().cluster("east", "prod").cluster("west", "prod").cluster("lab", "test")
}

fn repositories() -> Objects {
    Objects::default().repository("blue", &[]).repository("edge", &["a"])
}

fn last(id: &str) -> &str {
    id.rsplit('/').next().unwrap()
}

fn told(map: &HubMap) -> String {
    let reaches = map.edges.iter().map(|edge| {
        let by = edge.by.iter().map(|by| format!(" {}", last(&by.to_string())));
        format!(
            "{} {:?} {} {:?}{}",
            edge.team,
            edge.access,
            last(&edge.target),
            edge.state,
            String::from_iter(by)
        )
    });
    Vec::from_iter(reaches).join("; ")
}

#[test]
fn an_edge_is_in_use_permitted_or_refused() {
    let cases = [
        (clusters().synced("a"), "a Deliver * Refused"),
        (
            clusters().synced("a").grant("g", "SyncedSecret", &["a"], &["ClusterProfile"]),
            "a Deliver east InUse g; a Deliver lab Permitted g; a Deliver west InUse g",
        ),
        (
            clusters().synced("a").grant(
                "g",
                "SyncedSecret",
                &["a", "b"],
                &["ClusterProfile/east"],
            ),
            "a Deliver east InUse g; b Deliver east Permitted g",
        ),
        // No instance watches it.
        (
            clusters().synced("c").grant("g", "SyncedSecret", &["c"], &["ClusterProfile"]),
            "c Deliver * Refused",
        ),
        // To inject a profile is not to deliver to its cluster.
        (
            clusters().grant("g", "PackageVariant", &["a"], &["ClusterProfile/lab"]),
            "a Read lab Permitted g",
        ),
        (
            Objects::default().add("source", "a/vault", json!({"spec": {}})),
            "a Read vault Permitted same namespace",
        ),
        (
            repositories().grant("g", "PackageVariant", &["a", "b"], &["Repository/edge"]),
            "a Read edge Permitted g; a Push edge Permitted g writableFrom; b Read edge Permitted g",
        ),
        (
            repositories().grant("g", "PackageVariantSet", &["a"], &["Repository/edge"]),
            "a Read edge Permitted g",
        ),
        (
            repositories().binding("r", "get", &["blue"]).variant("lanyard-delegate", json!([])),
            "a Read blue InUse r; a Push edge Refused",
        ),
        (
            repositories().binding("r", "get", &["blue"]).variant("", json!([])),
            "a Read blue Permitted r; a Read blue Refused; a Push edge Refused",
        ),
        (repositories().binding("r", "list", &["blue"]), ""),
        (
            Objects::default()
                .repository("edge", &[])
                .binding("r", "*", &[])
                .variant("lanyard-delegate", json!([])),
            "a Read blue InUse r; a Read edge Permitted r; a Push edge Refused",
        ),
    ];
    for (hub, expected) in cases {
        assert_eq!(told(&edges::map(&hub.observed(), None)), expected);
    }
}

#[test]
fn each_way_into_another_namespace_or_cluster_needs_its_own_grant() {
    let none = Objects::default;
    let reads = || {
        none().spec("a/db", json!({"from": [{"secretRef": {"namespace": "b", "name": "theirs"}}]}))
    };
    let writes = |key: &str| none().spec(key, json!({"from": [], "namespaces": {"names": ["b"]}}));
    let selects = |key: &str| none().spec(key, json!({"from": [], "namespaces": {"selector": {}}}));
    let opened = |hub: Objects, to: &str| hub.grant_at("b/g", "SyncedSecret", &["a"], &[to]);
    let allowing = |hub: Objects, allow: &str| {
        let mut hub = opened(hub, "Secret/theirs");
        hub.0.last_mut().unwrap().1["metadata"]["annotations"] =
            json!({"lanyard.dev/allow": allow});
        hub
    };
    let cases = [
        (allowing(writes("a/theirs"), "write"), "a Write theirs InUse g"),
        (allowing(reads(), "write"), "a Read theirs Refused; a Write theirs Permitted g"),
        (allowing(reads(), "read"), "a Read theirs Refused"),
        (reads(), "a Read theirs Refused"),
        (opened(reads(), "Secret"), "a Write * Permitted g; a Read theirs Refused"),
        (opened(reads(), "Secret/theirs"), "a Read theirs InUse g"),
        (writes("a/db"), "a Write db Refused"),
        (opened(writes("a/db"), "Secret"), "a Write * Permitted g; a Write db InUse g"),
        (
            opened(writes("a/theirs"), "Secret/theirs"),
            "a Read theirs Permitted g; a Write theirs Refused",
        ),
        (selects("a/db"), "a Write * Refused"),
        (selects("p/db").platform(), "p Write * InUse --platform-namespaces"),
        (
            writes("p/db").platform(),
            "p Write * Permitted --platform-namespaces; p Write db InUse --platform-namespaces",
        ),
        (
            clusters().synced("a").cluster_grant("fleet/g", &["a", "b"], "prod"),
            "a Deliver east InUse g; a Deliver west InUse g; b Deliver east Permitted g; \
             b Deliver west Permitted g",
        ),
        (clusters().synced("a").cluster_grant("a/g", &["a"], "prod"), "a Deliver * Refused"),
        (clusters().cluster_grant("fleet/g", &["a"], "production"), ""),
    ];
    for (index, (hub, expected)) in cases.into_iter().enumerate() {
        assert_eq!(told(&edges::map(&hub.observed(), None)), expected, "case {index}");
    }
    let granted = clusters().synced("a").cluster_grant("fleet/g", &["a"], "prod");
    let without = edges::map(&granted.observed(), Some("ClusterGrant/fleet/g"));
    assert!(without.edges.iter().all(|edge| edge.lost) && without.edges.len() == 2);
}

/// Each holding, and then each namespace that may ask.
fn traced(hub: &Objects, path: &str) -> Vec<String> {
    let mut hub = hub.observed();
    let reaches = edges::map(&hub, None).edges;
    let trace = hub.topology.tracer.take().unwrap().trace(path, &hub.topology, &reaches);
    let held = trace.held_by.iter().map(|it| {
        let on = it.hub.then_some("hub").into_iter().chain(it.clusters.iter().map(|id| last(id)));
        let (on, namespaces) = (text::commas(on), text::commas(&it.namespaces));
        format!("{} {} in {namespaces} on {on}", it.state.words(), last(&it.object))
    });
    let asking = trace.may_ask.iter().map(|it| {
        format!("{} may, on {}", it.namespace, text::commas(it.clusters.iter().map(|id| last(id))))
    });
    held.chain(asking).collect()
}

#[test]
fn an_item_is_followed_through_clusters_namespaces_and_other_secrets() {
    let from = |field: &str, path: &str| json!([{"sourceRef": {"name": "vault"}, field: path}]);
    let all = json!({"namespace": "fleet"});
    let status = |ready: &str, path: &str| {
        let groups = json!([
            {"state": "Current", "revision": 2, "clusters": ["east"]},
            {"state": "Held", "revision": 1, "clusters": ["lab"]},
        ]);
        json!({
            "conditions": [{"type": "Ready", "status": ready}],
            "revision": 2,
            "hubRevision": 1,
            "sources": [{"source": "vault", "path": path, "keys": 1}],
            "clusters": {"selected": 2, "current": 1, "revisions": groups},
        })
    };
    let shared =
        json!({"from": from("path", "db"), "clusters": all, "namespaces": {"names": ["b"]}});
    let folder = json!({"from": from("folder", "web")});
    let orphan = json!({"from": from("path", "kept")});
    let optional = json!({"from": from("path", "absent")});
    let mut skipped = status("False", "absent");
    skipped["sources"][0]["version"] = json!("(missing)");
    let hub = clusters()
        .vault("a", "team")
        .vault("p", "")
        .vault("t01", "team-b")
        .grant("g", "SyncedSecret", &["a"], &["ClusterProfile"])
        .cluster_grant("fleet/g", &["b"], "prod")
        .grant_at("b/g", "SyncedSecret", &["a"], &["Secret"])
        .add("synced", "a/db", json!({"spec": shared, "status": status("False", "db")}))
        .add("synced", "a/web", json!({"spec": folder, "status": status("True", "web/one")}))
        .add("synced", "a/optional", json!({"spec": optional, "status": skipped}))
        .spec(
            "a/each",
            json!({"from": from("path", "by/{{ cluster.labels.env }}"), "clusters": all}),
        )
        .spec("b/onward", json!({"from": [{"secretRef": {"name": "db"}}], "clusters": all}))
        .add("synced", "t03/orphan", json!({"spec": orphan, "status": status("True", "kept")}))
        .spec("t02/refused", json!({"from": [{"secretRef": {"namespace": "b", "name": "db"}}]}));

    let (by_a, by_p) = ("a may, on east,lab,west", "p may, on ");
    for path in ["secret/team/db", "secret/data/team/db", "team/db", "db"] {
        let expected = [
            "unconfirmed onward in b on hub,east,west",
            "outdated db in a,b on hub",
            "current db in b on east",
            by_a,
            "b may, on east,west",
            by_p,
        ];
        assert_eq!(traced(&hub, path), expected, "{path}");
    }
    for path in ["secret/team/by/test", "by/test"] {
        assert_eq!(traced(&hub, path), ["unconfirmed each in a on lab", by_a, by_p], "{path}");
    }
    for path in ["secret/team/web/one", "web/one", "web"] {
        assert_eq!(traced(&hub, path), ["current web in a on hub", by_a, by_p], "{path}");
    }
    assert_eq!(traced(&hub, "secret/team/web/none"), [by_a, by_p]);
    assert_eq!(traced(&hub, "absent"), [by_a, by_p]);
    assert_eq!(traced(&hub, "kept"), ["current orphan in t03 on hub", "t03 may, on "]);
    assert_eq!(traced(&hub, "other/db"), [""; 0]);
    let nothing = ItemMap { path: "other/db".into(), ..ItemMap::default() };
    assert!(render_item(&nothing, MapFormat::Table).unwrap().contains("Nothing matches other/db"));
}

#[test]
fn a_table_fits_leads_with_what_is_wrong_and_can_be_narrowed() {
    let name = |index: usize| format!("eu-central-production-{index:04}");
    let hub = (0..1000).fold(Objects::default(), |hub, index| hub.cluster(&name(index), "prod"));
    let hub = hub.synced("a").synced("b").cluster_grant("fleet/g", &["a"], "prod");
    let mut map = edges::map(&hub.observed(), None);
    map.heading.hub = "hub.example:6443".into();
    let printed = render(&map, MapFormat::Table).unwrap();
    assert!(printed.lines().all(|line| line.chars().count() <= 120), "{printed}");
    assert!(printed.lines().count() < 40 && printed.contains("988"), "{printed}");
    assert!(printed.find("is refused").unwrap() < printed.find("in use").unwrap(), "{printed}");
    for form in [MapFormat::Svg, MapFormat::Html] {
        let drawn = render(&map, form).unwrap();
        for words in
            ["Hub hub.example:6443 at 1970-01-01", "Objects failing: 2.", "namespace failing"]
        {
            assert!(drawn.contains(words), "{words}");
        }
    }

    map.narrow("b");
    assert_eq!(told(&map), "b Deliver * Refused");
    assert_eq!((map.nodes.len(), map.health.len()), (2, 1));
}

#[test]
fn an_item_reads_its_own_source_or_else_the_default_token() {
    let item = |reason: &str| {
        let ready = json!({"type": "Ready", "status": "False", "reason": reason});
        Objects::default().add(
            "item",
            "a/db",
            json!({"spec": {}, "status": {"conditions": [ready]}}),
        )
    };
    let connect = json!({"address": "https://connect.example", "tokenSecretRef": {"name": "t"}});
    let own = item("ItemNotFound").add(
        "source",
        "a/onepassword",
        json!({"spec": {"onePasswordConnect": connect}}),
    );
    let vault = json!({"spec": {"vault": {"address": "https://vault.example", "auth": {}}}});
    let cases = [
        (
            item("InvalidSpec").add("source", "a/onepassword", vault),
            "a Read onepassword Permitted same namespace; a Read onepassword Refused",
        ),
        (item("InvalidSpec"), "a Read default Connect token Unknown"),
        (own, "a Read onepassword InUse same namespace"),
        (item("ItemNotFound"), "a Read default Connect token InUse the operator's default token"),
        (item("RefNotPermitted"), "a Read default Connect token Refused"),
    ];
    for (hub, expected) in cases {
        assert_eq!(told(&edges::map(&hub.observed(), None)), expected);
    }
}

#[test]
fn what_cannot_be_seen_is_not_called_refused() {
    let hub =
        ObservedHub { grants_seen_in: Namespaces::one("a"), ..clusters().synced("a").observed() };
    assert_eq!(told(&edges::map(&hub, None)), "a Deliver * Unknown");
}

#[test]
fn only_what_nothing_else_allows_would_stop() {
    let all = || clusters().synced("a").grant("g", "SyncedSecret", &["a"], &["ClusterProfile"]);
    let granted = || repositories().grant("g", "PackageVariant", &["a"], &["Repository"]);
    let delegated =
        |hub: Objects| hub.binding("r", "get", &[]).variant("lanyard-delegate", json!([]));
    let set = json!({"spec": {
        "upstream": {"repo": "own"},
        "targets": [{"repositorySelector": {"namespace": "fleet"}}],
    }});
    let sets = repositories().add("set", "a/set", set).grant(
        "g",
        "PackageVariantSet",
        &["a"],
        &["Repository"],
    );
    let injected = repositories()
        .grant("h", "PackageVariant", &["a"], &["Repository"])
        .grant("g", "PackageVariant", &["a"], &["ConfigMap"])
        .variant(
            "",
            json!([{"namespace": "fleet", "name": "site"}, {"namespace": "fleet", "name": "none"}]),
        );
    let (grant, binding) = ("ReferenceGrant/fleet/g", "RoleBinding/fleet/r");
    let cases = [
        (all(), grant, "db Refused east west", "east lab west"),
        (all().grant("h", "SyncedSecret", &["a"], &["ClusterProfile"]), grant, "", ""),
        (
            all().grant("h", "SyncedSecret", &["b"], &["ClusterProfile"]),
            grant,
            "db Refused east west",
            "east lab west",
        ),
        (
            all().grant("h", "SyncedSecret", &["a"], &["ClusterProfile/east"]),
            grant,
            "db Narrowed west",
            "lab west",
        ),
        (
            Objects::default().synced("a").grant("g", "SyncedSecret", &["a"], &["ClusterProfile"]),
            grant,
            "db Refused",
            "",
        ),
        (delegated(granted()), grant, "", ""),
        (delegated(granted()), binding, "", ""),
        (delegated(repositories()), binding, "web Refused blue edge", "blue edge edge"),
        (
            delegated(repositories()).binding("s", "get", &["blue"]),
            binding,
            "web Refused edge",
            "edge edge",
        ),
        // The team keeps its reach, by a delegate that this variant does not name.
        (
            granted().binding("r", "get", &[]).variant("", json!([])),
            grant,
            "web Refused blue edge",
            "",
        ),
        (
            sets.grant("h", "PackageVariantSet", &["a"], &["Repository/blue"]),
            grant,
            "set Narrowed edge",
            "edge",
        ),
        (injected, grant, "web Refused site", "site"),
    ];
    for (index, (hub, removed, objects, lost)) in cases.into_iter().enumerate() {
        let map = edges::map(&hub.observed(), Some(removed));
        let stops = map.without.iter().flat_map(|without| &without.objects).map(|object| {
            let loses = object.loses.iter().map(|id| format!(" {}", last(id)));
            format!("{} {:?}{}", object.name, object.effect, String::from_iter(loses))
        });
        let gone = Vec::from_iter(
            map.edges.iter().filter(|edge| edge.lost).map(|edge| last(&edge.target)),
        );
        assert_eq!((&*String::from_iter(stops), &*gone.join(" ")), (objects, lost), "case {index}");
        for form in [MapFormat::Table, MapFormat::Json, MapFormat::Svg, MapFormat::Html] {
            assert!(render(&map, form).unwrap().contains(removed.split_once('/').unwrap().1));
        }
    }
}

#[test]
fn text_stays_text_and_an_address_keeps_its_password() {
    let address = "https://user:hunter2@host.example/r.git";
    let spec = json!({"type": "git", "description": HOSTILE, "git": {"repo": address}});
    let from = json!([{"sourceRef": {"name": HOSTILE}, "path": "p"}]);
    let hub = Objects::default()
        .add("repository", "a/r", json!({"spec": spec}))
        .add(
            "source",
            "a/s",
            json!({"spec": {"vault": {"address": address, "pathPrefix": HOSTILE, "auth": {}}}}),
        )
        .add("synced", "a/db", json!({"spec": {"from": from}}));
    let map = HubMap { unseen: vec![HOSTILE.into()], ..edges::map(&hub.observed(), None) };
    for form in [MapFormat::Table, MapFormat::Json, MapFormat::Svg, MapFormat::Html] {
        let printed = render(&map, form).unwrap();
        assert!(printed.contains("onerror"));
        assert!(
            !printed.contains("hunter2") && !printed.contains(['\u{1b}', '\u{9b}', '\u{202e}'])
        );
        assert_eq!(printed.contains("<img"), matches!(form, MapFormat::Table));
    }
    assert_eq!(
        serde_json::from_str::<String>(&text::safe_json(&serde_json::to_string(&HOSTILE).unwrap()))
            .unwrap(),
        HOSTILE
    );
}

#[test]
fn a_large_fleet_has_few_boxes_and_no_crossings() {
    let mut hub =
        (0..100).fold(Objects::default(), |hub, index| hub.cluster(&format!("c{index}"), "prod"));
    // Neighbours by name are in different regions.
    for team in 0..50 {
        let (name, region) = (format!("t{team:02}"), (0..10).map(|index| index * 10 + team % 10));
        let to = Vec::from_iter(region.map(|index| format!("ClusterProfile/c{index}")));
        let to = Vec::from_iter(to.iter().map(String::as_str));
        hub = hub.synced(&name).grant(&name, "SyncedSecret", &[&name], &to);
    }
    let map = edges::map(&hub.observed(), None);
    let diagram = Diagram::of(&map);
    let groups = diagram.shapes.iter().filter(|shape| shape.nodes[0].role == NodeRole::Cluster);
    assert_eq!((map.edges.len(), groups.count(), diagram.lines.len()), (500, 10, 60));

    let y = layout::place(&diagram, &vec![24.0; diagram.shapes.len()]);
    let column = |shape: usize| diagram.shapes[shape].column;
    for ([a, b], [c, d]) in diagram
        .lines
        .iter()
        .flat_map(|one| diagram.lines.iter().map(|other| (one.ends, other.ends)))
    {
        if column(b) == column(d) {
            assert!((y[a] - y[c]) * (y[b] - y[d]) >= 0.0, "two lines cross");
            assert!(a == c || (y[a] - y[c]).abs() >= 24.0, "two boxes overlap");
        }
    }
}

#[test]
fn only_a_grant_or_a_binding_can_be_done_without() {
    let cases = [
        ("refgrant/a", Some("ReferenceGrant")),
        ("clustergrant/a", Some("ClusterGrant")),
        ("RoleBinding/a", Some("RoleBinding")),
        ("rolebindings.rbac.authorization.k8s.io/a", Some("RoleBinding")),
        ("syncedsecret/a", None),
        ("rolebinding/", None),
        ("a", None),
    ];
    for (text, kind) in cases {
        assert_eq!(
            text.parse::<Removable>().ok().map(|removable| removable.0.kind.kind).as_deref(),
            kind,
            "{text}"
        );
    }
}
