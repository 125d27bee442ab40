//! What an agent does outside its worktree, where no rollback reaches.
//!
//! The user may have made the same change at the same time, so nothing here is taken back. It only
//! counts for nothing until a person has seen it.

use std::collections::BTreeMap;

use anyhow::Result;
use bstr::ByteSlice;

use super::transaction::{Attempt, hold};
use super::{Session, command_for};
use crate::catalog::{Context, is_all_ticked};
use crate::files::Files;
use crate::git::Oid;
use crate::spec::tasks;
use crate::store::{Happened, Id};
use crate::workflow::{Feature, TASKS};

/// The settings that decide what a commit runs, whose it is, and where a push goes.
const WHOLE_SECTIONS: [&str; 8] = ["commit", "credential", "filter", "gpg", "hook", "merge", "url", "user"];
const OF_CORE: [&str; 7] =
    ["attributesfile", "bare", "excludesfile", "fsmonitor", "hookspath", "sshcommand", "worktree"];
const OF_THE_REMOTE: [&str; 4] = ["pushurl", "receivepack", "uploadpack", "url"];

/// Words by which a task asks for hooks to be set up.
const ABOUT_HOOKS: [&str; 8] =
    ["git hook", "commit hook", "pre-commit", "pre-push", "commit-msg", "husky", "lefthook", "hookspath"];

/// The repository around the worktree, at one moment.
pub(super) struct Surroundings {
    base: Oid,
    /// Each guarded setting and hook, by the name that the user is told.
    setup: BTreeMap<String, Vec<u8>>,
}

impl Surroundings {
    pub fn of(context: &Context) -> Result<Surroundings> {
        let own_remote = format!("remote.{}", context.remote.as_deref().unwrap_or_default());
        let is_guarded = |key: &str| match key.rsplit_once('.').unwrap_or_default() {
            ("core", name) => OF_CORE.contains(&name),
            (section, name) if section.starts_with("remote.") => section == own_remote && OF_THE_REMOTE.contains(&name),
            _ => true,
        };
        let mut setup: BTreeMap<String, Vec<u8>> = BTreeMap::new();
        for (key, value) in context.repo.reread_config(&[&WHOLE_SECTIONS[..], &["core", "remote"]].concat())? {
            if is_guarded(&key) {
                setup.entry(key).or_default().extend(value.bytes().chain([0]));
            }
        }
        setup
            .extend(context.repo.active_hooks().into_iter().map(|(name, script)| (format!("the hook {name}"), script)));
        Ok(Surroundings { base: context.base_tip()?, setup })
    }

    fn changes<'a>(&'a self, now: &'a Surroundings) -> impl Iterator<Item = &'a str> {
        // Git LFS installs its hooks whenever its filter runs.
        let is_added =
            |(name, value): &(&String, &Vec<u8>)| !self.setup.contains_key(*name) && !value.contains_str("git lfs ");
        let altered = self.setup.iter().filter(|(name, value)| now.setup.get(*name) != Some(value));
        altered.chain(now.setup.iter().filter(is_added)).map(|(name, _)| name.as_str())
    }
}

impl Session<'_> {
    /// Records what has changed since `before`, which was just before the agent started.
    pub(super) fn oversee(&self, before: &Surroundings, feature: &Feature, attempt: &Attempt) -> Result<()> {
        let (now, work) = (Surroundings::of(self.context)?, &attempt.work);
        let own = work.tasks.iter().filter_map(|task| feature.task(&task.key));
        let request = own.map(|task| feature.docs.tasks.text_of(task).to_lowercase()).collect::<String>();
        let was_asked = |name: &&str| name.contains("hook") && ABOUT_HOOKS.iter().any(|words| request.contains(words));
        let changed: Vec<&str> = before.changes(&now).filter(|name| !was_asked(name)).collect();
        if !changed.is_empty() {
            let reason = format!("git's own set-up changed during {work}: {}", changed.join(", "));
            let hold = hold(self.redactor().apply(&reason), attempt.clock, true);
            self.record(Happened::Held(hold))?;
            self.runner.warn(format!("{reason}; the feature does not merge until you approve that"));
        }
        if now.base != before.base && self.is_newly_ticked(feature, before.base, now.base)? {
            self.record(Happened::TickedOnBase { commit: Id(now.base) })?;
            self.runner.warn(format!(
                "every task was ticked on {} while an agent was running, which proves nothing, so the feature goes on. \
                 If {} is your own merge, `{}` ends it",
                self.context.base,
                Id(now.base).short(),
                command_for("clear", self.id())
            ));
        }
        Ok(())
    }

    /// Whether the base branch has come to say that the feature is finished, which it is not.
    fn is_newly_ticked(&self, feature: &Feature, before: Oid, now: Oid) -> Result<bool> {
        let (repo, with_optional) = (&self.context.repo, self.context.policy.optional_tasks);
        let is_finished = |file: &tasks::TaskFile| is_all_ticked(self.folder.layout, file, with_optional);
        let is_finished_at = |commit| {
            let bytes = repo.files(repo.tree_of(commit)?).read(&self.file(TASKS))?;
            anyhow::Ok(is_finished(&tasks::parse(&bytes.unwrap_or_default())))
        };
        Ok(!is_finished(&feature.docs.tasks) && is_finished_at(now)? && !is_finished_at(before)?)
    }
}
