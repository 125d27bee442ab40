//! Long output goes through git's pager. Only output that a terminal cannot show at once does, so a
//! short answer starts no process.

use std::io::Write;

use super::waiting;

/// Writes to stdout. `bytes` are harmless already.
pub(super) fn page(bytes: &[u8]) -> std::io::Result<()> {
    waiting::pause();
    let mut stdout = std::io::stdout();
    let is_long = terminal_size::terminal_size_of(&stdout)
        .is_some_and(|(_, height)| bstr::ByteSlice::lines(bytes).count() >= usize::from(height.0));
    if is_long && crate::git::Repo::pager().is_some_and(|pager| crate::process::page(&pager, bytes)) {
        return Ok(());
    }
    stdout.write_all(bytes)
}
