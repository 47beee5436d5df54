//! `--model`, and the models that Ollama and LM Studio have.

use std::{fs, os::unix::fs::symlink, path::PathBuf};

use serde_json::{Value, json};

use crate::{
    hub::{Hub, gguf, sha256},
    support::{User, each},
};

const CHATML: &str = "{{ if .System }}<|im_start|>system\n{{ .System }}<|im_end|>\n{{ end }}<|im_start|>user\n\
                      {{ .Prompt }}<|im_end|>\n<|im_start|>assistant\n{{ .Response }}<|im_end|>\n";
const FRANCE: &str = "--mode single --max-tokens 16 --seed 1 --json -- What is the capital of France?";

/// One who has no config and has fetched nothing.
fn newcomer() -> User {
    let mut user = User::with_tiny();
    fs::remove_dir_all(user.path("models")).unwrap();
    fs::remove_file(user.path("models.toml")).unwrap();
    let home = user.path("").display().to_string();
    user.env.extend([("HOME", home), ("OLLAMA_MODELS", String::new()), ("XDG_CONFIG_HOME", String::new())]);
    user
}

fn put(user: &User, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
    fs::create_dir_all(user.path(name).parent().unwrap()).unwrap();
    user.write(name, contents);
    user.path(name)
}

/// Stores a model as `ollama pull` does, and gives each layer's blob.
fn pull(user: &User, name: &str, layers: &[(&str, &[u8])]) -> Vec<PathBuf> {
    let layer = |(kind, bytes): &(&str, &[u8])| {
        let digest = sha256(bytes);
        let media_type = format!("application/vnd.ollama.image.{kind}");
        let blob = put(user, &format!(".ollama/models/blobs/sha256-{digest}"), bytes);
        (json!({ "mediaType": media_type, "digest": format!("sha256:{digest}"), "size": bytes.len() }), blob)
    };
    let (layers, blobs): (Vec<_>, _) = layers.iter().map(layer).unzip();
    let manifest = format!(".ollama/models/manifests/registry.ollama.ai/library/{}", name.replace(':', "/"));
    put(user, &manifest, json!({ "schemaVersion": 2, "layers": layers }).to_string());
    blobs
}

/// The smallest real model, with some text in its header replaced by other text of the same length.
fn altered(from: &str, to: &str) -> Vec<u8> {
    let weights = fs::read(User::gguf("135M")).unwrap();
    regex::bytes::Regex::new(from).unwrap().replace_all(&weights, to.as_bytes()).into_owned()
}

fn models_called(run: &Value) -> Vec<&str> {
    run["calls"].as_array().unwrap().iter().map(|call| call["model"]["name"].as_str().unwrap()).collect()
}

#[test]
fn an_ollama_model_with_only_a_go_template_answers_and_its_run_goes_on_with_no_flag() {
    let user = newcomer();
    let weights = altered(r"tokenizer\.chat_template", "tokenizer.chat_withheld");
    let layers = [("model", &weights[..]), ("template", CHATML.as_bytes()), ("params", br#"{"temperature":0}"#)];
    let blob = pull(&user, "smol:latest", &layers).remove(0);
    let asked = user.run(&format!("ask --model smol {FRANCE}"));
    assert!(!asked.stderr.contains("fetch-models"), "{}", asked.stderr);
    let first = asked.json();
    assert!(first["answer"].as_str().unwrap().contains("Paris"), "{first}");
    assert_eq!(first["settings"]["lead"]["sampling"]["temperature"], 0.0);

    let mut unfinished = first.clone();
    (unfinished["status"], unfinished["calls"]) = (json!("interrupted"), json!([]));
    user.write(&format!("runs/{}.json", first["id"].as_str().unwrap()), unfinished.to_string());
    let follow_up = format!("ask --follow-up last {FRANCE}");
    for again in ["runs resume last --json", "runs redo last --seat lead --json", &follow_up] {
        assert_eq!(models_called(&user.run(again).json()), ["smol:latest"]);
    }
    assert_eq!(user.run("metrics --model smol --json").json()["modes"][0]["cabinet"], "experts+smol:latest");
    assert_eq!(
        blob.file_name().unwrap(),
        &*format!("sha256-{}", first["calls"][0]["model"]["sha256"].as_str().unwrap())
    );
    assert!(fs::read(blob).unwrap() == weights);
}

#[test]
fn lm_studios_models_are_found_where_its_settings_say_and_one_may_take_one_seat() {
    let user = newcomer();
    put(&user, ".lmstudio/settings.json", json!({ "downloadsFolder": user.path("disk") }).to_string());
    put(&user, "disk/lab/Smol-GGUF/mmproj-F16.gguf", "a projector");
    put(&user, "disk/lab/Smol-4bit/model.safetensors", "for MLX");
    symlink(User::gguf("135M"), user.path("disk/lab/Smol-GGUF/Smol-Q8_0.gguf")).unwrap();
    for shard in [1, 2] {
        put(&user, &format!("disk/lab/Big-GGUF/Big-Q4_0-0000{shard}-of-00002.gguf"), gguf(2, 7));
    }
    let listed = user.run("models --json").json();
    assert_eq!(each(&listed["installed"], "name"), ["Big-Q4_0", "Smol-Q8_0", "Smol-4bit"]);
    assert!(listed["installed"][0]["problem"].as_str().unwrap().contains("no chat template"), "{listed}");
    user.run("models").expect(0, &["Smol-Q8_0", "LM Studio", "145 MB", "MLX"]);

    fs::copy(User::gguf("135M"), user.path("mine.gguf")).unwrap();
    // The heading that the Lead's grammar forces is enough to reach this limit.
    let run = user.run("ask --model mine.gguf --model legal=smol@q8_0 --plan plan.json --max-tokens 4 --json Lease?");
    let run = run.json();
    let mut called = models_called(&run);
    called.sort_unstable();
    assert_eq!(called, ["Smol-Q8_0", "mine", "mine", "mine"]);
    assert_eq!(run["settings"]["choice"]["everywhere"], json!(user.path("mine.gguf").canonicalize().unwrap()));
}

#[test]
fn each_fault_names_its_cause_and_its_fix() {
    let user = newcomer();
    user.run("ask --model qwen3 Hi").expect(2, &["no model `qwen3`", "phi-4", ".ollama/models", "OLLAMA_MODELS"]);
    fs::remove_file(&pull(&user, "gone:8b", &[("model", b"weights")])[0]).unwrap();
    pull(&user, "tuned:8b", &[("model", b"base"), ("adapter", b"lora")]);
    pull(&user, "large:cloud", &[]);
    pull(&user, "novel:8b", &[("model", &altered("llama", "novel"))]);
    put(&user, ".lmstudio/models/lab/m-GGUF/m-Q4_0.gguf", "");
    put(&user, ".lmstudio/models/lab/m-GGUF/m-Q8_0.gguf", "");
    for (model, code, texts) in [
        ("gone", 2, ["no model `gone`", "gone:8b"]),
        ("gone:8b", 2, ["is missing", "Run: ollama pull gone:8b"]),
        ("tuned:8b", 2, ["LoRA adapter", "merge it"]),
        ("large:cloud", 2, ["in its cloud", "no weights"]),
        ("novel:8b", 1, ["architecture 'novel'", "Choose another model"]),
        ("m", 2, ["several models", "m-Q4_0, m-Q8_0"]),
        ("m-Q4_0", 1, ["it is empty", "--model"]),
    ] {
        user.run(&format!("ask --model {model} Hi")).expect(code, &texts);
    }
    assert!(user.records().is_empty());
    user.run("models").expect(0, &["ollama pull gone:8b"]);
}

#[test]
fn a_repo_and_quantisation_are_fetched_by_the_command_that_the_error_gives() {
    let hub = Hub::serve(&[("Model-Q8_0.gguf", &gguf(1, 7)), ("mmproj-Q8_0.gguf", b"other")]);
    let mut user = User::new();
    user.env.extend([
        ("HF_ENDPOINT", hub.url.clone()),
        ("HF_HUB_OFFLINE", "0".into()),
        ("NO_PROXY", "127.0.0.1".into()),
    ]);
    user.configure("embedding = ''");
    let fetch = "fetch-models --cabinet tiny --model hf:lab/model:Q8_0";
    user.run("ask --model lab/model:Q8_0 Hi").expect(1, &[&format!("Run: council {fetch}")]);
    user.run(fetch).expect(0, &["tiny+lab/model:Q8_0 is ready"]);
    assert_eq!(user.run("models --model lab/model:Q8_0 --json").json()["models"][3]["bytes"], gguf(1, 7).len());
}

#[test]
fn the_peak_that_is_given_before_a_download_is_the_one_that_the_files_give() {
    let before = User::new().run("models --json").json();
    let tiny = before["catalog"]["cabinets"].as_array().unwrap().last().unwrap();
    assert_eq!((&tiny["name"], &tiny["fetched"]), (&json!("tiny"), &json!(false)));
    let after = User::with_tiny().run("models --json").json();
    let ratio = tiny["peak_bytes"].as_f64().unwrap() / after["plan"]["predicted_peak_bytes"].as_f64().unwrap();
    assert!((0.98..1.02).contains(&ratio), "{ratio}");
}

#[test]
fn the_librarys_choice_holds_on_the_cabinet_that_a_question_names() {
    use council::{Chamber, Mode, Options, Question};

    let user = User::with_tiny();
    let models = vec!["lead=smollm2-135m".into()];
    let mut chamber = Chamber::open(Options { home: Some(user.path("")), models, ..Options::default() }).unwrap();
    let (cabinet, mode) = (Some("small".into()), Some(Mode::Single));
    let run = chamber.ask(Question { cabinet, mode, max_tokens: Some(2), ..Question::new("Hi") }).unwrap();
    assert_eq!((&*run.settings.cabinet, &*run.calls[0].model.name), ("small+lead=smollm2-135m", "smollm2-135m"));
}
