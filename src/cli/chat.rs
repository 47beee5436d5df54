//! A conversation in the terminal. The models stay loaded between its turns.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;
use rustyline::{DefaultEditor, error::ReadlineError};

use super::{Exit, Invocation, interrupt, output, question_options::QuestionOptions, run_options::RunOptions};
use crate::{
    cabinet::Config,
    documents,
    domain::{Refusal, Run},
    driver::{self, BackendRouter, Question, RunService},
    refuse,
};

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
    /// Opened by the first question.
    router: Option<BackendRouter>,
    /// The next question, but for its text. It holds the documents that no answered turn has yet.
    next: Question,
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
        // The history is client text, so it is kept only in the records.
        let mut editor = DefaultEditor::new()?;
        if let Some(run) = &last {
            let earlier = run.settings.earlier.iter().flat_map(|earlier| &earlier.questions);
            earlier.chain([&run.question]).try_for_each(|question| editor.add_history_entry(question).map(drop))?;
        }
        interrupt::listen()?;
        output::note(HELP);
        Conversation { chat: &self, invocation, config, service, router: None, next, last }.hold(&mut editor)
    }
}

impl Conversation<'_> {
    /// Ends as its last question did.
    fn hold(&mut self, editor: &mut DefaultEditor) -> Result<Exit> {
        let mut exit = Exit::Complete;
        loop {
            let line = match editor.readline("\n> ") {
                Ok(line) if line.trim() == "/quit" => return Ok(exit),
                Err(ReadlineError::Eof) => return Ok(exit),
                Err(ReadlineError::Interrupted) => continue,
                line => line?,
            };
            editor.add_history_entry(&line)?;
            match self.obey(line.trim()).map_err(|error| driver::mask_refusal(self.next.redact, error)) {
                Ok(outcome) => exit = outcome.unwrap_or(exit),
                Err(error) if error.is::<Refusal>() => {
                    output::error(&format!("{error:#}"));
                    exit = Exit::Refused;
                }
                Err(error) => return Err(error),
            }
        }
    }

    /// Gives how a question ended, if the line was one.
    fn obey(&mut self, line: &str) -> Result<Option<Exit>> {
        let (command, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        match command {
            "" => {}
            "/help" => output::note(HELP),
            "/file" => self.add_file(rest.trim())?,
            "/new" => {
                (self.last, self.next) = (None, self.chat.asking.question(self.invocation)?);
                output::note("The next question starts a new conversation.");
            }
            "/council" => return self.ask(rest, false).map(Some),
            _ if command.starts_with('/') && rest.is_empty() => refuse!("there is no command {command}; see /help"),
            _ => return self.ask(line, true).map(Some),
        }
        Ok(None)
    }

    /// A terminal quotes or escapes the path of a file that is dragged into it.
    fn add_file(&mut self, given: &str) -> Result<()> {
        let unquoted = shlex::split(given).filter(|_| !Path::new(given).exists());
        let paths = unquoted.unwrap_or_else(|| vec![given.into()]);
        if paths.is_empty() || paths.iter().any(|path| documents::is_stdin(path.as_ref())) {
            refuse!("give /file the path of a file or folder");
        }
        let documents = documents::read(&paths)?;
        documents.iter().for_each(|document| output::note(&format!("Added {}", document.name)));
        self.next.documents.extend(documents);
        Ok(())
    }

    fn ask(&mut self, text: &str, if_needed: bool) -> Result<Exit> {
        let (Chat { asking, options, .. }, invocation) = (self.chat, self.invocation);
        let question = Question { text: text.into(), mode: Some(self.next.mode()), if_needed, ..self.next.clone() };
        let mut job = self.service.create_after(&self.config, question, self.last.clone(), !asking.no_save)?;
        let router = match &mut self.router {
            Some(router) => router,
            None => self.router.insert(options.router(invocation, &self.config, &job.run)?),
        };
        router.keep_warm = true;
        router.open(&self.config, &[&job.run])?;
        let (run, exit) = interrupt::confined_to(|cancel| {
            job.cancel = cancel;
            options.drive_on(router, job, invocation.common.json, || !asking.no_save)
        })?;
        if run.answer.is_some() {
            self.next.documents.clear();
            self.last = Some(run);
        }
        Ok(exit)
    }
}
