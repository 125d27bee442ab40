//! From the last task to landing: what waits for people, the review, and how the feature ends.

use super::{Case, Decision, Next, Wait, required};
use crate::config::Land;
use crate::project::is_security_code;
use crate::spec::docs::findings;
use crate::spec::docs::traits::Rating;
use crate::store::{Step, Work};
use crate::wording::count;
use crate::workflow::steps::{BEFORE_LANDING, WRAP_UP};
use crate::workflow::{intake, open_tasks};

const MAX_REVIEW_LAPS: u32 = 10;

impl Case<'_> {
    /// Blockers and discoveries. They come before a review, which the answers would put out of date.
    pub(super) fn questions(&self) -> Option<Decision> {
        let (file, progress) = (&self.feature.docs.tasks, &self.feature.state.progress);
        let open =
            file.tasks.iter().filter(|task| !file.is_complete(task) && (!task.optional || self.policy.optional_tasks));
        let blocked: Vec<String> =
            open.filter_map(|task| Some(format!("{} ({})", task.id, progress.blocked_tasks.get(&task.key)?))).collect();
        if !blocked.is_empty() {
            return Some(Decision::Wait(Wait::Unblock, format!("tasks are blocked: {}", blocked.join(", "))));
        }
        let found: Vec<String> =
            progress.discoveries.iter().map(|found| format!("{} ({})", found.title, found.id)).collect();
        (!found.is_empty() && self.policy.waits_for_discoveries())
            .then(|| Decision::Wait(Wait::Approval, format!("new tasks are proposed: {}", found.join("; "))))
    }

    fn is_only_wrapping_up(&self) -> bool {
        let progress = &self.feature.state.progress;
        self.policy.wrap_up || (progress.reopened && !progress.finished.contains_key(&Step::Implement))
    }

    pub(super) fn review(&self) -> Option<Decision> {
        if self.is_only_wrapping_up() {
            return None;
        }
        let review = match intake::of(self.feature) {
            Some(_) => intake::verdict(self.feature, self.policy),
            None => self.feedback().or_else(|| self.code_review()),
        };
        review.or_else(|| self.first_advisable(BEFORE_LANDING))
    }

    fn feedback(&self) -> Option<Decision> {
        let review = self.feature.docs.review.as_deref().filter(|_| self.allows(Step::Feedback))?;
        let open: Vec<_> = findings::feedback(review)?.into_iter().filter(|finding| !finding.done).collect();
        let work = Work { finding: Some(open.first()?.text.clone()), ..Work::new(Step::Feedback) };
        let left = count(open.len(), "open finding");
        Some(if self.feature.state.progress.review_laps > MAX_REVIEW_LAPS {
            Decision::Wait(Wait::Unblock, format!("review.md still has {left} after {MAX_REVIEW_LAPS} laps"))
        } else {
            required(work, format!("review.md has {left}"))
        })
    }

    fn code_review(&self) -> Option<Decision> {
        let change =
            self.feature.change.as_ref().filter(|change| !change.paths.is_empty() && self.allows(Step::Review))?;
        let security =
            || change.paths.iter().find(|path| is_security_code(path)).map(|path| format!("{path} is security code"));
        let reason = match &self.feature.state.progress.reviewed_code {
            Some(reviewed) if *reviewed == change.fingerprint => return None,
            Some(reviewed) if reviewed.is_empty() => "the findings of the last review were dealt with".to_owned(),
            Some(_) => "the code changed after the last review".to_owned(),
            None => self
                .rated(&[Rating::Medium, Rating::High])
                .or_else(|| self.depended_on())
                .or_else(security)
                .or_else(|| self.traits().security.then(|| "it is about security".to_owned()))?,
        };
        let required = self.traits().rating == Rating::High;
        Some(Decision::Do(Next { work: Work::new(Step::Review), reason, required }))
    }

    /// What only a person can do before the feature lands.
    pub(super) fn people(&self) -> Option<Decision> {
        let (feature, progress) = (self.feature, &self.feature.state.progress);
        let open = open_tasks(feature.folder.layout, &feature.docs.tasks, self.policy.optional_tasks);
        let open = || open.iter().map(|index| &feature.tasks()[*index]);
        let listed: Vec<String> =
            open().filter_map(|task| Some(format!("{} ({})", task.id, feature.set_aside(task)?))).collect();
        if let Some(first) = open().next() {
            let tasks = if listed.is_empty() { first.id.clone() } else { listed.join(", ") };
            return Some(Decision::Wait(Wait::Person, format!("a person has to do and tick {tasks}")));
        }
        let holds: Vec<String> = progress.holds.iter().map(|hold| format!("{} ({})", hold.reason, hold.id)).collect();
        (!holds.is_empty() && !self.policy.wrap_up)
            .then(|| Decision::Wait(Wait::Approval, format!("needs approval: {}", holds.join("; "))))
    }

    pub(super) fn ending(&self) -> Decision {
        if self.policy.wrap_up {
            return match WRAP_UP.into_iter().find(|step| self.is_due(*step)) {
                Some(step) => required(Work::new(step), "all tasks are done"),
                None => Decision::Wait(Wait::Landing, "it is accepted and written up".to_owned()),
            };
        }
        if intake::stays(self.feature, self.policy) {
            return Decision::Wait(
                Wait::Landing,
                "it is built and reviewed, and stays on its branch until you land it".to_owned(),
            );
        }
        if self.policy.land == Some(Land::None) {
            return Decision::Wait(
                Wait::Landing,
                "all tasks are done, and it stays on its branch until you land it".to_owned(),
            );
        }
        let waiting = self.feature.state.progress.waiting.as_ref().map(|waiting| waiting.reason.clone());
        required(Work::new(Step::Land), waiting.unwrap_or_else(|| "all tasks are done".to_owned()))
    }
}
