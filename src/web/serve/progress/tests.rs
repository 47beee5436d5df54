use std::{path::Path, time::Duration};

use super::*;
use crate::{
    cabinet::{Config, Home, HubCache},
    domain::{Mode, ModelId, Request, Seconds, Tokens},
    web::serve::eta::SpeedHistory,
};

const LEAD: &str = "smollm2-360m";
const SEAT: &str = "smollm2-135m";

/// One that is to consult the legal and finance seats.
fn planned() -> Run {
    let home = Home::at(Path::new(env!("CARGO_MANIFEST_DIR")).join("cases").as_path(), HubCache::from_env().unwrap());
    let mut settings = Config::load(&home, None).unwrap().cabinet(Some("tiny")).unwrap().settings();
    let plan = r#"{"routes": ["finance", "legal"], "sub_questions": {"finance": "Cost?", "legal": "Lawful?"}}"#;
    settings.plan = Some(serde_json::from_str(plan).unwrap());
    Run::new(Mode::Experts, "Lease or buy?", settings)
}

/// Each event comes at a whole second.
fn progress(run: &Run, events: Vec<(u64, Event)>) -> RunProgress {
    let start = Instant::now();
    let events = events.into_iter().map(|(second, event)| (start + Duration::from_secs(second), event)).collect();
    RunProgress::of(run, &EventLog { events, ..EventLog::default() })
}

fn key(text: &str) -> CallKey {
    text.to_owned().try_into().unwrap()
}

fn started(key: &str, phase: Phase, model: &str) -> Event {
    Event::Started { key: self::key(key), phase, model: model.into(), prompt_tokens: 10 }
}

fn wrote(key: &str, text: &str, tokens: usize) -> Event {
    Event::Wrote { key: self::key(key), text: text.into(), tokens, reasoning: false }
}

fn past(phase: Phase, model: &str, completion: usize, prefill: f64, decode: f64) -> Call {
    let id = ModelId { name: model.into(), ..ModelId::default() };
    let call = Call::begin(&Request::new(phase, "any", model, Vec::new(), 1000), id);
    Call { tokens: Tokens { completion, ..call.tokens }, seconds: Seconds { load: 0.0, prefill, decode }, ..call }
}

#[test]
fn the_parts_of_a_fast_answer_share_a_card_and_the_rest_wait_in_order() {
    let (first, second) = ("consult:finance#1", "consult:finance#2");
    let progress = progress(
        &planned(),
        vec![
            (0, started(second, Phase::Consult, SEAT)),
            (0, started(first, Phase::Consult, SEAT)),
            (1, wrote(second, "Then", 1)),
            (1, wrote(first, "First", 1)),
            (3, wrote(second, " tax.", 11)),
            (3, wrote(first, " rent.", 21)),
        ],
    );
    let cards: Vec<_> = progress.cards.iter().map(|(key, card)| (key.as_str(), card.state)).collect();
    assert_eq!(
        cards,
        [
            ("consult:legal", CardState::Waiting),
            ("consult:finance", CardState::Writing),
            ("synthesis", CardState::Waiting)
        ]
    );
    let card = &progress.cards[&key("consult:finance")];
    assert_eq!((card.text.as_str(), card.tokens, card.tokens_per_second), ("First rent.\n\nThen tax.", 32, Some(15.0)));
}

#[test]
fn calls_that_the_run_has_passed_by_are_no_longer_expected() {
    let progress = progress(&planned(), vec![(0, started("direct", Phase::Direct, LEAD))]);
    assert_eq!(progress.cards.keys().collect::<Vec<_>>(), [&key("direct")]);
}

#[test]
fn the_time_left_comes_from_past_lengths_and_the_nearest_known_speed() {
    let run = planned();
    let history =
        SpeedHistory(vec![past(Phase::Consult, SEAT, 200, 2.0, 10.0), past(Phase::Synthesis, LEAD, 300, 5.0, 30.0)]);
    let waiting = progress(&run, Vec::new());
    assert_eq!(SpeedHistory::default().seconds_left(&waiting, None), None);
    // The seats share a model, and so a batch.
    assert_eq!(history.seconds_left(&waiting, None), Some(12.0 + 35.0));
    assert_eq!(history.seconds_left(&waiting, Some(100)), Some(7.0 + 15.0));

    let key = "consult:legal";
    let slow = vec![(0, started(key, Phase::Consult, SEAT)), (0, wrote(key, "", 0)), (10, wrote(key, "", 50))];
    assert_eq!(history.seconds_left(&progress(&run, slow), None), Some(150.0 / 5.0 + 35.0));
}

#[test]
fn indexing_is_shown_with_its_time_left_until_it_is_done() {
    let embedded = |done| Event::Embedded { done, total: 8 };
    let after = |done| progress(&planned(), vec![(0, embedded(0)), (10, embedded(done))]).indexing;
    let shown = [0, 2, 8].map(|done| after(done).map(|indexing| (indexing.share_done, indexing.seconds_left)));
    assert_eq!(shown, [Some((0.0, None)), Some((0.25, Some(30.0))), None]);
}
