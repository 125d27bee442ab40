//! What a feature costs in agent calls and gate runs.

use std::collections::HashSet;

use crate::fixture::Fixture;
use crate::measure::{time, use_table};

/// Ticks all its tasks, and has nothing to say against anything.
const AGENT: &str = r#"echo "$SPECKIT_STEP" >>"$HOME/calls"
for task in $SPECKIT_TASKS; do
  echo done >"$task.txt"; sed -i "s/^- . . $task /- [x] $task /" "$SPECKIT_FEATURE_DIR/tasks.md"
done
case $SPECKIT_STEP in
review) printf '# Review\n\n## Feedback\n\nNo findings.\n' >"$SPECKIT_FEATURE_DIR/review.md" ;;
*) echo No findings. ;;
esac"#;

const GATE: &str =
    r#"export GIT_INDEX_FILE="$HOME/index"; git read-tree --empty; git add -A; git write-tree >>"$HOME/gates""#;

pub fn run() {
    use_table("| Phases | Agent calls | Of them, not `implement` | Gate runs | Different trees among them |");
    for phases in [1, 3, 10] {
        let fixture = Fixture::new(100);
        fixture.add_feature(1, phases * 10, 0);
        fixture.commit();
        for (key, value) in [("speckit.agentCommand", AGENT), ("speckit.gate.test", GATE)] {
            time(&mut fixture.git(&fixture.repo, &["config", key, value]));
        }
        time(&mut fixture.speckit(&fixture.repo, &["run"]));
        let [calls, gates] =
            ["calls", "gates"].map(|log| std::fs::read_to_string(fixture.folder.path().join(log)).unwrap());
        let others: Vec<&str> = calls.lines().filter(|step| *step != "implement").collect();
        let others = if others.is_empty() { "none".to_owned() } else { others.join(", ") };
        let (runs, trees) = (gates.lines().count(), gates.lines().collect::<HashSet<_>>().len());
        println!("| {phases} | {} | {others} | {runs} | {trees} |", calls.lines().count());
    }
}
