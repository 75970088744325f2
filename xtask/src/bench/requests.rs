//! Counting requests in Vault's audit log. It slows Vault down, so it is off for a first sync.

use std::fs::File;
use std::io::{BufRead, BufReader};

use anyhow::Result;
use lanyard_sandbox::{Folder, Method, Vault};
use serde_json::json;

const DEVICE: &str = "sys/audit/bench";

/// An audit device, and what has been read of its file.
pub struct Requests {
    /// All requests.
    pub all: usize,
    /// Those for an item.
    pub reads: usize,
    log: BufReader<File>,
    /// The start of a line that is still being written.
    line: String,
    _folder: Folder,
}

impl Requests {
    /// Has `vault` log each request from now on.
    pub async fn start(vault: &Vault) -> Result<Self> {
        let folder = Folder::new("vault-audit")?;
        let path = folder.write("audit.log", "")?;
        let device = json!({"type": "file", "options": {"file_path": path}});
        vault.request(Method::POST, DEVICE, Some(device)).await?;
        let log = BufReader::new(File::open(path)?);
        let mut requests = Self { all: 0, reads: 0, log, line: String::new(), _folder: folder };
        requests.reset()?;
        Ok(requests)
    }

    /// Counts from now.
    pub fn reset(&mut self) -> Result<()> {
        self.update()?;
        (self.all, self.reads) = (0, 0);
        Ok(())
    }

    /// Counts what has been logged since the last call.
    pub fn update(&mut self) -> Result<()> {
        while self.log.read_line(&mut self.line)? > 0 && self.line.ends_with('\n') {
            if self.line.contains(r#""type":"request""#) {
                self.all += 1;
                self.reads += usize::from(self.line.contains(r#""path":"secret/"#));
            }
            self.line.clear();
        }
        Ok(())
    }

    /// Has `vault` stop logging.
    pub async fn stop(self, vault: &Vault) -> Result<()> {
        vault.request(Method::DELETE, DEVICE, None).await.map(drop)
    }
}
