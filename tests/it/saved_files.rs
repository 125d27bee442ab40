//! However a file is saved, it is read the same, and an edit leaves the rest of its bytes alone.

use crate::support::sandbox::{FEATURE, Sandbox, TASKS_PATH};

type Save = fn(&str) -> Vec<u8>;

fn utf16(text: &str, unit: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(unit).collect()
}

/// These change only what is between the words, so they apply to what the tool writes as well.
const ENCODINGS: [(&str, Save); 7] = [
    ("BOM and CRLF", |text| format!("\u{feff}{}", text.replace('\n', "\r\n")).into()),
    ("CR", |text| text.replace('\n', "\r").into()),
    ("UTF-16 LE", |text| utf16(&format!("\u{feff}{}", text.replace('\n', "\r\n")), u16::to_le_bytes)),
    ("UTF-16 BE, no last line ending", |text| utf16(&format!("\u{feff}{}", text.trim_end()), u16::to_be_bytes)),
    ("Latin-1", |text| [b"Caf\xe9\n\n", text.as_bytes()].concat()),
    ("front matter", |text| format!("---\ntitle: “x”\n---\n{}", text.replace("# ", "#\u{a0}")).into()),
    ("coloured rows", |text| text.replace("\n|", "\n\x1b[32m|").replace("\n-", "\n\u{200b}-").into()),
];

const TYPINGS: [(&str, Save); 7] = [
    ("colour codes", |text| text.replace('\n', "\x1b[0m\n\x1b[1;32m").into()),
    ("zero-width characters", |text| text.replace('\n', "\n\u{feff}").replace(' ', "\u{200b} \u{200e}").into()),
    ("no-break spaces", |text| text.replace(' ', "\u{a0}").into()),
    ("CR, then a last LF", |text| (text.replace('\n', "\r") + "\n").into()),
    ("CRLF twice over", |text| text.replace('\n', "\r\r\n").into()),
    ("a word processor's bullets", |text| text.replace("\n- ", "\n•\t").replace("  - ", "  ◦ ").into()),
    ("tabs and stars", |text| text.replace("\n- ", "\n*\t").replace("\n  ", "\n\t").into()),
];

#[test]
fn task_files_of_every_kind_are_read_the_same() {
    let files = [
        (
            "# Tasks\n\n## Phase 1: A\n\n- [x] T001 One\n\n## Phase 2: B\n\n- [ ] T002 [P] Two (depends on T003)\n- [ ] T003 [P] Three\n",
            "T001/1 done, T002/2 pending, T003/2 ready",
        ),
        ("# Plan\n\n- [ ] 1. One\n  - [x] 1.1 Two\n  - [ ] 1.2 Three\n", "1/1 pending, 1.1/1 done, 1.2/1 ready"),
        (
            "# Tasks\n\n### T-1: One\n\n- **Status**: completed\n- **Wired**: yes\n- **Verified**: yes\n\n### T-2: Two\n\n- **Status**: in progress\n- **Wired**: no\n",
            "T-1/1 done, T-2/1 ready",
        ),
        (
            "A title\n| ID | Task | Status |\n|---|---|---|\n| T1 | One | Done |\n| T2 | Two | Not started |\n",
            "T1/1 done, T2/1 ready",
        ),
    ];
    let sandbox = Sandbox::empty();
    for (text, expected) in files {
        for (how, save) in ENCODINGS.iter().chain(&TYPINGS) {
            sandbox.write("tasks.md", save(text));
            let report = sandbox.json("tasks --file tasks.md");
            let rows = report["tasks"].as_array().unwrap().iter();
            let rows: Vec<_> = rows.map(|it| format!("{}/{} {}", it["id"], it["phase_number"], it["state"])).collect();
            assert_eq!(rows.join(", ").replace('"', ""), expected, "{how}");
        }
    }
}

#[test]
fn specs_and_the_roadmap_are_read_the_same() {
    let sandbox = Sandbox::feature();
    sandbox.add_feature("002-tags", "- [ ] T001 Tag a note\n");
    let spec = "# Tags\n\nA note has tags.\n\n## Depends On\n\n- 001-notes\n";
    let roadmap = "# Roadmap\n\n## Milestone 2 - Later\n\n- 002-tags: Tags\n- 003-find: Search\n  - Depends on: 002\n";
    for (how, save) in ENCODINGS.iter().chain(&TYPINGS) {
        sandbox.write("specs/002-tags/spec.md", save(spec));
        sandbox.write("docs/MILESTONES.md", save(roadmap));
        let rows = &sandbox.json("status --milestone 2")["features"];
        for (row, dependency) in [(0, FEATURE), (1, "002-tags")] {
            assert_eq!(rows[row]["waiting_for"], "dependency", "{how}");
            assert!(rows[row]["reason"].as_str().unwrap().contains(dependency), "{how}");
        }
    }
    for path in ["specs/002-tags/spec.md", "specs/002-tags/review.md", "docs/MILESTONES.md"] {
        sandbox.write(path, utf16(spec, u16::to_le_bytes));
        sandbox.speckit("status 002-tags").exits(1).says(&format!("{path}:1: the file holds NUL bytes"));
        sandbox.write(path, spec);
    }
}

#[test]
fn a_finding_counts_however_the_review_is_saved() {
    use git_speckit::spec::docs::findings::{critical, feedback, set_done};
    let review = |mark: &str| format!("# Review\n\n## Feedback\n\n- [{mark}] Close the file\n");
    let analysis =
        "# Analysis\n\n| ID | Severity | Summary |\n|-|-|-|\n| C1 | CRITICAL | A gap |\n\n## Critical\n\n- Another\n";
    for (how, save) in ENCODINGS.iter().chain(&TYPINGS) {
        let found = feedback(&save(&review(" "))).unwrap();
        assert_eq!(Vec::from_iter(found.iter().map(|it| (&*it.text, it.done))), [("Close the file", false)], "{how}");
        assert!(feedback(&set_done(&save(&review(" ")), "Close the file", true).unwrap()).unwrap()[0].done, "{how}");
        assert_eq!(critical(&git_speckit::spec::text::markdown(&save(analysis))).len(), 2, "{how}");
    }
}

#[test]
fn a_run_changes_only_its_own_bytes_in_the_tasks_and_the_progress_table() {
    let tasks = |status: &str, verified: &str| {
        format!(
            "# Tasks\n\n### T-1: Add the store\n\n- **Status**: {status}\n- **Wired**: yes\n- **Verified**: {verified}\n"
        )
    };
    let table = |count: u8, cell: &str| {
        format!("# Progress: {count} of 1\n\n| Feature | Implemented |\n|---|---|\n| 001-notes | {cell} |\n")
    };
    for (how, save) in ENCODINGS {
        let sandbox = Sandbox::feature();
        sandbox.write(TASKS_PATH, save(&tasks("pending", "no")));
        sandbox.write("../ticked", save(&tasks("completed", "no")));
        sandbox.write("docs/progress.md", save(&table(0, ":x: Not started")));
        sandbox.commit();
        sandbox.agent("work T-1; cp \"$OUT/ticked\" \"$dir/tasks.md\"");
        sandbox.speckit("run").ok();
        let on_disk = |path: &str| std::fs::read(sandbox.repo.join(path)).unwrap();
        assert_eq!(on_disk(TASKS_PATH), save(&tasks("completed", "yes")), "{how}");
        assert_eq!(on_disk("docs/progress.md"), save(&table(1, ":white_check_mark: Complete")), "{how}");
    }
}

#[test]
fn attributes_that_convert_the_task_list_keep_doing_so() {
    let text = "# Tasks\r\n\r\n- [ ] T001 Add the store\r\n";
    for (attributes, save) in [
        ("text eol=crlf", (|text| text.into()) as Save),
        ("text eol=crlf working-tree-encoding=UTF-16LE-BOM", |text| {
            utf16(&format!("\u{feff}{text}"), u16::to_le_bytes)
        }),
    ] {
        let sandbox = Sandbox::feature();
        sandbox.write(".gitattributes", format!("tasks.md {attributes}\n"));
        sandbox.write(TASKS_PATH, save(text));
        sandbox.write("../ticked", save(&text.replace("[ ]", "[x]")));
        sandbox.commit();
        sandbox.agent("work T001; cp \"$OUT/ticked\" \"$dir/tasks.md\"");
        sandbox.speckit("run").ok();
        sandbox.sh(&format!("cmp ../ticked {TASKS_PATH}; test -z \"$(git status --porcelain)\""));
        assert_eq!(sandbox.sh(&format!("git show main:{TASKS_PATH}")), "# Tasks\n\n- [x] T001 Add the store");
        assert_eq!(sandbox.status(FEATURE)["verified"], true, "{attributes}");
    }
}

#[test]
fn the_teams_settings_are_read_in_any_encoding_that_git_could_mean() {
    let sandbox = Sandbox::feature();
    let text = "[speckit]\n\tunit = task\n";
    for (how, save) in [ENCODINGS[0], ENCODINGS[2], ENCODINGS[3]] {
        sandbox.write(".speckitconfig", save(text));
        sandbox.commit();
        assert_eq!(sandbox.json("next")["tasks"], serde_json::json!(["T001"]), "{how}");
    }
    sandbox.write(".speckitconfig", "[speckit]\n[speckit “gate”]\n");
    sandbox.commit();
    sandbox.speckit("next").exits(1).says("line 2").says("bad_setting");
}

#[test]
fn an_agents_settings_keep_their_bytes_when_the_server_is_added() {
    let sandbox = Sandbox::project();
    let settings = "\u{feff}model = \"a\"\r\n# Two editors.\n\n[mcp_servers.other]\r\ncommand = \"other\"\n";
    sandbox.write(".codex/config.toml", settings);
    sandbox.speckit("init --no-hooks --mcp --agent codex").ok();
    assert!(sandbox.read(".codex/config.toml").strip_prefix(settings).unwrap().contains("git-speckit"));
}
