//! The binary with the real Spec Kit and the real agent CLIs. Only the model is scripted.

use serde_json::{Value, json};

use crate::support::model::Model;
use crate::support::outside::program;
use crate::support::sandbox::{FEATURE, Sandbox, TASKS_PATH};

pub fn use_agent(sandbox: &mut Sandbox, agent: &str, model: &Model) {
    sandbox.env.extend(model.configure(agent, &sandbox.root.join("home")));
    sandbox.set("model", Model::name(agent));
}

pub fn when(step: &str, steps: Value) -> Value {
    json!({"when": format!(r"# Step: {step}\b"), "steps": steps})
}

#[test]
fn claude_code_takes_a_spec_kit_feature_from_a_description_to_a_merged_commit() {
    let (Some(_), Some(_), Some(_)) = (program("specify"), program("claude"), program("make")) else { return };
    let mut sandbox = Sandbox::empty();
    sandbox.write("Makefile", "test:\n\tif [ -e greet.sh ]; then [ \"$$(sh greet.sh)\" = Hello ]; fi\n");
    sandbox.sh("git init -q; git add -A; git commit -qm start
                specify init --here --force --non-interactive --ignore-agent-tools --script sh --integration claude");
    let file = |name: &str| format!("specs/001-greet-people/{name}");
    let read = |path: &str| json!({"tool": "Read", "input": {"file_path": path}});
    let write = |path: &str, content: &str| json!({"write": path, "content": content});
    let end = json!({"text": "Finished."});
    let setup_plan = json!({"shell": ".specify/scripts/bash/setup-plan.sh --json"});
    let tasks = "# Tasks\n\n## Phase 1: Greeting\n\n- [ ] T001 Print the greeting in greet.sh\n";
    let model = Model::start(json!({"rules": [
        when("specify", json!([write(&file("spec.md"), "# Feature Specification: Greeting\n\n- FR-001: It prints Hello.\n"), end])),
        // The first attempt leaves the empty template that Spec Kit's script copies.
        {"when": "(?s)# Step: plan.*last attempt", "steps": [setup_plan, read(&file("plan.md")), write(&file("plan.md"), "# Plan\n\nOne shell script.\n"), end]},
        when("plan", json!([setup_plan, end])),
        when("tasks", json!([write(&file("tasks.md"), tasks), end])),
        when("implement", json!([
            write("greet.sh", "echo Helo\n"),
            {"shell": "git commit -qam refused"},
            read(&file("tasks.md")),
            write(&file("tasks.md"), &tasks.replace("[ ]", "[X]")),
            end,
        ])),
        when("fix", json!([read("greet.sh"), write("greet.sh", "echo Hello\n"), {"shell": "make test"}, end])),
        when("reflect", json!([write("AGENTS.md", "- Run `make test`.\n"), end])),
    ]}));
    use_agent(&mut sandbox, "claude", &model);

    let report = sandbox.json("run --describe 'Greet people'");
    let steps: Vec<String> = report["steps"]
        .as_array()
        .unwrap()
        .iter()
        .map(|step| format!("{} {}", step["step"].as_str().unwrap(), step["passed"]))
        .collect();
    assert_eq!(
        steps,
        [
            "specify true",
            "plan false",
            "plan true",
            "tasks true",
            "implement false",
            "fix true",
            "reflect true",
            "land true"
        ]
    );
    assert_eq!(sandbox.sh("git log --format=%s; sh greet.sh"), "feat(greet-people): Greeting\nstart\nHello");
    let landed = sandbox.sh("git diff --name-only main~ main");
    assert_eq!(landed, format!("AGENTS.md\ngreet.sh\n{}\n{}\n{}", file("plan.md"), file("spec.md"), file("tasks.md")));
    assert!(report["cost"]["usd"].as_f64().unwrap() > 0.0 && report["cost"]["input_tokens"].as_u64().unwrap() > 0);
    assert!(
        model.requests().iter().any(|request| request.user_text.contains("Constitution Check")),
        "Spec Kit's plan command was expanded"
    );
    assert!(sandbox.sh("cat .git/speckit/transcripts/*/*").contains("Finished."));
}

#[test]
fn a_logged_out_agent_is_reported_before_any_work_or_else_at_its_first_call() {
    for (agent, can_tell) in [("claude", true), ("codex", true), ("gemini", true), ("copilot", false)] {
        let Some(_) = program(agent) else { continue };
        let (mut sandbox, model) = (Sandbox::feature(), Model::start(json!([])));
        let is_login = |name: &str| {
            name.ends_with("_KEY")
                || name.ends_with("_URL")
                || name.starts_with("COPILOT_PROVIDER_")
                || name == "COPILOT_OFFLINE"
        };
        let elsewhere = tempfile::tempdir().unwrap();
        let variables = model.configure(agent, elsewhere.path()).into_iter();
        sandbox.env.extend(variables.filter(|(name, _)| !name.ends_with("HOME") && !is_login(name)));
        let before = sandbox.fingerprint();
        sandbox.speckit(&format!("run --agent {agent}")).exits(1).says("agent_logged_out");
        assert!(model.requests().is_empty() && (!can_tell || sandbox.fingerprint() == before), "{agent}");
    }
}

#[test]
fn what_the_users_gemini_policies_forbid_stays_forbidden() {
    let Some(_) = program("gemini") else { return };
    let mut sandbox = Sandbox::feature();
    let model = Model::start(json!([{"text": "Done."}]));
    use_agent(&mut sandbox, "gemini", &model);
    sandbox.set("maxRetries", "0");
    sandbox.write(
        "../home/.gemini/policies/mine.toml",
        "[[rule]]\ntoolName = \"write_file\"\ndecision = \"deny\"\npriority = 50\n",
    );
    sandbox.speckit("step --agent gemini");
    let offered = &model.requests()[0].tools;
    assert!(
        offered.iter().any(|tool| tool == "read_file") && !offered.iter().any(|tool| tool == "write_file"),
        "{offered:?}"
    );
}

/// Success, a rejected key and a rate limit, none of which but the first may count as work.
fn meets_the_server(agent: &str) {
    let Some(_) = program(agent) else { return };
    let mut sandbox = Sandbox::feature();
    sandbox.set("limitWait", "1s");
    sandbox.set("maxRetries", "0");
    sandbox.set("allow", "sh build.sh");
    sandbox.write(
        "build.sh",
        format!("echo code >code.txt; sed 's/ ] T00[12]/x]&/; s/x] ]/x]/' {TASKS_PATH} >t; mv t {TASKS_PATH}\n"),
    );
    sandbox.commit();
    let cases = [
        (json!([{"status": 401}]), 1, "agent_logged_out"),
        (json!([{"status": 429}]), 5, "usage_limit"),
        (json!([{"shell": "sh build.sh"}, {"text": "Built."}]), 0, "test passed"),
    ];
    for (script, code, text) in cases {
        let model = Model::start(script);
        use_agent(&mut sandbox, agent, &model);
        sandbox.speckit(&format!("step --agent {agent}")).exits(code).says(text);
        assert!(model.requests().len() <= 4, "{agent} sat through {} requests", model.requests().len());
    }
    assert_eq!(sandbox.status(FEATURE)["tasks"]["done"], 2);
    assert_eq!(sandbox.events("step_passed")[0]["agent"], agent);
}

#[test]
fn every_agent_works_and_tells_a_rejected_key_from_a_limit() {
    ["claude", "codex", "gemini", "opencode", "copilot"].into_iter().for_each(meets_the_server);
}
