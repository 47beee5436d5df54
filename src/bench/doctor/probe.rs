//! Proves a model by asking for a word that only its system prompt holds.

use anyhow::{Context, Result, bail};

use crate::{
    cabinet::Model,
    domain::{Backend, Cancel, ContextEstimate, Event, Message, Phase, Request, Stop},
};

const WORD: &str = "Marigold";
const TOKENS: usize = 128;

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
