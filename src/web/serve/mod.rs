//! `council serve`: pages and an API on loopback.
//!
//! A request becomes a job, and waits in the [`queue`]. One thread, the [`worker`], owns the models and drives the
//! runs. It appends their events to each run's [`live`] log, which every client reads at its own pace.

mod api;
mod app;
mod error;
mod eta;
mod export;
mod extract;
mod guard;
mod live;
mod matters;
mod memory_status;
mod openai;
mod pages;
mod pairs;
mod progress;
mod queue;
mod requests;
mod token;
mod worker;

use std::{
    net::{Ipv4Addr, TcpListener},
    sync::{Arc, Mutex},
    thread,
    time::Duration,
};

use anyhow::{Context, Result, anyhow};
use axum::{Router, http::StatusCode, middleware};
use tokio::{runtime, sync::oneshot, time};

pub use self::{app::ServerOptions, queue::QueueLimits};
use self::{
    app::{App, SharedApp},
    error::ApiError,
    queue::RunQueue,
    token::AccessToken,
};
use crate::{
    cabinet::{Config, Home},
    domain::Cancel,
    driver::RunService,
    runs::RunIndex,
};

/// How long clients get to read the end of their streams, once the models are freed.
const DRAIN_TIME: Duration = Duration::from_millis(300);

/// Has its port, and answers nobody until it is run.
pub struct Server {
    listener: TcpListener,
    app: SharedApp,
}

impl Server {
    pub fn bind(home: Home, config: Config, options: ServerOptions) -> Result<Self> {
        let (token, port) = (AccessToken::find(&home)?, options.port);
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
            .with_context(|| format!("cannot listen on 127.0.0.1:{port} (choose another with --port)"))?;
        let app = App {
            queue: RunQueue::new(options.limits),
            options: ServerOptions { port: listener.local_addr()?.port(), ..options },
            root: format!("/{}", token::random()?),
            memory_status: Mutex::default(),
            runs: RunService::new(&home),
            index: RunIndex::default(),
            home,
            config,
            token,
        };
        Ok(Self { listener, app: Arc::new(app) })
    }

    pub fn origin(&self) -> String {
        format!("http://127.0.0.1:{}", self.app.options.port)
    }

    pub fn token(&self) -> &str {
        self.app.token.secret()
    }

    /// Signs a browser in.
    pub fn link(&self) -> String {
        let token: String = url::form_urlencoded::byte_serialize(self.token().as_bytes()).collect();
        format!("{}/?token={token}", self.origin())
    }

    /// Serves until `cancel` is set. When this returns, unfinished runs are saved as interrupted and no model is alive.
    pub fn run(self, cancel: &Cancel) -> Result<()> {
        let Self { listener, app } = self;
        let runtime =
            runtime::Builder::new_multi_thread().worker_threads(2).max_blocking_threads(8).enable_all().build()?;
        listener.set_nonblocking(true)?;
        let listener = runtime.block_on(async { tokio::net::TcpListener::from_std(listener) })?;
        let (stop, stopped) = oneshot::channel::<()>();
        let serving = axum::serve(listener, router(app.clone())).with_graceful_shutdown(async { _ = stopped.await });
        let serving = runtime.spawn(serving.into_future());

        let worked = thread::scope(|scope| {
            let worker = scope.spawn(|| worker::work(&app));
            while !cancel.is_set() && !worker.is_finished() {
                thread::sleep(Duration::from_millis(50));
            }
            app.queue.close();
            worker.join()
        });
        drop(stop);
        runtime.block_on(async { _ = time::timeout(DRAIN_TIME, serving).await });
        worked.map_err(|_| anyhow!("the thread that runs the models failed"))
    }
}

fn router(app: SharedApp) -> Router {
    let routes = (pages::routes().merge(api::routes()).merge(matters::routes()).merge(openai::routes()))
        .fallback(async || ApiError::new(StatusCode::NOT_FOUND, "there is nothing at this address"))
        .layer(extract::limit())
        .with_state(app.clone());
    Router::new().fallback_service(routes).layer(middleware::from_fn_with_state(app, guard::guard))
}
