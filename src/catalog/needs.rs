//! Which features wait for which.

use anyhow::Result;

use super::{Catalog, ROADMAP};
use crate::error::{Code, Failure};
use crate::fail;
use crate::inert::command_for;
use crate::spec::docs::depends;
use crate::spec::layout::{self, Folder};
use crate::workflow::Feature;

/// How a feature stands for those that depend on it.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Followed {
    Finished,
    Unfinished,
    /// It has no tasks, and is neither started nor planned.
    Empty,
}

/// A feature that another one names, and the file and line that do so.
struct Need {
    folder: Folder,
    place: String,
    needs_tasks: bool,
}

/// An unfinished feature, of whose needs those before `at` have been followed.
struct Visit {
    id: String,
    needs: Vec<Need>,
    at: usize,
    is_empty: bool,
}

pub(super) fn is_wrong_dependency(error: &anyhow::Error) -> bool {
    [Code::UnknownDependency, Code::EmptyDependency, Code::DependencyCycle]
        .into_iter()
        .any(|code| Failure::is(error, code))
}

impl Catalog<'_> {
    /// The features that this one names, in its spec or in the roadmap.
    fn needs(&self, feature: &Feature) -> Result<Vec<Need>> {
        let spec = feature.file(feature.folder.layout.spec_file());
        let in_spec = depends::specs(feature.docs.spec.as_deref().unwrap_or_default())
            .map_err(|error| error.context(spec.clone()))?;
        let in_spec = in_spec.into_iter().map(|(name, line)| (name, format!("{spec}:{line}"), true));
        let planned = self.roadmap()?.feature(feature.id());
        let in_roadmap = planned.iter().flat_map(|planned| {
            planned.dependencies.iter().map(|name| (name.clone(), format!("{ROADMAP}:{}", planned.line), false))
        });
        let mut needs = Vec::new();
        for (name, place, needs_tasks) in in_spec.chain(in_roadmap) {
            let Some(folder) = self.find_needed(&name)? else {
                fail!(
                    UnknownDependency,
                    format!("{place}: {} depends on `{name}`, which is not one feature", feature.id()),
                    "Correct the name, or remove the dependency."
                );
            };
            needs.push(Need { folder, place, needs_tasks });
        }
        Ok(needs)
    }

    /// A document may still have a feature's earlier number.
    fn find_needed(&self, name: &str) -> Result<Option<Folder>> {
        if let Ok(folder) = self.find(name) {
            return Ok(Some(folder));
        }
        let mut alike = self.folders()?.iter().filter(|folder| layout::resembles(&folder.id, name));
        Ok(alike.next().filter(|_| alike.next().is_none()).cloned())
    }

    /// The unfinished features that this one names. Each is followed to the end of its own
    /// dependencies, once however many name it, and without recursion, because a chain can be long.
    pub(super) fn dependencies(&self, feature: &Feature) -> Result<Vec<String>> {
        let mut chain =
            vec![Visit { id: feature.id().to_owned(), needs: self.needs(feature)?, at: 0, is_empty: false }];
        let mut followed = self.followed.borrow_mut();
        loop {
            let last = chain.len() - 1;
            let Visit { id, needs, at, is_empty } = &chain[last];
            let Some(Need { folder, place, needs_tasks }) = needs.get(*at) else {
                if last == 0 {
                    let mut seen = std::collections::HashSet::new();
                    let ids = needs.iter().map(|need| &need.folder.id);
                    return Ok(ids
                        .filter(|id| followed[*id] != Followed::Finished && seen.insert(*id))
                        .cloned()
                        .collect());
                }
                followed.insert(id.clone(), if *is_empty { Followed::Empty } else { Followed::Unfinished });
                chain.pop();
                continue;
            };
            match followed.get(&folder.id) {
                Some(Followed::Empty) if *needs_tasks => fail!(
                    EmptyDependency,
                    format!("{place}: {id} depends on {}, which has no tasks", folder.id),
                    format!("Run `{}` first, or remove the dependency.", command_for("run", &folder.id))
                ),
                Some(_) => chain[last].at += 1,
                None if chain.iter().any(|visit| visit.id == folder.id) => {
                    let ids: Vec<&str> = chain.iter().map(|visit| visit.id.as_str()).collect();
                    fail!(
                        DependencyCycle,
                        format!("{place}: features depend on each other: {} -> {}", ids.join(" -> "), folder.id),
                        "Remove one of these dependencies."
                    );
                }
                None => match self.visit(folder)? {
                    Some(visit) => chain.push(visit),
                    None => drop(followed.insert(folder.id.clone(), Followed::Finished)),
                },
            }
        }
    }

    /// None for a feature that is finished, whatever it depended on.
    fn visit(&self, folder: &Folder) -> Result<Option<Visit>> {
        let other = self.load_alone(folder)?.feature;
        if other.merged && !self.has_landed_only_elsewhere(&other)? {
            return Ok(None);
        }
        let is_empty =
            other.tasks().is_empty() && other.state.branch.is_none() && self.roadmap()?.feature(&folder.id).is_none();
        Ok(Some(Visit { id: folder.id.clone(), needs: self.needs(&other)?, at: 0, is_empty }))
    }
}
