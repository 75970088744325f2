//! `lanyard explain`: why one object is, or is not, ready.
//!
//! The object's module supplies the chain. This adds the links that are about the operator, decides
//! which link is to blame, and makes the manifest that mends it.

mod blame;
mod fix;
mod operator;
mod tree;

use std::rc::Rc;

use anyhow::{Context, Result, anyhow};
use kube::api::ObjectMeta;
use lanyard_api::condition::{self, Condition, READY};
use lanyard_authority::inspect::Explainer;
use lanyard_runtime::inspect::{ChainLink, HubReader, ReportedStatus, Unseen};
use lanyard_runtime::text::printable;
use lanyard_runtime::{Key, Reason};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use self::operator::InstalledOperators;
use crate::inspectors;
use crate::kinds::{self, ObjectName};

/// One object's chain. The fields are the keys of the JSON output.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Explanation {
    chain: ChainLink,
    /// Without the links below it.
    pub first_broken: Option<ChainLink>,
    fix: Vec<Value>,
    unseen: Vec<String>,
}

/// The parts that all kinds with conditions share.
#[derive(Deserialize)]
struct AnyStatus {
    metadata: ObjectMeta,
    status: AnyConditions,
}

#[derive(Deserialize)]
struct AnyConditions {
    conditions: Vec<Condition>,
}

/// Follows `object` in `namespace`. This fails only if there is no such object, or it cannot be read.
pub async fn explain(
    reader: HubReader,
    object: &ObjectName,
    namespace: &str,
) -> Result<Explanation> {
    let (reader, key) = (Rc::new(reader), Key::new(namespace, &object.name));
    let chain = follow(&reader, object, &key)
        .await
        .map_err(|Unseen| anyhow!(reader.unseen().join("; ")))?;
    let mut chain = chain.with_context(|| {
        format!("there is no {} {key}; check its name, and -n", object.kind.kind)
    })?;
    blame::assign(&mut chain, &reader.flags);
    Ok(Explanation {
        first_broken: chain
            .first_broken()
            .map(|link| ChainLink { links: Vec::new(), ..link.clone() }),
        fix: fix::manifests(&chain.all_fixes()),
        unseen: reader.unseen(),
        chain,
    })
}

async fn follow(
    reader: &Rc<HubReader>,
    object: &ObjectName,
    key: &Key,
) -> Result<Option<ChainLink>, Unseen> {
    let Some(found) = reader.get_as::<Value>(&object.kind, key).await? else { return Ok(None) };
    // What the operator cannot decode, its module could not decode here either.
    if let Some(decoding) = undecodable(found) {
        return Ok(Some(ChainLink::ok(format!("{} {key}", object.kind.kind), "").with([decoding])));
    }
    let explainer = Explainer {
        reader: reader.clone(),
        scope: None,
        referring_kinds: inspectors::hub_only()
            .iter()
            .flat_map(|inspector| inspector.referring_kinds())
            .collect(),
        operator: Rc::new(InstalledOperators::new(reader.clone())),
    };
    match kinds::explained().into_iter().find(|kind| kind.resource == object.kind) {
        Some(kind) => kind.explain(&explainer, key).await,
        None => Ok(None),
    }
}

fn undecodable(object: Value) -> Option<ChainLink> {
    let AnyStatus { metadata, status } = serde_json::from_value(object).ok()?;
    let ready = condition::find(&status.conditions, READY);
    let status = ReportedStatus::in_condition(ready, metadata.generation);
    status.is_for(&[Reason::Unreadable]).then(|| ChainLink::reported("Decoding", &status))
}

impl Explanation {
    /// The YAML that mends every link that a manifest can, if there is such a link.
    pub fn manifest(&self) -> Result<Option<String>> {
        let yaml = serde_saphyr::to_string_multiple(&self.fix)?;
        Ok((!self.fix.is_empty()).then(|| yaml.trim_end().to_owned()))
    }

    /// The first broken link that no manifest mends, in a line that is safe to print.
    pub fn first_unmended(&self) -> Option<String> {
        let link =
            self.chain.all().into_iter().find(|link| link.is_broken() && link.fixes.is_empty())?;
        Some(printable(&format!("{}: {}", link.name, link.detail)))
    }

    /// The chain for people, followed by what could not be seen and by the manifest.
    pub fn tree(&self) -> Result<String> {
        let mut text = tree::draw(&self.chain);
        if !self.unseen.is_empty() {
            text.push('\n');
            text.extend(self.unseen.iter().map(|what| format!("\nNot seen: {what}")));
        }
        if let Some(manifest) = self.manifest()? {
            text += &format!("\n\nThis mends it (-o fix prints it alone):\n\n{manifest}");
        }
        Ok(printable(&text))
    }
}
