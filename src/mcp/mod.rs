//! `council mcp`: the council as tools for an assistant, over standard input and output.
//!
//! The [`handler`] speaks the protocol, and gives each call a thread. There the [`tools`] read what the [`scope`]
//! allows, and take turns with the models.

mod handler;
mod progress;
mod scope;
mod tools;

use std::{sync::Arc, thread, time::Duration};

use anyhow::{Context, Result};
use rmcp::{ServiceExt, service::ServerInitializeError, transport};
use tokio::runtime;

use self::handler::Handler;
pub use self::{scope::Scope, tools::Tools};
use crate::domain::Cancel;

const TICK: Duration = Duration::from_millis(100);

/// Serves one client, until it leaves or `cancel` is set. When this returns, an unfinished run is saved as interrupted
/// and no model is alive.
pub fn serve(tools: Tools, cancel: &Cancel) -> Result<()> {
    let (tools, closing) = (Arc::new(tools), Cancel::default());
    let runtime = runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
    let session = runtime.spawn(session(Handler { tools: tools.clone(), closing: closing.clone() }));
    while !cancel.is_set() && !session.is_finished() {
        tools.unload_if_unwanted();
        thread::sleep(TICK);
    }
    closing.set();
    tools.close();
    let outcome = if session.is_finished() { runtime.block_on(session)? } else { Ok(()) };
    // A read of standard input cannot be stopped, so it is not waited for.
    runtime.shutdown_background();
    outcome
}

async fn session(handler: Handler) -> Result<()> {
    match handler.serve(transport::stdio()).await {
        Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
        started => Ok(started.context("the client did not begin an MCP session")?.waiting().await.map(drop)?),
    }
}
