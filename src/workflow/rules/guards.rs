//! Changes that make the gates easier to pass. They may be right, so a person decides, unless a task
//! asked for them.

use anyhow::Result;

use super::{Evidence, Ruling};
use crate::error::{Code, Failure};
use crate::files::Files;
use crate::project::{changes_gate, count_tests, is_test_file};
use crate::store::Step;

const EDITING: [&str; 16] = [
    "add",
    "adjust",
    "change",
    "configure",
    "create",
    "edit",
    "extend",
    "initialize",
    "modify",
    "move",
    "rename",
    "replace",
    "rewrite",
    "set",
    "update",
    "write",
];
const REMOVING: [&str; 8] = ["consolidate", "delete", "drop", "merge", "move", "remove", "replace", "retire"];

/// Words after which a file is named as the yardstick, not as the thing to change.
const YARDSTICK: [&str; 10] = ["by", "ensure", "pass", "passes", "run", "running", "so", "succeeds", "until", "verify"];

/// Whether `request` asks for one of `verbs` to be done to the file at `path`.
fn asks(request: &str, verbs: &[&str], path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path).to_lowercase();
    request.to_lowercase().lines().any(|line| {
        let words: Vec<&str> =
            line.split_whitespace().map(|word| word.trim_matches(|c: char| !c.is_alphanumeric())).collect();
        let is_file = |word: &str| {
            word.rsplit('/').next() == Some(name.trim_start_matches('.')) || word.ends_with(&format!("/{name}"))
        };
        (0..words.len()).filter(|at| is_file(words[*at])).any(|at| {
            let verb = words[..at].iter().rposition(|word| verbs.contains(word));
            verb.is_some_and(|verb| !words[verb..words.len().min(at + 2)].iter().any(|word| YARDSTICK.contains(word)))
        })
    })
}

/// The file's tests, if it exists. One too large to read is data, not tests.
fn tests_in(files: &dyn Files, path: &str) -> Result<Option<usize>> {
    match files.read(path) {
        Err(error) if Failure::is(&error, Code::FileTooLarge) => Ok(Some(0)),
        read => Ok(read?.map(|bytes| count_tests(path, &bytes).max(usize::from(is_test_file(path))))),
    }
}

pub(super) fn check(evidence: &Evidence, ruling: &mut Ruling) -> Result<()> {
    let request = evidence.request()?;
    // A merge brings other people's changes, and its conflicts start from a mix of both sides.
    let (earlier, paths): (_, Vec<&String>) = match evidence.work.goal() {
        Step::Resolve => {
            (evidence.before, evidence.touched.iter().filter(|path| !evidence.conflicts.contains(path)).collect())
        }
        _ => (evidence.baseline, evidence.changed.iter().collect()),
    };

    let (mut lost, mut moved_in, mut thinned) = (0, 0, Vec::new());
    for path in paths {
        match (tests_in(earlier, path)?, tests_in(evidence.after, path)?.unwrap_or(0)) {
            (Some(old), new) if new < old && !asks(&request, &REMOVING, path) => {
                lost += old - new;
                thinned.push(path.as_str());
            }
            (None, new) if thinned_by_move(evidence, earlier, path)? => moved_in += new,
            _ => {}
        }
        for gate in evidence.gates {
            // A manifest is named by many tasks that have nothing to do with its gate.
            let is_about_gate = gate.command.contains(path.as_str())
                || [gate.name.as_str(), "script", "target"].iter().any(|word| request.to_lowercase().contains(word));
            let was_asked = is_about_gate && asks(&request, &EDITING, path);
            if !was_asked && changes_gate(&gate.command, path, earlier, evidence.after)? {
                ruling.holds.push(format!("{path} changed what the gate {} runs", gate.name));
            }
        }
    }
    if lost > moved_in {
        ruling.holds.push(format!("tests were deleted from {}", thinned.join(", ")));
    }
    Ok(())
}

/// Whether the new file at `path` mostly holds lines that left another file, as after a rename or a
/// split. New tests of its own do not make up for deleted ones.
fn thinned_by_move(evidence: &Evidence, earlier: &dyn Files, path: &str) -> Result<bool> {
    if tests_in(evidence.after, path)?.unwrap_or(0) == 0 {
        return Ok(false);
    }
    let new = super::text(evidence.after, path)?.unwrap_or_default();
    let lines: Vec<&str> = new.lines().map(str::trim).filter(|line| line.len() > 3).collect();
    for other in evidence.changed {
        if tests_in(earlier, other)?.unwrap_or(0) > tests_in(evidence.after, other)?.unwrap_or(0) {
            let old = super::text(earlier, other)?.unwrap_or_default();
            let old: std::collections::HashSet<&str> = old.lines().map(str::trim).collect();
            if lines.iter().filter(|line| old.contains(*line)).count() * 3 >= lines.len() * 2 {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

#[cfg(test)]
mod tests {
    use super::{EDITING, REMOVING, asks};

    #[test]
    fn a_task_asks_for_a_file_only_when_it_is_the_thing_to_change() {
        assert!(asks("- [ ] T001 Update `scripts/check.sh` to cover the parser", &EDITING, "scripts/check.sh"));
        assert!(asks("T002 Add a test script to package.json", &EDITING, "package.json"));
        assert!(asks("T003 Remove the obsolete tests/old_test.py.", &REMOVING, "tests/old_test.py"));
        assert!(!asks("T004 Update src/a.txt so that check.sh is happy", &EDITING, "check.sh"));
        assert!(!asks("T005 Change the parser and make check.sh pass", &EDITING, "check.sh"));
        assert!(!asks("T006 Add cases to tests/old_test.py", &REMOVING, "tests/old_test.py"));
    }
}
