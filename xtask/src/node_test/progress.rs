//! How the node test prints its progress.

use std::time::Instant;

use anyhow::{Context, Result};

/// Does `work` under `title`, and prints its time or adds the title to its error.
pub async fn step<T>(title: &str, work: impl Future<Output = Result<T>>) -> Result<T> {
    println!("{title}");
    let started = Instant::now();
    let value = work.await.with_context(|| format!("failed: {title}"))?;
    println!("  ok, in {:.0} s", started.elapsed().as_secs_f64());
    Ok(value)
}

/// Does `work` while `others` take their steps, and prints its title and time after theirs.
pub async fn beside(
    title: &str,
    work: impl Future<Output = Result<()>>,
    others: impl Future<Output = Result<()>>,
) -> Result<()> {
    let started = Instant::now();
    let timed = async {
        work.await.with_context(|| format!("failed: {title}")).map(|()| started.elapsed())
    };
    let (took, ()) = tokio::try_join!(timed, others)?;
    println!("{title}\n  ok, in {:.0} s, beside the steps above", took.as_secs_f64());
    Ok(())
}
