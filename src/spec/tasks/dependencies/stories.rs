//! Which user-story phases a file declares independent of the stories before them.

use std::collections::HashMap;

use super::ids::Ids;
use super::words::{self, Word};
use super::words_of;
use crate::spec::tasks::TaskFile;
use crate::spec::text;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Story {
    /// The file says that it needs no other story than those in `needs`.
    pub is_independent: bool,
    /// Indices of phases.
    pub needs: Vec<usize>,
}

pub fn read<'a>(file: &'a TaskFile, ids: &Ids, section: impl Iterator<Item = &'a [Word<'a>]>) -> Vec<Option<Story>> {
    let mut reader = Reader::of(file, ids);
    let mut all_are_independent = false;
    for words in section {
        all_are_independent |= speaks_for_all(words);
        reader.read_arrows(words);
        reader.read_sentence(words);
        for sentence in words.split(|word| *word == Word::Stop).skip(1) {
            if split_subject(sentence).1.first() == Some(&Word::Depends) {
                reader.read_sentence(sentence);
            }
        }
    }
    for (index, phase) in file.phases.iter().enumerate() {
        for words in text::prose_lines(file.intro_of(phase)).map(|line| words_of(line.text)) {
            if let Some(cue) = words.iter().position(|word| *word == Word::Depends) {
                reader.read_claim(index, &words[cue..], cue == 0);
            }
        }
    }
    for (story, is_in_order) in reader.stories.iter_mut().zip(reader.in_order) {
        if let Some(story) = story {
            story.is_independent = (story.is_independent || all_are_independent) && !is_in_order;
        }
    }
    reader.stories
}

/// "User stories can then proceed in parallel", but not "tests within stories can run in parallel".
fn speaks_for_all(words: &[Word]) -> bool {
    let is = |word: &Word, names: &[&str]| matches!(word, Word::Other(word) if names.contains(&&*word.to_lowercase()));
    words.split(|word| *word == Word::Stop).any(|sentence| {
        let stories = sentence.iter().position(|word| is(word, &["stories"]));
        let claim = stories.map_or(&[][..], |at| &sentence[at..]);
        claim.contains(&Word::Apart)
            && !sentence.iter().any(|word| {
                *word == Word::No
                    || is(word, &["within", "tests", "testable", "tested", "verifiable", "some", "most", "cannot"])
            })
    })
}

/// The stories and phases that `words` starts with, without remarks, and the words after them.
fn split_subject<'a, 'w>(mut words: &'w [Word<'a>]) -> (Vec<Word<'a>>, &'w [Word<'a>]) {
    let mut subject = Vec::new();
    loop {
        words = match words {
            [Word::Open, ..] => words::after_remark(words),
            [first @ (Word::Story(_) | Word::Phase(_) | Word::And | Word::Dash), rest @ ..] => {
                subject.push(*first);
                rest
            }
            _ => return (subject, words),
        };
    }
}

/// What the words so far make of the next story that a sentence names.
#[derive(Clone, Copy, PartialEq)]
enum Sense {
    Needed,
    /// "builds on", or anything else that is not understood.
    Mentioned,
    Unrelated,
}

struct Reader<'a> {
    file: &'a TaskFile,
    ids: &'a Ids<'a>,
    stories: Vec<Option<Story>>,
    /// Stories that wait for "the previous stories" or the like.
    in_order: Vec<bool>,
    /// The first phase that each story or phase number names.
    named: HashMap<(bool, String), usize>,
}

impl<'a> Reader<'a> {
    fn of(file: &'a TaskFile, ids: &'a Ids<'a>) -> Self {
        let count = file.phases.len();
        let mut reader =
            Reader { file, ids, stories: vec![None; count], in_order: vec![false; count], named: HashMap::new() };
        let mut tags = vec![None; count];
        for task in &file.tasks {
            let tag = tags[task.phase].get_or_insert(task.story.as_deref());
            *tag = tag.filter(|tag| Some(*tag) == task.story.as_deref());
        }
        for (index, (phase, tag)) in file.phases.iter().zip(tags).enumerate() {
            let mut words = words::of(&phase.title);
            if !words.iter().any(|word| matches!(word, Word::Story(_))) {
                words.extend(words::of(tag.flatten().unwrap_or_default()));
            }
            for name in words.iter().filter_map(name_of) {
                let is_story = name.0;
                let is_first = *reader.named.entry(name).or_insert(index) == index;
                // A story that spans several phases keeps them, and its neighbours, in order.
                if is_story && is_first {
                    reader.stories[index] = Some(Story::default());
                }
            }
        }
        reader
    }

    fn phase_of(&self, word: &Word) -> Option<usize> {
        match self.ids.in_word(word) {
            Some(id) => self.ids.find(id, 0).map(|tasks| self.file.tasks[tasks[0]].phase),
            None => self.named.get(&name_of(word)?).copied(),
        }
    }

    /// The phases that `words[at]` names: one, or all those of a range that it ends.
    fn phases_at(&self, words: &[Word], at: usize) -> impl Iterator<Item = usize> + use<> {
        let last = self.phase_of(&words[at]);
        let first = match &words[..at] {
            [.., first, Word::Dash] if std::mem::discriminant(first) == std::mem::discriminant(&words[at]) => {
                self.phase_of(first)
            }
            _ => None,
        };
        last.into_iter().flat_map(move |last| first.unwrap_or(last).min(last)..=last)
    }

    /// The phases that a sentence starts with.
    fn subjects(&self, words: &[Word]) -> Vec<usize> {
        let subject = split_subject(words).0;
        (0..subject.len()).flat_map(|at| self.phases_at(&subject, at)).collect()
    }

    fn read_sentence(&mut self, words: &[Word]) {
        let claim = split_subject(words).1;
        let cue = claim.iter().position(|word| matches!(word, Word::Depends | Word::After | Word::Apart));
        // "US1 tests: T4 and T5 in parallel" is about the story's own tasks.
        if !claim[..cue.unwrap_or(claim.len())].iter().any(|word| matches!(word, Word::Id(..) | Word::Arrow)) {
            for phase in self.subjects(words) {
                self.read_claim(phase, claim, true);
            }
        }
    }

    fn read_claim(&mut self, phase: usize, words: &[Word], declares: bool) {
        let (mut sense, mut needs, mut is_declared) = (Sense::Mentioned, Vec::new(), false);
        for (at, word) in words.iter().enumerate() {
            let is_denied = words[at.saturating_sub(2)..at].contains(&Word::No);
            match word {
                Word::Depends | Word::After => {
                    sense = if is_denied { Sense::Unrelated } else { Sense::Needed };
                    is_declared = true;
                }
                Word::Apart if is_denied => self.in_order[phase] = true,
                Word::Apart | Word::Blocks | Word::Other("May" | "may") => {
                    sense = Sense::Unrelated;
                    is_declared |= *word == Word::Apart && is_beside_others(&words[at + 1..]);
                }
                Word::Stop | Word::Other("but" | "except" | "builds" | "Builds" | "extends" | "uses" | "reuses") => {
                    sense = Sense::Mentioned;
                }
                Word::Other("previous" | "earlier" | "prior" | "preceding" | "above" | "stories") => {
                    self.in_order[phase] |= sense == Sense::Needed;
                }
                _ if sense == Sense::Unrelated => {}
                _ => needs.extend(
                    self.phases_at(words, at)
                        .filter(|on| *on < phase || sense == Sense::Needed && name_of(word).is_some()),
                ),
            }
        }
        needs.retain(|on| *on != phase && self.stories[*on].is_some());
        if let Some(story) = &mut self.stories[phase] {
            story.is_independent |= declares && is_declared;
            story.needs.extend(needs);
        }
    }

    /// `US1 → US2/US3`
    fn read_arrows(&mut self, words: &[Word]) {
        let stages: Vec<Vec<usize>> =
            words.split(|word| *word == Word::Arrow).map(|stage| self.subjects(stage)).collect();
        for pair in stages.windows(2) {
            for &phase in &pair[1] {
                let earlier: Vec<_> =
                    pair[0].iter().filter(|on| **on < phase && self.stories[**on].is_some()).collect();
                self.stories[phase].iter_mut().for_each(|story| story.needs.extend(earlier.iter().copied()));
            }
        }
    }
}

/// Whether what follows "independent" or "parallel" is about other stories, not about tests or tasks.
fn is_beside_others(rest: &[Word]) -> bool {
    !matches!(rest.first(), Some(Word::Other("testable" | "test" | "tests" | "Test" | "files") | Word::Id(..)))
}

/// A story's or a phase's number, and whether it is a story's.
fn name_of(word: &Word) -> Option<(bool, String)> {
    match word {
        Word::Story(number) | Word::Phase(number) => Some((matches!(word, Word::Story(_)), (*number).to_owned())),
        _ => None,
    }
}
