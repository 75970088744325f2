//! What Linux says about the machine and its processes.

use std::collections::HashSet;
use std::time::Duration;
use std::{fs, thread};

use anyhow::{Context, Result};
use rustix::process::{Pid, Resource, Rlimit, getrlimit, prlimit, setrlimit};

/// The unit of the times in `/proc`, whatever the kernel's own rate.
const TICK: Duration = Duration::from_millis(10);

/// A process's resident memory, in KiB.
#[derive(Clone, Copy)]
pub struct Memory {
    /// `VmRSS`: what is resident now.
    pub resident: u64,
    /// `VmHWM`: the most that has been resident.
    pub peak: u64,
}

/// The number of cores that this process may use, and their model.
pub fn machine() -> Result<String> {
    let processors = read("cpuinfo")?;
    let model = value(&processors, "model name").unwrap_or("an unnamed processor");
    Ok(format!("{} cores of {model}", thread::available_parallelism()?))
}

/// The memory of the process `pid`.
pub fn memory(pid: u32) -> Result<Memory> {
    let status = read(&format!("{pid}/status"))?;
    Ok(Memory { resident: kib(&status, "VmRSS")?, peak: kib(&status, "VmHWM")? })
}

/// The resident memory of `pid` that belongs to no file, in KiB: its heaps and stacks.
pub fn anonymous_memory(pid: u32) -> Result<u64> {
    kib(&read(&format!("{pid}/status"))?, "RssAnon")
}

/// The processor time that all threads of `pid` have had, in the kernel and outside it.
pub fn cpu_time(pid: u32) -> Result<Duration> {
    times(pid, 14)
}

/// The processor time of this process.
pub fn own_cpu_time() -> Result<Duration> {
    cpu_time(std::process::id())
}

/// The processor time of the children whose end this process has waited for.
pub fn children_cpu_time() -> Result<Duration> {
    times(std::process::id(), 16)
}

/// Whether the main thread of `pid` is blocked in a call on its standard output.
pub fn waits_for_stdout(pid: u32) -> Result<bool> {
    // The call's number comes first and differs between processors. Its first argument does not.
    Ok(read(&format!("{pid}/syscall"))?.split(' ').nth(1) == Some("0x1"))
}

/// How many TCP connections `pid` holds to `port` over IPv4.
pub fn connections(pid: u32, port: u16) -> Result<usize> {
    let files = fs::read_dir(format!("/proc/{pid}/fd")).context("cannot list a process's files")?;
    // A file may be closed while the others are read.
    let targets = files.filter_map(|file| fs::read_link(file.ok()?.path()).ok());
    let held: HashSet<_> = targets.map(|target| target.display().to_string()).collect();
    let port = format!(":{port:04X}");
    let is_counted = |line: &&str| match Vec::from_iter(line.split_whitespace())[..] {
        [_, _, remote, _, _, _, _, _, _, inode, ..] => {
            remote.ends_with(&port) && held.contains(&format!("socket:[{inode}]"))
        }
        _ => false,
    };
    Ok(read(&format!("{pid}/net/tcp"))?
        .lines()
        .filter(|line| line.contains(&port))
        .filter(is_counted)
        .count())
}

/// Caps the heap and the threads' stacks of `pid`, which needs no root.
pub fn cap_memory(pid: u32, mebibytes: u64) -> Result<()> {
    let pid = Pid::from_raw(pid.try_into()?).context("a process has no ID")?;
    let limit = Rlimit { current: Some(mebibytes << 20), ..getrlimit(Resource::Data) };
    prlimit(Some(pid), Resource::Data, limit).context("cannot cap a process's memory")?;
    Ok(())
}

/// Lets this process and its later children open as many files as the machine allows them.
pub fn allow_many_files() -> Result<()> {
    let limit = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit })
        .context("cannot raise the limit on open files")
}

/// The sum of the field of `stat` with this number, counted from 1, and the next.
fn times(pid: u32, field: usize) -> Result<Duration> {
    let stat = read(&format!("{pid}/stat"))?;
    // The second field is a name, which may hold spaces.
    let (_, from_third) = stat.rsplit_once(") ").context("a process has no name")?;
    let ticks = from_third.split(' ').skip(field - 3).take(2).map(str::parse::<u32>);
    Ok(TICK * ticks.sum::<Result<u32, _>>()?)
}

fn kib(status: &str, name: &str) -> Result<u64> {
    let number = value(status, name).and_then(|text| text.strip_suffix(" kB")?.parse().ok());
    number.with_context(|| format!("a process has no {name}"))
}

fn read(file: &str) -> Result<String> {
    fs::read_to_string(format!("/proc/{file}"))
        .with_context(|| format!("cannot read /proc/{file}; this task needs Linux"))
}

/// The value of the first line `name: value`.
fn value<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    let mut pairs = text.lines().filter_map(|line| line.split_once(':'));
    pairs.find(|(key, _)| key.trim() == name).map(|(_, value)| value.trim())
}
