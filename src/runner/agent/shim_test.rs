//! npm installs an agent as a script that starts the real program, on Windows a `.cmd` file. This
//! needs neither git nor a POSIX shell there, so it runs on every platform.

use std::io::Read;

use super::*;

const NAME: &str = "runner::agent::shim_test::a_long_prompt_passes_a_shim_in_a_folder_with_a_space_unchanged";
/// Set when this test program is started as the agent, to the file that gets its input.
const RECEIVED: &str = "SHIM_TEST_RECEIVED";

fn write_shim(folder: &Path) {
    let program = std::env::current_exe().unwrap().display().to_string();
    std::fs::create_dir(folder).unwrap();
    #[cfg(windows)]
    std::fs::write(folder.join("claude.cmd"), format!("@\"{program}\" --nocapture --exact -- {NAME} %*\r\n")).unwrap();
    #[cfg(unix)]
    {
        let script = format!("#!/bin/sh\nexec {} --nocapture --exact -- {NAME} \"$@\"\n", shell_words::quote(&program));
        // A file that this process has open for writing cannot be started by another of its threads.
        let mut write = crate::process::shell(r#"cat >"$0/claude"; chmod +x "$0/claude""#);
        assert!(crate::process::capture(write.arg(folder), script.as_bytes()).unwrap().success());
    }
}

fn act_as_the_agent(received: &Path) {
    let mut input = Vec::new();
    std::io::stdin().read_to_end(&mut input).unwrap();
    std::fs::write(received, input).unwrap();
    let arguments = std::env::args().collect::<Vec<_>>().join("\n");
    println!("\n{}", serde_json::json!({"type": "result", "is_error": false, "result": arguments}));
}

#[test]
fn a_long_prompt_passes_a_shim_in_a_folder_with_a_space_unchanged() {
    if let Some(received) = std::env::var_os(RECEIVED) {
        return act_as_the_agent(Path::new(&received));
    }
    let folder = tempfile::tempdir().unwrap();
    let (cwd, tools, received) = (folder.path(), folder.path().join("my tools"), folder.path().join("received"));
    write_shim(&tools);
    let files = crate::files::Disk(cwd.to_owned());
    let mut environment: Vec<_> = std::env::vars().filter(|(name, _)| !name.eq_ignore_ascii_case("PATH")).collect();
    environment.push(("PATH".into(), tools.display().to_string()));
    let choice = Choice { name: Some("claude"), model: Some("a&b ^c"), ..Choice::default() };
    let agent = Agent::choose(choice, &files).unwrap().with_environment(environment);
    let instructions = "a \"b\" 'c' %PATH% & d | $(e) ^ \\ é\r\nf\n".repeat(6000);
    let prompt = &Prompt { command: None, instructions, data: Vec::new(), project: None };
    let (env, transcript) = (&[(RECEIVED.to_owned(), received.clone().into())], &cwd.join("transcript"));
    let (allowed, timeout) = (&["make a\nmake b".to_owned()], Duration::from_secs(120));
    let call = Call { cwd, prompt, env, allowed, web: false, timeout, mark: "shim", transcript, budget_usd: None };

    let reply = agent.run(&call, &mut |_| {}).unwrap();
    assert_eq!(reply.ending, Ending::Finished);
    assert!(reply.text.ends_with("\n--model=a&b ^c") && reply.text.contains("Bash(make b *)"), "{}", reply.text);
    let intended = agent.preview(prompt, &files);
    assert!(intended.len() > 200_000 && std::fs::read(received).unwrap() == intended.as_bytes());
}
