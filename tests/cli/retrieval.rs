//! Ranking by meaning, with the real embedding model.

use std::{fs, os::unix::fs::MetadataExt};

use council::{
    Cancel,
    internal::{Config, Embedder, Engine, EngineOptions, Home, HubCache, WorkingSet},
};
use serde_json::Value;

use crate::{
    openai::{self, OpenAi},
    remote::user_of,
    support::{Outcome, User, each},
};

const INDEXING: &str = "Indexing the documents";
const BY_WORDS: &str = "by their words alone";
/// Shares no word with the question.
const CLAUSE: &str = "No animal may be kept in the building, except fish in a small aquarium.";

/// One whose seats are on `server`, with a lease that is too long for them.
fn user_with_lease(server: &OpenAi) -> User {
    let user = User::with_tiny();
    user.write("models.toml", fs::read(user_of(server, "").path("models.toml")).unwrap());
    user.write("plan.json", r#"{"routes": ["legal"], "sub_questions": {"legal": "Can I bring my dog?"}}"#);
    let rent = "The tenant shall pay the rent on the first day of each month, by transfer and without deduction.\n\n";
    user.write("lease.txt", format!("{0}{CLAUSE}\n\n{0}", rent.repeat(300)));
    user
}

fn ask(user: &User, options: &str) -> Outcome {
    user.run(&format!("ask --plan plan.json -f lease.txt {options} -- Can I bring my dog?"))
}

fn was_clause_sent(server: &OpenAi) -> bool {
    server.state().requests.drain(..).any(|request| request["messages"].to_string().contains(CLAUSE))
}

fn cached_files(user: &User) -> Vec<fs::Metadata> {
    fs::read_dir(user.path("embeddings")).into_iter().flatten().map(|file| file.unwrap().metadata().unwrap()).collect()
}

#[test]
fn a_clause_reaches_a_seat_by_its_meaning_and_its_vectors_last_as_long_as_their_runs() {
    let server = openai::serve([]);
    let user = user_with_lease(&server);
    assert!(!ask(&user, "").expect(0, &[INDEXING]).stderr.contains(BY_WORDS));
    assert!(was_clause_sent(&server));
    assert!(!ask(&user, "").expect(0, &[]).stderr.contains(INDEXING));
    assert!(was_clause_sent(&server));
    assert_eq!(cached_files(&user).iter().map(|file| file.mode() & 0o777).collect::<Vec<_>>(), [0o600; 2]);

    let records = Value::from(user.records());
    for (id, left) in each(&records, "id").into_iter().zip([1, 0]) {
        user.run(&format!("runs delete {id}")).expect(0, &[]);
        assert_eq!(cached_files(&user).len(), left);
    }
}

#[test]
fn no_vector_is_kept_of_a_run_that_is_not_saved_or_is_redacted() {
    let server = openai::serve([]);
    let user = user_with_lease(&server);
    for option in ["--no-save", "--redact"] {
        ask(&user, option).expect(0, &[INDEXING]);
        assert!(was_clause_sent(&server) && cached_files(&user).is_empty());
    }
}

#[test]
fn without_the_model_or_the_memory_for_it_words_decide_and_the_cause_is_given() {
    let server = openai::serve([]);
    let user = user_with_lease(&server);
    ask(&user, "--memory-budget 100MB").expect(0, &[BY_WORDS, "all-minilm-l6 needs"]);
    fs::remove_dir_all(user.path("models")).unwrap();
    ask(&user, "").expect(0, &[BY_WORDS, "all-minilm-l6 is not ready", "council fetch-models"]);
    assert!(!was_clause_sent(&server));
}

fn unit(vector: &[f32]) -> Vec<f32> {
    let length = vector.iter().map(|value| value * value).sum::<f32>().sqrt();
    vector.iter().map(|value| value / length).collect()
}

#[test]
fn vectors_match_the_reference_in_any_batch_and_a_long_text_counts_to_its_end() {
    /// How each unit vector begins under ONNX Runtime, with Xenova's export of the model.
    const REFERENCE: [(&str, [f32; 8]); 2] = [
        ("The tenant may keep one small dog.", [0.0764, 0.0458, 0.0228, 0.0541, -0.0285, -0.0178, -0.032, -0.0712]),
        ("Zürich's café owes $1,180.50 for §12(b).", [0.0086, 0.083, 0.0616, 0.0145, 0.0166, 0.0012, -0.0075, 0.0754]),
    ];
    let user = User::with_tiny();
    let home = Home::at(&user.path(""), HubCache(user.path("hub")));
    let model = Config::load(&home, None).unwrap().cabinet(None).unwrap().embedding.unwrap();
    let mut engine = Engine::open(&WorkingSet::default(), &home, EngineOptions::default()).unwrap();
    let mut embedder = engine.embedding_model(&model, &Cancel::default(), &mut drop).unwrap();

    let many = REFERENCE.repeat(20);
    let vectors = embedder.embed(&many.iter().map(|(text, _)| *text).collect::<Vec<_>>()).unwrap();
    assert_eq!(vectors.len(), many.len());
    for (vector, (text, expected)) in vectors.iter().zip(many) {
        assert!(unit(vector).iter().zip(expected).all(|(found, expected)| (found - expected).abs() < 0.005), "{text}");
    }
    let long = ["dog", "cat"].map(|last| "rent ".repeat(600) + last);
    let vectors = embedder.embed(&[&long[0], &long[1], ""]).unwrap();
    assert!(vectors[0] != vectors[1] && vectors[2].len() == 384);
}
