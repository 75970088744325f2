//! Deciding which of the broken links are causes, and which only repeat one. No I/O.

use lanyard_runtime::inspect::{ChainLink, HubFlags, LinkState};

/// Leaves broken only the links that are causes.
pub fn assign(chain: &mut ChainLink, hub: &HubFlags) {
    hide_consequences(chain, false);
    // A store that nobody has asked is not at fault, so a missing status is blamed on the operator.
    if let Some(silent) = chain.first_broken().filter(|link| link.is_unanswered) {
        let cause =
            format!("{}; an administrator's {} tells which", silent.detail, hub.lanyard("doctor"));
        let after_operator = chain.links.len().min(1);
        chain.links.insert(after_operator, ChainLink::broken("The operator's status", cause));
        hide_consequences(chain, false);
    }
}

/// Turns a link that only a status calls broken into one that waits, if something else explains that
/// status: an earlier broken link, or one that was seen to be broken anywhere in the chain.
///
/// An independent link is a chain of its own, which only `has_outer_cause` reaches into.
fn hide_consequences(chain: &mut ChainLink, has_outer_cause: bool) {
    let has_cause = has_outer_cause || is_seen_broken(chain);
    visit(chain, has_cause, &mut { has_cause });
}

fn visit(link: &mut ChainLink, has_cause: bool, is_explained: &mut bool) {
    if *is_explained && link.from_status {
        (link.state, link.detail) = (LinkState::Waiting, String::new());
    }
    *is_explained |= link.is_broken();
    for below in &mut link.links {
        if below.is_independent {
            hide_consequences(below, has_cause);
        } else {
            visit(below, has_cause, is_explained);
        }
    }
}

fn is_seen_broken(link: &ChainLink) -> bool {
    (link.is_broken() && !link.from_status)
        || link.links.iter().any(|below| !below.is_independent && is_seen_broken(below))
}

#[cfg(test)]
mod tests {
    use lanyard_runtime::inspect::ReportedStatus;

    use super::LinkState::{Broken, Waiting};
    use super::*;

    fn failing(name: &str) -> ChainLink {
        ChainLink::reported(
            name,
            &ReportedStatus::Failing { reason: "Error".into(), message: "it fails".into() },
        )
    }

    /// The state of each link whose name starts with `name`, once blame is assigned.
    fn states(links: impl IntoIterator<Item = ChainLink>, name: &str) -> Vec<LinkState> {
        let mut chain = ChainLink::ok("Object", "").with(links);
        assign(&mut chain, &HubFlags::default());
        chain
            .all()
            .into_iter()
            .filter(|link| link.name.starts_with(name))
            .map(|link| link.state)
            .collect()
    }

    #[test]
    fn a_status_is_blamed_only_where_nothing_else_is() {
        assert_eq!(
            states([failing("L1"), ChainLink::broken("L2", "no grant")], "L"),
            [Waiting, Broken]
        );
        let silent = ChainLink::reported("L2", &ReportedStatus::Silent);
        assert_eq!(states([failing("L1"), silent], "L"), [Broken, Waiting]);
    }

    #[test]
    fn one_failing_cluster_hides_no_other() {
        let cluster =
            |link| ChainLink::ok("Cluster", "").with([link, failing("Copy")]).independent();
        let mut links = vec![
            failing("Hub"),
            cluster(ChainLink::broken("Credential", "gone")),
            cluster(ChainLink::ok("Credential", "")),
        ];
        assert_eq!(states(links.clone(), "Copy"), [Waiting, Broken]);
        links.push(ChainLink::broken("Operator", "stopped"));
        assert_eq!(states(links, "Copy"), [Waiting; 2]);
    }

    #[test]
    fn a_missing_status_is_blamed_on_the_operator() {
        let links =
            [ChainLink::ok("Operator", ""), ChainLink::reported("Store", &ReportedStatus::Silent)];
        let mut chain = ChainLink::ok("Object", "").with(links);
        assign(&mut chain, &HubFlags(vec!["--context blue".into()]));
        let blamed = chain.first_broken().unwrap();
        assert_eq!((&*blamed.name, chain.links[2].state), ("The operator's status", Waiting));
        assert!(blamed.detail.ends_with("`lanyard doctor --context blue` tells which"));
    }
}
