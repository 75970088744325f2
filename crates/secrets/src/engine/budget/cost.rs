//! What something takes from a budget.

use std::ops::{Add, Sub};
use std::time::Duration;

use crate::settings::BudgetLimits;

const MEBIBYTE: u64 = 1 << 20;

/// Reads are counted in millionths, so that those with long intervals add up.
const ONE_READ_A_SECOND: u64 = 1_000_000;

/// An amount of each resource. Costs can be added.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cost {
    bytes: u64,
    sources: u64,
    reads: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Resource {
    Memory,
    Sources,
    Reads,
}

impl Cost {
    pub const NOTHING: Self = Self { bytes: 0, sources: 0, reads: 0 };

    /// One source that is polled, with the memory of its spec, task, client and connection.
    pub const SOURCE: Self = Self { bytes: 64 << 10, sources: 1, reads: 0 };

    /// What the operator holds for an object and its Secret on the hub, whatever their size.
    pub const OBJECT: Self = Self { bytes: 7 << 10, sources: 0, reads: 0 };

    /// What it holds for `count` copies on other clusters, none of which has data of its own.
    pub fn copies(count: usize) -> Self {
        Self::memory(count.saturating_mul(1536))
    }

    pub fn memory(bytes: usize) -> Self {
        Self { bytes: bytes as u64, ..Self::NOTHING }
    }

    /// One read in each `interval`.
    pub fn read_every(interval: Duration) -> Self {
        let reads = u128::from(ONE_READ_A_SECOND) * 1000 / interval.as_millis().max(1);
        Self { reads: reads.try_into().unwrap_or(u64::MAX), ..Self::NOTHING }
    }

    pub(super) fn namespace_budget(limits: &BudgetLimits) -> Self {
        Self {
            bytes: u64::from(limits.namespace_mebibytes) * MEBIBYTE,
            sources: limits.sources.into(),
            reads: u64::from(limits.reads_per_second) * ONE_READ_A_SECOND,
        }
    }

    pub(super) fn instance_budget(limits: &BudgetLimits) -> Self {
        Self { bytes: u64::from(limits.total_mebibytes) * MEBIBYTE, ..Self::NOTHING }
    }

    pub(super) fn of(self, resource: Resource) -> u64 {
        match resource {
            Resource::Memory => self.bytes,
            Resource::Sources => self.sources,
            Resource::Reads => self.reads,
        }
    }

    fn combine(self, other: Self, with: fn(u64, u64) -> u64) -> Self {
        Self {
            bytes: with(self.bytes, other.bytes),
            sources: with(self.sources, other.sources),
            reads: with(self.reads, other.reads),
        }
    }
}

impl Add for Cost {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        self.combine(other, u64::saturating_add)
    }
}

/// No part goes below zero.
impl Sub for Cost {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self.combine(other, u64::saturating_sub)
    }
}

impl Resource {
    pub const ALL: [Self; 3] = [Self::Sources, Self::Reads, Self::Memory];

    /// Its label in metrics.
    pub fn name(self) -> &'static str {
        match self {
            Self::Memory => "memory",
            Self::Sources => "sources",
            Self::Reads => "reads",
        }
    }

    /// `amount` for a message. It is coarse, since a changed message is a write of the status.
    pub fn in_words(self, amount: u64) -> String {
        let counted = |count: u64, noun: &str| match count {
            1 => format!("1 {noun}"),
            _ => format!("{count} {noun}s"),
        };
        match self {
            Self::Memory if amount < MEBIBYTE => format!("{} KiB", amount.div_ceil(1 << 10)),
            Self::Memory if amount < 10 * MEBIBYTE => {
                format!("{} MiB", (amount as f64 / MEBIBYTE as f64 * 10.0).round() / 10.0)
            }
            Self::Memory => format!("{} MiB", (amount + MEBIBYTE / 2) / MEBIBYTE),
            Self::Sources => counted(amount, "source"),
            Self::Reads if (1..ONE_READ_A_SECOND).contains(&amount) => {
                format!("a read every {} s", (ONE_READ_A_SECOND + amount / 2) / amount)
            }
            Self::Reads => {
                let reads = (amount + ONE_READ_A_SECOND / 2) / ONE_READ_A_SECOND;
                format!("{} a second", counted(reads, "read"))
            }
        }
    }
}
