//! `git speckit hook`, which the installed hooks call.

use std::ffi::OsString;
use std::io::Read;

use anyhow::Result;

use super::help::Help;
use crate::error::Exit;
use crate::ops::hook::{self, Report};
use crate::ui::Ui;

pub const HELP: Help =
    Help { about: "The hooks that `init` installs call this with their name and git's arguments.", examples: &[] };

#[derive(clap::Args)]
pub struct Args {
    name: Hook,

    /// What git gave the hook
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    arguments: Vec<OsString>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Hook {
    PrePush,
    PostMerge,
    PostCommit,
    SessionStart,
}

pub fn run(ui: &Ui, args: Args) -> Result<Exit> {
    crate::store::silence_notifications();
    // Pre-push only reads.
    let open = super::open_as_it_is;
    let first = args.arguments.first().and_then(|first| first.to_str());
    let report = match args.name {
        Hook::PrePush => {
            let mut updates = Vec::new();
            std::io::stdin().read_to_end(&mut updates)?;
            hook::pre_push(open(), &String::from_utf8_lossy(&updates))
        }
        Hook::PostMerge => open().and_then(|context| hook::post_merge(&context, first == Some("1"))),
        Hook::PostCommit => open().and_then(|context| hook::post_commit(&context)),
        Hook::SessionStart => open().and_then(|context| hook::session_start(&context)),
    };
    // A fault of ours must not stop the user's git command.
    let report = report.unwrap_or_else(|error| Report::skipped(&error));
    ui.warn(&report.warnings);
    ui.show(&report)
}
