//! Where a pull request's branch is pushed, and which repository it is opened in.
//!
//! Both follow the tools that people already use: the branch goes where `git push` sends it, and the
//! project is the one that `gh` and `glab` choose. Only remotes on one forge's host form a route.

use anyhow::Result;

use crate::catalog::Context;
use crate::forge::Forge;
use crate::git::{Oid, branch_ref};

/// The forge that pull requests are opened on, if there is one.
pub fn forge(context: &Context) -> Result<Option<Forge>> {
    Ok(Route::of(context)?.map(|route| route.forge))
}

fn forge_at(context: &Context, url: Option<String>) -> Result<Option<Forge>> {
    let Some(url) = url else { return Ok(None) };
    let (repo, setting) = (&context.repo, context.settings.values.text("forge"));
    let cwd = repo.top();
    // `insteadOf` can spell out a short name such as `gh:`, and can also lead from a forge to its mirror.
    let spelt_out = repo.rewritten_url(&url).filter(|full| full.contains(':') && !full.starts_with("file:"));
    let names_a_forge = Forge::detect(&url, None, cwd)?.is_some();
    Forge::detect(&spelt_out.filter(|_| !names_a_forge).unwrap_or(url), setting, cwd)
}

fn beside(context: &Context, forge: &Forge, url: Option<String>) -> Option<Forge> {
    forge_at(context, url).ok().flatten().filter(|other| other.shares_host_with(forge))
}

pub(super) struct Route<'a> {
    context: &'a Context,
    pub forge: Forge,
    /// The remote that has the base branch.
    project: String,
}

impl<'a> Route<'a> {
    pub fn of(context: &'a Context) -> Result<Option<Route<'a>>> {
        let (repo, Some(own)) = (&context.repo, &context.remote) else { return Ok(None) };
        let Some(forge) = forge_at(context, repo.remote_url(own))? else { return Ok(None) };
        let mark = format!(".{}-resolved", forge.program());
        // glab writes `glab-resolved-base`, and may add the repository's path to the value.
        let chosen = repo.config_section("remote").into_iter().find_map(|(key, value)| {
            let is_base = value.split(':').next() == Some("base");
            Some(key.trim_end_matches("-base").strip_suffix(&mark).filter(|_| is_base)?.to_owned())
        });
        let project = chosen.unwrap_or_else(|| "upstream".to_owned());
        let mut route = match beside(context, &forge, repo.remote_url(&project)) {
            Some(other) if other.repository() != forge.repository() => Route { context, forge: other, project },
            _ => Route { context, forge, project: own.clone() },
        };
        let settings = repo.config_section("branch");
        let particular = settings.iter().filter_map(|(key, _)| key.strip_suffix(".pushremote"));
        for branch in particular.map(Some).chain([None]) {
            if let Some(source) = beside(context, &route.forge, repo.push_url(&route.push_remote(branch))) {
                route.forge.set_source(branch, &source);
            }
        }
        Ok(Some(route))
    }

    fn push_remote(&self, branch: Option<&str>) -> String {
        let (context, repo) = (self.context, &self.context.repo);
        let particular = branch.and_then(|branch| repo.config_value(&format!("branch.{branch}.pushRemote")));
        let named = particular.or_else(|| repo.config_value("remote.pushDefault"));
        let usable = named.filter(|name| beside(context, &self.forge, repo.push_url(name)).is_some());
        usable.or_else(|| context.remote.clone()).unwrap_or_default()
    }

    /// The remote that `branch` is pushed to, and its push URL if that is a fork which it does not fetch from.
    pub fn source(&self, branch: &str) -> (String, Option<String>) {
        let (remote, repo) = (self.push_remote(Some(branch)), &self.context.repo);
        let fetched = beside(self.context, &self.forge, repo.remote_url(&remote));
        let is_elsewhere = |fork| fetched.is_none_or(|fetched| fetched.repository() != fork);
        let url = repo.push_url(&remote).filter(|_| self.forge.fork(branch).is_some_and(is_elsewhere));
        (remote, url)
    }

    /// Fetches the project's base branch, and returns its tip and its name.
    pub fn fetch_base(&self) -> Result<Option<(Oid, String)>> {
        self.fetch(&self.project, &self.project, &self.context.base)
    }

    /// Its tip as it was last fetched.
    pub fn fetched_base(&self) -> Result<Oid> {
        let fetched = self.context.repo.find_ref(&format!("refs/remotes/{}/{}", self.project, self.context.base))?;
        fetched.map_or_else(|| self.context.base_tip(), Ok)
    }

    /// Fetches the copy of `branch` that its pull request shows.
    pub fn fetch_branch(&self, branch: &str) -> Result<Option<(Oid, String)>> {
        let (remote, url) = self.source(branch);
        self.fetch(url.as_ref().unwrap_or(&remote), &remote, branch)
    }

    fn fetch(&self, from: &str, remote: &str, branch: &str) -> Result<Option<(Oid, String)>> {
        let (context, name) = (self.context, format!("{remote}/{branch}"));
        let (tracking, _lock) = (format!("refs/remotes/{name}"), context.store().lock("fetch")?);
        context.repo.fetch(from, &[format!("+{}:{tracking}", branch_ref(branch))], context.settings.remote_timeout)?;
        Ok(context.repo.find_ref(&tracking)?.map(|tip| (tip, name)))
    }

    pub fn push(&self, branch: &str, tip: Oid) -> Result<()> {
        let (repo, timeout) = (&self.context.repo, self.context.settings.remote_timeout);
        let refspecs = [format!("{tip}:{}", branch_ref(branch))];
        match self.source(branch) {
            (remote, Some(_)) => repo.push_unconfirmed(&remote, &refspecs, timeout, true),
            (remote, None) => repo.push(&remote, &refspecs, timeout),
        }
    }
}
