//! Packing the tool's own objects, without touching the project's.
//!
//! `git gc` would do, but it rewrites every pack of a large repository, and keeps garbage for two
//! weeks. These packs are ordinary ones under a name of their own, and it may take them over at any
//! time. No object ever leaves a pack here.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::time::SystemTime;

use anyhow::Result;
use bstr::ByteSlice;
use gix::objs::Kind;

use super::objects::loose_path;
use super::{Oid, Repo};

const PACK_NAME: &str = "speckit";

impl Repo {
    /// Whether the repository forbids deleting objects.
    pub fn has_precious_objects(&self) -> bool {
        self.config_flag("extensions.preciousObjects") == Some(true)
    }

    /// Every loose object, and when it was last written.
    pub fn loose_objects(&self) -> HashMap<Oid, SystemTime> {
        let entries = |folder: PathBuf| std::fs::read_dir(folder).into_iter().flatten().flatten();
        let mut found = HashMap::new();
        for folder in entries(self.common_dir.join("objects")).filter(|folder| folder.file_name().len() == 2) {
            found.extend(entries(folder.path()).filter_map(|file| {
                let hex = [folder.file_name(), file.file_name()].map(|part| part.into_encoded_bytes()).concat();
                Some((Oid::from_hex(&hex).ok()?, file.metadata().ok()?.modified().ok()?))
            }));
        }
        found
    }

    pub fn is_commit(&self, id: Oid) -> bool {
        self.kind_of(id) == Some(Kind::Commit)
    }

    pub fn is_blob(&self, id: Oid) -> bool {
        self.kind_of(id) == Some(Kind::Blob)
    }

    fn kind_of(&self, id: Oid) -> Option<Kind> {
        Some(self.inner.try_find_header(id).ok()??.kind())
    }

    /// All that `git rev-list` gives for `options` and `tips`. Nothing is excluded from the walk,
    /// because exclusion goes by commit times, and a wrong clock would make it wrong.
    fn walk(&self, options: &[&str], tips: &[Oid]) -> Result<Vec<(Oid, Vec<u8>)>> {
        let tips: String = tips.iter().map(|tip| format!("{tip}\n")).collect();
        let walk = self.git(&["--no-replace-objects", "rev-list", "--stdin"]).args(options).stdin(tips);
        let entry = |line: &[u8]| Ok((Oid::from_hex(line.split_str(" ").next().unwrap_or(line))?, line.to_owned()));
        walk.run()?.lines().map(entry).collect()
    }

    /// The commits that any ref, reflog or HEAD reaches.
    pub fn reachable_commits(&self) -> Result<HashSet<Oid>> {
        Ok(self.walk(&["--all", "--reflog"], &[])?.into_iter().map(|(id, _)| id).collect())
    }

    /// The commits that a branch, a tag or a remote's branch reaches.
    pub fn commits_in_history(&self) -> Result<HashSet<Oid>> {
        Ok(self.walk(&["--branches", "--tags", "--remotes"], &[])?.into_iter().map(|(id, _)| id).collect())
    }

    /// The commits, trees and blobs that `tips` reach, in an order that packs well, each with its
    /// line for [`Repo::pack`].
    pub fn objects_from(&self, tips: &[Oid]) -> Result<Vec<(Oid, Vec<u8>)>> {
        self.walk(&["--objects", "--missing=allow-any"], tips)
    }

    /// Deletes loose objects that have not been written since `untouched_since`, and counts them.
    pub fn remove_loose(&self, ids: impl IntoIterator<Item = Oid>, untouched_since: SystemTime) -> usize {
        // `git fsck` takes a commit that only the commit-graph has for damage.
        let graph = self.inner.commit_graph().ok();
        let remove = |id: &Oid| {
            let path = loose_path(&self.common_dir, *id);
            path.metadata().and_then(|file| file.modified()).is_ok_and(|time| time < untouched_since)
                && graph.as_ref().is_none_or(|graph| graph.lookup(id).is_none())
                && std::fs::remove_file(path).is_ok()
        };
        ids.into_iter().filter(remove).count()
    }

    /// Moves loose objects into a new pack.
    pub fn pack(&self, objects: &[(Oid, Vec<u8>)]) -> Result<()> {
        if !objects.is_empty() {
            self.write_pack(objects.iter().map(|(_, line)| line.as_slice()))?;
        }
        // Not `git prune-packed`, which also removes folders that another writer may just have made.
        objects.iter().for_each(|(id, _)| drop(std::fs::remove_file(loose_path(&self.common_dir, *id))));
        Ok(())
    }

    /// Returns the pack's path. git has flushed it by then.
    fn write_pack<'a>(&self, lines: impl Iterator<Item = &'a [u8]>) -> Result<PathBuf> {
        let folder = self.common_dir.join("objects").join("pack");
        let settings = ["pack.packSizeLimit=0", "pack.writeReverseIndex=false", "core.fsync=pack,pack-metadata"];
        let settings = settings.map(|setting| ["-c", setting]).concat();
        let pack =
            self.git(&settings).args(["pack-objects", "-q", "--delta-base-offset", "--threads=1", "--window=250"]);
        let input: Vec<u8> = lines.flat_map(|line| [line, b"\n"].concat()).collect();
        let hash = pack.arg(folder.join(PACK_NAME)).stdin(input).run()?;
        Ok(folder.join(format!("{PACK_NAME}-{}.pack", hash.trim().as_bstr())))
    }

    /// Joins our smaller packs, so that each is many times the size of all smaller ones: every pack
    /// needs one whole version of each tree. The lines in `named` let git find a tree's other versions.
    pub fn join_packs(&self, named: &[(Oid, Vec<u8>)]) -> Result<()> {
        const RATIO: u64 = 16;
        let folder = self.common_dir.join("objects").join("pack");
        let mut packs = Vec::new();
        for entry in std::fs::read_dir(&folder).into_iter().flatten().flatten() {
            let (name, path) = (entry.file_name().to_string_lossy().into_owned(), entry.path());
            // `git maintenance` looks after the packs then, and its index has to find each.
            if name.starts_with("multi-pack-index") {
                return Ok(());
            }
            let is_free = || path.with_extension("idx").exists() && !path.with_extension("keep").exists();
            if name.starts_with(&format!("{PACK_NAME}-")) && name.ends_with(".pack") && is_free() {
                packs.extend(entry.metadata().ok().map(|file| (file.len(), name)));
            }
        }
        packs.sort();
        let (mut smaller, mut joined) = (0, 0);
        for (index, (size, _)) in packs.iter().enumerate() {
            joined = if *size < RATIO * smaller { index + 1 } else { joined };
            smaller += size;
        }
        if joined > 0 {
            let mut ids = Vec::new();
            for (_, name) in &packs[..joined] {
                let index = std::fs::read(folder.join(name).with_extension("idx"))?;
                let listed = self.git(&["show-index"]).stdin(index).run()?;
                ids.extend(listed.lines().filter_map(|line| Some(line.fields().nth(1)?.to_owned())));
            }
            let lines: HashMap<&[u8], &Vec<u8>> =
                named.iter().filter_map(|(id, line)| Some((line.get(..id.kind().len_in_hex())?, line))).collect();
            let new = self.write_pack(ids.iter().map(|id| lines.get(id.as_slice()).unwrap_or(&id).as_slice()))?;
            for old in packs[..joined].iter().map(|(_, name)| folder.join(name)).filter(|old| *old != new) {
                // Readers find a pack by its index, so that goes first.
                ["idx", "pack", "rev"].iter().for_each(|ending| drop(std::fs::remove_file(old.with_extension(ending))));
            }
        }
        Ok(())
    }

    /// Puts all refs into one file, as `git gc` does.
    pub fn pack_refs(&self) -> Result<()> {
        self.git(&["-c", "core.packedRefsTimeout=10000", "pack-refs", "--all"]).run().map(drop)
    }

    /// Empties a ref's reflog, if it has one.
    pub fn forget_reflog(&self, name: &str) -> Result<()> {
        self.git(&["reflog", "expire", "--expire=all", name]).output().map(drop)
    }
}
