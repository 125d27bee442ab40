//! Which feature a command is about.

use std::path::Path;

use anyhow::Result;
use serde::Deserialize;

use super::doubts::Journal;
use super::{Catalog, Loaded, ROADMAP};
use crate::error::{Code, Failure};
use crate::fail;
use crate::files::{Disk, Files};
use crate::spec::docs::roadmap::Milestone;
use crate::spec::layout::{self, Folder};
use crate::spec::text::decode;
use crate::wording::first_of;
use crate::workflow::Decision;

const SPEC_KIT_SELECTION: &str = ".specify/feature.json";

/// What the user named on the command line.
#[derive(Clone, Debug, Default)]
pub struct Target {
    pub feature: Option<String>,
    pub milestone: Option<String>,
}

pub enum Selection {
    One(Folder),
    /// The features of this milestone, in their order.
    Milestone(String, Vec<Folder>),
    /// Nothing picks one of these unfinished features. The likeliest is first.
    Several(Vec<Folder>),
    NothingLeft,
}

struct Unfinished {
    folder: Folder,
    is_started: bool,
    lacks_tasks: bool,
    is_part_ticked: bool,
    is_unreadable: bool,
}

impl Unfinished {
    /// What was partly ticked before we saw it has often shipped, so it is suggested late. Of what we
    /// have started, that with ticks comes first.
    fn rank(&self) -> impl Ord + use<> {
        (self.is_unreadable, !self.is_started, self.lacks_tasks, self.is_part_ticked != self.is_started)
    }
}

/// The folder that Spec Kit's own commands last worked on in the project at `root`.
fn stored_selection(root: &Path) -> Result<Option<String>> {
    #[derive(Deserialize)]
    #[serde(expecting = "an object with `feature_directory`")]
    struct Stored {
        feature_directory: Option<String>,
    }
    let bytes = match Disk(root.to_owned()).read(SPEC_KIT_SELECTION) {
        // A `.specify` that projects share selects nothing for this one.
        Err(error) if Failure::is(&error, Code::OutsideRepository) => None,
        read => read?,
    };
    let Some(bytes) = bytes else { return Ok(None) };
    match serde_json::from_str::<Stored>(&decode(&bytes)) {
        Ok(stored) => Ok(stored.feature_directory),
        Err(cause) => fail!(
            BadSelection,
            format!("{} does not say which feature is selected: {cause}", root.join(SPEC_KIT_SELECTION).display()),
            "Correct or delete that file, or name the feature."
        ),
    }
}

fn ambiguous(what: &str, folders: &[Folder]) -> Failure {
    let ids: Vec<&str> = folders.iter().map(|folder| folder.id.as_str()).collect();
    let message = format!("{what}: {}", first_of(&ids, 20, ", "));
    Failure::new(Code::AmbiguousFeature, message, format!("Name one in full, such as `{}`.", ids[0]))
}

/// The id that a mistyped one was probably meant for. People often leave out the number.
fn likeliest<'a>(wanted: &str, ids: &[&'a str]) -> Option<&'a str> {
    let wanted = wanted.to_lowercase();
    let likeness = |id: &str| {
        let id = id.to_lowercase();
        let name = id.trim_start_matches(|c: char| !c.is_alphabetic());
        let ratio = |text: &str| similar::TextDiff::from_chars(wanted.as_str(), text).ratio();
        if id.contains(&wanted) { 1.0 } else { ratio(&id).max(ratio(name)) }
    };
    let close = ids.iter().rev().map(|id| (likeness(id), *id)).filter(|(likeness, _)| *likeness >= 0.5);
    close.max_by(|one, other| one.0.total_cmp(&other.0)).map(|(_, id)| id)
}

impl Catalog<'_> {
    /// The feature with this id, or the only one with this number, name or path.
    pub fn find(&self, wanted: &str) -> Result<Folder> {
        let wanted = wanted.trim_end_matches('/');
        if let Some(folder) = self.folder(wanted)? {
            return Ok(folder);
        }
        if let [only] = &self.named(wanted)?[..] {
            return Ok(only.clone());
        }
        let folders = self.folders()?;
        let fits =
            |folder: &&Folder| folder.path == wanted.trim_start_matches("./") || layout::matches(&folder.id, wanted);
        let mut found: Vec<Folder> = folders.iter().filter(fits).cloned().collect();
        match found.len() {
            1 => Ok(found.remove(0)),
            0 => {
                let ids: Vec<&str> = folders.iter().map(|folder| folder.id.as_str()).collect();
                let hint = match likeliest(wanted, &ids) {
                    Some(close) => format!("Did you mean {close}? `git speckit status` lists all features."),
                    None => {
                        "`git speckit status` lists the features, and `git speckit new TEXT` starts one.".to_owned()
                    }
                };
                fail!(UnknownFeature, format!("there is no feature `{wanted}`"), hint)
            }
            _ => Err(ambiguous(&format!("`{wanted}` fits several features"), &found).into()),
        }
    }

    pub fn milestone(&self, wanted: &str) -> Result<(&Milestone, Vec<Folder>)> {
        let roadmap = self.roadmap()?;
        let Some(milestone) = roadmap.milestone(wanted).filter(|milestone| !milestone.features.is_empty()) else {
            let known: Vec<&str> =
                roadmap.milestones.iter().filter(|it| !it.features.is_empty()).map(|it| it.id.as_str()).collect();
            let hint = match known.is_empty() {
                true => format!("Write {ROADMAP}, with `## M1: Name` sections that hold `#### 001-name` features."),
                false => format!("The milestones with features are {}.", known.join(", ")),
            };
            fail!(UnknownMilestone, format!("{ROADMAP} has no milestone `{wanted}` with features"), hint);
        };
        Ok((milestone, milestone.features.iter().map(|planned| self.find(&planned.id)).collect::<Result<_>>()?))
    }

    /// The one feature that is meant, or an error that lists the candidates.
    pub fn select_one(&self, feature: Option<&str>) -> Result<Loaded> {
        match self.select(&Target { feature: feature.map(str::to_owned), milestone: None })? {
            Selection::One(folder) => self.load(&folder),
            Selection::Milestone(_, folders) => self.first_ready(&folders),
            Selection::Several(folders) => Err(self.ambiguity(&folders)),
            Selection::NothingLeft => match self.folders()? {
                [only] => self.load(only),
                [] => Err(self.no_features()),
                all => Err(ambiguous("all features are done, so none is the obvious one", all).into()),
            },
        }
    }

    pub fn ambiguity(&self, folders: &[Folder]) -> anyhow::Error {
        let unreadable =
            self.passed_over().into_iter().map(|it| format!("\n{} cannot be read: {}", it.feature, it.reason));
        let failure = ambiguous("several features are unfinished", folders);
        Failure { hint: failure.hint + &unreadable.collect::<String>(), ..failure }.into()
    }

    pub fn no_features(&self) -> anyhow::Error {
        let hint = "Start one with `git speckit new TEXT`, or name their folder in speckit.specRoot.";
        Failure::new(Code::NoFeatures, "this repository has no features", hint).into()
    }

    /// The first of these features that can go on; else the first unfinished one; else the last.
    pub fn first_ready(&self, folders: &[Folder]) -> Result<Loaded> {
        let (mut fallback, mut unreadable) = (None::<Loaded>, None);
        for folder in folders {
            match self.load_among_several(folder)? {
                Ok(loaded) if self.can_go_on(&loaded)? => return Ok(loaded),
                Ok(loaded) if fallback.as_ref().is_none_or(|earlier| earlier.feature.merged) => fallback = Some(loaded),
                Ok(_) => {}
                Err(failure) => unreadable = unreadable.or(Some(failure)),
            }
        }
        match (fallback, unreadable) {
            (Some(loaded), unreadable) if !loaded.feature.merged || unreadable.is_none() => Ok(loaded),
            (_, unreadable) => Err(unreadable.map_or_else(|| self.no_features(), Into::into)),
        }
    }

    fn can_go_on(&self, loaded: &Loaded) -> Result<bool> {
        Ok(matches!(loaded.decide(self.context)?, Decision::Do(_)))
    }

    pub fn select(&self, target: &Target) -> Result<Selection> {
        if let Some(wanted) = &target.feature {
            return self.find(wanted).map(Selection::One);
        }
        if let Some(wanted) = &target.milestone {
            let (milestone, folders) = self.milestone(wanted)?;
            return Ok(Selection::Milestone(milestone.id.clone(), folders));
        }
        if let Some(folder) = self.of_this_worktree()? {
            return Ok(Selection::One(folder));
        }
        if let Some(folder) = self.chosen_in_spec_kit()?
            && !self.load_alone(&folder)?.feature.merged
        {
            return Ok(Selection::One(folder));
        }
        self.among_unfinished()
    }

    /// The feature that this worktree has claimed or has a step of, else the one that its branch belongs to.
    pub fn of_this_worktree(&self) -> Result<Option<Folder>> {
        let Some(here) = self.here() else { return Ok(None) };
        if let Some((feature, _)) = self.context.store().claims_of(here)?.first() {
            return self.folder(feature);
        }
        if let Some((_, Journal { feature, .. })) = self.context.store().running(here)? {
            return self.folder(&feature);
        }
        self.of_branch(here.branch.as_deref())
    }

    pub fn of_branch(&self, branch: Option<&str>) -> Result<Option<Folder>> {
        let Some(branch) = branch.filter(|branch| *branch != self.context.base) else { return Ok(None) };
        let last = branch.rsplit('/').next().unwrap_or(branch);
        if let Some(folder) = self.folder(last)? {
            return Ok(Some(folder));
        }
        let mut found = Vec::new();
        for folder in self.folders()? {
            let state = self.recorded(&folder.id)?.state;
            if self.place(folder, &state)?.branch.is_some_and(|(name, _)| name == branch) {
                found.push(folder.clone());
            }
        }
        if found.is_empty() {
            return self.adopted(Some(Folder::for_branch(branch)));
        }
        Ok(found.pop().filter(|_| found.is_empty()))
    }

    fn chosen_in_spec_kit(&self) -> Result<Option<Folder>> {
        let Some(here) = self.here() else { return Ok(None) };
        let project = here.path.join(self.context.project().unwrap_or_default());
        let set = std::env::var("SPECIFY_FEATURE_DIRECTORY").ok();
        let Some(directory) = set.map_or_else(|| stored_selection(&project), |set| Ok(Some(set)))? else {
            return Ok(None);
        };
        let directory = directory.replace('\\', "/");
        let path = project.join(directory.trim_start_matches("./").trim_end_matches('/'));
        let relative = path.strip_prefix(&here.path).unwrap_or(&path);
        let id = self.context.roots.iter().find_map(|root| relative.strip_prefix(&root.path).ok()?.to_str());
        id.map_or(Ok(None), |id| self.folder(id))
    }

    /// A feature that cannot be read counts as unfinished, unless its records say that it has landed.
    fn unfinished(&self) -> Result<Vec<Unfinished>> {
        let (folders, mut unfinished) = (self.folders()?, Vec::new());
        let read = self.map(folders, |catalog, folder| {
            let feature = catalog.load_alone(folder)?.feature;
            anyhow::Ok((!feature.merged).then(|| Unfinished {
                folder: folder.clone(),
                is_started: feature.state.branch.is_some(),
                lacks_tasks: feature.tasks().is_empty(),
                is_part_ticked: feature.docs.tasks.done_count() > 0,
                is_unreadable: false,
            }))
        });
        for (folder, read) in folders.iter().zip(read) {
            if let Ok(read) = self.among_several(folder, read)? {
                unfinished.extend(read);
                continue;
            }
            let state = self.recorded(&folder.id)?.state;
            unfinished.extend(state.progress.landed.is_none().then(|| Unfinished {
                folder: folder.clone(),
                is_started: state.branch.is_some(),
                lacks_tasks: false,
                is_part_ticked: false,
                is_unreadable: true,
            }));
        }
        Ok(unfinished)
    }

    fn among_unfinished(&self) -> Result<Selection> {
        // All are needed, and listing them first spares looking for a milestone's one by one.
        self.folders()?;
        let latest = self.records()?.values().map(|recorded| &recorded.state).max_by_key(|state| state.last_event);
        if let Some(wanted) = latest.and_then(|state| state.milestone.as_ref())
            && let Ok((milestone, folders)) = self.milestone(wanted)
            && !self.first_ready(&folders)?.feature.merged
        {
            return Ok(Selection::Milestone(milestone.id.clone(), folders));
        }
        let mut unfinished = self.unfinished()?;
        let is_ready =
            |folder: &Folder| self.load_among_several(folder)?.map_or(Ok(false), |loaded| self.can_go_on(&loaded));
        let mut under_way = unfinished.iter().filter(|it| it.is_started);
        if let (Some(Unfinished { folder, .. }), None) = (under_way.next(), under_way.next())
            && (self.roadmap()?.milestones.is_empty() || is_ready(folder)?)
        {
            return Ok(Selection::One(folder.clone()));
        }
        for planned in self.roadmap()?.features() {
            let folder = self.find(&planned.id)?;
            if is_ready(&folder)? {
                return Ok(Selection::One(folder));
            }
        }
        unfinished.sort_by_key(Unfinished::rank);
        let mut folders: Vec<Folder> = unfinished.into_iter().map(|it| it.folder).collect();
        Ok(match folders.len() {
            0 => Selection::NothingLeft,
            1 => Selection::One(folders.remove(0)),
            _ => Selection::Several(folders),
        })
    }
}
