//! Every command through every interface, in a repository, in one ten times its size, and in the corpus.
//!
//! A round takes a new feature through its whole life, so that each command has its real work to do.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::corpus;
use crate::fixture::Fixture;
use crate::measure::{Sample, median, time, time_exiting, use_table};
use crate::server::Server;

const ROUNDS: usize = 3;

/// Commands that the tour leaves out. The hooks and the server are timed as interfaces, and a
/// hand-off, which needs a forge, has an area of its own.
const LEFT_OUT: [&str; 4] = ["help", "hook", "mcp", "handoff"];

const AGENT: &str = r#"case $SPECKIT_STEP in
implement) exec sh "$HOME/implement" "$SPECKIT_FEATURE" "$SPECKIT_TASKS" ;;
assess) echo '{"classification": "directional", "gaps": [], "topics": ["a"]}' ;;
specify) mkdir -p "$SPECKIT_FEATURE_DIR"; printf '# Notes\n\n- FR-001: A note is saved.\n' >"$SPECKIT_FEATURE_DIR/spec.md" ;;
retro) echo Fine. >"$SPECKIT_FEATURE_DIR/retro.md" ;;
esac"#;

const IMPLEMENT: &str =
    r#"for task in $2; do echo "$1" >"$task.txt"; sed -i "s/^- . . $task /- [x] $task /" "specs/$1/tasks.md"; done"#;

#[derive(Clone, Copy, PartialEq)]
enum Interface {
    Text,
    Json,
    Mcp,
}

#[derive(Default)]
struct Times(Vec<(String, Interface, Sample)>);

impl Times {
    fn of(&self, command: &str, interface: Interface) -> Option<Sample> {
        let found = self.0.iter().filter(|(name, used, _)| name == command && *used == interface);
        Some(found.map(|(.., sample)| *sample).collect::<Vec<_>>()).filter(|samples| !samples.is_empty()).map(median)
    }
}

struct Round<'a> {
    fixture: &'a Fixture,
    interface: Interface,
    server: &'a mut Server,
    times: &'a mut Times,
    feature: String,
    place: PathBuf,
}

impl Round<'_> {
    fn run(&mut self, line: &str) {
        self.exits(line, 0);
    }

    fn exits(&mut self, line: &str, code: i32) {
        let mut command = self.fixture.speckit(&self.place, &[]);
        command.args((self.interface == Interface::Json).then_some("--json"));
        let sample = time_exiting(command.args(line.replace("FEATURE", &self.feature).split(' ')), code);
        self.times.0.extend((self.interface != Interface::Mcp).then(|| (line.to_owned(), self.interface, sample)));
    }

    /// A command that is also a tool. Returns the tool's result.
    fn either(&mut self, line: &str, tool: &str, arguments: Value) -> Value {
        if self.interface != Interface::Mcp {
            self.run(line);
            return Value::Null;
        }
        let (sample, result) = self.server.call(tool, arguments);
        self.times.0.push((line.to_owned(), Interface::Mcp, sample));
        result
    }

    fn sh(&self, script: &str) {
        time(&mut self.fixture.command(&self.place, "sh", &["-ec", &script.replace("FEATURE", &self.feature)]));
    }

    fn go(&mut self, place: &Path) {
        place.clone_into(&mut self.place);
    }

    fn look(&mut self) {
        let feature = json!({"feature": self.feature});
        self.either("status", "status", json!({}));
        self.either("next FEATURE", "next", feature.clone());
        self.run("next FEATURE --prompt");
        self.either("tasks", "tasks", json!({}));
        self.either("tasks --ready", "tasks", json!({"only": "ready"}));
        self.either("graph FEATURE", "graph", feature);
        self.run("log");
        self.either("report", "report", json!({}));
        self.either("watch", "board", json!({}));
    }

    fn hold(&mut self) {
        let (feature, worktree) = (self.feature.clone(), self.place.clone());
        let claimed = self.either("next FEATURE --claim", "next", json!({"feature": feature, "claim": true}));
        let claim = &claimed["claim"];
        self.either("progress -m going", "progress", json!({"claim": claim, "note": "going"}));
        self.sh("sh ~/implement FEATURE T002");
        self.either("done", "done", json!({"claim": claim}));
        self.either("claim FEATURE T003", "claim", json!({"feature": feature, "task": "T003", "worktree": worktree}));
        self.either("release", "release", json!({"worktree": worktree}));
        self.either("block FEATURE -m later", "block", json!({"feature": feature, "reason": "later"}));
        self.run("unblock FEATURE");
        self.either("discover FEATURE -m More", "discover", json!({"feature": feature, "title": "More"}));
        self.run("approve FEATURE --no-run");
        self.run("pause FEATURE");
    }

    fn recover(&mut self) {
        let worktree = json!({"worktree": self.place});
        self.either("checkpoint", "checkpoint", worktree.clone());
        self.sh("echo changed >T001.txt");
        self.run("diff");
        self.either("rollback", "rollback", worktree);
        self.run("undo");
        self.sh("git commit -qam changed");
        self.run("verify");
        self.run("verify --check");
        self.run("why T002.txt:1");
    }

    fn life(&mut self) {
        let (root, worktree) = (&self.fixture.repo, self.fixture.worktree(&self.feature));
        self.run("worktree add FEATURE");
        self.fixture.settle(&worktree);
        self.run("step FEATURE");
        self.look();
        self.go(&worktree);
        self.hold();
        self.recover();
        self.go(root);
        self.run("run FEATURE --land none");
        self.run("land FEATURE --land local");
        self.run("sync");

        self.run("worktree remove FEATURE");
        self.run("worktree restore FEATURE");
        self.run("complete FEATURE --skip-accept --skip-docs --skip-release");
        self.sh("git worktree remove --force FEATURE; git worktree remove --force FEATURE-2");
        self.exits("new Save notes in notes.txt --branch idea", 3);
        self.run("answer save-notes-txt light --no-run");
        self.run("renumber save-notes-txt");
        self.run("clear save-notes-txt --yes");
        for line in ["init", "init --uninstall", "doctor", "gc", "completions bash", "demo"] {
            self.run(line);
        }
    }
}

fn tour(fixture: &Fixture) -> Times {
    fixture.commit();
    std::fs::write(fixture.folder.path().join("implement"), IMPLEMENT).unwrap();
    time(&mut fixture.git(&fixture.repo, &["config", "speckit.agentCommand", AGENT]));
    fixture.sh("git clone -q --bare . ../remote.git; git remote add origin ../remote.git; git fetch -q
                git config speckit.sync false;  git config speckit.land local
                git config speckit.skip analyze,review,reflect");
    let (mut times, mut server) = (Times::default(), Server::start(fixture));
    let interfaces = [Interface::Text, Interface::Json, Interface::Mcp].into_iter().cycle();
    for (round, interface) in interfaces.take(3 * ROUNDS).enumerate() {
        let feature = fixture.add_feature(500 + 3 * round, 3, 0);
        let phases = [1, 2, 3].map(|n| format!("## Phase {n}: Part\n\n- [ ] T00{n} Add part {n}\n\n"));
        fixture.write(&format!("specs/{feature}/tasks.md"), &phases.concat());
        fixture.sh("git add -A; git commit -qm feature");
        Round { fixture, interface, server: &mut server, times: &mut times, feature, place: fixture.repo.clone() }
            .life();
    }
    server.stop();
    times
}

fn generated(features: usize) -> Times {
    let fixture = Fixture::new(features * 25);
    fixture.add_features(features);
    tour(&fixture)
}

fn require_every_command(lines: &[&str]) {
    let cli = <git_speckit::cli::Cli as clap::CommandFactory>::command();
    for name in cli.get_subcommands().filter(|command| !command.is_hide_set()).map(clap::Command::get_name) {
        let is_timed = lines.iter().any(|line| line.split(' ').next() == Some(name));
        assert!(is_timed || LEFT_OUT.contains(&name), "the tour has no stop for `{name}`");
    }
}

pub fn run() {
    let (small, large) = (generated(20), generated(200));
    let real = (!corpus::features().is_empty()).then(|| {
        let fixture = Fixture::new(500);
        corpus::copy_into(&fixture);
        tour(&fixture)
    });
    let first_round = small.0.iter().take_while(|(_, interface, _)| *interface == Interface::Text);
    let lines: Vec<&str> = first_round.map(|(line, ..)| line.as_str()).collect();
    use_table("| Command | Small, ms | Large, ms | Corpus, ms | Large, MB | Growth: time | Growth: memory |");
    for line in &lines {
        let [small_times, large_times, real_times] = [Some(&small), Some(&large), real.as_ref()].map(|times| {
            let samples =
                [Interface::Text, Interface::Json, Interface::Mcp].map(|interface| times?.of(line, interface));
            samples.iter().flatten().map(|it| format!("{:.1}", it.milliseconds)).collect::<Vec<_>>().join(" / ")
        });
        let [small, large] = [&small, &large].map(|times| times.of(line, Interface::Text).unwrap());
        let (time, memory) = (large.milliseconds / small.milliseconds, large.megabytes / small.megabytes);
        let peak = large.megabytes;
        println!("| `{line}` | {small_times} | {large_times} | {real_times} | {peak:.0} | {time:.1}x | {memory:.1}x |");
    }
    require_every_command(&lines);
}
