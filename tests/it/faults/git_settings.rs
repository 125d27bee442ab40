//! Settings, variables and corners of git that change what its commands do.

use super::repositories::{WITH_SUBMODULE, made_by, works};
use crate::support::idea::IDEA;
use crate::support::sandbox::{FEATURE, Sandbox, TASKS, TASKS_PATH};

const SETTINGS: &str = "
    color.ui=always diff.noprefix=true diff.renames=copies diff.ignoreSubmodules=all log.showSignature=true
    status.showUntrackedFiles=no status.relativePaths=false status.branch=true status.showStash=true
    core.quotePath=false core.abbrev=5 core.untrackedCache=true core.safecrlf=true
    core.logAllRefUpdates=always rerere.enabled=true
    merge.ff=false merge.autoStash=true merge.verifySignatures=true merge.conflictStyle=zdiff3
    branch.main.mergeOptions=--no-ff branch.autoSetupMerge=always worktree.guessRemote=true
    commit.cleanup=scissors commit.verbose=true commit.template=missing i18n.commitEncoding=ISO-8859-1
    push.default=nothing push.followTags=true fetch.prune=true fetch.pruneTags=true remote.origin.prune=true
    submodule.recurse=true safe.bareRepository=explicit worktree.useRelativePaths=true
    notes.rewriteRef=refs/notes/* blame.ignoreRevsFile=.git-blame-ignore-revs";

fn with_settings(script: &str) -> Sandbox {
    let set = |setting: &str| format!("git config --global '{}'\n", setting.replace('=', "' '"));
    let settings: String = SETTINGS.split_whitespace().map(set).collect();
    let mut sandbox = made_by(&format!("{script}\n{settings}"), "repo");
    for (name, value) in [("LANGUAGE", "de"), ("GIT_GLOB_PATHSPECS", "1"), ("GIT_TRACE", "1")] {
        sandbox.env.insert(name.to_owned(), value.to_owned());
    }
    sandbox
}

fn in_worktree(sandbox: &Sandbox, script: &str) -> String {
    sandbox.sh_in(&sandbox.worktree(FEATURE), script)
}

#[test]
fn the_main_jobs_under_a_pile_of_settings() {
    let mut sandbox = with_settings(&format!(
        "{WITH_SUBMODULE}; git submodule -q add ../library; echo '# Café' >specs/{FEATURE}/spec.md
         echo '- FR-001: A note can be saved.' >>specs/{FEATURE}/spec.md; git commit -qam library; git config core.splitIndex true"
    ));
    sandbox.env.insert("GIT_NAMESPACE".to_owned(), "other".to_owned());
    assert_eq!(sandbox.json("status")["features"][0]["id"], FEATURE);
    works(&sandbox, "main");
    assert!(sandbox.sh("git log -1 --encoding=UTF-8 --format=%s").ends_with("Café"));
    sandbox.speckit(&format!("why src/{FEATURE}-T001.txt:1")).ok().says("T001");
}

#[test]
fn sharing_under_a_pile_of_settings() {
    let sandbox = with_settings("git tag -am mine mine; git config feature.manyFiles true");
    sandbox.sh("git init -q --bare ../remote.git; git remote add origin \"$OUT/remote.git\"
                git push -q --no-follow-tags origin main");
    sandbox.speckit("init --sync").ok();
    sandbox.speckit("step").ok();
    sandbox.sh(&format!("rm -r '{}'", sandbox.worktree(FEATURE).display()));
    assert!(!sandbox.speckit("watch --json").stdout.contains(".."));
    sandbox.speckit("run --land push --jobs 2").ok();
    let remote = |command: &str| sandbox.sh(&format!("git --git-dir=../remote.git {command}"));
    assert_eq!(remote(&format!("show main:{TASKS_PATH}")), TASKS.replace("[ ]", "[x]").trim_end());
    assert_eq!((remote("tag"), sandbox.sh("git tag")), (String::new(), "mine".to_owned()));
}

#[test]
fn edits_that_the_index_hides_are_saved_and_never_committed() {
    for option in ["--assume-unchanged", "--skip-worktree"] {
        let sandbox = Sandbox::feature();
        sandbox.sh(&format!("git switch -qc {FEATURE}; git update-index {option} a.txt; echo mine >>a.txt"));
        let (mine, bit) = (sandbox.read("a.txt"), sandbox.sh("git ls-files -v a.txt"));
        sandbox.agent("echo ruined >a.txt; exit 1");
        sandbox.speckit("step");
        assert_eq!(sandbox.read("a.txt"), mine);

        sandbox.agent("build; replace a.txt s/^one/first/");
        sandbox.speckit("step").ok();
        assert_eq!(sandbox.sh("git show HEAD:a.txt | sed -n '1p;$p'"), "first\nseven");
        assert_eq!((sandbox.read("a.txt"), sandbox.sh("git ls-files -v a.txt")), (mine.replace("one", "first"), bit));
    }
}

#[test]
fn a_file_that_was_committed_with_crlf_keeps_it() {
    let sandbox =
        made_by("printf 'a\\r\\n' >old.txt; git add .; git commit -qm old; git config core.autocrlf input", "repo");
    sandbox.agent("build; printf 'b\\r\\n' | tee -a old.txt >new.txt");
    sandbox.speckit("step").ok();
    assert_eq!(in_worktree(&sandbox, "git show HEAD:old.txt HEAD:new.txt; echo ."), "a\r\nb\r\nb\n.");
}

#[test]
fn merging_the_base_overwrites_no_ignored_file() {
    let sandbox = Sandbox::feature();
    sandbox.speckit("run --land none").ok();
    in_worktree(&sandbox, "echo mine >run.log");
    sandbox.sh("echo theirs >run.log; git add -f run.log; git commit -qm log");
    sandbox.speckit("land").exits(3).says("run.log");
    assert_eq!(in_worktree(&sandbox, "cat run.log; rm run.log"), "mine");
    sandbox.speckit("land").ok();
}

#[test]
fn a_conflict_over_a_folders_new_name_is_a_conflict() {
    let sandbox = made_by("mkdir old; seq 20 >old/a; seq 30 50 >old/b; git add .; git commit -qm old", "repo");
    sandbox.agent("build; [ $SPECKIT_STEP != implement ] || echo new >old/c");
    sandbox.speckit("run --land none").ok();
    sandbox.sh("mkdir x y; git mv old/a x; git mv old/b y; git commit -qm split");
    sandbox.speckit("land").exits(3).says("conflicts with main in old");
}

#[test]
fn a_treeless_clone_reads_a_base_that_it_has_only_fetched() {
    let script = "git config uploadpack.allowFilter true; git clone -q --filter=tree:0 \"file://$PWD\" ../clone
                  git mv specs/001-notes specs/002-later; git commit -qm later; git -C ../clone fetch -q";
    made_by(script, "clone").speckit("status").ok().says("002-later");
}

#[test]
fn a_bare_repository_whose_settings_are_split_and_whose_fetches_overwrite_branches() {
    let script = "mkdir ../p; cd ../p; git clone -q --bare ../repo .git; git worktree add -q main main
                  git config remote.origin.fetch '+refs/heads/*:refs/heads/*'
                  git -C main sparse-checkout set specs src; git -C main commit -q --allow-empty -m unpushed";
    let sandbox = made_by(script, "p/main");
    works(&sandbox, "main");
    assert!(sandbox.sh("git log --format=%s").contains("unpushed"));
    let board = sandbox.json("watch");
    assert!(board["worktrees"].as_array().unwrap().iter().all(|row| !row["path"].as_str().unwrap().ends_with("/p")));
}

#[test]
fn an_unfinished_operation_is_named() {
    let has_reftable = Sandbox::empty().sh("git init -q --ref-format=reftable 2>/dev/null || echo no").is_empty();
    let sandbox = Sandbox::project_with(if has_reftable { "--ref-format=reftable" } else { "" });
    sandbox.add_feature(FEATURE, TASKS);
    sandbox.commit();
    sandbox.sh(&format!("git switch -qc {FEATURE}; for n in 1 2; do echo $n >a.txt; git commit -qam $n; done"));
    for (command, script) in [("revert", "git revert HEAD~"), ("am", "git format-patch -1 --stdout HEAD~ | git am")] {
        sandbox.sh(&format!("{script} || true"));
        sandbox.speckit("step").says(&format!("git {command} --abort"));
        sandbox.sh(&format!("git {command} --abort"));
    }
}

#[test]
fn the_forge_is_found_behind_a_short_name_and_a_second_url() {
    let sandbox = Sandbox::feature();
    let found = || sandbox.json("init --no-hooks")["found"].take();
    sandbox.sh("git config --global remote.origin.prune true");
    assert!(found()["remote"].is_null());
    sandbox.sh("git config url.git@github.com:.insteadOf gh:; git remote add hub gh:acme/demo
                git remote set-url --add hub git@gitlab.com:acme/demo");
    assert_eq!(found()["forge"], "GitHub");
}

#[test]
fn another_users_repository_is_refused_until_git_trusts_it() {
    let sandbox = Sandbox::feature();
    // Only root can give a folder away.
    if sandbox.sh("chown -R 12345 . 2>/dev/null || echo no").is_empty() {
        sandbox.speckit(&format!("claim {FEATURE}")).exits(1).says("safe.directory");
        sandbox.sh("git config --global safe.directory \"$PWD\"");
    }
    sandbox.speckit("status").ok();
}

#[test]
fn another_users_repository_may_have_many_packs() {
    let script = "for n in $(seq 40); do git commit -q --allow-empty -m $n; git repack -qd; done
                  git config --global safe.directory '*'; chown -R 12345 . 2>/dev/null || true";
    made_by(script, "repo").speckit("checkpoint").ok();
}

#[test]
fn a_group_can_share_a_repository() {
    let sandbox = Sandbox::project_with("--shared=group");
    sandbox.add_feature(FEATURE, TASKS);
    sandbox.commit();
    sandbox.sh("umask 022; git speckit step");
    assert_eq!(sandbox.sh("find .git/speckit ! -perm -060"), "");
}

#[test]
fn a_base_is_not_moved_under_a_checkout_that_cannot_be_found() {
    let sandbox = made_by("git init -q --separate-git-dir ../apart.git", "repo");
    sandbox.speckit("step").ok();
    let worktree = sandbox.sh("git worktree list --porcelain | sed -n 's/^worktree //p' | tail -1");
    sandbox.speckit_in(worktree.as_ref(), "run").says("Run the command from the main checkout");
    assert_eq!(sandbox.sh("git status --porcelain"), "");
    sandbox.speckit("run").ok();
    assert_eq!(sandbox.sh("git status --porcelain; cat src/*T001.txt"), "T001");
}

#[test]
fn an_address_in_angle_brackets_and_a_head_that_is_a_link() {
    let script = "git config user.email '<ada@example.com>'; git config core.preferSymlinkRefs true
                  git symbolic-ref HEAD refs/heads/main 2>/dev/null";
    let sandbox = made_by(script, "repo");
    works(&sandbox, "main");
    assert_eq!(sandbox.sh(&format!("git log -1 --format=%ae refs/speckit/features/{FEATURE}")), "ada@example.com");
}

#[test]
fn a_submodule_that_is_pinned_off_its_branches_is_no_work_of_ours() {
    let script = format!(
        "{WITH_SUBMODULE}; cd ../library; git switch -qd; git commit -q --allow-empty -m release; git tag v1
         git switch -q main; cd ../repo; git submodule -q add ../library; git -C library checkout -q v1
         git commit -qam library"
    );
    for (work, exit) in [("true", 0), ("git commit -q --allow-empty -m mine; git tag mine", 1)] {
        let sandbox = made_by(&script, "repo");
        sandbox.speckit("run").ok();
        in_worktree(&sandbox, &format!("cd library; {work}"));
        sandbox.speckit(&format!("worktree remove {FEATURE}")).exits(exit);
    }
}

#[test]
fn settings_are_those_that_git_reads() {
    let settings = "[user]\nemail = ada@work.example\n[speckit \"gate\"]\nown = \"echo ' #;\\\"' >>$OUT/own\"\n";
    let has_reftable = Sandbox::empty().sh("git init -q --ref-format=reftable 2>/dev/null || echo no").is_empty();
    let on_branch = "git config --global 'includeIf.onbranch:**.path' $OUT/work; git speckit run";
    let cases = [
        "git -c include.path=$OUT/work speckit run",
        "cp ~/.gitconfig ..; ln -s . ../link; export HOME=$OUT/link
         git config --global 'includeIf.gitdir:~/repo/.path' $OUT/work; git speckit run",
        r#"mkdir -p ../prefix/bin ../prefix/etc; cp ../work ../prefix/etc/gitconfig; git config --global --unset user.email
           printf '#!/bin/sh\nGIT_CONFIG_SYSTEM=$OUT/prefix/etc/gitconfig exec %s "$@"' "$(command -v git)" >../prefix/bin/git
           chmod +x ../prefix/bin/git; unset GIT_CONFIG_NOSYSTEM; PATH=$OUT/prefix/bin:$PATH git-speckit run"#,
    ];
    let in_reftable = has_reftable.then_some(("--ref-format=reftable", on_branch));
    for (options, script) in cases.map(|script| ("", script)).into_iter().chain(in_reftable) {
        let sandbox = Sandbox::project_with(options);
        sandbox.add_feature(FEATURE, TASKS);
        sandbox.commit();
        sandbox.write("../work", settings);
        sandbox.sh(&format!("export GIT_COMMITTER_NAME=Variable; {script}"));
        assert!(sandbox.read("../own").starts_with(" #;\"\n"), "{script}");
        let author = sandbox.sh(&format!("git log -1 --format='%an %ae' refs/speckit/features/{FEATURE}"));
        assert_eq!(author, "Variable ada@work.example", "{script}");
    }
    let sandbox = Sandbox::feature();
    sandbox.sh(r#"git -c "speckit.gate.test=echo 'a'= b >$OUT/said" speckit verify"#);
    assert_eq!(sandbox.read("../said"), "a= b\n");
}

#[test]
fn a_post_checkout_hook_cannot_fail_a_checkout() {
    for script in ["[ -f package.json ] && npm ci", "echo 'error: nothing to install'; exit 2"] {
        let sandbox =
            made_by("echo eight >>a.txt; git commit -qam 'one more line'; git commit -q --allow-empty -m last", "repo");
        sandbox.hook("post-checkout", script);
        sandbox.speckit("verify HEAD~2").ok();
        sandbox.speckit("verify ':/one more'").ok();
        sandbox.speckit("run").ok();
    }
}

#[test]
fn a_commit_whose_editor_is_open_keeps_its_lock() {
    let sandbox = made_by(&format!("git switch -qc {FEATURE}; echo mine >>a.txt"), "repo");
    sandbox.write("../editor.sh", "touch \"$OUT/editing\"\nuntil [ -e \"$OUT/editing.go\" ] || [ ! -d \"$OUT\" ]; do sleep 0.02; done\necho mine >\"$1\"\n");
    let mut commit = sandbox.command(&sandbox.repo, "git");
    let mut commit = commit.env("GIT_EDITOR", "sh \"$OUT/editor.sh\"").args(["commit", "-qa"]).spawn().unwrap();
    sandbox.wait_for("editing");
    sandbox.speckit("step").says("index.lock");
    sandbox.let_go("editing");
    assert!(commit.wait().unwrap().success());
    sandbox.speckit("run").ok();
}

#[test]
fn an_old_lock_on_a_reftable_is_reported() {
    let sandbox = made_by("mkdir -p .git/reftable; touch -t 202001010000 .git/reftable/tables.list.lock", "repo");
    sandbox.speckit("doctor --offline").says("tables.list.lock");
}

#[test]
fn researchers_work_in_a_sparse_partial_clone() {
    let mut sandbox = Sandbox::for_idea("directional");
    sandbox.sh(r#"mkdir far specs; echo far >far/file; touch specs/.keep; git add -A; git commit -qm far
                  git config uploadpack.allowFilter true; git clone -q --filter=blob:none --sparse "file://$PWD" ../clone
                  git -C ../clone sparse-checkout set specs src"#);
    sandbox.repo = sandbox.root.join("clone");
    for command in [&format!("new {IDEA}"), "answer 1 disk", "answer 1 light"] {
        sandbox.speckit(command).exits(3);
    }
    assert_eq!(sandbox.calls_of("research"), 3);
}
