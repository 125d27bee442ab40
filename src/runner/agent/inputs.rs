//! The files that carry a prompt's data. They are in the worktree, the one place every agent may read,
//! in a folder that ignores itself, so that git never shows or commits them.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::fail;

pub const FOLDER: &str = ".speckit-input";
const IGNORE_ALL: &str = "# git speckit removes this folder when the step ends.\n*\n";
const MAX_NAME_CHARS: usize = 40;

pub fn path(index: usize, label: &str) -> String {
    let words: Vec<&str> = label.split(|char: char| !char.is_ascii_alphanumeric()).filter(|w| !w.is_empty()).collect();
    format!("{FOLDER}/{}-{:.MAX_NAME_CHARS$}.txt", index + 1, words.join("-").to_lowercase())
}

/// The folder, for as long as this value lives.
pub struct Inputs(PathBuf);

impl Inputs {
    pub fn write(root: &Path, files: &[(String, &str)]) -> Result<Option<Inputs>> {
        let folder = root.join(FOLDER);
        if is_left_over(&folder) {
            std::fs::remove_dir_all(&folder).with_context(|| format!("cannot remove {}", folder.display()))?;
        }
        if files.is_empty() {
            return Ok(None);
        }
        if folder.symlink_metadata().is_ok() {
            fail!(
                InputFolderTaken,
                format!("{} is in the way of the files that the agent is to read", folder.display()),
                "Rename or remove it."
            );
        }
        let write = || -> std::io::Result<Inputs> {
            std::fs::create_dir(&folder)?;
            let inputs = Inputs(folder.clone());
            std::fs::write(folder.join(".gitignore"), IGNORE_ALL)?;
            files.iter().try_for_each(|(path, text)| std::fs::write(root.join(path), text))?;
            Ok(inputs)
        };
        write().map(Some).with_context(|| format!("cannot write in {}", folder.display()))
    }
}

/// Whether a run that was killed left `folder`, at whatever point in making it.
fn is_left_over(folder: &Path) -> bool {
    if !folder.symlink_metadata().is_ok_and(|metadata| metadata.is_dir()) {
        return false;
    }
    let entries = std::fs::read_dir(folder).map_or(0, Iterator::count);
    match std::fs::read_to_string(folder.join(".gitignore")) {
        Ok(rules) => rules == IGNORE_ALL || (rules.is_empty() && entries == 1),
        Err(_) => entries == 0,
    }
}

impl Drop for Inputs {
    fn drop(&mut self) {
        let _ = std::fs::remove_dir_all(&self.0);
    }
}
