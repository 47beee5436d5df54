use indexmap::IndexSet;

use super::*;
use crate::{
    cabinet::{Cabinet, Config, config::tests::load, select_files},
    domain::{Mode, Refusal},
};

fn choose(config: Config, cabinet: Option<&str>, models: &str) -> Result<Config> {
    config.choose(cabinet, &models.split(' ').map(String::from).collect::<Vec<_>>())
}

fn models(cabinet: &Cabinet) -> String {
    text::list(cabinet.lead_and_seats().map(|(_, model)| &model.name))
}

#[test]
fn one_model_also_replaces_those_that_a_council_names() {
    let (_folder, config) =
        load("[councils.mine]\nchairman = 'phi-4'\nmembers = [{ model = 'saul' }, { model = 'legal' }]");
    let config = choose(config.unwrap(), None, "legal=med42 smollm3-3b").unwrap();
    let cabinet = config.cabinet_for(Mode::Review, None, Some("mine")).unwrap();
    assert_eq!(cabinet.name, "experts+smollm3-3b+legal=med42");
    assert_eq!(models(&cabinet), "smollm3-3b, smollm3-3b, med42, smollm3-3b");
    let council = cabinet.council.unwrap();
    let speakers = council.members.iter().map(|member| &member.speaker).chain([&council.chairman]);
    assert_eq!(text::list(speakers.map(|speaker| &speaker.model)), "smollm3-3b, med42, smollm3-3b");
    assert_eq!(config.cabinet(Some("experts")).unwrap().lead, "phi-4");
}

#[test]
fn a_record_makes_its_cabinet_again_and_a_follow_up_may_change_it_further() {
    let (folder, config) = load("");
    let (config, file) = (config.unwrap(), folder.path().join("a=b.gguf"));
    std::fs::write(&file, "").unwrap();
    let chosen = choose(config.clone(), Some("tiny"), &format!("{} lead=lab/m:Q8_0", file.display())).unwrap();
    let settings = chosen.cabinet(None).unwrap().settings();
    let again = config.cabinet_of(&settings, IndexSet::new()).unwrap();
    assert_eq!(again.models, chosen.cabinet(None).unwrap().models);

    let follow_up = |config: &Config| models(&config.after(Some(&settings)).unwrap().cabinet(None).unwrap());
    assert_eq!(follow_up(&config), "lab/m:Q8_0, a=b, a=b, a=b");
    assert_eq!(follow_up(&choose(config.clone(), None, "legal=saul").unwrap()), "lab/m:Q8_0, a=b, saul, a=b");
    assert_eq!(follow_up(&choose(config, None, "saul").unwrap()), "saul, saul, saul, saul");
}

#[test]
fn files_of_one_name_stay_apart() {
    let (folder, config) = load("");
    let [first, second, third] = ["m.gguf", "m.bin", "phi-4.gguf"].map(|name| folder.path().join(name));
    [&first, &second, &third].into_iter().for_each(|file| std::fs::write(file, "").unwrap());
    let given = format!("healthcare={} legal={} finance={}", first.display(), second.display(), third.display());
    let cabinet = choose(config.unwrap(), None, &given).unwrap().cabinet(None).unwrap();
    let paths: Vec<_> = cabinet.lead_and_seats().map(|(_, model)| model.path.clone()).collect();
    assert_eq!(paths, [None, Some(first), Some(second), Some(third)]);
}

#[test]
fn a_quantisation_selects_its_own_file_and_no_projector() {
    let names = "m-F16.gguf m-BF16.gguf mmproj-F16.gguf m.Q6_K.gguf m.Q6_K_L.gguf m_q4_0-it.gguf m-Q4_0_4_4.gguf \
                 q/m-Q8_0-00001-of-00002.gguf q/m-Q8_0-00002-of-00002.gguf";
    let names: Vec<_> = names.split(' ').map(String::from).collect();
    let select = |quant| select_files(&names, on_hub(&format!("lab/m:{quant}")).unwrap().file.as_deref()).unwrap();
    assert_eq!(
        ["F16", "q6_k", "Q4_0", "m-BF16.gguf"].map(select).concat(),
        ["m-F16.gguf", "m.Q6_K.gguf", "m_q4_0-it.gguf", "m-BF16.gguf"]
    );
    assert_eq!(select("Q8_0"), names[7..]);
}

#[test]
fn each_fault_is_refused_by_name() {
    for (given, cause) in [
        ("paul", "there is no model `paul`"),
        ("lab/model", "OWNER/REPO:QUANT"),
        ("/gone/m.gguf", "/gone/m.gguf does not exist"),
        ("legel=saul", "the seats are lead, healthcare, legal, finance"),
        ("all-minilm-l6", "cannot answer"),
        ("legal=", "names no model"),
        ("saul med42", "both saul and med42"),
    ] {
        let error = choose(load("").1.unwrap(), None, given).unwrap_err();
        assert!(error.is::<Refusal>() && error.to_string().contains(cause), "{given}: {error}");
    }
}
