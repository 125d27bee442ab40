//! `git speckit handoff`

use anyhow::Result;

use crate::error::Exit;
use crate::ops;
use crate::ui::Ui;

#[derive(clap::Args)]
pub struct Args {
    /// The QA run to wait for [default: the newest of speckit.qaWorkflow on the pull request's head]
    #[arg(long, value_name = "ID")]
    run: Option<u64>,

    /// A note for whoever takes the work up; it is posted on the pull request
    #[arg(short, long, value_name = "NOTE", allow_hyphen_values = true)]
    message: Option<String>,
}

pub fn run(ui: &Ui, args: Args) -> Result<Exit> {
    ui.show(&ops::handoff::handoff(&super::open(&[])?, &ui.progress(false), args.run, args.message.as_deref())?)
}
