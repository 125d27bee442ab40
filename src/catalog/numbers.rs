//! Features' numbers: which are taken, and which can still be changed.

use anyhow::Result;

use super::{Catalog, Loaded};
use crate::files::Files;
use crate::git::Oid;
use crate::spec::layout;

impl Catalog<'_> {
    /// The highest feature number in use in any folder, on any branch or in any branch's name.
    pub fn highest_number(&self) -> Result<u64> {
        let repo = &self.context.repo;
        let mut names: Vec<String> = self.folders()?.iter().map(|folder| folder.id.clone()).collect();
        names.extend(self.records()?.values().filter(|it| it.state.cleared).map(|it| it.state.feature.clone()));
        let mut tips: Vec<Oid> = Vec::new();
        for (name, tip) in self.branches()?.clone().into_iter().chain(repo.list_refs("refs/remotes/")?) {
            // Issue branches such as `fix/4711-crash` are not features.
            let last = name.rsplit('/').next().unwrap_or(&name);
            let is_feature = last.split('-').next().is_some_and(|digits| digits.len() == 3);
            names.extend(is_feature.then(|| last.to_owned()));
            tips.push(tip);
        }
        tips.sort();
        tips.dedup();
        let mut listed = std::collections::HashSet::new();
        for tip in tips {
            let files = repo.files(repo.tree_of(tip)?);
            for root in self.context.roots.iter().flat_map(|root| [root.path.clone(), format!("{}/archive", root.path)])
            {
                if files.folder(&root)?.is_some_and(|tree| listed.insert(tree)) {
                    names.extend(files.list(&root)?.into_iter().filter(|entry| entry.is_dir).map(|entry| entry.name));
                }
            }
        }
        Ok(names.iter().filter_map(|name| layout::number(name)).max().unwrap_or(0))
    }

    /// Why the feature has to keep its number, if it has to.
    pub fn why_number_stays(&self, loaded: &Loaded) -> Result<Option<String>> {
        let (feature, progress) = (&loaded.feature, &loaded.feature.state.progress);
        Ok(if !feature.id().starts_with(|c: char| c.is_ascii_digit()) || layout::number(feature.id()).is_none() {
            Some("it has no number".to_owned())
        } else if feature.merged || self.base_files.folder(&feature.folder.path)?.is_some() {
            Some(format!("its folder is on {}", self.context.base))
        } else if self.roadmap()?.feature(feature.id()).is_some() {
            Some("the roadmap lists it".to_owned())
        } else if progress.setbacks.keys().any(|lane| feature.task(lane).is_some()) {
            Some("a task's work waits on a branch of its own".to_owned())
        } else {
            progress.pull.as_ref().map(|pull| format!("it has the pull request {}", pull.url))
        })
    }
}
