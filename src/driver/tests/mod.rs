//! The protocols and the driver together, on a scripted back end.

mod checks;
mod conversations;
mod documents;
mod experts;
mod fast;
mod metrics;
mod records;
mod reruns;
mod review;
mod vote;

use anyhow::{Result, anyhow};
use llguidance::{Matcher, ParserFactory, api::TopLevelGrammar, toktrie::ApproximateTokEnv};

use super::{Job, RunService, drive};
use crate::{
    cabinet::{Config, Home, HubCache},
    domain::{
        Backend, Call, Cancel, ContextEstimate, Event, Message, Mode, ModelId, Phase, Request, Run, Settings, Sink,
        Status, Stop, TokenCounter, Tokens,
    },
};

/// Replies by a call's key, or for one run of a batch by `RUN/KEY`. A token is a word.
struct Scripted {
    replies: Vec<(String, Reply)>,
    room: usize,
    /// Whether a reply must fit its request's grammar.
    checks_grammars: bool,
    on_server: bool,
    /// The tokens that a call reasons for when it is asked to.
    reasoning: usize,
    rounds: Vec<Vec<Request>>,
}

#[derive(Clone)]
enum Reply {
    Says(String),
    /// Text that need not fit the grammar, and how it stopped.
    Stops(String, Stop),
    /// Whole, but with a field closed by its cap just after this text.
    Capped(String, &'static str),
    Fails,
    /// The user presses Ctrl-C during this call.
    Interrupted,
}

impl Scripted {
    fn new() -> Self {
        Self {
            replies: Vec::new(),
            room: 16_000,
            checks_grammars: true,
            on_server: false,
            reasoning: 0,
            rounds: Vec::new(),
        }
    }

    /// A later reply to the same key replaces an earlier one.
    fn on(mut self, key: &str, reply: Reply) -> Self {
        self.replies.insert(0, (key.into(), reply));
        self
    }

    fn says(self, key: &str, text: &str) -> Self {
        self.on(key, Reply::Says(text.into()))
    }

    fn drive(&mut self, run: Run) -> Result<Run> {
        drive(unsaved(run)?, self, &mut |_| {})
    }

    /// The run, and the pieces in which its answer came.
    fn stream(&mut self, run: Run) -> (Run, Vec<String>) {
        let mut pieces = Vec::new();
        let mut listen = |event| {
            if let Event::Answered(text) = event {
                pieces.push(text);
            }
        };
        (drive(unsaved(run).unwrap(), self, &mut listen).unwrap(), pieces)
    }

    fn keys(&self) -> Vec<Vec<&str>> {
        self.rounds.iter().map(|round| round.iter().map(|request| request.key.as_str()).collect()).collect()
    }

    fn request(&self, key: &str) -> &Request {
        self.rounds.iter().flatten().find(|request| request.key == key).expect(key)
    }
}

impl TokenCounter for Scripted {
    fn capacity(&self, _model: &str) -> Result<usize> {
        Ok(self.room)
    }

    fn count(&self, _model: &str, messages: &[Message]) -> Result<usize> {
        Ok(messages.iter().map(|message| message.content.split_whitespace().count()).sum())
    }
}

impl Backend for Scripted {
    fn admit(&mut self, _forecast: &[Vec<ContextEstimate>], _sink: Sink<'_>) -> Result<()> {
        Ok(())
    }

    fn run(&mut self, round: &[Request], cancel: &Cancel, sink: Sink<'_>) {
        self.rounds.push(round.to_vec());
        for request in round.iter().take_while(|_| !cancel.is_set()) {
            assert!(
                self.count("", &request.messages).unwrap() + request.max_tokens <= self.room,
                "{} overflows",
                request.key
            );
            let endpoint = self.on_server.then(|| "http://localhost/v1".into());
            let call = Call::begin(request, ModelId { name: request.model.clone(), endpoint, ..ModelId::default() });
            let keys = [request.key.to_string(), format!("{}/{}", request.key.run, request.key)];
            let reply = self.replies.iter().find(|(key, _)| keys.contains(key)).expect(&request.key).1.clone();
            if let Reply::Says(output) = &reply {
                let Request { key, model, .. } = request.clone();
                sink(Event::Started { key: key.clone(), phase: key.phase(), model, prompt_tokens: 0 });
                output
                    .chars()
                    .for_each(|c| sink(Event::Wrote { key: key.clone(), text: c.into(), tokens: 0, reasoning: false }));
            }
            sink(Event::Finished(Box::new(match reply {
                Reply::Says(output) => {
                    // These stand for a server's replies too, which no grammar binds. Their grammars have tests of their own.
                    let is_unbound = output.starts_with("## Tensions\n\n- One.\n- Two.")
                        || request.key == "plan"
                        || request.key.phase() == Phase::Answer;
                    let grammar = request.grammar.as_ref().filter(|_| self.checks_grammars && !is_unbound);
                    assert!(grammar.is_none_or(|grammar| allows(grammar, &output)), "the grammar forbids {output}");
                    let tokens = Tokens {
                        reasoning: request.thinking.map_or(0, |_| self.reasoning),
                        completion: self.reasoning,
                        ..call.tokens
                    };
                    Call { output, reasoning: "PRIVATE REASONING".into(), stop: Stop::End, tokens, ..call }
                }
                Reply::Stops(output, stop) => Call { output, stop, ..call },
                Reply::Capped(output, field) => {
                    Call { cuts: vec![output.find(field).unwrap() + field.len()], output, stop: Stop::End, ..call }
                }
                Reply::Fails => call.failed(&anyhow!("the disk caught fire")),
                Reply::Interrupted => {
                    cancel.set();
                    call
                }
            })));
        }
    }
}

/// Whether a grammar accepts the whole of `text`, at a byte for each token.
fn allows(grammar: &str, text: &str) -> bool {
    let mut factory = ParserFactory::new_simple(&ApproximateTokEnv::single_byte_env()).unwrap();
    let mut matcher =
        Matcher::new(Ok(factory.quiet().create_parser(TopLevelGrammar::from_lark(grammar.into())).unwrap()));
    let bytes: Vec<_> = text.bytes().map(u32::from).collect();
    matcher.try_consume_tokens(&bytes).unwrap() == bytes.len() && matcher.is_accepting().unwrap()
}

fn home(folder: &std::path::Path) -> Home {
    Home::at(folder, HubCache(folder.into()))
}

fn unsaved(run: Run) -> Result<Job> {
    RunService::new(&home("/nonexistent".as_ref())).start(run, false)
}

fn config() -> Config {
    Config::load(&home("/nonexistent".as_ref()), None).unwrap()
}

fn settings() -> Settings {
    Settings { seed: 1, ..config().cabinet(None).unwrap().settings() }
}

const QUESTION: &str = "Should our clinic buy the scanner?";
const ANSWER: &str = "## Tensions\n\n- One.\n- Two.\n- Three.\n\n## Synthesis\n\nBuy it.";

fn ask(settings: Settings) -> Run {
    Run::new(Mode::Experts, QUESTION, settings)
}

/// The Lead's reply that routes to these seats.
fn plan(routes: &[&str], recency: bool) -> String {
    let votes =
        ["healthcare", "legal", "finance"].map(|seat| format!(r#""{seat}": {}"#, routes.contains(&seat))).join(", ");
    let asks = routes.iter().map(|seat| format!(r#""{seat}": "A {seat} matter?""#)).collect::<Vec<_>>().join(", ");
    let recency = if recency { r#"true, "recency_notes": "Prices move.""# } else { "false" };
    format!(
        r#"{{"core_question": "Buy?", "rationale": [{{"issue": "Because.", "specialist": "legal"}}], "routes": {{{votes}}}, "requires_recency_disclosure": {recency}, "sub_questions": {{{asks}}}}}"#
    )
}

/// A back end on which everything goes well.
fn council() -> Scripted {
    (Scripted::new().says("plan", &plan(&["healthcare", "legal", "finance"], false)))
        .says("consult:healthcare", "It is safe.")
        .says("consult:legal", "It is lawful.")
        .says("consult:finance", "It is dear.")
        .says("synthesis", ANSWER)
        .says("direct", "Yes.")
        .says("single", "Probably.")
}
