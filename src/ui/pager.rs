//! Long output.

use std::io::Write;

pub(super) fn page(bytes: &[u8]) -> std::io::Result<()> {
    super::waiting::pause();
    std::io::stdout().write_all(bytes)
}
