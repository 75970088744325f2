//! `lanyard map`.

/// The flags of `lanyard map`.
#[derive(clap::Args)]
pub struct MapArgs {}

pub async fn map(_: MapArgs) -> anyhow::Result<()> {
    anyhow::bail!("not written")
}
