//! The one way in which refs are changed: transactions sent to a `git update-ref` that stays open.
//! A step makes several, and starting git for each would cost more than the transactions do.

use std::fmt::Write;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Result;
use bstr::ByteSlice;
use gix::refs::packed::Buffer;

use super::command::{Git, failed, waiting_for_hook};
use super::{RefEdit, Repo};
use crate::process::{Dialogue, End};

struct Writer {
    git: Dialogue,
    repo: PathBuf,
    /// git keeps its copy of `packed-refs` while inode, size and second are the same, which a quick
    /// second packing can bring about. So a git is used only while that file is the one it began with.
    packed: Option<Arc<Buffer>>,
}

static WRITER: Mutex<Option<Writer>> = Mutex::new(None);

impl Repo {
    /// Applies all edits or none. The objects that they need are made durable first.
    pub fn update_refs(&self, edits: &[RefEdit]) -> Result<()> {
        if edits.is_empty() {
            return Ok(());
        }
        self.require_checkouts_known(edits)?;
        self.unlock_for(edits);
        self.require_objects(edits)?;
        let mut script = String::from("start\0");
        for edit in edits {
            let [old, new] = [edit.old, edit.new].map(|id| id.unwrap_or(self.null_id()));
            if old == new {
                write!(script, "verify {}\0{old}\0", edit.name)?;
            } else {
                write!(script, "update {}\0{new}\0{old}\0", edit.name)?;
            }
        }
        let (mut open, timeout) = (WRITER.lock().unwrap_or_else(PoisonError::into_inner), self.hook_timeout()?);
        let mut writer = self.current_writer(open.take())?;
        // git takes its locks while the disk is busy. Without the `commit`, as when we are killed
        // now, it changes nothing.
        writer.git.send((script + "prepare\0").as_bytes());
        let flushed = self.flush_objects();
        let mut heard = writer.git.hear("prepare: ok", timeout);
        if flushed.is_ok() && heard.is_ok() {
            writer.git.send(b"commit\0");
            heard = writer.git.hear("commit: ok", timeout);
            if heard.is_ok() {
                *open = Some(writer);
                return Ok(());
            }
        }
        let message = writer.git.end();
        flushed?;
        match heard {
            Err(End::TimedOut | End::Interrupted) => waiting_for_hook("update-ref", "reference-transaction hook"),
            _ => failed("update-ref", message.to_str_lossy().trim()),
        }
    }

    fn current_writer(&self, open: Option<Writer>) -> Result<Writer> {
        let packed = self.packed_refs()?.as_ref().map(Arc::as_ptr);
        match open {
            Some(writer) if writer.repo == self.common_dir && writer.packed.as_ref().map(Arc::as_ptr) == packed => {
                Ok(writer)
            }
            outdated => {
                outdated.into_iter().for_each(|writer| drop(writer.git.end()));
                self.start_writer()
            }
        }
    }

    /// Starts git now, so that it is ready by the first transaction.
    pub fn expect_ref_changes(&self) -> Result<()> {
        let mut open = WRITER.lock().unwrap_or_else(PoisonError::into_inner);
        if open.is_none() {
            *open = Some(self.start_writer()?);
        }
        Ok(())
    }

    fn start_writer(&self) -> Result<Writer> {
        let packed = self.packed_refs()?;
        let patience = ["core.filesRefLockTimeout=5000", "core.packedRefsTimeout=10000", "reftable.lockTimeout=10000"];
        let patience = patience.map(|setting| ["-c", setting]).concat();
        // Not in a worktree, which might be removed while git is still there.
        let git = Git::new(&self.common_dir, &patience).env("GIT_DIR", &self.common_dir);
        let git = git.args(["update-ref", "-m", "speckit", "-z", "--stdin"]).converse()?;
        Ok(Writer { git, repo: self.common_dir.clone(), packed })
    }
}
