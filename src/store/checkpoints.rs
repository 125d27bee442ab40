//! Saved worktrees, and the pointers that each worktree keeps to them. None of this is ever synced.
//!
//! A saved worktree is an ordinary commit: its tree is the files, its first parent HEAD and its
//! second the index, so `git restore --source` and `git stash apply` work on it.

use anyhow::Result;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::names::{LOCAL, Local, local_ref, memo_ref};
use super::{Id, Memo, Store, Timestamp, Transaction, record};
use crate::fail;
use crate::git::{Extras, Oid, Snapshot, Worktree};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum SavedKind {
    /// Asked for, or taken before a step. `rollback` goes to the newest.
    Checkpoint,
    /// What an agent left when it did not pass.
    Attempt,
    /// What the tool was about to overwrite.
    Backup,
}

impl SavedKind {
    pub const ALL: [SavedKind; 3] = [SavedKind::Checkpoint, SavedKind::Attempt, SavedKind::Backup];

    pub(super) fn prefix(self) -> String {
        [Local::Checkpoints, Local::Attempts, Local::Backups][self as usize].prefix()
    }
}

/// All that is saved besides the trees.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Checkpoint {
    pub kind: SavedKind,
    pub label: String,
    pub timestamp: Timestamp,
    pub worktree: String,
    /// The feature that was being worked on, if that is known.
    #[serde(rename = "feature")]
    pub belongs_to: Option<String>,
    /// It was saved under a claim, and not because somebody asked.
    pub automatic: bool,
    /// The feature whose progress goes back with the files, and the tip of its events.
    #[serde(rename = "events")]
    pub feature: Option<(String, Option<Id>)>,
    /// Other refs that go back with the files, and what they pointed at.
    pub refs: Vec<(String, Option<Id>)>,
}

#[derive(Serialize, Deserialize)]
struct Body {
    #[serde(flatten)]
    about: Checkpoint,
    branch: Option<String>,
    index: Id,
    unfiltered: Id,
    #[serde(flatten)]
    extras: Extras,
}

#[derive(Clone, Debug)]
pub struct Saved {
    pub commit: Oid,
    pub about: Checkpoint,
    pub snapshot: Snapshot,
}

impl Saved {
    pub fn id(&self) -> String {
        Id(self.commit).short()
    }

    pub fn ref_name(&self) -> String {
        self.about.kind.prefix() + &self.id()
    }
}

/// Uncommitted work of an attempt that did not pass. It belongs to the feature, not to the user.
#[derive(Clone, Copy, Debug)]
pub struct Kept {
    pub head_tree: Oid,
    /// The files without the work.
    pub baseline: Oid,
    pub work: Oid,
}

#[derive(Serialize, Deserialize)]
struct KeptBody {
    feature: String,
    head_tree: Id,
    baseline: Id,
}

/// The part of a journal that the store knows.
#[derive(Deserialize)]
pub(super) struct OfFeature {
    pub feature: String,
}

fn pointer(kind: Local, worktree: &Worktree) -> String {
    local_ref(kind, &worktree.id())
}

impl Store<'_> {
    pub fn saved(&self, commit: Oid) -> Result<Saved> {
        self.saved_at(commit, &commit.to_string())
    }

    pub(super) fn saved_at(&self, commit: Oid, name: &str) -> Result<Saved> {
        let (found, body) = record::read::<Body>(self.repo, commit, name)?;
        let head = *found.parents.first().ok_or_else(|| anyhow::anyhow!("checkpoint {commit} has no parent"))?;
        let snapshot = Snapshot {
            branch: body.branch,
            head,
            head_tree: self.repo.tree_of(head)?,
            index: body.index.0,
            work: found.tree,
            unfiltered: body.unfiltered.0,
            extras: body.extras,
        };
        Ok(Saved { commit, about: body.about, snapshot })
    }

    /// Every saved worktree, the newest first.
    pub fn all_saved(&self) -> Result<Vec<Saved>> {
        let mut all = Vec::new();
        for kind in SavedKind::ALL {
            for (_, commit) in self.repo.list_refs(&kind.prefix())? {
                all.push(self.saved(commit)?);
            }
        }
        all.sort_by_key(|saved| std::cmp::Reverse(saved.about.timestamp));
        Ok(all)
    }

    /// By its id, the start of that, or its ref.
    pub fn find_saved(&self, wanted: &str) -> Result<Saved> {
        let id = wanted.strip_prefix(LOCAL).and_then(|rest| rest.rsplit('/').next()).unwrap_or(wanted);
        let mut matches = Vec::new();
        for prefix in SavedKind::ALL.map(SavedKind::prefix) {
            if let Some(commit) = self.repo.find_ref(&format!("{prefix}{id}"))? {
                return self.saved(commit);
            }
            let commits = self.repo.list_refs(&prefix)?.into_iter().map(|(_, commit)| commit);
            matches.extend(commits.filter(|commit| id.len() >= 4 && commit.to_string().starts_with(id)));
        }
        match matches[..] {
            [commit] => self.saved(commit),
            _ => fail!(
                UnknownCheckpoint,
                format!("`{wanted}` does not name one checkpoint"),
                "`git speckit checkpoint --list` shows them."
            ),
        }
    }

    fn pointed_at(&self, kind: Local, worktree: &Worktree) -> Result<Option<Saved>> {
        self.repo.find_ref(&pointer(kind, worktree))?.map(|commit| self.saved(commit)).transpose()
    }

    pub fn latest_checkpoint(&self, worktree: &Worktree) -> Result<Option<Saved>> {
        self.pointed_at(Local::Latest, worktree)
    }

    /// The worktree as it was before the last thing that the tool did in it.
    pub fn undo_point(&self, worktree: &Worktree) -> Result<Option<Saved>> {
        self.pointed_at(Local::Undo, worktree)
    }

    /// Where a rollback or an undo was going when it was cut short.
    pub fn restoring(&self, worktree: &Worktree) -> Result<Option<Saved>> {
        self.pointed_at(Local::Restoring, worktree)
    }

    /// Keeps `tree` and the trees of `now` from being pruned while something slow runs.
    pub fn pin(&self, worktree: &Worktree, tree: Oid, now: &Snapshot) -> Result<()> {
        let (repo, running) = (self.repo, self.repo.find_ref(&pointer(Local::Running, worktree))?);
        let reachable = [now.head_tree, repo.empty_tree(), running.map_or(Ok(now.head_tree), |tip| repo.tree_of(tip))?];
        let mut trees = std::collections::BTreeSet::from([tree, now.work, now.index, now.unfiltered]);
        trees.retain(|tree| !reachable.contains(tree));
        if trees.is_empty() {
            return Ok(());
        }
        self.write(|transaction| {
            let mut pinned = None;
            for tree in trees {
                pinned = Some(record::anchor(repo, tree, pinned.as_slice(), "in use")?);
            }
            transaction.set(&pointer(Local::Pinned, worktree), pinned)
        })
    }

    pub fn kept(&self, worktree: &Worktree, feature: &str) -> Result<Option<Kept>> {
        let name = pointer(Local::Kept, worktree);
        let Some(tip) = self.repo.find_ref(&name)? else { return Ok(None) };
        self.kept_at(tip, &name).map(|(owner, kept)| (owner == feature).then_some(kept))
    }

    /// With the feature that it belongs to.
    pub(super) fn kept_at(&self, tip: Oid, name: &str) -> Result<(String, Kept)> {
        let (commit, body) = record::read::<KeptBody>(self.repo, tip, name)?;
        Ok((body.feature, Kept { head_tree: body.head_tree.0, baseline: body.baseline.0, work: commit.tree }))
    }

    /// The step that has begun in this worktree and not ended: its checkpoint, and the runner's journal.
    pub fn running<Journal: DeserializeOwned>(&self, worktree: &Worktree) -> Result<Option<(Saved, Journal)>> {
        let name = pointer(Local::Running, worktree);
        let Some(tip) = self.repo.find_ref(&name)? else { return Ok(None) };
        let (commit, journal) = record::read(self.repo, tip, &name)?;
        commit.parents.first().map(|checkpoint| Ok((self.saved(*checkpoint)?, journal))).transpose()
    }
}

impl Transaction<'_> {
    /// Saves `snapshot`, together with how `feature` stands and what `refs` point at.
    pub fn save(
        &mut self,
        kind: SavedKind,
        label: &str,
        worktree: &Worktree,
        snapshot: &Snapshot,
        feature: Option<&str>,
        refs: &[String],
    ) -> Result<Saved> {
        let repo = self.store.repo;
        let belongs_to = match feature.or(self.under.as_ref().map(|(claimed, _)| claimed.as_str())) {
            None => self.store.running::<OfFeature>(worktree)?.map(|(_, journal)| journal.feature),
            known => known.map(str::to_owned),
        };
        let mut about = Checkpoint {
            belongs_to,
            automatic: self.under.is_some(),
            kind,
            label: label.to_owned(),
            timestamp: Timestamp::now(),
            worktree: worktree.id(),
            feature: None,
            refs: Vec::new(),
        };
        if let Some(feature) = feature {
            about.feature = Some((feature.to_owned(), self.recorded(feature)?.tip.map(Id)));
        }
        // The files of an open step come back with the step, or its ticks would pass for the user's.
        let running = pointer(Local::Running, worktree);
        let is_within_step = !(kind == SavedKind::Checkpoint && about.automatic) && self.get(&running)?.is_some();
        let own = [Some(pointer(Local::Kept, worktree)), feature.map(memo_ref), is_within_step.then_some(running)];
        for name in own.iter().flatten().chain(refs).collect::<std::collections::BTreeSet<_>>() {
            about.refs.push((name.clone(), self.get(name)?.map(Id)));
        }
        // Whatever else has to stay reachable hangs from the index commit, out of `git stash`'s way.
        let mut anchors = vec![snapshot.head];
        anchors.extend(about.refs.iter().filter_map(|(_, id)| id.map(|id| id.0)));
        if snapshot.unfiltered != repo.empty_tree() {
            anchors.push(record::anchor(repo, snapshot.unfiltered, &[], "files before filters")?);
        }
        let index = record::anchor(repo, snapshot.index, &anchors, "index")?;
        let body = Body {
            about,
            branch: snapshot.branch.clone(),
            index: Id(snapshot.index),
            unfiltered: Id(snapshot.unfiltered),
            extras: snapshot.extras.clone(),
        };
        let commit = record::write(repo, snapshot.work, &[snapshot.head, index], label, &body)?;
        let saved = Saved { commit, about: body.about, snapshot: snapshot.clone() };
        self.set(&saved.ref_name(), Some(commit))?;
        if kind == SavedKind::Checkpoint {
            self.set(&pointer(Local::Latest, worktree), Some(commit))?;
        }
        Ok(saved)
    }

    /// Takes one of the refs that were saved with `saved` back to `id`.
    pub fn take_ref_back(&mut self, saved: &Saved, name: &str, id: Option<Id>) -> Result<()> {
        let id = id.map(|id| id.0);
        match saved.about.feature.as_ref().filter(|(feature, _)| memo_ref(feature) == name) {
            // A gate that the feature has seen does not vanish by going back to before it did.
            Some((feature, _)) => {
                let earlier = self.store.memo_at(id, name)?;
                self.amend_memo(feature, |memo| *memo = Memo { gates: std::mem::take(&mut memo.gates), ..earlier })
            }
            None => self.set(name, id),
        }
    }

    pub fn set_undo_point(&mut self, worktree: &Worktree, saved: &Saved) -> Result<()> {
        self.set(&pointer(Local::Undo, worktree), Some(saved.commit))
    }

    pub fn set_kept(&mut self, worktree: &Worktree, feature: &str, kept: Option<Kept>) -> Result<()> {
        let repo = self.store.repo;
        let write = |kept: Kept| {
            let head = record::anchor(repo, kept.head_tree, &[], "head")?;
            let baseline = record::anchor(repo, kept.baseline, &[head], "baseline")?;
            let body =
                KeptBody { feature: feature.to_owned(), head_tree: Id(kept.head_tree), baseline: Id(kept.baseline) };
            record::write(repo, kept.work, &[baseline], "work that has not passed", &body)
        };
        self.set(
            &pointer(Local::Kept, worktree),
            kept.filter(|kept| kept.work != kept.baseline).map(write).transpose()?,
        )
    }

    /// Marks a step as under way. `tree` stays reachable while it is, and so do its earlier trees.
    pub fn set_running(
        &mut self,
        worktree: &Worktree,
        checkpoint: &Saved,
        tree: Oid,
        journal: &impl Serialize,
    ) -> Result<()> {
        let name = pointer(Local::Running, worktree);
        let parents: Vec<Oid> = [checkpoint.commit].into_iter().chain(self.get(&name)?).collect();
        self.set(&name, Some(record::write(self.store.repo, tree, &parents, "step under way", journal)?))
    }

    /// Marks the worktree as on its way to `target`, or as arrived.
    pub fn set_restoring(&mut self, worktree: &Worktree, target: Option<&Saved>) -> Result<()> {
        self.set(&pointer(Local::Restoring, worktree), target.map(|target| target.commit))
    }

    pub fn clear_running(&mut self, worktree: &Worktree) -> Result<()> {
        self.set(&pointer(Local::Running, worktree), None)
    }
}
