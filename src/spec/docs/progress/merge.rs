//! Joining the versions of the page that two features have made.

use std::collections::{HashMap, HashSet};

use similar::{Algorithm, DiffTag};

use super::{Page, add_history, new_counts, rank};
use crate::spec::docs::saved::{self, Splice};

fn apply(text: &str, edits: Vec<Splice>) -> String {
    String::from_utf8_lossy(&saved::spliced(text.as_bytes(), text, edits)).into_owned()
}

fn recount(text: &str) -> String {
    apply(text, new_counts(text))
}

/// The page without anything that [`super::update`] writes.
fn skeleton(text: &str, page: &Page) -> String {
    let history = page.history.iter().flat_map(|history| &history.rows).map(|row| (row.clone(), String::new()));
    recount(&apply(text, page.stage_cells().map(|(_, cell)| (cell, " ".to_owned())).chain(history).collect()))
}

/// A three-way merge by line; `None` where both sides changed the same lines.
fn merge_lines(texts: &[String; 3]) -> Option<String> {
    let [base, ours, theirs] = texts.each_ref().map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
    let mut changes = Vec::new();
    for side in [&ours, &theirs] {
        let steps = similar::capture_diff_slices(Algorithm::Myers, &base, side).into_iter();
        let changed = steps.filter(|step| step.tag() != DiffTag::Equal);
        changes.extend(
            changed.map(|step| (step.old_range().start, step.old_range().end, side[step.new_range()].concat())),
        );
    }
    changes.sort();
    changes.dedup();
    if changes.windows(2).any(|pair| pair[1].0 < pair[0].1 || pair[1].0 == pair[0].0) {
        return None;
    }
    let (mut merged, mut done) = (String::new(), 0);
    for (start, end, replacement) in changes {
        merged.extend([base[done..start].concat(), replacement]);
        done = end;
    }
    Some(merged + &base[done..].concat())
}

/// Joins two versions: the furthest cell wins, the histories are united and the headings recounted.
/// `None` if the rest of the text conflicts.
pub fn merge(base: &[u8], ours: &[u8], theirs: &[u8]) -> Option<Vec<u8>> {
    let texts = [saved::editable(base)?, saved::editable(ours)?, saved::editable(theirs)?];
    let pages = texts.each_ref().map(|text| Page::of(text));
    let merged = merge_lines(&[0, 1, 2].map(|side| skeleton(&texts[side], &pages[side])))?;
    let page = Page::of(&merged);

    let cells = [0, 1, 2]
        .map(|side| pages[side].stage_cells().map(|(key, cell)| (key, &texts[side][cell])).collect::<HashMap<_, _>>());
    let mut edits = Vec::new();
    for (key, cell) in page.stage_cells() {
        let furthest = cells[1..]
            .iter()
            .filter_map(|side| side.get(&key))
            .max_by_key(|cell| (rank(cell), cells[0].get(&key) != Some(cell)))?;
        edits.push((cell, (*furthest).to_owned()));
    }
    let [old, ours_rows, theirs_rows] = [0, 1, 2].map(|side| pages[side].history_rows(&texts[side]));
    let (old, theirs_kept): (HashSet<_>, HashSet<_>) = (old.iter().collect(), theirs_rows.iter().collect());
    if let Some(history) = &page.history {
        let kept = ours_rows.iter().filter(|row| !old.contains(row) || theirs_kept.contains(row));
        edits.push((history.start..history.start, kept.flat_map(|row| [saved::line_ending(&merged), row]).collect()));
    }
    let merged = apply(&merged, edits);
    let added: Vec<&str> = theirs_rows.iter().filter(|row| !old.contains(row)).copied().collect();
    let merged = apply(&merged, add_history(&merged, &Page::of(&merged), &added).into_iter().collect());
    Some(saved::replace(ours, &recount(&merged)))
}
