//! Joining the versions of the page that two features have made.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::ops::Range;

use similar::{Algorithm, DiffTag};

use super::{Page, add_history, new_counts, rank};
use crate::spec::docs::saved::{self, Splice};
use crate::spec::visible::{Origins, visible};

/// One version of the page, as it is written and as it is read.
struct Version<'a> {
    source: &'a str,
    text: Cow<'a, str>,
    origins: Origins,
    page: Page,
}

impl<'a> Version<'a> {
    fn of(source: &'a str) -> Version<'a> {
        let text = visible(source);
        Version { source, origins: Origins::of(source), page: Page::of(&text), text }
    }

    fn written(&self, range: &Range<usize>) -> &'a str {
        &self.source[self.origins.range(range)]
    }

    fn history_rows(&self) -> Vec<&'a str> {
        let rows = self.page.history.iter().flat_map(|history| &history.rows);
        rows.map(|row| self.written(row).trim_start_matches(['\r', '\n'])).collect()
    }

    /// The page without anything that [`super::update`] writes.
    fn skeleton(&self) -> String {
        let history =
            self.page.history.iter().flat_map(|history| &history.rows).map(|row| (row.clone(), String::new()));
        let cells = self.page.stage_cells().map(|(_, cell)| (cell, " ".to_owned()));
        recount(&apply(self.source, cells.chain(history).collect()))
    }
}

fn apply(source: &str, edits: Vec<Splice>) -> String {
    String::from_utf8_lossy(&saved::spliced(source.as_bytes(), edits)).into_owned()
}

fn recount(source: &str) -> String {
    apply(source, new_counts(&visible(source)))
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
    let sources = [saved::editable(base)?, saved::editable(ours)?, saved::editable(theirs)?];
    let versions = sources.each_ref().map(|source| Version::of(source));
    let merged = merge_lines(&versions.each_ref().map(Version::skeleton))?;
    let Version { page, text, .. } = Version::of(&merged);

    let cells = versions
        .each_ref()
        .map(|side| side.page.stage_cells().map(|(key, cell)| (key, side.written(&cell))).collect::<HashMap<_, _>>());
    let mut edits = Vec::new();
    for (key, cell) in page.stage_cells() {
        let furthest = cells[1..]
            .iter()
            .filter_map(|side| side.get(&key))
            .max_by_key(|cell| (rank(&visible(cell)), cells[0].get(&key) != Some(cell)))?;
        edits.push((cell, (*furthest).to_owned()));
    }
    let [old, ours_rows, theirs_rows] = versions.each_ref().map(Version::history_rows);
    let (old, theirs_kept): (HashSet<_>, HashSet<_>) = (old.iter().collect(), theirs_rows.iter().collect());
    if let Some(history) = &page.history {
        let kept = ours_rows.iter().filter(|row| !old.contains(row) || theirs_kept.contains(row));
        edits.push((history.start..history.start, kept.flat_map(|row| [saved::line_ending(&text), row]).collect()));
    }
    let merged = apply(&merged, edits);
    let added: Vec<&str> = theirs_rows.iter().filter(|row| !old.contains(row)).copied().collect();
    let Version { page, text, .. } = Version::of(&merged);
    let merged = apply(&merged, add_history(&text, &page, &added).into_iter().collect());
    Some(saved::replace(ours, &recount(&merged)))
}
