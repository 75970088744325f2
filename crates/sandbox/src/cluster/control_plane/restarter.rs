//! A command that restarts a server which the sandbox goes on owning.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use anyhow::Result;

use crate::server::Server;

const INTERVAL: Duration = Duration::from_millis(20);

/// Leaves a file, and waits for it to go: with the old process, or with the whole sandbox.
const REQUEST: &str = r#": >"$1/$$" || exit; while [ -e "$1/$$" ]; do sleep 0.02; done"#;

/// A thread that restarts a server for each file that appears in a folder.
#[derive(Debug)]
pub(super) struct Restarter {
    requests: PathBuf,
    count: Arc<AtomicUsize>,
    thread: Option<(Sender<()>, JoinHandle<()>)>,
}

impl Restarter {
    /// Creates the folder `requests` and watches it.
    pub(super) fn new(server: Arc<Server>, requests: PathBuf) -> Result<Self> {
        fs::create_dir(&requests)?;
        let count = Arc::new(AtomicUsize::new(0));
        let (stop, stopped) = mpsc::channel();
        let (folder, counter) = (requests.clone(), count.clone());
        let thread = thread::Builder::new().spawn(move || {
            while stopped.recv_timeout(INTERVAL) == Err(RecvTimeoutError::Timeout) {
                serve(&server, &folder, &counter);
            }
        })?;
        Ok(Self { requests, count, thread: Some((stop, thread)) })
    }

    /// The command that asks for a restart.
    pub(super) fn command(&self) -> Vec<String> {
        let requests = self.requests.display().to_string();
        ["/bin/sh", "-c", REQUEST, "restart", &requests].map(str::to_owned).into()
    }

    /// How often the command has been obeyed.
    pub(super) fn count(&self) -> usize {
        self.count.load(Ordering::SeqCst)
    }
}

impl Drop for Restarter {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.thread.take() {
            drop(stop);
            _ = thread.join();
        }
    }
}

fn serve(server: &Server, requests: &Path, count: &AtomicUsize) {
    for request in fs::read_dir(requests).into_iter().flatten().flatten() {
        // A server that cannot start stays down, which is for the caller to notice.
        _ = server.spawn();
        count.fetch_add(1, Ordering::SeqCst);
        _ = fs::remove_file(request.path());
    }
}
