//! `lanyard explain`: why one object is, or is not, ready.
//!
//! Each link is decided by the code that the operator uses, on objects that the caller reads. What
//! only the operator can know, such as a vault's answer, comes from the status that it wrote.

mod authority;
mod clusters;
mod fix;
mod kinds;
mod link;
mod operator;
mod others;
mod packages;
mod secrets;

use anyhow::{Context, Result, bail, ensure};
use kube::api::ObjectMeta;
use lanyard_api::condition::{self, Condition, READY};
use lanyard_runtime::scope::Module;
use lanyard_runtime::{Key, Kind, Kube, Reason, Scope};
use serde::{Deserialize, Serialize};

pub use self::kinds::{Named, Served};
use self::link::Link;
use crate::args::KubeArgs;
use crate::output;
use crate::survey::Survey;

/// The arguments of `lanyard explain`.
#[derive(clap::Args)]
pub struct ExplainArgs {
    /// The object, such as syncedsecret/db
    #[arg(value_name = "KIND/NAME")]
    object: Named,
    /// Its namespace [default: the context's]
    #[arg(long, short)]
    namespace: Option<String>,
    /// How to print
    #[arg(long, short, value_name = "FORMAT", value_enum, default_value_t)]
    output: Form,
    #[command(flatten)]
    kube: KubeArgs,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Form {
    /// The chain, for people
    #[default]
    Tree,
    /// The chain, for programs
    Json,
    /// Only the manifest that mends it, for `kubectl apply -f -`
    Fix,
}

/// What is printed. The fields are the keys of the JSON output.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Explanation<'a> {
    chain: &'a Link,
    first_broken: Option<Link>,
    fix: Vec<serde_json::Value>,
    unseen: Vec<String>,
}

/// The parts that all kinds with conditions share.
#[derive(Deserialize)]
struct AnyStatus {
    metadata: ObjectMeta,
    status: Conditions,
}

#[derive(Deserialize)]
struct Conditions {
    conditions: Vec<Condition>,
}

/// One explanation under way.
struct Inquiry {
    survey: Survey,
    /// The instance that serves the object, if the caller can see one.
    scope: Option<Scope>,
    rights: operator::Known,
}

/// Prints an object's chain, and fails if a link is broken.
pub async fn explain(args: ExplainArgs) -> Result<()> {
    let config = args.kube.config().await?;
    let key = Key::new(
        args.namespace.unwrap_or_else(|| config.default_namespace.clone()),
        args.object.name,
    );
    let mut inquiry = Inquiry {
        survey: Survey::new(Kube::new(config)?).chosen_by(args.kube.flags()),
        scope: None,
        rights: Default::default(),
    };
    let chain = inquiry.follow(args.object.kind, &key).await?;

    let first_broken = chain.first_broken().map(Link::alone);
    let explanation = Explanation {
        chain: &chain,
        first_broken,
        fix: fix::manifests(&chain.fixes()),
        unseen: inquiry.survey.unseen(),
    };
    let manifest = serde_saphyr::to_string_multiple(&explanation.fix)?;
    let manifest = Some(manifest.trim_end()).filter(|_| !explanation.fix.is_empty());
    match (args.output, manifest) {
        (Form::Fix, Some(manifest)) => {
            if let Some(link) = chain.first_unmended() {
                eprintln!("note: this is not all; {}", output::printable(&link.summary()));
            }
            return Ok(output::line(manifest)?);
        }
        (Form::Fix, None) => {}
        (Form::Json, _) => output::line(serde_json::to_string_pretty(&explanation)?)?,
        (Form::Tree, _) => {
            let fix =
                manifest.map(|it| format!("\n\nThis mends it (-o fix prints it alone):\n\n{it}"));
            let unseen =
                explanation.unseen.iter().map(|it| format!("\nNot seen: {it}")).collect::<String>();
            let gap = if unseen.is_empty() { "" } else { "\n" };
            output::line(output::printable(&format!(
                "{}{gap}{unseen}{}",
                chain.tree(),
                fix.unwrap_or_default()
            )))?;
        }
    }
    match (explanation.first_broken, args.output) {
        (Some(link), Form::Fix) => {
            bail!("no manifest mends this; {}", output::printable(&link.summary()))
        }
        (Some(link), _) => bail!("the first broken link is {}", output::printable(&link.name)),
        (None, Form::Fix) => {
            eprintln!("note: nothing is broken");
            Ok(())
        }
        (None, _) => Ok(()),
    }
}

impl Inquiry {
    async fn follow(&mut self, kind: Served, key: &Key) -> Result<Link> {
        macro_rules! chain {
            ($follow:path) => {{
                let object = self.require(kind, key).await?;
                let operator = self.find_operator(kind, key).await;
                let mut chain = $follow(self, &object).await;
                chain.links.splice(..0, operator);
                chain
            }};
        }
        if let Some(chain) = self.unreadable(kind, key).await {
            return Ok(chain);
        }
        let mut chain = match kind {
            Served::SyncedSecret => chain!(secrets::synced),
            Served::SecretSource => chain!(secrets::source),
            Served::OnePasswordItem => chain!(secrets::item),
            Served::ClusterProfile => chain!(clusters::profile),
            Served::Repository => chain!(packages::repository),
            Served::PackageVariant => chain!(packages::variant),
            Served::PackageVariantSet => chain!(packages::set),
            Served::ReferenceGrant => others::grant(self, &self.require(kind, key).await?).await,
            Served::DeliveryRecord => others::record(self, &self.require(kind, key).await?).await,
            Served::Tenant | Served::Identity | Served::ResourceSlice | Served::Renew => {
                let found = self
                    .survey
                    .hub
                    .get_as::<lanyard_runtime::AnyMetadata>(&kind.resource(), key)
                    .await?;
                ensure!(found.is_some(), "there is no {kind:?} {key}; check its name, and -n");
                let operator = self.find_operator(kind, key).await;
                let mut chain = others::peering(self, kind, key).await;
                chain.links.splice(..0, operator);
                chain
            }
        };
        chain.settle();
        operator::take_blame_for_silence(&mut chain, &self.survey.flags);
        Ok(chain)
    }

    /// The whole chain of an object that the operator cannot decode, which this may not do either.
    async fn unreadable(&self, kind: Served, key: &Key) -> Option<Link> {
        let object = self.survey.hub.get_as::<AnyStatus>(&kind.resource(), key).await.ok()??;
        let ready = condition::find(&object.status.conditions, READY);
        let said = link::Said::in_condition(ready, object.metadata.generation);
        let is_undecodable = said.is_for(&[Reason::Unreadable]);
        is_undecodable.then(|| {
            Link::ok(format!("{kind:?} {key}"), "").with([Link::reported("Decoding", &said)])
        })
    }

    async fn require<K: Kind>(&self, kind: Served, key: &Key) -> Result<K> {
        let found =
            self.survey.get(key).await.ok().with_context(|| self.survey.unseen().join("; "))?;
        found.with_context(|| format!("there is no {kind:?} {key}; check its name, and -n"))
    }

    /// Chooses the instance that serves the object, and gives the link for that.
    async fn find_operator(&mut self, kind: Served, key: &Key) -> Option<Link> {
        let Ok(instances) = self.survey.instances().await else {
            return Some(Link::unseen("Operator"));
        };
        let runs = |scope: &&Scope| kind.modules().iter().any(|it| scope.modules.contains(it));
        let serves = |scope: &&Scope| match kind {
            Served::ClusterProfile => scope.inventory.contains(&key.namespace),
            Served::SecretSource | Served::Repository => scope.readable().contains(&key.namespace),
            _ => scope.watch.contains(&key.namespace),
        };
        // One that names the namespace says more than one that watches everything.
        let names = |scope: &&Scope| {
            !scope.watch.listed().chain(&scope.inventory).any(|it| *it == key.namespace)
        };
        self.scope = instances.iter().filter(runs).filter(serves).min_by_key(names).cloned();
        let Some(scope) = &self.scope else {
            let module = kind.modules().first().map_or("", |it| Module::name(*it));
            let nearest =
                instances.iter().find(serves).or(instances.iter().find(runs)).or(instances.first());
            let cause = match nearest {
                None => {
                    let install = self.survey.flags.lanyard(&format!("install --modules {module}"));
                    format!("no instance is installed; run {install}")
                }
                Some(scope) => {
                    let module_flag =
                        (!runs(&scope)).then(|| operator::adding_module(scope, module));
                    let list_flag =
                        (!serves(&scope)).then(|| operator::adding_namespace(scope, kind, key));
                    let install = self.survey.flags.lanyard(&format!(
                        "install --name={} --namespace={} {}",
                        scope.name,
                        scope.namespace,
                        Vec::from_iter(module_flag.into_iter().chain(list_flag)).join(" "),
                    ));
                    format!(
                        "no instance runs {module} for namespace {}; run {install}, or set the same in the chart's values",
                        key.namespace,
                    )
                }
            };
            return Some(Link::broken("Operator", cause));
        };
        let (link, lease) = (
            operator::rights(self, scope, kind, &key.namespace).await,
            Key::new(&scope.namespace, &scope.name),
        );
        let stopped =
            self.survey.lease(&lease).await.is_ok_and(|lease| lease.leads == Some(false)).then(
                || {
                    Link::broken(
                        format!("Lease {lease}"),
                        format!(
                            "nobody renews it, so no status is current; see {}",
                            self.survey.flags.lanyard("doctor")
                        ),
                    )
                },
            );
        Some(link.with(stopped))
    }
}

impl Inquiry {
    /// [`Link::reported`] for a kind that the operator also reads where it writes no status.
    fn reported_if_watched(&self, name: String, key: &Key, said: &link::Said) -> Link {
        let is_watched = self.scope.as_ref().is_some_and(|it| it.watch.contains(&key.namespace));
        if *said == link::Said::Nothing && !is_watched {
            return Link {
                detail: "it has no status, as in a namespace that is only an inventory".into(),
                ..Link::unseen(name)
            };
        }
        Link::reported(name, said)
    }
}
