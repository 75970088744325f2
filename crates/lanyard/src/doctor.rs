//! `lanyard doctor`.

/// The flags of `lanyard doctor`.
#[derive(clap::Args)]
pub struct DoctorArgs {}

pub async fn doctor(_: DoctorArgs) -> anyhow::Result<()> {
    anyhow::bail!("not written")
}
