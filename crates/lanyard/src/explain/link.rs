//! One link of a chain, and the tree that links make. No I/O.

use std::fmt::{Display, Write};

use lanyard_api::condition::{self, Condition, ConditionStatus, READY};
use lanyard_runtime::Reason;
use lanyard_runtime::status::Reported;
use serde::Serialize;

use super::fix::Fix;
use crate::cluster::diagnosis::is_among;
use crate::text::plain;

/// One thing that an object depends on. The fields are keys of the JSON output.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Link {
    pub name: String,
    pub state: State,
    /// What it is, or the cause and the fix.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub detail: String,
    /// Who makes the crossing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub identity: Option<String>,
    /// The grants and bindings that allow it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub allowed_by: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub links: Vec<Link>,
    #[serde(skip)]
    pub fixes: Vec<Fix>,
    /// Whether only a status says that it is broken, which an earlier link may be the cause of.
    #[serde(skip)]
    pub is_hearsay: bool,
    /// Whether it is broken only in that the operator has said nothing of it.
    #[serde(skip)]
    pub is_unanswered: bool,
    /// Whether it fails or holds by itself, whatever the links beside it do, as each cluster does.
    #[serde(skip)]
    pub is_independent: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub enum State {
    #[default]
    Ok,
    Broken,
    /// It cannot be told before an earlier link is mended.
    Waiting,
    /// The caller's rights do not show it.
    Unseen,
}

/// What the operator last said of an object.
#[derive(Clone, Debug, PartialEq)]
pub enum Said {
    Ready(String),
    Failing {
        reason: String,
        message: String,
    },
    /// Nothing about its present spec.
    Nothing,
}

impl Said {
    pub fn of(object: &impl Reported) -> Self {
        Self::in_condition(condition::find(object.conditions(), READY), object.meta().generation)
    }

    pub fn in_condition(condition: Option<&Condition>, generation: Option<i64>) -> Self {
        let Some(condition) = condition
            .filter(|it| it.observed_generation.is_none() || it.observed_generation == generation)
        else {
            return Self::Nothing;
        };
        let message = condition.message.clone().unwrap_or_default();
        match condition.status {
            ConditionStatus::True => Self::Ready(message),
            _ => Self::Failing { reason: condition.reason.clone().unwrap_or_default(), message },
        }
    }

    /// Whether the object fails for one of `reasons`.
    pub fn is_for(&self, reasons: &[Reason]) -> bool {
        matches!(self, Self::Failing { reason, .. } if is_among(reason, reasons))
    }

    /// The message, if the object fails.
    pub fn failure(&self) -> Option<&str> {
        if let Self::Failing { message, .. } = self { Some(message) } else { None }
    }
}

impl Link {
    pub fn ok(name: impl Display, detail: impl Display) -> Self {
        Self {
            name: plain(&name.to_string()),
            detail: plain(&detail.to_string()),
            ..Self::default()
        }
    }

    pub fn broken(name: impl Display, cause: impl Display) -> Self {
        Self { state: State::Broken, ..Self::ok(name, cause) }
    }

    pub fn unseen(name: impl Display) -> Self {
        Self { state: State::Unseen, ..Self::ok(name, "") }
    }

    pub fn waiting(name: impl Display) -> Self {
        Self { state: State::Waiting, ..Self::ok(name, "") }
    }

    /// A link of which only the operator's word is known.
    pub fn reported(name: impl Display, said: &Said) -> Self {
        let silent = "the operator has not answered this spec: it is stopped, or does not watch this namespace, or is not bound in it";
        match said {
            Said::Ready(message) => Self::ok(name, message),
            Said::Failing { message, .. } => {
                Self { is_hearsay: true, ..Self::broken(name, message) }
            }
            Said::Nothing => {
                Self { is_hearsay: true, is_unanswered: true, ..Self::broken(name, silent) }
            }
        }
    }

    pub fn by(self, identity: impl Display) -> Self {
        Self { identity: Some(identity.to_string()), ..self }
    }

    pub fn independent(self) -> Self {
        Self { is_independent: true, ..self }
    }

    pub fn fixed_by(mut self, fixes: impl IntoIterator<Item = Fix>) -> Self {
        self.fixes.extend(fixes);
        self
    }

    pub fn with(mut self, links: impl IntoIterator<Item = Link>) -> Self {
        self.links.extend(links);
        self
    }

    /// Takes back what a status says after the first broken link, since that is its echo.
    pub fn settle(&mut self) {
        self.settle_within(false);
    }

    /// What was seen to be broken explains a status wherever in the chain it comes.
    fn settle_within(&mut self, is_explained: bool) {
        fn is_seen_broken(link: &Link) -> bool {
            (link.state == State::Broken && !link.is_hearsay)
                || link.links.iter().any(|it| !it.is_independent && is_seen_broken(it))
        }
        fn visit(link: &mut Link, seen_broken: bool, broken: &mut bool) {
            if *broken && link.is_hearsay {
                (link.state, link.detail) = (State::Waiting, String::new());
            }
            *broken |= link.state == State::Broken;
            for link in &mut link.links {
                if link.is_independent {
                    link.settle_within(seen_broken)
                } else {
                    visit(link, seen_broken, broken)
                }
            }
        }
        let seen_broken = is_explained || is_seen_broken(self);
        visit(self, seen_broken, &mut { seen_broken });
    }

    pub fn first_broken(&self) -> Option<&Self> {
        self.all().into_iter().find(|it| it.state == State::Broken)
    }

    /// The first broken link that no manifest mends.
    pub fn first_unmended(&self) -> Option<&Self> {
        self.all().into_iter().find(|it| it.state == State::Broken && it.fixes.is_empty())
    }

    pub fn fixes(&self) -> Vec<Fix> {
        self.all().into_iter().flat_map(|it| it.fixes.clone()).collect()
    }

    /// The same without the links below it.
    pub fn alone(&self) -> Self {
        Self { links: Vec::new(), ..self.clone() }
    }

    pub fn summary(&self) -> String {
        format!("{}: {}", self.name, self.detail)
    }

    pub fn tree(&self) -> String {
        let mut text = self.name.clone();
        if !self.detail.is_empty() {
            _ = write!(text, ": {}", self.detail);
        }
        self.draw_links("", self.first_broken(), &mut text);
        text
    }

    fn draw_links(&self, indent: &str, first_broken: Option<&Self>, text: &mut String) {
        for (index, link) in self.links.iter().enumerate() {
            let (branch, stem) =
                if index + 1 == self.links.len() { ("└─", "  ") } else { ("├─", "│ ") };
            let mark = match link.state {
                State::Ok => "ok",
                State::Broken => "BROKEN",
                State::Waiting => "waiting",
                State::Unseen => "not seen",
            };
            let first = if first_broken.is_some_and(|it| std::ptr::eq(it, link)) {
                "  <== the first broken link"
            } else {
                ""
            };
            _ = write!(text, "\n{indent}{branch} [{mark}] {}{first}", link.name);
            let (indent, allowed) = (format!("{indent}{stem} "), link.allowed_by.join(", "));
            let notes = [
                ("", link.detail.as_str()),
                ("as ", link.identity.as_deref().unwrap_or_default()),
                ("allowed by ", &allowed),
            ];
            for (label, note) in notes.into_iter().filter(|it| !it.1.is_empty()) {
                let stem = if link.links.is_empty() { " " } else { "│" };
                _ = write!(text, "\n{indent}{stem}  {label}{}", plain(note));
            }
            link.draw_links(&indent, first_broken, text);
        }
    }

    /// Itself and all below it, in the order in which they are printed.
    fn all(&self) -> Vec<&Self> {
        [self].into_iter().chain(self.links.iter().flat_map(Self::all)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn failing() -> Said {
        Said::Failing { reason: "Error".into(), message: "it fails".into() }
    }

    #[test]
    fn a_status_is_blamed_only_where_nothing_else_is() {
        let (mut echo, mut alone) = (
            Link::ok("A", "")
                .with([Link::reported("B", &failing()), Link::broken("C", "no grant")]),
            Link::ok("A", "")
                .with([Link::reported("B", &failing()), Link::reported("C", &Said::Nothing)]),
        );
        echo.settle();
        alone.settle();
        let states = |link: &Link| Vec::from_iter(link.links.iter().map(|it| it.state));
        assert_eq!(states(&echo), [State::Waiting, State::Broken]);
        assert_eq!(states(&alone), [State::Broken, State::Waiting]);
    }

    #[test]
    fn one_failing_cluster_hides_no_other() {
        let cluster = |link| {
            Link::ok("Cluster", "").with([link, Link::reported("Copy", &failing())]).independent()
        };
        let clusters =
            [cluster(Link::broken("Credential", "gone")), cluster(Link::ok("Credential", ""))];
        let copies = |mut chain: Link| {
            chain.settle();
            Vec::from_iter(
                chain.all().into_iter().filter(|it| it.name == "Copy").map(|it| it.state),
            )
        };
        let chain = Link::ok("A", "").with([Link::reported("Hub", &failing())]).with(clusters);
        assert_eq!(copies(chain.clone()), [State::Waiting, State::Broken]);
        assert_eq!(copies(chain.with([Link::broken("Operator", "stopped")])), [State::Waiting; 2]);
    }

    #[test]
    fn a_tenants_text_cannot_start_a_line() {
        let link = Link::broken("a\nb", "c\nd").by("e\nf");
        assert_eq!(Link::ok("A", "").with([link]).tree().lines().count(), 4);
    }

    #[test]
    fn the_tree_marks_the_first_broken_link() {
        let granted =
            Link { allowed_by: vec!["ReferenceGrant a/b".into()], ..Link::ok("B", "").by("u") };
        let chain = Link::ok("A", "")
            .with([granted.with([Link::broken("C", "cause; fix")]), Link::broken("D", "")]);
        let expected = "\
A
├─ [ok] B
│  │  as u
│  │  allowed by ReferenceGrant a/b
│  └─ [BROKEN] C  <== the first broken link
│        cause; fix
└─ [BROKEN] D";
        assert_eq!(chain.tree(), expected);
    }
}
