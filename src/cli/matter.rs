//! `council matter`: a client's documents, standing facts and conversations.

use std::{
    io::{self, IsTerminal},
    path::PathBuf,
};

use anyhow::Result;
use clap::{Args, Subcommand};

use super::{Exit, Invocation, output, runs::local_time, sweeps};
use crate::{
    domain::text,
    driver::RunService,
    matters::{self, Contents, Matter, Matters},
    refuse,
    runs::Conversation,
};

const EXAMPLES: &str = "Examples:
  council matter new Harbour lease.pdf mail/ --fact \"The client is the tenant.\"
  council ask --matter Harbour \"Can we leave the lease early?\"
  council ask --matter Harbour --follow-up last \"And if we sublet?\"
  council matter add Harbour --run last        move a conversation that has no matter";

#[derive(Subcommand)]
#[command(after_help = EXAMPLES)]
pub enum MatterCommand {
    /// Start a matter
    New(Change),
    /// List the matters
    List,
    /// Show a matter's documents, facts, names and conversations
    Show {
        /// The matter
        name: String,
        /// The most conversations to list
        #[arg(long, value_name = "N", default_value = "50")]
        limit: usize,
    },
    /// Add documents, facts, names or conversations
    Add(Change),
    /// Remove documents, facts, names or conversations
    Remove(Change),
    /// Delete a matter with its runs and uploads, but not your own files
    Delete {
        /// The matter
        name: String,
        /// Do not ask first
        #[arg(long)]
        yes: bool,
    },
}

#[derive(Args)]
pub struct Change {
    /// The matter
    name: String,
    /// Files or folders, read again at each question
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The same, as `ask` takes them
    #[arg(short, long = "file", value_name = "PATH", hide = true)]
    files: Vec<PathBuf>,
    /// A fact for every question; remove it by its text or number. Repeatable
    #[arg(long = "fact", value_name = "TEXT")]
    facts: Vec<String>,
    /// A name to mask under --redact. Repeatable
    #[arg(long = "mask", value_name = "NAME")]
    private_names: Vec<String>,
    /// A run to move, with its conversation. Repeatable
    #[arg(long = "run", value_name = "ID")]
    runs: Vec<String>,
}

impl MatterCommand {
    pub fn run(self, invocation: &Invocation) -> Result<Exit> {
        let (service, json) = (RunService::new(&invocation.home), invocation.common.json);
        let matters = &service.matters;
        match self {
            Self::New(change) => change.apply(&service, Matters::create, true, json),
            Self::Add(change) => change.required()?.apply(&service, Matters::add, true, json),
            Self::Remove(change) => change.required()?.apply(&service, Matters::remove, false, json),
            Self::List => list(matters, json),
            Self::Show { name, limit } => show(&matters.open(&name)?, limit, json),
            Self::Delete { name, yes } => delete(&service, &name, yes, json),
        }?;
        Ok(Exit::Complete)
    }
}

impl Change {
    fn contents(&self) -> Contents {
        let (facts, private_names) = (self.facts.clone(), self.private_names.clone());
        Contents { paths: [&self.paths[..], &self.files].concat(), facts, private_names, uploads: Vec::new() }
    }

    fn required(self) -> Result<Self> {
        if self.contents().is_empty() && self.runs.is_empty() {
            refuse!("give a path, --fact, --mask or --run");
        }
        Ok(self)
    }

    /// The runs go into the matter if `inward`, and otherwise out of it.
    fn apply(
        self,
        service: &RunService,
        change: fn(&Matters, &str, Contents) -> Result<Matter>,
        inward: bool,
        json: bool,
    ) -> Result<()> {
        let name = Some(self.name.as_str());
        let (from, to) = if inward { (None, name) } else { (name, None) };
        let runs = self.runs.iter().map(|given| Ok(service.resolve(from, given)?.1)).collect::<Result<Vec<_>>>()?;
        let matter = change(&service.matters, &self.name, self.contents())?;
        for id in runs {
            let moved = service.holding(&id)?.move_conversation(&id, to)?;
            let place = matters::place(to.and(Some(&matter.name)));
            moved.iter().for_each(|id| output::note(&format!("Run {id} is now {place}.")));
        }
        if json { output::json(&matter) } else { output::line(describe(&matter)) }
    }
}

fn list(matters: &Matters, json: bool) -> Result<()> {
    let listing = matters.list()?;
    listing.unreadable.iter().for_each(output::warn);
    if json {
        return output::json(&listing);
    } else if listing.matters.is_empty() {
        return output::line("There are no matters yet. Start one with `council matter new NAME`.");
    }
    let rows = listing.matters.into_iter().map(|matter| {
        let [documents, facts, runs] = [matter.documents, matter.facts, matter.runs].map(|count| count.to_string());
        [matter.name, documents, facts, runs, matter.last_asked.map_or("-".into(), local_time)]
    });
    output::table(["Matter", "Documents", "Facts", "Runs", "Last asked"], rows)
}

fn show(matter: &Matter, limit: usize, json: bool) -> Result<()> {
    let overview = matter.overview(limit)?;
    let found = &overview.conversations;
    found.unreadable.iter().for_each(output::warn);
    if json {
        return output::json(&overview);
    }
    output::line(format!("{}\n", describe(matter)))?;
    if found.conversations.is_empty() && !found.has_more {
        return output::line("Nothing has been asked in it yet.");
    }
    let row = |Conversation { first_question, turns, latest }: &Conversation| {
        [latest.id.clone(), local_time(latest.created), turns.to_string(), text::shorten(first_question, 48)]
    };
    output::table(["Latest run", "Asked", "Turns", "Conversation"], found.conversations.iter().map(row))?;
    if found.has_more { output::line("\nOlder runs are not listed; raise --limit to see them.") } else { Ok(()) }
}

fn describe(matter: &Matter) -> String {
    let path = |path: &PathBuf| format!("{}{}", path.display(), if path.exists() { "" } else { " (missing)" });
    let uploads = matter.uploads.iter().map(|name| format!("{name} (uploaded)"));
    let sections: [(&str, Vec<String>); 3] = [
        ("Documents", matter.paths.iter().map(path).chain(uploads).collect()),
        ("Facts", (1..).zip(&matter.facts).map(|(number, fact)| format!("{number}. {fact}")).collect()),
        ("Names masked under --redact", matter.private_names.iter().cloned().collect()),
    ];
    let filled = sections.iter().filter(|(_, lines)| !lines.is_empty());
    let sections: String = filled.map(|(title, lines)| format!("\n\n{title}\n  {}", lines.join("\n  "))).collect();
    format!("Matter {}{sections}", matter.name)
}

fn delete(service: &RunService, name: &str, yes: bool, json: bool) -> Result<()> {
    if !yes && io::stdin().is_terminal() {
        confirm(&service.matters.open(name)?)?;
    }
    let deletion = service.delete_matter(name)?;
    output::note(&format!("Deleted the matter `{name}` and its {}.", text::counted(deletion.deleted.len(), "run")));
    sweeps::warn_of_copies(&deletion);
    if json { output::json(&deletion) } else { Ok(()) }
}

fn confirm(matter: &Matter) -> Result<()> {
    let runs = text::counted(matter.store().ids()?.len(), "run");
    output::note(&format!("Delete the matter `{}` and its {runs} for good? [y/N]", matter.name));
    let reply = io::stdin().lines().next().transpose()?.unwrap_or_default();
    if !["y", "yes"].contains(&reply.trim().to_lowercase().as_str()) {
        refuse!("nothing was deleted");
    }
    Ok(())
}
