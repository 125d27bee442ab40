//! The branch that a worktree's branch tracks, where that is neither the base nor its namesake. It is
//! either the same work under its published name, or other work that this is built on.

use anyhow::Result;

use crate::catalog::Context;
use crate::git::{Oid, Worktree, branch_ref};

pub struct Upstream {
    /// None for a local branch.
    remote: Option<String>,
    pub branch: String,
}

impl Upstream {
    pub fn of(context: &Context, worktree: &Worktree) -> Option<Upstream> {
        let own = worktree.branch.as_ref()?;
        let setting = |key: &str| context.repo.config_value(&format!("branch.{own}.{key}"));
        let branch = setting("merge")?.strip_prefix("refs/heads/")?.to_owned();
        (branch != *own && branch != context.base)
            .then(|| Upstream { remote: setting("remote").filter(|remote| remote != "."), branch })
    }

    pub fn is_remote(&self) -> bool {
        self.remote.is_some()
    }

    pub fn tip(&self, context: &Context) -> Result<Option<Oid>> {
        let name = if self.is_remote() { format!("refs/remotes/{self}") } else { branch_ref(&self.branch) };
        context.repo.find_ref(&name)
    }

    /// Says so if landing `head` would take commits of this branch along, past its own pull request or release.
    pub fn doubt(&self, context: &Context, head: Oid, base: Oid) -> Result<Option<String>> {
        let shared = self.tip(context)?.map_or(Ok(None), |tip| context.repo.merge_base(head, tip))?;
        let is_on_base = shared.map_or(Ok(true), |shared| context.repo.is_ancestor(shared, base))?;
        Ok((!is_on_base).then(|| format!("it tracks {self}, and has commits of that which {} lacks", context.base)))
    }
}

impl std::fmt::Display for Upstream {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.remote.iter().try_for_each(|remote| write!(out, "{remote}/"))?;
        out.write_str(&self.branch)
    }
}
