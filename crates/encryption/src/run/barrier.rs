//! What must hold on every server before the next step.

use anyhow::{Result, ensure};

use super::context::Run;
use super::wait::wait;
use crate::cluster::{ApiServer, Member, Scrape};
use crate::control_plane::{Host, Push};
use crate::layout::Layout;

/// Which process of an API server must have loaded a file.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum LoadedBy {
    AnyProcess,
    /// One that started after the push.
    NewProcess,
}

/// Which of a KMS plugin's reports of its key count.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum KeyReports {
    Latest,
    /// Only those made after the servers were observed, since the key may just have been rotated.
    FromNowOn,
}

impl Run<'_> {
    /// Waits until a server is ready with the file of `push`.
    pub(super) async fn until_loaded(
        &self,
        host: &Host,
        api: &ApiServer,
        push: &Push,
        loaded_by: LoadedBy,
    ) -> Result<()> {
        let mut failures = None;
        let check = async || {
            // A server that is starting refuses what it will soon allow.
            let metrics = match api.scrape().await {
                Ok(Scrape::Metrics(metrics)) => metrics,
                Ok(Scrape::NoAnswer(why)) => return Ok(Some(why)),
                Err(error) => return Ok(Some(error.to_string())),
            };
            if metrics.loaded_after(push) != push.wrote.as_ref() {
                let earlier = *failures.get_or_insert(metrics.failed_reloads);
                ensure!(metrics.failed_reloads <= earlier, "{} refused to reload", host.name);
                return Ok(Some("it still runs with another".to_owned()));
            }
            if loaded_by == LoadedBy::NewProcess
                && !push.before.as_ref().is_none_or(|before| metrics.is_restarted(before))
            {
                return Ok(Some("it has not restarted".to_owned()));
            }
            Ok((!api.is_ready().await).then(|| "it is not ready".to_owned()))
        };
        wait(&format!("the API server of {} to load the file", host.name), self.timeout, check)
            .await
    }

    /// Waits until every server that runs is ready.
    pub async fn until_ready(&self, members: &[Member<'_>]) -> Result<()> {
        let check = async || {
            for member in members {
                if let Some(api) = member.running()
                    && !api.is_ready().await
                {
                    return Ok(Some(format!(
                        "that of {} is not; see its /readyz?verbose",
                        member.host.name
                    )));
                }
            }
            Ok(None)
        };
        wait("every API server to be ready", self.timeout, check).await
    }

    /// Waits until all servers have the same key from each plugin that writes in `layout`. Plugins
    /// with different keys could not read each other's values.
    pub async fn until_plugins_agree(
        &self,
        members: &[Member<'_>],
        layout: &Layout,
        reports: KeyReports,
    ) -> Result<()> {
        for provider in layout.remote_writers() {
            let check = async || {
                let mut agreed = None;
                for Member { host, api, host_state } in members {
                    let Some((api, earlier)) = api.zip(host_state.metrics()) else { continue };
                    // A health check makes the server ask its plugin sooner.
                    api.is_ready().await;
                    let scrape = api.scrape().await?;
                    let since = earlier
                        .remote_keys
                        .get(&provider)
                        .filter(|_| reports == KeyReports::FromNowOn);
                    let named =
                        scrape.metrics().and_then(|metrics| metrics.remote_keys.get(&provider));
                    let named = named.filter(|(_, at)| since.is_none_or(|(_, since)| at > since));
                    let Some((key, _)) = named else {
                        return Ok(Some(format!("the plugin on {} has named none", host.name)));
                    };
                    if agreed.get_or_insert(key.clone()) != key {
                        return Ok(Some(format!("the plugin on {} has another", host.name)));
                    }
                }
                Ok(None)
            };
            wait(
                &format!("every API server to have the same key from {provider}"),
                self.timeout,
                check,
            )
            .await?;
        }
        Ok(())
    }
}
