//! What has happened to a branch and its copy on a remote since the two last agreed.

use anyhow::Result;

use crate::error::{Code, Exit, Failure};
use crate::git::{Oid, Repo, branch_ref};
use crate::store::Id;

/// How far back a reflog is searched for a later agreement.
const LOG_ENTRIES: usize = 50;

#[derive(Clone, Copy)]
pub struct Sides<'a> {
    pub branch: &'a str,
    pub remote: &'a str,
    pub ours: Oid,
    pub theirs: Oid,
    /// Where they last agreed.
    pub shared: Option<Oid>,
}

/// Which side has dropped commits that the other still has.
#[derive(Clone, Copy, PartialEq)]
pub enum Rewritten {
    Neither,
    Ours,
    /// With the last of the commits that both once had and the local branch still has.
    Theirs(Oid),
}

impl Sides<'_> {
    /// Moves the shared point on to where a push or a pull by hand has left it.
    pub fn with_reflogs(mut self, repo: &Repo) -> Result<Self> {
        let (recorded, tracking) = (self.shared, format!("refs/remotes/{}/{}", self.remote, self.branch));
        for (name, other) in [(branch_ref(self.branch), self.theirs), (tracking, self.ours)] {
            let log = repo.former_tips(&name);
            let since = log.iter().copied().take(LOG_ENTRIES).take_while(|tip| Some(*tip) != recorded);
            // A reset to the recorded point hides what came between.
            for tip in since.chain(log.contains(&other).then_some(other)) {
                if repo.is_ancestor(tip, other)? && self.shared.map_or(Ok(true), |it| repo.is_ancestor(it, tip))? {
                    self.shared = Some(tip);
                }
            }
        }
        Ok(self)
    }

    /// Fails with `branch_diverged` if each side was rewritten in its own way.
    pub fn rewritten(&self, repo: &Repo) -> Result<Rewritten> {
        let Sides { branch, remote, ours, theirs, .. } = *self;
        let Some(shared) = self.shared else { return Ok(Rewritten::Neither) };
        let (here, there) = (repo.merge_base(shared, ours)?, repo.merge_base(shared, theirs)?);
        let is_cut = ![here, there].contains(&Some(shared));
        if is_cut && !repo.is_ancestor(theirs, ours)? && !repo.is_ancestor(ours, theirs)? {
            let git = |args: &[&str]| repo.git_on(branch, args);
            let hint = format!(
                "Choose one. `{}` takes the remote's, and `{}` replaces it with yours.",
                git(&["reset", "--keep", &format!("{remote}/{branch}")]),
                git(&["push", "--force-with-lease", remote, branch])
            );
            return Err(self.diverged("were both rewritten", hint));
        }
        Ok(match (here, there) {
            (Some(kept), _) if !repo.is_ancestor(kept, theirs)? => Rewritten::Theirs(kept),
            (_, Some(kept)) if !repo.is_ancestor(kept, ours)? => Rewritten::Ours,
            _ => Rewritten::Neither,
        })
    }

    /// A plain merge is the remedy only where it brings back nothing that was dropped.
    pub(super) fn conflict(&self, repo: &Repo, rewritten: Rewritten, path: &str) -> anyhow::Error {
        let copy = format!("{}/{}", self.remote, self.branch);
        let remedy = match (rewritten, self.shared) {
            (Rewritten::Theirs(kept), _) => format!(
                "{copy} was rewritten. Run `{}`, settle and finish it",
                repo.git_on(self.branch, &["rebase", "--onto", &copy, &Id(kept).short()])
            ),
            (Rewritten::Ours, Some(shared)) => format!(
                "You rewrote the branch. On it, run `{} | git apply --3way`, settle and commit that, and run `{}`",
                shell_words::join(["git", "diff", "--binary", &Id(shared).short(), &copy]),
                shell_words::join(["git", "merge", "-s", "ours", &copy])
            ),
            _ => format!("Run `git merge {}` on that branch, settle and commit it", shell_words::quote(&copy)),
        };
        self.diverged(&format!("both changed {path}"), format!("{remedy}, then run the command again."))
    }

    pub fn diverged(&self, how: &str, hint: String) -> anyhow::Error {
        let message = format!("{0} and {1}/{0} {how}", self.branch, self.remote);
        Failure::new(Code::BranchDiverged, message, hint).exit(Exit::Blocked).into()
    }
}
