use crate::error::Code;
use std::collections::BTreeMap;

use super::*;

const CLAUDE_RESULT: &str = r#"{"type":"result","is_error":false,"result":"All done.","total_cost_usd":0.25}"#;

fn project<'a>(files: &[(&'a str, &'a str)]) -> BTreeMap<&'a str, &'a str> {
    files.iter().copied().collect()
}

fn named(name: &str) -> Agent {
    Agent::choose(Choice { name: Some(name), ..Choice::default() }, &project(&[])).unwrap()
}

fn custom(script: &str) -> Agent {
    let environment = [("PATH", "/usr/bin:/bin"), ("CLAUDECODE", "1"), ("GIT_DIR", "x"), ("OPENAI_API_KEY", "hush")];
    let agent = Agent::choose(Choice { command: Some(script), ..Choice::default() }, &project(&[])).unwrap();
    agent.with_environment(environment.map(|(name, value)| (name.to_owned(), value.to_owned())).to_vec())
}

fn plan(data: &str) -> Prompt {
    Prompt {
        command: Some("plan"),
        instructions: "Plan it.".into(),
        data: vec![("The idea".into(), data.into())],
        project: None,
    }
}

fn run(script: &str, prompt: &Prompt, timeout: Duration) -> Result<(Reply, Vec<String>)> {
    let folder = tempfile::tempdir().unwrap();
    let (cwd, transcript) = (folder.path(), &folder.path().join("logs/transcript"));
    let env = &[("SPECKIT_STEP".to_owned(), "plan".into())];
    let call =
        Call { cwd, prompt, env, allowed: &[], web: false, timeout, mark: "m", transcript, budget_usd: Some(1.0) };
    let mut activity = Vec::new();
    let reply = custom(script).run(&call, &mut |line| activity.push(line.to_owned()))?;
    let followed: Vec<_> =
        std::fs::read_to_string(transcript)?.lines().filter_map(|line| activity_of(CUSTOM, line)).collect();
    assert_eq!(followed, activity);
    Ok((reply, activity))
}

fn reply(script: &str) -> Reply {
    run(script, &plan(""), Duration::from_secs(60)).unwrap().0
}

#[test]
fn the_command_wins_over_the_name_and_the_name_over_the_integration() {
    let state = "\u{feff}{\"default_integration\":\"cursor\",\"installed_integrations\":[\"cursor\",\"gemini\"]}";
    let files = project(&[(".specify/integration.json", state)]);
    let choose = |command, name| Agent::choose(Choice { command, name, ..Choice::default() }, &files);
    assert_eq!(choose(Some("./agent"), Some("codex")).unwrap().name(), "custom");
    assert_eq!(choose(Some(""), Some("codex")).unwrap().name(), "codex");
    assert_eq!(choose(None, None).unwrap().name(), "gemini");
    assert!(choose(None, Some("clod")).is_err_and(|error| Failure::is(&error, Code::BadSetting)));
}

#[test]
fn a_command_is_invoked_only_where_it_is_installed() {
    let files = project(&[
        (".specify/integration.json", r#"{"default_integration":"other"}"#),
        (".specify/integrations/other.manifest.json", r#"{"files":{".other/speckit.tasks.md":""}}"#),
        (".other/speckit.tasks.md", ""),
        (".claude/commands/speckit.plan.md", ""),
    ]);
    assert!(plan("x").render(named("claude").cli(), &files).stdin.starts_with("/speckit.plan Plan it.\n"));
    assert!(plan("x").render(named("codex").cli(), &files).stdin.starts_with("Plan it.\n"));
    assert!(plan("x").plain(&files).starts_with("Read .claude/commands/speckit.plan.md and follow it"));
    let has = |agent: Agent, command| super::integration::find_command(agent.cli(), &files, command).is_some();
    assert!(has(custom("x"), "tasks") && !has(custom("x"), "task") && !has(named("claude"), "tasks"));
}

#[test]
fn data_stays_text() {
    let files = project(&[]);
    assert!(
        plan("Add a page, café.")
            .render(named("claude").cli(), &files)
            .stdin
            .ends_with("idea: \"Add a page, café.\"\n")
    );
    for data in ["see @secret", "!`id`", "!{id}", "$speckit-x", "a\" b", "a\nb", &"long".repeat(300)] {
        let rendered = plan(data).render(named("opencode").cli(), &files).stdin;
        assert!(!rendered.contains(data) && rendered.contains(".speckit-input/1-the-idea.txt"), "{rendered}");
    }
    assert!(plan("a\n````\nb").plain(&files).ends_with("\n`````text\na\n````\nb\n`````\n"));
}

#[test]
fn the_input_folder_replaces_only_its_own_kind() {
    let root = tempfile::tempdir().unwrap();
    let (folder, files) = (root.path().join(INPUT_FOLDER), [(inputs::path(0, "a"), "text")]);
    std::mem::forget(inputs::Inputs::write(root.path(), &files).unwrap());
    drop(inputs::Inputs::write(root.path(), &files).unwrap());
    std::fs::create_dir(&folder).unwrap();
    std::fs::write(folder.join("mine"), "").unwrap();
    assert!(inputs::Inputs::write(root.path(), &files).is_err_and(|error| Failure::is(&error, Code::InputFolderTaken)));
    assert!(folder.join("mine").exists());
}

#[test]
fn a_script_gets_the_prompt_and_a_clean_environment() {
    let prompt = plan(&"\"a\" %b% & 'c'\n".repeat(15_000));
    assert!(run("cat", &prompt, Duration::MAX).unwrap().0.text == prompt.plain(&project(&[])));
    let script = r#"printf '\033[31m%s\n' "$SPECKIT_STEP,$CLAUDECODE,$GIT_DIR""#;
    assert_eq!(run(script, &prompt, Duration::MAX).unwrap().1, ["plan,,"]);
}

#[test]
fn a_scripts_ending_is_understood() {
    let limited = |message: &str| Ending::Limited { resets_at: Some(1_900_000_000), message: message.into() };
    let unauthorized = r#"{"type":"system","subtype":"api_retry","error_status":401,"error":"authentication_failed"}"#;
    let rejected = r#"{"type":"rate_limit_event","rate_limit_info":{"status":"rejected","resetsAt":1900000000}}"#;
    let over = r#"{"type":"result","is_error":true,"api_error_status":429,"result":"Wait."}"#;
    for (script, ending) in [
        ("echo Not logged in".to_owned(), Ending::Finished),
        ("echo Not logged in; exit 1".into(), Ending::Unauthorized("Not logged in".into())),
        ("echo 'got HTTP 401' >&2; exit 2".into(), Ending::Failed("it exited with status 2: got HTTP 401".into())),
        ("kill -9 $$".into(), Ending::Failed("it was ended by signal 9 and printed no error".into())),
        ("echo 'usage limit reached|1900000000'; exit 1".into(), limited("usage limit reached|1900000000")),
        (format!("echo '{rejected}'; echo '{over}'"), limited("Wait.")),
        (
            format!("echo '{CLAUDE_RESULT}'; exit 3"),
            Ending::Failed("it exited with status 3 and printed no error".into()),
        ),
        (
            format!("echo '{unauthorized}'; echo '{unauthorized}'; sleep 600"),
            Ending::Unauthorized("API error 401: authentication_failed".into()),
        ),
    ] {
        assert_eq!(reply(&script).ending, ending, "{script}");
    }
}

#[test]
fn a_script_that_hangs_has_finished_only_if_it_gave_its_result() {
    let ending = |script: &str| run(script, &plan(""), Duration::from_secs(1)).unwrap().0.ending;
    assert_eq!(ending(&format!("echo '{CLAUDE_RESULT}'; sleep 600")), Ending::Finished);
    let cancelled =
        r#"cancel() { echo '{"type":"result","is_error":true}'; exit; }; trap cancel TERM; sleep 600 & wait"#;
    assert_eq!(ending(cancelled), Ending::TimedOut);
    assert_eq!(ending("echo working; sleep 600"), Ending::TimedOut);
}

#[test]
fn a_scripts_cost_is_read() {
    let wrapped = reply(&format!("echo starting; echo '{CLAUDE_RESULT}'"));
    assert_eq!((wrapped.text.as_str(), wrapped.usage.cost_usd), ("All done.", Some(0.25)));
    let own = reply(r#"printf 'Done.\n```json\n{\n "cost_usd": 2,\n "input_tokens": 7, "output_tokens": 3\n}\n```\n'"#);
    assert_eq!(own.usage, Usage { input_tokens: 7, output_tokens: 3, cached_tokens: 0, cost_usd: Some(2.0) });
    assert!(own.ending == Ending::Finished && own.text.ends_with("}\n```\n"));
}

#[test]
fn a_missing_program_is_named_and_a_key_is_not_shown() {
    let is_missing = |error: anyhow::Error| Failure::is(&error, Code::AgentMissing);
    let cwd = Path::new("/");
    assert!(named("claude").with_environment(vec![]).preflight(cwd).is_err_and(is_missing));
    assert!(custom("no-such-agent --go").preflight(cwd).is_err_and(is_missing));
    assert!(run("./no-such-agent", &plan(""), Duration::MAX).is_err_and(is_missing));
    for script in ["cat", "cd x && y", "A=1 x", "./later.sh", ". ./env; x", "\"$AGENT\""] {
        let notices = custom(script).preflight(cwd).unwrap();
        assert_eq!(notices, ["OPENAI_API_KEY is in effect, so the agent may bill that API key"]);
    }
}
