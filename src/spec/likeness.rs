//! Whether a change can still be seen in a file that may have been edited further since.

use std::collections::HashSet;

use bstr::ByteSlice;

/// Whether `now` has at least half of the lines that `after` added to `before`. False if it added none.
pub fn keeps_added_lines(before: &[u8], after: &[u8], now: &[u8]) -> bool {
    let added = &lines(after) - &lines(before);
    !added.is_empty() && added.intersection(&lines(now)).count() * 2 >= added.len()
}

fn lines(text: &[u8]) -> HashSet<&[u8]> {
    text.lines().map(|line| line.trim()).filter(|line| !line.is_empty()).collect()
}
