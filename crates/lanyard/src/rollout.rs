//! `lanyard rollout`: changes that reach one wave of clusters at a time.

use std::time::Duration;

use anyhow::{Context, Result};
use k8s_openapi::jiff::Timestamp;
use lanyard_modules::ALL;
use lanyard_runtime::command::Mode;
use lanyard_secrets::commands::{self, RolloutAction, RolloutRequest, Until};

use crate::output::{self, Format};
use crate::sync::{TargetArgs, timeout};

const ANSWER_TIMEOUT: Duration = Duration::from_secs(30);
const WAIT_TIMEOUT: Duration = Duration::from_mins(5);

/// The subcommands of `lanyard rollout`.
#[derive(clap::Subcommand)]
pub enum Command {
    /// Show each wave, what the rollout waits for and the next command; exit 1 if it has halted
    Status(RolloutStatusArgs),
    /// Let the next wave that needs approval start, once the waves ahead of it are healthy
    Approve {
        /// Approve this wave only, counted from 1
        #[arg(long, value_name = "N")]
        wave: Option<u32>,
        #[command(flatten)]
        action: ActionArgs,
    },
    /// Return every cluster to the previous revision, and hold that until `resume`
    Undo {
        /// Exit 0 only once the previous revision is on every cluster
        #[arg(long)]
        wait: bool,
        #[command(flatten)]
        action: ActionArgs,
    },
    /// After `undo`, roll out the store's latest version; after a halt, try the wave again
    Resume(ActionArgs),
    /// Send the revision to all remaining clusters now, with no approval, pause or check
    Promote(ActionArgs),
}

/// The arguments of `lanyard rollout status`.
#[derive(clap::Args)]
pub struct RolloutStatusArgs {
    /// Exit 0 only once the revision has passed every wave and the SyncedSecret is Ready
    #[arg(long)]
    wait: bool,
    /// How long to wait
    #[arg(long, value_name = "DURATION", value_parser = timeout, default_value = "1h", requires = "wait")]
    timeout: Duration,
    /// How to print
    #[arg(long, short, value_name = "FORMAT", value_enum, default_value_t)]
    output: Format,
    #[command(flatten)]
    target: TargetArgs,
}

/// The arguments of the commands that change a rollout.
#[derive(clap::Args)]
pub struct ActionArgs {
    /// Go on only if the SyncedSecret is at this revision, as `rollout status` showed it
    #[arg(long, value_name = "N")]
    revision: Option<u64>,
    /// How long to wait; a command with no answer by then is taken back [default: 30s, or 5m for
    /// `undo --wait`]
    #[arg(long, value_name = "DURATION", value_parser = timeout)]
    timeout: Option<Duration>,
    /// Check and print what would be done, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    target: TargetArgs,
}

/// Runs one subcommand.
pub async fn execute(command: Command) -> Result<()> {
    let (action, until, args) = match command {
        Command::Status(args) => return status(args).await,
        Command::Approve { wave, action } => (RolloutAction::Approve(wave), Until::Asked, action),
        Command::Undo { wait, action } => (RolloutAction::Undo, Until::of_flag(wait), action),
        Command::Resume(action) => (RolloutAction::Resume, Until::Asked, action),
        Command::Promote(action) => (RolloutAction::Promote, Until::Asked, action),
    };
    let timeout = args.timeout.unwrap_or(match until {
        Until::Asked => ANSWER_TIMEOUT,
        Until::Everywhere => WAIT_TIMEOUT,
    });
    let (revision, mode) = (args.revision, Mode::of_flag(args.dry_run));
    let request = RolloutRequest { action, revision, until, timeout, mode };
    let target = args.target.connect().await?;
    let interrupted = lanyard_runtime::termination().context("cannot catch signals")?;
    Ok(commands::send_command(&target, request, interrupted, &output::Stdio).await?)
}

async fn status(args: RolloutStatusArgs) -> Result<()> {
    let target = args.target.connect().await?;
    let mut waited = Ok(());
    if args.wait {
        waited = commands::wait_for_rollout(&target, args.timeout, &output::Progress).await;
    }
    // The waves are shown however the wait has ended, and its error comes first.
    let detail = commands::detail(&target, &ALL).await;
    if let Ok(detail) = &detail {
        output::report(args.output, detail, || detail.rollout_table(Timestamp::now()))?;
    }
    let detail = waited.and(detail)?;
    let verdict = if args.wait { detail.check_ready() } else { detail.check_not_halted() };
    Ok(verdict?)
}
