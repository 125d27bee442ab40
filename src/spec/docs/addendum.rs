//! Adding a section to the end of a document that people edit too.

use anyhow::Result;

use super::saved;

/// `bytes` with `section` at the end, in the file's own encoding and line ending, unless it is there.
pub fn append(bytes: &[u8], name: &str, section: &str) -> Result<Vec<u8>> {
    let text = saved::editable(bytes, name)?;
    let ending = saved::line_ending(&text);
    let section = section.replace('\n', ending);
    Ok(match text.trim_end() {
        _ if text.contains(&section) => bytes.to_vec(),
        "" => saved::replace(bytes, &section),
        text => saved::replace(bytes, &format!("{text}{ending}{ending}{section}")),
    })
}
