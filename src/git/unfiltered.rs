//! The bytes on disk that git would not write back: what a clean filter strips, line endings other
//! than a checkout's, and content that only Git LFS's own store has, which gets pruned.
//!
//! git calls such a file unchanged, so where anything is converted every tracked file is judged.
//! That is done once for each state of a file, and remembered in the worktree's git directory.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use anyhow::Result;
use bstr::{BStr, ByteSlice};
use gix::index::entry::{Flags, Stat};

use super::conversions::{Conversions, Writing};
use super::scratch::ScratchIndex;
use super::status::Status;
use super::{Checkout, Leaf, Oid};

const VERDICTS: &str = "speckit-unfiltered";
/// How the objects begin that stand for content in the store of Git LFS, git-annex or git-fat.
const POINTERS: [&str; 3] = ["version https://git-lfs", "/annex/objects/", "#$# git-fat"];
const POINTER_BYTES: u64 = 1024;

/// By [`File::key`]: the blob with the bytes on disk, or none if git gives them back.
type Verdicts = HashMap<u64, Option<Oid>>;

struct File<'p> {
    path: &'p BStr,
    /// As git stores it.
    leaf: Leaf,
    stat: Stat,
    is_committed: bool,
}

impl File<'_> {
    fn key(&self, rules: u64) -> u64 {
        let Stat { mtime, ctime, ino, size, .. } = self.stat;
        let state = (rules, self.path, self.leaf.id, self.is_committed, mtime, ctime, ino, size);
        BuildHasherDefault::<DefaultHasher>::new().hash_one(state)
    }

    /// The index holds the lower 32 bits of a size.
    fn has_size(&self, size: Option<u64>) -> bool {
        size.is_some_and(|size| size as u32 == self.stat.size)
    }
}

impl Checkout<'_> {
    /// The tree of those bytes for the files of `work`. Only the `touched` ones may differ from `index` or `head_tree`.
    pub(super) fn unfiltered<'p>(
        &self,
        index: Option<&'p gix::index::File>,
        status: &Status,
        touched: HashSet<&'p BStr>,
        [head_tree, work]: [Oid; 2],
    ) -> Result<Oid> {
        let entries = || index.into_iter().flat_map(|index| index.entries().iter().map(|it| (it.path(index), it)));
        let untracked = status.untracked.iter().map(|path| path.as_bstr());
        let conversions = Conversions::of(*self, entries().map(|(path, _)| path).chain(untracked));
        let (committed, stored, mut files) = (self.repo.files(head_tree), self.repo.files(work), Vec::new());
        for &path in &touched {
            if let Some((leaf, stat)) = stored.leaf(path)?.filter(|it| it.kind.is_file()).zip(self.stat_of(path)) {
                let is_committed = committed.leaf(path)?.is_some_and(|it| it.id == leaf.id);
                files.push(File { path, leaf, stat, is_committed });
            }
        }
        if !conversions.exist() {
            let found = self.judge(&files.iter().collect::<Vec<_>>(), &conversions)?;
            return self.tree_of_verdicts(files.iter().zip(found));
        }

        let suspects: Option<HashSet<&BStr>> =
            status.suspects.as_ref().map(|paths| paths.iter().map(|path| path.as_bstr()).collect());
        let unchanged = |(path, entry): (&'p BStr, &gix::index::Entry)| {
            let leaf = super::trees::leaf(entry.mode.to_tree_entry_mode()?, entry.id)?;
            if !leaf.kind.is_file() || entry.flags.contains(Flags::SKIP_WORKTREE) || touched.contains(path) {
                return None;
            }
            let is_as_indexed = suspects.as_ref().is_some_and(|suspects| !suspects.contains(path));
            let stat = if is_as_indexed { entry.stat } else { self.stat_of(path)? };
            Some(File { path, leaf, stat, is_committed: true })
        };
        files.extend(entries().filter_map(unchanged));
        self.tree_of_verdicts(files.iter().zip(self.recall_or_judge(&files, &conversions)?))
    }

    fn stat_of(&self, path: &BStr) -> Option<Stat> {
        let metadata = gix::index::fs::Metadata::from_path_no_follow(&self.path_of(path)).ok()?;
        // A time before 1970 is the only failure.
        let timeless = || Stat { size: metadata.len() as u32, ino: fastrand::u32(..), ..Stat::default() };
        metadata.is_file().then(|| Stat::from_fs(&metadata).unwrap_or_else(|_| timeless()))
    }

    fn tree_of_verdicts<'f>(&self, verdicts: impl Iterator<Item = (&'f File<'f>, Option<Oid>)>) -> Result<Oid> {
        let leaves = verdicts.filter_map(|(file, id)| Some((file.path, Some(Leaf { id: id?, ..file.leaf }))));
        self.repo.edit_tree(self.repo.empty_tree(), BTreeMap::from_iter(leaves))
    }

    fn recall_or_judge(&self, files: &[File], conversions: &Conversions) -> Result<Vec<Option<Oid>>> {
        let (cache, rules) = (self.worktree.git_dir.join(VERDICTS), conversions.stamp());
        let mut known = parse(&std::fs::read_to_string(&cache).unwrap_or_default());
        let keys: Vec<u64> = files.iter().map(|file| file.key(rules)).collect();
        let is_known = |(file, key): &(&File, &u64)| match known.get(key) {
            // A blob that no ref took up may have been pruned since.
            Some(Some(id)) => *id == file.leaf.id || file.has_size(self.repo.object_size(*id).unwrap_or_default()),
            verdict => verdict.is_some(),
        };
        let (new, new_keys): (Vec<&File>, Vec<u64>) = files.iter().zip(&keys).filter(|it| !is_known(it)).unzip();
        known.extend(new_keys.into_iter().zip(self.judge(&new, conversions)?));
        if !new.is_empty() {
            let line = |key: &u64| format!("{key:x} {}\n", known[key].map_or("-".to_owned(), |id| id.to_string()));
            // Without it the next snapshot only takes longer.
            let _ = tempfile::Builder::new().prefix("speckit-").tempfile_in(&self.worktree.git_dir).and_then(|file| {
                std::fs::write(&file, keys.iter().map(line).collect::<String>())?;
                Ok(file.persist(&cache)?)
            });
        }
        Ok(keys.iter().map(|key| known[key]).collect())
    }

    /// For each file, the blob with its bytes if they have to be kept.
    fn judge(&self, files: &[&File], conversions: &Conversions) -> Result<Vec<Option<Oid>>> {
        let writings = conversions.writings(&files.iter().map(|file| file.path).collect::<Vec<_>>())?;
        let (mut verdicts, mut to_try, mut to_keep) = (vec![None; files.len()], Vec::new(), Vec::new());
        for (at, (file, writing)) in files.iter().zip(writings).enumerate() {
            let stored = self.repo.object_size(file.leaf.id)?;
            match writing {
                Writing::AsStored if file.has_size(stored) => {}
                Writing::WithCrlf if file.has_size(stored) => verdicts[at] = Some(file.leaf.id),
                Writing::WithCrlf if file.is_committed && self.has_only_crlf(file.path) => {}
                Writing::Filtered if file.is_committed && self.is_pointer(file.leaf.id, stored)? => {}
                // What a filter encrypts is not to lie among the objects in the clear.
                Writing::Filtered if file.is_committed => to_try.push(at),
                _ => to_keep.push(at),
            }
        }
        let come_back = self.come_back(&to_try.iter().map(|at| files[*at]).collect::<Vec<_>>())?;
        to_keep.extend(to_try.into_iter().zip(come_back).filter_map(|(at, comes_back)| (!comes_back).then_some(at)));
        let kept = self.store_files(to_keep.iter().map(|at| files[*at].path), &["--no-filters"])?;
        for (at, id) in to_keep.into_iter().zip(kept) {
            verdicts[at] = Some(self.repo.wrote(id));
        }
        Ok(verdicts)
    }

    fn has_only_crlf(&self, path: &BStr) -> bool {
        let is_so = |bytes: Vec<u8>| bytes.find_iter("\n").all(|at| bytes[..at].ends_with(b"\r"));
        std::fs::read(self.path_of(path)).is_ok_and(is_so)
    }

    fn is_pointer(&self, id: Oid, size: Option<u64>) -> Result<bool> {
        let blob = size.filter(|size| *size < POINTER_BYTES).map(|_| self.repo.blob(id)).transpose()?;
        Ok(blob.is_some_and(|blob| POINTERS.iter().any(|start| blob.starts_with_str(start))))
    }

    /// Whether a checkout gives each file as it is on disk.
    fn come_back(&self, files: &[&File]) -> Result<Vec<bool>> {
        if files.is_empty() {
            return Ok(Vec::new());
        }
        let index = ScratchIndex::new(*self, files.iter().map(|file| (file.path, Some(file.leaf))))?;
        let folder = self.scratch_folder()?;
        let mut prefix = folder.path().as_os_str().to_owned();
        prefix.push("/");
        // A file that a filter fails on does not come back.
        index.git(&["checkout-index", "--all", "--prefix"]).arg(prefix).output()?;
        let comes_back = |file: &&File| {
            let written = std::fs::read(folder.path().join(file.path.to_path_lossy()));
            written.is_ok_and(|written| std::fs::read(self.path_of(file.path)).is_ok_and(|bytes| bytes == written))
        };
        Ok(files.iter().map(comes_back).collect())
    }
}

fn parse(text: &str) -> Verdicts {
    let verdict = |line: &str| {
        let (key, id) = line.split_once(' ')?;
        Some((u64::from_str_radix(key, 16).ok()?, if id == "-" { None } else { Some(id.parse().ok()?) }))
    };
    text.lines().filter_map(verdict).collect()
}
