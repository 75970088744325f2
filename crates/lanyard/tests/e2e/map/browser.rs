//! Headless Chromium, driven through its DevTools protocol on a pair of pipes.

use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use lanyard_sandbox::{Folder, prerequisite, wait};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};

use crate::fleet::EVENTUALLY;

const FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync \
    --disable-background-networking --disable-component-update --remote-debugging-pipe";

/// A browser with one tab. It ends when its pipes close.
pub struct Browser {
    _process: Child,
    requests: ChildStdin,
    replies: BufReader<ChildStdout>,
    session: Option<Value>,
    calls: u64,
    /// Exceptions, and the log's errors, such as what a Content-Security-Policy has blocked.
    pub complaints: Vec<Value>,
    folder: Folder,
}

impl Browser {
    /// Where there is no Chromium, the test is skipped.
    pub async fn start() -> Result<Option<Self>> {
        let path = std::env::var_os("PATH").unwrap_or_default();
        let programs = std::env::split_paths(&path);
        let mut programs = programs
            .flat_map(|folder| ["chromium", "chromium-browser"].map(|name| folder.join(name)));
        let found = programs.find(|path| path.is_file());
        let Some(program) = prerequisite::or_skip("Chromium", found) else { return Ok(None) };
        let folder = Folder::new("browser")?;
        // It reads descriptor 3 and writes to 4.
        let mut command = Command::from(folder.command("/bin/sh"));
        command.args(["-c", r#"exec "$0" "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1"#]).arg(program);
        command.args(FLAGS.split_whitespace()).env("PATH", path).env("TMPDIR", folder.path());
        command.arg(format!("--user-data-dir={}", folder.path().join("profile").display()));
        command.args(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
        let mut process =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true).spawn()?;
        let requests = process.stdin.take().context("no pipe")?;
        let replies = BufReader::new(process.stdout.take().context("no pipe")?);
        let mut browser = Self {
            _process: process,
            requests,
            replies,
            session: None,
            calls: 0,
            complaints: Vec::new(),
            folder,
        };

        let tab = browser.call("Target.createTarget", json!({"url": "about:blank"})).await?;
        let attach = json!({"targetId": tab["targetId"], "flatten": true});
        browser.session =
            Some(browser.call("Target.attachToTarget", attach).await?["sessionId"].take());
        for method in ["Runtime.enable", "Log.enable"] {
            browser.call(method, json!({})).await?;
        }
        Ok(Some(browser))
    }

    /// Loads `page` afresh from a file, at `fragment`.
    pub async fn open(&mut self, page: &str, fragment: &str) -> Result<()> {
        let path = self.folder.write(&format!("{}.html", self.calls), page)?;
        let url = format!("file://{}{fragment}", path.display());
        self.call("Page.navigate", json!({"url": url})).await?;
        self.sees("[location.href, document.readyState]", json!([url, "complete"])).await
    }

    pub async fn write(&mut self, text: &str) -> Result<()> {
        self.call("Input.insertText", json!({"text": text})).await.map(drop)
    }

    pub async fn press(&mut self, key: &str) -> Result<()> {
        let (code, text) = if key == "Enter" { (13, "\r") } else { (0, "") };
        for type_ in ["keyDown", "keyUp"] {
            let event =
                json!({"type": type_, "key": key, "text": text, "windowsVirtualKeyCode": code});
            self.call("Input.dispatchKeyEvent", event).await?;
        }
        Ok(())
    }

    /// Waits until `expression` has the value `expected`.
    pub async fn sees(&mut self, expression: &str, expected: Value) -> Result<()> {
        wait::until(expression, EVENTUALLY, async || {
            let asked = json!({"expression": expression, "returnByValue": true});
            let found = self.call("Runtime.evaluate", asked).await?;
            ensure!(found["result"]["value"] == expected, "it is {found}; {:?}", self.complaints);
            Ok(())
        })
        .await
    }

    async fn call(&mut self, method: &str, params: Value) -> Result<Value> {
        self.calls += 1;
        let mut request = json!({"id": self.calls, "method": method, "params": params});
        self.session.iter().for_each(|id| request["sessionId"] = id.clone());
        self.requests.write_all(format!("{request}\0").as_bytes()).await?;
        loop {
            let mut bytes = Vec::new();
            tokio::time::timeout(EVENTUALLY, self.replies.read_until(0, &mut bytes)).await??;
            ensure!(bytes.pop() == Some(0), "Chromium has ended");
            let mut reply: Value = serde_json::from_slice(&bytes)?;
            if reply["id"] == self.calls {
                ensure!(reply["error"].is_null(), "{method}: {reply}");
                return Ok(reply["result"].take());
            }
            if reply["method"] == "Runtime.exceptionThrown"
                || reply["params"]["entry"]["level"] == "error"
            {
                self.complaints.push(reply);
            }
        }
    }
}
