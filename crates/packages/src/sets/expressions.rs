//! CEL, in a child process, since the evaluator has no limit of its own on cost.

use std::collections::{BTreeMap, HashMap};
use std::io;

use kube::api::ObjectMeta;
use lanyard_runtime::child::{CallError, Lanes, Limits};
use lanyard_runtime::{Problem, Reason, Retry};
use serde::{Deserialize, Serialize};

/// The hidden subcommand that must call [`cel_in_child`].
pub const CEL_COMMAND: &str = "evaluate-cel";

const LIMITS: Limits = Limits { mebibytes: 64, cpu_seconds: 5 };
const TARGETS_IN_ONE_CHILD: usize = 500;
const LONGEST_RESULT: usize = 64 << 10;

/// What an expression can see.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Variables {
    pub repo_default: String,
    pub package_default: String,
    pub upstream: ObjectView,
    pub target: TargetView,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repository: Option<ObjectView>,
}

/// All that an expression sees of an object.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct ObjectView {
    pub name: String,
    pub namespace: String,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(untagged)]
pub enum TargetView {
    Listed { repo: String, package: String },
    Selected(ObjectView),
}

/// What each expression gave for one target.
pub type Values = HashMap<String, Result<String, String>>;

impl From<ObjectMeta> for ObjectView {
    fn from(meta: ObjectMeta) -> Self {
        Self {
            name: meta.name.unwrap_or_default(),
            namespace: meta.namespace.unwrap_or_default(),
            labels: meta.labels.unwrap_or_default(),
            annotations: meta.annotations.unwrap_or_default(),
        }
    }
}

/// Evaluates all of `expressions` for each of `targets`, in the turns of `namespace`.
pub async fn evaluate(
    lanes: &Lanes,
    namespace: &str,
    expressions: &[String],
    targets: &[&Variables],
) -> Result<Vec<Values>, Problem> {
    if expressions.is_empty() {
        return Ok(vec![Values::new(); targets.len()]);
    }
    let mut values = Vec::new();
    for some in targets.chunks(TARGETS_IN_ONE_CHILD) {
        let request = (expressions, some);
        let call = || LIMITS.call::<_, Vec<Values>>(CEL_COMMAND, &request);
        let reply = lanes.run(namespace, call).await;
        values.extend(reply.map_err(|error| {
            match error {
                CallError::OverLimit => Problem::new(
                    Reason::LimitExceeded,
                    format!("the expressions need over {LIMITS}"),
                )
                .fix("simplify them"),
                CallError::Failed(error) => {
                    Problem::new(Reason::ApiError, format!("cannot evaluate CEL: {error}"))
                        .retry(Retry::Backoff)
                }
            }
        })?);
    }
    Ok(values)
}

/// The whole life of the child that evaluates expressions.
pub fn cel_in_child() -> io::Result<()> {
    LIMITS.serve(|(expressions, targets): (Vec<String>, Vec<Variables>)| {
        evaluate_here(&expressions, &targets)
    })
}

pub(super) fn evaluate_here(expressions: &[String], targets: &[Variables]) -> Vec<Values> {
    let compile = |text: &String| cel::Program::compile(text).map_err(|error| first_line(&error));
    let (programs, root): (Vec<_>, _) =
        (expressions.iter().map(compile).collect(), cel::Context::default());
    let evaluate = |variables: &Variables| {
        let mut context = root.new_inner_scope();
        if let Ok(serde_json::Value::Object(named)) = serde_json::to_value(variables) {
            named.into_iter().for_each(|(name, value)| _ = context.add_variable(name, value));
        }
        let results = programs.iter().map(|program| match program.as_ref()?.execute(&context) {
            Ok(cel::Value::String(text)) if text.len() <= LONGEST_RESULT => Ok(text.to_string()),
            Ok(cel::Value::String(_)) => Err("its result is over the limit of 64 KiB".to_owned()),
            Ok(_) => Err("it must give a string".to_owned()),
            Err(error) => Err(first_line(&error)),
        });
        expressions.iter().cloned().zip(results).collect()
    };
    targets.iter().map(evaluate).collect()
}

fn first_line(error: &impl ToString) -> String {
    error.to_string().lines().next().unwrap_or_default().chars().take(200).collect()
}
