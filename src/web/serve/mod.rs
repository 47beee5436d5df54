//! `council serve`: pages and an API on loopback.
//!
//! A request becomes a run, and waits on the [`docket`]. One thread, the [`clerk`], owns the models and drives the
//! runs. It appends their events to each run's [`live`] log, which every client reads at its own pace.

mod api;
mod board;
mod chat;
mod clerk;
mod docket;
mod fault;
mod guard;
mod holdings;
mod live;
mod order;
mod pace;
mod pages;
mod pairs;
mod posted;
mod token;

use std::{
    net::{Ipv4Addr, TcpListener},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    thread,
    time::Duration,
};

use anyhow::{Context, Result, anyhow};
use axum::{Router, http::StatusCode, middleware};
use tokio::{runtime, sync::oneshot, task::spawn_blocking, time};

pub use self::docket::Limits;
use self::{
    docket::Docket,
    fault::{Fault, Reply},
    holdings::Holdings,
    token::Token,
};
use crate::{
    cabinet::{Config, Home},
    domain::{Cancel, Run, Status},
    driver::Standby,
    regex,
    remote::Reach,
    runs::Store,
};

/// How long clients get to read the end of their streams, once the models are freed.
const FAREWELL: Duration = Duration::from_millis(300);

pub struct Options {
    /// 0 takes any that is free.
    pub port: u16,
    pub memory_budget: Option<u64>,
    pub reach: Reach,
    pub limits: Limits,
}

/// Has its port, and answers nobody until it is run.
pub struct Server {
    listener: TcpListener,
    app: Shared,
}

/// What the handlers and the clerk share.
struct App {
    home: Home,
    config: Config,
    /// With the port that was really taken.
    options: Options,
    store: Store,
    token: Token,
    /// The secret start of a browser's addresses, which admits it in place of the token. A cookie would not do, since
    /// browsers send one to every port of a host. It is new at each start, since an open tab goes on sending it to
    /// whoever has the port next.
    root: String,
    docket: Docket,
    holdings: Mutex<Holdings>,
}

type Shared = Arc<App>;

impl Server {
    pub fn bind(home: Home, config: Config, options: Options) -> Result<Self> {
        let (token, store, port) = (Token::find(&home)?, Store::new(&home), options.port);
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
            .with_context(|| format!("cannot listen on 127.0.0.1:{port} (choose another with --port)"))?;
        let app = App {
            docket: Docket::new(store.clone(), options.limits),
            options: Options { port: listener.local_addr()?.port(), ..options },
            root: format!("/{}", token::random()?),
            holdings: Mutex::default(),
            home,
            config,
            store,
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
            let clerk = scope.spawn(|| clerk::work(&app));
            while !cancel.is_set() && !clerk.is_finished() {
                thread::sleep(Duration::from_millis(50));
            }
            app.docket.close();
            clerk.join()
        });
        drop(stop);
        runtime.block_on(async { _ = time::timeout(FAREWELL, serving).await });
        worked.map_err(|_| anyhow!("the thread that runs the models failed"))
    }
}

fn router(app: Shared) -> Router {
    let routes = (pages::routes().merge(api::routes()).merge(chat::routes()))
        .fallback(async || Fault::new(StatusCode::NOT_FOUND, "there is nothing at this address"))
        .layer(posted::limit())
        .with_state(app.clone());
    Router::new().fallback_service(routes).layer(middleware::from_fn_with_state(app, guard::guard))
}

impl App {
    fn standby(&self) -> Standby {
        Standby::new(self.home.clone(), self.options.memory_budget, self.options.reach)
    }

    /// Does work that reads files or takes long, away from the threads that tend the connections.
    async fn off_thread<T: Send + 'static>(
        self: Arc<Self>,
        work: impl FnOnce(&Self) -> Reply<T> + Send + 'static,
    ) -> Reply<T> {
        spawn_blocking(move || work(&self)).await?
    }

    /// Refuses an id that is not a saved run's, and so any that would lead out of the folder.
    fn find(&self, id: &str) -> Reply<()> {
        let found = is_file_name(id) && self.store.path(id).exists();
        if found { Ok(()) } else { Err(Fault::new(StatusCode::NOT_FOUND, format!("there is no run `{id}`"))) }
    }

    /// Refuses a run that this server or another process is making.
    fn ensure_idle(&self, id: &str) -> Reply<()> {
        let running = self.record(id).is_ok_and(|run| run.status == Status::Running);
        if running { Err(Fault::still_running(id)) } else { Ok(()) }
    }

    fn record(&self, id: &str) -> Reply<Run> {
        self.find(id)?;
        // Asked first, since a run that is passed to the driver is unlocked for a moment.
        let live = self.docket.live(id).is_some();
        let run = self.store.load(id)?;
        Ok(Run { status: live::status(run.status, live), ..run })
    }
}

fn is_file_name(id: &str) -> bool {
    regex!(r"^\w[\w.-]{0,100}$").is_match(id)
}

/// Nothing here is left half changed by a panic, and one request's must not fail all the rest.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
