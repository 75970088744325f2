//! Rendering in a child process.
//!
//! A template can double a string thirty times in a few steps, and no allocation can be refused
//! safely inside the operator. The kernel's limits on a child can.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use k8s_openapi::ByteString;
use lanyard_runtime::{Problem, Reason};
use rustix::process::{Resource, Rlimit, setrlimit};
use serde::{Deserialize, Serialize};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use zeroize::Zeroizing;

use super::{Templates, language};
use crate::data::{Data, SIZE_LIMIT};

/// The hidden subcommand that must call [`render_in_child`].
pub const RENDER_COMMAND: &str = "render-templates";

const MEMORY_LIMIT: u64 = 64 << 20;
const CPU_SECONDS: u64 = 2;
const DEADLINE: Duration = Duration::from_secs(30);

type Bytes = BTreeMap<String, ByteString>;

#[derive(Deserialize, Serialize)]
struct Input {
    templates: Templates,
    data: Bytes,
}

#[derive(Deserialize, Serialize)]
enum Output {
    Rendered(Bytes),
    Invalid(String),
    TooLarge,
}

/// Renders `templates` in a child. The outer error says nothing about the templates.
pub async fn render(templates: &Templates, data: &Data) -> io::Result<Result<Data, Problem>> {
    let data = data
        .iter()
        .map(|(key, value)| (key.clone(), ByteString(value.expose().to_vec())))
        .collect();
    let input = Zeroizing::new(serde_json::to_vec(&Input { templates: templates.clone(), data })?);
    let mut command = Command::new(own_binary()?);
    command.arg(RENDER_COMMAND).env_clear().kill_on_drop(true);
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
    let exchange = async {
        if let Some(mut stdin) = child.stdin.take() {
            // A child that dies early shows that in its missing output.
            _ = stdin.write_all(&input).await;
        }
        child.wait_with_output().await.map(|output| Zeroizing::new(output.stdout))
    };
    let output = tokio::time::timeout(DEADLINE, exchange).await.map_err(io::Error::from)??;
    let exceeded = |limit: String| {
        Err(Problem::new(Reason::LimitExceeded, format!("the templates {limit}; simplify them")))
    };
    Ok(match serde_json::from_slice(&output) {
        Ok(Output::Rendered(bytes)) => Ok(data_of(bytes)),
        Ok(Output::Invalid(message)) => Err(Problem::new(Reason::TemplateFailed, message)),
        Ok(Output::TooLarge) => exceeded("give over a Secret's limit of 1 MiB".to_owned()),
        Err(_) => exceeded(format!(
            "need over the limit of {} MiB or {CPU_SECONDS} s",
            MEMORY_LIMIT >> 20
        )),
    })
}

/// The child's whole life: limits itself, reads templates and data, and writes the result.
pub fn render_in_child() -> io::Result<()> {
    // A core dump would hold the data.
    for (resource, limit) in
        [(Resource::Core, 0), (Resource::Cpu, CPU_SECONDS), (Resource::Data, MEMORY_LIMIT)]
    {
        setrlimit(resource, Rlimit { current: Some(limit), maximum: Some(limit) })?;
    }
    let Input { templates, data } = serde_json::from_reader(io::stdin().lock())?;
    let output = render_all(&templates, &data_of(data));
    io::Write::write_all(&mut io::stdout(), &[serde_json::to_vec(&output)?, b"\n".into()].concat())
}

fn render_all(templates: &Templates, data: &Data) -> Output {
    let (mut rendered, mut size) = (Bytes::new(), 0);
    for (key, template) in templates {
        let bytes = match language::render(template, data) {
            Ok(bytes) => bytes,
            Err(cause) => return Output::Invalid(format!("template {key}: {cause}")),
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

/// On Linux this is the running binary even after an upgrade has replaced its file.
fn own_binary() -> io::Result<PathBuf> {
    if cfg!(target_os = "linux") { Ok("/proc/self/exe".into()) } else { std::env::current_exe() }
}
