//! `git speckit watch`

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::help::Help;
use super::shared::show_run;
use crate::config::parse_duration;
use crate::error::Exit;
use crate::ops::watch::schedule::{self, Scheduler};
use crate::ops::watch::{self, Request};
use crate::store::Fix;
use crate::ui::Ui;

pub const HELP: Help = Help {
    about: "Gives each worktree a verdict, and a fix if it needs one. Without `--fix` or `--dispatch` it changes \
            nothing. A worktree is saved in a ref before it is removed, and one that the tool has had no part in \
            gets no agent until it is adopted.",
    examples: &[
        ("What needs attention", "git speckit watch"),
        ("Clean up, and restart what has stalled", "git speckit watch --fix --dispatch"),
        ("Hand a worktree of your own to the tool", "git speckit watch adopt ../fix-typo"),
        ("Take a planned fix for your own agent", "git speckit watch claim ../app.worktrees/001-notes resume"),
        ("In that worktree, do what is left of it", "git speckit watch work"),
        ("Clean up and restart every half hour", "git speckit watch schedule install --dispatch --interval 30m"),
        ("See whether that runs", "git speckit watch schedule status"),
        ("Stop it", "git speckit watch schedule uninstall"),
    ],
};

const LIVE_INTERVAL: Duration = Duration::from_secs(2);
const WAIT_INTERVAL: Duration = Duration::from_secs(15 * 60);

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,

    /// Also list the worktrees that are ok
    #[arg(long)]
    all: bool,

    #[command(flatten)]
    stale: Stale,

    /// Fast-forward the main checkout, free dead claims, prune, carry reviews and remove what is done
    #[arg(long)]
    fix: bool,

    /// Claim each fix in the plan, and start a detached run for it
    #[arg(long)]
    dispatch: bool,

    /// Keep the board current until interrupted
    #[arg(long, conflicts_with_all = ["fix", "dispatch", "gate", "wait"])]
    live: bool,

    /// Change nothing; exit 2 with a line for each item if a pass would do something, else 0
    #[arg(long, conflicts_with_all = ["fix", "dispatch", "wait"])]
    gate: bool,

    /// Repeat --gate until it fires
    #[arg(long, conflicts_with_all = ["fix", "dispatch"])]
    wait: bool,

    /// The time between looks [default: 15m with --wait, 2s with --live]
    #[arg(long, value_name = "TIME", value_parser = parse_minutes)]
    interval: Option<Duration>,

    /// End --wait after this long
    #[arg(long, value_name = "TIME", value_parser = parse_minutes, default_value = "110m")]
    max_time: Duration,
}

#[derive(clap::Args)]
struct Stale {
    /// Quiet minutes before work is stale, by phase: planning, tests, development, review, qa, merging, done, idle
    #[arg(long, value_name = "PHASE=MINUTES,…")]
    stale: Vec<String>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Let watch repair and land a worktree that the tool has had no part in
    Adopt {
        /// The worktree's path, folder name, branch or feature
        path: PathBuf,

        /// Count its uncommitted changes as its work, so that the next step commits them
        #[arg(long)]
        with_changes: bool,
    },
    /// Claim a fix from the plan for an agent that you start yourself
    Claim {
        /// The worktree's path, folder name, branch or feature
        path: PathBuf,

        /// The fix that the plan has for it
        #[arg(value_parser = one_of(Fix::ALL.iter().copied().filter(|fix| fix.needs_worker()), Fix::name))]
        fix: Fix,
    },
    /// Carry out this worktree's claimed fix, and go on with its run
    Work {
        /// The claim that a watcher took for this process
        #[arg(long, value_name = "ID", hide = true)]
        claim: Option<String>,
    },
    /// Have systemd, launchd or cron run passes
    #[command(subcommand)]
    Schedule(Schedule),
}

#[derive(clap::Subcommand)]
enum Schedule {
    /// Install this repository's schedule, or replace it
    Install {
        #[command(flatten)]
        mode: Mode,

        #[command(flatten)]
        stale: Stale,

        /// The time between passes
        #[arg(long, value_name = "TIME", value_parser = parse_minutes, default_value = "15m")]
        interval: Duration,

        /// The scheduler to use, in place of the first that is there
        #[arg(long, value_name = "SCHEDULER", value_parser = one_of(Scheduler::ALL, Scheduler::name))]
        with: Option<Scheduler>,
    },
    /// Show whether a schedule is installed and running
    Status,
    /// Remove the schedule
    Uninstall,
    /// One scheduled pass, with its lines in the day's log
    #[command(hide = true)]
    Pass {
        #[command(flatten)]
        mode: Mode,

        #[command(flatten)]
        stale: Stale,
    },
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
struct Mode {
    /// Only log what a pass would do
    #[arg(long)]
    gate_only: bool,

    /// Run --fix and --dispatch
    #[arg(long)]
    dispatch: bool,
}

fn one_of<T: Copy + Send + Sync + 'static>(
    all: impl IntoIterator<Item = T>,
    name: fn(T) -> &'static str,
) -> impl TypedValueParser<Value = T> {
    let all: Vec<T> = all.into_iter().collect();
    PossibleValuesParser::new(all.iter().copied().map(name))
        .try_map(move |text| all.iter().copied().find(|it| name(*it) == text).ok_or("not a possible value"))
}

/// A bare number is minutes, as in `--stale`.
fn parse_minutes(text: &str) -> Result<Duration, String> {
    parse_duration(text).or_else(|why| text.parse::<f64>().map_or(Err(why), |_| parse_duration(&format!("{text}m"))))
}

impl Stale {
    fn request(self, acts: bool) -> Request {
        let stale = (!self.stale.is_empty()).then(|| self.stale.join(","));
        Request { stale, all: false, fix: acts, dispatch: acts }
    }
}

pub fn run(ui: &Ui, args: Args) -> Result<Exit> {
    // The gate changes nothing, so it does not even join what was fetched.
    let context = if args.gate || args.wait { super::open_as_it_is() } else { super::open(&[]) }?;
    let progress = ui.progress(true);
    let request =
        Request { all: args.all || ui.json, fix: args.fix, dispatch: args.dispatch, ..args.stale.request(false) };
    match args.command {
        Some(Command::Adopt { path, with_changes }) => ui.show(&watch::adopt(&context, &path, with_changes)?),
        Some(Command::Claim { path, fix }) => ui.show(&watch::claim(&context, &progress, &path, fix)?),
        Some(Command::Work { claim }) => show_run(ui, watch::work(&context, &progress, claim.as_deref())),
        Some(Command::Schedule(Schedule::Install { mode, stale, interval, with })) => {
            ui.show(&schedule::install(&context, &stale.request(mode.dispatch), interval, with)?)
        }
        Some(Command::Schedule(Schedule::Status)) => ui.show(&schedule::status(&context)?),
        Some(Command::Schedule(Schedule::Uninstall)) => ui.show(&schedule::uninstall(&context)?),
        Some(Command::Schedule(Schedule::Pass { mode, stale })) => {
            schedule::pass(&context, &progress, &stale.request(mode.dispatch)).map(|()| Exit::Success)
        }
        None if args.live => {
            let mut screen = ui.screen();
            watch::live(&context, &request, args.interval.unwrap_or(LIVE_INTERVAL), &mut |board| screen.show(board))?;
            Ok(Exit::Success)
        }
        None if args.gate || args.wait => {
            let due = match args.gate {
                true => watch::gate(&context, &request)?,
                false => watch::wait(&context, &request, args.interval.unwrap_or(WAIT_INTERVAL), args.max_time)?,
            };
            ui.show(&due).map(|_| due.exit())
        }
        None => ui.show(&watch::watch(&context, &progress, &request)?),
    }
}
