//! A cluster's users, who must notice nothing.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1::Secret;
use kube::Api;
use lanyard_sandbox::ControlPlane;
use tokio::task::JoinHandle;

use super::rig::{get, put};

const PAUSE: Duration = Duration::from_millis(100);

/// One Secret in so many is never written again, so that there are old ones, but few to rewrite.
const KEEP_EVERY: usize = 25;

const FEWEST_CROSS_READS: usize = 20;

/// Writes Secrets through each server in turn, and reads them through the next.
pub struct Traffic {
    stop: Arc<AtomicBool>,
    task: JoinHandle<Result<usize>>,
}

impl Traffic {
    pub fn start(plane: &ControlPlane) -> Result<Self> {
        let servers =
            plane.servers().iter().map(|server| Ok(Api::namespaced(server.client()?, "default")));
        let (servers, stop) = (servers.collect::<Result<_>>()?, Arc::new(AtomicBool::new(false)));
        Ok(Self { task: tokio::spawn(flow(servers, stop.clone())), stop })
    }

    /// Stops, and fails if any answer was wrong or too few were had.
    pub async fn finish(self) -> Result<()> {
        self.stop.store(true, Ordering::SeqCst);
        let crossed = self.task.await??;
        ensure!(crossed >= FEWEST_CROSS_READS, "only {crossed} writes were read by another server");
        Ok(())
    }
}

async fn flow(servers: Vec<Api<Secret>>, stop: Arc<AtomicBool>) -> Result<usize> {
    let (mut kept, mut crossed) = (Vec::<(String, String)>::new(), 0);
    for turn in (0..).take_while(|_| !stop.load(Ordering::SeqCst)) {
        let [writer, reader] = [turn, turn + 1].map(|index| &servers[index % servers.len()]);
        // A write that was cut off may land later, so its name rests for a while.
        let slot = turn % KEEP_EVERY;
        let name = format!("traffic-{}", if slot == 0 { turn } else { slot });
        let value = format!("turn {turn}");
        let written = served(put(writer, &name, &value).await);
        if written.with_context(|| format!("cannot write {name}"))?.is_some() {
            crossed += usize::from(reads(reader, &name, &value).await?);
            if slot == 0 {
                kept.push((name, value));
            }
        }
        if let Some((name, value)) = kept.get(turn / servers.len() % kept.len().max(1)) {
            reads(reader, name, value).await?;
        }
        tokio::time::sleep(PAUSE).await;
    }
    Ok(crossed)
}

/// Whether the server was there to ask.
async fn reads(server: &Api<Secret>, name: &str, value: &str) -> Result<bool> {
    let read = served(get(server, name).await).with_context(|| format!("cannot read {name}"))?;
    ensure!(read.as_ref().is_none_or(|read| read == value), "{name} has {read:?}, not {value}");
    Ok(read.is_some())
}

/// `None` from a server that is down, or still starting.
fn served<T>(answer: kube::Result<T>) -> kube::Result<Option<T>> {
    match answer {
        Err(kube::Error::Service(_) | kube::Error::HyperError(_)) => Ok(None),
        Err(kube::Error::Api(status))
            if matches!(status.code, 429 | 503)
                || status.code == 403 && status.message.contains("not yet ready") =>
        {
            Ok(None)
        }
        other => other.map(Some),
    }
}
