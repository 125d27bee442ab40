//! Writing edited text back the way its file was saved: same BOM, encoding and line ending.

use std::borrow::Cow;

use anyhow::Result;
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

use crate::fail;

/// The text of a file that is about to be edited. Bytes that would not survive the edit are refused.
pub fn editable<'a>(bytes: &'a [u8], name: &str) -> Result<Cow<'a, str>> {
    let (text, _, damaged) = UTF_8.decode(bytes);
    if damaged {
        let line = text.split('\u{fffd}').next().unwrap_or_default().matches('\n').count() + 1;
        fail!("bad_encoding", format!("{name}:{line} is not valid UTF-8"), "Save the file as UTF-8.");
    }
    Ok(text)
}

/// `text` in the encoding of `original`, without a BOM.
pub fn encode(original: &[u8], text: &str) -> Vec<u8> {
    match Encoding::for_bom(original) {
        Some((encoding, _)) if encoding == UTF_16LE => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        Some((encoding, _)) if encoding == UTF_16BE => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        _ => text.into(),
    }
}

/// The whole file with `text` as its content.
pub fn replace(original: &[u8], text: &str) -> Vec<u8> {
    let bom = Encoding::for_bom(original).map_or(0, |(_, length)| length);
    [&original[..bom], &encode(original, text)].concat()
}

pub fn line_ending(text: &str) -> &'static str {
    if text.contains("\r\n") { "\r\n" } else { "\n" }
}
