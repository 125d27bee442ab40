//! Working from the checkout that CI gives: one commit, detached, and perhaps no branch at all.
//! Only commands that use the network anyway come here, and they fetch no more than they need.

use std::path::Path;

use anyhow::Result;

use super::Context;
use crate::error::{Code, Failure};
use crate::git::Repo;

impl Context {
    /// Like [`Context::open`], but a base branch that is not here is fetched.
    pub fn open_fetching_base(directory: &Path, flags: &[(&str, String)]) -> Result<Context> {
        let repo = Repo::discover(directory)?;
        let (mut context, error) = match Context::maybe_empty(repo.clone(), flags) {
            Ok(context) => match context.base_tip() {
                Ok(_) => return context.run_in(directory),
                Err(error) => (context, error),
            },
            Err(error) if Failure::is(&error, Code::NoBase) => (Context::detached(repo, flags)?, error),
            Err(error) => return Err(error),
        };
        let Some(remote) = context.remote.clone() else { return Err(error) };

        if Failure::is(&error, Code::NoBase) {
            context.base = context.repo.ask_default_branch(&remote, context.settings.remote_timeout)?.ok_or(error)?;
            context.fetch_branch(&context.base)?;
            context.repo.set_default_branch(&remote, &context.base)?;
        } else if context.fetch_branch(&context.base).is_err() {
            return Err(error);
        }
        Context::open(directory, flags)
    }

    /// With the checked-out commit in place of the base branch. Only for reading.
    pub fn detached(repo: Repo, flags: &[(&str, String)]) -> Result<Context> {
        Context::in_repo(repo, &[flags, &[("base", "HEAD".to_owned())]].concat())
    }

    /// In a shallow clone, fetches history until it shows where `branch` left the base.
    pub fn fetch_fork_point(&self, branch: &str) -> Result<()> {
        for depth in [Some(64), Some(1024), None] {
            let Some(remote) = self.remote.as_ref().filter(|_| self.repo.is_shallow()) else { break };
            let Some(tip) = self.repo.find_branch(branch)? else { break };
            if self.repo.merge_base(self.base_tip()?, tip)?.is_some() {
                break;
            }
            let is_there = |name: &&str| self.remote_branch(name).is_ok_and(|tip| tip.is_some());
            let names = [self.base.as_str()].into_iter().chain(Some(branch).filter(is_there));
            let refspecs: Vec<_> =
                names.map(|name| format!("+refs/heads/{name}:refs/remotes/{remote}/{name}")).collect();
            let _lock = self.store().lock("fetch")?;
            self.repo.deepen(remote, &refspecs, depth, self.settings.remote_timeout)?;
        }
        Ok(())
    }
}
