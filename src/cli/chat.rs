//! A conversation in the terminal. The models stay loaded between its turns.

use std::{
    io::{self, IsTerminal},
    path::{Path, PathBuf},
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::Duration,
};

use anyhow::Result;
use clap::Args;
use rustyline::{Behavior, DefaultEditor, error::ReadlineError};

use super::{
    Exit, Invocation, interrupt, output,
    question_options::QuestionOptions,
    run_options::{self, RunOptions},
};
use crate::{
    cabinet::{Config, expand_home},
    documents,
    domain::{Cancel, Document, Run},
    driver::{self, BackendRouter, Question, RunService},
    refuse, regex,
};

/// How often an idle chat looks for another process that wants its memory.
const IDLE_CHECK: Duration = Duration::from_secs(1);

const HELP: &str = "Type a question, or:
  /council QUESTION   convene the whole council, even for a small follow-up
  /file PATH          add a file or folder
  /new                start another conversation
  /quit               leave, as Ctrl-D does. Ctrl-C stops an answer";

#[derive(Args)]
#[command(after_help = HELP)]
pub struct Chat {
    /// More files or folders, after -f
    #[arg(value_name = "PATH", requires = "files")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    asking: QuestionOptions,
    #[command(flatten)]
    options: RunOptions,
}

struct Conversation<'a> {
    chat: &'a Chat,
    invocation: &'a Invocation,
    config: Config,
    service: RunService,
    router: BackendRouter,
    has_announced: bool,
    /// The next question, but for its text. It holds the documents that no answered turn has yet.
    next: Question,
    /// Kept through the next turn, which may end with no answer.
    last: Option<Run>,
}

impl Chat {
    pub fn run(mut self, invocation: &Invocation) -> Result<Exit> {
        self.asking.files.append(&mut self.paths);
        if self.asking.files.iter().any(|path| documents::is_stdin(path)) {
            refuse!("chat reads its questions from standard input; give the document as a file");
        }
        let (service, next) = (RunService::new(&invocation.home), self.asking.question(invocation)?);
        let (last, config) = (service.earlier(&next)?, invocation.config()?);
        let (mut editor, mut router) = (editor(last.as_ref())?, self.options.router(invocation));
        router.keep_warm = true;
        Conversation { chat: &self, invocation, config, service, router, has_announced: false, next, last }
            .hold(&mut editor)
    }
}

/// Its history is client text, so it is kept only in the records.
fn editor(last: Option<&Run>) -> Result<DefaultEditor> {
    // What is typed must not go where the answers are redirected.
    let is_redirected = io::stdin().is_terminal() && !io::stdout().is_terminal();
    let behavior = if is_redirected { Behavior::PreferTerm } else { Behavior::Stdio };
    let mut editor = DefaultEditor::with_config(rustyline::Config::builder().behavior(behavior).build())?;
    if let Some(run) = last {
        for question in run.settings.earlier.iter().flat_map(|earlier| &earlier.questions).chain([&run.question]) {
            editor.add_history_entry(question)?;
        }
    }
    Ok(editor)
}

impl Conversation<'_> {
    /// Ends as its last question did. At a keyboard Ctrl-C stops one answer, and otherwise all that are piped in.
    fn hold(&mut self, editor: &mut DefaultEditor) -> Result<Exit> {
        let (leaving, is_typed, mut exit) = (interrupt::listen()?, io::stdin().is_terminal(), Exit::Complete);
        if is_typed {
            interrupt::remember_terminal();
            output::note(HELP);
        }
        while !leaving.is_set() {
            let line = match self.idle(|| editor.readline(if is_typed { "\n> " } else { "" })) {
                Ok(line) if line.trim() == "/quit" => return Ok(exit),
                Err(ReadlineError::Eof) => return Ok(exit),
                Err(ReadlineError::Interrupted) => continue,
                line => line?,
            };
            editor.add_history_entry(&line)?;
            let mut obey = |cancel| self.obey(line.trim(), cancel);
            let outcome = if is_typed { interrupt::confined_to(obey) } else { obey(leaving.clone()) };
            match outcome.map_err(|error| driver::mask_refusal(self.next.redact, error)) {
                Ok(outcome) => exit = outcome.unwrap_or(exit),
                Err(error) if output::is_broken_pipe(&error) => return Err(error),
                Err(error) => {
                    output::error(&format!("{error:#}"));
                    exit = Exit::of(&error);
                }
            }
        }
        Ok(Exit::Interrupted)
    }

    /// While `wait` runs, the models give way to any other process that is waiting for their memory.
    fn idle<T>(&mut self, wait: impl FnOnce() -> T) -> T {
        let (engine, (waiting, waited)) = (&mut self.router.engine, mpsc::channel::<()>());
        thread::scope(|scope| {
            scope.spawn(move || {
                while waited.recv_timeout(IDLE_CHECK) == Err(RecvTimeoutError::Timeout) {
                    engine.take_if(|engine| engine.planner.blocks_another_process());
                }
            });
            let _waiting = waiting;
            wait()
        })
    }

    /// Gives how a question ended, if the line was one.
    fn obey(&mut self, line: &str, cancel: Cancel) -> Result<Option<Exit>> {
        let (command, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        match command {
            "" => {}
            "/help" => output::note(HELP),
            "/file" => self.add_files(rest.trim())?,
            "/new" if rest.is_empty() => {
                (self.last, self.next) = (None, self.chat.asking.question(self.invocation)?);
                output::note("The next question starts a new conversation.");
            }
            "/new" | "/quit" => refuse!("{command} goes on a line of its own"),
            "/council" => return self.ask(rest, false, cancel).map(Some),
            _ if regex!(r"^/\w*$").is_match(command) => refuse!("there is no command {command}; see /help"),
            _ if line.starts_with('/') && paths_in(line).iter().all(|path| path.exists()) => self.add_files(line)?,
            _ => return self.ask(line, true, cancel).map(Some),
        }
        Ok(None)
    }

    fn add_files(&mut self, given: &str) -> Result<()> {
        let paths = paths_in(given);
        if paths.is_empty() || paths.iter().any(|path| documents::is_stdin(path)) {
            refuse!("give /file the path of a file or folder");
        }
        let (mut read, waiting) = (documents::read(&paths)?, &mut self.next.documents);
        read.retain(|document| !waiting.contains(document));
        if let Some(Document { name, .. }) = read.iter().find(|one| waiting.iter().any(|other| other.name == one.name))
        {
            refuse!("another file called {name} has just been added; ask a question first, or rename one");
        }
        for document in &read {
            document.fault().map_or_else(|| output::note(&format!("Added {}", document.name)), output::warn);
        }
        waiting.append(&mut read);
        Ok(())
    }

    fn ask(&mut self, text: &str, if_needed: bool, cancel: Cancel) -> Result<Exit> {
        let (Chat { asking, options, .. }, json) = (self.chat, self.invocation.common.json);
        let question = Question { text: text.into(), mode: Some(self.next.mode()), if_needed, ..self.next.clone() };
        let mut job = self.service.create_after(&self.config, question, self.last.clone(), !asking.no_save)?;
        job.cancel = cancel;
        self.router.open(&self.config, &[&job.run])?;
        if !std::mem::replace(&mut self.has_announced, true) {
            run_options::announce(&self.router, &job.run);
        }
        let matter = job.run.settings.matter.clone();
        let (mut run, exit) = options.drive_on(&mut self.router, job, json, || !asking.no_save)?;
        if run.answer.is_some() {
            self.next.documents.clear();
            // A redacted record masks its matter's name, by which the next turn finds it.
            run.settings.matter = matter;
            self.last = Some(run);
        }
        Ok(exit)
    }
}

/// A terminal quotes or escapes the path of a file that is dragged into it, and a user who types one may not.
fn paths_in(typed: &str) -> Vec<PathBuf> {
    let whole = expand_home(Path::new(typed));
    match shlex::split(typed) {
        Some(words) if !whole.exists() => words.iter().map(|word| expand_home(Path::new(word))).collect(),
        _ => vec![whole],
    }
}
