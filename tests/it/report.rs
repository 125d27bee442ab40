//! `report`, in each of its formats.

use pulldown_cmark::{Event, Options, Parser, Tag};
use serde_json::{Value, json};

use crate::support::sandbox::{FEATURE, Sandbox, TASKS};

fn column(rows: &Value, field: &str) -> Value {
    rows.as_array().unwrap().iter().map(|row| row[field].clone()).collect()
}

fn page(sandbox: &Sandbox, target: &str) -> String {
    sandbox.speckit(&format!("report {target} --html ../out/report.html")).ok().says("Wrote ../out/report.html");
    sandbox.read("../out/report.html")
}

#[test]
fn a_rough_run_is_accounted_for_in_every_format() {
    let sandbox = Sandbox::feature();
    sandbox.set("skip", "clarify,research,checklist,analyze,review");
    sandbox.agent(
        r#"reply() { printf '```json\n%s\n```\n' "$1"; }
        case "$SPECKIT_STEP $SPECKIT_TASKS $SPECKIT_ATTEMPT" in
        "implement T001 T002 1") work T001; exit 9 ;;
        "implement T001 T002 2") build; echo red >broken ;;
        fix*) rm broken ;;
        "implement T003 1") tick T003; reply '{"no_change": "the store lists them already"}' ;;
        reflect*) reply '{"proposals": ["Test every error path"]}' ;;
        esac"#,
    );
    sandbox.speckit("block 1 -m 'wait for the design'").ok();
    sandbox.speckit("unblock 1").ok();
    sandbox.speckit("run --rating high").ok();

    let before = sandbox.fingerprint();
    let report = sandbox.json("report");
    let feature = &report["features"][0];
    assert_eq!(column(&feature["attempts"], "outcome"), json!(["failed", "failed", "passed", "passed", "passed"]));
    assert_eq!((&report["retries"], &report["rollbacks"]), (&json!(2), &json!(1)));
    assert_eq!((&report["tasks"], &feature["state"]), (&json!({"total": 3, "done": 3}), &json!("done")));
    assert_eq!((&report["cost"]["agent_calls"], &report["cost"]["usd"]), (&json!(5), &Value::Null));
    assert_eq!(column(&report["steps"], "step"), json!(["implement", "fix", "reflect"]));
    assert_eq!(column(&report["steps"], "attempts"), json!([3, 1, 1]));
    assert_eq!(column(&feature["blockers"], "cleared"), json!([true]));
    assert_eq!(feature["no_change"], json!([{"tasks": ["T003"], "reason": "the store lists them already"}]));
    assert_eq!(sandbox.speckit("report --format json").ok().json()["features"], report["features"]);

    let markdown = sandbox.speckit("report --markdown").ok().stdout;
    assert!(markdown.contains("\n| Retries | 2 | in 5 attempts |\n"), "{markdown}");
    assert_eq!(sandbox.speckit("report --format markdown").stdout, markdown);
    for shown in [sandbox.speckit("report").ok().stdout, markdown, page(&sandbox, "")] {
        for fact in
            ["3/3", "rolled back", "the gate test failed", "wait for the design", "lists them", "every error path"]
        {
            assert!(shown.contains(fact), "no `{fact}` in {shown}");
        }
    }
    assert_eq!(sandbox.fingerprint(), before);
}

#[test]
fn a_milestone_adds_up_its_features_and_says_how_to_clear_a_blocker() {
    let sandbox = Sandbox::feature();
    sandbox.add_feature("002-tags", TASKS);
    sandbox.add_feature("003-later", TASKS);
    sandbox.write("docs/MILESTONES.md", "## M1: First\n\n#### 001-notes\n\n#### 002-tags\n");
    sandbox.commit();
    sandbox.speckit("step 1").ok();
    sandbox.speckit("step 1").ok();
    sandbox.speckit_in(&sandbox.worktree(FEATURE), "undo").ok();
    sandbox.speckit("block 2 T002 -m 'which format?'").ok();

    let report = sandbox.json("report --milestone M1");
    assert_eq!(column(&report["features"], "id"), json!([FEATURE, "002-tags"]));
    assert_eq!((&report["tasks"], &report["rollbacks"]), (&json!({"total": 6, "done": 2}), &json!(1)));
    sandbox.sh(report["features"][1]["blockers"][0]["command"].as_str().unwrap());
    assert_eq!(sandbox.json("report 2")["features"][0]["blockers"][0]["cleared"], true);
    assert_eq!(page(&sandbox, "--milestone M1").matches("<g class=").count(), 6);
}

#[test]
fn markup_in_titles_and_reasons_stays_text_and_the_page_loads_nothing() {
    const MARKUP: &str = "<img src=x onerror='a()'> </title></svg><script>b()</script> **c** [d](//e) | \"f\" \x1b[31m";
    let sandbox = Sandbox::project();
    sandbox.add_feature(FEATURE, &format!("## Phase 1: {MARKUP}\n\n- [ ] T001 {MARKUP}\n- [ ] T002 Plain\n"));
    sandbox.write("specs/001-notes/spec.md", format!("# {MARKUP}\n\n- FR-001: A note can be saved.\n"));
    sandbox.commit();
    sandbox.speckit(&format!("block 1 T001 -m {}", shell_words::quote(MARKUP))).ok();

    let page = page(&sandbox, "");
    assert!(page.contains("(blocked): &lt;img src=x onerror=&#39;a()&#39;&gt; &lt;/title&gt;"));
    for forbidden in ["<img", "<script", "<link", "href", "url(", "@import", "http:", "https:", "\x1b"] {
        assert!(!page.contains(forbidden), "{forbidden}");
    }
    let markdown = sandbox.speckit("report --markdown").ok().stdout;
    let mut text = String::new();
    for event in Parser::new_ext(&markdown, Options::ENABLE_TABLES) {
        match event {
            Event::Text(part) => text += &part,
            Event::Start(Tag::Heading { .. } | Tag::Paragraph | Tag::Table(_) | Tag::TableHead) => {}
            Event::Start(Tag::TableRow | Tag::TableCell) | Event::End(_) => {}
            other => panic!("{other:?} in {markdown}"),
        }
    }
    assert!(text.contains(&MARKUP.replace('\x1b', "\\u{1b}")), "{text}");
    assert!(!sandbox.speckit("report").stdout.contains('\x1b'));
}

#[test]
fn a_large_graph_is_drawn_by_phase_with_every_task_once() {
    let sandbox = Sandbox::project();
    let task = |number: usize| {
        let heading =
            if number % 25 == 1 { format!("\n## Phase {}: Part\n\n", number / 25 + 1) } else { String::new() };
        format!("{heading}- [ ] T{number:03} {}Write src/{number}.rs\n", if number % 7 < 3 { "[P] " } else { "" })
    };
    sandbox.add_feature(FEATURE, &(1..=300).map(task).collect::<String>());
    sandbox.commit();
    let page = page(&sandbox, "");
    assert_eq!((page.matches("<svg").count(), page.matches("<g class=").count()), (13, 312));
    assert!((1..=300).all(|number| page.matches(&format!("<title>T{number:03} (")).count() == 1));
    assert!(!page.contains("NaN"));
}

#[test]
fn nothing_to_report_and_nowhere_to_write_are_explained() {
    let sandbox = Sandbox::project();
    sandbox.speckit("report").ok().says("There are no features yet.");
    assert!(page(&sandbox, "").contains("There are no features yet."));
    assert_eq!(
        sandbox.speckit("report --format json --html a.txt/r.html").exits(1).json()["error"]["code"],
        "cannot_write"
    );
    sandbox.speckit("report --markdown --json").exits(129);
}

#[test]
fn each_worker_of_a_team_has_a_row_in_the_timeline() {
    let sandbox = Sandbox::project();
    let task = |number| format!("- [ ] T00{number} [P] Write src/{number}.rs\n");
    sandbox.add_feature(FEATURE, &(1..=4).map(task).collect::<String>());
    sandbox.commit();
    // No task ends before two have begun.
    sandbox.agent(r#"until [ $(wc -l <"$OUT/calls") -ge 2 ]; do sleep 0.02; done; build"#);
    sandbox.speckit("run --jobs 2 --yes").ok();

    let report = sandbox.json("report");
    assert_eq!((&report["steps"][0]["passed"], &report["retries"]), (&json!(4), &json!(0)), "{report}");
    assert!(report["step_seconds"].as_f64() > report["active_seconds"].as_f64());
    let page = page(&sandbox, "");
    assert!(["worker 1", "worker 2"].iter().all(|name| page.matches(&format!("<b title='{name}'>")).count() == 1));
}
