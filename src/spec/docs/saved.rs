//! Writing edited text back the way its file was saved: same BOM, encoding and line ending.

use std::borrow::Cow;
use std::ops::Range;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

use crate::spec::visible::Origins;

/// A range of the text, and what to put there.
pub type Splice = (Range<usize>, String);

/// The text of a file that is about to be rewritten; none if some of its bytes would not survive that.
pub fn editable(bytes: &[u8]) -> Option<Cow<'_, str>> {
    let (text, _, damaged) = UTF_8.decode(bytes);
    (!damaged).then_some(text)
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
    ["\r\n", "\n", "\r"].into_iter().find(|ending| text.contains(ending)).unwrap_or("\n")
}

/// `bytes` with these changes to their [`markdown`](crate::spec::text::markdown), and not one other
/// byte changed. Of two changes that overlap, the first is made.
pub fn spliced(bytes: &[u8], mut splices: Vec<Splice>) -> Vec<u8> {
    splices.sort_by_key(|(range, _)| range.start);
    splices.dedup();
    let (encoding, bom) = Encoding::for_bom(bytes).unwrap_or((UTF_8, 0));
    let text = UTF_8.decode(bytes).0;
    let (origins, ends_lines_with_cr) = (Origins::of(&text), line_ending(&text) == "\r");
    // How many bytes of the file the next stretch of text came from.
    let length = |rest: &[u8], part: &str| match encoding == UTF_8 {
        true if rest.starts_with(part.as_bytes()) => part.len(),
        true => part.chars().fold(0, |at, _| at + bstr::decode_utf8(&rest[at..]).1),
        false => rest.len().min(2 * part.encode_utf16().count()),
    };
    let mut edited = bytes[..bom].to_vec();
    let (mut rest, mut read) = (&bytes[bom..], 0);
    for (range, replacement) in splices.into_iter().filter(|(range, _)| range.start <= range.end) {
        let range = origins.range(&range);
        if range.start < read {
            continue;
        }
        let (kept, after) = rest.split_at(length(rest, &text[read..range.start]));
        edited.extend(kept);
        edited.extend(encode(bytes, &if ends_lines_with_cr { replacement.replace('\n', "\r") } else { replacement }));
        read = range.end;
        rest = &after[length(after, &text[range])..];
    }
    edited.extend(rest);
    edited
}

/// `existing`, byte for byte, followed by `added` in its encoding and with its line ending.
pub fn appended(existing: &[u8], added: &str) -> Vec<u8> {
    [existing, &encode(existing, &added.replace('\n', line_ending(&UTF_8.decode(existing).0)))].concat()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::spec::text::markdown;

    #[test]
    fn a_splice_changes_only_its_target() {
        let pieces =
            ["a", " ", "\n", "\r", "\r\n", "\u{a0}", "•", "é", "\u{fffd}", "😀", "\x1b[1m", "\u{200b}", "\u{200d}"];
        let starts: [&[u8]; 4] = [b"", b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff"];
        let mut random = fastrand::Rng::with_seed(9);
        for _ in 0..2000 {
            let start = starts[random.usize(..4)];
            let [before, after] = [(); 2].map(|()| {
                let piece = |_| match random.choice(pieces).unwrap() {
                    _ if start.len() != 2 && random.u8(..6) == 0 => vec![0xe2, 0x80, 0xe9],
                    piece => encode(start, piece),
                };
                (0..6).flat_map(piece).collect::<Vec<u8>>()
            });
            let with = |middle: &str| [start, &before, &encode(start, middle), &after].concat();
            let old = with("<\x1b[0mo\u{ad}ld\u{200b}>");
            let at = markdown(&old).find("old").unwrap();
            assert_eq!(spliced(&old, vec![(at..at + 3, "✅".to_owned())]), with("<\x1b[0m✅\u{200b}>"), "{old:?}");
        }
    }
}
