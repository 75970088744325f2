//! The operator's events, which it sends in the background, after the work that they are about.

use std::time::Duration;

use anyhow::Result;
use k8s_openapi::api::core::v1::Event;
use kube::api::ListParams;
use kube::{Api, Client};
use tokio::time::sleep;

/// Far longer than one event takes.
const QUIET: Duration = Duration::from_secs(1);

/// Waits until no more events come, so that none is counted among the writes of what follows.
pub async fn drained(client: &Client) -> Result<()> {
    let mut before = count(client).await?;
    loop {
        sleep(QUIET).await;
        let now = count(client).await?;
        if now == before {
            return Ok(());
        }
        before = now;
    }
}

async fn count(client: &Client) -> Result<i64> {
    let page = Api::<Event>::all(client.clone()).list(&ListParams::default().limit(1)).await?;
    Ok(page.items.len() as i64 + page.metadata.remaining_item_count.unwrap_or(0))
}
