//! A branch's name can be used again for other work, which inherits nothing that the first was allowed.

use anyhow::Result;

use super::Context;
use crate::store::{BranchMark, Id, Terms};

impl Context {
    /// None for a branch that is named after its feature, since any branch of that name is the feature's.
    pub fn mark_branch(&self, feature: &str, branch: Option<&str>) -> Result<Option<BranchMark>> {
        let Some(name) = branch.filter(|name| !name.contains(&feature.replace(['/', ' '], "-"))) else {
            return Ok(None);
        };
        let mark = |tip| BranchMark { name: name.to_owned(), tip: Id(tip), entry: self.repo.life_of(name).pop() };
        Ok(self.repo.find_branch(name)?.map(mark))
    }

    /// Whether another branch has taken the name of the one that these terms are for.
    pub fn is_branch_reused(&self, terms: Option<&Terms>) -> Result<bool> {
        let (repo, Some(mark)) = (&self.repo, terms.and_then(|terms| terms.branch.as_ref())) else { return Ok(false) };
        let Some(tip) = repo.find_branch(&mark.name)? else { return Ok(false) };
        let life = repo.life_of(&mark.name);
        if mark.entry.as_ref().is_some_and(|entry| life.contains(entry)) {
            return Ok(false);
        }
        // Logs expire, and a branch can be brought back. Its commits tell then, but not those that every branch has.
        let goes_on = repo.has_object(mark.tip.0) && repo.is_ancestor(mark.tip.0, tip)?;
        Ok(!goes_on || (mark.entry.is_some() && repo.is_ancestor(mark.tip.0, self.base_tip()?)?))
    }
}
