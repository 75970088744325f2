//! The diagram as SVG.

use std::collections::HashMap;

use lanyard_runtime::inspect::{EVERY, EdgeState, Health, HealthNote, NodeRole, spoken};
use lanyard_runtime::text::{clip, markup, wrap};

use super::diagram::{COLUMNS, Diagram, Line, Shape, Stroke, TEAMS};
use super::layout;
use super::model::HubMap;

pub const STYLE: &str = include_str!("map.css");

const MARGIN: f64 = 20.0;
const ROW: f64 = 15.0;
/// The widths of a character in a title and below it. The font is monospaced, so these are known.
const TITLE_CHAR: f64 = 7.25;
const SMALL_CHAR: f64 = 6.35;
const TITLE_CHARS: usize = 30;
const SMALL_CHARS: usize = 34;
/// How many rows of names a box has at most.
const NAME_ROWS: usize = 4;
/// Above so many namespaces a box with one node has one row.
const MANY: usize = 15;
const LEAST_WIDTH: f64 = 880.0;
/// The height of the two lines that say which hub this is, and how it is doing.
const HEADER: f64 = 44.0;
/// How many of a box's objects that are not ready its tooltip names.
const NOTES_TOLD: usize = 10;
const HEADINGS: [&str; COLUMNS] = ["Sources", "Granted by", "Namespaces", "Granted by", "Targets"];

/// A box's place.
#[derive(Clone, Copy)]
struct Frame {
    left: f64,
    width: f64,
    middle: f64,
    height: f64,
}

/// Where the picture gets its [`STYLE`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Styled {
    ByItself,
    ByThePage,
}

/// The picture.
pub fn svg(map: &HubMap, diagram: &Diagram, styled: Styled) -> String {
    let is_dense = diagram.shapes.iter().filter(|shape| shape.column == TEAMS).count() > MANY;
    let notes = notes(map, diagram);
    let texts = diagram.shapes.iter().zip(&notes).map(|(shape, notes)| {
        Vec::from_iter(rows(shape, is_dense).into_iter().chain(health_row(notes)))
    });
    let texts = Vec::from_iter(texts);
    let height_of =
        |rows: &Vec<String>| if rows.is_empty() { 0.0 } else { rows.len() as f64 * ROW + 9.0 };
    let heights = Vec::from_iter(texts.iter().map(height_of));
    let middles = layout::place(diagram, &heights);

    let mut widths = [None::<f64>; COLUMNS];
    for (shape, rows) in diagram.shapes.iter().zip(&texts) {
        let each = rows.iter().enumerate().map(|(index, row)| {
            (row.chars().count() as f64 * if index == 0 { TITLE_CHAR } else { SMALL_CHAR })
                .max(70.0)
                + 20.0
        });
        widths[shape.column] =
            Some(each.fold(widths[shape.column].unwrap_or(0.0), f64::max).ceil());
    }
    let top = MARGIN + HEADER + if map.without.is_some() { 110.0 } else { 86.0 };
    let (mut lefts, mut right, mut body) = ([0.0; COLUMNS], MARGIN, String::new());
    let span = if is_dense { 120.0 } else { 84.0 };
    for (column, width) in widths.iter().enumerate() {
        let Some(width) = *width else { continue };
        // A column that lines only pass through takes little room.
        let is_bare = width == 0.0;
        lefts[column] = if is_bare { right - span / 2.0 } else { right };
        if !is_bare {
            body += &text("heading", right, top - 14.0, HEADINGS[column]);
            right += width + span;
        }
    }
    let frames = Vec::from_iter(diagram.shapes.iter().enumerate().map(|(index, shape)| Frame {
        left: lefts[shape.column],
        width: widths[shape.column].unwrap_or_default(),
        middle: top + middles[index],
        height: heights[index],
    }));

    let ports = ports(diagram, &frames);
    let mut lines = Vec::from_iter(diagram.lines.iter().enumerate());
    lines.sort_by_key(|(_, line)| (line.stroke != Stroke::Permitted, line.stroke));
    body.extend(lines.into_iter().map(|(index, drawn)| line(index, drawn, &frames, ports[index])));
    for (index, shape) in
        diagram.shapes.iter().enumerate().filter(|(_, shape)| !shape.nodes.is_empty())
    {
        body += &boxed(map, index, shape, frames[index], &texts[index], &notes[index]);
    }

    let width = (right - span + MARGIN).max(LEAST_WIDTH);
    let mut bottom =
        frames.iter().map(|frame| frame.middle + frame.height / 2.0).fold(top, f64::max) + 8.0;
    let empty = map.edges.is_empty().then(|| "No namespace is seen to reach anything.".to_owned());
    for note in empty.into_iter().chain(map.unseen.iter().map(|what| format!("Not seen: {what}"))) {
        bottom += ROW + 2.0;
        body += &text(
            "small",
            MARGIN,
            bottom,
            &clip(&note, ((width - 2.0 * MARGIN) / SMALL_CHAR) as usize),
        );
    }
    let height = (bottom + MARGIN).ceil();
    let style = if styled == Styled::ByItself {
        format!("<style>\n{STYLE}</style>\n")
    } else {
        String::new()
    };
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" class=\"map\" width=\"{width}\" height=\"{height}\" \
         viewBox=\"0 0 {width} {height}\" role=\"img\" aria-label=\"Who reaches what\">\n{style}\
         <rect class=\"paper\" width=\"{width}\" height=\"{height}\" rx=\"8\"/>\n{}{}{body}</svg>",
        header(map, width),
        legend(map),
    )
}

/// For each shape, its objects that are not ready. The worst come first.
fn notes<'a>(map: &'a HubMap, diagram: &Diagram) -> Vec<Vec<&'a HealthNote>> {
    let mut by_node = HashMap::<&str, Vec<&HealthNote>>::new();
    for note in &map.health {
        by_node.entry(note.node.as_str()).or_default().push(note);
    }
    let of_shape = |shape: &Shape| {
        let found = shape.nodes.iter().filter_map(|node| by_node.get(node.id.as_str()));
        let mut notes = Vec::from_iter(found.flatten().copied());
        notes.sort();
        notes
    };
    diagram.shapes.iter().map(of_shape).collect()
}

/// Says in words what a box's border says in colour.
fn health_row(notes: &[&HealthNote]) -> Option<String> {
    let worst = notes.first()?.state;
    let count = notes.iter().filter(|note| note.state == worst).count();
    Some(format!("{count} {}", health_class(worst)))
}

fn health_class(health: Health) -> &'static str {
    match health {
        Health::Failing => "failing",
        Health::Held => "held",
    }
}

fn header(map: &HubMap, width: f64) -> String {
    let heading = clip(&map.heading.to_string(), ((width - 2.0 * MARGIN) / TITLE_CHAR) as usize);
    text("name", MARGIN, MARGIN + 10.0, &heading)
        + &text("small", MARGIN, MARGIN + 28.0, &map.health_in_words())
}

/// A box's title, and the rows below it.
fn rows(shape: &Shape, is_dense: bool) -> Vec<String> {
    let Some(first) = shape.nodes.first() else { return Vec::new() };
    let (noun, count, namespace) = (first.noun(), shape.nodes.len(), first.namespace.as_str());
    let (title, mut below) = if count > 1 {
        let plural = noun.strip_suffix('y').map_or(format!("{noun}s"), |stem| format!("{stem}ies"));
        let place = match first.listed_in() {
            "" => String::new(),
            namespace => format!(" in {namespace}"),
        };
        let names = Vec::from_iter(shape.nodes.iter().map(|node| node.listed_as()));
        (format!("{count} {plural}{place}"), wrap(names.iter().map(String::as_str), SMALL_CHARS))
    } else if namespace == EVERY {
        (format!("any {noun} in any namespace"), Vec::new())
    } else if first.name == EVERY {
        (format!("any {noun} in {namespace}"), Vec::new())
    } else {
        let name = if namespace.is_empty() {
            first.name.clone()
        } else {
            format!("{namespace}/{}", first.name)
        };
        let is_plain =
            first.role == NodeRole::Namespace || (is_dense && shape.column != COLUMNS - 1);
        let is_described = first.role == NodeRole::Source && !first.description.is_empty();
        let below = if is_described { &first.description } else { noun };
        (name, Vec::from_iter((!is_plain).then(|| below.to_owned())))
    };
    if below.len() > NAME_ROWS {
        below.truncate(NAME_ROWS - 1);
        let shown: usize = below.iter().map(|row| row.split(", ").count()).sum();
        below.push(format!("and {} more", count.saturating_sub(shown)));
    }
    [clip(&title, TITLE_CHARS)]
        .into_iter()
        .chain(below.iter().map(|text| clip(text, SMALL_CHARS)))
        .collect()
}

fn boxed(
    map: &HubMap,
    index: usize,
    shape: &Shape,
    frame: Frame,
    rows: &[String],
    notes: &[&HealthNote],
) -> String {
    let Frame { left, width, middle, height } = frame;
    let (top, first) = (middle - height / 2.0, shape.nodes[0]);
    let is_removed = map.without.as_ref().is_some_and(|without| without.removed == first.id);
    let marks = is_removed.then_some("removed").into_iter();
    let marks = marks.chain(notes.first().map(|note| health_class(note.state)));
    let marks = String::from_iter(marks.map(|mark| format!(" {mark}")));
    let class = format!("{:?}{marks}", first.role).to_lowercase();
    let told = shape.nodes.iter().map(|node| {
        let remarks = String::from_iter(node.remarks.iter().map(|remark| format!("; {remark}")));
        let facts = format!("{} {} {}", spoken(&node.id), node.address, node.description);
        markup(&format!("{}{remarks}", facts.trim_end()))
    });
    let not_ready = notes.iter().take(NOTES_TOLD);
    let not_ready =
        not_ready.map(|note| markup(&format!("{}: {}", spoken(&note.object), note.reason)));
    let rows = rows.iter().enumerate().map(|(row, words)| {
        text(
            if row == 0 { "name" } else { "small" },
            left + 10.0,
            top + 16.0 + row as f64 * ROW,
            words,
        )
    });
    format!(
        "<g id=\"s{index}\" class=\"shape {class}\"><title>{}</title>\n\
         <rect x=\"{left}\" y=\"{top}\" width=\"{width}\" height=\"{height}\" rx=\"5\"/>\n{}</g>\n",
        Vec::from_iter(not_ready.chain(told)).join("\n"),
        String::from_iter(rows),
    )
}

/// How far from the middle of its target each line ends, so that an arrow is one line's alone.
fn ports(diagram: &Diagram, frames: &[Frame]) -> Vec<f64> {
    let ends = |line: usize| diagram.lines[line].ends;
    let mut order = Vec::from_iter(0..diagram.lines.len());
    order.sort_by_key(|&line| (ends(line)[1], frames[ends(line)[0]].middle as i64));
    let mut ports = vec![0.0; order.len()];
    for arriving in order.chunk_by(|&a, &b| ends(a)[1] == ends(b)[1]) {
        let (far, gaps) = (ends(arriving[0])[1], (arriving.len() - 1) as f64);
        if diagram.shapes[far].column == COLUMNS - 1 && gaps > 0.0 {
            let step = ((frames[far].height - 12.0) / gaps).min(13.0);
            for (rank, &line) in arriving.iter().enumerate() {
                ports[line] = ((rank as f64 - gaps / 2.0) * step).round();
            }
        }
    }
    ports
}

fn line(index: usize, line: &Line, frames: &[Frame], port: f64) -> String {
    let [near, far] = line.ends.map(|shape| frames[shape]);
    let is_rightward = near.left < far.left;
    let (start, end) = match is_rightward {
        true => (near.left + near.width, far.left),
        false => (near.left, far.left + far.width),
    };
    let (from, to, half) = (near.middle, far.middle + port, (start + end) / 2.0);
    // It is level by the time that it meets its arrow.
    let level = if line.writes { end - 8.0 } else { end };
    // The line that arrives at a mere passage also crosses it.
    let across = match (far.height == 0.0, is_rightward) {
        (false, _) => String::new(),
        (true, true) => format!("h{}", far.width),
        (true, false) => format!("h-{}", far.width),
    };
    let path = format!("M{start} {from}C{half} {from} {half} {to} {level} {to}{across}");
    stroked(&format!(" id=\"l{index}\""), line.stroke, &path, line.writes.then_some((end, to)))
}

fn stroked(id: &str, stroke: Stroke, path: &str, arrow: Option<(f64, f64)>) -> String {
    let arrow = arrow.map(|(x, y)| format!("<path class=\"arrow\" d=\"M{x} {y}l-8 -4.5v9z\"/>"));
    let (class, arrow) = (format!("{stroke:?}").to_lowercase(), arrow.unwrap_or_default());
    format!("<g{id} class=\"line {class}\"><path d=\"{path}\"/>{arrow}</g>\n")
}

fn text(class: &str, x: f64, y: f64, words: &str) -> String {
    format!("<text class=\"{class}\" x=\"{x:.0}\" y=\"{y:.0}\">{}</text>\n", markup(words))
}

fn legend(map: &HubMap) -> String {
    let (mut legend, mut x, y) = (String::new(), MARGIN, MARGIN + HEADER + 8.0);
    let advance = |words: &str| (words.len() as f64 * SMALL_CHAR).round() + 18.0;
    let roles =
        ["source", "namespace", "grant", "repository", "cluster", "secret", "object", "peer"];
    for role in roles.into_iter().chain([Health::Failing, Health::Held].map(health_class)) {
        let swatch =
            format!("<rect x=\"{x}\" y=\"{}\" width=\"14\" height=\"12\" rx=\"3\"/>", y - 6.0);
        legend +=
            &format!("<g class=\"{role}\">{swatch}</g>{}", text("small", x + 20.0, y + 4.0, role));
        x += 20.0 + advance(role);
    }
    let strokes = [
        (Stroke::InUse, "in use", false, true),
        (Stroke::Permitted, "permitted", false, true),
        (Stroke::InUse, "writes", true, true),
        (Stroke::Refused, "refused", false, true),
        (
            Stroke::Unknown,
            "unknown",
            false,
            map.edges.iter().any(|edge| edge.state == EdgeState::Unknown),
        ),
        (Stroke::Stops, "would stop", false, map.without.is_some()),
    ];
    let (mut x, y) = (MARGIN, y + 22.0);
    for (stroke, words, writes, _) in strokes.into_iter().filter(|entry| entry.3) {
        legend += &stroked("", stroke, &format!("M{x} {y}h28"), writes.then_some((x + 28.0, y)));
        legend += &text("small", x + 34.0, y + 4.0, words);
        x += 34.0 + advance(words);
    }
    if let Some(without) = &map.without {
        let (removed, lost) = (
            clip(&spoken(&without.removed), 56),
            map.edges.iter().filter(|edge| edge.lost).count(),
        );
        let words = format!(
            "Without {removed}: objects hit {}, reaches lost {lost}",
            without.objects.len()
        );
        legend += &text("name", MARGIN, y + 28.0, &words);
    }
    format!("<g class=\"legend\">\n{legend}</g>\n")
}
