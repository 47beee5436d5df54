use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, builder::RangedU64ValueParser};
use serde_json::json;

use super::{Exit, Invocation, interrupt, output};
use crate::web::{
    serve::{QueueLimits, Server, ServerOptions},
    shared_folders::SharedFolders,
};

const EXAMPLES: &str = "Examples:
  council serve                              then open the link that it prints
  council serve --cabinet small --port 0     the demonstration's models, on any free port
  COUNCIL_TOKEN=… council serve              a token of your own, for the link and as the API key";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Serve {
    /// Folders whose files the pages may add to a matter by path
    #[arg(value_name = "FOLDER")]
    folders: Vec<PathBuf>,
    /// The port; 0 takes any that is free
    #[arg(long, default_value = "8000")]
    port: u16,
    /// The most questions that may wait
    #[arg(long, value_name = "N", default_value = "32", value_parser = RangedU64ValueParser::<usize>::new().range(2..=100))]
    queue: usize,
    /// The most runs started in a minute
    #[arg(long, value_name = "N", default_value = "60", value_parser = RangedU64ValueParser::<usize>::new().range(2..))]
    rate: usize,
}

impl Serve {
    pub fn run(self, invocation: &Invocation) -> Result<Exit> {
        let (common, mut config) = (&invocation.common, invocation.config()?);
        let cabinet = invocation.cabinet_in(&config)?;
        config.prefer(common.cabinet.as_deref(), common.council.as_deref());
        let options = ServerOptions {
            port: self.port,
            engine: invocation.engine_options(),
            policy: invocation.policy(),
            limits: QueueLimits { queue: self.queue, runs_a_minute: self.rate },
            folders: SharedFolders::new(&invocation.home, &self.folders)?,
        };
        let server = Server::bind(invocation.home.clone(), config, options)?;
        let (cancel, origin) = (interrupt::listen()?, server.origin());
        if common.json {
            output::json(&json!({ "link": server.link(), "origin": origin, "token": server.token() }))?;
        } else {
            output::line(server.link())?;
        }
        output::note(&format!(
            "Open that link in a browser. OpenAI clients take {origin}/v1, with the link's token as their key.\n\
             Cabinet {}. Ctrl-C stops the server.",
            output::cabinet_label(&cabinet.name, cabinet.note.as_ref())
        ));
        server.run(&cancel)?;
        Ok(Exit::Interrupted)
    }
}
