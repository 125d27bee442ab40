//! Settings as git itself lists them, for the set-ups in which gix would read others.
//!
//! gix is believed wherever it can be, since asking costs a process. A doubt that is unfounded costs only that.

use std::path::{Path, PathBuf};

use anyhow::Result;
use bstr::ByteSlice;
use gix::config::file::Metadata;
use gix::config::{File, Source};

use super::Repo;
use super::command::Git;

/// What installers put into the system's file, and only git acts on.
const OF_INSTALLERS: [&str; 4] = ["credential", "filter", "http", "safe"];

impl Repo {
    /// Replaces what gix has read, if git may read something else.
    pub(super) fn settle_config(&mut self) -> Result<()> {
        // gix does not read what `git -c name=value` passes on.
        let has_overrides = std::env::var_os("GIT_CONFIG_PARAMETERS").is_some_and(|passed| !passed.is_empty());
        self.is_configured_by_git = has_overrides || self.may_include_others() || may_have_another_system_file();
        if !self.is_configured_by_git {
            return Ok(());
        }
        let mut listed = self.config_by_git(self.inner.git_dir())?;
        let mut config = self.inner.config_snapshot_mut();
        // gix keeps variables such as GIT_COMMITTER_NAME among the settings.
        for section in config.sections().filter(|it| matches!(it.meta().source, Source::EnvOverride | Source::Api)) {
            listed.push_section(section.to_owned())?;
        }
        *config = listed;
        config.commit()?;
        Ok(())
    }

    /// gix knows no branch in a reftable, and does not follow links in a folder's pattern as git does.
    fn may_include_others(&self) -> bool {
        let is_indirect = |name: &str| {
            let path = std::env::var_os(name).map(PathBuf::from);
            path.is_some_and(|path| dunce::canonicalize(&path).is_ok_and(|real| real != path))
        };
        self.config_section("includeIf").iter().any(|(condition, _)| match condition.split_once(':') {
            Some(("onbranch", _)) => self.reftable,
            Some(("gitdir" | "gitdir/i", folder)) => {
                folder.starts_with("./") || is_indirect("HOME") || is_indirect("PWD")
            }
            _ => false,
        })
    }

    /// As in gix's own, a setting has a path unless it comes from the environment.
    pub(super) fn config_by_git(&self, git_dir: &Path) -> Result<File> {
        let git_dir = std::path::absolute(git_dir)?;
        let list = Git::new(self.top(), &["config", "--list", "--null", "--show-scope"]);
        let listed = list.env("GIT_DIR", &git_dir).run()?;
        let (fields, mut file) = (Vec::from_iter(listed.split_str("\0")), File::new(Metadata::api()));
        for &[scope, entry] in fields.as_chunks::<2>().0 {
            let (key, value) = entry.split_once_str("\n").unwrap_or((entry, b"true"));
            let Some(key) = gix::config::KeyRef::parse_unvalidated(key.as_bstr()) else { continue };
            let from = match scope {
                b"command" => Metadata::from(Source::Cli),
                _ => Metadata::from(Source::Local).at(git_dir.join("config")),
            };
            let subsection = key.subsection_name.map(ToOwned::to_owned);
            file.new_section_with_meta(key.section_name, subsection, from)?
                .push(key.value_name, Some(value.as_bstr()))?;
        }
        Ok(file)
    }
}

/// gix reads `/etc/gitconfig`. A git that is not the system's, as from Homebrew or conda, has that file
/// under its own prefix. On Windows gix finds it.
fn may_have_another_system_file() -> bool {
    let is_set = |name: &str| std::env::var_os(name).is_some();
    if cfg!(windows) || is_set("GIT_CONFIG_NOSYSTEM") || is_set("GIT_CONFIG_SYSTEM") {
        return false;
    }
    let Ok(git) = which::which("git") else { return false };
    let real = dunce::canonicalize(&git).unwrap_or_else(|_| git.clone());
    if real.starts_with("/usr") && !real.starts_with("/usr/local") {
        return false;
    }
    let matters = |prefix: &Path| {
        let Ok(bytes) = std::fs::read(prefix.join("etc/gitconfig")) else { return false };
        let Ok(file) = File::from_bytes_no_includes(&bytes, Metadata::api(), Default::default()) else { return true };
        file.sections().any(|section| !OF_INSTALLERS.iter().any(|name| section.header().name() == *name))
    };
    let prefixes = git.ancestors().skip(2).chain(real.ancestors().skip(2));
    std::collections::BTreeSet::from_iter(prefixes).into_iter().any(matters)
}
