//! One worker: a thread with a desk, which does one step of a task for each order that it gets.

use std::sync::mpsc::{Receiver, Sender};

use anyhow::Result;

use super::desk;
use crate::error::{Code, Failure};
use crate::git::{Oid, Worktree};
use crate::runner::{Held, Labelled, Notice, Observer, Offshoot, Outcome, Session, interrupted};
use crate::spec::layout::Folder;
use crate::store::{Claim, Step, Work};
use crate::workflow::{Decision, Next, decide_task};

pub struct Worker {
    pub number: u32,
    pub offshoot: Offshoot,
    pub folder: Folder,
    /// The run's claim on the feature, which covers its workers.
    pub claim: Claim,
    /// The feature's own worktree, and where its branch is now.
    pub source: (Worktree, Oid),
}

pub struct Report {
    pub worker: u32,
    /// No outcome when there was nothing to do for the task, or it has had its retries.
    pub result: Result<Option<Outcome>>,
    /// The desk has work that a further step can repair.
    pub goes_on: bool,
    /// The task has had its retries.
    pub is_spent: bool,
}

impl Worker {
    /// Sets up its desk at once, and then waits for the keys of tasks until there are no more.
    pub fn work(mut self, observer: &dyn Observer, orders: Receiver<String>, reports: Sender<Report>) {
        self.offshoot.options.worker = Some(self.number);
        let (id, worker) = (&self.folder.id, self.number);
        let observer = Labelled { observer, label: format!("{id} worker {worker}") };
        let runner = self.offshoot.runner(&observer);
        let report = |result, goes_on, is_spent| drop(reports.send(Report { worker, result, goes_on, is_spent }));
        let desk = desk::open(&runner, id, worker, self.source.1, &self.source.0, &self.claim.id);
        let mut session = match desk.and_then(|desk| Ok((desk, Held::share(runner.context, id, &self.claim)?))) {
            Ok((desk, held)) => Session::within(&runner, &self.folder, desk, held),
            Err(error) => return orders.recv().map_or((), |_| report(Err(error), false, false)),
        };
        let mut goes_on = false;
        for key in orders {
            // The lead waits for a report, whatever happens here.
            let attempt = std::panic::AssertUnwindSafe(|| session.work_on(&key, &mut goes_on));
            let result =
                std::panic::catch_unwind(attempt).unwrap_or_else(|_| Err(anyhow::anyhow!("worker {worker} panicked")));
            if let Ok(Some(outcome)) = &result {
                observer.notice(Notice::Ended { feature: id, outcome });
            }
            goes_on &= result.is_ok();
            if !goes_on {
                runner.resolving.take();
            }
            report(result, goes_on, session.blocking_step.take().is_some());
        }
        runner.resolving.take();
        if let Err(error) = session.clear_desk() {
            runner.warn(format!("{} stays until the next run: {error:#}", session.worktree.path.display()));
        }
    }
}

impl Session<'_> {
    /// One step of a task. `goes_on` says whether the desk holds its work, before and after.
    fn work_on(&mut self, key: &str, goes_on: &mut bool) -> Result<Option<Outcome>> {
        let mut loaded = self.load_steady(Session::load)?;
        if let (Some(task), Some((_, tip)), false) = (loaded.feature.task(key), &loaded.place.branch, *goes_on) {
            self.sit_down(&loaded, task, *tip)?;
        }
        let mut is_fresh = true;
        let result = self.patiently(|| {
            if !std::mem::take(&mut is_fresh) {
                loaded = self.load_steady(Session::load)?;
            }
            if crate::process::interrupt::requested() {
                return Err(interrupted());
            }
            let index = loaded
                .feature
                .tasks()
                .iter()
                .position(|task| task.key == key && !loaded.feature.docs.tasks.is_complete(task));
            match index.map(|index| decide_task(&loaded.feature, index)) {
                Some(Decision::Do(next)) => self.perform(&loaded, &self.as_desk_allows(next)?, None).map(Some),
                _ => Ok(None),
            }
        });
        // A task that has had its retries is blocked, and the others go on.
        let outcome = result.or_else(|error| if Failure::is(&error, Code::Blocked) { Ok(None) } else { Err(error) })?;
        *goes_on = false;
        if let Some(Outcome::Failed { work, .. }) = &outcome {
            let progress = self.store().recorded(self.id())?.state.progress;
            *goes_on =
                self.has_kept_work()? && work.tasks.iter().all(|task| !progress.blocked_tasks.contains_key(&task.key));
            if progress.setbacks.get(key).is_none_or(|setback| setback.conflicts.is_empty()) {
                self.runner.resolving.take();
            }
        }
        if !*goes_on && !matches!(outcome, Some(Outcome::Passed(_))) {
            self.get_up()?;
        }
        Ok(outcome)
    }

    /// A repair needs the work that it is for. Where that is gone, as on another machine, the task starts over.
    pub fn as_desk_allows(&self, next: Next) -> Result<Next> {
        Ok(match next.work.fixes {
            Some(_) if !next.work.lane.is_empty() && !self.has_kept_work()? => {
                Next { work: Work { step: Step::Implement, fixes: None, ..next.work }, ..next }
            }
            _ => next,
        })
    }
}
