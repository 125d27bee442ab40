//! The facts about every worktree, for `watch` and for whatever removes one. Nothing here changes the
//! repository or takes a lock.
//!
//! Refs and records come first, in `records`, because they are cheap. A worktree's `files` can only make
//! it more recently active, so they are looked at only where that could change the verdict or is shown.

mod files;
mod look;
mod merged;
mod pulls;
mod records;
mod subject;
mod upstream;

use std::collections::BTreeSet;

use anyhow::Result;

pub use self::look::Look;
use self::merged::BaseLine;
pub use self::pulls::Pulls;
use self::records::Known;
pub use self::subject::{Subject, Subjects, folder_or_branch};
use self::upstream::Upstream;
use crate::catalog::{Catalog, Context};
use crate::git::Worktree;
use crate::runner::workspace::SCRATCH_PREFIX;
use crate::store::Claim;
use crate::workflow::board::{Thresholds, Verdict};

/// Which rows have to be right.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    /// Those for which there is something to do.
    Due,
    /// Those that are not `ok`.
    Notable,
    /// Those, and the ones that somebody is working on.
    Active,
    All,
}

pub struct Survey<'a> {
    pub context: &'a Context,
    pub catalog: Catalog<'a>,
    pub thresholds: Thresholds,
    pub subjects: Subjects,
    /// Every claim, live or dead, with its feature.
    pub claims: Vec<(String, Claim)>,
    pub pulls: Pulls,
    pub looks: Vec<Look>,
    detail: Detail,
}

fn is_scratch(worktree: &Worktree) -> bool {
    let name = worktree.path.file_name().unwrap_or_default();
    worktree.branch.is_none() && name.as_encoded_bytes().starts_with(SCRATCH_PREFIX.as_bytes())
}

fn ask_forge(context: &Context, subjects: &Subjects, worktrees: &[&Worktree]) -> Result<Pulls> {
    let linked = || worktrees.iter().filter(|worktree| !worktree.is_main);
    let tracked = linked().filter_map(|it| Upstream::of(context, it)).filter(Upstream::is_remote).map(|it| it.branch);
    let branches = linked().filter_map(|it| it.branch.clone()).filter(|it| *it != context.base).chain(tracked);
    let branches = Vec::from_iter(BTreeSet::from_iter(branches));
    let runs: Vec<u64> = linked().filter_map(|it| subjects.state_on(it)?.watched.handoff.as_ref()?.run).collect();
    Pulls::ask(context, &branches, &runs)
}

impl<'a> Survey<'a> {
    /// `pulls` is the forge's earlier answer, where that will do.
    pub fn take(
        context: &'a Context,
        thresholds: &Thresholds,
        detail: Detail,
        pulls: Option<Pulls>,
    ) -> Result<Survey<'a>> {
        Survey::of(context, thresholds, detail, pulls, |_| true)
    }

    /// Looks at one worktree alone, as if it had been quiet for long enough.
    pub fn of_one(context: &'a Context, worktree: &Worktree) -> Result<Survey<'a>> {
        Survey::of(context, &Thresholds::none(), Detail::All, None, |other| other.git_dir == worktree.git_dir)
    }

    fn of(
        context: &'a Context,
        thresholds: &Thresholds,
        detail: Detail,
        pulls: Option<Pulls>,
        is_wanted: impl Fn(&Worktree) -> bool,
    ) -> Result<Survey<'a>> {
        let catalog = context.catalog()?;
        let subjects = Subjects::new(&catalog)?;
        let worktrees: Vec<&Worktree> =
            catalog.worktrees.iter().filter(|it| is_wanted(it) && !is_scratch(it)).collect();
        let pulls = pulls.map_or_else(|| ask_forge(context, &subjects, &worktrees), Ok)?;
        let claims = super::every_claim(context)?;
        let (base, has_forge) = (BaseLine::new(catalog.base), crate::runner::forge(context)?.is_some());
        let known = Known { subjects: &subjects, claims: &claims, pulls: &pulls, thresholds, detail, base, has_forge };
        let looks = catalog.map(&worktrees, |catalog, worktree| known.look_at(catalog, worktree));
        let mut survey =
            Survey { context, catalog, thresholds: thresholds.clone(), subjects, claims, pulls, looks, detail };
        survey.add_files();
        Ok(survey)
    }

    /// Why the worktree's branch must not be landed under its own name, with the remedy.
    pub fn foreign_upstream(&self, look: &Look) -> Result<Option<(String, String)>> {
        let Some((upstream, doubt)) = look.foreign_upstream(&self.catalog)? else { return Ok(None) };
        let (base, name) = (&self.context.base, shell_words::quote(&upstream.branch));
        let own = shell_words::quote(look.worktree.branch.as_deref().unwrap_or_default());
        let hint = format!(
            "If it is the same work, give it that name with `git branch -m {own} {name}`. If not, rebase it onto {base}, \
             or run `git branch --unset-upstream {own}` to land those commits too."
        );
        Ok(Some((doubt, hint)))
    }

    pub fn shows(&self, look: &Look) -> bool {
        match self.detail {
            Detail::Due => look.ruling.fix.is_some(),
            Detail::Notable => look.ruling.verdict != Verdict::Ok,
            Detail::Active => look.ruling.verdict != Verdict::Ok || look.holder.is_some(),
            Detail::All => true,
        }
    }
}
