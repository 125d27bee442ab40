//! Runs a forge's command-line client under a time limit, and turns its failures into ours.

use std::collections::HashMap;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use anyhow::Result;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::Kind;
use super::locate::{Place, configured_host, folder_in};
use crate::error::{Code, Exit, Failure};
use crate::fail;
use crate::process::{self, End, Excerpt, Flow, Job, Stream};

const TIME_LIMIT: Duration = Duration::from_secs(120);
const MESSAGE_BYTES: usize = 2000;
/// How the clients say that there is no login, or that it was refused.
const LOGGED_OUT_STATUS: i32 = 4;
const LOGGED_OUT_WORDS: [&str; 2] = ["HTTP 401", "Unauthenticated"];

/// The variables that a [`super::Forge`] and its client see.
#[derive(Clone)]
pub enum Environment {
    Inherited,
    Only(Vec<(String, String)>),
}

impl Environment {
    pub(super) fn get(&self, name: &str) -> Option<String> {
        let value = match self {
            Environment::Inherited => std::env::var(name).ok(),
            Environment::Only(variables) => variables.iter().rfind(|pair| pair.0 == name).map(|pair| pair.1.clone()),
        };
        value.filter(|value| !value.is_empty())
    }
}

#[derive(Clone)]
pub(super) struct Client {
    pub kind: &'static Kind,
    pub place: Place,
    pub cwd: PathBuf,
    pub environment: Environment,
    /// The repository that a branch is pushed to. The entry without a name is for all other branches.
    pub sources: HashMap<Option<String>, Place>,
}

impl Client {
    pub fn source(&self, branch: &str) -> &Place {
        self.sources.get(&Some(branch.to_owned())).or(self.sources.get(&None)).unwrap_or(&self.place)
    }

    /// The folder that the client's own variable gives for this host.
    pub fn configured_folder(&self) -> Option<String> {
        let is_this_host = configured_host(self.kind, &self.environment).as_ref() == Some(&self.place.host);
        folder_in(&self.environment.get(self.kind.host_variable).filter(|_| is_this_host)?)
    }

    /// Runs the client and passes on each line of its stdout.
    pub fn stream(&self, args: &[&str], stdin: &[u8], on_line: &mut dyn FnMut(&[u8])) -> Result<()> {
        let job = Job { command: self.command(args)?, stdin, timeout: TIME_LIMIT, mark: "forge" };
        let mut errors = Excerpt::new(MESSAGE_BYTES);
        let end = process::supervise(job, &mut |stream, line| {
            match stream {
                Stream::Out => on_line(line),
                Stream::Err => errors.push_line(line),
            }
            Flow::Continue
        })?;
        if end.success() { Ok(()) } else { Err(self.failure(end, &errors.into_text()).into()) }
    }

    /// The client's stdout without its line ends, which mean nothing in JSON or after a URL.
    pub fn output(&self, args: &[&str], stdin: &[u8]) -> Result<String> {
        let mut output = Vec::new();
        self.stream(args, stdin, &mut |line| output.extend_from_slice(line))?;
        Ok(String::from_utf8_lossy(&output).into_owned())
    }

    pub fn json<T: DeserializeOwned>(&self, args: &[&str]) -> Result<T> {
        self.understood(serde_json::from_str(&self.output(args, &[])?))
    }

    pub fn get<T: DeserializeOwned>(&self, endpoint: &str) -> Result<T> {
        self.json(&["api", endpoint])
    }

    /// Every page of a list.
    pub fn get_all<T: DeserializeOwned>(&self, endpoint: &str) -> Result<Vec<T>> {
        let output = self.output(&["api", endpoint, "--paginate"], &[])?;
        let pages: serde_json::Result<Vec<Vec<T>>> = serde_json::Deserializer::from_str(&output).into_iter().collect();
        Ok(self.understood(pages)?.into_iter().flatten().collect())
    }

    pub fn send(&self, method: &str, endpoint: &str, body: &Value) -> Result<Value> {
        let args = ["api", endpoint, "--method", method, "--header", "Content-Type: application/json", "--input", "-"];
        self.understood(serde_json::from_str(&self.output(&args, body.to_string().as_bytes())?))
    }

    /// The `data` of a GraphQL answer that has no errors.
    pub fn graphql(&self, query: &str, variables: Value) -> Result<Value> {
        let mut answer = self.send("POST", "graphql", &json!({"query": query, "variables": variables}))?;
        match answer["errors"][0]["message"].as_str() {
            Some(message) => Err(self.unavailable(message).into()),
            None => Ok(answer.get_mut("data").map(Value::take).unwrap_or_default()),
        }
    }

    pub fn read<T: DeserializeOwned>(&self, value: &Value) -> Result<T> {
        self.understood(T::deserialize(value))
    }

    pub fn understood<T, E: std::fmt::Display>(&self, parsed: Result<T, E>) -> Result<T> {
        parsed.map_err(|error| self.unavailable(&format!("its answer was not understood: {error}")).into())
    }

    fn command(&self, args: &[&str]) -> Result<Command> {
        let Kind { program, name, .. } = self.kind;
        let Ok(path) = which::which_in(program, self.environment.get("PATH"), &self.cwd) else {
            fail!(
                ForgeMissing,
                format!("{program} is not installed, and pull requests on {name} need it"),
                format!("Install {program}, or land without a pull request: `git config speckit.land local`."),
            );
        };
        let mut command = Command::new(path);
        if let Environment::Only(variables) = &self.environment {
            command.env_clear().envs(variables.iter().cloned());
        }
        command.args(args).current_dir(&self.cwd).env("NO_COLOR", "1").envs(self.kind.quiet.iter().copied());
        // These would put colour or a trace into what is parsed.
        for variable in ["CLICOLOR_FORCE", "GH_FORCE_TTY", "DEBUG"] {
            command.env_remove(variable);
        }
        let host = &self.place.host;
        // The user's own value may hold a protocol or a folder as well.
        if configured_host(self.kind, &self.environment).as_ref() != Some(host) {
            command.env(self.kind.host_variable, host);
        }
        // The option takes no port.
        if let Some(option) = self.kind.host_option.filter(|_| args[0] == "api" && !host.contains(':')) {
            command.arg(format!("{option}={host}"));
            // With the option, the client overlooks the folder in its variable.
            command.envs(self.kind.folder_variable.zip(self.configured_folder()));
        }
        Ok(command)
    }

    fn failure(&self, end: End, stderr: &str) -> Failure {
        let Kind { program, .. } = self.kind;
        let host = &self.place.host;
        let said = stderr.split_whitespace().collect::<Vec<_>>().join(" ");
        let logged_out = end == End::Exited(LOGGED_OUT_STATUS) || LOGGED_OUT_WORDS.iter().any(|w| said.contains(w));
        match end {
            End::Interrupted => Failure::new(Code::Interrupted, format!("{program} was interrupted"), "Run it again.")
                .exit(Exit::Interrupted),
            End::TimedOut => self.unavailable(&format!("no answer in {}", humantime::format_duration(TIME_LIMIT))),
            _ if logged_out => Failure::new(
                Code::ForgeLoggedOut,
                format!("{program} is not logged in to {host}: {said}"),
                format!("Run `{program} auth login --hostname {host}`."),
            ),
            _ if said.is_empty() => self.unavailable("it gave no reason"),
            _ => self.unavailable(&said),
        }
    }

    fn unavailable(&self, reason: &str) -> Failure {
        let (program, Place { host, path, .. }) = (self.kind.program, &self.place);
        Failure::new(
            Code::ForgeUnavailable,
            format!("{program} failed for {host}/{path}: {reason}"),
            format!("Fix the cause above or wait, then try again. `{program} auth status` checks the connection."),
        )
    }
}

/// `None` when the forge answered that the thing is not there, is gone, or is not ours to see.
pub(super) fn optional<T>(result: Result<T>) -> Result<Option<T>> {
    let absent = |message: String| {
        ["HTTP 403", "HTTP 404", "HTTP 410"].iter().any(|status| message.contains(status))
            && !message.contains("rate limit")
    };
    match result {
        Err(error) if absent(error.to_string()) => Ok(None),
        other => other.map(Some),
    }
}

/// `text` as one segment or one query value of an endpoint.
pub(super) fn escape(text: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    utf8_percent_encode(text, RESERVED).to_string()
}

/// A string member of an answer, empty where the forge gives null or nothing.
pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The items of a GraphQL connection.
pub(super) fn nodes(connection: &Value) -> &[Value] {
    connection["nodes"].as_array().map_or(&[], Vec::as_slice)
}

/// Where the next page of a GraphQL connection starts, if there is one.
pub(super) fn next_page(connection: &Value) -> Option<Value> {
    let info = &connection["pageInfo"];
    (info["hasNextPage"] == true).then(|| info["endCursor"].clone())
}
