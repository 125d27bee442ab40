//! Reading what a gate printed.

use std::collections::BTreeSet;

const GAP: &str = "[...]\n";
const MAX_LINE_BYTES: usize = 400;
const LINES_BEFORE: usize = 2;
const LINES_AFTER: usize = 8;

/// Lines as a terminal would leave them: no escapes, and only the last state of a progress bar.
fn plain_lines(output: &str) -> Vec<String> {
    let plain =
        |line: &str| anstream::adapter::strip_str(line.trim_end().rsplit('\r').next().unwrap_or(line)).to_string();
    output.lines().map(plain).collect()
}

/// Whether a gate failed only because there is no test to run yet.
pub fn has_no_tests(command: &str, exit_code: i32, output: &str) -> bool {
    const NONE_FOUND: [&str; 9] = [
        "no tests ran",
        "no tests found",
        "no test files found",
        "error: no test files found",
        "no packages to test",
        "error: no tests to run",
        "importerror: start directory is not importable",
        "error: file or directory not found: test",
        "could not find '",
    ];
    const FAILURES: [&str; 10] = [
        "fail ",
        "fail:",
        "failed",
        "--- fail",
        "not ok",
        "e   ",
        "error collecting",
        "error[",
        "assertionerror",
        "panic",
    ];
    let lines: Vec<String> =
        plain_lines(output).iter().map(|line| line.trim_matches(['=', '_', ' ']).to_lowercase()).collect();
    let any_starts =
        |prefixes: &[&str]| lines.iter().any(|line| prefixes.iter().any(|prefix| line.starts_with(prefix)));
    let counts_tests = |line: &String| {
        let words: Vec<&str> = line.split([' ', ',', ';']).collect();
        words.windows(2).any(|pair| {
            pair[0].parse::<u32>().is_ok_and(|count| count > 0)
                && ["failed", "failing", "error", "errors", "deselected"].contains(&pair[1])
        })
    };
    if exit_code == 0 || any_starts(&FAILURES) || lines.iter().any(counts_tests) {
        return false;
    }
    // Node's own runner says "Could not find"; so could anything else.
    let known = if output.contains("node --test") || command.contains("node --test") {
        &NONE_FOUND[..]
    } else {
        &NONE_FOUND[..8]
    };
    any_starts(known) || exit_code == 5 && (command.contains("pytest") || command.contains("unittest"))
}

fn is_trouble(line: &str) -> bool {
    const SIGNS: [&str; 9] = ["error", "fail", "panic", "assert", "traceback", "exception", "not ok", "✕", "●"];
    let line = line.to_lowercase();
    let passed =
        line.ends_with("... ok") || line.contains(" passed ") && !line.contains("failed") || line.contains(['✓', '✔']);
    !passed && !line.trim_start().starts_with("compiling ") && SIGNS.iter().any(|sign| line.contains(sign))
}

/// At most `limit_bytes` of a failing gate's output: the first errors in context, and the end.
pub fn excerpt(output: &str, limit_bytes: usize) -> String {
    let mut lines = plain_lines(output.trim_end());
    if lines.iter().map(|line| line.len() + 1).sum::<usize>() <= limit_bytes {
        return lines.join("\n");
    }
    for line in &mut lines {
        line.truncate(line.floor_char_boundary(MAX_LINE_BYTES.min(limit_bytes / 4)));
    }
    let mut kept = BTreeSet::new();
    let mut used = GAP.len();
    let mut keep = |index: usize, budget: usize| {
        let joins = kept.contains(&(index + 1)) || kept.contains(&index.wrapping_sub(1));
        let cost = lines[index].len() + 1 + if joins { 0 } else { GAP.len() };
        if !kept.contains(&index) && used + cost <= budget {
            used += cost;
            kept.insert(index);
        }
        kept.contains(&index)
    };
    let from_end = || (0..lines.len()).rev();
    let around = |index: usize| index.saturating_sub(LINES_BEFORE)..lines.len().min(index + LINES_AFTER + 1);
    from_end().all(|index| keep(index, limit_bytes / 3));
    (0..lines.len()).filter(|index| is_trouble(&lines[*index])).flat_map(around).all(|index| keep(index, limit_bytes));
    from_end().all(|index| keep(index, limit_bytes));

    let (mut text, mut next) = (String::new(), 0);
    for index in kept {
        text.extend([if index == next { "" } else { GAP }, &lines[index], "\n"]);
        next = index + 1;
    }
    text.trim_end().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_tests_is_not_a_failed_test() {
        for (command, code, output, expected) in [
            ("pytest", 5, "=== no tests ran in 0.01s ===", true),
            ("make test", 2, "Ran 0 tests\n\nNO TESTS RAN\nmake: *** [test] Error 5", true),
            ("npm test", 1, "\x1b[1mNo tests found, exiting with code 1\x1b[0m", true),
            ("npm test", 1, "No tests found\nTests: 1 failed, 2 passed", false),
            ("pytest", 5, "3 deselected in 0.1s", false),
            ("pytest", 2, "ERROR collecting a.py\nno tests ran", false),
            ("./check", 5, "", false),
        ] {
            assert_eq!(has_no_tests(command, code, output), expected, "{output}");
        }
    }

    #[test]
    fn an_excerpt_keeps_the_error_and_the_end_within_its_limit() {
        let noise = "test é ... ok\n".repeat(500);
        let output = format!("{noise}\x1b[31merror\x1b[0m: boom\n at a.rs:1\n{noise}the end\n");
        let short = excerpt(&output, 600);
        assert!(short.contains("error: boom\n at a.rs:1") && short.ends_with("the end"), "{short}");
        (0..400).step_by(7).for_each(|limit| assert!(excerpt(&output, limit).len() <= limit));
    }
}
