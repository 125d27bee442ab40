//! The edits that the tool makes itself, so that no model call is spent on them. They are written
//! before the gates run and withdrawn if those fail, so the proven tree is the committed tree.

use anyhow::Result;
use bstr::{BString, ByteSlice};

use super::{Answer, Open};
use crate::files::Files;
use crate::runner::{Session, prompt};
use crate::spec::docs::{addendum, findings, journal, progress};
use crate::spec::tasks;
use crate::store::{Step, Timestamp, Work};
use crate::workflow::intake::{self, papers};
use crate::workflow::rules::{PROGRESS_TABLE, Ruling, is_instructions};
use crate::workflow::steps::{Writes, profile};
use crate::workflow::{Docs, Feature, JOURNAL, REVIEW, TASKS, open_tasks, summary_tasks};

/// The files that were edited, with what they held before and after.
#[derive(Default)]
pub(super) struct Edits(Vec<(String, Option<Vec<u8>>, Vec<u8>)>);

impl Edits {
    pub fn paths(&self) -> Vec<BString> {
        self.0.iter().map(|(path, ..)| path.as_str().into()).collect()
    }
}

/// `bytes` with each summary task ticked whose required children all are.
pub fn tick_summaries(feature: &Feature, bytes: Vec<u8>) -> Result<Vec<u8>> {
    if !summary_tasks(feature.folder.layout, &feature.docs.tasks).contains(&true) {
        return Ok(bytes);
    }
    let file = tasks::parse(&bytes);
    let is_summary = summary_tasks(feature.folder.layout, &file);
    let mut is_finished: Vec<bool> =
        file.tasks.iter().zip(&is_summary).map(|(task, summary)| *summary || task.done).collect();
    for (index, task) in file.tasks.iter().enumerate().rev().filter(|(_, task)| !task.optional) {
        if let Some(parent) = task.parent {
            is_finished[parent] &= is_finished[index];
        }
    }
    let due = (0..file.tasks.len()).filter(|index| is_summary[*index] && is_finished[*index]);
    tasks::set_done(&bytes, &due.map(|index| file.tasks[index].key.clone()).collect::<Vec<_>>(), true)
}

impl Session<'_> {
    /// Rewrites a file if `change` alters it. One that does not exist is read as empty.
    pub(super) fn edit(
        &self,
        edits: &mut Edits,
        path: &str,
        change: impl FnOnce(Vec<u8>) -> Result<Vec<u8>>,
    ) -> Result<()> {
        let old = self.disk().read(path)?;
        let new = change(old.clone().unwrap_or_default())?;
        if old.as_deref().unwrap_or_default() != new {
            self.checkout().write_file(path.as_bytes().as_bstr(), &new)?;
            edits.0.push((path.to_owned(), old, new));
        }
        Ok(())
    }

    pub(super) fn withdraw(&self, edits: Edits) -> Result<()> {
        for (path, old, new) in edits.0.into_iter().rev() {
            match old {
                // Someone has written to it since, and that must not be lost.
                _ if self.disk().read(&path)? != Some(new) => {}
                Some(bytes) => self.checkout().write_file(path.as_bytes().as_bstr(), &bytes)?,
                None => std::fs::remove_file(self.worktree.path.join(path))?,
            }
        }
        Ok(())
    }

    /// Ticks or unticks those of `keys` that are still there: tasks, or the work's finding.
    pub(super) fn set_ticks(&self, work: &Work, keys: &[String], done: bool) -> Result<()> {
        let edits = &mut Edits::default();
        if let Some(finding) = work.finding.as_ref().filter(|finding| keys.contains(finding)) {
            return self.edit(edits, &self.file(REVIEW), |bytes| {
                let listed = findings::feedback(&bytes).unwrap_or_default();
                match listed.iter().rfind(|listed| listed.done != done && listed.text.starts_with(finding)) {
                    Some(listed) => findings::set_done(&bytes, &listed.text, done),
                    None => Ok(bytes),
                }
            });
        }
        if keys.is_empty() {
            return Ok(());
        }
        self.edit(edits, &self.file(TASKS), |bytes| {
            let present: Vec<String> =
                tasks::parse(&bytes).tasks.into_iter().map(|task| task.key).filter(|key| keys.contains(key)).collect();
            tasks::set_done(&bytes, &present, done)
        })
    }

    pub(super) fn keep_books(
        &self,
        edits: &mut Edits,
        open: &Open,
        feature: &Feature,
        ruling: &Ruling,
        answer: &Answer,
        changed: &[String],
    ) -> Result<()> {
        let (work, repo) = (&open.attempt.work, &self.context.repo);
        if matches!(work.goal(), Step::Merge | Step::Resolve) || self.folder.is_bare_branch() {
            return Ok(());
        }
        if matches!(work.goal(), Step::Implement | Step::Input) {
            self.edit(edits, &self.file(TASKS), |bytes| {
                let for_people: Vec<String> = ruling.needs_person.keys().cloned().collect();
                let bytes = if for_people.is_empty() { bytes } else { tasks::set_done(&bytes, &for_people, false)? };
                tick_summaries(feature, set_verified(feature, bytes, &ruling.ticked)?)
            })?;
        }
        if let Some(intake) = intake::of(feature).filter(|_| work.goal() == Step::Addendum) {
            let sections = [
                (crate::workflow::RESEARCH, papers::research(intake)),
                (self.folder.layout.spec_file(), papers::addendum(intake)),
            ];
            for (name, section) in sections {
                self.edit(edits, &self.file(name), |bytes| addendum::append(&bytes, name, &section))?;
            }
        }
        // What the disk held, which is not what git stores where it converts line endings.
        let earlier = |path: &str| {
            anyhow::Ok(
                repo.files(open.before().unfiltered)
                    .read(path)?
                    .or(repo.files(open.before().work).read(path)?)
                    .unwrap_or_default(),
            )
        };
        if work.goal() == Step::Reflect {
            for path in changed.iter().filter(|path| is_instructions(path)) {
                self.edit(edits, path, |bytes| Ok(findings::without_repeats(&earlier(path)?, &bytes)))?;
            }
        }
        if prompt::keeps_journal(self.context, feature) && profile(work.step).writes != Writes::ByTool {
            let earlier = earlier(&self.file(JOURNAL))?;
            self.edit(edits, &self.file(JOURNAL), |bytes| Ok(journal_with_entry(&earlier, &bytes, work, answer)))?;
        }
        if self.disk().read(PROGRESS_TABLE)?.is_some() {
            self.update_progress_table(edits, work)?;
        }
        Ok(())
    }

    fn update_progress_table(&self, edits: &mut Edits, work: &Work) -> Result<()> {
        let docs = Docs::read(&self.disk(), &self.folder)?;
        let has_tasks = !docs.tasks.tasks.is_empty();
        let row = progress::Row {
            id: self.id().to_owned(),
            spec: has_tasks || docs.spec.is_some(),
            plan: has_tasks || docs.plan.is_some(),
            tasks: has_tasks,
            implemented: has_tasks && open_tasks(self.folder.layout, &docs.tasks, false).is_empty(),
        };
        self.edit(edits, PROGRESS_TABLE, |bytes| {
            let rows = [row];
            let has_news = progress::update(&bytes, &rows, None)? != bytes;
            let (date, news) = (Timestamp::now().date(), format!("{}: {} complete", self.id(), work.goal()));
            progress::update(&bytes, &rows, has_news.then_some((date.as_str(), news.as_str())))
        })
    }
}

/// Only the tool sets `Verified`: on the tasks that pass now, and on those that had it.
fn set_verified(feature: &Feature, bytes: Vec<u8>, passing: &[String]) -> Result<Vec<u8>> {
    if !feature.docs.tasks.status_blocks {
        return Ok(bytes);
    }
    let is_unearned =
        |task: &tasks::Task| task.verified && !feature.task(&task.key).is_some_and(|earlier| earlier.verified);
    let unearned: Vec<String> =
        tasks::parse(&bytes).tasks.into_iter().filter(is_unearned).map(|task| task.key).collect();
    tasks::set_verified(&tasks::set_verified(&bytes, &unearned, false)?, passing, true)
}

/// The earlier entries as they were, then the agent's entry or else one of ours.
fn journal_with_entry(earlier: &[u8], now: &[u8], work: &Work, answer: &Answer) -> Vec<u8> {
    let (old, new) = (earlier.replace("\r\n", "\n"), now.replace("\r\n", "\n"));
    let added = new.strip_prefix(old.trim_end()).unwrap_or_default().to_str_lossy();
    let added = added.trim().trim_start_matches("---").trim_end_matches("---").trim();
    if !added.is_empty() {
        return journal::append(earlier, added);
    }
    let summary = super::message::summary(answer);
    journal::append(earlier, format!("## {} {work}\n\n{summary}", Timestamp::now().date()).trim_end())
}
