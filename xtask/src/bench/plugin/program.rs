//! Measuring a program that lives for milliseconds.

use std::io::{ErrorKind, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::{Command, Output, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use lanyard_sandbox::wait;

use crate::bench::table::median;
use crate::proc;

/// The longest wait for a call, or for the role that it needs.
pub const PATIENCE: Duration = Duration::from_secs(30);

/// Finds the token in what a program printed.
type Parse = fn(&str) -> Option<String>;

/// A program that must print a token, at every call.
pub struct Program<'a> {
    command: Command,
    token: &'a str,
    parse: Parse,
}

impl<'a> Program<'a> {
    /// The program that `command` starts, in whose output `parse` must find `token`.
    pub fn new(mut command: Command, token: &'a str, parse: Parse) -> Self {
        command.stdin(Stdio::null()).stderr(Stdio::piped());
        Self { command, token, parse }
    }

    /// The time of one call, from before its start until after its exit.
    pub fn time(&mut self) -> Result<Duration> {
        let started = Instant::now();
        let output = self.command.stdout(Stdio::piped()).output();
        let time = started.elapsed();
        self.check(&output.with_context(|| format!("cannot run {}", self.name()))?)?;
        Ok(time)
    }

    /// The mean processor time of this many `calls`.
    ///
    /// Linux reports it in steps that are longer than a call, so these run in one unbroken series.
    pub fn cpu_time(&mut self, calls: u32) -> Result<Duration> {
        let before = proc::children_cpu_time()?;
        (0..calls).try_for_each(|_| self.time().map(drop))?;
        Ok((proc::children_cpu_time()? - before) / calls)
    }

    /// The median of the peak resident memory of this many `calls`, in KiB.
    pub async fn peak(&mut self, calls: u32) -> Result<u64> {
        let mut peaks = Vec::new();
        for _ in 0..calls {
            peaks.push(self.held_call().await?);
        }
        Ok(median(peaks.into_iter()))
    }

    /// Reads the peak while the program waits to print. The figure that Linux gives after an exit
    /// would be at least the size of this process, which started it.
    async fn held_call(&mut self) -> Result<u64> {
        let (mut reader, writer) = UnixStream::pair()?;
        let mut filling = vec![0; fill(&writer)?];
        let child = self.command.stdout(OwnedFd::from(writer)).spawn()?;
        // The command must let go of its end, or the output would never end.
        self.command.stdout(Stdio::piped());
        let memory = wait::until("the program to print", PATIENCE, async || {
            ensure!(proc::waits_for_stdout(child.id())?, "it is not waiting to");
            proc::memory(child.id())
        })
        .await;

        let mut stdout = Vec::new();
        reader.read_exact(&mut filling)?;
        reader.read_to_end(&mut stdout)?;
        self.check(&Output { stdout, ..child.wait_with_output()? })?;
        Ok(memory?.peak)
    }

    fn check(&self, Output { status, stdout, stderr }: &Output) -> Result<()> {
        let [stdout, stderr] = [stdout, stderr].map(|bytes| String::from_utf8_lossy(bytes));
        ensure!(status.success(), "{} ended with {status}: {stderr}", self.name());
        let right = (self.parse)(&stdout).is_some_and(|token| token == self.token);
        ensure!(right, "{} did not print the Secret's token", self.name());
        Ok(())
    }

    fn name(&self) -> impl std::fmt::Display {
        self.command.get_program().display()
    }
}

/// Writes until the next write would block, and returns how many bytes that took.
fn fill(mut socket: &UnixStream) -> Result<usize> {
    socket.set_nonblocking(true)?;
    let mut filled = 0;
    loop {
        match socket.write(&[0; 4096]) {
            Ok(written) => filled += written,
            Err(error) if error.kind() == ErrorKind::WouldBlock => break,
            Err(error) => return Err(error.into()),
        }
    }
    socket.set_nonblocking(false)?;
    Ok(filled)
}
