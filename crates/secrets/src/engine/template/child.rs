//! Rendering in a child process.
//!
//! A template can double a string thirty times in a few steps.

use std::collections::BTreeMap;
use std::io;

use k8s_openapi::ByteString;
use lanyard_runtime::child::{CallError, Limits};
use lanyard_runtime::{Problem, Reason};
use serde::{Deserialize, Serialize};

use super::language::{self, TemplateError, Templates};
use crate::data::{Data, SIZE_LIMIT};
use crate::engine::merged::MergedItems;
use crate::engine::per_cluster::ClusterFacts;

/// The hidden subcommand that must call [`render_in_child`].
pub const RENDER_COMMAND: &str = "render-templates";

const LIMITS: Limits = Limits { mebibytes: 64, cpu_seconds: 2 };

type Bytes = BTreeMap<String, ByteString>;

#[derive(Deserialize, Serialize)]
enum Output {
    Rendered(Bytes),
    Invalid { key: String, error: TemplateError },
    TooLarge,
}

/// Renders `templates` in a child. The outer error says nothing about the templates.
pub async fn render(
    templates: &Templates,
    data: &MergedItems,
    cluster: Option<&ClusterFacts>,
) -> io::Result<Result<Data, Problem>> {
    let entries = data.entries().into_iter();
    let data =
        BTreeMap::from_iter(entries.map(|(key, value)| (key, ByteString(value.expose().to_vec()))));
    let output = LIMITS.call(RENDER_COMMAND, &(templates, data, cluster)).await;
    let exceeded = |limit: String| {
        Err(Problem::new(Reason::LimitExceeded, format!("the templates {limit}"))
            .fix("simplify them"))
    };
    Ok(match output {
        Ok(Output::Rendered(bytes)) => Ok(data_of(bytes)),
        Ok(Output::Invalid { key, error }) => {
            Err(Problem::from(error).about(format!("template {key}")))
        }
        Ok(Output::TooLarge) => exceeded("give over a Secret's limit of 1 MiB".to_owned()),
        Err(CallError::OverLimit) => exceeded(format!("need over {LIMITS}")),
        Err(CallError::Failed(error)) => return Err(error),
    })
}

/// The child's whole life: limits itself, reads templates and their input, and writes the result.
pub fn render_in_child() -> io::Result<()> {
    LIMITS.serve(|(templates, data, cluster): (Templates, Bytes, Option<ClusterFacts>)| {
        render_all(&templates, &data_of(data), cluster.as_ref())
    })
}

fn render_all(templates: &Templates, data: &Data, cluster: Option<&ClusterFacts>) -> Output {
    let (mut rendered, mut size) = (Bytes::new(), 0);
    for (key, template) in templates {
        let bytes = match language::render(template, data, cluster) {
            Ok(bytes) => bytes,
            Err(error) => return Output::Invalid { key: key.clone(), error },
        };
        size += bytes.len();
        if size > SIZE_LIMIT {
            return Output::TooLarge;
        }
        rendered.insert(key.clone(), ByteString(bytes));
    }
    Output::Rendered(rendered)
}

fn data_of(bytes: Bytes) -> Data {
    bytes.into_iter().map(|(key, value)| (key, value.0.into())).collect()
}
