//! What `lanyard cluster add` reports.

use std::fmt;

use lanyard_authority::Token;
use lanyard_runtime::Key;
use lanyard_runtime::inspect::HubReader;
use lanyard_runtime::text::commas;

use super::changes::{ClusterChanges, spell};
use super::delivery::SecretDelivery;
use super::hub::Hub;
use crate::enrolment::{DELIVERY_ROLE, Enrolment, RESTARTS_ROLE};

/// The cluster as it is after `cluster add`, or would be.
pub struct AddSummary {
    pub(super) enrolment: Enrolment,
    pub(super) changes: ClusterChanges,
    /// The lists of what changes, each under its heading.
    pub(super) effects: String,
    /// A dry run has none.
    pub(super) token: Option<Token>,
}

/// The settings that change and the copies that this affects, each list under its heading.
pub(super) async fn effects(
    hub: &Hub,
    delivery: &impl SecretDelivery,
    cluster: &Key,
    changes: &ClusterChanges,
) -> String {
    let settings = changes.settings();
    if changes.before.is_some() && settings.is_empty() {
        return "\nNo setting changes, and no copy is affected.\n".to_owned();
    }
    let reader = HubReader::new(hub.kube.clone());
    let mut copies = changes.copies(cluster, &delivery.state(&reader, &hub.scope).await);
    copies.extend(reader.unseen().first().map(|why| format!("there may be more: {why}")));
    if copies.is_empty() && changes.before.is_some() {
        copies.push("none".to_owned());
    }
    let list = |heading: &str, lines: Vec<String>| match lines.is_empty() {
        true => String::new(),
        false => format!("\n{heading}:\n  {}\n", lines.join("\n  ")),
    };
    list("Changes", settings) + &list("Copies affected", copies)
}

impl fmt::Display for AddSummary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { enrolment, changes, effects, token } = self;
        let Enrolment { entry, account, endpoint, namespaces, token_lifetime: asked, .. } =
            enrolment;
        let verb = match (token, &changes.before) {
            (Some(_), None) => "Added",
            (Some(_), Some(_)) => "Updated",
            (None, None) => "Would add",
            (None, Some(_)) => "Would update",
        };
        let lifetime = match token {
            Some(token) if token.lifetime.as_secs() < asked.as_secs() => format!(
                "lasts {} (the cluster's limit; {} was asked for), until {}",
                spell(token.lifetime),
                spell(*asked),
                token.stated_end
            ),
            Some(token) => format!("lasts {}, until {}", spell(token.lifetime), token.stated_end),
            None => format!("a new one, for {}", spell(*asked)),
        };
        let (restarts, roles) = if enrolment.allow_restarts {
            ("allowed", format!("ClusterRoles {DELIVERY_ROLE} and {RESTARTS_ROLE}"))
        } else {
            ("not allowed; see --allow-restarts", format!("ClusterRole {DELIVERY_ROLE}"))
        };
        let or_none = |list: String| if list.is_empty() { "none".to_owned() } else { list };
        let labels = changes.after.labels.iter().map(|(key, value)| format!("{key}={value}"));
        let Key { namespace, name } = account.key();
        let footer = match token {
            None => "This was a dry run, and nothing was changed.".to_owned(),
            Some(_) => format!(
                "\
The operator renews the token every day, or after a third of its life if that is sooner.

To add a team from Git, bind {roles} in its namespace to:
  subjects:
  - kind: ServiceAccount
    namespace: {namespace}
    name: {name}"
            ),
        };
        write!(
            f,
            "\
{verb} {profile}.
  Server:      {server}
  Namespaces:  {namespaces}
  Labels:      {labels}
  Restarts:    {restarts}
  Credential:  Secret {credential}
  Token:       {lifetime}
{effects}
{footer}",
            profile = entry.profile,
            server = endpoint.server,
            namespaces = or_none(commas(namespaces)),
            labels = or_none(commas(labels)),
            credential = entry.credential(),
        )
    }
}
