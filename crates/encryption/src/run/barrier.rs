//! What must hold on every server before the next step.

use anyhow::{Result, ensure};

use super::{Run, wait};
use crate::cluster::{Answer, ApiServer, Member};
use crate::layout::Layout;
use crate::site::{Host, Push};

impl Run<'_> {
    /// Waits until a server is ready with the file of `push`; if `anew`, in a new process.
    pub(super) async fn until_loaded(
        &self,
        host: &Host,
        api: &ApiServer,
        push: &Push,
        anew: bool,
    ) -> Result<()> {
        let mut failures = None;
        let check = async || {
            // A server that is starting refuses what it will soon allow.
            let report = match api.ask().await {
                Ok(Answer::Report(report)) => report,
                Ok(Answer::Silence(why)) => return Ok(Some(why)),
                Err(error) => return Ok(Some(error.to_string())),
            };
            if report.loaded_after(push) != push.wrote.as_ref() {
                let earlier = *failures.get_or_insert(report.failed_reloads);
                ensure!(report.failed_reloads <= earlier, "{} refused to reload", host.name);
                return Ok(Some("it still runs with another".to_owned()));
            }
            if anew && !push.before.as_ref().is_none_or(|before| report.is_restarted(before)) {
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
    ///
    /// With `afresh`, only what a plugin says from now on counts.
    pub async fn until_plugins_agree(
        &self,
        members: &[Member<'_>],
        layout: &Layout,
        afresh: bool,
    ) -> Result<()> {
        for provider in layout.remote_writers() {
            let check = async || {
                let mut agreed = None;
                for Member { host, api, seen } in members {
                    let Some((api, earlier)) = api.zip(seen.report()) else { continue };
                    // A health check makes the server ask its plugin sooner.
                    api.is_ready().await;
                    let answer = api.ask().await?;
                    let since = earlier.remote_keys.get(&provider).filter(|_| afresh);
                    let named = answer.report().and_then(|it| it.remote_keys.get(&provider));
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
