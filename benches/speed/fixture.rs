//! Generated repositories.

use std::cell::RefCell;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::OnceLock;

use crate::measure::{Sample, time};

pub const BINARY: &str = env!("CARGO_BIN_EXE_git-speckit");

/// An agent that finishes its one task at once. Its own time counts against us, and the shell's
/// `read`, which takes a byte at a time, would cost several times what starting `sed` does.
const INSTANT_AGENT: &str = r#"echo "$SPECKIT_FEATURE" >"$SPECKIT_TASKS.txt"
exec sed -i "s/^- . . $SPECKIT_TASKS /- [x] $SPECKIT_TASKS /" "$SPECKIT_FEATURE_DIR/tasks.md""#;

const WORDS: [&str; 16] = [
    "account", "archive", "board", "cache", "comment", "export", "filter", "import", "index", "label", "list", "note",
    "page", "report", "search", "view",
];

pub fn seed() -> u64 {
    static SEED: OnceLock<u64> = OnceLock::new();
    *SEED.get_or_init(|| {
        let new = |_| {
            let seed = fastrand::u64(..1_000_000);
            println!("Seed {seed}");
            seed
        };
        std::env::var("SPECKIT_SEED").map_or_else(new, |seed| seed.parse().unwrap())
    })
}

pub struct Fixture {
    pub folder: tempfile::TempDir,
    pub repo: PathBuf,
    pub random: RefCell<fastrand::Rng>,
}

impl Fixture {
    /// A repository with this many source files, not yet committed, an instant agent and an instant gate.
    pub fn new(files: usize) -> Fixture {
        let folder = tempfile::tempdir().unwrap();
        let fixture =
            Fixture { repo: folder.path().join("repo"), folder, random: fastrand::Rng::with_seed(seed()).into() };
        std::fs::create_dir(&fixture.repo).unwrap();
        fixture.sh("git init -q -b main");
        let settings = [
            ("user.name", "Bench"),
            ("user.email", "bench@example.invalid"),
            ("gc.auto", "0"),
            ("speckit.agentCommand", INSTANT_AGENT),
            ("speckit.gate.test", "true"),
        ];
        for (key, value) in settings {
            time(&mut fixture.git(&fixture.repo, &["config", "--global", key, value]));
        }
        (0..files).for_each(|index| fixture.write(&Fixture::source_file(index), &fixture.prose(60)));
        fixture
    }

    pub fn source_file(index: usize) -> String {
        format!("src/area{}/part{}/file{index}.txt", index / 1000, index / 50 % 20)
    }

    pub fn prose(&self, words: usize) -> String {
        (0..words).map(|_| WORDS[self.random.borrow_mut().usize(..WORDS.len())]).collect::<Vec<_>>().join(" ")
    }

    pub fn write(&self, path: &str, text: &str) {
        let path = self.repo.join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }

    /// Writes a feature whose first `done` tasks are ticked, ten to a phase, and returns its id.
    pub fn add_feature(&self, number: usize, tasks: usize, done: usize) -> String {
        let id = format!("{number:03}-{}", self.prose(2).replace(' ', "-"));
        let requirements: String = (1..=40).map(|n| format!("- **FR-{n:03}**: The {}.\n", self.prose(20))).collect();
        self.write(
            &format!("specs/{id}/spec.md"),
            &format!("# Feature Specification: {id}\n\n## Requirements\n\n{requirements}"),
        );
        self.write(&format!("specs/{id}/plan.md"), &format!("# Plan\n\n{}\n", self.prose(600)));
        let mut list = String::from("# Tasks\n");
        for index in 0..tasks {
            if index % 10 == 0 {
                writeln!(list, "\n## Phase {}: {}\n", index / 10 + 1, self.prose(3)).unwrap();
            }
            let (mark, parallel) =
                (if index < done { 'x' } else { ' ' }, if self.random.borrow_mut().bool() { "[P] " } else { "" });
            writeln!(
                list,
                "- [{mark}] T{:03} {parallel}Add the {} in src/{number}/t{index}.rs",
                index + 1,
                self.prose(8)
            )
            .unwrap();
        }
        self.write(&format!("specs/{id}/tasks.md"), &list);
        id
    }

    /// Adds features of 50 tasks, of which a third are new, a third begun and a third done.
    pub fn add_features(&self, count: usize) -> Vec<String> {
        (1..=count).map(|number| self.add_feature(number, 50, [0, 20, 50][number % 3])).collect()
    }

    /// Commits everything and packs it, as a clone would be.
    pub fn commit(&self) {
        self.sh("git add -A && git commit -qm start && git gc -q");
    }

    /// Lets the files in `worktree` grow older than its index, as they are in real use. Until then
    /// git reads every file whenever it looks for changes.
    pub fn settle(&self, worktree: &Path) {
        std::thread::sleep(std::time::Duration::from_millis(1100));
        time(&mut self.git(worktree, &["update-index", "-q", "--force-write-index", "--refresh"]));
    }

    pub fn worktree(&self, feature: &str) -> PathBuf {
        self.folder.path().join("repo.worktrees").join(feature)
    }

    pub fn command(&self, folder: &Path, program: &str, args: &[&str]) -> Command {
        let path = format!("{}:{}", Path::new(BINARY).parent().unwrap().display(), std::env::var("PATH").unwrap());
        // By its full path, so that no time goes into searching.
        let mut command = Command::new(which::which_in(program, Some(&path), folder).unwrap());
        command.current_dir(folder).args(args).stdin(Stdio::null()).env_clear();
        command.env("PATH", path).env("HOME", self.folder.path()).env("GIT_CONFIG_NOSYSTEM", "1");
        command.env("TMPDIR", self.folder.path());
        command
    }

    pub fn git(&self, folder: &Path, args: &[&str]) -> Command {
        self.command(folder, "git", args)
    }

    pub fn speckit(&self, folder: &Path, args: &[&str]) -> Command {
        self.command(folder, BINARY, args)
    }

    pub fn sh(&self, script: &str) {
        time(&mut self.command(&self.repo, "sh", &["-ec", script]));
    }

    /// The cheapest thing that git does.
    pub fn rev_parse(&self) -> Sample {
        time(&mut self.git(&self.repo, &["rev-parse", "HEAD"]))
    }
}
