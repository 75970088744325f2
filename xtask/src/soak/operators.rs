//! The replicas of one instance, and what a kubelet would do for them.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Result, bail};
use lanyard_sandbox::{Folder, Instance, Operator, wait};
use tokio::time::sleep;

use super::retry::PATIENCE;

/// An installed instance and its processes.
pub struct Operators<'a> {
    /// What messages call one of them.
    pub name: &'static str,
    pub instance: Instance<'a>,
    flags: Vec<String>,
    running: RefCell<Vec<Rc<Operator>>>,
    /// Kept for their logs.
    killed: RefCell<Vec<Rc<Operator>>>,
    /// Their `TMPDIR`, since a killed one leaves its clones behind.
    scratch: Folder,
}

impl<'a> Operators<'a> {
    /// None yet. Each will run with `flags`, and log all that it can.
    pub fn new(name: &'static str, instance: Instance<'a>, flags: &[&str]) -> Result<Self> {
        let flags = flags.iter().chain(&["--log-level=debug"]).map(|&flag| flag.to_owned());
        let (running, killed) = Default::default();
        let scratch = Folder::new("soak-operators")?;
        Ok(Self { name, instance, flags: flags.collect(), running, killed, scratch })
    }

    /// Starts replicas until there are `count`.
    pub async fn scale(&self, count: usize) -> Result<()> {
        let flags = Vec::from_iter(self.flags.iter().map(String::as_str));
        let (path, scratch) = (std::env::var("PATH")?, self.scratch.path().to_string_lossy());
        let env = [("PATH", &*path), ("TMPDIR", &*scratch)];
        while self.running().len() < count {
            // Its token comes from an API server, which may be away.
            let spawn = async || self.instance.spawn(&flags, &env).await;
            let operator = wait::until(&format!("a new {}", self.name), PATIENCE, spawn).await?;
            self.running.borrow_mut().push(Rc::new(operator));
        }
        Ok(())
    }

    /// The replica that acts, once one does.
    pub async fn leader(&self) -> Result<Rc<Operator>> {
        wait::until(&format!("a {} to lead", self.name), PATIENCE, async || {
            for operator in self.running() {
                let metrics = operator.get("/metrics").await?;
                if metrics.lines().any(|line| line == "lanyard_leader 1") {
                    return Ok(operator);
                }
            }
            sleep(Duration::from_millis(200)).await;
            bail!("none does")
        })
        .await
    }

    /// Kills `victim`, and starts another `after` a while.
    pub async fn replace(&self, victim: Rc<Operator>, after: Duration) -> Result<()> {
        let count = self.running().len();
        victim.process.kill()?;
        self.running.borrow_mut().retain(|operator| !Rc::ptr_eq(operator, &victim));
        self.killed.borrow_mut().push(victim);
        sleep(after).await;
        self.scale(count).await
    }

    /// The replicas that have not been killed.
    pub fn running(&self) -> Vec<Rc<Operator>> {
        self.running.borrow().clone()
    }

    /// The log of every replica that there has been.
    pub fn logs(&self) -> Vec<String> {
        let all = [self.killed.borrow().clone(), self.running()].concat();
        all.iter().map(|operator| operator.process.log()).collect()
    }
}
