//! Where in its column each box goes: near the boxes that it is joined to, so that few lines cross.

use super::diagram::{COLUMNS, Diagram};

const GAP: f64 = 8.0;
const ROUNDS: usize = 12;
/// Outwards from the namespaces, and back.
const SWEEP: [usize; 7] = [1, 0, 3, 4, 3, 1, 2];

/// The middle of each shape, measured from the top of the highest.
pub fn place(diagram: &Diagram, heights: &[f64]) -> Vec<f64> {
    let mut neighbours = vec![Vec::new(); heights.len()];
    for &[near, far] in diagram.lines.iter().map(|line| &line.ends) {
        neighbours[near].push(far);
        neighbours[far].push(near);
    }
    let column_of = |shape: usize| diagram.shapes[shape].column;
    let mut columns: [Vec<usize>; COLUMNS] = std::array::from_fn(|column| {
        (0..heights.len()).filter(|&shape| column_of(shape) == column).collect()
    });
    let (mut middles, level) = (vec![0.0; heights.len()], vec![0.0; heights.len()]);
    columns.iter().for_each(|column| stack(column, heights, &level, &mut middles));

    let mut wishes = level;
    for round in 0..=ROUNDS {
        // The last round only settles what is outside the namespaces around them.
        for (step, &column) in SWEEP.iter().enumerate().take(if round == ROUNDS { 4 } else { 7 }) {
            // Going out, a box follows those nearer the middle. Coming back, those farther out.
            let depth = |column: usize| column.abs_diff(COLUMNS / 2);
            let leads = |other: &&usize| (depth(column_of(**other)) < depth(column)) == (step < 4);
            let lowest =
                columns[column].iter().map(|&shape| middles[shape]).fold(f64::MIN, f64::max);
            for &shape in &columns[column] {
                let leaders = Vec::from_iter(neighbours[shape].iter().filter(leads));
                // A box that fans out is near none of its neighbours, and one that only leads
                // to a team's own source follows that team anyway. So both say little.
                let weight = |other: usize| {
                    let fan = neighbours[other]
                        .iter()
                        .filter(|&&other| column_of(other) == column)
                        .count();
                    let is_own = depth(column) == 0
                        && column_of(other) < column
                        && diagram.shapes[other].nodes.is_empty();
                    if is_own { 0.001 } else { 1.0 / (fan * fan) as f64 }
                };
                let total: f64 = leaders.iter().map(|&&other| weight(other)).sum();
                wishes[shape] = match leaders.is_empty() {
                    true => lowest,
                    false => {
                        leaders.iter().map(|&&other| middles[other] * weight(other)).sum::<f64>()
                            / total
                    }
                };
            }
            columns[column].sort_by(|&a, &b| wishes[a].total_cmp(&wishes[b]));
            stack(&columns[column], heights, &wishes, &mut middles);
        }
    }
    close_up(&mut middles, heights);
    middles
}

/// Moves everything up to the top, and shrinks each band that is empty in every column.
fn close_up(middles: &mut [f64], heights: &[f64]) {
    let tops = Vec::from_iter(middles.iter().zip(heights).map(|(y, height)| y - height / 2.0));
    let mut order = Vec::from_iter(0..tops.len());
    order.sort_by(|&a, &b| tops[a].total_cmp(&tops[b]));
    let (mut shift, mut bottom) = (order.first().map_or(0.0, |&shape| tops[shape]), 0.0);
    for shape in order {
        shift = shift.max(tops[shape] - bottom - 2.0 * GAP);
        bottom = f64::max(bottom, tops[shape] - shift + heights[shape]);
        middles[shape] = (middles[shape] - shift).round();
    }
}

/// Keeps the order of `column`, and moves each run of boxes that would overlap as one, to where
/// its members are nearest to their wishes.
fn stack(column: &[usize], heights: &[f64], wishes: &[f64], middles: &mut [f64]) {
    // Each run has the sum of the shifts that its members want from a tight stack, and their count.
    let (mut runs, mut bottom) = (Vec::<(f64, usize)>::new(), 0.0);
    for &shape in column {
        middles[shape] = bottom + heights[shape] / 2.0;
        bottom += heights[shape] + GAP;
        let mut run = (wishes[shape] - middles[shape], 1);
        while let Some(above) = runs.pop_if(|last| last.0 / last.1 as f64 > run.0 / run.1 as f64) {
            run = (run.0 + above.0, run.1 + above.1);
        }
        runs.push(run);
    }
    let shifts =
        runs.into_iter().flat_map(|(sum, count)| std::iter::repeat_n(sum / count as f64, count));
    column.iter().zip(shifts).for_each(|(&shape, shift)| middles[shape] += shift);
}
