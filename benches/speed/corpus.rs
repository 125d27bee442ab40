//! Real task files, from the folder that `SPECKIT_CORPUS` names.

use std::path::{Path, PathBuf};

use crate::fixture::Fixture;

/// Each folder that has a `tasks.md`. None without a corpus.
pub fn features() -> Vec<PathBuf> {
    fn under(folder: &Path) -> Vec<PathBuf> {
        let entries = std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
        entries
            .flat_map(|path| if path.ends_with("tasks.md") { vec![folder.to_owned()] } else { under(&path) })
            .collect()
    }
    let mut features = std::env::var_os("SPECKIT_CORPUS").map(|corpus| under(corpus.as_ref())).unwrap_or_default();
    features.sort();
    features
}

/// Copies them all into one repository, each in its own layout.
pub fn copy_into(fixture: &Fixture) {
    for (index, source) in features().iter().enumerate() {
        let is_in = |name: &str| source.iter().any(|part| part == name);
        let root = match () {
            () if is_in(".kiro") => ".kiro/specs",
            () if is_in(".claude") => ".claude/specs",
            () if is_in("openspec") => "openspec/changes",
            () => "specs",
        };
        let folder = fixture.repo.join(format!("{root}/{:03}-real", index + 1));
        std::fs::create_dir_all(&folder).unwrap();
        for file in std::fs::read_dir(source).unwrap().flatten().filter(|entry| entry.path().is_file()) {
            std::fs::copy(file.path(), folder.join(file.file_name())).unwrap();
        }
    }
}
