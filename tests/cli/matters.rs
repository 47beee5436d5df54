//! Matters in the terminal. All of a client's text holds its mark, so that a trace of it can be looked for.

use std::{fs, path::PathBuf};

use serde_json::Value;
use tempfile::TempDir;
use walkdir::WalkDir;

use crate::{
    openai::{self, OpenAi, says},
    remote::user_of,
    support::{Outcome, User, each},
};

/// Each is also its matter's name.
pub const MARKS: [&str; 2] = ["heron", "walnut"];

/// The files in the user's home that hold `mark`, in their name or their contents.
pub fn traces(user: &User, mark: &str) -> Vec<PathBuf> {
    let holds = |path: &PathBuf| {
        let contents = fs::read(path).unwrap_or_default();
        format!("{}{}", path.display(), String::from_utf8_lossy(&contents)).to_lowercase().contains(mark)
    };
    WalkDir::new(user.home.path()).into_iter().map(|entry| entry.unwrap().into_path()).filter(holds).collect()
}

/// Checks that each client was in some prompt, and that none held both.
#[track_caller]
pub fn assert_prompts_kept_apart(models: &OpenAi) {
    let prompts: Vec<_> = models.state().requests.iter().map(|sent| sent.to_string().to_lowercase()).collect();
    assert!(MARKS.iter().all(|mark| prompts.iter().any(|prompt| prompt.contains(mark))));
    assert_eq!(prompts.iter().find(|prompt| MARKS.iter().all(|mark| prompt.contains(mark))), None);
}

/// A user with a matter for each mark, which has a lease and a fact.
struct Practice {
    user: User,
    models: OpenAi,
    /// The clients' own, outside the user's home.
    files: TempDir,
}

impl Practice {
    fn new() -> Self {
        let models = openai::serve([]);
        let practice = Self { user: user_of(&models, ""), models, files: tempfile::tempdir().unwrap() };
        for mark in MARKS {
            let lease = practice.write(mark, "lease.txt", &format!("The {mark} rent is paid monthly."));
            practice.run(&format!("matter new {mark} {lease} --fact -- The client is {mark} Ltd."), &["1. The client"]);
        }
        practice
    }

    /// Gives its path.
    fn write(&self, mark: &str, name: &str, text: &str) -> String {
        let folder = self.files.path().join(mark);
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join(name), text).unwrap();
        folder.join(name).display().to_string()
    }

    #[track_caller]
    fn run(&self, args: &str, texts: &[&str]) -> Outcome {
        self.user.run(args).expect(0, texts)
    }

    /// The question and its answer both hold `mark`. Gives the run's id.
    #[track_caller]
    fn ask(&self, mark: &str, options: &str, texts: &[&str]) -> String {
        self.models.state().scripts.push_back(says(&format!("The {mark} may leave.")));
        let run = self.run(&format!("ask --mode single --json {options} -- May the {mark} leave?"), texts).json();
        run["id"].as_str().unwrap().into()
    }

    fn last_prompt(&self) -> String {
        self.models.state().requests.last().unwrap()["messages"].to_string()
    }

    fn listed(&self, options: &str) -> Vec<String> {
        each(&self.run(&format!("runs list --json {options}"), &[]).json()["runs"], "id")
            .into_iter()
            .map(String::from)
            .collect()
    }
}

#[test]
fn two_clients_go_through_a_week_apart_and_a_deleted_one_leaves_no_trace() {
    let practice = Practice::new();
    let follow_up = |mark, texts| practice.ask(mark, &format!("--matter {mark} --follow-up last"), texts);
    let monday = MARKS.map(|mark| practice.ask(mark, &format!("--matter {mark}"), &["1 standing fact", "lease.txt"]));
    practice.user.run("ask --follow-up last -- And then?").expect(2, &["no run yet", "--matter NAME"]);

    // Tuesday: `last` is each one's own.
    for mark in MARKS {
        follow_up(mark, &["1 earlier turn"]);
        let prompt = practice.last_prompt();
        assert!([" Ltd.", " may leave.", " rent is paid"].iter().all(|end| prompt.contains(&format!("{mark}{end}"))));
    }
    // Wednesday: the lease changes, and a letter comes.
    for (mark, monday) in MARKS.into_iter().zip(&monday) {
        practice.write(mark, "lease.txt", &format!("The {mark} rent is paid yearly."));
        let letter = practice.write(mark, "letter.txt", &format!("The {mark} landlord objects."));
        practice.run(&format!("matter add {mark} {letter}"), &["letter.txt"]);
        follow_up(mark, &["2 earlier turns", "lease.txt has changed"]);
        let prompt = practice.last_prompt();
        assert!(prompt.contains("paid yearly") && prompt.contains("objects") && !prompt.contains("paid monthly"));
        practice.run(&format!("runs show {monday} --json"), &["paid monthly"]);
    }
    // Thursday: the letter is withdrawn. Friday: the whole council, and one seat again.
    for mark in MARKS {
        practice.run(&format!("matter remove {mark} letter.txt"), &[]);
        follow_up(mark, &["letter.txt is no longer in the matter"]);
        assert!(!practice.last_prompt().contains("objects"));
        for command in ["ask --plan plan.json Who?", "runs redo last --seat legal"] {
            let outcome = practice.user.run(&format!("{command} --matter {mark}"));
            assert!(outcome.stderr.contains(&format!("the matter {mark}")) && [0, 3].contains(&outcome.code));
        }
    }

    assert_prompts_kept_apart(&practice.models);
    for [own, other] in [MARKS, [MARKS[1], MARKS[0]]] {
        assert_eq!(practice.listed(&format!("--matter {own} {own}")).len(), 6);
        assert!(practice.listed(&format!("--matter {own} {other}")).is_empty() && practice.listed(own).is_empty());
        for id in practice.listed(&format!("--matter {own}")) {
            assert!(!practice.run(&format!("runs export {id} --matter {own}"), &[]).stdout.contains(other));
        }
        let shown = practice.run(&format!("matter show {own} --json"), &[]).json();
        let turns: Vec<_> = shown["conversations"].as_array().unwrap().iter().map(|one| &one["turns"]).collect();
        assert_eq!(turns, [1, 4]);
        practice.run(&format!("report --matter {own} --out site"), &["Runs reported: 6"]);
        let is_reported =
            |mark| traces(&practice.user, mark).iter().any(|path| path.starts_with(practice.user.path("site")));
        assert!(is_reported(own) && !is_reported(other));
        fs::remove_dir_all(practice.user.path("site")).unwrap();
    }

    practice.run("matter delete HERON", &["6 runs"]);
    assert_eq!(traces(&practice.user, "heron"), [] as [PathBuf; 0]);
    assert_eq!(fs::read_dir(practice.files.path().join("heron")).unwrap().count(), 2);
    assert_eq!(each(&practice.run("matter list --json", &[]).json()["matters"], "name"), ["walnut"]);
    follow_up("walnut", &[]);
}

#[test]
fn another_matters_run_stays_in_its_matter_or_is_refused() {
    let practice = Practice::new();
    let (id, loose) = (practice.ask("heron", "--matter heron", &[]), practice.ask("loose", "", &[]));
    let next = practice.ask("heron", &format!("--follow-up {id}"), &["the matter heron"]);
    assert_eq!(practice.listed("--matter heron"), [next, id.clone()]);
    assert_eq!(practice.run("runs show last --json", &[]).json()["id"], loose);

    for command in ["ask Why? --follow-up", "runs redo --seat lead", "runs resume", "runs export", "runs delete"] {
        practice.user.run(&format!("{command} {id} --matter walnut")).expect(2, &["is in the matter `heron`"]);
    }
    practice.user.run(&format!("ask Why? --follow-up {loose} --matter walnut")).expect(2, &["is in no matter"]);
    practice.user.run(&format!("report --out site --run {id},{loose}")).expect(2, &["one matter's runs at a time"]);
    practice.user.run("ask Why? --matter nobody").expect(2, &["no matter `nobody`"]);
    practice.user.run("serve --matter heron").expect(2, &["--matter does not go"]);

    for options in ["", "--no-save"] {
        let planned = practice.user.run(&format!("ask Why? --matter heron --plan plan.json --json {options}"));
        practice.user.write("record.json", planned.stdout);
        let sent = practice.models.state().requests.len();
        for matter in ["", "--matter walnut"] {
            practice.user.run(&format!("ask Why? --plan record.json {matter}")).expect(2, &["in the matter `heron`"]);
        }
        assert_eq!(practice.models.state().requests.len(), sent);
    }
}

#[test]
fn a_conversation_moves_whole_and_unchanged_and_then_gets_the_matters_documents() {
    let practice = Practice::new();
    let old_lease = practice.write("inbox", "lease.txt", "The heron rent is a draft.");
    let first = practice.ask("heron", &format!("-f {old_lease}"), &[]);
    let branches = [(); 2].map(|()| practice.ask("heron", &format!("--follow-up {first}"), &[]));
    let unrelated = practice.ask("loose", "", &[]);
    let record = || practice.run(&format!("runs show {first} --json"), &[]).json();
    let before: Value = record();

    practice.run(&format!("matter add walnut --run {}", branches[0]), &[&first, &branches[1]]);
    assert_eq!(practice.listed(""), [unrelated]);
    practice.run("matter remove walnut --run last", &["is now in no matter"]);
    practice.run(&format!("matter add heron --run {first}"), &[]);
    assert_eq!((practice.listed("--matter heron").len(), record()), (3, before));

    practice.ask("heron", "--matter heron --follow-up last", &["lease.txt has changed"]);
    assert!(practice.last_prompt().contains("heron Ltd.") && !practice.last_prompt().contains("a draft"));
    practice.user.run(&format!("matter remove heron --run {first}")).expect(2, &["cannot be moved"]);
    practice.run("matter delete heron", &["4 runs"]);
    assert_eq!(traces(&practice.user, "heron"), [] as [PathBuf; 0]);
}

#[test]
fn a_matters_vectors_are_its_own_and_go_with_it() {
    let (models, files, user) = (openai::serve([]), tempfile::tempdir().unwrap(), User::with_tiny());
    user.write("models.toml", fs::read(user_of(&models, "").path("models.toml")).unwrap());
    user.write("plan.json", r#"{"routes": ["legal"], "sub_questions": {"legal": "Can I bring my dog?"}}"#);
    let lease = files.path().join("lease.txt").display().to_string();
    fs::write(&lease, "The tenant shall pay the rent on the first day of each month, by transfer.\n\n".repeat(800))
        .unwrap();
    let vectors = || {
        let files = WalkDir::new(user.home.path()).into_iter().flatten();
        files.filter(|file| file.path().extension().is_some_and(|end| end == "vectors")).count()
    };
    user.run(&format!("ask Dogs? --plan plan.json -f {lease}")).expect(0, &["Indexing"]);
    user.run(&format!("matter new Mill {lease}")).expect(0, &[]);
    user.run("ask Dogs? --plan plan.json --matter Mill").expect(0, &["Indexing"]);
    assert_eq!(vectors(), 2);
    user.run("matter add Mill --run last").expect(0, &[]);
    user.run("matter delete Mill").expect(0, &["2 runs"]);
    assert_eq!(vectors(), 0);
}
