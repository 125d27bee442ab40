//! The commands into which faults are injected, and what has to be true after each.

use super::{assert_sound, tasks_done};
use crate::support::sandbox::{FEATURE, Sandbox, TASKS, TASKS_PATH};

pub struct Job {
    pub prepare: fn() -> Sandbox,
    pub command: &'static str,
    /// Does what a user would after the command broke off, and checks the result.
    pub carry_on: fn(&Sandbox),
}

/// Two steps, a red gate, its fix and the landing, beside the user's uncommitted work.
pub const RUN: Job = Job { prepare: busy_checkout, command: "run", carry_on: |it| finish(it, "run") };

/// Tasks in worktrees of their own, which join the feature's branch one by one.
pub const TEAM: Job = Job {
    prepare: || {
        let sandbox = busy_checkout();
        sandbox.agent("build");
        sandbox
    },
    command: "run --jobs 2",
    carry_on: |it| finish(it, "run --jobs 2"),
};

/// Merging a base that has moved, and landing.
pub const LAND: Job = Job {
    prepare: || {
        let sandbox = busy_checkout();
        sandbox.agent("build");
        sandbox.speckit("run --land none").ok();
        sandbox.sh("echo other >other.txt; git add other.txt; git commit -qm other other.txt");
        sandbox
    },
    command: "run",
    carry_on: |it| finish(it, "run"),
};

/// A run that shares each step with the remote, and lands there.
pub const SYNC: Job = Job {
    prepare: || {
        let sandbox = busy_checkout();
        sandbox.agent("build");
        sandbox.add_remote();
        sandbox.speckit("step").ok();
        sandbox.speckit("sync").ok();
        sandbox
    },
    command: "run --land push",
    carry_on: |sandbox| {
        assert_only_proven_tasks_are_done(sandbox);
        sandbox.speckit("run 001 --land push").ok();
        sandbox.speckit("sync").ok();
        let remote = |script| sandbox.sh_in(&sandbox.root.join("remote.git"), script);
        assert_eq!(remote("git fsck --no-dangling; git ls-tree --name-only main src/ | wc -l").trim(), "3");
        assert_eq!(remote("git rev-list --count main"), "3");
        let events = "git for-each-ref refs/speckit/features";
        assert_eq!(remote(events), sandbox.sh(events));
        assert_users_work_is_there(sandbox);
    },
};

/// A `sync` that has events and notes to join, a branch to push, and a worktree to bring up to date.
pub const SYNC_ALONE: Job = Job {
    prepare: || {
        let sandbox = Sandbox::feature();
        sandbox.add_feature("002-tags", TASKS);
        sandbox.commit();
        sandbox.add_remote();
        sandbox.sh("git speckit step 002; git speckit sync; git clone -q ../remote.git ../other; cd ../other
            git speckit sync; git speckit step 002; git speckit block 001 -m theirs
            cd ../repo; git -c speckit.sync=false speckit step 001");
        sandbox
    },
    command: "sync",
    carry_on: |sandbox| {
        sandbox.speckit("sync").ok();
        let shared = "git fsck --no-dangling; git for-each-ref refs/speckit/features refs/notes refs/heads";
        assert_eq!(sandbox.sh_in(&sandbox.root.join("remote.git"), shared), sandbox.sh(shared));
        assert_eq!((sandbox.events("step_passed").len(), sandbox.events("blocked").len()), (3, 1));
        assert_eq!(sandbox.sh_in(&sandbox.worktree("002-tags"), "git status --porcelain; ls src | grep -c ."), "3");
    },
};

const FILES: &str = "git rev-parse HEAD; git status --porcelain; git diff; git diff --cached; cat *.txt";

pub const ROLLBACK: Job = Job {
    prepare: edited_since_a_checkpoint,
    command: "rollback",
    carry_on: |sandbox| {
        // It has run to its end if it had nothing left to do but say so.
        if sandbox.sh(FILES) != sandbox.read("../earlier") || sandbox.speckit("step").stderr.contains("cut short") {
            sandbox.speckit("rollback").ok();
            assert_eq!(sandbox.sh(FILES), sandbox.read("../earlier"));
            sandbox.speckit("undo").ok();
            assert_eq!(sandbox.sh(FILES), sandbox.read("../later"));
        }
    },
};

pub const UNDO: Job = Job {
    prepare: || {
        let sandbox = edited_since_a_checkpoint();
        sandbox.speckit("rollback").ok();
        sandbox
    },
    command: "undo",
    carry_on: |sandbox| {
        if sandbox.sh(FILES) != sandbox.read("../later") {
            sandbox.speckit("undo").ok();
        }
        assert_eq!(sandbox.sh(FILES), sandbox.read("../later"));
    },
};

pub const REMOVE: Job = Job {
    prepare: || {
        let sandbox = Sandbox::project();
        sandbox.sh("git worktree add -q ../topic; cd ../topic; echo new >new.txt; echo ignored >my.log; rm a.txt");
        sandbox
    },
    command: "worktree remove ../topic",
    carry_on: |sandbox| {
        let topic = sandbox.root.join("topic");
        if topic.exists() {
            sandbox.speckit("worktree remove ../topic").ok();
        }
        sandbox.speckit("worktree restore topic").ok();
        assert_eq!(sandbox.sh_in(&topic, "git status -s; cat new.txt my.log"), " D a.txt\n?? new.txt\nnew\nignored");
    },
};

pub fn busy_checkout() -> Sandbox {
    let sandbox = Sandbox::feature();
    sandbox.sh("echo mine >>a.txt; echo mine >notes.txt; echo 'My edit.' >>specs/001-notes/plan.md");
    sandbox.agent(
        r#"case "$SPECKIT_STEP $SPECKIT_TASKS" in
        fix*) rm -f broken; tick $SPECKIT_TASKS ;;
        *T003) build; touch broken ;;
        *) build ;; esac"#,
    );
    sandbox
}

fn edited_since_a_checkpoint() -> Sandbox {
    let sandbox = Sandbox::feature();
    let note = |name: &str| std::fs::write(sandbox.root.join(name), sandbox.sh(FILES)).unwrap();
    sandbox.sh("git switch -qc 001-notes; echo staged >>a.txt; git add a.txt; echo old >old.txt");
    sandbox.speckit("checkpoint").ok();
    note("earlier");
    sandbox.sh("git commit -qm later; rm old.txt; echo new >new.txt; echo b >b.txt; git add b.txt; echo more >>a.txt");
    note("later");
    sandbox
}

fn assert_only_proven_tasks_are_done(sandbox: &Sandbox) {
    let done = tasks_done(sandbox);
    let committed = sandbox.sh("git ls-tree -r --name-only feature/001-notes 2>/dev/null || true");
    assert!(done as usize <= committed.matches("src/").count(), "{done} tasks are done with only:\n{committed}");
    assert!(!committed.contains("broken"));
}

fn assert_users_work_is_there(sandbox: &Sandbox) {
    assert_eq!(sandbox.sh("tail -1 a.txt; cat notes.txt; tail -1 specs/001-notes/plan.md"), "mine\nmine\nMy edit.");
    assert_sound(sandbox);
}

pub fn finish(sandbox: &Sandbox, command: &str) {
    assert_only_proven_tasks_are_done(sandbox);
    let log = sandbox.speckit("log --json").ok().stdout;
    sandbox.speckit(&format!("{command} {FEATURE}")).ok();
    assert!(sandbox.speckit("log --json").ok().stdout.starts_with(&log), "an event is lost");
    assert_eq!(sandbox.read(TASKS_PATH), TASKS.replace("[ ]", "[x]"));
    assert_eq!(sandbox.sh("git status --porcelain; ls src | grep -c ."), " M a.txt\n?? notes.txt\n3");
    assert_eq!(sandbox.status(FEATURE)["verified"], true);
    assert_users_work_is_there(sandbox);
}
