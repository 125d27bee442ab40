//! `checkpoint`, `diff`, `rollback` and `undo`.

use crate::support::sandbox::{FEATURE, Sandbox, wait_until};

/// HEAD, the index, and every file's kind, permissions and content.
fn state(sandbox: &Sandbox) -> String {
    sandbox.sh("git status --porcelain=v2 -b -uall; git ls-files -s
                find . -name .git -prune -o ! -type d -print | sort | while IFS= read -r path; do
                  echo \"$path $(ls -ld \"$path\" | cut -c1-10) $(readlink \"$path\" || cksum <\"$path\")\"
                done")
}

#[test]
fn rollback_and_undo_restore_everything_exactly() {
    let sandbox = Sandbox::feature();
    sandbox.sh("echo staged >>a.txt; git add a.txt; echo unstaged >>a.txt; chmod +x check.sh; ln -s a.txt link; echo key >'se cret'; chmod 600 'se cret'
                git rm -q specs/001-notes/plan.md; echo soon >soon; git add -N soon; printf x >\"$(printf 'bad\\377')\" || true; echo ignored >app.log");
    let saved = state(&sandbox);
    let id = sandbox.json("checkpoint")["id"].as_str().unwrap().to_owned();
    assert_eq!(state(&sandbox), saved);

    sandbox.sh("git add -A; git commit -qm later; git switch -qc side; rm link a.txt bad*; mkdir a.txt; echo x >a.txt/inner; chmod 644 check.sh 'se cret'
                rm -r specs; echo file >specs; git add specs");
    let later = state(&sandbox);
    sandbox.speckit("diff").ok().says("+++ b/a.txt/inner");
    sandbox.speckit(&format!("rollback {}", &id[..6])).ok();
    assert_eq!(state(&sandbox), saved);
    assert_eq!(sandbox.speckit("diff").ok().stdout, "");
    sandbox.speckit("undo").ok();
    assert_eq!(state(&sandbox), later);
    assert_eq!(sandbox.sh("git log -1 --format=%s main"), "later");
    sandbox.speckit("undo").ok();
    assert_eq!(state(&sandbox), saved);
}

#[test]
fn rollback_restores_any_tree() {
    let mut random = fastrand::Rng::with_seed(7);
    let sandbox = Sandbox::feature();
    let outside = || sandbox.sh("mkdir -p ../outside; find ../outside -type f -exec cksum {} + | sort");
    outside();
    let mut scramble = || {
        for _ in 0..8 {
            let path = random.choice(["a.txt", "b", "b/c", "b/c/d", "-e", "specs", "é f", "\"*\t:", "B"]).unwrap();
            let clear = format!("rm -rf ./'{path}'; mkdir -p \"$(dirname ./'{path}')\"");
            let action = match random.usize(..14) {
                0 | 1 => format!("{clear}; echo {} >./'{path}'", random.u8(..)),
                2 => format!("{clear}; ln -s nowhere ./'{path}'"),
                3 => format!("rm -rf ./'{path}'"),
                4 => format!("[ ! -f ./'{path}' ] || chmod +x ./'{path}'"),
                5 | 6 => format!("git add -A -- ./'{path}'"),
                7 => format!("{clear}; ln -s \"$OUT/outside\" ./'{path}'"),
                8 => format!("git rm -r --cached -- ./'{path}'"),
                9 => format!("{clear}; echo soon >./'{path}'; git add -N -- ./'{path}'"),
                10 => format!("{clear}; echo gone >./'{path}'; git add -N -- ./'{path}'; rm ./'{path}'"),
                11 | 12 => {
                    format!("[ ! -f ./'{path}' ] || chmod {} ./'{path}'", random.choice([600, 444, 640, 644]).unwrap())
                }
                _ => "git commit -qm random".to_owned(),
            };
            sandbox.sh(&format!("({action}) >/dev/null 2>&1 || true"));
        }
    };
    for _ in 0..std::env::var("SPECKIT_FAULTS").map_or(12, |count| count.parse().unwrap()) {
        scramble();
        let saved = state(&sandbox);
        sandbox.speckit("checkpoint").ok();
        scramble();
        let (later, linked) = (state(&sandbox), outside());
        sandbox.speckit("rollback").ok();
        assert_eq!(state(&sandbox), saved);
        sandbox.speckit("undo").ok();
        assert_eq!((state(&sandbox), outside()), (later, linked));
    }
}

#[cfg(unix)]
#[test]
fn a_checkpoint_sees_folders_change_places_when_their_files_have_the_same_size_and_times() {
    use std::os::unix::fs::MetadataExt;
    let sandbox = Sandbox::feature();
    sandbox.sh("mkdir one two");
    let written = |path: &str| {
        let file = sandbox.repo.join(path).metadata().unwrap();
        (file.mtime(), file.mtime_nsec(), file.ctime(), file.ctime_nsec())
    };
    // Most file systems give both the same tick at once. Where none does, the times tell them apart.
    for _ in 0..100 {
        sandbox.sh("rm -f one/f two/f; echo 1 >one/f; echo 2 >two/f");
        if written("one/f") == written("two/f") {
            break;
        }
    }
    wait_until("the file system's next second", || {
        sandbox.write("later.log", "x");
        written("later.log").0 > written("two/f").0
    });
    sandbox.commit();
    sandbox.sh("mv one spare; mv two one; mv spare two");
    let id = sandbox.json("checkpoint")["id"].as_str().unwrap().to_owned();
    assert_eq!(sandbox.sh(&format!("git show {id}:one/f {id}:two/f")), "2\n1");
}

#[test]
fn ignored_and_huge_files_are_never_touched() {
    let sandbox = Sandbox::feature();
    sandbox.set("maxFileSize", "1k");
    sandbox.write("old.log", "before");
    sandbox.write("huge.bin", [1; 2000]);
    sandbox.write("notes.txt", "before");
    sandbox.speckit("checkpoint").ok().says("huge.bin is not saved");
    sandbox.sh("echo after >old.log; echo notes.txt >.gitignore; echo after >notes.txt; echo small >huge.bin");
    sandbox.write("new.bin", [2; 2000]);
    sandbox.speckit("rollback").ok();
    assert_eq!(sandbox.sh("cat old.log huge.bin notes.txt; test -s new.bin"), "after\nsmall\nbefore");
    sandbox.speckit("undo").ok();
    assert_eq!(sandbox.sh("cat old.log notes.txt"), "after\nafter");
}

#[test]
fn a_saved_file_that_grows_huge_is_neither_stored_again_nor_overwritten() {
    for hide in ["true", "echo data.csv >>.gitignore"] {
        let sandbox = Sandbox::feature();
        sandbox.set("maxFileSize", "1k");
        sandbox.sh("git switch -qc feature/001-notes; echo small >data.csv");
        sandbox.agent(&format!("build; seq 999 >data.csv; {hide}"));
        let step = sandbox.speckit("step").ok().says("data.csv is neither saved nor committed");
        assert!(!step.stderr.contains("discarded"), "{step:?}");
        sandbox.speckit("undo").ok().says("data.csv was not restored");
        let is_stored = "git cat-file -e $(git hash-object data.csv) && echo stored || tail -1 data.csv";
        assert_eq!(sandbox.sh(is_stored), "999");
    }
}

#[test]
fn a_file_that_only_a_later_gitignore_hides_is_left_alone() {
    let sandbox = Sandbox::feature();
    sandbox.speckit("checkpoint").ok();
    sandbox.sh("echo cache >>.gitignore; echo precious >cache");
    sandbox.speckit("rollback").ok();
    sandbox.speckit("undo").ok();
    assert_eq!(sandbox.read("cache"), "precious\n");
}

#[test]
fn a_committed_file_that_is_private_stays_so_after_a_rollback() {
    for stage in ["true", "echo more >>check.sh; git add check.sh"] {
        let sandbox = Sandbox::feature();
        sandbox.sh(&format!("git switch -qc feature/001-notes; chmod 600 a.txt; git status; {stage}"));
        let before = state(&sandbox);
        sandbox.agent("rm a.txt; echo other >a.txt; exit 1");
        sandbox.speckit("step").exits(1).says("Rolled back a.txt");
        assert_eq!(state(&sandbox), before);
    }
}

#[test]
fn line_endings_come_back_as_they_were_on_disk() {
    let sandbox = Sandbox::feature();
    sandbox.sh("git config core.autocrlf input");
    sandbox.write("a.txt", "one\r\ntwo\n");
    sandbox.speckit("checkpoint").ok();
    sandbox.write("a.txt", "one\ntwo\n");
    sandbox.speckit("rollback").ok();
    assert_eq!(sandbox.read("a.txt"), "one\r\ntwo\n");
}

#[test]
fn undo_takes_back_a_step_and_saves_what_was_written_since() {
    let sandbox = Sandbox::feature();
    let worktree = sandbox.worktree(FEATURE);
    sandbox.speckit("undo").exits(1).says("nothing_to_undo");
    sandbox.speckit("step").ok();
    sandbox.speckit("undo").exits(1).says("`git speckit undo 001-notes`");
    sandbox.sh_in(&worktree, "echo mine >mine.txt");
    sandbox.speckit_in(&worktree, "undo").ok();
    assert_eq!(sandbox.json("next")["tasks"][0], "T001");
    assert_eq!(sandbox.sh_in(&worktree, "git status --porcelain; git rev-list --count main.."), "0");

    sandbox.sh("git reflog expire --expire=now --all; git gc -q --prune=now");
    sandbox.speckit_in(&worktree, "undo").ok();
    assert_eq!(
        (sandbox.read(worktree.join("mine.txt")), &sandbox.status(FEATURE)["verified"]),
        ("mine\n".into(), &true.into())
    );
}

#[test]
fn plain_git_can_restore_a_checkpoint() {
    let sandbox = Sandbox::feature();
    sandbox.sh("echo mine >>a.txt; echo new >new.txt");
    let name = sandbox.json("checkpoint -m 'by hand'")["ref"].as_str().unwrap().to_owned();
    sandbox.speckit("checkpoint --list").ok().says("by hand");
    assert_eq!(
        sandbox.sh(&format!(
            "git reset -q --hard; git clean -qf; git restore --source {name} .; tail -1 a.txt; cat new.txt"
        )),
        "mine\nnew"
    );
}
