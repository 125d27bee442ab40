//! Removing, pruning and restoring worktrees, none of which may lose anything.

use super::{NOW, by_hand, expect};
use crate::support::sandbox::{FEATURE, Sandbox};

const STATE: &str =
    "git status --porcelain --ignored -b; git diff; git diff --cached; cat .env; ls -l .env | cut -c1-10";

#[test]
fn a_removed_worktree_comes_back_whole_by_name_or_by_undo() {
    let sandbox = Sandbox::project();
    sandbox.write(".git/info/exclude", ".env\nlocal/\ntarget/\n");
    sandbox.add_remote();
    sandbox.set("maxFileSize", "1k");
    let path = by_hand(&sandbox, "topic", 0);
    sandbox.sh_in(
        &path,
        "git push -q origin topic; echo staged >>a.txt; git add a.txt; echo unstaged >>a.txt; rm check.sh; echo new >new.txt
         printf 'TOKEN=1\\r\\n' >.env; chmod 600 .env; mkdir local; echo data >local/dev.sqlite; ln -s a.txt link.log
         git update-index --assume-unchanged topic.txt; echo hidden >topic.txt",
    );
    let before = sandbox.sh_in(&path, STATE);
    sandbox.sh_in(&path, "mkdir target; seq 1000 >target/app");
    sandbox
        .speckit("worktree remove ../topic")
        .ok()
        .says(".env")
        .says("local/dev.sqlite")
        .says("worktree restore topic");
    assert!(!path.exists());
    sandbox.speckit("sync").ok();
    assert!(
        !sandbox.sh("git -C ../remote.git cat-file --batch-all-objects --batch | tr -cd '[:print:]'").contains("TOKEN")
    );
    sandbox.sh("git branch -qD topic; git reflog expire --expire=now --all; git gc -q --prune=now");
    assert_eq!(sandbox.json("worktree restore")["backups"][0]["name"], "topic");
    sandbox.speckit("worktree restore topic").ok();
    assert_eq!(sandbox.sh_in(&path, "cat topic.txt; git checkout -q topic.txt"), "hidden");
    assert_eq!(sandbox.sh_in(&path, STATE), before);

    sandbox.speckit("worktree remove topic").ok();
    sandbox.speckit("undo").ok().says("Restored topic");
    assert_eq!(sandbox.sh_in(&path, STATE), before);
    sandbox.speckit("worktree restore").ok().says("No worktree has a backup");
}

#[test]
fn each_refusal_names_its_cause() {
    let sandbox = Sandbox::project();
    let path = by_hand(&sandbox, "topic", 0);
    let refused = |code: &str| drop(sandbox.speckit("worktree remove ../topic").exits(1).says(code));
    sandbox.speckit("worktree remove .").exits(1).says("main_checkout");
    sandbox.speckit("worktree remove nowhere").exits(1).says("unknown_worktree");
    sandbox.speckit_in(&path, "worktree remove .").exits(1).says("current_directory");
    refused("not_pushed");
    sandbox.sh("git merge -q topic; git worktree lock ../topic");
    refused("worktree_locked");
    sandbox.sh("git worktree unlock ../topic; git init -q ../topic/inner.log");
    refused("inner.log is a repository of its own");
    sandbox.set("maxFileSize", "1k");
    sandbox.sh("rm -rf ../topic/inner.log; seq 1000 >../topic/results.log");
    refused("results.log is too large to save");
    sandbox.speckit(&format!("watch --gate {NOW}")).ok();
    sandbox.speckit("worktree remove ../topic --discard-large").ok();
    assert_eq!(sandbox.sh("git branch --list topic"), "  topic");
}

#[test]
fn clean_up_removes_what_is_idle_and_keeps_what_exists_nowhere_else() {
    let sandbox = Sandbox::project();
    sandbox.add_remote();
    let [pushed, edited, unpushed, detached] =
        ["pushed", "edited", "unpushed", "detached"].map(|name| by_hand(&sandbox, name, 8 * 24 * 60));
    sandbox.sh("git push -q origin pushed edited; git -C ../detached checkout -q --detach; git branch -qD detached
         cd ../edited; echo edit >>a.txt; echo new >new.txt; touch -t 200101010000 a.txt new.txt");
    expect(&sandbox, &pushed, "", "done remove");
    assert_eq!(sandbox.speckit("watch --gate").exits(2).stdout.lines().count(), 1);
    sandbox.speckit("watch --fix").ok().says("uncommitted changes").says("neither pushed nor merged");
    assert_eq!([&pushed, &edited, &unpushed, &detached].map(|path| path.exists()), [false, true, true, true]);
    sandbox.speckit("watch --gate").ok();

    std::fs::remove_dir_all(&detached).unwrap();
    expect(&sandbox, &detached, "", "gone prune");
    sandbox.speckit("watch --fix").ok().says("refs/speckit/local/worktrees/detached");
    sandbox.sh("git reflog expire --expire=now --all; git gc -q --prune=now; git speckit worktree restore detached");
    assert_eq!(sandbox.read(detached.join("detached.txt")), "detached\n");
}

#[test]
fn a_finished_feature_is_torn_down_once_and_removed_with_its_ignored_files_saved() {
    let sandbox = Sandbox::feature();
    let path = sandbox.worktree(FEATURE);
    sandbox.set("worktreeSetup", "echo KEY=1 >secrets.log");
    assert_eq!(sandbox.json("worktree add 001")["path"], path.to_str().unwrap());
    assert!(path.join("secrets.log").exists());
    assert_eq!(expect(&sandbox, &path, NOW, "stale resume")["withheld"], true);
    sandbox.speckit("run").ok();

    sandbox.set("worktreeTeardown", "echo stack is stuck; exit 1");
    sandbox.speckit(&format!("watch --fix {NOW}")).exits(1).says("stack is stuck");
    sandbox.set("worktreeTeardown", "echo $SPECKIT_FEATURE >>\"$OUT/torn\"");
    sandbox.speckit("watch --fix").ok();
    assert!(path.exists());
    sandbox.speckit(&format!("watch --fix {NOW}")).ok().says("secrets.log");
    assert_eq!((path.exists(), sandbox.read("../torn")), (false, format!("{FEATURE}\n")));
    assert_eq!(sandbox.sh("git branch --list 'feature/*'"), "  feature/001-notes");
    sandbox.speckit("undo").ok();
    assert_eq!(sandbox.read(path.join("secrets.log")), "KEY=1\n");
}

#[test]
fn a_folder_is_pruned_only_when_it_is_really_gone() {
    let sandbox = Sandbox::project();
    sandbox.sh("for name in ../gone ../locked ../disk/work/away inside/unlinked; do git worktree add -q $name; done
         git worktree lock ../locked; rm -r ../gone ../locked ../disk/work inside/unlinked/.git; echo edit >>a.txt");
    expect(&sandbox, &sandbox.root.join("locked"), "", "gone");
    expect(&sandbox, &sandbox.root.join("disk/work/away"), "", "gone");
    expect(&sandbox, &sandbox.repo.join("inside/unlinked"), "", "unreadable");
    let before = sandbox.sh("git status --porcelain; git rev-parse HEAD");
    sandbox.set("worktreeTeardown", "echo $SPECKIT_BRANCH >>\"$OUT/torn\"");
    sandbox.speckit(&format!("watch --fix --dispatch {NOW},idle=0")).ok().says("not a valid worktree");
    sandbox.speckit("worktree remove inside/unlinked").exits(1).says("not a valid worktree");
    assert_eq!((sandbox.json("watch")["total"].as_u64(), sandbox.read("../torn")), (Some(4), "gone\n".to_owned()));
    assert_eq!(sandbox.sh("git status --porcelain; git rev-parse HEAD"), before);
}

#[test]
fn a_lock_holds_for_as_long_as_the_process_that_it_names() {
    let sandbox = Sandbox::project();
    let path = by_hand(&sandbox, "topic", 60);
    sandbox.sh(&format!("git worktree lock --reason 'agent (pid {})' ../topic", std::process::id()));
    assert_eq!(expect(&sandbox, &path, "--fix", "ok")["holder"], "live");
    sandbox.sh("git worktree unlock ../topic; git worktree lock --reason \"agent (pid $$)\" ../topic");
    assert_eq!(expect(&sandbox, &path, "", "stale resume")["holder"], "dead");
    assert_eq!(expect(&sandbox, &path, "--fix", "stale resume")["holder"], "none");
}

#[test]
fn a_submodules_unpushed_commit_keeps_its_worktree() {
    let sandbox = Sandbox::feature();
    sandbox.sh("git config --global protocol.file.allow always; git init -q ../lib; cd ../lib; echo lib >f; git add f
         git commit -qm lib; cd ../repo; git submodule -q add ../lib lib; git commit -qm lib");
    sandbox.set("gate.lib", "test -e lib/f");
    sandbox.speckit("run").ok();
    let path = sandbox.worktree(FEATURE);
    sandbox.sh_in(&path.join("lib"), "git switch -qc mine; git commit -q --allow-empty -m mine; git checkout -q HEAD~");
    sandbox.speckit(&format!("watch --fix {NOW}")).ok().says("the submodule lib has commits that are not pushed");
    sandbox.sh_in(&path.join("lib"), "git push -q origin mine");
    sandbox.speckit(&format!("watch --fix {NOW}")).ok();
    assert!(!path.exists());
    sandbox.speckit("undo").ok();
    assert_eq!(sandbox.read(path.join("lib/f")), "lib\n");
}

#[test]
fn a_folder_that_was_only_renamed_keeps_its_entry() {
    let sandbox = Sandbox::feature();
    let path = sandbox.worktree(FEATURE);
    sandbox.speckit("step").ok();
    for (old, new) in [("repo.worktrees/001-notes", "repo.worktrees/moved"), ("repo.worktrees", "trees")] {
        sandbox.sh(&format!("mv ../{old} ../{new}"));
        let row = expect(&sandbox, &path, &format!("--fix {NOW}"), "gone");
        assert!(row["reason"].as_str().unwrap().contains(new), "{row:#}");
        sandbox.speckit(&format!("worktree remove {}", path.display())).exits(1).says("git worktree repair");
        sandbox.speckit("step 001").exits(1).says("git worktree repair");
        sandbox.sh(&format!("mv ../{new} ../{old}; git -C ../repo.worktrees/001-notes status"));
    }
}

#[test]
fn a_merged_worktree_is_not_torn_down_while_it_is_in_use() {
    let sandbox = Sandbox::project();
    sandbox.set("worktreeTeardown", "echo $SPECKIT_BRANCH >>\"$OUT/torn\"");
    let [edited, _] = ["edited", "locked"].map(|name| by_hand(&sandbox, name, 60));
    sandbox.sh("git merge -q --no-edit edited locked; git worktree lock ../locked; echo more >>../edited/a.txt");
    sandbox.speckit("watch --gate").ok();
    expect(&sandbox, &edited, "--fix", "done");
    assert!(!sandbox.root.join("torn").exists());
    sandbox.speckit(&format!("watch --fix {NOW}")).ok();
    assert_eq!(sandbox.read("../torn"), "edited\n");
}
