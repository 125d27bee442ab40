//! The context that an operation gets from a front end. A caller that cannot change its directory
//! names a claim or a path instead.

use std::path::Path;

use anyhow::Result;

use crate::catalog::Context;
use crate::fail;
use crate::store::Claim;

/// The repository as it is seen from where the work is, and what that work is if a claim says so.
pub struct Located {
    pub context: Context,
    feature: Option<String>,
    task: Option<String>,
}

impl Located {
    /// The feature and task that are named, else those of the claim.
    pub fn subject<'a>(
        &'a self,
        feature: Option<&'a str>,
        task: Option<&'a str>,
    ) -> (Option<&'a str>, Option<&'a str>) {
        let is_claimed = feature.is_none() || feature == self.feature.as_deref();
        (feature.or(self.feature.as_deref()), task.or(self.task.as_deref().filter(|_| is_claimed)))
    }
}

/// With sync on, what a plain `git fetch` has brought counts at once. `sync` reports what cannot be joined.
pub fn with_fetched(context: Context) -> Context {
    if let Ok(Some(remote)) = crate::runner::sharing::remote(&context) {
        let _ = context.store().join_fetched(&remote);
    }
    context
}

/// The worktree of `claim`, else the one at `path`, else that of `home` itself.
pub fn locate(home: Context, claim: Option<&str>, path: Option<&Path>) -> Result<Located> {
    match (claim, path) {
        (Some(claim), _) => of_claim(&home, claim),
        (None, Some(path)) => Ok(Located { context: at(&home, path)?, feature: None, task: None }),
        (None, None) => Ok(Located { context: home, feature: None, task: None }),
    }
}

fn at(home: &Context, path: &Path) -> Result<Context> {
    let found = dunce::canonicalize(home.directory.join(path)).ok().filter(|folder| folder.is_dir());
    let worktrees = home.repo.worktrees()?;
    if let Some(folder) = found.filter(|folder| worktrees.iter().any(|worktree| folder.starts_with(&worktree.path))) {
        let context = Context::open(&folder, &[])?;
        // A submodule lies inside a worktree, and GIT_DIR overrides any folder.
        if context.repo.common_dir() == home.repo.common_dir()
            && context.repo.root().is_some_and(|root| folder.starts_with(root))
        {
            return Ok(context);
        }
    }
    fail!(
        UnknownWorktree,
        format!("{} is not a worktree of this repository", path.display()),
        "Give the `worktree` that came with the claim, or one that `git worktree list` shows."
    )
}

fn of_claim(home: &Context, id: &str) -> Result<Located> {
    let Some((feature, claim)) = super::every_claim(home)?.into_iter().find(|(_, claim)| claim.id == id) else {
        let message = format!("claim {id} was released or taken over, or never existed; no files were changed");
        return Err(Claim::superseded(message).into());
    };
    if claim.holder.worktree.is_none() || claim.holder.clone != home.store().clone_id() {
        return Err(claim.refusal(&feature).into());
    }
    // A claim whose worktree was removed can still be released.
    let own = home.repo.worktrees()?.into_iter().find(|it| Some(it.id()) == claim.holder.worktree && it.path.exists());
    let context = own.map_or_else(|| Ok(home.clone()), |worktree| at(home, &worktree.path))?;
    Ok(Located { context, feature: Some(feature), task: claim.task.map(|task| task.id) })
}
