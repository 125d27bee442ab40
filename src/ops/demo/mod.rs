//! `demo`: a small feature through the real engine, in a scratch repository, with a scripted agent.

use std::path::{Path, PathBuf};

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use super::{run, shown};
use crate::catalog::Context;
use crate::fail;
use crate::git::Repo;
use crate::runner::{Notice, Observer};
use crate::store::Step;

const FILES: [(&str, &str); 4] = [
    (".gitignore", "/.worktrees/\n"),
    (".speckitconfig", "[speckit \"gate\"]\n\ttest = sh test.sh\n"),
    ("agent.sh", include_str!("agent.sh")),
    ("test.sh", "for test in tests/*.sh; do\n  [ ! -e \"$test\" ] || sh \"$test\" || exit 1\ndone\n"),
];

/// What keeps the user's global settings from reaching into the scratch repository.
const SETTINGS: [(&str, &str); 9] = [
    ("user.name", "git speckit demo"),
    ("user.email", "demo@example.invalid"),
    ("commit.gpgSign", "false"),
    ("core.autocrlf", "false"),
    ("speckit.agentCommand", "sh agent.sh"),
    ("speckit.base", "main"),
    ("speckit.land", "local"),
    ("speckit.unit", "phase"),
    ("speckit.worktreeRoot", ".worktrees"),
];

#[derive(Debug, Serialize, JsonSchema)]
pub struct Report {
    pub repository: String,
    pub scripted: bool,
    #[serde(flatten)]
    pub run: run::Report,
}

pub fn demo(observer: &dyn Observer, directory: Option<&Path>) -> Result<Report> {
    let directory = scratch_folder(directory)?;
    let repo = Repo::init(&directory)?;
    repo.set_config("core.hooksPath", &shown(&repo.common_dir().join("hooks")))?;
    SETTINGS.iter().try_for_each(|(key, value)| repo.set_config(key, value))?;
    FILES.iter().try_for_each(|(name, text)| std::fs::write(directory.join(name), text))?;
    repo.worktrees()?.iter().try_for_each(|main| repo.checkout(main).commit_all("Start the project\n"))?;

    observer.notice(Notice::Note(format!("Made a scratch repository in {}", directory.display())));
    observer.notice(Notice::Note(
        "The agent is scripted (agent.sh): no model is called. It will crash once, and fail a gate once.".to_owned(),
    ));
    // A real agent that the user has chosen for one step must not be called either.
    let keys: Vec<String> = Step::ALL.iter().map(|step| format!("agentCommand.{step}")).collect();
    let mut flags: Vec<(&str, String)> = keys.iter().map(|key| (key.as_str(), "sh agent.sh".to_owned())).collect();
    flags.extend(
        [("maxRetries", "3"), ("gate.test", "sh test.sh"), ("sync", "false")]
            .map(|(key, value)| (key, value.to_owned())),
    );
    let request =
        run::Request { describe: Some("Greet people by name".to_owned()), max_iterations: 20, ..Default::default() };
    let run = run::run(&Context::in_repo(Repo::open(&directory)?, &flags)?, observer, &request);
    // All that was written is in the scratch repository, so the one around us has nothing to renew or publish.
    crate::store::take_has_written();
    Ok(Report { repository: shown(&directory), scripted: true, run })
}

fn scratch_folder(directory: Option<&Path>) -> Result<PathBuf> {
    let Some(directory) = directory else {
        return Ok(tempfile::Builder::new().prefix("speckit-demo-").tempdir()?.keep());
    };
    if directory.exists() && directory.read_dir().map_or(true, |mut entries| entries.next().is_some()) {
        fail!(
            FolderNotEmpty,
            format!("{} is not an empty folder", directory.display()),
            "Name a new or empty folder, or none."
        );
    }
    std::fs::create_dir_all(directory)?;
    Ok(std::path::absolute(directory)?)
}
