use std::time::Duration;

use super::*;
use crate::git::{Change, Leaf, LeafKind, Oid};

fn minutes(count: u64) -> Duration {
    Duration::from_secs(60 * count)
}

fn pull(checks: Checks, change: impl FnOnce(&mut Pull)) -> PullFact {
    let mut pull = Pull {
        number: 1,
        url: String::new(),
        state: PullState::Open,
        draft: false,
        branch: "topic".to_owned(),
        base: "main".to_owned(),
        head: String::new(),
        merge_commit: None,
        mergeable: Mergeable::Yes,
        review: Review::NotRequired,
        queued: false,
    };
    change(&mut pull);
    PullFact::Known(Box::new(pull), checks)
}

#[test]
fn the_first_rule_that_fits_wins() {
    use Verdict::*;
    let fresh = || Facts { is_clean: true, is_at_pull_head: true, ..Facts::default() };
    let old = || Facts { quiet: minutes(45), ..fresh() };
    let idle = || Facts { quiet: minutes(7 * 24 * 60), ..fresh() };
    let (green, red) = (|| pull(Checks::Passed, |_| {}), || pull(Checks::Failed(vec!["ci".to_owned()]), |_| {}));
    let conflicting = |draft| pull(Checks::Passed, |it| (it.mergeable, it.draft) = (Mergeable::Conflicting, draft));
    let ready = || Facts { stage: Stage::Ready { is_reviewed: true }, pull: green(), ..fresh() };
    let handed_off = || Facts { is_handed_off: true, pull: green(), ..fresh() };
    let table = [
        (Facts { place: Place::Gone(None), is_held: true, ..fresh() }, Gone, Some(Fix::Prune)),
        (Facts { place: Place::Gone(Some("it is locked".to_owned())), ..idle() }, Gone, None),
        (Facts { place: Place::Main { is_behind: false }, pull: red(), ..idle() }, Ok, None),
        (Facts { place: Place::Main { is_behind: true }, ..fresh() }, Behind, Some(Fix::FfMain)),
        (Facts { place: Place::Main { is_behind: true }, is_clean: false, ..fresh() }, Dirty, None),
        (Facts { stage: Stage::Blocked(String::new()), is_merged: true, ..idle() }, Blocked, None),
        (Facts { stage: Stage::Waiting(String::new()), pull: conflicting(false), ..idle() }, Waiting, None),
        (Facts { is_merged: true, ..fresh() }, Done, None),
        (Facts { is_merged: true, is_held: true, ..old() }, Done, None),
        (Facts { is_merged: true, ..old() }, Done, Some(Fix::Remove)),
        (Facts { pull: pull(Checks::Passed, |it| it.state = PullState::Closed), ..old() }, Done, Some(Fix::Remove)),
        (Facts { is_held: true, pull: conflicting(false), ..idle() }, Ok, None),
        (Facts { qa: Qa::Running, pull: red(), ..idle() }, Ok, None),
        (idle(), Done, Some(Fix::Remove)),
        (Facts { pull: green(), ..idle() }, Stale, Some(Fix::Resume)),
        (Facts { pull: conflicting(false), ..ready() }, Conflict, Some(Fix::MergeMain)),
        (Facts { pull: conflicting(true), ..fresh() }, Ok, None),
        (Facts { pull: conflicting(false), has_other_base: true, ..ready() }, Conflict, None),
        (ready(), Stale, Some(Fix::Merge)),
        (Facts { is_clean: false, quiet: minutes(60), ..ready() }, Stale, None),
        (Facts { is_at_pull_head: false, ..ready() }, Stale, None),
        (Facts { is_at_pull_head: false, quiet: minutes(60), ..ready() }, Stale, Some(Fix::Resume)),
        (Facts { pull: pull(Checks::Pending(Vec::new()), |_| {}), ..ready() }, Waiting, None),
        (Facts { pull: pull(Checks::NoneReported, |_| {}), ..ready() }, Waiting, None),
        (Facts { pull: pull(Checks::Passed, |it| it.review = Review::Awaited), ..ready() }, Waiting, None),
        (Facts { pull: red(), ..ready() }, Stale, None),
        (Facts { pull: red(), quiet: minutes(60), ..ready() }, Stale, Some(Fix::FixCi)),
        (Facts { qa: Qa::Missing, quiet: minutes(60), ..ready() }, Stale, Some(Fix::RerunQa)),
        (Facts { qa: Qa::Running, is_handed_off: true, ..ready() }, Waiting, None),
        (Facts { qa: Qa::Failed, ..handed_off() }, Stale, Some(Fix::Tail)),
        (Facts { qa: Qa::Missing, ..handed_off() }, Waiting, None),
        (Facts { qa: Qa::Missing, quiet: minutes(45), ..handed_off() }, Stale, Some(Fix::Tail)),
        (Facts { quiet: minutes(44), ..fresh() }, Ok, None),
        (Facts { quiet: minutes(30), phase: Phase::Planning, ..fresh() }, Stale, Some(Fix::Resume)),
        (Facts { stage: Stage::ReviewDue { only_documentation: true }, ..old() }, Stale, Some(Fix::CarryReview)),
        (Facts { stage: Stage::ReviewDue { only_documentation: false }, ..old() }, Stale, Some(Fix::RerunQa)),
        (Facts { laps: MAX_LAPS, ..old() }, Blocked, None),
        (Facts { pull: PullFact::Unknown { is_pushed: true }, ..idle() }, Stale, None),
        (Facts { pull: PullFact::Unknown { is_pushed: false }, ..old() }, Stale, Some(Fix::Resume)),
        (Facts { pull: PullFact::Unknown { is_pushed: false }, is_merged: true, ..old() }, Done, None),
    ];
    for (facts, expected, fix) in table {
        let ruling = verdict(&facts, &Thresholds::default());
        assert_eq!((ruling.verdict, ruling.fix), (expected, fix), "{}: {facts:#?}", ruling.reason);
    }
}

#[test]
fn thresholds_are_minutes_unless_they_have_a_unit() {
    let set = Thresholds::default().with("Review=5, done=0.5,idle=3d,tests=5s").unwrap();
    let seconds = [set.of(Phase::Review), set.of(Phase::Done), set.idle, set.of(Phase::Tests), set.of(Phase::Qa)];
    assert_eq!(seconds.map(|time| time.as_secs()), [300, 30, 3 * 86400, 5, 1800]);
    for wrong in ["review", "review=-1", "review=nan", "coding=5", "=5"] {
        assert!(Thresholds::default().with(wrong).is_err(), "{wrong}");
    }
}

#[test]
fn a_review_is_carried_over_documentation_alone() {
    let leaf = Some(Leaf { kind: LeafKind::File, id: Oid::from_hex(&[b'1'; 40]).unwrap() });
    let gates = [crate::store::Gate { name: "test".to_owned(), command: "mdtest docs/cases.md".to_owned() }];
    let covers = |path: &str, after| {
        let changes = [Change { path: path.into(), before: None, after }];
        review_still_covers(&changes, &crate::spec::layout::roots(&[]), &gates)
    };
    assert!(covers("README.md", leaf) && covers("docs/guide.md", leaf) && !covers("README.md", None));
    let never = ["src/a.rs", "specs/001-a/spec.md", "AGENTS.md", "web/CLAUDE.md", ".github/x.md", "docs/cases.md"];
    assert_eq!(never.iter().find(|path| covers(path, leaf)), None);
}

#[test]
fn every_step_before_the_first_task_is_planning() {
    use crate::store::{Step, Work};
    for step in Step::ALL.iter().take_while(|step| **step != Step::Implement) {
        assert_eq!(Phase::of(&Work::new(*step)), Phase::Planning, "{step}");
    }
}
