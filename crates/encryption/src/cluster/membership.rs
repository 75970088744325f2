//! Whether the hosts file names every API server, and each only once.

use anyhow::{Result, bail};
use k8s_openapi::api::coordination::v1::Lease;
use kube::ResourceExt;
use lanyard_runtime::Kube;
use lanyard_runtime::digest::Digest;

const IDENTITY_LABEL: &str = "apiserver.kubernetes.io/identity=kube-apiserver";
const HOSTNAME_LABEL: &str = "kubernetes.io/hostname";

/// A server renews its Lease every ten seconds, yet it lasts an hour. One that is this far behind
/// the newest, with room for clocks that differ, belongs to a server that has stopped.
const STOPPED_AFTER_SECONDS: i64 = 180;

/// A host whose API server answers.
pub struct RunningServer<'a> {
    pub name: &'a str,
    pub hostname: &'a str,
    /// The digest of its Lease's name, if it reports one.
    pub id: Option<&'a str>,
}

/// Checks that every API server that runs is among `present`.
pub async fn require_all_listed(kube: &Kube, present: &[RunningServer<'_>]) -> Result<()> {
    check_leases(&kube.list::<Lease>(Some("kube-system"), IDENTITY_LABEL).await?, present)
}

fn check_leases(leases: &[Lease], present: &[RunningServer]) -> Result<()> {
    for one in present {
        let has_same_id = |other: &&RunningServer| {
            other.id.is_some() && other.id == one.id && other.hostname != one.hostname
        };
        if let Some(other) = present.iter().find(has_same_id) {
            bail!(
                "one API server answers for both {} and {}; set each host's apiServer to its own \
                 address, not a load balancer's",
                one.name,
                other.name
            );
        }
    }
    let renewed = |lease: &Lease| Some(lease.spec.as_ref()?.renew_time.as_ref()?.0.as_second());
    let oldest =
        leases.iter().filter_map(renewed).max().map(|newest| newest - STOPPED_AFTER_SECONDS);
    for lease in leases.iter().filter(|lease| renewed(lease) >= oldest) {
        let hostname = lease.labels().get(HOSTNAME_LABEL).cloned().unwrap_or(lease.name_any());
        let id = format!("sha256:{}", Digest::of(lease.name_any().as_bytes()).hex());
        let holds = |server: &RunningServer| match server.id {
            Some(own) => own == id,
            None => server.hostname.eq_ignore_ascii_case(&hostname),
        };
        if !present.iter().any(holds) {
            bail!(
                "an API server runs on {hostname}, and is not among those of the hosts file that \
                 answer; list every control-plane host, or wait {STOPPED_AFTER_SECONDS} s if it \
                 has just been removed"
            );
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lease(hostname: &str, renewed: &str) -> Lease {
        let lease = serde_json::json!({
            "metadata": {"name": format!("apiserver-{hostname}"), "labels": {HOSTNAME_LABEL: hostname}},
            "spec": {"renewTime": format!("2030-01-01T{renewed}.000000Z")},
        });
        serde_json::from_value(lease).unwrap()
    }

    fn present(name: &'static str, id: Option<&'static str>) -> RunningServer<'static> {
        RunningServer { name, hostname: name, id }
    }

    #[test]
    fn a_server_that_runs_must_be_listed_and_one_that_stopped_need_not() {
        let listed = [present("a", None)];
        assert!(check_leases(&[lease("a", "12:00:00"), lease("b", "11:50:00")], &listed).is_ok());
        let error =
            check_leases(&[lease("a", "12:00:00"), lease("b", "11:59:00")], &listed).unwrap_err();
        assert!(error.to_string().contains("runs on b"), "{error}");
    }

    #[test]
    fn a_load_balancer_is_found_out() {
        let error =
            check_leases(&[], &[present("a", Some("1")), present("b", Some("1"))]).unwrap_err();
        assert!(error.to_string().contains("load balancer"), "{error}");
    }
}
