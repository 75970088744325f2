//! A plugin's output.

use anyhow::Result;
use lanyard_api::multicluster::ClusterProfile;
use serde_json::json;

use super::{MIB, cap, serves_a_neighbour};
use crate::access::providers::{fails_with, provider_file};
use crate::access::{Script, profile, publish};
use crate::fixture::{Fixture, all_clusters};
use crate::fleet::{self, EVENTUALLY};

#[tokio::test]
async fn a_plugin_may_print_one_mebibyte_and_not_a_byte_more() -> Result<()> {
    let _core = fleet::reserve_core().await;
    let fixture = Fixture::shared("limit-plugin").await?;
    // `cluster add` is only the quickest way to an account with the right bindings.
    let (east, credential) = (fixture.join(fleet::east().await).await?, fixture.credential("east"));
    let token = json!({"token": fixture.own().data(&credential).await?.unwrap()["token"]});
    fixture.own().delete::<k8s_openapi::api::core::v1::Secret>(&credential).await?;
    fixture.fleet.delete::<ClusterProfile>("east").await?;

    // Only the end of its standard error is kept, so that has no limit.
    let (mut scripts, mut providers) = (Vec::new(), Vec::new());
    for (name, size, chatter) in
        [("full", MIB, 64 * MIB), ("over", MIB + 1, 0), ("flood", 1024 * MIB, 0)]
    {
        let script = Script::new(&format!(
            "yes 'still working' | head -c {chatter} >&2; (cat answer; yes '') | head -c {size}"
        ))?;
        script.answer(token.clone())?;
        providers.push(script.provider(name));
        scripts.push(script);
    }
    let operator = fixture.instance.run(&[&provider_file(&scripts[0], providers.into())?]).await?;
    cap::operator(&operator, cap::SMALL)?;
    fixture.fleet.grant(&fixture.a, all_clusters()).await?;
    publish(&fixture, "east", profile(east.cluster, "full", json!({}))).await?;
    fixture.a.ask("db", json!({"clusters": fixture.prod()})).await?;
    east.has_password("db", 1, EVENTUALLY).await?;

    for (provider, version) in [("over", 2), ("flood", 3)] {
        publish(&fixture, "east", profile(east.cluster, provider, json!({}))).await?;
        let words = format!("{provider} failed: its output is over the limit of 1 MiB");
        fails_with(&fixture, "east", "PluginFailed", &words).await?;
        serves_a_neighbour(&fixture, version).await?;
        east.still_has_password("db", 1).await?;
    }
    fixture.finish(operator).await
}
