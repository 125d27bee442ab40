//! The main job, checkpoints and the board, in each kind of repository that people have.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use super::assert_sound;
use crate::support::outside;
use crate::support::sandbox::{FEATURE, Sandbox, TASKS, TASKS_PATH};

/// A planned feature after `script`, seen from the folder `checkout` beside the first repository.
pub fn made_by(script: &str, checkout: &str) -> Sandbox {
    let mut sandbox = Sandbox::feature();
    sandbox.sh(script);
    sandbox.repo = sandbox.root.join(checkout);
    sandbox
}

#[track_caller]
pub fn works(sandbox: &Sandbox, base: &str) {
    let state = || sandbox.sh("git status --porcelain; cat *.txt | cksum");
    sandbox.sh("echo mine >>a.txt; echo mine >notes.txt");
    let before = state();
    sandbox.speckit("checkpoint").ok();
    sandbox.sh("rm a.txt; echo later >notes.txt; echo later >later.txt");
    sandbox.speckit("rollback").ok();
    assert_eq!(state(), before);

    sandbox.speckit("step").ok();
    let board = sandbox.json("watch");
    assert!(board["worktrees"].as_array().unwrap().iter().any(|row| row["feature"] == FEATURE), "{board}");
    sandbox.speckit("run").ok().ends_with("FEATURE_COMPLETE: 001-notes");
    assert_eq!(sandbox.sh(&format!("git show {base}:{TASKS_PATH}")), TASKS.replace("[ ]", "[x]").trim_end());
    assert_eq!(sandbox.sh(&format!("git diff --name-only {base}~ {base} -- ':!specs' | grep -c src/")), "3");
    assert_eq!(sandbox.sh(&format!("git diff --name-only --diff-filter=DT {base}~ {base}")), "");
    assert_eq!(sandbox.status(FEATURE)["verified"], true);
    assert_eq!(state(), before);
    assert_sound(sandbox);
}

#[test]
fn a_bare_repository_with_worktrees() {
    let script = "mkdir ../p; cd ../p; git clone -q --bare ../repo .bare; echo 'gitdir: ./.bare' >.git
                  git worktree add -q main main";
    works(&made_by(script, "p/main"), "main");
}

pub const WITH_SUBMODULE: &str = "git config --global protocol.file.allow always; git clone -q . ../library";

#[test]
fn submodules() {
    let script = format!("{WITH_SUBMODULE}; git submodule -q add ../library; git commit -qm library");
    let sandbox = made_by(&script, "repo");
    sandbox.set("gate.test", "cat library/a.txt");
    works(&sandbox, "main");
}

#[test]
fn a_project_that_is_a_submodule() {
    let script = format!("{WITH_SUBMODULE}; git init -q ../outer; cd ../outer; git submodule -q add \"$OUT/library\"");
    works(&made_by(&script, "outer/library"), "main");
}

#[test]
fn git_lfs() {
    let Some(_) = outside::program("git-lfs") else { return };
    let script = "git lfs install; git lfs track '*.txt'; git add --renormalize .; git add -A; git commit -qm lfs";
    let sandbox = made_by(script, "repo");
    sandbox.set("gate.test", "grep seven a.txt");
    works(&sandbox, "main");
    assert!(sandbox.sh("git show main:src/001-notes-T001.txt").starts_with("version https://git-lfs"));
    assert_eq!(sandbox.read("src/001-notes-T001.txt"), "T001\n");
}

#[test]
fn a_sparse_checkout_with_a_sparse_index() {
    for cone in ["specs src", "specs"] {
        let script = format!(
            "mkdir -p far/away; echo far >far/away/file; git add far; git commit -qm far
             git sparse-checkout set --cone --sparse-index {cone}"
        );
        let sandbox = made_by(&script, "repo");
        works(&sandbox, "main");
        assert!(!sandbox.repo.join("far").exists());
    }
}

#[test]
fn shallow_and_partial_clones() {
    for option in ["--depth=1", "--filter=blob:none", "--filter=tree:0"] {
        let script = format!("git config uploadpack.allowFilter true; git clone -q {option} \"file://$PWD\" ../clone");
        works(&made_by(&script, "clone"), "main");
    }
}

#[test]
fn reftable_and_sha256() {
    let has_reftable = Sandbox::empty().sh("git init -q --ref-format=reftable 2>/dev/null || echo no").is_empty();
    for options in ["--object-format=sha256"].into_iter().chain(has_reftable.then_some("--ref-format=reftable")) {
        let sandbox = Sandbox::project_with(options);
        sandbox.add_feature(FEATURE, TASKS);
        sandbox.commit();
        works(&sandbox, "main");
    }
}

#[test]
fn converted_line_endings() {
    let sandbox = made_by("git clone -q -c core.autocrlf=true . ../clone", "clone");
    sandbox.set("gate.test", "true");
    works(&sandbox, "main");
    assert_eq!(sandbox.read(TASKS_PATH), TASKS.replace("[ ]", "[x]").replace('\n', "\r\n"));
}

#[test]
fn signed_commits() {
    let Some(_) = outside::program("ssh-keygen") else { return };
    let script = r#"ssh-keygen -q -t ed25519 -N '' -f ../key; echo "* $(cat ../key.pub)" >../signers
        git config gpg.format ssh; git config user.signingKey "$OUT/key"; git config commit.gpgSign true
        git config gpg.ssh.allowedSignersFile "$OUT/signers""#;
    let sandbox = made_by(script, "repo");
    works(&sandbox, "main");
    sandbox.sh("git verify-commit main feature/001-notes feature/001-notes~");
}

#[test]
fn a_base_called_master_or_develop() {
    works(&made_by("git branch -m master", "repo"), "master");
    works(&made_by("git branch -m develop; git branch main HEAD~; git clone -q . ../clone", "clone"), "develop");
}

#[test]
fn a_fork_with_an_upstream() {
    let script = "git clone -q --bare . ../fork; git clone -q ../fork ../clone; cd ../clone
                  git remote add -f upstream ../repo";
    works(&made_by(script, "clone"), "main");
}

#[test]
fn a_detached_head() {
    let sandbox = made_by("git switch -q --detach", "repo");
    works(&sandbox, "main");
    assert_eq!(sandbox.sh("git rev-parse HEAD"), sandbox.sh("git rev-parse main~"));
}

#[test]
fn paths_with_spaces_unicode_and_invalid_utf8() {
    for name in ["my projekt é 日本".as_bytes(), b"caf\xe9"] {
        let mut sandbox = Sandbox::feature();
        let moved = sandbox.root.join(OsStr::from_bytes(name));
        // Some file systems have only names in UTF-8.
        if std::fs::rename(&sandbox.repo, &moved).is_ok() {
            sandbox.repo = moved;
            std::fs::write(sandbox.repo.join(OsStr::from_bytes(&[name, b".txt"].concat())), "odd").unwrap();
            sandbox.agent(r#"build; for odd in *.txt; do echo more >>"$odd.new"; done"#);
            sandbox.commit();
            works(&sandbox, "main");
        }
    }
}

#[test]
fn a_project_in_a_subfolder() {
    let Some(_) = outside::program("make") else { return };
    let sandbox = made_by(
        r#"mkdir -p apps/web/.specify/memory; git mv specs apps/web; cd apps/web; echo 'Be brief.' >.specify/memory/constitution.md
        printf 'test:\n\tpwd >>"$$OUT/gates"\n' >Makefile; git add -A; git commit -qm move"#,
        "repo",
    );
    sandbox.unset("gate.test");
    let project = sandbox.repo.join("apps/web");
    assert_eq!(sandbox.status(FEATURE)["path"], "apps/web/specs/001-notes");
    sandbox.speckit_in(&project, "step --unit task").ok();
    assert!(sandbox.prompt(1).contains("Be brief.") && sandbox.prompt(1).contains("The project is in `apps/web`"));
    sandbox.speckit("run").ok();
    assert_eq!(sandbox.read(project.join(TASKS_PATH)), TASKS.replace("[ ]", "[x]"));
    assert!(sandbox.gate_runs() > 0 && sandbox.read("../gates").lines().all(|place| place.ends_with("/apps/web")));
    sandbox.speckit_in(&project, "run --describe 'Tag notes'").ok();
    assert!(project.join("specs/002-tag-notes/spec.md").exists());
}

#[test]
fn a_project_in_a_subfolder_has_its_own_commands_templates_roadmap_and_settings() {
    let mut sandbox = Sandbox::project();
    sandbox.unset("gate.test");
    let settings = "[speckit]\nmaxRetries = 1\nworktreeSetup = touch set-up.log\nagentCommand = false\n\
                    [speckit \"gate\"]\nown = ls set-up.log docs\n";
    sandbox.write("apps/web/.speckitconfig", settings);
    sandbox.write("apps/web/docs/MILESTONES.md", "## M1: Start\n\n#### 001-notes\n\nKeep notes.\n");
    sandbox.write(
        "apps/web/.specify/templates/plan-template.md",
        "# Plan of the team\n\nDescribe the approach in this place.\n",
    );
    sandbox.write("apps/web/.speckit/prompts/tasks.md", "Write few tasks.\n");
    sandbox.commit();
    sandbox.write("apps/web/.claude/commands/speckit.plan.md", "Plan it.\n");
    sandbox.agent(
        r#"echo "$SPECIFY_INIT_DIR/$SPECIFY_FEATURE_DIRECTORY" >"$OUT/folder"
        case $SPECKIT_STEP in plan) cp apps/web/.specify/templates/plan-template.md "$dir/plan.md" ;; *) build ;; esac"#,
    );
    sandbox.speckit("run --milestone M1").exits(3).says("plan did not pass in 2 attempts");
    assert!(sandbox.prompt(2).starts_with("Read apps/web/.claude/commands/speckit.plan.md and follow it"));
    assert_eq!(
        sandbox.read("../folder").trim(),
        sandbox.worktree(FEATURE).join("apps/web/specs/001-notes").to_str().unwrap()
    );

    sandbox.agent("build; echo Learned. >>apps/web/CLAUDE.md");
    sandbox.sh("git speckit unblock; git speckit step; git speckit step");
    assert!(sandbox.prompt(5).contains("Write few tasks."));
    sandbox.agent("build; [ $SPECKIT_ATTEMPT = 2 ] || : >apps/web/.speckitconfig");
    sandbox.repo = sandbox.repo.join("apps/web");
    sandbox.speckit("run").ok().says("which a step may not change").says("apps/web:own passed");
    assert_eq!(sandbox.read("CLAUDE.md"), "Learned.\nLearned.\n");
}

#[test]
fn spec_kits_own_scripts_find_a_project_in_a_subfolder() {
    let Some(_) = outside::program("specify") else { return };
    let sandbox = Sandbox::project();
    sandbox.sh("mkdir -p apps/web; cd apps/web; specify init --here --force --integration claude --script sh --non-interactive --ignore-agent-tools");
    sandbox.write("apps/web/specs/001-notes/spec.md", "# Notes\n\n- FR-001: A note can be saved.\n");
    sandbox.commit();
    sandbox.agent(r#"apps/web/.specify/scripts/bash/setup-plan.sh --json >"$OUT/paths""#);
    sandbox.speckit("step").exits(1).says("template");
    let plan = sandbox.worktree(FEATURE).join("apps/web/specs/001-notes/plan.md");
    assert!(sandbox.read("../paths").contains(&format!(r#""IMPL_PLAN":"{}""#, plan.display())));
    assert!(sandbox.prompt(1).starts_with("Read apps/web/.claude/skills/speckit-plan/SKILL.md"));
}

#[test]
fn a_sparse_checkout_without_the_features_folder_is_proven_whole() {
    for run in ["run", "run --jobs 2"] {
        let script = "mkdir far; echo far >far/file; git add far; git commit -qm far; git sparse-checkout set src";
        let sandbox = made_by(script, "repo");
        sandbox.write(TASKS_PATH, (1..=4).map(|id| format!("- [ ] T00{id} [P] One\n")).collect::<String>());
        sandbox.sh("git add --sparse specs; git commit -qm tasks; git sparse-checkout reapply");
        sandbox.set("gate.test", "test -e far/file");
        sandbox.speckit(run).ok().ends_with("FEATURE_COMPLETE: 001-notes");
        assert_eq!(sandbox.sh("git sparse-checkout list"), "src");
        assert!(!sandbox.repo.join("far").exists());
    }
}

#[test]
fn a_filtered_spec_is_planned_once() {
    let script = "git config filter.turn.clean 'tr a-z n-za-m'; git config filter.turn.smudge 'tr a-z n-za-m'
                  echo 'spec.md filter=turn' >.gitattributes; git add --renormalize .; git add -A; git commit -qm turn";
    let sandbox = made_by(script, "repo");
    sandbox.speckit("run --max-iterations 5").ok();
    assert_eq!(sandbox.calls(), ["implement T001 T002", "implement T003"]);
}
