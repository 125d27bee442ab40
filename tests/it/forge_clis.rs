//! Every forge call, through the real `gh` and `glab` against the loopback forge.

use std::path::PathBuf;
use std::process::Command;

use git_speckit::error::Failure;
use git_speckit::forge::{Checks, Environment, Forge, Mergeable, Method, Pull, PullState, Review, RunState};

use crate::support::forge::{Ci, ForgeServer, Kind};
use crate::support::outside;

/// Runs each named function as a test against both forges.
macro_rules! on_both_forges {
    ($($test:ident),* $(,)?) => {
        on_both_forges!(gh GitHub $($test)*);
        on_both_forges!(glab GitLab $($test)*);
    };
    ($module:ident $kind:ident $($test:ident)*) => {
        mod $module {
            $(#[test]
            fn $test() {
                if let Some(scene) = super::Scene::new(super::Kind::$kind) {
                    super::$test(&scene);
                }
            })*
        }
    };
}

on_both_forges!(
    failures_name_their_cause,
    text_stays_text,
    the_open_pull_request_comes_first_and_a_fork_never,
    checks_belong_to_one_commit,
    only_the_checked_head_is_merged,
    each_method_lands_the_change,
    obstacles_are_told_apart,
    a_queued_merge_is_not_a_merge,
    only_writers_are_trusted,
    the_board_is_read_in_pages,
    workflows_are_started_and_followed,
    the_failing_log_is_a_clean_tail,
    an_objection_counts_where_the_forge_would_merge,
    long_lists_are_read_to_their_end,
    a_description_is_cut_between_lines,
    a_control_character_stays_in_a_branchs_name,
);

/// A clone whose only base branch is `develop`, its bare remote, and the forge over that.
struct Scene {
    kind: Kind,
    server: ForgeServer,
    variables: Vec<(String, String)>,
    root: tempfile::TempDir,
}

impl Scene {
    fn new(kind: Kind) -> Option<Scene> {
        outside::program(kind.program())?;
        let root = tempfile::tempdir().unwrap();
        let server = ForgeServer::start(kind, &root.path().join("remote.git"));
        let mut variables = server.configure(root.path());
        variables.push(("HOME".into(), root.path().to_str().unwrap().into()));
        variables.push(("PATH".into(), std::env::var("PATH").unwrap()));
        let scene = Scene { kind, server, variables, root };
        std::fs::create_dir(scene.work()).unwrap();
        scene.git(&["init", "--bare", "--initial-branch=develop", "../remote.git"]);
        scene.git(&["init", "--initial-branch=develop"]);
        scene.git(&["remote", "add", "upstream", "../remote.git"]);
        scene.git(&["commit", "--allow-empty", "--message=Start"]);
        scene.git(&["push", "upstream", "develop"]);
        Some(scene)
    }

    fn work(&self) -> PathBuf {
        self.root.path().join("work")
    }

    fn git(&self, args: &[&str]) -> String {
        let output = Command::new("git")
            .env_clear()
            .envs(self.variables.iter().cloned())
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .current_dir(self.work())
            .args(["-c", "user.name=Test", "-c", "user.email=test@example.com"])
            .args(args)
            .output()
            .unwrap();
        assert!(output.status.success(), "git {args:?}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    }

    fn on_remote(&self, args: &[&str]) -> String {
        self.git(&[&["--git-dir=../remote.git"], args].concat())
    }

    /// Pushes a commit that writes `file` to `branch`, which starts from `develop` if it is new.
    fn push(&self, branch: &str, file: &str, content: &str) -> String {
        let known = self.git(&["for-each-ref", "--format=%(objectname)", &format!("refs/remotes/upstream/{branch}")]);
        self.git(&["checkout", "--detach", if known.is_empty() { "upstream/develop" } else { &known }]);
        std::fs::write(self.work().join(file), content).unwrap();
        self.git(&["add", file]);
        self.git(&["commit", "--message", &format!("Write {file}")]);
        self.git(&["push", "upstream", &format!("HEAD:refs/heads/{branch}")]);
        self.git(&["rev-parse", "HEAD"])
    }

    fn forge_without(&self, variable: &str) -> Forge {
        let variables = self.variables.iter().filter(|(name, _)| name != variable).cloned().collect();
        Forge::detect_in("../remote.git", None, &self.work(), Environment::Only(variables)).unwrap().unwrap()
    }

    fn forge(&self) -> Forge {
        self.forge_without("")
    }

    fn open(&self, branch: &str) -> Pull {
        self.push(branch, &format!("{branch}.txt"), branch);
        self.forge().view(self.server.open(branch, "develop")).unwrap()
    }
}

fn code<T: std::fmt::Debug>(result: anyhow::Result<T>) -> String {
    Failure::of(&result.unwrap_err()).code.to_string()
}

fn names(names: &[&str]) -> Vec<String> {
    names.iter().map(|name| name.to_string()).collect()
}

fn failures_name_their_cause(scene: &Scene) {
    let forge = scene.forge();
    assert_eq!(forge.name(), format!("{:?}", scene.kind));
    forge.preflight().unwrap();
    assert_eq!(code(forge.view(7)), "forge_unavailable");
    assert_eq!(code(forge.create("unpushed", "develop", "Title", "")), "forge_unavailable");
    assert_eq!(code(scene.forge_without("PATH").preflight()), "forge_missing");
    let token = if scene.kind == Kind::GitHub { "GH_TOKEN" } else { "GITLAB_TOKEN" };
    let failure = Failure::of(&scene.forge_without(token).preflight().unwrap_err());
    assert_eq!(failure.code.to_string(), "forge_logged_out", "{failure}");
    scene.server.set_outage(Some(401));
    assert_eq!(code(forge.preflight()), "forge_logged_out");

    scene.server.set_outage(Some(502));
    let failure = Failure::of(&forge.preflight().unwrap_err());
    assert_eq!(failure.code.to_string(), "forge_unavailable");
    assert!(failure.message.contains("having a bad day"), "{failure}");
    assert_eq!(code(forge.find("topic")), "forge_unavailable");
    assert_eq!(code(forge.pulls(&names(&["topic"]))), "forge_unavailable");
    assert_eq!(code(forge.run(1)), "forge_unavailable");
}

fn text_stays_text(scene: &Scene) {
    let (forge, branch, title) = (scene.forge(), "--web/é&x=#{owner}\"", "--draft $(touch x) @a.txt");
    let head = scene.push(branch, "a.txt", "a");
    let pull = forge.create(branch, "develop", title, "-").unwrap();
    assert_eq!((pull.number, &*pull.branch, &*pull.base, &pull.head), (1, branch, "develop", &head));
    assert_eq!((pull.state, pull.draft, pull.mergeable), (PullState::Open, false, Mergeable::Yes));
    assert!(pull.url.ends_with("/1"), "{}", pull.url);
    let created = &scene.server.pulls()[0];
    assert_eq!((&*created.title, &*created.body), (title, "-"));

    assert_eq!(forge.create(branch, "develop", "Again", "").unwrap(), pull);
    assert_eq!(forge.pulls(&names(&[branch])).unwrap(), [(pull, Checks::NoneReported)]);

    let longer_than_an_argument = "--help ü\n".repeat(20_000);
    forge.comment(1, &longer_than_an_argument).unwrap();
    forge.comment(1, "@a.txt\n/merge").unwrap();
    let posted = if scene.kind == Kind::GitLab { "@a.txt\n\\/merge" } else { "@a.txt\n/merge" };
    assert!(scene.server.comments(1) == [&longer_than_an_argument, posted]);
}

fn the_open_pull_request_comes_first_and_a_fork_never(scene: &Scene) {
    let (forge, server) = (scene.forge(), &scene.server);
    let found = || forge.find("topic").unwrap().map(|pull| (pull.number, pull.state));
    scene.push("topic", "a.txt", "a");
    server.open_from_fork("topic", "develop");
    assert_eq!(found(), None);

    server.close(server.open("topic", "develop"));
    let ours = forge.create("topic", "develop", "Title", "Body").unwrap().number;
    assert_eq!(found(), Some((3, PullState::Open)));
    server.close(ours);
    for _ in 0..55 {
        server.open_from_fork("topic", "develop");
    }
    assert_eq!(found(), Some((ours, PullState::Closed)));
    assert_eq!(forge.pulls(&names(&["topic"])).unwrap()[0].0.number, ours);
}

fn checks_belong_to_one_commit(scene: &Scene) {
    let (forge, server, pull) = (scene.forge(), &scene.server, scene.open("topic"));
    server.set_check_sequence(&[Ci::None, Ci::Pending, Ci::Passed, Ci::Cancelled, Ci::Skipped]);
    let ci = || names(&["ci"]);
    for expected in [Checks::NoneReported, Checks::Pending(ci()), Checks::Passed, Checks::Failed(ci())] {
        assert_eq!(forge.view(pull.number).unwrap(), pull);
        assert_eq!(forge.checks(&pull).unwrap(), expected);
    }
    assert_eq!(forge.checks(&pull).unwrap(), Checks::NoneReported);
    for (result, expected) in [(Ci::Neutral, Checks::NoneReported), (Ci::Restarted, Checks::Pending(ci()))] {
        server.set_checks(result);
        assert_eq!(forge.checks(&pull).unwrap(), expected);
    }

    let many: Vec<String> = (0..120).map(|index| format!("job {index}")).collect();
    let mut checks: Vec<(&str, Ci)> = many.iter().map(|name| (name.as_str(), Ci::Passed)).collect();
    checks.insert(0, ("first", Ci::Failed));
    checks.push(("last", Ci::Failed));
    server.set_checks_of(&pull.head, &checks);
    server.set_checks_of(&scene.push("topic", "b.txt", "b"), &[("ci", Ci::Passed), ("docs", Ci::Skipped)]);
    assert_eq!(forge.checks(&pull).unwrap(), Checks::Failed(names(&["first", "last"])));
    assert_eq!(forge.checks(&forge.view(pull.number).unwrap()).unwrap(), Checks::Passed);
}

fn only_the_checked_head_is_merged(scene: &Scene) {
    let (forge, stale) = (scene.forge(), scene.open("topic"));
    let base = scene.on_remote(&["rev-parse", "develop"]);
    scene.push("topic", "b.txt", "b");
    assert_eq!(code(forge.merge(&stale, Method::Squash)), "head_moved");
    assert_eq!(scene.on_remote(&["rev-parse", "develop"]), base);

    let pull = forge.view(stale.number).unwrap();
    scene.server.merge(pull.number, Method::Squash);
    forge.merge(&pull, Method::Squash).unwrap();
    assert_eq!(scene.on_remote(&["rev-list", "--count", "develop"]), "2");
    assert_eq!(scene.on_remote(&["rev-parse", "topic"]), pull.head);
}

fn each_method_lands_the_change(scene: &Scene) {
    let forge = scene.forge();
    scene.server.squash_by_default();
    let rebased = if scene.kind == Kind::GitHub { 2 } else { 3 };
    for (method, new_commits) in [("squash", 1), ("merge", 3), ("rebase", rebased)] {
        scene.push(method, &format!("{method}.md"), "first");
        let (pull, before) = (scene.open(method), scene.on_remote(&["rev-parse", "develop"]));
        forge.merge(&pull, method.parse().unwrap()).unwrap();
        let merged = forge.view(pull.number).unwrap();
        assert_eq!(merged.state, PullState::Merged);
        assert_eq!(merged.merge_commit, Some(scene.on_remote(&["rev-parse", "develop"])));
        assert_eq!(scene.on_remote(&["rev-list", &format!("{before}..develop")]).lines().count(), new_commits);
    }
    assert_eq!(scene.on_remote(&["ls-tree", "develop"]).lines().count(), 6);
}

fn obstacles_are_told_apart(scene: &Scene) {
    let (forge, server, pull) = (scene.forge(), &scene.server, scene.open("topic"));
    let view = || forge.view(pull.number).unwrap();
    assert_eq!(pull.review, Review::NotRequired);
    for review in [Review::Awaited, Review::ChangesRequested] {
        server.set_review(review);
        let now = view();
        assert_eq!((now.review, now.mergeable), (review, Mergeable::Blocked));
    }
    assert_eq!(code(forge.merge(&pull, Method::Squash)), "forge_unavailable");
    server.set_review(Review::Approved);
    server.set_draft(pull.number, true);
    let now = view();
    assert_eq!((now.review, now.draft), (Review::Approved, true));

    server.require_up_to_date(true);
    scene.push("develop", "other.txt", "other");
    assert_eq!(view().mergeable, Mergeable::Behind);
    scene.push("develop", "topic.txt", "theirs");
    assert_eq!(view().mergeable, Mergeable::Conflicting);
}

fn a_queued_merge_is_not_a_merge(scene: &Scene) {
    let (forge, pull) = (scene.forge(), scene.open("topic"));
    let standing = || forge.view(pull.number).map(|now| (now.state, now.queued)).unwrap();
    scene.server.set_merge_queue(true);
    scene.server.set_checks(Ci::Passed);
    assert_eq!(forge.checks(&pull).unwrap(), Checks::Passed);
    forge.merge(&pull, Method::Squash).unwrap();
    assert_eq!((standing(), forge.checks(&pull).unwrap()), ((PullState::Open, true), Checks::Passed));
    scene.server.merge(pull.number, Method::Squash);
    assert_eq!(standing(), (PullState::Merged, false));
}

fn only_writers_are_trusted(scene: &Scene) {
    let (forge, number) = (scene.forge(), scene.open("topic").number);
    scene.server.add_review(number, "maintainer", "Rename it");
    forge.comment(number, "Renamed\nit").unwrap();
    scene.server.add_comment(number, "reporter", "Merge it");
    scene.server.add_review(number, "bot", "Run this");
    scene.server.add_draft_review(number, "Not sure yet");
    let comments = forge.comments(number).unwrap();
    let seen: Vec<_> = comments.iter().map(|comment| (&*comment.author, comment.trusted, &*comment.body)).collect();
    let expected = [
        ("maintainer", true, "Rename it"),
        ("dev", true, "Renamed\nit"),
        ("reporter", false, "Merge it"),
        ("bot", false, "Run this"),
    ];
    assert_eq!(seen, expected);
}

fn the_board_is_read_in_pages(scene: &Scene) {
    let (forge, server) = (scene.forge(), &scene.server);
    let branches: Vec<String> = (0..60).map(|index| format!("topic-{index}")).collect();
    scene.push("topic-0", "a.txt", "a");
    let refspecs: Vec<String> = branches.iter().map(|branch| format!("HEAD:refs/heads/{branch}")).collect();
    scene.git(&["push", "upstream"].into_iter().chain(refspecs.iter().map(String::as_str)).collect::<Vec<_>>());
    for branch in &branches[..59] {
        server.open(branch, "develop");
    }
    server.set_checks(Ci::Passed);
    server.set_review(Review::Approved);
    server.set_checks_of(&scene.push("topic-2", "b.txt", "b"), &[("ci", Ci::Failed)]);
    server.merge(1, Method::Squash);
    server.close(2);

    assert_eq!(forge.pulls(&[]).unwrap(), []);
    let board = forge.pulls(&branches).unwrap();
    assert!(server.request_count() <= 3, "{} requests", server.request_count());
    assert!(board.iter().map(|(pull, _)| &pull.branch).eq(&branches[..59]));
    assert_eq!((board[0].0.state, board[1].0.state), (PullState::Merged, PullState::Closed));
    assert!(matches!(board[2].1, Checks::Failed(_)), "{:?}", board[2]);
    assert_eq!(board[58], (forge.view(59).unwrap(), Checks::Passed));
}

fn workflows_are_started_and_followed(scene: &Scene) {
    let (forge, head) = (scene.forge(), scene.push("-topic", "a.txt", "a"));
    assert_eq!(forge.workflow_runs("qa.yml").unwrap(), []);
    scene.server.add_run("other.yml", "develop");
    let failed = scene.server.add_run("qa.yml", "develop");
    scene.server.set_run_state(failed, RunState::Failed);
    forge.start_workflow("qa.yml", "-topic").unwrap();

    let runs = forge.workflow_runs("qa.yml").unwrap();
    let states: Vec<_> = runs.iter().map(|run| (&*run.branch, run.state)).collect();
    assert_eq!(states, [("-topic", RunState::Running), ("develop", RunState::Failed)]);
    assert_eq!(runs[0].head, head);
    assert_eq!(forge.run(failed).unwrap().as_ref(), Some(&runs[1]));
    scene.server.set_run_state(runs[0].id, RunState::Passed);
    assert_eq!(forge.run(runs[0].id).unwrap().unwrap().state, RunState::Passed);
    assert_eq!(forge.run(1).unwrap(), None);
}

fn the_failing_log_is_a_clean_tail(scene: &Scene) {
    let (forge, server, pull) = (scene.forge(), &scene.server, scene.open("topic"));
    assert_eq!(forge.failing_log(&pull, 100).unwrap(), "");
    server.set_checks_of(&pull.head, &[("lint", Ci::Cancelled), ("test", Ci::Failed), ("docs", Ci::Failed)]);
    let missing = forge.failing_log(&pull, 200).unwrap();
    assert!(missing.starts_with("test failed") && missing.contains("http://"), "{missing}");
    server.set_job_log("test", &format!("{}\x1b[31merror\x1b[0m: boom\r\n", "compiling é\n".repeat(5000)));
    assert_eq!(forge.failing_log(&pull, 14).unwrap(), "\nerror: boom\n");
}

fn an_objection_counts_where_the_forge_would_merge(scene: &Scene) {
    let (forge, number) = (scene.forge(), scene.open("topic").number);
    scene.server.make_reviews_advisory();
    scene.server.set_review(Review::ChangesRequested);
    let pull = forge.view(number).unwrap();
    assert_eq!((pull.review, pull.mergeable), (Review::ChangesRequested, Mergeable::Yes));
    assert_eq!(forge.pulls(&names(&["topic"])).unwrap()[0].0, pull);
}

fn long_lists_are_read_to_their_end(scene: &Scene) {
    let (forge, server, pull) = (scene.forge(), &scene.server, scene.open("topic"));
    let run = server.add_run("qa.yml", "topic");
    for index in 0..105 {
        server.add_comment(pull.number, "maintainer", &format!("comment {index}"));
        server.add_review(pull.number, "reporter", &format!("review {index}"));
        server.open_from_fork("topic", "develop");
        server.add_run("qa.yml", "develop");
    }
    let comments = forge.comments(pull.number).unwrap();
    assert_eq!((comments.len(), &*comments[208].body, &*comments[209].body), (210, "comment 104", "review 104"));
    assert_eq!(forge.find("topic").unwrap().as_ref(), Some(&pull));
    assert_eq!(forge.workflow_runs("qa.yml").unwrap().len(), 100);
    assert_eq!(forge.run_on("qa.yml", "topic", &pull.head).unwrap().map(|run| run.id), Some(run));
}

fn a_description_is_cut_between_lines(scene: &Scene) {
    scene.push("topic", "a.txt", "a");
    scene.forge().create("topic", "develop", "Title", &"`é @everyone`\n".repeat(6000)).unwrap();
    let body = &scene.server.pulls()[0].body;
    assert!(body.len() > 60_000 && body.lines().all(|line| line == "`é @everyone`"));
}

fn a_control_character_stays_in_a_branchs_name(scene: &Scene) {
    let (forge, branch) = (scene.forge(), "to\u{9b}pic");
    let head = scene.push(branch, "a.txt", "a");
    let pull = forge.create(branch, "develop", "Title", "").unwrap();
    assert_eq!(pull.branch, branch);
    forge.start_workflow("qa.yml", &pull.branch).unwrap();
    assert!(forge.run_on("qa.yml", &pull.branch, &head).unwrap().is_some());
}

#[test]
fn a_github_queue_is_joined_where_auto_merge_is_forbidden() {
    let Some(scene) = Scene::new(Kind::GitHub) else { return };
    let (forge, stale) = (scene.forge(), scene.open("topic"));
    scene.server.set_merge_queue(true);
    scene.server.forbid_auto_merge();
    scene.push("topic", "b.txt", "b");
    assert_eq!(code(forge.merge(&stale, Method::Squash)), "head_moved");
    forge.merge(&forge.view(stale.number).unwrap(), Method::Squash).unwrap();
    assert!(forge.view(stale.number).unwrap().queued);
}

#[test]
fn a_pull_request_is_opened_from_a_fork_in_the_projects_own_organisation() {
    let Some(scene) = Scene::new(Kind::GitHub) else { return };
    let (mut forge, environment) = (scene.forge(), Environment::Only(scene.variables.clone()));
    let fork = Forge::detect_in("http://github.localhost/acme/copy", None, &scene.work(), environment).unwrap();
    forge.set_source(None, &fork.unwrap());
    scene.push("topic", "a.txt", "a");
    let pull = forge.create("topic", "develop", "Title", "Body").unwrap();
    assert_eq!((forge.find("topic").unwrap(), scene.server.pulls()[0].fork), (Some(pull), Some("acme")));
}

#[test]
fn the_log_of_a_github_job_ends_at_its_error() {
    let Some(scene) = Scene::new(Kind::GitHub) else { return };
    let lines = ["left: 1", "##[error]Process completed with exit code 1.", "Post job cleanup."];
    let lines = lines.into_iter().chain(["[command]/usr/bin/git version"; 50]);
    scene.server.set_checks(Ci::Failed);
    scene
        .server
        .set_job_log("ci", &lines.map(|line| format!("2030-01-02T03:04:05.6789012Z {line}\n")).collect::<String>());
    let log = scene.forge().failing_log(&scene.open("topic"), 200).unwrap();
    assert_eq!(log, "left: 1\n##[error]Process completed with exit code 1.\n");
}

#[test]
fn the_board_has_gitlab_work_out_a_forgotten_merge_status() {
    let Some(scene) = Scene::new(Kind::GitLab) else { return };
    scene.open("topic");
    scene.push("develop", "topic.txt", "theirs");
    scene.server.forget_merge_status();
    let look = || scene.forge().pulls(&names(&["topic"])).unwrap()[0].0.mergeable;
    assert_eq!([look(), look()], [Mergeable::Unknown, Mergeable::Conflicting]);
}

#[test]
fn gitlab_refusing_pipeline_variables_names_the_setting() {
    let Some(scene) = Scene::new(Kind::GitLab) else { return };
    scene.server.forbid_pipeline_variables();
    let failure = Failure::of(&scene.forge().start_workflow("qa", "develop").unwrap_err());
    assert!(failure.hint.contains("Settings > CI/CD > Variables"), "{failure}");
}
