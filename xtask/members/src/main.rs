//! `lanyard-members`: plays many member clusters, and the floor's client for them.
//!
//! It shares the cores with the operator, so it is a package that is built beside the product and
//! optimised alike. `fakekube` cannot serve here, since it keeps every version of every object parsed.

mod api;
mod floor;
mod member;
mod object;
mod refusal;
mod request;
mod server;
mod store;

use std::io::{self, Write};
use std::sync::Arc;

use anyhow::{Context, Result};
use lanyard_members::{Command, Counts, Setup};
use serde::Serialize;

use self::member::Member;

fn main() -> Result<()> {
    lanyard_net::install_tls_provider();
    let mut lines = io::stdin().lines();
    let setup: Setup = serde_json::from_str(&lines.next().context("there is no setup")??)?;
    let members = server::start(setup)?;
    answer(Ok(Vec::from_iter(members.iter().map(|member| member.address))))?;
    for line in lines {
        match serde_json::from_str(&line?)? {
            Command::Count => answer(Ok(count(&members))),
            Command::AddNamespaces(namespaces) => {
                answer(members.iter().try_for_each(|member| member.add(&namespaces)))
            }
            Command::Check(copies) => {
                answer(members.iter().try_for_each(|member| member.check(&copies)))
            }
            Command::Floor(work, copies) => answer(floor::time(&members, work, &copies)),
        }?;
    }
    Ok(())
}

fn count(members: &[Arc<Member>]) -> Counts {
    let each = members.iter().map(|member| member.counts());
    each.fold(Counts::default(), |sum, one| Counts {
        connections: sum.connections + one.connections,
        most_connections: sum.most_connections.max(one.connections),
        handshakes: sum.handshakes + one.handshakes,
        watches: sum.watches + one.watches,
        requests: sum.requests + one.requests,
        writes: sum.writes + one.writes,
        listed: sum.listed + one.listed,
        changes: sum.changes + one.changes,
        last_change: sum.last_change.max(one.last_change),
        unsupported: sum.unsupported.or(one.unsupported),
    })
}

fn answer(outcome: Result<impl Serialize>) -> Result<()> {
    let line = serde_json::to_string(&outcome.map_err(|error| format!("{error:#}")))?;
    Ok(writeln!(io::stdout(), "{line}")?)
}
