//! What an API server says about itself on `/metrics`.

use std::collections::BTreeMap;

use crate::control_plane::{Hash, Push, ServerBeforePush};
use crate::key::{KmsVersion, Label};
use crate::stored::RemoteKey;

const CONTROLLER: &str = "apiserver_encryption_config_controller_";
const REMOTE_KEY: &str = "apiserver_envelope_encryption_key_id_hash_status_last_timestamp_seconds";

/// A process's start is known to the second only, and reads up to that much early.
const START_PRECISION: f64 = 1.05;

/// One scrape. Times are seconds on the server's own clock.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ServerMetrics {
    pub started: f64,
    /// The file in force. Servers before 1.34, and those with no file, report none.
    pub hash: Option<Hash>,
    /// The digest of its Lease's name.
    pub id: Option<String>,
    /// Its last successful reload.
    pub reloaded: Option<f64>,
    pub failed_reloads: f64,
    /// Whether it has passed any value through a provider, and so has a file.
    pub transforms: bool,
    pub allows_kms_v1: bool,
    /// Each plugin's key, and when the plugin last named it.
    pub remote_keys: BTreeMap<Label, (RemoteKey, f64)>,
}

impl ServerMetrics {
    /// `None` if `text` is not an API server's metrics.
    pub fn parse(text: &str) -> Option<Self> {
        let (mut metrics, mut started) = (Self::default(), None);
        for (name, labels, value) in text.lines().filter_map(sample) {
            let label = |name: &str| label(labels, name);
            let status = || label("status");
            match name.strip_prefix(CONTROLLER).unwrap_or(name) {
                "process_start_time_seconds" => started = Some(value),
                "last_config_info" => {
                    metrics.hash =
                        label("hash")?.strip_prefix("sha256:").map(|hex| Hash(hex.into()));
                    metrics.id = label("apiserver_id_hash");
                }
                "automatic_reload_last_timestamp_seconds" if status()? == "success" => {
                    metrics.reloaded = Some(value);
                }
                "automatic_reloads_total" if status()? == "failure" => {
                    metrics.failed_reloads = value
                }
                "apiserver_storage_transformation_operations_total" => metrics.transforms = true,
                "kubernetes_feature_enabled" if label("name")? == "KMSv1" => {
                    metrics.allows_kms_v1 = value > 0.0;
                }
                REMOTE_KEY => {
                    // The series of older keys stay.
                    let named = (RemoteKey(label("key_id_hash")?), value);
                    let provider = Label::Kms(KmsVersion::V2, label("provider_name")?);
                    let newest = metrics.remote_keys.entry(provider).or_insert(named.clone());
                    if value > newest.1 {
                        *newest = named;
                    }
                }
                _ => {}
            }
        }
        Some(Self { started: started?, ..metrics })
    }

    /// This server, to compare with after a push.
    pub fn before(&self, loaded: Option<Hash>) -> ServerBeforePush {
        ServerBeforePush { loaded, started: self.started, reloaded: self.reloaded }
    }

    /// Whether this is another process than the one that was there `before`.
    pub fn is_restarted(&self, before: &ServerBeforePush) -> bool {
        (self.started - before.started).abs() > START_PRECISION
    }

    /// What `push` found in force, if the server has read no file since.
    pub fn unmoved<'a>(&self, push: &'a Push) -> Option<&'a ServerBeforePush> {
        push.before
            .as_ref()
            .filter(|before| !self.is_restarted(before) && self.reloaded == before.reloaded)
    }

    /// The file in force, given that nothing but `push` has touched the disk.
    pub fn loaded_after<'a>(&'a self, push: &'a Push) -> Option<&'a Hash> {
        self.hash
            .as_ref()
            .or(self.unmoved(push).map_or(&push.wrote, |before| &before.loaded).as_ref())
    }

    /// Whether the server has read its file since `time`.
    pub fn has_read_since(&self, time: f64) -> bool {
        time < self.started + START_PRECISION
            || self.reloaded.is_some_and(|reloaded| time < reloaded)
    }
}

fn sample(line: &str) -> Option<(&str, &str, f64)> {
    let (series, value) = line.rsplit_once(' ').filter(|_| !line.starts_with('#'))?;
    let (name, labels) = series.split_once('{').unwrap_or((series, ""));
    Some((name, labels, value.parse().ok()?))
}

fn label(mut labels: &str, wanted: &str) -> Option<String> {
    loop {
        let (name, rest) = labels.trim_start_matches(',').split_once('=')?;
        // Prometheus escapes a value as JSON does.
        let mut strings = serde_json::Deserializer::from_str(rest).into_iter::<String>();
        let value = strings.next()?.ok()?;
        if name == wanted {
            return Some(value);
        }
        labels = rest.get(strings.byte_offset()..)?;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_newest_series_of_a_plugin_names_its_key() {
        let text = format!(
            "# HELP process_start_time_seconds Start 1\nprocess_start_time_seconds 1.7e+09\n\
             {CONTROLLER}last_config_info{{apiserver_id_hash=\"sha256:1\",hash=\"sha256:ab\"}} 1\n\
             {CONTROLLER}automatic_reloads_total{{status=\"failure\"}} 12\n\
             {CONTROLLER}automatic_reloads_total{{status=\"success\"}} 1\n\
             {REMOTE_KEY}{{key_id_hash=\"a\",provider_name=\"my \\\"kms\\\",x\"}} 9\n\
             {REMOTE_KEY}{{key_id_hash=\"b\",provider_name=\"my \\\"kms\\\",x\"}} 7\n"
        );
        let provider = Label::Kms(KmsVersion::V2, "my \"kms\",x".into());
        let expected = ServerMetrics {
            started: 1.7e9,
            hash: Some(Hash("ab".into())),
            id: Some("sha256:1".into()),
            failed_reloads: 12.0,
            remote_keys: [(provider, (RemoteKey("a".into()), 9.0))].into(),
            ..ServerMetrics::default()
        };
        assert_eq!(ServerMetrics::parse(&text), Some(expected));
        assert_eq!(ServerMetrics::parse("<html>a proxy's page</html>"), None);
    }
}
