//! Changing a project's files so that the change can be taken back.
//!
//! A file that is still as `init` left it goes back byte for byte. From one that was edited since,
//! the part takes out only what is its own. The record is written before the file, so a crash
//! between the two loses nothing.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{Action, Changes, at};
use crate::fail;
use crate::files::{Disk, Files, require_inside};
use crate::git::Worktree;
use crate::store::{Id, Store, WrittenFile};

impl Changes<'_> {
    pub(super) fn store(&self) -> Store<'_> {
        Store { repo: self.repo }
    }

    fn worktree(&self) -> Result<Worktree> {
        match crate::ops::current_worktree(self.repo)? {
            Some(worktree) => Ok(worktree),
            None => fail!(
                NoWorktree,
                format!("--{} writes files of the project, and this is a bare repository", self.part),
                "Run it in one of the repository's worktrees."
            ),
        }
    }

    /// The text of a file in this worktree.
    pub(super) fn read(&self, path: &str) -> Result<Option<String>> {
        read(&self.worktree()?.path, path)
    }

    /// Writes a file that is wholly ours. One that somebody else wrote or edited is left alone.
    pub(super) fn write_own(&mut self, path: &str, text: &str, detail: &str) -> Result<()> {
        match self.read(path)? {
            Some(current) if current != text && self.untouched(path, &current)?.is_none() => {
                self.add(Action::Kept, path, "it differs from what init writes; delete it to get that");
                Ok(())
            }
            _ => self.edit(path, detail, |_| Ok(Some(text.to_owned()))),
        }
    }

    /// Replaces a file by what `change` makes of its text, which is empty if there is no such file.
    pub(super) fn edit(
        &mut self,
        path: &str,
        detail: &str,
        change: impl FnOnce(&str) -> Result<Option<String>>,
    ) -> Result<()> {
        let (worktree, current) = (self.worktree()?, self.read(path)?);
        let new = change(current.as_deref().unwrap_or_default()).map_err(|cause| cause.context(path.to_owned()))?;
        let Some(new) = new.filter(|new| Some(new) != current.as_ref()) else {
            self.add(Action::Unchanged, path, detail);
            return Ok(());
        };
        let full = worktree.path.join(path);
        require_inside(&worktree.path, path)?;
        let after = Id(self.repo.blob_id(new.as_bytes())?);
        let written = match current.as_deref().map(|current| self.untouched(path, current)).transpose()?.flatten() {
            Some(earlier) => WrittenFile { after, ..earlier },
            None => {
                let missing = Path::new(path).ancestors().skip(1).take_while(|it| !worktree.path.join(it).exists());
                let folders = missing.map(PathBuf::from).collect();
                WrittenFile { worktree: worktree.id(), path: path.to_owned(), before: current.clone(), after, folders }
            }
        };
        self.store().amend_setup(self.part, |setup| {
            setup.files.retain(|known| (&known.worktree, &known.path) != (&written.worktree, &written.path));
            setup.files.push(written);
        })?;
        at(&full, std::fs::create_dir_all(full.parent().unwrap_or(&full)).and_then(|()| std::fs::write(&full, new)))?;
        self.add(if current.is_some() { Action::Changed } else { Action::Created }, path, detail);
        Ok(())
    }

    /// The record of this file, if `text` is what we last wrote there.
    fn untouched(&self, path: &str, text: &str) -> Result<Option<WrittenFile>> {
        let (worktree, id) = (self.worktree()?.id(), Id(self.repo.blob_id(text.as_bytes())?));
        let mut files = self.store().setup(self.part)?.files.into_iter();
        Ok(files.find(|file| file.worktree == worktree && file.path == path && file.after == id))
    }

    /// Takes back the part's files. `take_out` gets the path and text of one that was edited since,
    /// and returns the text without our entry, or nothing to keep the file as it is.
    pub(super) fn restore(&mut self, take_out: fn(&str, &str) -> Result<Option<String>>) -> Result<()> {
        let worktrees = self.repo.worktrees()?;
        for file in self.store().setup(self.part)?.files.into_iter().rev() {
            if let Some(worktree) = worktrees.iter().find(|worktree| worktree.id() == file.worktree) {
                self.restore_file(&worktree.path, &file, take_out)?;
            }
            self.store().amend_setup(self.part, |setup| setup.files.retain(|known| *known != file))?;
        }
        Ok(())
    }

    fn restore_file(
        &mut self,
        root: &Path,
        file: &WrittenFile,
        take_out: fn(&str, &str) -> Result<Option<String>>,
    ) -> Result<()> {
        let full = root.join(&file.path);
        let Some(current) = read(root, &file.path)? else { return Ok(()) };
        require_inside(root, &full)?;
        let is_untouched = self.repo.blob_id(current.as_bytes())? == file.after.0;
        let earlier = match is_untouched {
            true => file.before.clone(),
            false => take_out(&file.path, &current).map_err(|cause| cause.context(file.path.clone()))?,
        };
        match earlier {
            Some(text) => {
                at(&full, std::fs::write(&full, text))?;
                self.add(Action::Restored, full, if is_untouched { "" } else { "your later edits stay" });
            }
            None if is_untouched => {
                at(&full, std::fs::remove_file(&full))?;
                self.add(Action::Removed, full, "");
                self.vacated.extend(file.folders.iter().map(|folder| root.join(folder)));
            }
            None => self.add(Action::Kept, full, "it was edited after init"),
        }
        Ok(())
    }
}

fn read(root: &Path, path: &str) -> Result<Option<String>> {
    match Disk(root.to_owned()).read(path)?.map(String::from_utf8).transpose() {
        Ok(text) => Ok(text),
        Err(_) => fail!(UnreadableFile, format!("{path} is not UTF-8 text"), "Save it as UTF-8 and run init again."),
    }
}
