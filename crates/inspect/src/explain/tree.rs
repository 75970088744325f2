//! A chain as a tree for the terminal. No I/O.

use std::fmt::Write;

use lanyard_runtime::inspect::{ChainLink, LinkState};
use lanyard_runtime::text::plain;

pub fn draw(chain: &ChainLink) -> String {
    let mut text = chain.name.clone();
    if !chain.detail.is_empty() {
        _ = write!(text, ": {}", chain.detail);
    }
    draw_links(&chain.links, "", chain.first_broken(), &mut text);
    text
}

fn draw_links(
    links: &[ChainLink],
    indent: &str,
    first_broken: Option<&ChainLink>,
    text: &mut String,
) {
    for (index, link) in links.iter().enumerate() {
        let (branch, stem) =
            if index + 1 == links.len() { ("└─", "  ") } else { ("├─", "│ ") };
        let mark = match link.state {
            LinkState::Ok => "ok",
            LinkState::Broken => "BROKEN",
            LinkState::Held => "held",
            LinkState::Waiting => "waiting",
            LinkState::Unseen => "not seen",
        };
        _ = write!(text, "\n{indent}{branch} [{mark}] {}", link.name);
        if first_broken.is_some_and(|first| std::ptr::eq(first, link)) {
            text.push_str("  <== the first broken link");
        }
        let (indent, allowed) = (format!("{indent}{stem} "), link.allowed_by.join(", "));
        let notes = [
            ("", link.detail.as_str()),
            ("as ", link.identity.as_deref().unwrap_or_default()),
            ("allowed by ", &allowed),
        ];
        for (label, note) in notes.into_iter().filter(|(_, note)| !note.is_empty()) {
            let stem = if link.links.is_empty() { " " } else { "│" };
            _ = write!(text, "\n{indent}{stem}  {label}{}", plain(note));
        }
        draw_links(&link.links, &indent, first_broken, text);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tenants_text_cannot_start_a_line() {
        let link = ChainLink::broken("a\nb", "c\nd").by("e\nf");
        assert_eq!(draw(&ChainLink::ok("A", "").with([link])).lines().count(), 4);
    }

    #[test]
    fn the_tree_marks_the_first_broken_link() {
        let granted = ChainLink {
            allowed_by: vec!["ReferenceGrant a/b".into()],
            ..ChainLink::ok("B", "").by("u")
        };
        let chain = ChainLink::ok("A", "").with([
            granted.with([ChainLink::broken("C", "cause; fix")]),
            ChainLink::broken("D", ""),
        ]);
        let expected = "\
A
├─ [ok] B
│  │  as u
│  │  allowed by ReferenceGrant a/b
│  └─ [BROKEN] C  <== the first broken link
│        cause; fix
└─ [BROKEN] D";
        assert_eq!(draw(&chain), expected);
    }
}
