//! From a blamed commit to the steps behind its lines, by the best evidence that this clone has:
//! the step's own commit; a copy of it; the squashed branch, blamed again; the files that each step
//! changed; the tasks that the commit ticks.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use anyhow::Result;
use bstr::ByteSlice;

use crate::catalog::{Catalog, Touched};
use crate::git::{Blamed, Commit, Oid};
use crate::spec::layout::{self, Folder};
use crate::store::{Happened, Passed, TaskRef};
use crate::workflow::task_ref;

#[derive(Clone, Default)]
pub struct Trace {
    /// Numbers in the file as it is now.
    pub lines: Vec<usize>,
    pub folder: Option<Folder>,
    pub steps: Vec<Passed>,
    /// What the commit ticks, when no step is known.
    pub ticked: Vec<TaskRef>,
    pub certain: bool,
    pub remark: Option<String>,
}

/// A feature's steps up to one landing. A feature that is opened again has several.
#[derive(Default)]
struct Lap {
    steps: Vec<Passed>,
    landed_as: Option<Oid>,
    head: Option<Oid>,
}

pub struct Tracer<'a> {
    catalog: &'a Catalog<'a>,
    laps: RefCell<HashMap<String, Rc<Vec<Lap>>>>,
    landings: OnceCell<HashMap<Oid, String>>,
}

/// The value of the last `Name: value` line, as in a note or among a message's trailers.
fn field<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    text.lines().rev().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
}

fn changes(step: &Passed, path: &[u8]) -> bool {
    step.created.iter().chain(&step.changed).any(|name| name.as_bytes() == path)
}

impl<'a> Tracer<'a> {
    pub fn new(catalog: &'a Catalog<'a>) -> Tracer<'a> {
        Tracer { catalog, laps: RefCell::default(), landings: OnceCell::new() }
    }

    /// `lines` are those that blame gives to `path` in `id`.
    pub fn follow(&self, id: Oid, path: &[u8], lines: &[&Blamed]) -> Result<Vec<Trace>> {
        let context = self.catalog.context;
        let (commit, note) = (context.repo.commit(id)?, context.store().commit_note(id)?);
        let mut trace = Trace { lines: lines.iter().map(|it| it.line).collect(), certain: true, ..Trace::default() };
        let parent = commit.parents.first().copied();
        if parent.is_some_and(|parent| !context.repo.has_object(parent)) {
            let remark = "this shallow clone ends here, so the line may be older: run `git fetch --unshallow`";
            return Ok(vec![Trace { certain: false, remark: Some(remark.to_owned()), ..trace }]);
        }
        let before = parent.map_or(Ok(context.repo.empty_tree()), |parent| context.repo.tree_of(parent))?;
        let mut touched = context.touched(before, commit.tree)?;
        touched.retain(|touched| !touched.ticked.is_empty());
        trace.folder = self.feature_of(id, &commit, &note, &touched, path)?;
        let Some(folder) = trace.folder.clone() else {
            return Ok(vec![Trace {
                remark: Some("no feature is known to have made this commit".to_owned()),
                ..trace
            }]);
        };
        let laps = self.laps(&folder.id)?;
        if let Some(step) = step_of(&laps, id, &commit, path) {
            return Ok(vec![Trace { steps: vec![step.clone()], ..trace }]);
        }
        let ticks = touched.iter().filter(|touched| touched.folder == folder).flat_map(|touched| &touched.ticked);
        let ticked: Vec<TaskRef> = ticks.map(task_ref).collect();
        let did_ticks = |step: &Passed| step.work.tasks.iter().any(|task| ticked.iter().any(|it| it.key == task.key));
        let lap = (laps.iter().find(|lap| lap.landed_as == Some(id)))
            .or_else(|| laps.iter().rfind(|lap| lap.steps.iter().any(did_ticks)));
        let head = self.head_of(&folder, lap, &note)?;
        let mut traces = match head {
            Some(head) => self.on_branch(&laps, head, commit.tree, lines, &mut trace)?,
            None => Vec::new(),
        };
        if !trace.lines.is_empty() {
            let steps = lap.iter().flat_map(|lap| lap.steps.iter().rev()).filter(|step| changes(step, path));
            let trace = Trace { steps: steps.cloned().collect(), ticked, ..trace };
            traces.push(inferred(trace, laps.is_empty(), head.is_some()));
        }
        Ok(traces)
    }

    /// The feature that the note or the message names, whose tasks the commit ticks, or that landed as it.
    fn feature_of(
        &self,
        id: Oid,
        commit: &Commit,
        note: &str,
        ticked: &[Touched],
        path: &[u8],
    ) -> Result<Option<Folder>> {
        let (context, message) = (self.catalog.context, commit.message.to_str_lossy());
        let folder = |id: &str| match layout::find_one(&context.repo.files(commit.tree), &context.roots, id)? {
            Some(folder) => Ok(Some(folder)),
            None => self.catalog.folder(id),
        };
        if let Some(named) = field(note, "Feature").or(field(&message, "Feature")).map(folder).transpose()?.flatten() {
            return Ok(Some(named));
        }
        for Touched { folder, .. } in ticked {
            if self.laps(&folder.id)?.iter().flat_map(|lap| &lap.steps).any(|step| changes(step, path)) {
                return Ok(Some(folder.clone()));
            }
        }
        if let [only] = ticked {
            return Ok(Some(only.folder.clone()));
        }
        if self.landings.get().is_none() {
            let states = context.store().all_recorded()?.into_iter().map(|recorded| recorded.state);
            let landings = states.filter_map(|state| Some((state.progress.landed?.commit?.0, state.feature)));
            self.landings.get_or_init(|| landings.collect());
        }
        // A feature that was found on the base is recorded with the tip of that moment, whoever made it.
        let Some(feature) = self.landings.get().and_then(|landings| landings.get(&id)) else { return Ok(None) };
        let is_its = self.laps(feature)?.iter().flat_map(|lap| &lap.steps).any(|step| changes(step, path));
        if is_its { folder(feature) } else { Ok(None) }
    }

    fn laps(&self, feature: &str) -> Result<Rc<Vec<Lap>>> {
        if let Some(laps) = self.laps.borrow().get(feature) {
            return Ok(laps.clone());
        }
        let (store, mut laps, mut lap) = (self.catalog.context.store(), Vec::new(), Lap::default());
        for (_, event) in store.events(store.recorded(feature)?.tip.as_slice())? {
            match event.happened {
                Happened::StepPassed(passed) => lap.steps.push(*passed),
                Happened::Restored { progress, .. } => {
                    let kept = lap.steps.iter().rposition(|step| Some(step.commit) == progress.last_commit);
                    // A step that was undone wrote nothing that is left.
                    lap.steps.truncate(match (kept, progress.last_commit) {
                        (Some(at), _) => at + 1,
                        (None, None) => 0,
                        (None, Some(_)) => lap.steps.len(),
                    });
                }
                Happened::Landed { landing: crate::store::Landing { commit, head, .. }, .. } => {
                    (lap.landed_as, lap.head) = (commit.map(|id| id.0), head.map(|id| id.0));
                    laps.push(std::mem::take(&mut lap));
                }
                _ => {}
            }
        }
        laps.extend((!lap.steps.is_empty()).then_some(lap));
        Ok(self.laps.borrow_mut().entry(feature.to_owned()).or_insert(Rc::new(laps)).clone())
    }

    /// The latest commit of the squashed branch that this clone has.
    fn head_of(&self, folder: &Folder, lap: Option<&Lap>, note: &str) -> Result<Option<Oid>> {
        let (context, repo) = (self.catalog.context, &self.catalog.context.repo);
        let recorded = [lap.and_then(|lap| lap.head), field(note, "Head").and_then(|head| head.parse().ok())];
        if let Some(head) = recorded.into_iter().flatten().find(|head| repo.has_object(*head)) {
            return Ok(Some(head));
        }
        let Some(last) = lap.and_then(|lap| Some(lap.steps.last()?.commit.0)) else { return Ok(None) };
        let branch = context.store().recorded(&folder.id)?.state.branch.unwrap_or_default();
        let tip = repo.find_branch(&branch)?.or(context.remote_branch(&branch)?);
        Ok(tip.filter(|tip| repo.is_ancestor(last, *tip).unwrap_or(false)).or(repo.has_object(last).then_some(last)))
    }

    /// Blames the squashed branch. The lines that it explains are taken out of `rest`.
    fn on_branch(&self, laps: &[Lap], head: Oid, tree: Oid, lines: &[&Blamed], rest: &mut Trace) -> Result<Vec<Trace>> {
        let (repo, Some(path)) = (&self.catalog.context.repo, lines.first().map(|it| &it.path)) else {
            return Ok(Vec::new());
        };
        let leaves = repo.files(tree).leaf(path)?.zip(repo.files(repo.tree_of(head)?).leaf(path)?);
        let Some((squashed, original)) = leaves else { return Ok(Vec::new()) };
        let positions = same_lines(&repo.blob(squashed.id)?, &repo.blob(original.id)?);
        let blamed = repo.blame(Some(head), path, None)?;
        let mut by_commit: BTreeMap<Oid, Vec<usize>> = BTreeMap::new();
        rest.lines.clear();
        for line in lines {
            match positions.get(&(line.original_line - 1)).and_then(|at| blamed.get(*at)?.commit) {
                Some(commit) => by_commit.entry(commit).or_default().push(line.line),
                None => rest.lines.push(line.line),
            }
        }
        let trace = |(id, lines): (Oid, Vec<usize>)| {
            let commit = repo.commit(id)?;
            let step = step_of(laps, id, &commit, path);
            let subject = commit.message.lines().next().unwrap_or_default().as_bstr();
            let remark = format!("written outside any recorded step, in {} {subject}", crate::store::Id(id).short());
            let (steps, remark) = (step.into_iter().cloned().collect(), step.is_none().then_some(remark));
            Ok(Trace { lines, steps, remark, ..rest.clone() })
        };
        by_commit.into_iter().map(trace).collect()
    }
}

/// The step that made this commit, or the one that it is a rebased, amended or picked copy of.
fn step_of<'a>(laps: &'a [Lap], id: Oid, commit: &Commit, path: &[u8]) -> Option<&'a Passed> {
    let steps = || laps.iter().flat_map(|lap| &lap.steps);
    // A later step that changed nothing is recorded with the same commit.
    let made = steps().find(|step| step.commit.0 == id && changes(step, path));
    let message = commit.message.to_str_lossy();
    // A squash that keeps the messages has several of these.
    let goal = field(&message, "Step").filter(|_| message.matches("\nStep: ").count() == 1);
    let listed = |task: &TaskRef| message.contains(&format!("\n- {} ", task.id));
    let is_copied = |step: &&Passed| {
        goal == Some(step.work.goal().name()) && changes(step, path) && step.work.tasks.iter().all(listed)
    };
    made.or_else(|| steps().find(|step| step.commit.0 == id)).or_else(|| steps().rfind(is_copied))
}

/// For each line of `one` that `two` has too, its index there.
fn same_lines(one: &[u8], two: &[u8]) -> HashMap<usize, usize> {
    let [one, two] = [one, two].map(|text| text.lines().collect::<Vec<_>>());
    let operations = similar::capture_diff_slices(similar::Algorithm::Myers, &one, &two);
    let equal = operations.into_iter().filter(|operation| operation.tag() == similar::DiffTag::Equal);
    equal.flat_map(|operation| operation.old_range().zip(operation.new_range())).collect()
}

/// Says how far an answer that does not come from blame can be trusted.
fn inferred(mut trace: Trace, lacks_records: bool, has_branch: bool) -> Trace {
    let gap = if has_branch { "the branch does not have this text" } else { "the branch's own commits are not here" };
    let remark = match (trace.steps.len(), lacks_records) {
        (0, true) => "this clone has no record of the feature's steps, so these are the tasks that the commit \
                      ticks; `git speckit sync` brings the records, if there are any"
            .to_owned(),
        (0, false) => "no recorded step is known to have changed this file in this commit".to_owned(),
        (1, _) => format!("{gap}; this is the only step that changed the file"),
        (count, _) => format!("{gap}, and {count} steps changed the file"),
    };
    if !trace.steps.is_empty() {
        trace.ticked.clear();
    }
    Trace { certain: false, remark: Some(remark), ..trace }
}
