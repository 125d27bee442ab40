//! Which forge and repository a remote stands for.
//!
//! A remote that names a forge is believed before any variable, because the pull request has to be opened where the
//! branch is pushed. An unknown host is never guessed at.

use anyhow::Result;

use super::{Environment, KINDS, Kind};
use crate::fail;
use crate::git::Address;

#[derive(Clone, Debug)]
pub(super) struct Place {
    pub host: String,
    /// `owner/name`, or `group/subgroup/name`.
    pub path: String,
    /// From a web URL, where the path may begin with the folder that the forge is served under.
    pub is_web: bool,
}

pub(super) fn locate(
    remote_url: &str,
    setting: Option<&str>,
    environment: &Environment,
) -> Result<Option<(&'static Kind, Place)>> {
    let chosen = match setting.map(|text| text.trim().to_ascii_lowercase()).as_deref() {
        None | Some("") => None,
        Some("none") => return Ok(None),
        Some(id) => match KINDS.into_iter().find(|kind| kind.id == id) {
            Some(kind) => Some(kind),
            None => fail!(
                BadSetting,
                format!("speckit.forge is {id:?}, which is not a forge"),
                format!("Set it to {} or none.", KINDS.map(|kind| kind.id).join(", ")),
            ),
        },
    };
    let remote = parse_url(remote_url.trim());
    let mut candidates = KINDS.into_iter().filter(|kind| chosen.is_none_or(|chosen| chosen.id == kind.id));
    let found = candidates.find_map(|kind| {
        let place = match &remote {
            Some(remote) => match host_on(kind, &remote.host, environment) {
                Some(host) => Place { host, ..remote.clone() },
                None => chosen.map(|_| from_variables(kind, environment).unwrap_or_else(|| remote.clone()))?,
            },
            None => from_variables(kind, environment)?,
        };
        Some((kind, place))
    });
    if let (Some(kind), None) = (chosen, &found) {
        fail!(
            ForgeUnknown,
            format!("speckit.forge is {}, but the remote's URL names no repository there", kind.id),
            format!("Set {}=OWNER/NAME, or run `git config speckit.forge none`.", kind.repo_variable),
        );
    }
    Ok(found)
}

/// `None` for a path, and for a URL without an owner and a name.
fn parse_url(url: &str) -> Option<Place> {
    let Address { host, port, path, is_web } = Address::parse(url)?;
    // Only a web port is also the API's.
    let host = port.filter(|port| is_web && *port != 443).map_or(host.clone(), |port| format!("{host}:{port}"));
    place(&host, &path).map(|place| Place { is_web, ..place })
}

fn place(host: &str, path: &str) -> Option<Place> {
    let path = path.trim_matches('/');
    let path = path.strip_suffix(".git").unwrap_or(path);
    (!host.is_empty() && path.contains('/')).then(|| Place {
        host: host.to_owned(),
        path: path.to_owned(),
        is_web: false,
    })
}

fn without_port(host: &str) -> &str {
    host.split_once(':').map_or(host, |(name, _)| name)
}

/// The host in the client's own variable, which may be written as a URL.
pub(super) fn configured_host(kind: &Kind, environment: &Environment) -> Option<String> {
    let value = environment.get(kind.host_variable)?.to_ascii_lowercase();
    Some(value.rsplit("://").next()?.split('/').next()?.to_owned())
}

/// The folder in an address such as `https://example.com/gitlab/`.
pub(super) fn folder_in(address: &str) -> Option<String> {
    let (_, folder) = address.rsplit("://").next()?.split_once('/')?;
    Some(folder.trim_matches('/').to_owned()).filter(|folder| !folder.is_empty())
}

/// The name that the client knows `host` by, if it is this kind of forge.
fn host_on(kind: &Kind, host: &str, environment: &Environment) -> Option<String> {
    let name = without_port(host);
    if let Some(configured) = configured_host(kind, environment).filter(|known| without_port(known) == name) {
        return Some(configured);
    }
    // `ssh.github.com` is another door, and `github.com-work` the usual alias for a second ssh key.
    let is_public = name.strip_suffix(kind.public_host).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
        || name.strip_prefix(kind.public_host).is_some_and(|rest| rest.starts_with(['-', '_']) && !rest.contains('.'));
    let is_named_so = name.split_once('.').is_some_and(|(label, _)| label == kind.id);
    is_public.then_some(kind.public_host).or(is_named_so.then_some(host)).map(str::to_owned)
}

/// The repository in the client's own variable: a URL, or `[HOST/]OWNER/NAME`.
fn from_variables(kind: &Kind, environment: &Environment) -> Option<Place> {
    let repo = environment.get(kind.repo_variable)?;
    match repo.split_once('/') {
        Some((first, _)) if first.contains(':') && parse_url(&repo).is_some() => parse_url(&repo),
        Some((host, path)) if host.contains('.') && path.contains('/') => place(host, path),
        _ => place(&configured_host(kind, environment).unwrap_or_else(|| kind.public_host.to_owned()), &repo),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::Failure;

    fn located(url: &str, setting: Option<&str>, variables: &str) -> String {
        let pairs = variables.split(' ').filter_map(|pair| pair.split_once('='));
        let environment = Environment::Only(pairs.map(|(name, value)| (name.into(), value.into())).collect());
        match locate(url, setting, &environment) {
            Ok(Some((kind, place))) => format!("{} {} {}", kind.id, place.host, place.path),
            Ok(None) => "none".into(),
            Err(error) => Failure::of(&error).code.to_string(),
        }
    }

    #[test]
    fn a_url_names_its_forge() {
        for (url, expected) in [
            ("https://github.com/a/b.git", "github github.com a/b"),
            ("https://me:secret@GitHub.com:443/a/b/", "github github.com a/b"),
            ("git@github.com:a/b.git", "github github.com a/b"),
            ("git@github.com-work:a/b.git", "github github.com a/b"),
            ("ssh://git@ssh.github.com:443/a/b.git", "github github.com a/b"),
            ("https://github.example.com/a/b", "github github.example.com a/b"),
            ("gitlab.com:a/b/c.git", "gitlab gitlab.com a/b/c"),
            ("ssh://git@gitlab.example.com:2222/a/b.git", "gitlab gitlab.example.com a/b"),
            ("https://gitlab.example.com:8443/a/b.git", "gitlab gitlab.example.com:8443 a/b"),
            ("git+ssh://git@github.com/a/b", "github github.com a/b"),
            ("https://me:p%40ss@github.com/a/b%2Dc", "github github.com a/b-c"),
            ("hg::https://github.com/a/b", "none"),
            ("file://github.com/a/b", "none"),
            ("https://notgithub.com/a/b", "none"),
            ("https://example.com/github.com/a/b", "none"),
            ("https://github.com/a", "none"),
            ("/srv/github.com:a/b.git", "none"),
            ("file:///github.com/a/b.git", "none"),
            ("C:/github.com/a/b", "none"),
            ("", "none"),
        ] {
            assert_eq!(located(url, None, ""), expected, "{url}");
        }
    }

    #[test]
    fn the_setting_and_the_variables_fill_in_what_a_url_does_not_say() {
        for (url, setting, variables, expected) in [
            ("git@example.com:a/b", None, "GH_HOST=example.com", "github example.com a/b"),
            ("git@example.com:a/b", None, "GITLAB_HOST=https://example.com:8443/", "gitlab example.com:8443 a/b"),
            ("git@example.com:a/b", None, "GH_REPO=c/d", "none"),
            ("git@example.com:a/b", Some("GitLab"), "", "gitlab example.com a/b"),
            ("git@alias:a/b", Some("github"), "GH_REPO=c/d", "github github.com c/d"),
            ("git@gitlab.com:a/b", None, "GH_REPO=c/d GITLAB_REPO=e/f", "gitlab gitlab.com a/b"),
            ("git@github.com:a/b", Some("none"), "", "none"),
            ("git@github.com:a/b", Some("gitea"), "", "bad_setting"),
            ("../b.git", None, "GH_HOST=example.com", "none"),
            ("../b.git", None, "GH_HOST=example.com GH_REPO=a/b", "github example.com a/b"),
            ("../b.git", None, "GH_REPO=example.com/a/b", "github example.com a/b"),
            ("../b.git", None, "GITLAB_REPO=a/b/c", "gitlab gitlab.com a/b/c"),
            ("../b.git", None, "GITLAB_REPO=https://example.com/a/b", "gitlab example.com a/b"),
            ("../b.git", Some("gitlab"), "GH_REPO=a/b", "forge_unknown"),
        ] {
            assert_eq!(located(url, setting, variables), expected, "{url} {setting:?} {variables}");
        }
    }
}
