//! The command line: arguments in, one call to `ops`, the report out.

mod answer;
mod approve;
mod block;
mod checkpoint;
mod claim;
mod clear;
mod complete;
mod completions;
mod demo;
mod dialogue;
mod diff;
mod discover;
mod doctor;
mod done;
mod gc;
mod graph;
mod handoff;
pub mod help;
mod hook;
mod init;
mod land;
mod log;
pub mod man;
mod mcp;
mod new;
mod next;
mod offer;
mod opening;
mod pause;
mod progress;
mod release;
mod renumber;
mod report;
mod rollback;
mod run;
mod shared;
mod status;
mod step;
mod sync;
mod tasks;
mod unblock;
mod undo;
mod verify;
mod watch;
mod why;
mod worktree;

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::{Parser, Subcommand};

use self::opening::{open, open_as_it_is, open_for_proof, open_for_work};
use crate::error::{Code, Exit, Failure};
use crate::ui::Ui;

/// Run AI coding agents through spec-driven features, one checked and undoable step at a time
#[derive(Parser)]
#[command(name = "git-speckit", bin_name = "git speckit", version, max_term_width = 100)]
pub struct Cli {
    /// Run as if started in this folder
    #[arg(short = 'C', value_name = "PATH", global = true, display_order = 900)]
    directory: Option<PathBuf>,

    /// Print the result as JSON, and never ask a question
    #[arg(long, global = true, display_order = 900)]
    json: bool,

    #[command(subcommand)]
    command: Option<Command>,
}

/// Declares the subcommands, under the headings that help shows. Each is a module with its `Args`, `HELP` and `run`.
macro_rules! commands {
    ($($title:literal { $($(#[$summary:meta])* $variant:ident $module:ident,)* })*) => {
        #[derive(Subcommand)]
        #[command(defer = true)]
        enum Command {
            $($($(#[$summary])* $variant($module::Args),)*)*
        }

        const GROUPS: &[(&str, &[help::Entry])] = &[$(($title, &[$(help::Entry {
            name: stringify!($module),
            help: &$module::HELP,
            add_arguments: <$module::Args as clap::Args>::augment_args,
        },)*]),)*];

        impl Command {
            fn name(&self) -> &'static str {
                match self {
                    $($(Command::$variant(_) => stringify!($module),)*)*
                }
            }

            fn run(self, ui: &Ui) -> Result<Exit> {
                match self {
                    $($(Command::$variant(args) => $module::run(ui, args),)*)*
                }
            }
        }
    };
}

commands! {
    "Everyday" {
        /// Show where each feature stands
        Status status,
        /// Take a rough idea to verified code, asking only what matters
        New new,
        /// Take a feature from its spec to merged, one checked step at a time
        Run run,
        /// Answer what a feature asks, and go on
        Answer answer,
        /// Approve something that waits for you
        Approve approve,
        /// Merge a finished feature, or open and merge its pull request
        Land land,
        /// Take back the last thing that the tool did to a feature, or in this worktree
        Undo undo,
    }
    "Look" {
        /// Show the next step, and why
        Next next,
        /// List tasks and their states
        Tasks tasks,
        /// Show the teams, waves and critical path of the remaining tasks
        Graph graph,
        /// Show what has happened
        Log log,
        /// Sum up progress, time, cost and setbacks, as text, Markdown or a page
        Report report,
        /// Show the task, requirement, agent and gates behind a line
        Why why,
    }
    "Work" {
        /// Do exactly one step
        Step step,
        /// End a run after its current step
        Pause pause,
        /// Run the gates on a commit and record the result
        Verify verify,
        /// Accept, document and write up a finished feature
        Complete complete,
    }
    "Hold work, for agents that drive themselves" {
        /// Claim a feature or a task for this worktree
        Claim claim,
        /// Check, commit and record the claimed step
        Done done,
        /// Note how the claimed step stands, and renew the claim
        Progress progress,
        /// Give up a claim, keeping its files
        Release release,
        /// Record why a feature or a task cannot go on
        Block block,
        /// Let a blocked feature or task go on
        Unblock unblock,
        /// Propose work that was found as a new task
        Discover discover,
        /// Note where a pull request stands, so that its agent can end without waiting for QA
        Handoff handoff,
    }
    "Recover" {
        /// Save HEAD, the index and all files that are not ignored
        Checkpoint checkpoint,
        /// Show what has changed since a checkpoint
        Diff diff,
        /// Go back to a checkpoint
        Rollback rollback,
        /// Discard a feature's state, branch and worktree
        Clear clear,
        /// Give a feature a new number, when another has the same
        Renumber renumber,
    }
    "Many worktrees and clones" {
        /// Show every worktree, clean up finished ones and restart stalled ones
        Watch watch,
        /// List worktrees, add a feature's, or remove or restore one without losing anything
        Worktree worktree,
        /// Share claims, events and notes through a remote
        Sync sync,
    }
    "Set up" {
        /// Watch a scripted agent build a small feature in a scratch repository
        Demo demo,
        /// Show what the project is, and install the hooks
        Init init,
        /// Check git, the agent, gates, hooks, settings and state, and name each remedy
        Doctor doctor,
        /// Expire old checkpoints, backups and transcripts, and pack the state
        Gc gc,
        /// Print the script that completes `git speckit` in bash, zsh or fish
        Completions completions,
        /// Serve the operations to an agent over the Model Context Protocol, on stdio
        Mcp mcp,
        /// What the installed hooks call
        #[command(hide = true)]
        Hook hook,
    }
}

pub fn main() -> Exit {
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        // The quick parser has no groups and no examples to show.
        Err(error) => return refuse_usage(&help::definition().try_get_matches().err().unwrap_or(error)),
    };
    let ui = Ui { json: cli.json };
    let is_bare = cli.command.is_none();
    let command = cli.command.unwrap_or(Command::Status(Default::default()));
    // These answer another program, whose terminal it is.
    let _waiting = (!matches!(command, Command::Hook(_) | Command::Mcp(_) | Command::Completions(_)))
        .then(|| ui.waiting(command.name()));
    let run = || {
        crate::ui::note_folder(|| cli.directory.as_deref().map_or(Ok(()), change_to))?;
        command.run(&ui).map_err(|error| if is_bare { with_first_steps(error) } else { error })
    };
    let exit = run().unwrap_or_else(|error| ui.fail(&error));
    opening::close(&ui);
    exit
}

fn change_to(directory: &Path) -> Result<()> {
    std::env::set_current_dir(directory).map_err(|cause| {
        let message = format!("cannot change to {}: {cause}", directory.display());
        Failure::new(Code::BadDirectory, message, "Check the path after -C.").into()
    })
}

/// Whoever types only `git speckit`, and outside a repository, has most likely just installed it.
fn with_first_steps(error: anyhow::Error) -> anyhow::Error {
    if !Failure::is(&error, Code::NotARepository) {
        return error;
    }
    let hint = "Change to your project's folder, or run `git init` there. `git speckit new` then builds a feature.\n\
                `git speckit demo` shows the tool at work without a project, and `git speckit -h` lists the commands.";
    Failure { hint: hint.to_owned(), ..Failure::of(&error) }.into()
}

fn refuse_usage(error: &clap::Error) -> Exit {
    if error.use_stderr() && std::env::args_os().any(|arg| arg == "--json") {
        let text = error.render().to_string();
        let message = text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ").trim();
        let failure = Failure::new(
            Code::Usage,
            message,
            "`git speckit -h` lists the commands, and `git speckit COMMAND -h` their options.",
        );
        return Ui { json: true }.fail(&failure.exit(Exit::Usage).into());
    }
    crate::ui::print_usage(error);
    if error.use_stderr() { Exit::Usage } else { Exit::Success }
}
