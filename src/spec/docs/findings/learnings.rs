//! Keeping a file of learnings free of repeats.

use std::collections::HashSet;

use crate::spec::docs::outline::indent;
use crate::spec::docs::saved;
use crate::spec::heading::Heading;
use crate::spec::text::{self, Region};
use crate::spec::visible::visible;

/// `after` without the added lines that repeat one in `before` or an earlier added one, whatever
/// their bullet, case or punctuation. Headings, tables and code repeat for good reasons, and stay.
pub fn without_repeats(before: &[u8], after: &[u8]) -> Vec<u8> {
    let (old, Some(new)) = (text::decode(before), saved::editable(after)) else { return after.to_vec() };
    let learning = |line: &text::Line| {
        let line = text::Line { text: &visible(line.text), ..*line };
        let words = text::list_item(line.text).unwrap_or(line.text).replace(['`', '*'], "").to_lowercase();
        let words: Vec<&str> = words.trim_end().trim_end_matches(['.', '!']).split_whitespace().collect();
        let is_sentence = words.len() > 2 && Heading::marked(line.text).is_none() && !line.text.starts_with('|');
        let is_learning = line.region == Region::Prose
            && indent(line.text) < 2
            && (is_sentence || text::list_item(line.text).is_some());
        is_learning.then(|| words.join(" "))
    };
    let (old_lines, new_lines): (Vec<_>, Vec<_>) = (text::lines(&old).collect(), text::lines(&new).collect());
    let [old_texts, new_texts] =
        [&old_lines, &new_lines].map(|lines| lines.iter().map(|line| line.text).collect::<Vec<_>>());
    let mut added = vec![true; new_lines.len()];
    for step in similar::capture_diff_slices(similar::Algorithm::Myers, &old_texts, &new_texts) {
        added[step.new_range()].fill(step.tag() != similar::DiffTag::Equal);
    }
    // Only lines that are still there count as known, so that a moved line is not lost.
    let mut known: HashSet<String> =
        new_lines.iter().zip(&added).filter(|(_, added)| !**added).filter_map(|(line, _)| learning(line)).collect();
    let mut kept = String::new();
    for (index, line) in new_lines.iter().enumerate() {
        let next = new_lines.get(index + 1);
        let continues = next.is_some_and(|next| indent(next.text) >= 2 && !next.text.trim().is_empty());
        if !added[index] || learning(line).is_none_or(|words| known.insert(words)) || continues {
            kept.push_str(&new[line.start..next.map_or(new.len(), |next| next.start)]);
        }
    }
    saved::replace(after, &kept)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn drops_only_added_repeats() {
        let before = "- Run `make` first.\r\n- Same\r\n- Same\r\n";
        let after = format!("{before}* run make first\r\n- New\r\n- New\r\n");
        assert_eq!(without_repeats(before.as_bytes(), after.as_bytes()), format!("{before}- New\r\n").as_bytes());
    }
}
