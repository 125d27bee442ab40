//! The operations as tools of a Model Context Protocol server, on stdin and stdout.
//!
//! One thread speaks the protocol. Each call runs on a thread of its own, opens the repository
//! afresh and can be cancelled by itself, so the server holds no state that could go stale. The
//! runtime is built here and nowhere else, so other commands do not pay for it.

mod call;
mod progress;
mod reply;
mod tools;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig,
};
use rmcp::service::{RequestContext, ServerInitializeError};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use tokio::sync::{RwLock, watch};

use crate::error::{Code, Exit, Failure};
use crate::process::interrupt::{self, Cancellation};
use call::Call;

const INSTRUCTIONS: &str = "Works through the spec-driven features of this git repository. The loop: call `next` with \
    claim=true; do what its `prompt` says, in its `worktree`; call `done` with its `claim`. `done` runs the gates and \
    commits. If it refuses, fix what it names and call it again. Repeat until `next` gives no claim. Where a reply \
    names a `git speckit` command, use the tool of that name. Approving, answering, unblocking and landing are the \
    user's: tell them the command.";

struct Server {
    directory: PathBuf,
    /// Each call holds it for reading while it runs.
    calls: Arc<RwLock<()>>,
}

/// Serves the repository around `directory` until stdin ends or a signal comes.
pub fn serve(directory: PathBuf) -> Result<Exit> {
    interrupt::install();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build()?;
    let calls = Arc::new(RwLock::new(()));
    let served = runtime.block_on(async {
        let signal = tokio::task::spawn_blocking(|| while interrupt::sleep(Duration::from_secs(3600)) {});
        tokio::select! {
            served = converse(Server { directory, calls: calls.clone() }) => served,
            _ = signal => Ok(Exit::Interrupted),
        }
    });
    // This cancels the calls that are left, and does not wait for a read of stdin that may never end.
    runtime.shutdown_background();
    // No gate outlives the server, and no step is left half recorded.
    drop(calls.blocking_write());
    served
}

async fn converse(server: Server) -> Result<Exit> {
    match server.serve((tokio::io::stdin(), tokio::io::stdout())).await {
        Ok(running) => drop(running.waiting().await?),
        // A client may ask what the server supports, and leave.
        Err(ServerInitializeError::ConnectionClosed(_)) => {}
        Err(cause) => {
            let hint = "This command is for an MCP client to start. `git speckit init --mcp` registers it.";
            return Err(Failure::new(Code::BadClient, format!("no MCP session began: {cause}"), hint).into());
        }
    }
    Ok(Exit::Success)
}

/// Cancels a call when nobody waits for its result any more.
struct CancelOnDrop(Cancellation);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("git-speckit", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(tools::list()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let Some(tool) = tools::find(&request.name) else {
            return Err(ErrorData::invalid_params(format!("there is no tool `{}`", request.name), None));
        };
        let (sender, activity) = watch::channel(String::new());
        let (call, running) = (Call::new(self.directory.clone(), sender), self.calls.clone().read_owned().await);
        let awaited = CancelOnDrop(Cancellation::default());
        let cancellation = awaited.0.clone();
        let work = tokio::task::spawn_blocking(move || {
            let _running = running;
            cancellation
                .scope(|| tool(&call, request.arguments.unwrap_or_default()).unwrap_or_else(|why| call.fail(&why)))
        });
        let reply = tokio::select! {
            reply = work => reply.map_err(|cause| ErrorData::internal_error(cause.to_string(), None))?,
            () = context.ct.cancelled() => return Err(ErrorData::internal_error("the call was cancelled", None)),
            never = progress::report(&context, activity) => match never {},
        };
        let content = vec![ContentBlock::text(reply.json)];
        Ok(if reply.is_error { CallToolResult::error(content) } else { CallToolResult::success(content) }.into())
    }
}
