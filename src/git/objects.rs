//! Reading and writing blobs and commits, and questions about history.

use anyhow::{Context, Result};
use bstr::{BString, ByteSlice};
use gix::objs::{Kind, Write as _, WriteTo};

use super::{Oid, RefEdit, Repo};
use crate::fail;

#[derive(Clone, Debug)]
pub struct Commit {
    pub tree: Oid,
    pub parents: Vec<Oid>,
    pub message: BString,
    /// The committer's time, in Unix seconds.
    pub time: i64,
}

pub(super) fn loose_path(common_dir: &std::path::Path, id: Oid) -> std::path::PathBuf {
    let hex = id.to_string();
    common_dir.join("objects").join(&hex[..2]).join(&hex[2..])
}

impl Repo {
    pub fn has_object(&self, id: Oid) -> bool {
        self.inner.has_object(id)
    }

    pub fn blob(&self, id: Oid) -> Result<Vec<u8>> {
        match self.inner.try_find_object(id)? {
            Some(object) => Ok(object.detach().data),
            // Only git can fetch what a partial clone left out.
            None => self.git(&["cat-file", "blob"]).oid(id).run(),
        }
    }

    /// The object's size in bytes, if this clone has it.
    pub fn object_size(&self, id: Oid) -> Result<Option<u64>> {
        Ok(self.inner.try_find_header(id)?.map(|header| header.size()))
    }

    /// The id that `bytes` would have as a blob.
    pub fn blob_id(&self, bytes: &[u8]) -> Result<Oid> {
        Ok(gix::objs::compute_hash(self.inner.object_hash(), Kind::Blob, bytes)?)
    }

    pub fn write_blob(&self, bytes: &[u8]) -> Result<Oid> {
        self.write_bytes(Kind::Blob, bytes)
    }

    fn write_object(&self, object: &impl WriteTo) -> Result<Oid> {
        let mut bytes = Vec::new();
        object.write_to(&mut bytes)?;
        self.write_bytes(object.kind(), &bytes)
    }

    /// A copy that exists may be unreachable and about to expire, which gix does not consider. So a
    /// loose one is made new, as git does, and a packed one is not relied on.
    fn write_bytes(&self, kind: Kind, bytes: &[u8]) -> Result<Oid> {
        let id = gix::objs::compute_hash(self.inner.object_hash(), kind, bytes)?;
        let loose = std::fs::File::open(loose_path(&self.common_dir, id));
        if loose.and_then(|file| file.set_modified(std::time::SystemTime::now())).is_err() {
            let written = self.inner.objects.write_buf_with_known_id(kind, bytes, id);
            written.map_err(anyhow::Error::from).context("cannot write to the object store")?;
        }
        Ok(self.wrote(id))
    }

    pub fn commit(&self, id: Oid) -> Result<Commit> {
        let commit = self.inner.find_commit(id)?;
        let decoded = commit.decode()?;
        Ok(Commit {
            tree: decoded.tree(),
            parents: decoded.parents().collect(),
            message: decoded.message.to_owned(),
            time: decoded.committer()?.seconds(),
        })
    }

    pub fn tree_of(&self, commit: Oid) -> Result<Oid> {
        Ok(self.inner.find_commit(commit)?.tree_id()?.detach())
    }

    /// A commit for the tool's own refs: no hooks, no signature.
    pub fn write_commit(&self, tree: Oid, parents: &[Oid], message: &str) -> Result<Oid> {
        if tree == self.empty_tree() {
            // git imagines the empty tree, but other programs that read the repository do not.
            self.write_tree(&gix::objs::Tree::empty())?;
        }
        let signature = self.signature();
        let commit = gix::objs::Commit {
            tree,
            parents: parents.into(),
            author: signature.clone(),
            committer: signature,
            encoding: None,
            message: message.into(),
            extra_headers: Vec::new(),
        };
        self.write_object(&commit)
    }

    pub(super) fn write_tree(&self, tree: &gix::objs::Tree) -> Result<Oid> {
        self.write_object(tree)
    }

    pub(super) fn signature(&self) -> gix::actor::Signature {
        let time = gix::date::Time::now_utc();
        // git drops these characters, and gix refuses them.
        let plain = |text: &[u8]| text.iter().copied().filter(|it| !b"<>\n".contains(it)).collect::<Vec<_>>().into();
        match self.inner.committer() {
            Some(Ok(user)) => gix::actor::Signature { name: plain(user.name), email: plain(user.email), time },
            _ => gix::actor::Signature { name: "git-speckit".into(), email: "git-speckit@localhost".into(), time },
        }
    }

    pub(super) fn wrote(&self, id: Oid) -> Oid {
        self.unflushed.borrow_mut().push(id);
        id
    }

    /// Fails if `git gc --prune=now` has taken an object that these edits need before a ref had it.
    pub(super) fn require_objects(&self, edits: &[RefEdit]) -> Result<()> {
        if self.unflushed.borrow().iter().all(|id| loose_path(&self.common_dir, *id).exists()) {
            return Ok(());
        }
        let tips: String = edits.iter().filter_map(|edit| edit.new).map(|id| format!("{id}\n")).collect();
        let walk = self.git(&["rev-list", "--objects", "--quiet", "--stdin", "--not", "--all"]);
        if !walk.stdin(tips).output()?.success() {
            fail!(
                ObjectsPruned,
                "something pruned objects from the repository while they were being recorded",
                "Run the command again. `git gc` without --prune=now is safe at any time."
            );
        }
        Ok(())
    }

    /// Makes the objects written so far survive a power cut. Flushing them side by side lets the
    /// file system serve all with one journal commit.
    pub(super) fn flush_objects(&self) -> Result<()> {
        const THREADS: usize = 16;
        let mut ids = self.unflushed.take();
        ids.sort();
        ids.dedup();
        let common_dir = &self.common_dir;
        let flush = |id: &Oid| match std::fs::File::open(loose_path(common_dir, *id)) {
            // Windows flushes only through a writable handle, and objects are read-only.
            Ok(file) if cfg!(unix) => file.sync_data(),
            // Not loose, so it is in a pack, which git has flushed.
            _ => Ok(()),
        };
        crate::parallel::map_on(THREADS, &ids, flush)
            .into_iter()
            .collect::<std::io::Result<()>>()
            .context("cannot write to the object store")
    }

    /// The commit that a revision such as `HEAD~2` names.
    pub fn resolve_commit(&self, revision: &str) -> Result<Oid> {
        let resolve = |revision: &str| match self.reftable {
            true => self.git(&["rev-parse", "--verify", "--quiet", "--end-of-options", revision]).run_for_oid().ok(),
            false => self.inner.rev_parse_single(revision.as_bytes().as_bstr()).ok().map(|id| id.detach()),
        };
        // All that follows `:/` is the text to look for, and only commits are searched.
        let peel = if revision.starts_with(":/") { "" } else { "^{commit}" };
        let found = resolve(&format!("{revision}{peel}"));
        match found {
            Some(id) => Ok(id),
            None => fail!(
                UnknownRevision,
                format!("`{revision}` does not name a commit"),
                "`git log --oneline` lists commits."
            ),
        }
    }

    /// A commit counts as its own ancestor. One that this clone lacks is nobody's.
    pub fn is_ancestor(&self, ancestor: Oid, descendant: Oid) -> Result<bool> {
        Ok(ancestor == descendant || (self.has_object(ancestor) && self.inner.is_ancestor(ancestor, descendant)?))
    }

    pub fn merge_base(&self, one: Oid, two: Oid) -> Result<Option<Oid>> {
        Ok(self.inner.merge_base(one, two)?.map(|id| id.detach()))
    }

    /// The commits that `tip` has and `excluded` does not.
    pub fn commits_since(&self, excluded: Oid, tip: Oid) -> Result<Vec<Oid>> {
        self.inner.rev_walk([tip]).with_hidden([excluded]).all()?.map(|info| Ok(info?.id)).collect()
    }
}
