//! What clients have asked of a repository.

/// The requests that a repository has had over HTTP or HTTPS.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    /// Each `ls-refs` of protocol 2, and each advertisement for a fetch in an earlier protocol.
    pub listings: usize,
    /// Requests for objects. A fetch that negotiates in several rounds makes one for each.
    pub fetches: usize,
    /// Pushes that arrived whole, whether or not Git then took them.
    pub pushes: usize,
    /// Every request, including those that were challenged, refused or redirected.
    pub requests: usize,
}
