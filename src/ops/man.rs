//! Putting the man pages where `man` finds them, which `git speckit --help` needs.
//!
//! `man` looks in `share/man` beside each `bin` on `PATH`. The pages therefore belong to the binary,
//! and all repositories share them. A note beside them lists the repositories that asked for them, so
//! that the last `init --uninstall` takes them away, and none takes pages that a package installed.

use std::io::Result;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

#[derive(Debug)]
pub struct Page {
    /// Such as `git-speckit-run.1`.
    pub file: String,
    pub text: String,
}

/// The `man` folder for this binary's pages. It may not exist yet.
pub struct Shelf(pub PathBuf);

#[derive(Default, Serialize, Deserialize)]
struct Note {
    /// Their git directories.
    repositories: Vec<PathBuf>,
    /// Pages and folders, in the order in which they were made.
    made: Vec<PathBuf>,
}

impl Shelf {
    /// None if git would start another copy, on Windows, and for a binary that is not in a `bin`, as in a build folder.
    pub fn find() -> Option<Shelf> {
        let on_path = which::which("git-speckit").ok().filter(|_| cfg!(unix))?;
        let is_this = dunce::canonicalize(&on_path).ok()? == dunce::canonicalize(std::env::current_exe().ok()?).ok()?;
        let bin = on_path.parent().filter(|folder| is_this && folder.ends_with("bin"))?;
        Some(Shelf(bin.parent()?.join("share/man")))
    }

    fn path(&self, page: &Page) -> PathBuf {
        self.0.join(format!("man{}", page.file.rsplit('.').next().unwrap_or_default())).join(&page.file)
    }

    fn has(&self, page: &Page) -> bool {
        let path = self.path(page);
        // A package compresses its pages, and keeps them current itself.
        path.with_added_extension("gz").exists() || std::fs::read(path).is_ok_and(|text| text == page.text.as_bytes())
    }

    /// How many of the pages are missing, or are another version's.
    pub fn outdated(&self, pages: &[Page]) -> usize {
        pages.iter().filter(|page| !self.has(page)).count()
    }

    /// What to do if `MANPATH` keeps `man` from looking here. An empty entry in it stands for the usual places.
    pub fn manpath_advice(&self) -> Option<String> {
        let listed = std::env::var_os("MANPATH")?;
        let is_searched = std::env::split_paths(&listed).any(|it| it.as_os_str().is_empty() || it == self.0);
        (!is_searched).then(|| format!("Add {} to MANPATH, so that `git speckit --help` works.", self.0.display()))
    }

    fn note_path(&self) -> PathBuf {
        self.0.with_file_name("git-speckit-man.json")
    }

    fn note(&self) -> Option<Note> {
        serde_json::from_slice(&std::fs::read(self.note_path()).ok()?).ok()
    }

    fn keep(&self, note: &Note) -> Result<()> {
        let json = serde_json::to_vec_pretty(note)?;
        let is_kept = std::fs::read(self.note_path()).is_ok_and(|kept| kept == json);
        if is_kept { Ok(()) } else { std::fs::write(self.note_path(), json) }
    }

    /// Writes the pages that are outdated, on behalf of the repository with this git directory.
    pub fn install(&self, pages: &[Page], repository: &Path) -> Result<()> {
        let (noted, is_current) = (self.note(), self.outdated(pages) == 0);
        if noted.is_none() && is_current {
            return Ok(());
        }
        let mut note = noted.unwrap_or_default();
        let paths: Vec<PathBuf> = pages.iter().map(|page| self.path(page)).collect();
        for retired in note.made.extract_if(.., |made| made.is_file() && !paths.contains(made)) {
            std::fs::remove_file(retired)?;
        }
        for (page, path) in pages.iter().zip(&paths).filter(|(page, _)| !self.has(page)) {
            let missing = path.ancestors().take_while(|it| !it.exists() && !note.made.iter().any(|made| made == it));
            let missing: Vec<PathBuf> = missing.map(PathBuf::from).collect();
            note.made.extend(missing.into_iter().rev());
            std::fs::create_dir_all(path.parent().unwrap_or(path))?;
            std::fs::write(path, &page.text)?;
        }
        if !note.repositories.iter().any(|known| known == repository) {
            note.repositories.push(repository.to_owned());
        }
        // Another user's pages serve this one as they are.
        self.keep(&note).or_else(|cause| if is_current { Ok(()) } else { Err(cause) })
    }

    /// Removes the pages unless other repositories asked for them too, and counts those.
    /// None if this repository never did.
    pub fn withdraw(&self, repository: &Path) -> Result<Option<usize>> {
        let Some(mut note) = self.note().filter(|note| note.repositories.iter().any(|it| it == repository)) else {
            return Ok(None);
        };
        note.repositories.retain(|known| known != repository && known.exists());
        if !note.repositories.is_empty() {
            return self.keep(&note).map(|()| Some(note.repositories.len()));
        }
        std::fs::remove_file(self.note_path())?;
        for made in note.made.iter().rev() {
            match made.is_file() {
                true => std::fs::remove_file(made)?,
                // It stays if other programs have put their pages there since.
                false => drop(std::fs::remove_dir(made)),
            }
        }
        Ok(Some(0))
    }
}
