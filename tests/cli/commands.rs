use std::fs;

use crate::{
    memory::with_three_files,
    pages::{record, user_with},
    support::{User, each},
};

#[test]
fn cases_prompts_and_models_need_no_download() {
    let user = User::new();
    let cases = user.run("cases --json").json();
    for id in ["closet", "digital-therapy", "early-warning", "full-risk-contract", "glp1-cover", "rural-hospital"] {
        assert!(each(&cases["cases"], "id").contains(&id));
    }
    user.run("cases full-risk-contract").expect(0, &["## finance", "- Red flag: "]);
    assert_eq!(user.run("prompts legal").stdout, include_str!("../../prompts/legal.md"));
    user.run("prompts").expect(0, &["# plan", "- finance: costs and pricing", "# healthcare"]);
    user.run("prompts nope").expect(2, &["the prompts are triage, plan"]);
    user.run("models")
        .expect(0, &["Llama 3 Community", "about late 2023", "Run: council fetch-models --cabinet experts"]);
    user.run("models --cabinet gpt-oss").expect(0, &["uniform cabinet"]);
}

#[test]
fn models_shows_each_file_and_the_load_plan() {
    let user = User::with_tiny();
    user.run("models").expect(0, &["386 MB", "Q8_0", "Apache-2.0", "healthcare, legal, finance", "Peak: "]);
    let plan = &user.run("models --json").json()["plan"];
    assert_eq!(plan["steps"][1]["loaded"], serde_json::json!(["smollm2-360m", "smollm2-135m"]));
    user.run("models --memory-budget 100MB").expect(1, &["would do"]);
}

#[test]
fn a_model_can_be_requantised_from_a_local_file() {
    let user = User::with_tiny();
    user.configure(&format!("[models.smollm2-360m]\npath = '{}'\nquantize = 'Q4_K_M'", User::gguf("135M").display()));
    user.run("ask --mode single Hi").expect(1, &["Run: council fetch-models --cabinet tiny"]);
    user.run("fetch-models").expect(0, &["Quantising smollm2-360m to Q4_K_M"]);
    assert_eq!(user.run("models --json").json()["models"][0]["quantization"], "Q4_K_M");
    user.run("ask --plan direct.json --max-tokens 30 --seed 1 -- What is the capital of France?").expect(0, &["Paris"]);
    assert!(!user.run("fetch-models").stderr.contains("Quantising"));
}

#[test]
fn bench_speed_measures_the_lead_and_each_seat() {
    let user = with_three_files();
    let bench = "bench speed --prompt-tokens 16 --decode-tokens 4 --depth 32 --repeats 2";
    let report = user.run(&format!("{bench} --json")).expect(0, &[]).json();
    assert_eq!(each(&report["seats"], "seat"), ["lead", "healthcare", "legal", "finance"]);
    for seat in report["seats"].as_array().unwrap() {
        for figure in ["prefill_tokens_per_second", "decode_tokens_per_second", "first_token_seconds"] {
            assert!(seat[figure].as_f64().unwrap() > 0.0 && seat["at_depth"][figure].as_f64().unwrap() > 0.0);
        }
        assert!(seat["load_seconds"].as_f64().unwrap() > 0.0 && seat["peak_memory_bytes"].as_u64().unwrap() > 0);
    }
    let marks = fs::read_dir(user.path("cache/side-by-side")).map_or(0, Iterator::count);
    assert_eq!(report["side_by_side"]["chosen"], marks == 1);
    user.run(&format!("{bench} --seats legal --sustained 1"))
        .expect(0, &["Decode tokens/s", "Sustained decoding on b", "100%"]);
    user.run("bench speed --depth 9000").expect(2, &["lower --depth"]);
}

#[test]
fn doctor_passes_a_sound_cabinet_and_names_the_fix_for_each_fault() {
    let user = User::with_tiny();
    user.run("doctor").expect(
        0,
        &["llama.cpp 0.", "CPU features", "digest verified", "smollm2-135m probe", "the system prompt arrived"],
    );

    user.configure("[models.smollm2-135m]\ntemplate = 'llama-3'");
    user.run("doctor").expect(1, &["failed   smollm2-135m probe", "Check `template`"]);
    user.write("deaf.jinja", "{% if 'probe' in messages[0].content %}{{ messages[0].content }}{% endif %}<|im_start|>user\n{{ messages[1].content }}<|im_end|>\n<|im_start|>assistant\n");
    user.configure("[models.smollm2-135m]\ntemplate = 'deaf.jinja'");
    user.run("doctor").expect(1, &["failed   smollm2-135m probe", "Set `template` under [models.smollm2-135m]"]);

    let copy = user.path("models").join(User::gguf("135M").file_name().unwrap());
    let mut bytes = fs::read(&copy).unwrap();
    *bytes.last_mut().unwrap() ^= 1;
    fs::remove_file(&copy).unwrap();
    fs::write(copy, bytes).unwrap();
    let report =
        user.run("doctor --json").expect(1, &["is corrupt", "Run: council fetch-models --cabinet tiny"]).json();
    assert_eq!(report["healthy"], false);
}

#[test]
fn a_damaged_record_hides_no_other() {
    let user = user_with(&[("a", record("experts")), ("b", record("review"))]);
    user.write("runs/torn.json", "{\"format\": 1");
    user.write("runs/future.json", "{\"format\": 99}");
    user.run("runs list").expect(0, &["experts", "auto", "cannot open", "torn.json", "a newer council wrote it"]);
    let listed = user.run("runs list --limit 1 --json").json();
    assert_eq!((listed["runs"].as_array().unwrap().len(), &listed["total"]), (1, &2.into()));
}

#[test]
fn the_completion_script_is_valid_and_knows_the_options() {
    let user = User::new();
    user.write("council.bash", user.run("completions bash").expect(0, &["--follow-up", "fetch-models"]).stdout);
    assert!(std::process::Command::new("bash").arg(user.path("council.bash")).status().unwrap().success());
}
