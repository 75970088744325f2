//! Whether a file that Lanyard cannot read may be replaced. An API server may read it well, and
//! then it can hold the only copy of a key. No I/O.

use anyhow::{Result, ensure};

use crate::cluster::HostState;
use crate::file::{Configuration, has_other_keys};

/// Refuses to replace the file of `host`, which is one of `all`, if that could cost a key. The new
/// file would be made from `known`.
pub fn require_replaceable<'a>(
    host: &HostState,
    all: &[HostState],
    known: impl Iterator<Item = &'a Configuration>,
) -> Result<()> {
    let Some(file) = host.disk.config.as_ref().filter(|_| !host.disk.is_unconfigured()) else {
        return Ok(());
    };
    let Err(why) = &file.parsed else { return Ok(()) };
    ensure!(
        all.iter().all(|host_state| host_state.loaded() != Ok(host.disk.hash())),
        "an API server has loaded it, but Lanyard cannot read it ({why}); correct it by hand, \
         without losing a key that is in use, and have the server load it"
    );
    let runs_with_another = matches!(host.loaded(), Ok(Some(_)));
    let keys = known.flat_map(Configuration::entries).flat_map(|entry| &entry.keys);
    ensure!(
        runs_with_another || !has_other_keys(&file.bytes, keys),
        "Lanyard cannot read it ({why}), it holds a key that no other file has, and no API server \
         says whether it is in use; correct it by hand, or move it aside if you are sure that \
         nothing is stored under that key"
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::{Scrape, ServerMetrics};
    use crate::control_plane::{Disk, File, Hash};
    use crate::fixture::file;

    fn broken(keys: &str) -> String {
        format!("{}unknown: field\n", file(keys).unwrap().text())
    }

    fn host(text: &str, loaded: Option<&str>) -> HostState {
        let parsed = Configuration::parse_installed(text.as_bytes());
        let config = Some(File { bytes: text.as_bytes().to_vec().into(), changed: 0.0, parsed });
        let metrics = |loaded: &str| ServerMetrics {
            hash: Some(Hash::of(loaded.as_bytes())),
            ..ServerMetrics::default()
        };
        HostState {
            disk: Disk { manifest: None, config, push: None, operation: None },
            scrape: loaded.map(metrics).map(Scrape::Metrics),
            known: None,
            uses_file: true,
        }
    }

    #[test]
    fn only_a_file_that_holds_nothing_needed_is_replaced() {
        let archived = file("secrets=a").unwrap();
        let (good, same, more) = (archived.text(), broken("secrets=a"), broken("secrets=b,a"));
        for (hosts, refusal) in [
            (vec![host(good, Some(good))], None),
            (vec![host("", None)], None),
            (vec![host(&same, None)], None),
            (vec![host(&more, Some(good))], None),
            (vec![host(&same, Some(&same))], Some("has loaded it")),
            (vec![host(&more, Some(good)), host(good, Some(&more))], Some("has loaded it")),
            (vec![host(&more, None)], Some("a key that no other file has")),
        ] {
            let outcome = require_replaceable(&hosts[0], &hosts, [&archived].into_iter());
            match (outcome, refusal) {
                (Ok(()), None) => {}
                (Err(error), Some(cause)) if error.to_string().contains(cause) => {}
                other => panic!("{other:?}"),
            }
        }
    }
}
