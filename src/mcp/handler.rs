//! The protocol's side of a tool call: its arguments, its progress, its cancellation and its result.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use rmcp::{
    ErrorData, RoleServer, ServerHandler,
    model::{
        CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, JsonObject,
        ListToolsResult, PaginatedRequestParams, ProgressNotificationParam, ServerCapabilities, ServerConfig, Tool,
        ToolAnnotations,
    },
    schemars::JsonSchema,
    service::RequestContext,
};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::{task::spawn_blocking, time::timeout};

use super::{
    progress::Progress,
    tools::{Ask, Check, Search, Tools},
};
use crate::domain::Cancel;

/// How often a call is looked at.
const TICK: Duration = Duration::from_millis(250);
/// Progress is repeated this often, since a client may give up on a silent call.
const HEARTBEAT: Duration = Duration::from_secs(5);

const ASK: &str = "Puts a hard medical, legal or financial question to a council of local models, which answer from \
    the user's documents and cite them. It can take minutes. Pass on the warnings and notes that come with the answer.";
const CHECK: &str = "Recomputes the sums in a text, such as a draft of yours, and looks for its figures, quotations \
    and citations in the user's documents. It is quick, uses no model and does not judge reasoning.";
const SEARCH: &str = "Finds the passages of the user's documents that bear on a query, by words and by meaning, and \
    gives each with its file and page. The best come first, whether or not any is relevant.";

pub struct Handler {
    pub tools: Arc<Tools>,
    /// Cancels every call.
    pub closing: Cancel,
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("council", env!("CARGO_PKG_VERSION")))
            .with_instructions(self.tools.scope.to_string())
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(vec![
            self.describe::<Ask>("ask", ASK, !self.tools.saves),
            self.describe::<Check>("check", CHECK, true),
            self.describe::<Search>("search", SEARCH, true),
        ]))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let arguments = request.arguments.unwrap_or_default();
        let outcome = match &*request.name {
            "ask" => self.call(Tools::ask, arguments, &context).await,
            "check" => self.call(Tools::check, arguments, &context).await,
            "search" => self.call(Tools::search, arguments, &context).await,
            other => return Err(ErrorData::invalid_params(format!("there is no tool `{other}`"), None)),
        };
        // A fault is a result, so that the assistant reads it and can do better.
        let fault = |error| CallToolResult::error(vec![ContentBlock::text(format!("{error:#}"))]);
        Ok(outcome.map_or_else(fault, CallToolResult::structured).into())
    }
}

impl Handler {
    /// Not every client shows its model the server's instructions, so each description has the scope too.
    fn describe<T: JsonSchema + 'static>(&self, name: &'static str, purpose: &str, read_only: bool) -> Tool {
        Tool::new(name, format!("{purpose} {}", self.tools.scope), JsonObject::new())
            .with_input_schema::<T>()
            .with_annotations(ToolAnnotations::new().read_only(read_only).destructive(false).open_world(false))
    }

    async fn call<T: DeserializeOwned + Send + 'static>(
        &self,
        tool: fn(&Tools, T, &Progress) -> Result<Value>,
        arguments: JsonObject,
        context: &RequestContext<RoleServer>,
    ) -> Result<Value> {
        let arguments = serde_json::from_value(arguments.into()).context("bad arguments")?;
        let (tools, progress) = (self.tools.clone(), Arc::new(Progress::default()));
        let watched = Watched(progress.clone());
        let mut work = spawn_blocking(move || tool(&tools, arguments, &progress));
        let (mut told, mut told_at, mut count) = (String::new(), Instant::now(), 0.0);
        loop {
            if let Ok(outcome) = timeout(TICK, &mut work).await {
                return outcome?;
            }
            if context.ct.is_cancelled() || self.closing.is_set() {
                watched.0.cancel.set();
                continue;
            }
            let message = watched.0.message();
            let is_due = message != told || told_at.elapsed() >= HEARTBEAT;
            if let Some(token) = context.meta.get_progress_token().filter(|_| is_due) {
                (told, told_at, count) = (message, Instant::now(), count + 1.0);
                _ = context
                    .peer
                    .notify_progress(ProgressNotificationParam::new(token, count).with_message(&told))
                    .await;
            }
        }
    }
}

/// Cancels a call that nobody waits for any more.
struct Watched(Arc<Progress>);

impl Drop for Watched {
    fn drop(&mut self) {
        self.0.cancel.set();
    }
}
