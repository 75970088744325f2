//! Peerings that lack a link, or whose credentials end soon.

use jiff::Timestamp;
use lanyard_access::inspect::{Renewal, expiry};
use lanyard_runtime::Scope;
use lanyard_runtime::inspect::{Check, Finding, HubReader};

use crate::declaration::{CONSUMER, PROVIDER};
use crate::status::report;

/// What is wrong with the instance's peerings, as far as this cluster shows.
pub async fn check(reader: &HubReader, scope: &Scope) -> Vec<Finding> {
    if !(scope.runs(&CONSUMER) || scope.runs(&PROVIDER)) {
        return Vec::new();
    }
    let report = match report(&reader.hub, &scope.namespace, None).await {
        Ok(report) => report,
        Err(error) => {
            reader.miss(format!("the peerings of {}: {error:#}", scope.name));
            return Vec::new();
        }
    };
    for what in &report.unseen_here {
        reader.miss(what);
    }
    let status = reader.flags.lanyard(&format!("peering status -n {}", scope.namespace));
    let fix = format!("{status} says what holds it up");
    let (now, mut findings) = (Timestamp::now(), Vec::new());
    for peering in report.peerings {
        let name = format!("the peering of {} with {}", peering.consumer, peering.provider);
        let slices = peering
            .slices
            .iter()
            .map(|slice| (format!("slice {} of {name}", slice.name), slice.expires));
        for (whose, end) in slices.chain([(name.clone(), peering.expires)]) {
            let what = format!("the credential of {whose}");
            findings.extend(end.and_then(|end| expiry(&what, end, Renewal::Uncertain, now, &fix)));
        }
        // An expired credential has its finding above.
        let is_current = peering.expires.is_none_or(|end| end > now);
        if let Some(link) = peering.first_missing.filter(|_| is_current)
            && let Some(defect) = link.defect
        {
            let message = format!("{name} lacks its {}: {}", link.name, defect.cause);
            findings.push(Finding::warning(
                Check::Credentials,
                message,
                defect.fix.as_ref().unwrap_or(&fix),
            ));
        }
    }
    findings
}
