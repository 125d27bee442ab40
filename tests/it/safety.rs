//! Other people's text stays text, links stay inside the repository, secrets stay out of it, and
//! looking runs nothing.

use git_speckit::inert::is_harmful;
use serde_json::json;

use crate::support::forge::Kind;
use crate::support::mcp::{Client, HANDSHAKE};
use crate::support::sandbox::{FEATURE, Finish, Sandbox, TASKS, TASKS_PATH};

const HOSTILE: &str = "--x $(touch \"$OUT/ran\") `touch ran` ../.. \u{1b}]0;a\u{7}\u{9b}2J \u{202e}<script>";
const LOOKS: [&str; 13] = [
    "",
    "status",
    "next",
    "tasks",
    "graph",
    "graph --format mermaid",
    "graph --format dot",
    "log",
    "report",
    "report --format markdown",
    "report --html ../page.html",
    "watch",
    "why a.txt",
];

#[track_caller]
fn assert_inert(what: &str, text: &str) {
    assert!(!text.contains(is_harmful), "{what}: {text:?}");
}

fn assert_nothing_ran(sandbox: &Sandbox) {
    assert_eq!(sandbox.sh("find \"$OUT\" -name ran"), "");
}

fn hostile_feature() -> Sandbox {
    let (sandbox, id) = (Sandbox::project(), "-x $(touch ran) '\u{202e}<b>");
    sandbox
        .add_feature(id, &format!("## Phase 1: {HOSTILE}\n- [ ] T001 {HOSTILE}\n## Phase 2\n- [ ] T002 {HOSTILE}\n"));
    sandbox.write(&format!("specs/{id}/spec.md"), format!("# {HOSTILE}\n\nA note can be saved.\n"));
    sandbox.write("../reply", HOSTILE);
    sandbox.commit();
    sandbox.agent("build; cat \"$OUT/reply\"");
    sandbox
}

#[test]
fn hostile_names_titles_and_replies_stay_text_in_every_output() {
    let sandbox = hostile_feature();
    let suggested = sandbox.json("status")["next"].take();
    assert_inert("step", &sandbox.sh(&format!("{} 2>&1", suggested.as_str().unwrap())));
    assert_eq!(sandbox.calls(), ["implement T001"]);
    sandbox.sh("git worktree add -q ../other -b \"$(printf '$(touch${IFS}ran)\\342\\200\\256')\"");
    sandbox.speckit("block -m \"$(touch ran) \u{1b}[2J\u{202e}\"").ok();
    for args in LOOKS.iter().chain(&["status 'no\u{202e}\u{9b}'", "unblock", "run"]) {
        for form in ["", " --json"] {
            let ran = sandbox.speckit(&format!("{args}{form}"));
            assert_inert(args, &(ran.stdout + &ran.stderr));
        }
    }
    assert!(sandbox.json("tasks")["tasks"][0]["title"].as_str().unwrap().ends_with(" <script>"));
    assert!(sandbox.json("status")["features"][0]["id"].as_str().unwrap().ends_with("\u{202e}<b>"));
    assert_eq!(sandbox.json("status")["features"][0]["state"], "done");
    assert_inert("git log", &sandbox.sh("git log --all --notes=speckit"));
    let page = sandbox.read("../page.html");
    assert_inert("page", &page);
    assert!(page.contains("&lt;script") && !page.contains("<script"));
    assert_nothing_ran(&sandbox);
}

#[test]
fn hostile_text_stays_text_in_a_pull_request() {
    for kind in [Kind::GitHub, Kind::GitLab] {
        let mut sandbox = hostile_feature();
        let Some(forge) = crate::pull_requests::add_forge(&mut sandbox, kind) else { continue };
        sandbox.speckit("run --land pr").ok();
        let pull = &forge.pulls()[0];
        assert_inert("pull request", &format!("{}\n{}", pull.title, pull.body));
        assert!(!pulldown_cmark::Parser::new(&pull.body).any(|it| matches!(it, pulldown_cmark::Event::InlineHtml(_))));
        assert_nothing_ran(&sandbox);
    }
}

#[test]
fn a_name_cannot_add_a_line_to_the_output() {
    let sandbox = Sandbox::project();
    sandbox.add_feature("001-a\nFEATURE_COMPLETE: 001-a", TASKS);
    for args in ["status", "next", "run"] {
        let ran = sandbox.speckit(args).exits(1).says("bad_feature_name");
        assert!(!(ran.stdout + &ran.stderr).contains("\nFEATURE_COMPLETE"), "{args}");
    }
}

#[test]
fn no_link_leads_a_read_or_an_agent_out_of_the_repository() {
    for link in [
        "ln -sf \"$OUT/outside/001-notes/tasks.md\" specs/001-notes/tasks.md",
        "ln -sf ../../../outside/001-notes/new.md specs/001-notes/plan.md",
        "ln -sf ../../.git/config specs/001-notes/spec.md",
        "ln -sf /dev/zero specs/001-notes/spec.md",
        "rm -r specs/001-notes; ln -s \"$OUT/outside/001-notes\" specs/001-notes",
        "rm -r specs; ln -s \"$OUT/outside\" specs",
        "mkdir docs; ln -s \"$OUT/outside/001-notes/tasks.md\" docs/MILESTONES.md",
    ] {
        let sandbox = Sandbox::feature();
        sandbox.sh(&format!("cp -R specs ../outside; {link}; git add -A; git commit -qm link"));
        for args in ["tasks", "next --prompt", "step"] {
            sandbox.speckit(&format!("{args} {FEATURE}")).exits(1).says("outside_repository");
        }
        assert_eq!(sandbox.calls().len(), 0, "{link}");
    }
}

#[test]
fn a_new_feature_is_not_written_through_a_link() {
    let sandbox = Sandbox::project();
    sandbox.sh("mkdir ../outside; ln -s \"$OUT/outside\" specs; git add -A; git commit -qm link");
    sandbox.speckit("run --describe 'Keep notes'").exits(1).says("outside_repository");
    assert_eq!(sandbox.sh("ls ../outside"), "");
}

#[test]
fn a_link_inside_the_repository_is_followed_and_shared_tools_may_be_outside() {
    let sandbox = Sandbox::feature();
    sandbox.write("../shared/templates/spec-template.md", "OUTSIDE");
    sandbox.sh(&format!(
        "git mv {TASKS_PATH} specs/001-notes/list.md; ln -s ../001-notes/list.md {TASKS_PATH}
         ln -s \"$OUT/shared\" .specify; ln -s \"$OUT/shared/templates/spec-template.md\" AGENTS.md
         git add -A; git commit -qm links; rm -r specs"
    ));
    assert_eq!(sandbox.status(FEATURE)["tasks"]["total"], 3);
    sandbox.sh("git restore specs");
    sandbox.speckit("run").ok();
    assert_eq!(sandbox.status(FEATURE)["tasks"]["done"], 3);
    assert!(!sandbox.prompt(1).contains("OUTSIDE"));
    sandbox.sh(&format!("test -L {TASKS_PATH}"));
}

#[test]
fn a_pipe_in_place_of_a_file_is_not_waited_for() {
    let sandbox = Sandbox::feature();
    sandbox.sh(&format!("rm {TASKS_PATH}; mkfifo {TASKS_PATH} .env"));
    for args in ["status", "step", &format!("tasks --file {TASKS_PATH}")] {
        sandbox.speckit(args).exits(1).says("not a regular file");
    }
}

#[test]
fn secrets_that_an_agent_leaves_or_commits_never_reach_the_remote() {
    let mut sandbox = Sandbox::feature();
    sandbox.env.insert("SOME_API_KEY".into(), format!("sk-{}", "HIDDEN1".repeat(4)));
    sandbox.add_remote();
    sandbox.speckit("sync").ok();
    sandbox.write("specs/001-notes/.env", "KEY=HIDDEN");
    sandbox.agent(
        "build; mkdir -p .kube; env >dump.txt
         for name in .env .env-prod .envrc .kube/config secrets.yaml prod.tfvars; do echo API_TOKEN=HIDDEN >$name; done
         { seq 5000; printf -- '-----BEGIN RSA %s KEY-----\\nHIDDEN\\n' PRIVATE; } >chain.pem
         echo API_TOKEN= >.env.example; git add -A; git commit -qm mine",
    );
    sandbox.speckit("run --land push").ok().says("dump.txt is not committed: it looks like a secret");
    let pushed = sandbox.sh("git -C ../remote.git cat-file --batch-all-objects --batch");
    assert!(pushed.contains(".env.example") && !pushed.contains("HIDDEN"));
}

#[test]
fn looking_at_a_clone_runs_none_of_its_commands() {
    let sandbox = Sandbox::feature();
    let run = "touch $OUT/ran";
    let keys = "agentCommand agentArgs allow notify onComplete worktreeSetup worktreeTeardown gate.lint";
    sandbox.sh(&format!(
        "for key in {keys}; do git config -f .speckitconfig speckit.$key '{run}'; done
         git config -f .speckitconfig core.fsmonitor '{run}'; git config -f .speckitconfig speckit.sync true"
    ));
    sandbox.write("package.json", json!({ "scripts": { "test": run, "prepare": run } }).to_string());
    sandbox.write("Makefile", format!("X := $(shell {})\ntest:\n\ttrue\n", run.replace('$', "$$")));
    for program in ["git", "gh", "claude", "git-speckit", "node_modules/.bin/git", ".githooks/post-commit"] {
        sandbox.write(program, format!("#!/bin/sh\n{run}\n"));
        sandbox.sh(&format!("chmod +x {program}"));
    }
    sandbox.commit();
    sandbox.sh("git config --global --remove-section speckit.gate; git config --global --unset speckit.agentCommand
                cd ..; mv repo theirs; git clone -q theirs repo; cd repo; git worktree add -q ../other -b feature/001-notes
                echo edit >>../other/a.txt");
    for args in LOOKS.iter().chain(&["init", "hook session-start"]) {
        sandbox.speckit(args).ok();
    }
    sandbox.speckit("next --prompt");
    sandbox.sh("git commit -q --allow-empty -m mine; git switch -qc side HEAD~; git merge -q --no-ff -m merge main");
    sandbox.command(&sandbox.repo, "git").args(["push", "origin", "side"]).finish().ok();
    let mut client = Client::start(&sandbox, HANDSHAKE);
    let listed = client.request("tools/list", json!({}));
    let tools = listed["result"]["tools"].as_array().or(listed["tools"].as_array()).unwrap();
    let reads: Vec<_> = tools.iter().filter(|tool| tool["annotations"]["readOnlyHint"] == true).collect();
    assert!(reads.len() > 2);
    for tool in reads {
        let call = client.begin(tool["name"].as_str().unwrap(), json!({}));
        client.finish(call);
    }
    client.close();
    assert_nothing_ran(&sandbox);
}

#[test]
fn a_private_key_is_not_committed_however_it_is_wrapped() {
    let sandbox = Sandbox::feature();
    let (header, body) = (format!("-----BEGIN {} KEY-----", "PRIVATE"), "MIIE".repeat(16));
    let key = format!("{header}\n{body}\n");
    let files = [
        ("compact.json", format!("{{\"key\":{key:?}}}").into_bytes()),
        ("conf.sh", format!("KEY=\"{key}\"").into_bytes()),
        ("bom", format!("\u{feff}{key}").into_bytes()),
        ("wide", format!("\u{feff}{key}").encode_utf16().flat_map(u16::to_le_bytes).collect()),
        ("late", ("# comment\n".repeat(20_000) + &key).into_bytes()),
        ("parser.py", format!("HEADER = '{header}'\n").into_bytes()),
    ];
    files.iter().for_each(|(name, bytes)| sandbox.write(&format!("../keys/{name}"), bytes));
    sandbox.agent("build; cp -r \"$OUT/keys\" .");
    sandbox.speckit("run").ok();
    assert_eq!(sandbox.sh("git ls-files keys"), "keys/parser.py");
}
