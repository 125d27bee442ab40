//! Keeping other people's text inert wherever a terminal may show it, now or later from `git log`,
//! and wherever a shell may be given it.

use std::borrow::Cow;

use bstr::ByteSlice;

/// Whether the character can move the cursor, change colours or reorder the text around it.
pub fn is_harmful(c: char) -> bool {
    (c.is_control() && c != '\n' && c != '\t') || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// `text` with control and reordering characters spelt out.
pub fn harmless(text: &str) -> Cow<'_, str> {
    if !text.contains(is_harmful) {
        return text.into();
    }
    text.replace("\r\n", "\n")
        .chars()
        .map(|c| if is_harmful(c) { c.escape_default().to_string() } else { c.to_string() })
        .collect()
}

pub fn on_one_line(text: &str) -> String {
    harmless(text).replace(['\n', '\t'], " ")
}

/// The same JSON value, with escapes for the harmful characters that JSON allows as they are.
pub fn json(text: String) -> String {
    const FIRST_BYTES: [u8; 3] = [0x7f, 0xc2, 0xe2];
    let Some(first) = text.as_bytes().find_byteset(FIRST_BYTES) else { return text };
    let mut escaped = text[..first].to_owned();
    for c in text[first..].chars() {
        if is_harmful(c) { escaped += &format!("\\u{:04x}", u32::from(c)) } else { escaped.push(c) }
    }
    escaped
}

/// `git speckit VERB FEATURE`, ready to paste into a shell. Options belong in `verb`.
pub fn command_for(verb: &str, feature: &str) -> String {
    format!("git speckit {verb} {}{}", if feature.starts_with('-') { "-- " } else { "" }, shell_words::quote(feature))
}

/// `git speckit VERB` for the worktree at `path`, wherever the shell is.
pub fn command_in(path: &std::path::Path, verb: &str) -> String {
    format!("git -C {} speckit {verb}", shell_words::quote(&path.to_string_lossy()))
}
