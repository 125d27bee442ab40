//! One call of an agent, from its command line to its reply.

use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};

use super::allowlist::Allowlist;
use super::clis::{Cli, Launch, claude};
use super::event::{self, headline};
use super::inputs::Inputs;
use super::listener::Listener;
use super::transcript::Transcript;
use super::{Agent, Call, Ending, Kind, Reply, Usage, custom};
use crate::files::Disk;
use crate::process::{self, End, Excerpt, Flow, Job, Stream};
use crate::spec::docs::reply;

/// How long a CLI may take to exit after its final result.
const CLI_GRACE: Duration = Duration::from_secs(10);
/// A script may have more to do after the agent that it wraps.
const SCRIPT_GRACE: Duration = Duration::from_secs(30);
const MAX_STDERR_BYTES: usize = 16 << 10;

/// How a process ended, and what it printed that was no event.
struct Outcome {
    end: End,
    stdout: String,
    stderr: String,
}

impl Agent {
    /// Runs the agent to its end. An error means that it could not be started.
    pub fn run(&self, call: &Call, activity: &mut dyn FnMut(&str)) -> Result<Reply> {
        if call.budget_usd.is_some_and(|budget| budget <= 0.0) {
            return Ok(Reply {
                ending: Ending::OverBudget,
                text: String::new(),
                usage: Usage::default(),
                denied: vec![],
                lingered: false,
            });
        }
        let grace = if self.cli().is_some() { CLI_GRACE } else { SCRIPT_GRACE };
        let mut listener = Listener::new(call.cwd, grace, call.budget_usd, activity);
        let outcome = match &self.kind {
            Kind::Cli(cli) => self.run_cli(cli, call, &mut listener)?,
            Kind::Custom(script) => self.run_script(script, call, &mut listener)?,
        };
        Ok(listener.reply(outcome.end, outcome.stdout, &outcome.stderr))
    }

    fn run_cli(&self, cli: &Cli, call: &Call, listener: &mut Listener) -> Result<Outcome> {
        let mut command = self.program(cli, call.cwd)?;
        let prompt = call.prompt.render(Some(cli), &Disk(call.cwd.to_owned()));
        let _inputs = Inputs::write(call.cwd, &prompt.inputs)?;
        let scratch = tempfile::tempdir().context("cannot create a temporary folder")?;
        let allowlist = Allowlist::new(
            call.cwd,
            call.prompt.project.as_deref(),
            call.allowed,
            prompt.inputs.iter().map(|(path, _)| path.as_str()),
        );
        let launch =
            Launch { agent: self, call, allowlist, command: prompt.command.as_deref(), scratch: scratch.path() };
        (cli.configure)(&mut command, &launch)?;
        command.args(self.model.iter().map(|model| format!("--model={model}"))).args(&self.extra_args);
        let outcome = supervise(command, &prompt.stdin, call, &mut |stream, line| match stream {
            Stream::Out => {
                event::object(line).map_or((Flow::Continue, true), |it| (listener.hear((cli.read)(&it)), false))
            }
            Stream::Err => (listener.hear((cli.read_stderr)(line)), true),
        })?;
        let code = if let End::Exited(code) = outcome.end { Some(code) } else { None };
        listener.hear_afterwards((cli.read_exit)(scratch.path(), code));
        Ok(outcome)
    }

    fn run_script(&self, script: &str, call: &Call, listener: &mut Listener) -> Result<Outcome> {
        let mut command = self.place(process::shell(script), call.cwd);
        command.arg("sh").args(&self.extra_args).envs(self.model.iter().map(|model| ("SPECKIT_MODEL", model)));
        let prompt = call.prompt.plain(&Disk(call.cwd.to_owned()));
        let outcome = supervise(command, &prompt, call, &mut |stream, line| {
            let events = event::object(line).filter(|_| stream == Stream::Out).map(|line| claude::read(&line));
            match events.filter(|events| !events.is_empty()) {
                Some(events) => (listener.hear(events), false),
                None => (listener.hear_text(line), true),
            }
        })?;
        if outcome.end == End::Exited(custom::NOT_FOUND) {
            let cause = outcome.stderr.lines().rev().find_map(headline);
            return Err(custom::missing(cause.as_deref().unwrap_or("the shell exited with status 127")).into());
        }
        if !listener.has_verdict() {
            listener.hear_afterwards(custom::read_closing_object(&outcome.stdout));
            // The block that prompts ask for is the last thing in a reply.
            if outcome.end == End::TimedOut
                && outcome.stdout.trim_end().ends_with("```")
                && matches!(reply::data(&outcome.stdout), Ok(Some(_)))
            {
                listener.hear_afterwards([event::Event::Ended(Ending::Finished)]);
            }
        }
        Ok(outcome)
    }
}

/// `on_line` says how to go on, and whether the line is ordinary output that is to be kept.
fn supervise(
    mut command: Command,
    stdin: &str,
    call: &Call,
    on_line: &mut dyn FnMut(Stream, &str) -> (Flow, bool),
) -> Result<Outcome> {
    command.envs(call.env.iter().map(|(name, value)| (name, value)));
    let mut transcript = Transcript::open(call.transcript)?;
    let (mut stdout, mut stderr) = (Excerpt::new(crate::limits::REPLY_BYTES), Excerpt::new(MAX_STDERR_BYTES));
    let job = Job { command, stdin: stdin.as_bytes(), timeout: call.timeout, mark: call.mark };
    let end = process::supervise(job, &mut |stream, line| {
        transcript.add(line);
        let (flow, keep) = on_line(stream, &String::from_utf8_lossy(line));
        if keep {
            if stream == Stream::Out { &mut stdout } else { &mut stderr }.push_line(line);
        }
        flow
    })?;
    Ok(Outcome { end, stdout: stdout.into_text(), stderr: stderr.into_text() })
}
