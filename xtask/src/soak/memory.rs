//! Whether the operators' memory is flat under steady change.

use std::time::Duration;

use anyhow::{Result, ensure};
use tokio::time::sleep;

use super::progress::say;
use super::world::World;
use crate::proc;

const SAMPLES: usize = 90;
/// What an allocator may keep without anything having leaked, in KiB.
const ALLOWANCE: u64 = 1024;

/// Samples each operator for as long as the calm `lasts`.
pub async fn check(world: &World<'_>, lasts: Duration) -> Result<()> {
    let each = world.operators().map(async |operators| {
        let (pid, mut samples) = (operators.leader().await?.process.pid(), Vec::new());
        for _ in 0..SAMPLES {
            sleep(lasts / SAMPLES as u32).await;
            // Pages of the binary come and go with the kernel's cache, so they are left out.
            samples.push(proc::anonymous_memory(pid)?);
        }
        let (name, [before, after]) = (operators.name, levels(&samples));
        let seen = format!("the {name}'s memory went from {before} KiB to {after} KiB");
        ensure!(is_flat([before, after]), "{seen}, which is more than {ALLOWANCE} KiB up");
        say(format!("Flat: {seen}"));
        Ok(())
    });
    futures::future::try_join_all(each).await.map(drop)
}

/// The medians of the second and the last third. The first is warm-up.
fn levels(samples: &[u64]) -> [u64; 2] {
    let third = samples.len() / 3;
    [1, 2].map(|index| {
        let mut part = samples[index * third..][..third].to_vec();
        *part.select_nth_unstable(third / 2).1
    })
}

fn is_flat([before, after]: [u64; 2]) -> bool {
    after <= before + ALLOWANCE
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_lasting_growth_after_the_warm_up_counts() {
        let flat = |curve: fn(u64) -> u64| is_flat(levels(&Vec::from_iter((0..90).map(curve))));
        assert!(flat(|time| 1000 * time.min(30)), "a warm-up");
        assert!(flat(|time| if time > 80 { 90_000 } else { 9000 }), "a peak");
        assert!(flat(|time| 9000 + 34 * time), "just within the allowance");
        assert!(!flat(|time| 9000 + 35 * time), "a leak");
    }
}
