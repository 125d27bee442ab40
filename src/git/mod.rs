//! The only place that knows gix or runs `git`.
//!
//! gix reads refs and objects and writes objects, so the Look commands start no process. git itself
//! changes refs, the index and the working tree: it alone is safe beside `git pack-refs`, runs the
//! user's hooks and filters, and understands sparse indexes, partial clones and reftable.

mod address;
mod aside;
mod blame;
mod capture;
mod checkout;
mod command;
mod commit;
mod config;
mod config_by_git;
mod conversions;
mod health;
mod intents;
mod locks;
mod logs;
mod merge;
mod notes;
mod objects;
mod overlooked;
mod packed;
mod packing;
mod permissions;
mod private;
mod ref_writer;
mod refs;
mod remote;
mod restore;
mod salvage;
mod scan;
mod scratch;
mod shallow;
#[cfg(unix)]
mod sieve;
mod snapshot;
mod sparse;
mod status;
mod submodules;
mod terminal;
mod touched;
mod tree_files;
mod trees;
mod unfiltered;
#[cfg(unix)]
mod walk;
mod worktrees;

use std::cell::RefCell;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use bstr::ByteSlice;

pub use address::Address;
pub use blame::Blamed;
pub use checkout::Checkout;
pub use command::LOCATION_VARIABLES;
pub use commit::{CommitOutcome, HookLimits};
pub use config::parse_config_section;
pub use gix::ObjectId as Oid;
pub use logs::Route;
pub use merge::Merged;
pub use notes::NOTES_MESSAGE;
pub use objects::Commit;
pub use refs::{RefEdit, branch_ref, is_valid_branch};
pub use scan::Scan;
pub use snapshot::{Extras, RawPath, Scope, Snapshot};
pub use submodules::InSubmodules;
pub use tree_files::TreeFiles;
pub use trees::{Change, Leaf, LeafKind, is_under};
pub use worktrees::Worktree;

use crate::fail;

/// One repository, seen from one of its worktrees. Each thread uses a clone of its own.
#[derive(Clone)]
pub struct Repo {
    inner: gix::Repository,
    common_dir: PathBuf,
    root: Option<PathBuf>,
    /// gix misreads reftable without an error, so such repositories are read through git.
    reftable: bool,
    /// Whether the settings are those that git lists, and not what gix has read.
    is_configured_by_git: bool,
    /// Objects written since the last ref change, which has to make them durable first.
    unflushed: RefCell<Vec<Oid>>,
    packed: RefCell<Option<packed::Cached>>,
}

const KNOWN_EXTENSIONS: [&str; 10] = [
    "compatobjectformat",
    "noop",
    "noop-v1",
    "objectformat",
    "partialclone",
    "preciousobjects",
    "refstorage",
    "relativeworktrees",
    "submodulepathconfig",
    "worktreeconfig",
];

impl Repo {
    /// Finds the repository as git would from `directory`, with git's environment variables.
    pub fn discover(directory: &Path) -> Result<Repo> {
        let found = gix::ThreadSafeRepository::discover_with_environment_overrides_opts(
            directory,
            gix::discover::upwards::Options { match_ceiling_dir_or_error: false, ..Default::default() },
            // In another user's repository gix would stop at 32 packs, even one that git trusts.
            |options, _| options.object_store_slots(Default::default()),
        );
        match found {
            Ok(found) => Repo::new(found.to_thread_local()),
            Err(cause) if directory.ancestors().any(|folder| folder.join(".git").exists()) => fail!(
                UnsupportedRepository,
                format!("cannot open this repository: {:#}", anyhow::Error::from(cause)),
                "Check that `git status` works here, and that git-speckit is up to date."
            ),
            Err(_) => fail!(
                NotARepository,
                format!("{} is not in a git repository", directory.display()),
                "Change to your project's folder, or run `git init` there."
            ),
        }
    }

    /// Makes an empty repository on branch `main`.
    pub fn init(directory: &Path) -> Result<Repo> {
        command::Git::new(directory, &["init", "--quiet", "--initial-branch=main"]).run()?;
        Repo::open(directory)
    }

    /// The repository at exactly `directory`, whatever the environment says.
    pub fn open(directory: &Path) -> Result<Repo> {
        Repo::new(gix::open(directory)?)
    }

    fn new(inner: gix::Repository) -> Result<Repo> {
        let canonical =
            |path: &Path| dunce::canonicalize(path).with_context(|| format!("cannot find {}", path.display()));
        let mut repo = Repo {
            common_dir: canonical(inner.common_dir())?,
            root: workdir(&inner).map(canonical).transpose()?,
            reftable: false,
            is_configured_by_git: false,
            unflushed: RefCell::default(),
            packed: RefCell::default(),
            inner,
        };
        repo.require_trusted()?;
        let strict = repo.config_value("core.repositoryformatversion").is_some_and(|version| version != "0");
        for (name, value) in repo.config_section("extensions") {
            let unknown_storage = name == "refstorage" && value != "files" && value != "reftable";
            if unknown_storage || (strict && !KNOWN_EXTENSIONS.contains(&name.as_str())) {
                fail!(
                    UnsupportedRepository,
                    format!("this repository's format is not supported: extensions.{name} is {value}"),
                    "Update git-speckit, or work in a clone made without that extension."
                );
            }
            repo.reftable |= name == "refstorage" && value == "reftable";
        }
        repo.settle_config()?;
        // To git, GIT_NAMESPACE matters only when it serves a repository.
        repo.inner.clear_namespace();
        // A command reads the same few commits and trees many times.
        repo.inner.object_cache_size_if_unset(1 << 20);
        Ok(repo)
    }

    /// gix opens another user's repository where git refuses to, and its settings and hooks name
    /// commands. Git has the last word, as it may read `safe.directory` from files that gix does not.
    fn require_trusted(&self) -> Result<()> {
        if self.inner.git_dir_trust() == gix::sec::Trust::Full {
            return Ok(());
        }
        let folder = self.top();
        if !command::Git::new(folder, &["rev-parse", "--git-dir"]).output()?.success() {
            let quoted = shell_words::quote(&folder.to_string_lossy()).into_owned();
            fail!(
                UnsupportedRepository,
                format!("{} belongs to another user, so git does not trust it", folder.display()),
                format!("If you do, run `git config --global --add safe.directory {quoted}`.")
            );
        }
        Ok(())
    }

    pub fn common_dir(&self) -> &Path {
        &self.common_dir
    }

    /// The top of the worktree that the command runs in; none in a bare repository.
    pub fn root(&self) -> Option<&Path> {
        self.root.as_deref()
    }

    /// [`Repo::root`], or in a bare repository its own folder.
    pub fn top(&self) -> &Path {
        self.root().unwrap_or(&self.common_dir)
    }

    /// Fails unless git knows who would commit.
    pub fn require_identity(&self) -> Result<()> {
        if self.inner.committer().is_none() && !self.git(&["var", "GIT_COMMITTER_IDENT"]).output()?.success() {
            fail!(
                NoIdentity,
                "git does not know who you are, so it cannot commit",
                "Run `git config --global user.name NAME` and `git config --global user.email ADDRESS`."
            );
        }
        Ok(())
    }

    pub fn user_name(&self) -> String {
        self.signature().name.to_str_lossy().into_owned()
    }
}

/// gix decides whether a repository is bare before it has read `config.worktree`, which may say so.
fn workdir(repo: &gix::Repository) -> Option<&Path> {
    let is_bare = repo.git_dir() == repo.common_dir() && repo.config_snapshot().boolean("core.bare") == Some(true);
    repo.workdir().filter(|_| !is_bare)
}
