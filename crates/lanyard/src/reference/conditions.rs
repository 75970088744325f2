//! The page of conditions and reasons.
//!
//! Reasons outside [`Reason`] are literals with no doc comment. They are explained here, and the
//! test fails unless the table and the source have the same ones.

use std::collections::BTreeSet;

use lanyard_api::condition::READY;
use lanyard_api::multicluster::{CONTROL_PLANE_HEALTHY, CREDENTIAL_RENEWED};
use lanyard_api::porch::{GATES_MET, STALLED};
use lanyard_runtime::Reason;
use strum::{EnumMessage, IntoEnumIterator};

use super::{sentences, source, table};

/// Kinds, condition type, status, reason and meaning.
#[rustfmt::skip]
const OTHERS: &[[&str; 5]] = &[
    ["SecretSource", READY, "True", "Available", "The store can be used"],
    ["SyncedSecret, OnePasswordItem", READY, "True", "Synced", "The Secret holds the current data"],
    ["ClusterProfile", CONTROL_PLANE_HEALTHY, "True", "Healthy",
        "The API server is ready and accepts the credential"],
    ["ClusterProfile", CREDENTIAL_RENEWED, "True", "OnSchedule", "The token is not due for renewal"],
    ["Repository", READY, "True", "Ready", "It can be read"],
    ["Repository, PackageVariant", READY, "False", "Error", "Anything but a refusal"],
    ["PackageVariant", READY, "True", "NoErrors", "Git holds what the spec asks for, published or not"],
    ["PackageVariant", GATES_MET, "True", "GatesMet", "No readiness gate holds the package"],
    ["PackageVariant", GATES_MET, "False", "GatesUnmet", "The message lists the gates that hold it"],
    ["PackageVariant", STALLED, "True", "ValidationError", "The spec is bad, or the upstream is missing"],
    ["PackageVariant, PackageVariantSet", STALLED, "False", "Valid", "The spec needs no mending"],
    ["PackageVariantSet", READY, "True", "Reconciled", "Each target has its variant"],
    ["PackageVariantSet", READY, "False", "ValidationError", "The spec is bad"],
    ["PackageVariantSet", READY, "False", "UnexpectedError",
        "Anything but a refusal, a bad spec, `UpstreamNotFound` or `NoMatchingTargets`"],
];

/// The reasons that only events have, with their meanings.
const EVENTS: &[[&str; 2]] = &[
    [
        "CopyForgotten",
        "A cluster has had no profile for `--removal-delay`. Its copy stays, and leaves the record",
    ],
    [
        "CredentialEnding",
        "An issued credential is in the last sixth of its time, and a Secret may still hold it",
    ],
    ["NewRevision", "A SyncedSecret's data has changed, and has a new `status.revision`"],
    [
        "RemovalScheduled",
        "A Secret or a set's PackageVariant is no longer wanted, and will be removed after its delay",
    ],
    ["RevocationFailed", "An issued credential could not be revoked, and may work until its end"],
    [
        "RolloutPromoted",
        "A revision went to every cluster, since later waves held an issued credential that was ending",
    ],
    ["SecretRemoved", "A Secret that was no longer wanted has been removed"],
    [
        "ReconcileError",
        "The Secret that a Deployment's 1Password annotations ask for has a problem",
    ],
    ["WaveUnchecked", "A wave has passed in which no workload was restarted, so none was checked"],
];

/// Looks like a reason, and is a `kind` of `lanyard_not_ready`.
const NO_REASON: &str = "Restarts";

/// How a ResourceSlice's reason is made.
const SLICE_REASON: &str = r#""ResourceSlice{aspect:?}{status:?}""#;

pub fn page() -> Vec<String> {
    let files = source::files();
    check_against(&files);
    let code = |word: &str| format!("`{word}`");
    let constant =
        "/// [^\n]*condition[^\n]* that says ([^\n]*)\npub const [A-Z_]+: &str = \"([A-Za-z]+)\"";
    let types = BTreeSet::from_iter(
        files
            .iter()
            .flat_map(|file| source::find(constant, file))
            .map(|[says, type_]| [code(type_), sentences([says.to_owned()])]),
    );
    for [_, type_, ..] in OTHERS {
        assert!(types.iter().any(|[it, _]| *it == code(type_)), "{type_} has lost its doc comment");
    }
    let reasons = BTreeSet::from_iter(Reason::iter().map(|reason| {
        [code(&reason.to_string()), sentences([reason.get_documentation().unwrap().to_owned()])]
    }));
    let others = OTHERS.iter().map(|&[kinds, type_, status, reason, meaning]| {
        [kinds.to_owned(), code(&format!("{type_}={status}")), code(reason), meaning.to_owned()]
    });
    let events = EVENTS.iter().map(|&[reason, meaning]| [code(reason), meaning.to_owned()]);
    [
        "# Conditions",
        "A condition's `reason` is for programs, and its `message` gives the cause and the fix.",
        "## Types",
        &table(["Type", "Says"], types),
        "A [ResourceSlice](fields.md#resourceslice) has types and statuses of its own. Its reason joins \
         the kind,\nthe type and the status, as in `ResourceSliceResourcesDenied`.",
        "## Reasons for a problem",
        "Conditions, warning events, the log and the `reason` of `lanyard_not_ready` share these.",
        &table(["Reason", "Meaning"], reasons),
        "## Reasons for success, and Porch's",
        "The conditions of the package kinds keep the reasons that programs written for Porch expect, \
         except for\na [refusal](../packages.md#status). A set that is not ready is `Stalled` for the \
         same reason.",
        &table(["Kind", "Condition", "Reason", "Meaning"], others),
        "## Reasons of events alone",
        &table(["Reason", "Meaning"], events),
    ]
    .map(String::from)
    .into()
}

/// Compares the tables with the capitalised literals of the files that make conditions or events.
fn check_against(files: &[String]) {
    let signs =
        ["Success", "Conditions::", "status::condition(", "status::ready(", ".warn(", ".inform("];
    let makers = files.iter().filter(|file| {
        file.contains("lanyard_runtime") && signs.iter().any(|sign| file.contains(sign))
    });
    let literals = makers.flat_map(|file| source::find::<1>(r#""([A-Z][a-z][A-Za-z]*)""#, file));
    let in_enum = Vec::from_iter(Reason::iter().map(|reason| reason.to_string()));
    let found = literals
        .flatten()
        .filter(|word| *word != NO_REASON && !in_enum.contains(&word.to_string()));
    let listed = OTHERS.iter().map(|row| row[3]).chain(EVENTS.iter().map(|row| row[0]));
    let (found, listed) = (BTreeSet::from_iter(found), BTreeSet::from_iter(listed));
    let differing = Vec::from_iter(found.symmetric_difference(&listed));
    assert!(differing.is_empty(), "add or remove {differing:?} in reference/conditions.rs");
    assert!(files.iter().any(|file| file.contains(SLICE_REASON)), "a slice's reasons have changed");
}
