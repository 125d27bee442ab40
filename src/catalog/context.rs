//! The repository and its settings, as one command sees them from its start to its end.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};

use crate::config::{Settings, TEAM_FILE, Values};
use crate::error::{Code, Failure};
use crate::fail;
use crate::files::Files;
use crate::git::{self, Oid, Repo, Scope};
use crate::project::is_leftover;
use crate::spec::layout::{Root, roots};
use crate::spec::text::decode;
use crate::store::Store;
use crate::workflow::Policy;

#[derive(Clone)]
pub struct Context {
    pub repo: Repo,
    /// The folder that the command is run in. A server has a different one for each call.
    pub directory: PathBuf,
    pub settings: Settings,
    pub policy: Policy,
    pub roots: Vec<Root>,
    /// The folders below the root that are Spec Kit projects of their own.
    pub subprojects: Vec<String>,
    /// The name of the branch that features start from and land on.
    pub base: String,
    pub remote: Option<String>,
    /// The settings that were given on the command line.
    pub flags: Vec<(String, String)>,
}

/// The settings as they are written, before any is judged, and the branch that the team's are from.
pub struct Sources {
    pub team: Vec<(String, String)>,
    pub personal: Vec<(String, String)>,
    base: String,
    remote: Option<String>,
}

impl Sources {
    pub fn read(repo: &Repo, flags: &[(&str, String)]) -> Result<Sources> {
        let personal = repo.config_section("speckit");
        let mut sources = Sources { team: Vec::new(), personal, base: String::new(), remote: None };
        let own = sources.values(flags);
        let remote = own.text("remote").map(str::to_owned).or_else(|| repo.default_remote());
        let named = |values: &Values| {
            let local_name = |name: &str| {
                remote.as_ref().and_then(|remote| name.strip_prefix(&format!("{remote}/"))).unwrap_or(name).to_owned()
            };
            values.text("base").map(local_name)
        };
        let team =
            |base: &str| newest(repo, remote.as_deref(), base)?.map_or(Ok(Vec::new()), |tip| team_settings(repo, tip));
        sources.base = named(&own).map_or_else(|| usual_base(repo, remote.as_deref()), Ok)?;
        sources.team = team(&sources.base)?;
        if let Some(chosen) = named(&sources.values(flags)).filter(|chosen| *chosen != sources.base) {
            sources.team = Some(team(&chosen)?).filter(|theirs| !theirs.is_empty()).unwrap_or(sources.team);
            sources.base = chosen;
        }
        Ok(Sources { remote, ..sources })
    }

    fn values(&self, flags: &[(&str, String)]) -> Values {
        let mut values = Values::new(self.team.clone(), self.personal.clone());
        flags.iter().for_each(|(key, text)| values.set(key, text));
        values
    }
}

impl Context {
    /// `flags` are settings given on the command line, which win over all others.
    pub fn open(directory: &Path, flags: &[(&str, String)]) -> Result<Context> {
        Context::maybe_empty(Repo::discover(directory)?, flags)?.run_in(directory)
    }

    pub fn in_repo(repo: Repo, flags: &[(&str, String)]) -> Result<Context> {
        let directory = repo.top().to_owned();
        Context::maybe_empty(repo, flags)?.run_in(&directory)
    }

    pub(super) fn run_in(self, directory: &Path) -> Result<Context> {
        let base = self.base_tip()?;
        Context { directory: directory.to_owned(), ..self }.with_subprojects(base)
    }

    /// Also for a repository without commits, which can be set up but has no catalog.
    pub fn maybe_empty(repo: Repo, flags: &[(&str, String)]) -> Result<Context> {
        let sources = Sources::read(&repo, flags)?;
        Context::from_sources(repo, sources, flags)
    }

    pub fn from_sources(repo: Repo, sources: Sources, flags: &[(&str, String)]) -> Result<Context> {
        let (values, Sources { base, remote, .. }) = (sources.values(flags), sources);
        let settings = Settings::new(values)?;
        Ok(Context {
            directory: repo.top().to_owned(),
            policy: Policy::new(&settings)?,
            roots: roots(&settings.spec_roots),
            subprojects: Vec::new(),
            repo,
            settings,
            base,
            remote,
            flags: flags.iter().map(|(key, text)| ((*key).to_owned(), text.clone())).collect(),
        })
    }

    pub fn has_commits(&self) -> Result<bool> {
        match self.base_tip() {
            Err(error) if Failure::is(&error, Code::NoCommits) => Ok(false),
            tip => tip.map(|_| true),
        }
    }

    pub fn store(&self) -> Store<'_> {
        Store { repo: &self.repo }
    }

    /// The local base branch, or the remote's where that is strictly ahead.
    pub fn base_tip(&self) -> Result<Oid> {
        match newest(&self.repo, self.remote.as_deref(), &self.base)? {
            Some(tip) => Ok(tip),
            None if self.settings.base.is_some() => {
                Err(self.settings.values.invalid("base", "there is no such branch"))
            }
            None => fail!(
                NoCommits,
                format!("the branch {} has no commits yet", self.base),
                "Make a first commit: `git commit --allow-empty -m Start` will do. `git speckit new` then builds a feature."
            ),
        }
    }

    /// Where the remote's `branch` was when it was last fetched.
    pub fn remote_branch(&self, branch: &str) -> Result<Option<Oid>> {
        self.remote.as_ref().map_or(Ok(None), |remote| self.repo.find_ref(&format!("refs/remotes/{remote}/{branch}")))
    }

    pub fn fetch_branch(&self, branch: &str) -> Result<()> {
        let Some(remote) = &self.remote else { return Ok(()) };
        let refspec = format!("+refs/heads/{branch}:refs/remotes/{remote}/{branch}");
        let _lock = self.store().lock("fetch")?;
        self.repo.fetch(remote, &[refspec], self.settings.remote_timeout)
    }

    /// The policy with this feature's own `speckit.<feature>.rating` and `speckit.<feature>.land`.
    pub fn policy_for(&self, feature: &str) -> Result<Policy> {
        let rating = self.settings.values.parsed(&format!("{feature}.rating"))?;
        let own = self.settings.values.parsed(&format!("{feature}.land"))?;
        let (land, is_asked) = (self.policy.land, self.policy.lands_new);
        Ok(Policy {
            rating: rating.or(self.policy.rating),
            land: if is_asked { land.or(own) } else { own.or(land) },
            lands_new: is_asked || own.is_some(),
            ..self.policy.clone()
        })
    }

    /// This context with the team's settings as `commit` has them, if they change a gate.
    pub fn with_gates_of(&self, commit: Oid) -> Result<Option<Context>> {
        let known = &self.settings.values;
        let values = known.clone().with_team(team_settings(&self.repo, commit)?);
        let differs = ["gate", "workspace"].iter().any(|group| values.group(group) != known.group(group));
        Ok(differs.then(|| Context { settings: Settings { values, ..self.settings.clone() }, ..self.clone() }))
    }

    pub fn scope<'a>(&self, folder: Option<&'a str>) -> Scope<'a> {
        Scope { folder, max_file_bytes: self.settings.max_file_bytes, is_leftover }
    }
}

fn newest(repo: &Repo, remote: Option<&str>, branch: &str) -> Result<Option<Oid>> {
    if branch == "HEAD" {
        return repo.resolve_commit(branch).map(Some);
    }
    let local = repo.find_branch(branch)?;
    let fetched = remote.map_or(Ok(None), |remote| repo.find_ref(&format!("refs/remotes/{remote}/{branch}")))?;
    Ok(match (local, fetched) {
        (Some(local), Some(fetched)) if repo.is_ancestor(local, fetched)? => Some(fetched),
        _ => local.or(fetched),
    })
}

fn team_settings(repo: &Repo, tip: Oid) -> Result<Vec<(String, String)>> {
    let Some(bytes) = repo.files(repo.tree_of(tip)?).read(TEAM_FILE)? else { return Ok(Vec::new()) };
    git::parse_config_section(&decode(&bytes), "speckit").map_err(|cause| {
        let message = format!("{TEAM_FILE} on the base branch is not in git's configuration syntax: {cause:#}");
        Failure::new(
            Code::BadSetting,
            message,
            format!("`git config --file {TEAM_FILE} --list` names the line. Correct it and commit."),
        )
        .into()
    })
}

/// The remote's default branch, else the local one.
fn usual_base(repo: &Repo, remote: Option<&str>) -> Result<String> {
    let fetched = remote.map(|remote| format!("refs/remotes/{remote}/"));
    if let Some(prefix) = &fetched
        && let Some(target) = repo.symbolic_target(&format!("{prefix}HEAD"))?
        && repo.find_ref(&target)?.is_some()
    {
        return Ok(target.trim_start_matches(prefix.as_str()).to_owned());
    }
    let usual = ["main", "master", "develop", "trunk"].map(str::to_owned);
    let names: Vec<String> = repo.config_value("init.defaultBranch").into_iter().chain(usual).collect();
    for prefix in fetched.iter().map(String::as_str).chain(["refs/heads/"]) {
        for name in &names {
            if repo.find_ref(&format!("{prefix}{name}"))?.is_some() {
                return Ok(name.clone());
            }
        }
    }
    let checked_out = repo.worktrees()?.into_iter().next().and_then(|first| first.branch);
    checked_out.or(repo.symbolic_target("HEAD")?.map(|name| name.replace("refs/heads/", ""))).context(Failure::new(
        Code::NoBase,
        "cannot tell which branch features start from",
        "Name it with `git config speckit.base BRANCH`.",
    ))
}
