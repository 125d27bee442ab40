//! Several clones of one bare remote, reached by its path or through `git daemon` on loopback.

use std::net::{SocketAddr, TcpListener, TcpStream};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::Value;

use super::sandbox::{Ran, Sandbox};

#[derive(Clone, Copy, Debug)]
pub enum Transport {
    Path,
    Daemon,
}

pub struct Team {
    pub sandbox: Sandbox,
    pub url: String,
    _daemon: Option<Daemon>,
}

/// One clone.
#[derive(Clone)]
pub struct Member<'a> {
    team: &'a Team,
    pub path: PathBuf,
}

impl Team {
    /// Publishes the sandbox's `main` in a new remote.
    pub fn of(sandbox: Sandbox, transport: Transport) -> Team {
        sandbox.sh("git clone -q --bare . ../remote.git");
        let daemon = matches!(transport, Transport::Daemon).then(|| Daemon::start(&sandbox));
        let url = match &daemon {
            Some(daemon) => format!("git://{}/remote.git", daemon.address),
            None => sandbox.root.join("remote.git").display().to_string(),
        };
        Team { sandbox, url, _daemon: daemon }
    }

    /// A remote with one planned feature.
    pub fn new() -> Team {
        Team::of(Sandbox::feature(), Transport::Path)
    }

    /// A clone that shares nothing yet. Its user has its name.
    pub fn clone(&self, name: &str) -> Member<'_> {
        self.sandbox.sh(&format!("git clone -q -c user.name={name} {} ../{name}", self.url));
        self.member(name)
    }

    /// A clone with sync on.
    pub fn join(&self, name: &str) -> Member<'_> {
        let member = self.clone(name);
        member.sync();
        member
    }

    pub fn member(&self, folder: &str) -> Member<'_> {
        Member { team: self, path: self.sandbox.root.join(folder) }
    }

    pub fn remote(&self) -> Member<'_> {
        self.member("remote.git")
    }
}

impl Member<'_> {
    pub fn speckit(&self, args: &str) -> Ran {
        self.team.sandbox.speckit_in(&self.path, args)
    }

    pub fn spawn(&self, args: &str) -> std::process::Child {
        self.team.sandbox.spawn_in(&self.path, args)
    }

    pub fn sh(&self, script: &str) -> String {
        self.team.sandbox.sh_in(&self.path, script)
    }

    #[track_caller]
    pub fn sync(&self) -> Value {
        self.speckit("sync --json").ok().json()
    }

    pub fn status(&self, feature: &str) -> Value {
        self.speckit(&format!("status {feature} --json")).ok().json()["features"][0].take()
    }

    pub fn log(&self) -> Vec<Value> {
        self.speckit("log --json").ok().stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// The feature and the tasks of each accepted step, such as `001-notes T003`.
    pub fn accepted(&self) -> Vec<String> {
        let is_accepted = |event: &Value| event["type"] == "step_passed" && event["step"] == "implement";
        let describe = |event: Value| {
            let ids = event["tasks"].as_array().unwrap().iter().map(|task| task["id"].as_str().unwrap());
            format!("{} {}", event["feature"].as_str().unwrap(), ids.collect::<Vec<_>>().join(" "))
        };
        self.log().into_iter().filter(is_accepted).map(describe).collect()
    }

    /// The worktree that the tool makes in this clone for a feature.
    pub fn worktree(&self, feature: &str) -> Self {
        let path = Path::new(&format!("{}.worktrees", self.path.display())).join(feature);
        Member { team: self.team, path }
    }

    pub fn go_offline(&self) {
        self.sh("git remote set-url origin \"$OUT/unreachable\"");
    }

    pub fn go_online(&self) {
        self.sh(&format!("git remote set-url origin {}", self.team.url));
    }
}

/// Gives each connection to a `git daemon` of its own, so that no port has to be guessed.
struct Daemon {
    address: SocketAddr,
    is_stopped: Arc<AtomicBool>,
}

impl Daemon {
    fn start(sandbox: &Sandbox) -> Daemon {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let daemon = Daemon { address: listener.local_addr().unwrap(), is_stopped: Arc::default() };
        let (is_stopped, env, root) = (daemon.is_stopped.clone(), sandbox.env.clone(), sandbox.root.clone());
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten().take_while(|_| !is_stopped.load(Ordering::Relaxed)) {
                stream.set_nodelay(true).unwrap();
                let [input, output] = [stream.try_clone().unwrap(), stream].map(OwnedFd::from);
                let mut command = Command::new("git");
                command.args(["daemon", "--inetd", "--export-all", "--enable=receive-pack", "--log-destination=none"]);
                command.arg(format!("--base-path={}", root.display())).current_dir(&root).env_clear().envs(&env);
                let mut child = command.stdin(input).stdout(output).stderr(Stdio::null()).spawn().unwrap();
                std::thread::spawn(move || child.wait());
            }
        });
        daemon
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        self.is_stopped.store(true, Ordering::Relaxed);
        let _ = TcpStream::connect(self.address);
    }
}
