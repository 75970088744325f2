//! What is known of one wave's clusters, summed up.

use lanyard_runtime::Problem;

/// One cluster, as a rollout sees it.
#[derive(Clone, Debug, PartialEq)]
pub enum Member {
    /// It has not answered yet.
    Pending,
    /// It cannot be reached, or its own value cannot be made.
    Absent(Problem),
    Failing(Problem),
    /// It has the revision, and its workloads are available.
    Healthy,
    /// It has not been given the revision, which would change its data.
    Behind,
    /// It has not been given the revision, and had the same data in the previous one.
    Unaffected,
    /// It has the data already, from a rollout that did not finish.
    Ahead,
}

#[derive(Clone, Debug, Default)]
pub struct WaveState {
    pub clusters: usize,
    pub pending: usize,
    pub healthy: usize,
    /// Those whose health is that of a workload, and not only of the copy.
    pub with_workloads: usize,
    pub unaffected: usize,
    pub ahead: usize,
    pub absent: usize,
    /// Each about its cluster.
    pub first_absent: Option<Problem>,
    pub first_failing: Option<Problem>,
}

impl WaveState {
    pub fn add(&mut self, cluster: &str, member: Member) {
        self.clusters += 1;
        match member {
            Member::Pending => self.pending += 1,
            Member::Healthy => self.healthy += 1,
            Member::Unaffected => self.unaffected += 1,
            Member::Ahead => self.ahead += 1,
            Member::Behind => {}
            Member::Absent(why) => {
                self.absent += 1;
                self.first_absent.get_or_insert_with(|| why.about(cluster));
            }
            Member::Failing(why) => {
                _ = self.first_failing.get_or_insert_with(|| why.about(cluster))
            }
        }
    }

    /// Whether it has no cluster that could show a revision to be good.
    pub fn is_absent(&self) -> bool {
        self.absent == self.clusters
    }

    /// Whether every cluster that can be reached is healthy.
    pub fn is_settled(&self) -> bool {
        self.healthy + self.absent == self.clusters
    }

    /// Whether starting it would change no data.
    pub fn has_the_data(&self) -> bool {
        self.unaffected + self.ahead == self.clusters
    }
}
