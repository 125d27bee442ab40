//! The installed hooks, fired by real git commands.

use std::path::PathBuf;

use crate::init::everything;
use crate::support::outside;
use crate::support::sandbox::{BINARY, FEATURE, Finish, Ran, Sandbox, TASKS, TASKS_PATH};

const BRANCH: &str = "feature/001-notes";

fn installed() -> Sandbox {
    let sandbox = Sandbox::feature();
    sandbox.add_remote();
    sandbox.speckit("init").ok();
    sandbox
}

fn attempt(sandbox: &Sandbox, script: &str) -> Ran {
    sandbox.command(&sandbox.repo, "sh").args(["-ec", script]).finish()
}

/// Ticks a task by hand on a new branch.
fn tick_on(sandbox: &Sandbox, branch: &str) {
    sandbox.sh(&format!("git checkout -qb {branch}"));
    sandbox.write(TASKS_PATH, TASKS.replace("[ ] T001", "[x] T001"));
    sandbox.sh(&format!("git commit -qm tick {TASKS_PATH}"));
}

fn published(sandbox: &Sandbox, remote: &str) -> String {
    sandbox.sh(&format!("git ls-remote --refs {remote} | cut -f2"))
}

#[test]
fn ticks_are_pushed_only_with_a_passing_record_of_every_gate() {
    let sandbox = installed();
    tick_on(&sandbox, "mine");
    let push = || attempt(&sandbox, "git push origin HEAD");
    push().exits(1).says("mine ticks T001 of 001-notes").says("git speckit verify mine");
    assert_eq!((published(&sandbox, "origin").as_str(), sandbox.gate_runs()), ("refs/heads/main", 0));
    sandbox.speckit("verify mine").ok();
    let before = sandbox.sh("git for-each-ref refs/speckit refs/notes");
    assert!(!push().ok().stderr.contains("warning"));
    assert_eq!(sandbox.sh("git for-each-ref refs/speckit refs/notes"), before);

    sandbox.sh("echo red >broken && git add broken && git commit -qm red");
    push().exits(1).says("the gates last passed on").says("1 commit earlier");
    sandbox.speckit("verify").exits(1);
    push().exits(1).says("the gate test failed");
    sandbox.sh("git rm -q broken && git commit -qm green");
    sandbox.set("gate.lint", "true");
    push().exits(1).says("no record of the gate lint");
    sandbox.speckit("verify").ok();
    push().ok();
}

#[test]
fn the_setting_and_a_project_without_gates_soften_the_check() {
    let sandbox = installed();
    tick_on(&sandbox, BRANCH);
    let push = || attempt(&sandbox, "git push --dry-run origin HEAD");
    sandbox.set("prePush", "warn");
    push().ok().says("warning: feature/001-notes ticks T001");
    sandbox.set("prePush", "off");
    assert!(!push().ok().stderr.contains("ticks"));
    sandbox.set("prePush", "sometimes");
    push().exits(1).says("expected enforce, warn or off");
    sandbox.unset("prePush");
    sandbox.unset("gate.test");
    push().ok().says("no gate is set or detected");
}

#[test]
fn steps_and_landings_pass_but_hand_ticks_on_the_base_do_not() {
    let sandbox = installed();
    sandbox.speckit("step").ok();
    sandbox.sh(&format!("git push -q origin {BRANCH}"));
    sandbox.speckit("run").ok();
    sandbox.sh(&format!("git push -q origin main :{BRANCH}"));
    sandbox.write(TASKS_PATH, sandbox.read(TASKS_PATH).replace("Add the store", "Add a store"));
    sandbox.sh("git commit -qam reword && git tag v1 && git push -q origin main v1");
    sandbox.add_feature("002-more", "- [x] T001 More\n");
    sandbox.commit();
    attempt(&sandbox, "git push origin main").exits(1).says("main ticks T001 of 002-more");
    attempt(&sandbox, "git push origin main:refs/heads/other").exits(1).says("other ticks T001 of 002-more");
}

#[test]
fn private_refs_and_branches_that_others_hold_are_refused() {
    let sandbox = installed();
    sandbox.speckit("step").ok();
    attempt(&sandbox, "git push --mirror origin").exits(1).says("refs/speckit/local/").says("local_ref");
    let worktree = sandbox.worktree(FEATURE);
    sandbox.speckit_in(&worktree, &format!("claim {FEATURE}")).ok();
    attempt(&sandbox, &format!("git push origin {BRANCH}")).exits(1).says("held by Tester (in 001-notes)");
    attempt(&sandbox, &format!("git push origin {BRANCH}:refs/heads/copy")).exits(1).says("claim_held");
    assert_eq!(published(&sandbox, "origin"), "refs/heads/main");
    sandbox.sh_in(&worktree, "git push -q origin HEAD");
}

#[test]
fn nothing_is_published_that_the_user_did_not_push() {
    let sandbox = installed();
    sandbox.speckit("step").ok();
    sandbox.speckit("status").ok();
    let pushed = attempt(
        &sandbox,
        "git checkout -qb unrelated && echo x >>a.txt && git commit -qam x && git push -q origin HEAD",
    );
    assert_eq!(pushed.ok().stderr, "");
    assert_eq!(published(&sandbox, "origin"), "refs/heads/main\nrefs/heads/unrelated");
}

#[test]
fn with_sync_on_a_push_fires_the_hook_once_and_sends_no_state_elsewhere() {
    let sandbox = installed();
    sandbox.sh("git init -q --bare ../publish.git && git remote add publish ../publish.git && git speckit init --sync");
    sandbox.speckit("step").ok();
    sandbox.sh("echo 'echo call >>\"$OUT/pushes\"' >>.git/hooks/pre-push");
    sandbox.sh(&format!("git push -q origin {BRANCH}"));
    assert_eq!(sandbox.read("../pushes"), "call\n");
    let shared = published(&sandbox, "origin");
    assert!(shared.contains(BRANCH) && shared.contains("refs/speckit/features/") && !shared.contains("/local/"));

    let before = sandbox.sh("git ls-remote origin");
    sandbox.sh("git commit -q --allow-empty -m more && git push -q publish main && git push -q --dry-run origin main");
    assert_eq!(published(&sandbox, "publish"), "refs/heads/main");
    assert_eq!(sandbox.sh("git ls-remote origin"), before);
}

#[test]
fn a_plain_fetch_brings_claims_and_a_plain_pull_joins_the_records() {
    let sandbox = installed();
    sandbox.sh("git speckit init --sync && git clone -q ../remote.git ../other && git -C ../other speckit init --sync");
    let other = sandbox.root.join("other");
    sandbox.speckit_in(&other, &format!("claim {FEATURE}")).ok();
    attempt(&sandbox, &format!("git fetch -q && git push origin main:refs/heads/{BRANCH}")).exits(1).says("claim_held");
    assert_eq!(sandbox.status(FEATURE)["holders"][0], "Tester (in other) in another clone");
    sandbox.speckit_in(&other, &format!("release {FEATURE}")).ok();
    sandbox.speckit_in(&other, "run --land push").ok();
    attempt(&sandbox, "git pull -q").ok().says("001-notes is done");
    assert!(sandbox.sh("git log -1 --notes=speckit").contains("Verified: yes"));
    assert_eq!((sandbox.events("step_passed").len(), sandbox.events("landed").len()), (2, 1));
}

#[test]
fn git_works_when_the_binary_is_gone_or_the_settings_are_broken() {
    let mut sandbox = installed();
    tick_on(&sandbox, BRANCH);
    sandbox.set("lease", "soon");
    attempt(&sandbox, "git push --dry-run origin HEAD").ok().says("skipped its hook");
    let has_binary = |folder: &PathBuf| folder.join(std::path::Path::new(BINARY).file_name().unwrap()).exists();
    let path = std::env::join_paths(std::env::split_paths(&sandbox.env["PATH"]).filter(|it| !has_binary(it))).unwrap();
    sandbox.env.insert("PATH".to_owned(), path.into_string().unwrap());
    let ran = attempt(&sandbox, &format!("git push -q origin HEAD && git checkout -q main && git merge -q {BRANCH}"));
    assert_eq!(ran.ok().stderr, "");
    sandbox.speckit("init --uninstall").ok();
}

/// Saves its name, arguments and input, with a helper that it finds beside itself.
const EARLIER: &str = r#". "$(dirname "$0")/helper"; save "$(basename "$0")" "$@"; [ ! -e "$OUT/refuse" ]"#;

#[test]
fn an_earlier_hook_keeps_its_name_arguments_input_and_veto() {
    for arrange in ["true", "mv pre-push ../../shared.sh && ln -s ../../shared.sh pre-push"] {
        let sandbox = Sandbox::feature();
        let remote = sandbox.add_remote();
        sandbox.hook("pre-push", &format!("set -eu\n{EARLIER}"));
        sandbox.write(".git/hooks/helper", "save() { echo \"$@\" >>\"$OUT/seen\"; cat >>\"$OUT/seen\"; }\n");
        sandbox.sh(&format!("cd .git/hooks && {arrange}"));
        let before = everything(&sandbox);
        sandbox.speckit("init").ok();
        sandbox.speckit("init").ok();
        sandbox.speckit("init --uninstall").ok();
        assert_eq!(everything(&sandbox), before);

        sandbox.speckit("init").ok();
        sandbox
            .sh("git branch 'a$(b)`c`' && git push -q origin 'a$(b)`c`' main:refs/heads/z && git push -q origin main");
        let (tip, zero) = (sandbox.sh("git rev-parse HEAD"), "0".repeat(40));
        let call = format!("pre-push origin {}\n", remote.display());
        let odd = "refs/heads/a$(b)`c`";
        let expected = format!("{call}{odd} {tip} {odd} {zero}\nrefs/heads/main {tip} refs/heads/z {zero}\n{call}");
        assert_eq!(sandbox.read("../seen"), expected);

        sandbox.sh("touch ../refuse");
        attempt(&sandbox, "git push origin main:refs/heads/y").exits(1);
        sandbox.speckit("run --land push").exits(1);
        sandbox.sh("rm ../refuse");
        tick_on(&sandbox, "mine");
        attempt(&sandbox, "git push origin mine").exits(1).says("git speckit verify");
    }
}

#[test]
fn a_hook_that_git_ignored_stays_ignored() {
    let sandbox = Sandbox::feature();
    sandbox.add_remote();
    sandbox.write(".git/hooks/pre-push", "#!/bin/sh\nexit 1\n");
    let before = everything(&sandbox);
    sandbox.speckit("init").ok();
    sandbox.speckit("init --uninstall").ok();
    assert_eq!(everything(&sandbox), before);
    sandbox.speckit("init").ok();
    sandbox.sh("git push -q origin main:refs/heads/copy");
}

#[test]
fn large_files_still_reach_the_remote() {
    let Some(_) = outside::program("git-lfs") else { return };
    let sandbox = Sandbox::feature();
    sandbox.sh("git init -q --bare ../remote.git && git remote add origin \"file://$OUT/remote.git\"
         git lfs install --skip-repo && git lfs install --local && git lfs track '*.bin'
         git speckit init && git speckit init
         echo payload >big.bin && git add -A && git commit -qm big && git push -q origin main
         git clone -q \"file://$OUT/remote.git\" ../fresh");
    assert_eq!(sandbox.read("../fresh/big.bin"), "payload\n");
}

#[test]
fn under_husky_the_hooks_join_the_projects_scripts() {
    let sandbox = Sandbox::feature();
    sandbox.add_remote();
    sandbox.write(".husky/_/.gitignore", "*");
    sandbox.write(".husky/_/h", "script=.husky/${0##*/}\n[ ! -f $script ] || exec sh -e $script \"$@\"\n");
    for name in ["pre-commit", "pre-push", "post-merge", "post-commit"] {
        sandbox.write(&format!(".husky/_/{name}"), "#!/bin/sh\n. .husky/_/h\n");
    }
    sandbox.write(".husky/pre-commit", "echo commit >>\"$OUT/marks\"\n");
    sandbox.write(".husky/pre-push", "echo push >>\"$OUT/marks\"");
    sandbox.commit();
    sandbox.sh("chmod +x .husky/_/p*; git config core.hooksPath .husky/_");
    let files = || sandbox.sh("find .husky .git/hooks .git/config -type f -exec cksum {} + | sort");
    let before = files();

    sandbox.speckit("init").ok().says("Commit .husky");
    tick_on(&sandbox, "mine");
    attempt(&sandbox, "git push origin mine").exits(1).says("git speckit verify");
    sandbox.write(TASKS_PATH, TASKS.replace("[ ]", "[x]"));
    sandbox.sh(&format!("git commit -qm all {TASKS_PATH} && git speckit verify && git push -q origin mine"));
    attempt(&sandbox, "git checkout -q main && git merge -q mine").ok().says("001-notes is done");
    assert_eq!(sandbox.read("../marks"), "commit\ncommit\npush\n");
    sandbox.speckit("init --uninstall").ok();
    assert_eq!(files(), before);
}

#[test]
fn a_global_hooks_folder_is_left_alone_and_the_line_to_add_works() {
    let sandbox = Sandbox::feature();
    sandbox.add_remote();
    sandbox.sh("mkdir ~/hooks && git config --global core.hooksPath ~/hooks");
    let before = everything(&sandbox);
    let line = "git-speckit hook pre-push -- \"$@\"";
    sandbox.speckit("init").ok().says("inactive").says(line);
    assert_eq!((sandbox.sh("ls -A ~/hooks"), everything(&sandbox)), (String::new(), before));

    sandbox.write("../home/hooks/pre-push", format!("#!/bin/sh\n{line}\n"));
    sandbox.sh("chmod +x ~/hooks/pre-push");
    assert_eq!(sandbox.json("init")["changes"][0]["action"], "unchanged");
    tick_on(&sandbox, "mine");
    attempt(&sandbox, "git push origin mine").exits(1).says("git speckit verify");
}

#[test]
fn under_pre_commit_the_hook_takes_the_slot_that_survives_reinstalling() {
    let sandbox = Sandbox::feature();
    sandbox.add_remote();
    sandbox.hook("pre-push", "# File generated by pre-commit\nexec \"$0.legacy\" \"$@\"");
    let (before, own) = (everything(&sandbox), sandbox.read(".git/hooks/pre-push"));
    sandbox.speckit("init").ok().says("pre-push.legacy");
    sandbox.speckit("init --uninstall").ok();
    assert_eq!(everything(&sandbox), before);
    sandbox.speckit("init").ok();
    assert_eq!(sandbox.read(".git/hooks/pre-push"), own);
    tick_on(&sandbox, "mine");
    attempt(&sandbox, "git push origin mine").exits(1).says("git speckit verify");
}

#[test]
fn the_worktrees_of_a_bare_clone_share_the_hooks() {
    let sandbox = Sandbox::feature();
    sandbox.sh("mkdir ../layout && cd ../layout && git clone -q --bare ../repo .bare && echo 'gitdir: ./.bare' >.git
         git worktree add -q main && git worktree add -q other");
    let (main, other) = (sandbox.root.join("layout/main"), sandbox.root.join("layout/other/specs"));
    sandbox.speckit_in(&main, "init").ok();
    sandbox.sh_in(&other, "test -x \"$(git rev-parse --git-path hooks)/pre-push\"");
    sandbox.speckit_in(&main, &format!("claim {FEATURE}")).ok();
    let push = format!("cd ../layout/other/specs && git push origin HEAD:refs/heads/{BRANCH}");
    attempt(&sandbox, &push).exits(1).says("claim_held");
    sandbox.speckit_in(&sandbox.root.join("layout"), "init").ok().says("unchanged");
    sandbox.speckit_in(&other, "init --uninstall").ok().says("removed");
}

#[test]
fn any_kind_of_merge_ends_the_feature_frees_its_claim_and_names_what_is_ready() {
    let merges = [
        "git merge -q --no-ff --no-edit $B",
        "git merge -q --squash $B >/dev/null && git commit -qm squashed",
        "git clone -q . ../forge && (cd ../forge && git cherry-pick main..origin/$B >/dev/null) && git pull -q ../forge",
    ];
    for merge in merges {
        let sandbox = installed();
        for (id, needs) in [("002-search", "- 001-notes\n"), ("003-export", "- 001-notes\n- 002-search\n")] {
            sandbox.add_feature(id, TASKS);
            sandbox.write(&format!("specs/{id}/spec.md"), format!("# More\n\n## Depends On\n\n{needs}"));
        }
        sandbox.commit();
        sandbox.speckit(&format!("run {FEATURE} --land none")).ok();
        sandbox.speckit_in(&sandbox.worktree(FEATURE), &format!("claim {FEATURE}")).ok();
        let calls = (sandbox.gate_runs(), sandbox.calls());
        let ran = attempt(&sandbox, &format!("B={BRANCH}; echo x >>a.txt; git commit -qam moved; {merge}")).ok();
        let said: Vec<&str> = ran.stderr.lines().filter(|line| line.contains("speckit")).collect();
        assert_eq!(said, ["git speckit: 001-notes is done; now ready: 002-search"], "{merge}");
        assert_eq!((sandbox.events("landed").len(), sandbox.events("released").len()), (1, 1));
        assert_eq!((sandbox.gate_runs(), sandbox.calls()), calls);
    }
}

#[test]
fn a_partial_merge_ends_nothing_and_a_damaged_record_fails_no_merge() {
    let sandbox = installed();
    sandbox.speckit("step").ok();
    assert_eq!(attempt(&sandbox, &format!("git merge -q {BRANCH}")).ok().stderr, "");
    sandbox.speckit("step").ok();
    sandbox.sh(&format!("git update-ref refs/speckit/features/{FEATURE} main"));
    attempt(&sandbox, &format!("git merge -q {BRANCH}")).ok().says("skipped its hook");
}

#[test]
fn a_session_in_the_main_checkout_is_reminded_of_unwatched_worktrees() {
    let sandbox = Sandbox::feature();
    sandbox.speckit("init --agent-hooks").ok();
    let settings: serde_json::Value = serde_json::from_str(&sandbox.read(".claude/settings.json")).unwrap();
    let command = settings["hooks"]["SessionStart"][0]["hooks"][0]["command"].as_str().unwrap();
    sandbox.sh("git worktree add -q ../one");
    assert_eq!(sandbox.sh(command), "");
    sandbox.sh("git worktree add -q ../two");
    assert!(sandbox.sh(command).contains("2 worktrees are active"));
    assert_eq!(sandbox.sh(&format!("SPECKIT_STEP=implement {command}")), "");
    assert_eq!(sandbox.sh_in(&sandbox.root.join("one"), command), "");
    let repo = git_speckit::git::Repo::open(&sandbox.repo).unwrap();
    let context = git_speckit::catalog::Context::in_repo(repo, &[]).unwrap();
    let board = git_speckit::ops::watch::open_board(&context).unwrap();
    assert_eq!(sandbox.sh(command), "");
    drop(board);
    sandbox.sh("cd .git/worktrees/two && touch -t 200001010000 HEAD index logs/HEAD");
    assert_eq!(sandbox.sh(command), "");
}
