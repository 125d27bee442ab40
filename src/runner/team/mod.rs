//! A feature's tasks, done by several workers at once.
//!
//! The lead keeps no plan. Whenever a worker reports, it reads the feature again and hands out what is
//! ready, so edits, blockers and approvals count at once and a killed run leaves nothing to rebuild.
//! Each order is one ordinary step transaction, which ends in the queue of `transaction::queue`.

pub mod desk;
mod seats;
mod worker;

use std::collections::HashSet;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::Scope;
use std::time::{Duration, Instant};

use anyhow::Result;

use self::seats::Seat;
use self::worker::{Report, Worker};
use super::transaction::{Answer, Open, Refusal};
use super::{Held, Notice, Outcome, Session, blocked, command_for};
use crate::catalog::{Context, Loaded};
use crate::error::{Code, Failure};
use crate::git::{Oid, Worktree};
use crate::store::{Cause, Step};
use crate::workflow::schedule::ready_assignments;
use crate::workflow::{Decision, Feature, TASKS};

pub use self::seats::Seats;

/// How often a lead with idle workers looks for what people have changed.
const LOOK_AGAIN: Duration = Duration::from_secs(2);
/// How often it looks for a seat that another team has given up.
const LOOK_FOR_SEAT: Duration = Duration::from_millis(10);
/// So many tasks in a row that use up their retries point to a cause that is not in them.
const MOST_FAILING_IN_A_ROW: usize = 3;

pub struct Staffing<'a> {
    /// The most workers on the feature, and on one of its phases.
    pub in_all: usize,
    pub per_epic: usize,
    /// An epic starts only when all those that it depends on are done.
    pub whole_epics: bool,
    pub seats: &'a Seats,
}

/// Whoever runs the team and keeps to the run's limits.
pub trait Supervisor {
    /// Fails when no further step may start beside those that are `under_way`.
    fn check_limits(&self, under_way: usize) -> Result<()>;
    fn ended(&mut self, outcome: &Outcome);
}

/// Whether the feature's next step is one that can be split into tasks on branches of their own.
pub fn is_divisible(context: &Context, loaded: &Loaded) -> Result<bool> {
    let is_due = matches!(loaded.decide(context)?, Decision::Do(next) if next.work.step == Step::Implement);
    // An unfinished serial attempt has its work in the feature's worktree, and is finished there.
    let kept =
        loaded.place.worktree.as_ref().map(|it| context.store().kept(it, loaded.feature.id())).transpose()?.flatten();
    Ok(is_due && !(kept.is_some() && loaded.feature.state.progress.setbacks.contains_key("")))
}

/// A worker, as its lead knows it.
struct Member<'a> {
    /// None once it has been sent home.
    orders: Option<Sender<String>>,
    busy: Option<Assigned<'a>>,
}

struct Assigned<'a> {
    keys: Vec<String>,
    epic: usize,
    _seat: Seat<'a>,
}

struct Lead<'scope, 'a> {
    session: &'a Session<'a>,
    staffing: &'a Staffing<'a>,
    supervisor: &'a mut dyn Supervisor,
    scope: &'scope Scope<'scope, 'a>,
    members: Vec<Member<'a>>,
    reports: (Sender<Report>, Receiver<Report>),
    /// Tasks for which a worker found nothing to do, and which are not handed out again.
    declined: HashSet<String>,
    /// How many tasks have used up their retries since a step last passed.
    failing_in_a_row: usize,
    /// Once set, no step starts. With an error, that is how the team ends.
    stop: Option<Result<()>>,
    has_started: bool,
}

impl Session<'_> {
    /// Has workers do the feature's tasks until none can start. Returns whether any step was started.
    pub fn lead(&self, loaded: &Loaded, staffing: &Staffing, supervisor: &mut dyn Supervisor) -> Result<bool> {
        let feature = &loaded.feature;
        if let Some(problem) = feature.graph().problem() {
            return Err(problem.failure(&feature.file(TASKS)).into());
        }
        let ready = ready_assignments(feature, self.context.policy.optional_tasks, staffing.whole_epics);
        let Some(first) = ready.first() else { return Ok(false) };
        desk::branch_name(self.context, feature, &feature.tasks()[first[0]])?;
        if !self.can_share_files()? {
            return Ok(false);
        }
        self.checkpoint(&self.worktree, "before the workers' tasks")?;
        let result = std::thread::scope(|scope| {
            let (members, reports, declined) = (Vec::new(), mpsc::channel(), HashSet::new());
            let mut lead = Lead {
                session: self,
                staffing,
                supervisor,
                scope,
                members,
                reports,
                declined,
                failing_in_a_row: 0,
                stop: None,
                has_started: false,
            };
            // Desks are set up while the gates and the first tasks run.
            for _ in 0..widest(feature, staffing) {
                lead.hire()?;
            }
            lead.run()
        });
        let tidied = self.drop_task_branches();
        result.and_then(|has_started| tidied.map(|()| has_started))
    }

    /// Whether commits can carry the feature's files to other worktrees.
    pub fn can_share_files(&self) -> Result<bool> {
        let is_ignored = self.snapshot(None)?.extras.ignored_folder.is_some();
        if is_ignored {
            self.runner.warn(format!("git ignores {}, so its tasks are done one at a time", self.folder.path));
        }
        Ok(!is_ignored)
    }

    /// A session in another worktree under this one's claim.
    pub fn beside(&self, worktree: Worktree) -> Result<Session<'_>> {
        Ok(Session::within(
            self.runner,
            &self.folder,
            worktree,
            Held::share(self.context, self.id(), &self.held.claim)?,
        ))
    }

    /// Ends the step that a dead holder left open at this desk, unless its task was done since.
    pub fn recover_desk(&self) -> Result<Option<Outcome>> {
        let Some(open) = Open::find(self.context, &self.worktree)? else { return Ok(None) };
        let feature = self.load()?.feature;
        let has_joined = self.worktree.is_valid() && self.has_joined(&open, self.checkout().head_commit()?)?;
        let recovered = match has_joined || open.attempt.work.task_keys().iter().all(|key| feature.is_open(key)) {
            true => self.recover(),
            false => self
                .set_back(&open, Refusal::new(Cause::Outside, "its task is no longer open"), &Answer::default(), false)
                .map(|_| None),
        };
        self.runner.resolving.take();
        recovered.or_else(|error| if Failure::is(&error, Code::Blocked) { Ok(None) } else { Err(error) })
    }

    /// Finishes what the workers of a killed run had done, and removes the desks that are left.
    pub fn recover_team(&self) -> Result<Vec<Outcome>> {
        let (desks, mut outcomes) = (desk::desks(self.context, self.id())?, Vec::new());
        for (_, worktree) in &desks {
            let session = self.beside(worktree.clone())?;
            outcomes.extend(session.recover_desk()?);
            session.clear_desk()?;
        }
        if !desks.is_empty() {
            self.drop_task_branches()?;
        }
        Ok(outcomes)
    }
}

/// The most workers that one wave can keep busy.
fn widest(feature: &Feature, staffing: &Staffing) -> usize {
    let width = |wave: &Vec<usize>| {
        let epics = wave.chunk_by(|&one, &other| feature.tasks()[one].phase == feature.tasks()[other].phase);
        epics.map(|tasks| tasks.len().min(staffing.per_epic)).sum()
    };
    feature.graph().waves(&feature.docs.tasks).iter().map(width).max().unwrap_or(1).min(staffing.in_all)
}

fn all_failing(feature: &str) -> anyhow::Error {
    blocked(
        Code::StepFailed,
        format!("{MOST_FAILING_IN_A_ROW} tasks in a row used up their retries, so no others were started"),
        format!(
            "`{}` shows why. Once that is put right, run `{}` and run again.",
            command_for("log", feature),
            command_for("unblock", feature)
        ),
    )
}

/// What workers can see only once it is committed: which tasks there are, and people's other edits.
#[derive(PartialEq)]
struct Inputs(Vec<String>, Option<Oid>);

impl<'a> Lead<'_, 'a> {
    fn hire(&mut self) -> Result<()> {
        let (session, (orders, received)) = (self.session, mpsc::channel());
        let worker = Worker {
            number: self.members.len() as u32 + 1,
            offshoot: session.runner.offshoot(),
            folder: session.folder.clone(),
            claim: session.held.claim.clone(),
            source: (session.worktree.clone(), session.checkout().head_commit()?),
        };
        let (observer, reports) = (session.runner.observer, self.reports.0.clone());
        self.scope.spawn(move || worker.work(observer, received, reports));
        self.members.push(Member { orders: Some(orders), busy: None });
        Ok(())
    }

    fn busy(&self) -> impl Iterator<Item = &Assigned<'a>> {
        self.members.iter().filter_map(|member| member.busy.as_ref())
    }

    fn run(mut self) -> Result<bool> {
        let mut committed = None;
        loop {
            let mut lacks_seat = false;
            if self.stop.is_none() {
                match self.hand_out(&mut committed) {
                    Ok(is_short) => lacks_seat = is_short,
                    Err(error) => self.stop = Some(Err(error)),
                }
            }
            if self.busy().next().is_none() && !lacks_seat {
                return self.stop.unwrap_or(Ok(())).map(|()| self.has_started);
            }
            let since = Instant::now();
            while since.elapsed() < LOOK_AGAIN && !(lacks_seat && self.staffing.seats.has_free()) {
                if let Ok(report) = self.reports.1.recv_timeout(if lacks_seat { LOOK_FOR_SEAT } else { LOOK_AGAIN }) {
                    self.receive(report);
                    break;
                }
            }
            while let Ok(report) = self.reports.1.try_recv() {
                self.receive(report);
            }
        }
    }

    /// Starts all that can start. Returns whether something waits only for another team's seat.
    fn hand_out(&mut self, committed: &mut Option<Inputs>) -> Result<bool> {
        let (session, context) = (self.session, self.session.context);
        let loaded = session.load_steady(Session::load_with_inputs)?.with_workspaces(context)?;
        let feature = &loaded.feature;
        if feature.state.paused || !is_divisible(context, &loaded)? {
            self.stop = Some(Ok(()));
            return Ok(false);
        }
        let inputs = Inputs(
            feature.tasks().iter().map(|task| task.key.clone()).collect(),
            session.store().memo(session.id())?.imported,
        );
        if committed.as_ref() != Some(&inputs) {
            if let Some(outcome) = session.open_for_tasks()? {
                session.runner.observer.notice(Notice::Ended { feature: session.id(), outcome: &outcome });
                self.supervisor.ended(&outcome);
                if !matches!(outcome, Outcome::Passed(_)) {
                    (self.stop, self.has_started) = (Some(Ok(())), true);
                    return Ok(false);
                }
            }
            *committed = Some(inputs);
        }
        for tasks in ready_assignments(feature, context.policy.optional_tasks, self.staffing.whole_epics) {
            let keys: Vec<String> = tasks.iter().map(|&index| feature.tasks()[index].key.clone()).collect();
            let (epic, under_way) = (feature.tasks()[tasks[0]].phase, self.busy().count());
            if under_way == self.staffing.in_all {
                break;
            }
            if self.declined.contains(&keys[0])
                || self.busy().any(|other| other.keys.iter().any(|key| keys.contains(key)))
                || self.busy().filter(|other| other.epic == epic).count() == self.staffing.per_epic
            {
                continue;
            }
            self.supervisor.check_limits(under_way)?;
            if self.failing_in_a_row >= MOST_FAILING_IN_A_ROW {
                return Err(all_failing(session.id()));
            }
            let Some(seat) = self.staffing.seats.try_take() else { return Ok(true) };
            if under_way == self.members.len() {
                self.hire()?;
            }
            let idle =
                self.members.iter().position(|member| member.busy.is_none()).expect("one was hired if none was idle");
            self.order(idle, Assigned { keys, epic, _seat: seat });
        }
        Ok(false)
    }

    fn order(&mut self, index: usize, assigned: Assigned<'a>) {
        let member = &mut self.members[index];
        let is_sent = member.orders.as_ref().is_some_and(|orders| orders.send(assigned.keys[0].clone()).is_ok());
        (member.busy, self.has_started) = (is_sent.then_some(assigned), true);
    }

    fn receive(&mut self, report: Report) {
        let index = report.worker as usize - 1;
        let Some(assigned) = self.members[index].busy.take() else { return };
        match report.result {
            Ok(Some(outcome)) => {
                if matches!(outcome, Outcome::Passed(_)) {
                    self.failing_in_a_row = 0;
                }
                self.supervisor.ended(&outcome);
            }
            Ok(None) => {
                self.declined.extend(assigned.keys.first().cloned());
                self.failing_in_a_row += usize::from(report.is_spent);
            }
            Err(error) if !matches!(self.stop, Some(Err(_))) => self.stop = Some(Err(error)),
            Err(_) => {}
        }
        if report.goes_on && self.stop.is_none() {
            match self.supervisor.check_limits(self.busy().count()) {
                Ok(()) => return self.order(index, assigned),
                Err(limit) => self.stop = Some(Err(limit)),
            }
        }
        if self.stop.is_some() {
            // It parks its work, and gives up the turn to resolve conflicts that others may wait for.
            self.members[index].orders = None;
        }
    }
}
