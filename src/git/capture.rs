//! Storing files as `git add` would, through git's filters, but without touching the index.

use anyhow::Result;
use bstr::{BStr, BString, ByteSlice};

use super::command::Git;
use super::permissions::permission_bits;
use super::scratch::ScratchIndex;
use super::{Checkout, Leaf, LeafKind, Oid, RawPath};

/// A path to store, and its kind unless that is to be read from the disk.
pub(super) type Wanted = (BString, Option<LeafKind>);

/// A regular file's path, kind and size on disk.
type File<'p> = (&'p BStr, LeafKind, u64);

#[derive(Default)]
pub(super) struct Captured<'p> {
    /// None for a path that is gone.
    pub leaves: Vec<(&'p BStr, Option<Leaf>)>,
    pub permissions: Vec<(RawPath, u32)>,
}

/// git reads one path a line, and unquotes those in C style.
fn quoted_line(path: &[u8]) -> Vec<u8> {
    let escaped = path.replace("\\", "\\\\").replace("\"", "\\\"").replace("\n", "\\n").replace("\r", "\\r");
    [b"\"", &escaped[..], b"\"\n"].concat()
}

impl Checkout<'_> {
    /// `tree` with these paths as they are on disk now.
    pub fn with_files(&self, tree: Oid, paths: &[BString]) -> Result<Oid> {
        let known = self.repo.files(tree);
        let trusts_modes = self.repo.trusts_modes();
        let kind =
            |path| anyhow::Ok(known.leaf(path)?.map(|leaf| leaf.kind).filter(|kind| kind.is_file() && !trusts_modes));
        let wanted = paths.iter().map(|path| Ok((path.clone(), kind(path)?))).collect::<Result<Vec<_>>>()?;
        self.repo.edit_tree(tree, self.capture(&wanted, tree)?.leaves)
    }

    /// Stores these paths' content, in place of what `index` has.
    pub(super) fn capture<'p>(&self, wanted: &'p [Wanted], index: Oid) -> Result<Captured<'p>> {
        let trusts_modes = self.repo.trusts_modes();
        let mut captured = Captured::default();
        let mut files = Vec::new();
        for (path, kind) in wanted {
            let (path, full) = (path.as_bstr(), self.path_of(path.as_bstr()));
            match full.symlink_metadata() {
                Ok(_) if *kind == Some(LeafKind::Submodule) => {
                    if let Ok(id) = Git::new(&full, &["rev-parse", "HEAD"]).run_for_oid() {
                        captured.leaves.push((path, Some(Leaf { kind: LeafKind::Submodule, id })));
                    }
                }
                Ok(metadata) if metadata.is_symlink() => {
                    let id = self.repo.write_blob(std::fs::read_link(&full)?.as_os_str().as_encoded_bytes())?;
                    captured.leaves.push((path, Some(Leaf { kind: LeafKind::Symlink, id })));
                }
                Ok(metadata) if metadata.is_file() => {
                    let bits = permission_bits(&metadata);
                    if bits != 0o644 && bits != 0o755 {
                        captured.permissions.push((RawPath::new(path), bits));
                    }
                    let on_disk = if trusts_modes && bits & 0o100 != 0 { LeafKind::Executable } else { LeafKind::File };
                    files.push((path, kind.unwrap_or(on_disk), metadata.len()));
                }
                _ => captured.leaves.push((path, None)),
            }
        }
        if !files.is_empty() {
            self.capture_files(files, index, &mut captured)?;
        }
        Ok(captured)
    }

    fn capture_files<'p>(&self, files: Vec<File<'p>>, index: Oid, captured: &mut Captured<'p>) -> Result<()> {
        let mut ids = self.store_files(files.iter().map(|(path, ..)| *path), &[])?;
        self.keep_committed_line_endings(&files, &mut ids, index)?;
        let stored = files.into_iter().zip(ids);
        captured
            .leaves
            .extend(stored.map(|((path, kind, _), id)| (path, Some(Leaf { kind, id: self.repo.wrote(id) }))));
        Ok(())
    }

    /// The blob that `git hash-object` writes for each file.
    pub(super) fn store_files<'p>(&self, paths: impl Iterator<Item = &'p BStr>, options: &[&str]) -> Result<Vec<Oid>> {
        let input: Vec<u8> = paths.flat_map(|path| quoted_line(path)).collect();
        if input.is_empty() {
            return Ok(Vec::new());
        }
        let store = self.git(&["-c", "core.safecrlf=false", "hash-object", "-w", "--stdin-paths"]).args(options);
        Ok(store.stdin(input).run()?.lines().map(Oid::from_hex).collect::<Result<_, _>>()?)
    }

    /// `git add` does not convert a file that the index has with CRLF, unless an attribute insists.
    /// `hash-object` reads no index, so such a file is stored again through one.
    fn keep_committed_line_endings(&self, files: &[File], ids: &mut [Oid], index: Oid) -> Result<()> {
        let (known, mut again) = (self.repo.files(index), Vec::new());
        for ((path, _, size), id) in files.iter().zip(ids) {
            if self.repo.object_size(*id)?.is_some_and(|stored| stored != *size)
                && let Some(leaf) = known.leaf(path)?
                && leaf.kind.is_file()
                && self.repo.blob(leaf.id)?.contains_str("\r\n")
            {
                again.push((*path, leaf, id));
            }
        }
        if again.is_empty() {
            return Ok(());
        }
        let scratch = ScratchIndex::new(*self, again.iter().map(|(path, leaf, _)| (*path, Some(*leaf))))?;
        scratch.git(&["update-index", "-z", "--stdin"]).stdin(bstr::join("\0", again.iter().map(|it| it.0))).run()?;
        let stored = self.repo.files(scratch.git(&["write-tree"]).run_for_oid()?);
        for (path, _, id) in again {
            *id = stored.leaf(path)?.map_or(*id, |leaf| leaf.id);
        }
        Ok(())
    }
}
