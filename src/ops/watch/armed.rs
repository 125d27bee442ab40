//! Whether anything is watching this repository.

use anyhow::Result;

use crate::catalog::Context;
use crate::store::{Presence, new_id};

const WAITER: &str = "watch-wait";
const BOARD: &str = "watch-board-";

/// The setting in which `watch schedule install` notes what it has installed.
pub(super) const SCHEDULE: &str = "speckit.schedule";

/// Whether a `--wait`, a `--live` board or a schedule is active.
pub fn is_watched(context: &Context) -> bool {
    let store = context.store();
    let signs = store.local_path("live", WAITER).parent().and_then(|folder| std::fs::read_dir(folder).ok());
    let mut names = signs.into_iter().flatten().flatten().filter_map(|entry| entry.file_name().into_string().ok());
    context.repo.config_value(SCHEDULE).is_some_and(|installed| !installed.is_empty())
        || names.any(|name| (name == WAITER || name.starts_with(BOARD)) && store.is_present(&name))
}

/// Makes this process the repository's one waiter, unless there is one.
pub fn arm(context: &Context) -> Result<Option<Presence>> {
    let store = context.store();
    let _turn = store.lock(WAITER)?;
    (!store.is_present(WAITER)).then(|| store.announce(WAITER)).transpose()
}

/// Shows that a live board is open, for as long as the result is kept.
pub fn open_board(context: &Context) -> Result<Presence> {
    context.store().announce(&format!("{BOARD}{}", new_id()))
}
