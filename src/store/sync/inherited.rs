//! Commits that a feature's branch has from the base branch, and that the base it is going to lacks:
//! they were never pushed, or a rewrite has removed them. They are not the feature's to publish.

use anyhow::Result;

use crate::error::{Code, Exit, Failure};
use crate::git::{Oid, Repo, is_under};
use crate::store::{Id, Store};
use crate::wording::first_of;

/// A feature's branch, and the base that it is measured against.
pub struct Lineage<'a> {
    pub repo: &'a Repo,
    pub branch: &'a str,
    pub folder: &'a str,
    pub base: Oid,
    /// Such as `origin/main`.
    pub base_name: &'a str,
}

impl Store<'_> {
    /// The remote's base branch as last fetched, and its name. For a fork it is the project's, where that is ahead.
    pub fn published_base(&self, remote: &str, base: &str) -> Result<Option<(Oid, String)>> {
        let settings = self.repo.config_section("remote");
        let chosen = settings.iter().filter(|(key, _)| key.contains("-resolved"));
        let projects = chosen.filter_map(|(key, _)| Some(key.rsplit_once('.')?.0));
        let mut newest: Option<(Oid, String)> = None;
        for name in [remote, "upstream"].into_iter().chain(projects).map(|remote| format!("{remote}/{base}")) {
            if let Some(tip) = self.repo.find_ref(&format!("refs/remotes/{name}"))?
                && newest
                    .as_ref()
                    .map_or(Ok(true), |(known, _)| anyhow::Ok(*known != tip && self.repo.is_ancestor(*known, tip)?))?
            {
                newest = Some((tip, name));
            }
        }
        Ok(newest)
    }

    /// Whether `commit` is the squash with which a feature landed.
    pub fn is_landing(&self, commit: Oid) -> Result<bool> {
        let message = self.repo.commit(commit)?.message.to_string();
        let Some(feature) = message.lines().rev().find_map(|line| line.strip_prefix("Feature: ")) else {
            return Ok(false);
        };
        let landed = self.recorded(feature).ok().and_then(|it| it.state.progress.landed);
        Ok(landed.is_some_and(|landing| landing.commit == Some(Id(commit))))
    }
}

impl Lineage<'_> {
    /// The commits up to `fork` that hold something, outside the feature's folder, that the base does not
    /// have. Those that are `out` already are left out.
    pub fn foreign_commits(&self, fork: Oid, out: Option<Oid>) -> Result<Vec<Oid>> {
        let (repo, mut foreign) = (self.repo, Vec::new());
        for id in repo.commits_since(self.base, fork)? {
            if !out.map_or(Ok(false), |out| repo.is_ancestor(id, out))? && self.is_foreign(id)? {
                foreign.push(id);
            }
        }
        Ok(foreign)
    }

    fn is_foreign(&self, id: Oid) -> Result<bool> {
        let (repo, commit) = (self.repo, self.repo.commit(id)?);
        // A shallow clone lacks some parents.
        let parents = commit.parents.iter().filter(|parent| repo.has_object(**parent));
        let trees = parents.chain([&self.base]).map(|id| repo.tree_of(*id)).collect::<Result<Vec<_>>>()?;
        let mut changes = repo.diff(trees[0], commit.tree)?;
        changes.retain(|change| !is_under(&change.path, self.folder));
        for known in trees[1..].iter().map(|tree| repo.files(*tree)) {
            changes.retain(|change| !known.leaf(&change.path).is_ok_and(|leaf| leaf == change.after));
        }
        Ok(!changes.is_empty())
    }

    /// The files, outside the feature's folder, in which `tip` still has a change that came with `fork`
    /// and that the base does not have. A base that was only rebased or reworded leaves none.
    pub fn brought_back(&self, fork: Oid, tip: Oid) -> Result<Vec<String>> {
        let repo = self.repo;
        let (base, tip) = (repo.tree_of(self.base)?, repo.tree_of(tip)?);
        let with_fork = repo.merge_trees(self.common_tree(fork)?, base, repo.tree_of(fork)?)?.tree;
        let without = repo.merge_trees(with_fork, tip, base)?;
        let mut paths = without.conflicts;
        paths.extend(repo.diff(tip, without.tree)?.into_iter().map(|change| change.path));
        paths.sort();
        paths.dedup();
        Ok(paths.iter().filter(|path| !is_under(path, self.folder)).map(ToString::to_string).collect())
    }

    pub fn common_tree(&self, fork: Oid) -> Result<Oid> {
        self.repo.merge_base(self.base, fork)?.map_or(Ok(self.repo.empty_tree()), |common| self.repo.tree_of(common))
    }

    /// Names a few of `commits`, for this clone's user only.
    pub fn list(&self, commits: &[Oid]) -> Result<String> {
        let line = |id: &Oid| {
            let message = self.repo.commit(*id)?.message.to_string();
            Ok(format!("{} ({})", Id(*id).short(), message.lines().next().unwrap_or_default()))
        };
        Ok(first_of(&commits.iter().map(line).collect::<Result<Vec<_>>>()?, 3, ", "))
    }

    /// `commits`, up to `fork`, are on the local base branch `local` only.
    pub fn unpushed(&self, local: &str, fork: Oid, commits: &[Oid]) -> Result<Failure> {
        let remote = self.base_name.strip_suffix(&format!("/{local}")).unwrap_or(self.base_name);
        let message = format!("{} has commits of the local {local} that {} lacks", self.branch, self.base_name);
        let hint = format!(
            "They are {}. If they are meant to go out, run `{}`. If not, {}.",
            self.list(commits)?,
            shell_words::join(["git", "push", remote, local]),
            self.how_to_drop(fork)?
        );
        Ok(Failure::new(Code::BaseUnpushed, message, hint).exit(Exit::Blocked))
    }

    /// The base once had `fork`.
    pub fn rewritten(&self, fork: Oid, files: &[String]) -> Result<Failure> {
        let what = if files.is_empty() { "its old commits".to_owned() } else { first_of(files, 3, ", ") };
        let message = format!("{} was rewritten, and {} would bring back {what}", self.base_name, self.branch);
        let hint = format!(
            "To keep only the feature's own commits, {}. To land the old ones with it, run `{}`.",
            self.how_to_drop(fork)?,
            self.repo.git_on(self.branch, &["rebase", "--force-rebase", self.base_name])
        );
        Ok(Failure::new(Code::BaseRewritten, message, hint).exit(Exit::Blocked))
    }

    fn how_to_drop(&self, fork: Oid) -> Result<String> {
        let repo = self.repo;
        let folder = |tree: Oid| repo.files(tree).folder(self.folder);
        let own = folder(repo.tree_of(fork)?)?;
        Ok(if own == folder(self.common_tree(fork)?)? || own == folder(repo.tree_of(self.base)?)? {
            format!("run `{}`", repo.git_on(self.branch, &["rebase", "--onto", self.base_name, &Id(fork).short()]))
        } else {
            let rebase = repo.git_on(self.branch, &["rebase", "-i", self.base_name]);
            format!("run `{rebase}`, and up to {} keep only what changes {}", Id(fork).short(), self.folder)
        })
    }
}
