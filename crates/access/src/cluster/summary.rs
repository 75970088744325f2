//! What `lanyard cluster add` reports.

use std::fmt;

use lanyard_authority::Token;
use lanyard_runtime::Key;
use lanyard_runtime::inspect::HubReader;
use lanyard_runtime::text::commas;

use super::changes::{ClusterChanges, spell};
use super::delivery::SecretDelivery;
use super::hub::Hub;
use crate::enrolment::{
    ALL_NAMESPACES_EXPOSURE, ARGO_RESTARTS_ROLE, DELIVERY_ROLE, Enrolment, RESTARTS_ROLE,
};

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
    let state = delivery.state(&reader, &hub.scope).await;
    let recorded = reader.seen(delivery.recorded(&hub.kube, &hub.instance).await);
    let recorded = recorded.ok().and_then(|mut by_cluster| by_cluster.remove(cluster));
    let mut copies = changes.copies(cluster, &state, &recorded.unwrap_or_default());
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
            let argo = format!("(and {ARGO_RESTARTS_ROLE}, for Argo Rollouts)");
            ("allowed", format!("ClusterRoles {DELIVERY_ROLE} and {RESTARTS_ROLE} {argo}"))
        } else {
            ("not allowed; see --allow-restarts", format!("ClusterRole {DELIVERY_ROLE}"))
        };
        let adoption =
            if enrolment.allow_adoption { "allowed" } else { "not allowed; see --allow-adoption" };
        let or_none = |list: String| if list.is_empty() { "none".to_owned() } else { list };
        let labels = changes.after.labels.iter().map(|(key, value)| format!("{key}={value}"));
        let Key { namespace, name } = account.key();
        let namespaces = match (enrolment.all_namespaces, namespaces.is_empty()) {
            (false, _) => or_none(commas(namespaces)),
            (true, true) => "all".to_owned(),
            (true, false) => format!("all; {} also by name", commas(namespaces)),
        };
        let exposure = match enrolment.all_namespaces {
            true => format!(
                "\n{ALL_NAMESPACES_EXPOSURE}\nTo end that, pass --all-namespaces=false, and name \
                 the teams that stay in --namespaces.\n"
            ),
            false => String::new(),
        };
        let renewal = "The operator renews the token every day, or after a third of its life if that is sooner.";
        let footer = match token {
            None => "This was a dry run, and nothing was changed.".to_owned(),
            Some(_) if enrolment.all_namespaces => renewal.to_owned(),
            Some(_) => format!(
                "\
{renewal}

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
  Adoption:    {adoption}
  Credential:  Secret {credential}
  Token:       {lifetime}
{effects}{exposure}
{footer}",
            profile = entry.profile,
            server = endpoint.server,
            labels = or_none(commas(labels)),
            credential = entry.credential(),
        )
    }
}
