//! Opening the repository around the current folder, and what a command owes it after writing.

use std::cell::Cell;

use anyhow::Result;

use crate::catalog::Context;
use crate::error::{Code, Failure};
use crate::git::Repo;
use crate::ops::locate::with_fetched;
use crate::ops::sync;
use crate::ui::Ui;

thread_local! {
    /// What the command opened, if sync was off there. It spares [`close`] a second opening.
    static UNSHARED: Cell<Option<Context>> = const { Cell::new(None) };
}

fn remembered(context: Context) -> Context {
    UNSHARED.set(matches!(sync::is_on(&context), Ok(false)).then(|| context.clone()));
    context
}

/// `flags` override the settings.
pub fn open(flags: &[(&str, String)]) -> Result<Context> {
    Context::open(&std::env::current_dir()?, flags).map(with_fetched).map(remembered)
}

/// Without joining what was fetched, which is a write.
pub fn open_as_it_is() -> Result<Context> {
    Context::open(&std::env::current_dir()?, &[]).map(remembered)
}

/// For commands that use the remote anyway, and so can start from a checkout without the base branch.
pub fn open_for_work(flags: &[(&str, String)]) -> Result<Context> {
    Context::open_fetching_base(&std::env::current_dir()?, flags).map(with_fetched).map(remembered)
}

/// For questions about commits, which a checkout without any branch can answer too.
pub fn open_for_proof() -> Result<Context> {
    match open(&[]) {
        Err(error) if Failure::is(&error, Code::NoBase) => {
            Context::detached(Repo::discover(&std::env::current_dir()?)?, &[]).map(with_fetched)
        }
        opened => opened,
    }
}

/// For a command that may turn sync on, so that [`close`] reads the settings anew.
pub fn expect_new_settings() {
    UNSHARED.set(None);
}

/// If the command wrote anything, renews this worktree's claims and publishes what is new.
pub fn close(ui: &Ui) {
    let unshared = UNSHARED.take();
    if !crate::store::take_has_written() || unshared.is_some_and(|context| sync::renew_claims(&context).is_ok()) {
        return;
    }
    // The command may have removed the worktree that it ran in, and then nothing is owed.
    if let Ok(context) = open(&[]) {
        sync::after_writing(&context, &ui.progress(false));
    }
}
