//! A run of several features, each as soon as those that it depends on have landed. One that cannot go
//! on is passed over, and says how the run ends only when no other is left.

use std::sync::atomic::Ordering;
use std::sync::mpsc;

use anyhow::Result;

use super::{Report, Run};
use crate::catalog::{Catalog, Context, Loaded, PassedOver};
use crate::error::{Code, Exit, Failure};
use crate::ops::graph::adopted_midway;
use crate::runner::{self, Runner};
use crate::spec::layout::Folder;

/// How the features of a run have ended so far.
#[derive(Default)]
struct Tally {
    stops: Vec<(String, Failure)>,
    has_unmerged: bool,
}

impl Tally {
    fn stop(&mut self, runner: &Runner, folder: &Folder, failure: Failure) {
        runner.warn(format!("{} cannot go on: {}", folder.id, failure.message));
        self.stops.push((folder.id.clone(), failure));
    }
}

impl Run<'_> {
    /// Takes the features in order, passing over those that cannot go on. Returns whether all are done.
    pub(super) fn drive_each(&mut self, runner: &Runner, mut left: Vec<Folder>) -> Result<bool> {
        let context = runner.context;
        let mut tally = Tally::default();
        self.is_epic = true;
        if self.width(context)? > 1 {
            self.drive_together(runner, &mut left, &mut tally)?;
        }
        while let Some(loaded) = self.take_ready(runner, &mut left, &mut tally)? {
            if self.request.single && !self.report.steps.is_empty() {
                return Ok(false);
            }
            let (folder, driven) = (loaded.feature.folder.clone(), self.drive(runner, loaded));
            if !self.settle(runner, folder, driven, &mut tally)? {
                return Ok(false);
            }
        }
        self.conclude(context, tally, &left)
    }

    /// Reports the features that stopped and those that are still `waiting` for others, and fails as the first did.
    fn conclude(&mut self, context: &Context, tally: Tally, waiting: &[Folder]) -> Result<bool> {
        let Tally { mut stops, has_unmerged } = tally;
        for folder in waiting {
            let reason = context.catalog()?.load(folder)?.decide(context)?.reason().to_owned();
            let stop = Failure::new(Code::DependencyUnfinished, reason, "Land those first.").exit(Exit::Blocked);
            stops.push((folder.id.clone(), stop));
        }
        for (feature, stop) in &stops {
            self.report.passed_over.push(PassedOver { feature: feature.clone(), reason: stop.message.clone() });
        }
        // With `--all`, what others hold, or what waits for them, is theirs to finish.
        let others_work = self.request.all && stops.iter().any(|(_, stop)| stop.exit == Exit::Held);
        stops.retain(|(_, stop)| !others_work || (stop.exit != Exit::Held && stop.code != Code::DependencyUnfinished));
        match stops.into_iter().next() {
            Some((feature, failure)) => {
                Err(anyhow::Error::from(failure).context(self.report.feature.insert(feature).clone()))
            }
            None => Ok(!has_unmerged && self.report.passed_over.is_empty()),
        }
    }

    /// Notes how one feature has ended. Returns whether others may follow, and fails if the run cannot.
    fn settle(&self, runner: &Runner, folder: Folder, driven: Result<bool>, tally: &mut Tally) -> Result<bool> {
        match driven {
            Ok(false) => return Ok(false),
            Ok(true) => tally.has_unmerged |= !runner.context.catalog()?.load_alone(&folder)?.feature.merged,
            Err(error) => {
                let failure = Failure::of(&error);
                let concerns_only_it =
                    matches!(failure.exit, Exit::Blocked | Exit::Held) && failure.code != Code::Paused;
                if !concerns_only_it || (self.request.single && !self.report.steps.is_empty()) {
                    return Err(error);
                }
                tally.stop(runner, &folder, failure);
            }
        }
        Ok(true)
    }

    /// Where an earlier run of this milestone stopped. Going on there spares reading the finished features before it.
    fn under_way(&self, catalog: &Catalog, left: &[Folder]) -> Result<Option<(usize, Loaded)>> {
        if self.report.milestone.is_none() || !self.report.steps.is_empty() {
            return Ok(None);
        }
        for (at, folder) in left.iter().enumerate() {
            let state = catalog.context.store().recorded(&folder.id)?.state;
            if state.milestone == self.report.milestone
                && state.progress.landed.is_none()
                && let Ok(loaded) = catalog.load_among_several(folder)?
                && loaded.decide(catalog.context)?.step().is_some()
            {
                return Ok(Some((at, loaded)));
            }
        }
        Ok(None)
    }

    /// Removes and returns the first feature whose dependencies are done, dropping finished and unreadable ones.
    fn take_ready(&mut self, runner: &Runner, left: &mut Vec<Folder>, tally: &mut Tally) -> Result<Option<Loaded>> {
        let (context, catalog) = (runner.context, runner.context.catalog()?);
        if let Some((at, loaded)) = self.under_way(&catalog, left)? {
            left.remove(at);
            return Ok(Some(loaded));
        }
        let mut at = 0;
        while let Some(folder) = left.get(at) {
            let loaded = match catalog.load_among_several(folder)? {
                Ok(loaded) => loaded,
                Err(failure) => {
                    tally.stop(runner, &left.remove(at), failure);
                    continue;
                }
            };
            let is_adopted_midway = self.report.milestone.is_none() && loaded.is_adopted_midway();
            if loaded.feature.merged {
                runner::note_merged(context, &loaded)?;
            } else if is_adopted_midway {
                self.report.passed_over.push(adopted_midway(folder));
            } else if loaded.feature.waits_for.is_empty() {
                left.remove(at);
                return Ok(Some(loaded));
            } else {
                at += 1;
                continue;
            }
            left.remove(at);
        }
        Ok(None)
    }

    /// Takes the features from `left` side by side, each on a thread of its own.
    fn drive_together(&mut self, runner: &Runner, left: &mut Vec<Folder>, tally: &mut Tally) -> Result<()> {
        let (width, (sender, ended)) = (self.width(runner.context)?, mpsc::channel());
        std::thread::scope(|scope| {
            let (mut under_way, mut result) = (0, Ok(()));
            loop {
                let next =
                    if result.is_ok() && under_way < width { self.take_ready(runner, left, tally) } else { Ok(None) };
                let settled = match next {
                    Ok(Some(loaded)) => {
                        let folder = loaded.feature.folder.clone();
                        let mut run = Run {
                            report: Report::default(),
                            has_finished: false,
                            first_tasks: Default::default(),
                            ..*self
                        };
                        let (offshoot, observer, sender) = (runner.offshoot(), runner.observer, sender.clone());
                        under_way += 1;
                        scope.spawn(move || {
                            let drive = std::panic::AssertUnwindSafe(|| run.drive(&offshoot.runner(observer), loaded));
                            let result = std::panic::catch_unwind(drive)
                                .unwrap_or_else(|_| Err(anyhow::anyhow!("a team panicked")));
                            drop(sender.send((folder, run, result)));
                        });
                        continue;
                    }
                    Ok(None) if under_way == 0 => return result,
                    Ok(None) => {
                        let (folder, run, driven) = ended.recv()?;
                        under_way -= 1;
                        self.has_finished |= run.has_finished;
                        // The feature that ends the run has the last word.
                        self.report.absorb(run.report, result.is_ok());
                        if result.is_err() {
                            continue;
                        }
                        self.settle(runner, folder, driven, tally).map(drop)
                    }
                    Err(error) => Err(error),
                };
                self.crew.is_halted.store(settled.is_err(), Ordering::Relaxed);
                result = settled;
            }
        })
    }
}
