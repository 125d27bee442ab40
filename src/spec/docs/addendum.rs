//! Adding a section to the end of a document that people edit too.

use anyhow::Result;

use super::saved;
use crate::spec::text::{checked_markdown, markdown};

/// `bytes` with `section` at the end, in the file's own encoding and line ending, unless it is there.
pub fn append(bytes: &[u8], name: &str, section: &str) -> Result<Vec<u8>> {
    let text = checked_markdown(bytes, name)?.replace("\r\n", "\n");
    if text.contains(&*markdown(section.as_bytes())) {
        return Ok(bytes.to_vec());
    }
    let endings = if text.is_empty() { 2 } else { text.bytes().rev().take(2).take_while(|it| *it == b'\n').count() };
    Ok(saved::appended(bytes, &("\n".repeat(2 - endings) + section)))
}
