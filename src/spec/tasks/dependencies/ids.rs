//! From the ids that prose names to the tasks that are meant.

use std::collections::{HashMap, HashSet};

use super::words::{self, Word};
use crate::spec::tasks::TaskFile;
use crate::spec::tasks::label::{IdKind, id_at};

/// One id, or the two ends of a range.
#[derive(Clone, Copy)]
pub struct Mention<'a> {
    pub first: &'a str,
    pub last: &'a str,
}

pub struct Ids<'a> {
    file: &'a TaskFile,
    exact: HashMap<String, Vec<usize>>,
    /// `T13` for `T013a` and `T013b`; `2` for `2.1` and `2.2`.
    groups: HashMap<String, Vec<usize>>,
    kinds: HashSet<IdKind>,
}

impl<'a> Ids<'a> {
    pub fn of(file: &'a TaskFile) -> Ids<'a> {
        let mut ids = Ids { file, exact: HashMap::new(), groups: HashMap::new(), kinds: HashSet::new() };
        for (index, task) in file.tasks.iter().enumerate().filter(|(_, task)| task.has_id) {
            let name = canonical(&task.id);
            let group = name.rsplit_once('.').map_or(name.trim_end_matches(char::is_lowercase), |(group, _)| group);
            if group != name {
                ids.groups.entry(group.to_owned()).or_default().push(index);
            }
            ids.exact.entry(name).or_default().push(index);
            ids.kinds.extend(id_at(&task.id).map(|(kind, _)| kind));
            ids.kinds.extend(task.id.starts_with(|c: char| c.is_ascii_digit()).then_some(IdKind::Numbered));
        }
        ids
    }

    /// The word as an id, when it is one of this file's or has their form.
    pub fn in_word<'w>(&self, word: &Word<'w>) -> Option<&'w str> {
        match *word {
            Word::Id(id, kind) if kind != IdKind::Lettered && self.kinds.contains(&kind) => Some(id),
            Word::Id(id, IdKind::Lettered) | Word::Other(id) if id.ends_with(|c: char| c.is_ascii_digit()) => {
                self.exact.contains_key(&canonical(id)).then_some(id)
            }
            _ => None,
        }
    }

    /// The list that `words` starts with, such as `T1, T3-T5 (models) and T7`, and the words after it.
    pub fn list<'w, 'r>(&self, mut words: &'r [Word<'w>]) -> (Vec<Mention<'w>>, &'r [Word<'w>]) {
        let mut mentions: Vec<Mention> = Vec::new();
        loop {
            let joiners = words.iter().take_while(|word| **word == Word::And && !mentions.is_empty()).count();
            let id_in = |at: usize| words.get(at).and_then(|word| self.in_word(word));
            if let (Some(Word::Dash), Some(last), Some(range)) = (words.first(), id_in(1), mentions.last_mut()) {
                range.last = last;
                words = &words[2..];
            } else if let Some(id) = id_in(joiners) {
                mentions.push(Mention { first: id, last: id });
                words = &words[joiners + 1..];
            } else if words.first() == Some(&Word::Open) && !mentions.is_empty() {
                words = words::after_remark(words);
            } else {
                return (mentions, words);
            }
        }
    }

    /// The tasks that an id means to the task at `from`. Of two with one id, that is the nearest above.
    pub fn find(&self, id: &str, from: usize) -> Option<&[usize]> {
        let name = canonical(id);
        let Some(same) = self.exact.get(&name) else {
            return self.groups.get(&name).map(Vec::as_slice);
        };
        let above = same.partition_point(|&index| index < from);
        let nearest = above.checked_sub(1).unwrap_or(usize::from(same[0] == from && same.len() > 1));
        Some(&same[nearest..=nearest])
    }

    /// Whether the id is on a line that was meant as a task, which is reported already.
    pub fn is_unplaced(&self, id: &str) -> bool {
        self.file.unplaced.iter().any(|unplaced| unplaced.text.contains(id))
    }
}

/// `T1`, `T-1` and `T001` are one id.
fn canonical(id: &str) -> String {
    let (letters, number) = id.split_at(id.find(|c: char| c.is_ascii_digit()).unwrap_or(0));
    [letters.trim_end_matches('-'), number.trim_start_matches('0')].concat()
}
