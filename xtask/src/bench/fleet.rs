//! What delivering to many clusters costs. The hub and Vault are real, and the members a stand-in.

mod lease;
mod measure;
mod members;
mod shape;
mod status;
mod world;

use std::path::Path;

use anyhow::Result;

use self::measure::Cost;
pub use self::shape::Shape;
use self::world::World;
use super::failures::Failures;
use super::rig::{self, Subject};
use super::table::{Table, growth, millis};

/// Prints a table for each of `shapes`, and how it compares with one before that has fewer clusters.
pub async fn run(subject: Subject<'_>, members: &Path, shapes: &[Shape], failures: &mut Failures) {
    let mut before: Option<(Shape, Cost)> = None;
    for &shape in shapes {
        let (title, mut table) = (shape.to_string(), Table::default());
        eprintln!("{title}");
        let outcome = measure(subject, members, shape, &mut table).await;
        table.print(&title);
        let Some(cost) = failures.note(&title, outcome) else { continue };
        if let Some(smaller) = before.filter(|(smaller, _)| shape.has_grown_from(*smaller)) {
            let figures = |cost: Cost| {
                [
                    ("First delivery", "ms", millis(cost.delivery)),
                    ("Its processor time", "ms", millis(cost.delivery_cpu_time)),
                    ("Processor time of a cold start", "ms", millis(cost.start_cpu_time)),
                    ("One change", "ms", millis(cost.change)),
                    ("Peak memory", "KiB", cost.peak as f64),
                ]
            };
            let sizes =
                [smaller, (shape, cost)].map(|(shape, cost)| (shape.clusters, figures(cost)));
            println!("\n{}", growth("cluster", sizes));
        }
        before = Some((shape, cost));
    }
}

async fn measure(
    subject: Subject<'_>,
    members: &Path,
    shape: Shape,
    table: &mut Table,
) -> Result<Cost> {
    let hub = rig::hub().await?;
    let rig = world::rig(subject, &hub, shape).await?;
    measure::all(&mut World::new(&rig, members, shape).await?, table).await
}
