//! What an agent does outside its worktree, where no rollback reaches.
//!
//! The user may have made the same change at the same time, so nothing here is taken back. It only
//! counts for nothing until a person has seen it.

use std::collections::BTreeMap;

use anyhow::Result;
use bstr::ByteSlice;
use serde::{Deserialize, Serialize};

use super::holds::hold;
use super::{Attempt, Open};
use crate::catalog::{is_all_ticked, is_finished_at};
use crate::runner::{Session, command_for};
use crate::spec::text::fingerprint;
use crate::store::{Happened, Id};
use crate::workflow::Feature;

/// The settings that decide what a commit runs, whose it is, and where a push goes.
const WHOLE_SECTIONS: [&str; 8] = ["commit", "credential", "filter", "gpg", "hook", "merge", "url", "user"];
const OF_CORE: [&str; 7] =
    ["attributesfile", "bare", "excludesfile", "fsmonitor", "hookspath", "sshcommand", "worktree"];
const OF_THE_REMOTE: [&str; 4] = ["pushurl", "receivepack", "uploadpack", "url"];

/// Words by which a task asks for hooks to be set up.
const ABOUT_HOOKS: [&str; 8] =
    ["git hook", "commit hook", "pre-commit", "pre-push", "commit-msg", "husky", "lefthook", "hookspath"];

/// The repository around the worktree, at one moment.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Surroundings {
    base: Id,
    /// Each guarded setting and hook, by the name that the user is told. Values may be secret, so
    /// only their fingerprints are kept.
    setup: BTreeMap<String, String>,
    #[serde(default)]
    stash: Vec<Id>,
    /// Git LFS installs its hooks whenever its filter runs.
    #[serde(skip)]
    of_lfs: Vec<String>,
}

impl Surroundings {
    pub fn of(session: &Session) -> Result<Surroundings> {
        let (context, sections) = (session.context, [&WHOLE_SECTIONS[..], &["core", "remote"]].concat());
        let own_remote = format!("remote.{}", context.remote.as_deref().unwrap_or_default());
        let is_guarded = |key: &str| match key.rsplit_once('.').unwrap_or_default() {
            ("core", name) => OF_CORE.contains(&name),
            (section, name) if section.starts_with("remote.") => section == own_remote && OF_THE_REMOTE.contains(&name),
            _ => true,
        };
        let mut values: BTreeMap<String, String> = BTreeMap::new();
        for (key, value) in context.repo.reread_config(&session.worktree, &sections)? {
            if is_guarded(&key) {
                values.entry(key).or_default().extend([&value, "\0"]);
            }
        }
        let hooks = context.repo.active_hooks().into_iter();
        values.extend(hooks.map(|(name, script)| (format!("the hook {name}"), script.to_str_lossy().into_owned())));
        Ok(Surroundings {
            base: Id(context.base_tip()?),
            stash: context.repo.stashes().into_iter().map(Id).collect(),
            of_lfs: values.iter().filter(|(_, value)| value.contains("git lfs ")).map(|it| it.0.clone()).collect(),
            setup: values.into_iter().map(|(name, value)| (name, fingerprint(&value))).collect(),
        })
    }

    fn changes<'a>(&'a self, now: &'a Surroundings) -> impl Iterator<Item = &'a str> {
        let added = now.setup.keys().filter(|name| !self.setup.contains_key(*name) && !now.of_lfs.contains(name));
        let altered = self.setup.keys().filter(|name| now.setup.get(*name) != self.setup.get(*name));
        altered.chain(added).map(String::as_str)
    }
}

impl Session<'_> {
    /// Records what has changed since the attempt began. `feature` is as it was then. Returns whether anything had.
    pub(in crate::runner) fn oversee(&self, attempt: &Attempt, feature: &Feature) -> Result<bool> {
        let Some(before) = &attempt.surroundings else { return Ok(false) };
        let (now, work) = (Surroundings::of(self)?, &attempt.work);
        let own = work.tasks.iter().filter_map(|task| feature.task(&task.key));
        let request = own.map(|task| feature.docs.tasks.text_of(task).to_lowercase()).collect::<String>();
        let was_asked = |name: &&str| name.contains("hook") && ABOUT_HOOKS.iter().any(|words| request.contains(words));
        // An agent that drives itself is the user's own, and could approve its changes anyway.
        let is_ours = self.held.claim.holder.worktree.is_none();
        let changed: Vec<&str> = before.changes(&now).filter(|name| is_ours && !was_asked(name)).collect();
        if !changed.is_empty() {
            let reason = format!("git's own set-up changed during {work}: {}", changed.join(", "));
            let hold = hold(self.redactor().apply(&reason), attempt.clock, true);
            self.record(Happened::Held(hold))?;
            self.runner.warn(format!("{reason}; the feature does not merge until you approve that"));
        }
        let is_ticked = now.base != before.base && self.is_newly_ticked(feature, before.base, now.base)?;
        if is_ticked {
            self.record(Happened::TickedOnBase { commit: now.base })?;
            self.runner.warn(format!(
                "every task was ticked on {} while an agent was running, which proves nothing, so the feature goes on. \
                 If {} is your own merge, `{}` ends it",
                self.context.base,
                now.base.short(),
                command_for("clear", self.id())
            ));
        }
        Ok(self.oversee_stash(attempt, &before.stash, &now.stash)? || is_ticked || !changed.is_empty())
    }

    /// For an agent whose end we did not see: it drives itself, or its run was killed.
    pub fn oversee_late(&self, open: &mut Open) -> Result<()> {
        if !open.is_answered() && self.oversee(&open.attempt, &self.feature_at_start(open)?)? {
            // The step may stay open, and what has been approved meanwhile is not held again.
            open.attempt.surroundings = Some(Surroundings::of(self)?);
            self.journal(open, open.attempt.baseline.0)?;
        }
        Ok(())
    }

    /// Whether the base branch has come to say that the feature is finished, and that is not taken for a merge.
    fn is_newly_ticked(&self, feature: &Feature, before: Id, now: Id) -> Result<bool> {
        let is_finished = |commit: Id| is_finished_at(self.context, &self.folder, commit.0);
        Ok(!is_all_ticked(self.folder.layout, &feature.docs.tasks, self.context.policy.optional_tasks)
            && is_finished(now)?
            && !is_finished(before)?
            && !self.load()?.feature.merged)
    }
}
