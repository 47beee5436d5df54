//! Checks that a model works: that its system prompt arrives, and that the optimisations do not change what it writes.

use anyhow::{Context, Result, bail, ensure};

use crate::{
    cabinet::Model,
    domain::{Backend, Cancel, ContextEstimate, Event, Message, Phase, Request, Stop},
    engine::{Engine, Optimizations},
};

const WORD: &str = "Marigold";
const TOKENS: usize = 128;
const COPIED: [&str; 2] = [
    "The tenant shall pay the rent on the first day of each month, and shall keep the building in good repair until the lease ends or is ended by either party.",
    "The clinic will open a second site next spring, if the board approves the budget and the county grants a licence for the new scanner before the winter.",
];
/// Fewer than either has, so that what follows the copy is not compared.
const COPIED_TOKENS: usize = 28;

/// `warn` gets what must be said of a server before it is sent anything. A local model's warning fails the probe.
pub fn run(model: &Model, backend: &mut dyn Backend, cancel: &Cancel, warn: &mut dyn FnMut(String)) -> Result<String> {
    let system = format!("The project is called {WORD}. Reply in one short sentence.");
    let messages = Message::pair(&system, "What is the project called?");
    let request = Request::new(Phase::Direct, "probe", &model.name, messages, TOKENS);
    let (mut call, mut warnings) = (None, Vec::new());
    let mut listen = |event| match event {
        Event::Finished(finished) => call = Some(finished),
        Event::Warned(warning) if model.endpoint.is_some() => warn(warning.text),
        Event::Warned(warning) => warnings.push(warning.text),
        _ => {}
    };
    let estimate = ContextEstimate { key: request.key.clone(), model: request.model.clone(), tokens: 2 * TOKENS };
    backend.admit(&[vec![estimate]], &mut listen)?;
    backend.run(&[request], cancel, &mut listen);

    let call = call.context("it was cancelled")?;
    let reply = call.usable()?;
    let start = &reply[..reply.floor_char_boundary(120)];
    let fix = match model.endpoint {
        Some(_) => "Check the chat template that the server uses.".into(),
        None => format!("Set `template` under [models.{}] to the format that the model was trained on.", model.name),
    };
    if let Some(warning) = warnings.first() {
        bail!("{warning}");
    } else if call.stop != Stop::End {
        bail!("it did not stop within {TOKENS} tokens, and began {start:?}\n{fix}");
    } else if !format!("{} {reply}", call.reasoning).to_lowercase().contains(&WORD.to_lowercase()) {
        bail!("it did not repeat a word from its system prompt, and said {start:?}\n{fix}");
    }
    Ok(format!("the system prompt arrived, and it stopped after {} tokens", call.tokens.completion))
}

/// Two calls, so that they share a batch, and of copying, where no tie between tokens could explain a difference.
pub fn compare(model: &Model, engine: &mut Engine, cancel: &Cancel) -> Result<String> {
    let copy = |(seat, text): (&str, &str)| {
        let messages =
            Message::pair("You copy text exactly.", &format!("Copy this, and write nothing else:\n\n{text}"));
        // A reasoning model's thoughts are not compared, so it gets a small share of its budget.
        Request {
            parts: 64,
            grammar: Some(format!(r#"start: "{}" /(?s:.+)/"#, &text[..8])),
            ..Request::new(Phase::Consult, seat, &model.name, messages, COPIED_TOKENS)
        }
    };
    let round = [("a", COPIED[0]), ("b", COPIED[1])].map(copy);
    let usual = engine.run_under(&Optimizations::default(), &round, cancel)?;
    for (usual, plain) in usual.iter().zip(engine.run_under(&Optimizations::plain(), &round, cancel)?) {
        let (usual, plain) = (usual.usable()?, plain.usable()?);
        ensure!(
            usual == plain,
            "it wrote {usual:?} with the optimisations, and {plain:?} without\nIf the first is nonsense, find the \
             one at fault with COUNCIL_WITHOUT, such as COUNCIL_WITHOUT=speculation, and report it."
        );
    }
    Ok("the same with the optimisations as without".into())
}
