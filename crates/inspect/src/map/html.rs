//! The map as one page that needs nothing else.

use base64::prelude::{BASE64_STANDARD, Engine};
use lanyard_runtime::digest::Digest;
use lanyard_runtime::text;
use serde::Serialize;

use super::diagram::{Diagram, Route};
use super::model::HubMap;
use super::svg;

const SCRIPT: &str = include_str!("page.js");
const BODY: &str = include_str!("page.html");

/// What the script works from.
#[derive(Serialize)]
struct Data<'a> {
    map: &'a HubMap,
    /// Which hub this is, and how it is doing, in words.
    heading: String,
    /// The nodes in each box.
    shapes: Vec<Vec<&'a str>>,
    /// The boxes that each line joins.
    lines: Vec<[usize; 2]>,
    /// For each reach, its lines.
    routes: &'a [Vec<Route<'a>>],
    /// For each reach, what allows it, in words.
    means: Vec<String>,
}

pub fn html(map: &HubMap) -> serde_json::Result<String> {
    let diagram = Diagram::of(map);
    let shapes =
        diagram.shapes.iter().map(|shape| shape.nodes.iter().map(|node| &*node.id).collect());
    let means =
        map.edges.iter().map(|edge| Vec::from_iter(edge.by.iter().map(ToString::to_string)));
    let data = Data {
        map,
        heading: format!("{}. {}", map.heading, map.health_in_words()),
        shapes: shapes.collect(),
        lines: diagram.lines.iter().map(|line| line.ends).collect(),
        routes: &diagram.routes,
        means: means.map(|all| all.join("; ")).collect(),
    };
    let data = text::safe_json(&serde_json::to_string(&data)?);
    let picture = svg::svg(map, &diagram, svg::Styled::ByThePage);
    let style = [svg::STYLE, include_str!("page.css")].concat();
    let policy = format!(
        "default-src 'none'; script-src {}; style-src {}; base-uri 'none'; form-action 'none'; \
         require-trusted-types-for 'script'",
        hash(SCRIPT),
        hash(&style),
    );
    Ok(format!(
        r#"<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Lanyard: who reaches what</title>
<style>{style}</style>
</head>
<body>
{BODY}<main tabindex="0">{picture}</main>
<script type="application/json" id="data">{data}</script>
<script>{SCRIPT}</script>
</body>
</html>"#
    ))
}

/// How a Content-Security-Policy names one script or style.
fn hash(text: &str) -> String {
    format!("'sha256-{}'", BASE64_STANDARD.encode(Digest::of(text.as_bytes()).bytes()))
}
