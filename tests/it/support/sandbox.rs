//! A scratch repository with an empty home and a clean environment, and the real binary run in it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;

pub const BINARY: &str = env!("CARGO_BIN_EXE_git-speckit");

pub const FEATURE: &str = "001-notes";
pub const TASKS_PATH: &str = "specs/001-notes/tasks.md";
pub const TASKS: &str = "# Tasks\n\n## Phase 1: Store\n\n- [ ] T001 Add the store\n- [ ] T002 Save a note\n\n\
                         ## Phase 2: List\n\n- [ ] T003 List the notes\n";

pub const OPTIONAL_STEPS: &str = "clarify,research,checklist,analyze,review,reflect";

/// What every scripted agent can use. It logs each call to `$OUT/calls` and keeps each prompt.
/// `build` does an honest job of whatever the step is; `pause NAME` waits until the test lets it go.
const AGENT_PRELUDE: &str = r#"
dir=$SPECKIT_FEATURE_DIR
echo $SPECKIT_STEP $SPECKIT_TASKS >>"$OUT/calls"
cat >"$OUT/prompt-$(wc -l <"$OUT/calls" | tr -d ' ')"
replace() { sed "$2" "$1" >"$OUT/edit.$$" && cat "$OUT/edit.$$" >"$1"; }
tick() { for id in "$@"; do replace "$dir/tasks.md" "s/\[ \] \($id\.\{0,1\} \)/[x] \1/"; done; }
work() { mkdir -p src; for id in "$@"; do echo "$id" >"src/$SPECKIT_FEATURE-$id.txt"; done; }
pause() { echo $$ >"$OUT/$1.pid"; touch "$OUT/$1"; until [ -e "$OUT/$1.go" ]; do [ -d "$OUT" ] || exit 1; sleep 0.02; done; }
build() {
  mkdir -p "$dir"
  case $SPECKIT_STEP in
  specify) printf '# Notes\n\n- FR-001: A note can be saved and listed again.\n' >"$dir/spec.md" ;;
  research) printf '# Research\n\nDecision: plain files, because nothing else is needed.\n' >"$dir/research.md" ;;
  plan) printf '# Plan\n\nKeep each note in a file of its own.\n' >>"$dir/plan.md" ;;
  tasks) [ -e "$dir/tasks.md" ] || printf '# Tasks\n\n## Phase 1: All\n\n- [ ] T001 Add the store\n' >"$dir/tasks.md" ;;
  analyze) echo "No findings." ;;
  implement) work $SPECKIT_TASKS; tick $SPECKIT_TASKS ;;
  review) [ -e "$dir/review.md" ] || printf '# Review\n\n## Feedback\n\nNo findings.\n' >"$dir/review.md" ;;
  esac
}
"#;

pub struct Sandbox {
    _folder: tempfile::TempDir,
    /// Holds the repository, its worktrees and whatever scripts leave in `$OUT`.
    pub root: PathBuf,
    /// Where commands run unless told otherwise.
    pub repo: PathBuf,
    pub env: BTreeMap<String, String>,
}

#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Sandbox {
    /// A folder that is not a repository yet.
    pub fn empty() -> Sandbox {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        let (repo, home) = (root.join("repo"), root.join("home"));
        std::fs::create_dir(&repo).unwrap();
        std::fs::create_dir(&home).unwrap();
        let config =
            "[user]\nname = Tester\nemail = tester@example.invalid\n[init]\ndefaultBranch = main\n[gc]\nauto = 0\n";
        std::fs::write(home.join(".gitconfig"), config).unwrap();
        let own = Path::new(BINARY).parent().unwrap().display();
        let env = [
            ("PATH", format!("{own}:{}", std::env::var("PATH").unwrap())),
            ("HOME", home.display().to_string()),
            ("OUT", root.display().to_string()),
            ("GIT_CONFIG_NOSYSTEM", "1".to_owned()),
            ("GIT_CEILING_DIRECTORIES", root.display().to_string()),
            ("LANG", "C.UTF-8".to_owned()),
        ];
        Sandbox { _folder: folder, root, repo, env: env.map(|(name, value)| (name.to_owned(), value)).into() }
    }

    /// A repository with no features, whose gate fails while a file `broken` exists, and whose
    /// agent does an honest job. The optional steps are off.
    pub fn project() -> Sandbox {
        Sandbox::project_with("")
    }

    /// The same, with options for `git init`.
    pub fn project_with(init_options: &str) -> Sandbox {
        let sandbox = Sandbox::empty();
        sandbox.write("check.sh", "echo gate >>\"$OUT/gates\"\n[ ! -e broken ] || { cat broken; exit 1; }\n");
        sandbox.write("a.txt", "one\ntwo\nthree\nfour\nfive\nsix\nseven\n");
        sandbox.write(".gitignore", "*.log\n");
        sandbox.sh(&format!(
            "git init -q {init_options} && git add -A && git commit -qm start
             git config --global speckit.gate.test 'sh check.sh'
             git config --global speckit.skip {OPTIONAL_STEPS}
             git config --global speckit.agentCommand 'sh \"$OUT/agent.sh\"'"
        ));
        sandbox.agent("build");
        sandbox
    }

    /// A project with one planned feature of two phases, committed on `main`.
    pub fn feature() -> Sandbox {
        let sandbox = Sandbox::project();
        sandbox.add_feature(FEATURE, TASKS);
        sandbox.commit();
        sandbox
    }

    pub fn add_feature(&self, id: &str, tasks: &str) {
        self.write(&format!("specs/{id}/spec.md"), "# Notes\n\n- FR-001: A note can be saved.\n");
        self.write(&format!("specs/{id}/plan.md"), "# Plan\n\nOne file for each note.\n");
        self.write(&format!("specs/{id}/tasks.md"), tasks);
    }

    pub fn agent(&self, script: &str) {
        std::fs::write(self.root.join("agent.sh"), format!("{AGENT_PRELUDE}\n{script}\n")).unwrap();
    }

    pub fn set(&self, key: &str, value: &str) {
        self.command(&self.repo, "git").args(["config", "--global", &format!("speckit.{key}"), value]).finish().ok();
    }

    pub fn unset(&self, key: &str) {
        self.sh(&format!("git config --global --unset speckit.{key}"));
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.repo.join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }

    /// A file by its path from the repository, or an absolute one. Empty if it does not exist.
    pub fn read(&self, path: impl AsRef<Path>) -> String {
        String::from_utf8_lossy(&std::fs::read(self.repo.join(path)).unwrap_or_default()).into_owned()
    }

    pub fn commit(&self) {
        self.sh("git add -A && git commit -qm change");
    }

    pub fn hook(&self, name: &str, script: &str) {
        self.write(&format!(".git/hooks/{name}"), format!("#!/bin/sh\n{script}\n"));
        self.sh(&format!("chmod +x .git/hooks/{name}"));
    }

    /// Adds a bare repository as `origin`, with `main` pushed to it, and returns its path.
    pub fn add_remote(&self) -> PathBuf {
        self.sh(
            "git init -q --bare ../remote.git && git remote add origin \"$OUT/remote.git\" && git push -qu origin main",
        );
        self.root.join("remote.git")
    }

    /// The worktree that the tool makes for a feature.
    pub fn worktree(&self, feature: &str) -> PathBuf {
        self.root.join("repo.worktrees").join(feature)
    }

    pub fn command(&self, folder: &Path, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(folder).env_clear().envs(&self.env).stdin(Stdio::null());
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// Runs a script that has to succeed, and returns what it printed, trimmed at the end.
    pub fn sh(&self, script: &str) -> String {
        self.sh_in(&self.repo, script)
    }

    pub fn sh_in(&self, folder: &Path, script: &str) -> String {
        self.command(folder, "sh").args(["-ec", script]).finish().ok().stdout.trim_end().to_owned()
    }

    /// Runs `git speckit` with arguments that are split as a shell would.
    pub fn speckit(&self, args: &str) -> Ran {
        self.speckit_in(&self.repo, args)
    }

    pub fn speckit_in(&self, folder: &Path, args: &str) -> Ran {
        Ran::of(self.spawn_in(folder, args))
    }

    pub fn spawn(&self, args: &str) -> Child {
        self.spawn_in(&self.repo, args)
    }

    pub fn spawn_in(&self, folder: &Path, args: &str) -> Child {
        self.command(folder, BINARY).args(shell_words::split(args).unwrap()).spawn().unwrap()
    }

    pub fn json(&self, args: &str) -> Value {
        self.speckit(&format!("{args} --json")).ok().json()
    }

    pub fn status(&self, feature: &str) -> Value {
        self.json(&format!("status {feature}"))["features"][0].take()
    }

    /// The events of this type, oldest first.
    pub fn events(&self, kind: &str) -> Vec<Value> {
        let log = self.speckit("log --json").ok().stdout;
        log.lines()
            .map(|line| serde_json::from_str::<Value>(line).unwrap())
            .filter(|event| event["type"] == kind)
            .collect()
    }

    /// Each agent call so far, as its step and task ids.
    pub fn calls(&self) -> Vec<String> {
        self.read(self.root.join("calls")).lines().map(str::to_owned).collect()
    }

    /// The prompt of the agent call with this number, from 1.
    pub fn prompt(&self, call: usize) -> String {
        self.read(self.root.join(format!("prompt-{call}")))
    }

    pub fn gate_runs(&self) -> usize {
        self.read(self.root.join("gates")).lines().count()
    }

    /// Waits until a script has made `$OUT/<name>`, as `pause` does.
    pub fn wait_for(&self, name: &str) {
        wait_until(name, || self.root.join(name).exists());
    }

    /// Lets a script go on from `pause NAME`.
    pub fn let_go(&self, name: &str) {
        std::fs::write(self.root.join(format!("{name}.go")), "").unwrap();
    }

    /// Whether the process whose id is in `$OUT/<name>.pid` is running.
    pub fn is_running(&self, name: &str) -> bool {
        // Small Linux systems have no `ps`, and macOS has no /proc.
        let ask = "if [ -d /proc/self ]; then sed 's/.*) //' /proc/$pid/stat; else ps -o stat= -p $pid; fi";
        let state = self.sh(&format!("pid=$(cat \"$OUT/{name}.pid\"); {{ {ask}; }} 2>/dev/null || true"));
        !state.trim().is_empty() && !state.trim().starts_with('Z')
    }

    /// Everything that a command which claims to change nothing must leave alone.
    pub fn fingerprint(&self) -> String {
        self.sh("git for-each-ref; git worktree list; find . -type f -exec cksum {} + | sort")
    }
}

pub fn wait_until(what: &str, condition: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !condition() {
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

pub trait Finish {
    fn finish(&mut self) -> Ran;
}

impl Finish for Command {
    fn finish(&mut self) -> Ran {
        Ran::of(self.spawn().unwrap())
    }
}

impl Ran {
    pub fn of(child: Child) -> Ran {
        let output = child.wait_with_output().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Ran { code: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }

    #[track_caller]
    pub fn ok(self) -> Ran {
        self.exits(0)
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Ran {
        assert_eq!(self.code, Some(code), "\n{}{}", self.stderr, self.stdout);
        self
    }

    /// Asserts that either stream has this text.
    #[track_caller]
    pub fn says(self, text: &str) -> Ran {
        assert!(
            self.stdout.contains(text) || self.stderr.contains(text),
            "no `{text}` in:\n{}{}",
            self.stderr,
            self.stdout
        );
        self
    }

    #[track_caller]
    pub fn ends_with(self, line: &str) -> Ran {
        assert_eq!(self.stdout.lines().last(), Some(line), "\n{}{}", self.stderr, self.stdout);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        let json: Value =
            serde_json::from_str(&self.stdout).unwrap_or_else(|why| panic!("{why}:\n{}{}", self.stderr, self.stdout));
        assert_eq!(json["schema"], 1);
        json
    }
}
