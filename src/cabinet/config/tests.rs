use std::fs;

use super::*;
use crate::cabinet::{HubCache, Source};

pub fn load(user: &str) -> (tempfile::TempDir, Result<Config>) {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("models.toml"), user).unwrap();
    fs::write(folder.path().join("tax.md"), "\u{feff}You know tax.\r\nBe exact.\r\n").unwrap();
    let config = Config::load(&Home::at(folder.path(), HubCache(folder.path().into())), None);
    (folder, config)
}

#[test]
fn the_built_in_cabinets_are_valid() {
    let config = load("").1.unwrap();
    let roles = |name| {
        config
            .cabinet(name)
            .unwrap()
            .lead_and_seats()
            .map(|(role, model)| format!("{role}={}", model.name))
            .collect::<Vec<_>>()
    };
    assert_eq!(roles(None), ["lead=phi-4", "healthcare=med42", "legal=saul", "finance=qwen-finance"]);
    assert_eq!(roles(Some("resident"))[3], "finance=qwen-finance-q4");
    assert!(config.cabinet(Some("gpt-oss")).unwrap().note.unwrap().contains("uniform"));
    assert!(config.cabinet(Some("small")).unwrap().note.unwrap().contains("not specialists"));
}

#[test]
fn a_new_seat_joins_the_others_and_the_planner_is_told_of_it() {
    let (_folder, config) = load(
        "\u{feff}[seats.tax]\r\ndescription = 'tax law'\r\nprompt = 'tax.md'\r\n[cabinets.experts.seats]\r\ntax = \
         'saul'\r\n",
    );
    let settings = config.unwrap().cabinet(None).unwrap().settings();
    assert_eq!(settings.seat_names(), ["healthcare", "legal", "finance", "tax"]);
    assert_eq!(settings.seats[3].prompt, "You know tax.\nBe exact.");
    assert!(settings.prompts.plan.contains("\n- tax: tax law\n"));
}

#[test]
fn a_description_alone_makes_a_seat_on_the_leads_model_unless_a_cabinet_names_it() {
    let seats = |placed: &str| {
        let config = load(&format!("[seats.tax]\ndescription = 'UK tax. '\n{placed}")).1.unwrap();
        config.cabinet(None).unwrap().seats
    };
    let tax = seats("").remove(3);
    assert_eq!((&*tax.name, &*tax.speaker.model), ("tax", "phi-4"));
    assert!(tax.prompt.contains("Your field is UK tax. Answer"), "{}", tax.prompt);
    assert_eq!(seats("[cabinets.experts.seats]\ntax = 'saul'")[3].speaker.model, "saul");
    assert_eq!(seats("[cabinets.tiny.seats]\ntax = 'saul'").len(), 3);
}

#[test]
fn a_local_path_replaces_the_source_and_keeps_the_rest() {
    let (folder, config) = load("[models.med42]\npath = 'mine.gguf'\nsampling.temperature = 0.1");
    let model = config.unwrap().cabinet(None).unwrap().models["med42"].clone();
    assert_eq!(model.source(), Source::Local(&folder.path().join("mine.gguf")));
    assert_eq!(
        (model.template.as_deref(), model.sampling.temperature, model.sampling.top_k),
        (Some("llama-3"), 0.1, 150)
    );
}

#[test]
fn a_link_to_a_config_that_has_gone_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    std::os::unix::fs::symlink("unmounted/models.toml", folder.path().join("models.toml")).unwrap();
    let error = Config::load(&Home::at(folder.path(), HubCache(folder.path().into())), None).unwrap_err();
    assert!(error.to_string().contains("cannot read"), "{error}");
}

#[test]
fn each_fault_is_refused_by_name() {
    for (user, cause) in [
        ("\n[models.saul]\ncontxt = 1", "line 3"),
        ("[models.saul]\ncontxt = 1", "unknown field `contxt`"),
        ("[models.saul]\ncontext = 1", "at least 256"),
        ("[models.saul]\nquantize = 'Q9'", "Q4_K_M"),
        ("[models.saul]\ntemplate = 'lama-3'", "phi-4, chatml, llama-3, mistral, harmony"),
        ("[models.saul]\nsampling.temperature = nan", "`temperature` must be"),
        ("[models.saul]\nrevision = '../x'", "`revision` must be"),
        ("[models.mine]\ncontext = 4096", "[models.mine]: give one of `repo`, `path` and `endpoint`"),
        ("[models.mine]\nrepo = '../etc'", "OWNER/NAME"),
        ("[seats.tax]\nprompt = 'tax.md'", "`description` is missing"),
        ("[seats.tax]\ndescription = 'tax'\nprompt = 'gone.md'", "gone.md"),
        ("[seats.plan]\ndescription = 'x'", "reserved"),
        ("[seats.'a\"b']\ndescription = 'x'", "may hold only"),
        ("[cabinets.experts.seats]\nlegal = 'paul'", "no model `paul`"),
        ("[cabinets.mine]\nlead = 'saul'", "from 1 to 8 seats"),
        ("[councils.mine]\nmembers = [{}]", "from 2 to 6 members"),
        ("[councils.mine]\nmembers = [{}, { model = 'paul' }]", "member 2: there is no model `paul`"),
        ("[councils.mine]\nmembers = [{}, { role = 'jester' }]", "`role` must be one of devils-advocate"),
        ("[councils.mine]\nmembers = [{}, { temperature = -1 }]", "`temperature` must be"),
        ("[councils.code]\nstall_seconds = 0", "`stall_seconds` must be"),
        ("embedding = 'mine'", "embedding: there is no model `mine`"),
        ("embedding = 'mine'\n[models.mine]\nendpoint = 'http://127.0.0.1:1/v1'", "mine runs on a server"),
        ("default_cabinet = 'mine'", "no cabinet `mine`"),
    ] {
        let error = load(user).1.unwrap_err();
        assert!(error.is::<Refusal>() && error.to_string().contains(cause), "{user}: {error}");
    }
}
