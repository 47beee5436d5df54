use std::{fs, path::PathBuf};

use crate::{
    hub::{COMMIT, Fault, Hub, gguf, sha256},
    support::{User, finish},
};

const REPO: &str = "hub/models--lab--model";

/// A user whose whole cabinet is one file of the hub's.
fn user_of(hub: &Hub, entry: &str) -> User {
    let mut user = User::new();
    user.env.extend([
        ("HF_ENDPOINT", hub.url.clone()),
        ("HF_HUB_OFFLINE", "0".into()),
        ("NO_PROXY", "127.0.0.1".into()),
    ]);
    let cabinet =
        "embedding = ''\n[cabinets.tiny]\nlead = 'm'\nseats = { healthcare = 'm', legal = 'm', finance = 'm' }";
    user.configure(&format!("{cabinet}\n[models.m]\nrepo = 'lab/model'\nlicence = 'MIT'\n{entry}"));
    user
}

fn one_file(faults: &[Fault]) -> (Hub, User) {
    let hub = Hub::serve(&[("Model-Q8_0.gguf", &gguf(1, 7)), ("Model-Q4_0.gguf", b"other")]).with(faults);
    let user = user_of(&hub, "file = '*q8_0*.gguf'");
    (hub, user)
}

fn installed(user: &User) -> PathBuf {
    user.path(&format!("{REPO}/snapshots/{COMMIT}/Model-Q8_0.gguf"))
}

#[track_caller]
fn assert_fetches(user: &User) {
    user.run("fetch-models").expect(0, &["is ready"]);
    assert!(fs::read(installed(user)).unwrap() == gguf(1, 7));
}

#[test]
fn a_dry_run_shows_size_and_licence_and_a_second_fetch_asks_for_nothing() {
    let (hub, user) = one_file(&[]);
    user.run("fetch-models --dry-run").expect(0, &["lab/model", "MIT", "download 1 MB"]);
    assert!(hub.downloads().is_empty() && !user.path(REPO).exists());
    assert_fetches(&user);
    let requests = hub.state.lock().unwrap().requests;
    assert_eq!(user.run("fetch-models --json").json()["models"][0]["download_bytes"], 0);
    assert_eq!(hub.state.lock().unwrap().requests, requests);
}

#[test]
fn a_cabinet_is_ready_without_its_embedding_model_and_says_what_that_costs() {
    let (_hub, user) = one_file(&[]);
    user.write("models.toml", fs::read_to_string(user.path("models.toml")).unwrap().replace("embedding = ''", ""));
    user.run("fetch-models").expect(0, &["all-MiniLM-L6-v2", "by their words alone", "is ready"]);
}

#[test]
fn a_download_survives_each_fault_of_a_connection() {
    use Fault::{Drop, EndEarly, FlipByte, IgnoreRange, Status};
    for (faults, offsets) in [
        (&[Drop][..], &[0, 600_000][..]),
        (&[EndEarly], &[0, 600_000]),
        (&[Drop, IgnoreRange], &[0, 600_000]),
        (&[Drop, FlipByte], &[0, 600_000, 0]),
        (&[Status(503)], &[0, 0]),
    ] {
        let (hub, user) = one_file(faults);
        assert_fetches(&user);
        assert_eq!(hub.downloads(), offsets);
    }
}

#[test]
fn a_wrong_file_or_an_error_page_never_counts_as_installed() {
    for (faults, cause) in [
        (&[Fault::FlipByte; 2][..], "did not match its checksum twice"),
        (&[Fault::Status(403)], "403"),
        (&[Fault::Busy(0), Fault::Busy(7200)], "a wait of 7200 s"),
    ] {
        let (_hub, user) = one_file(faults);
        user.run("fetch-models").expect(1, &[cause]);
        assert!(!installed(&user).exists());
        user.run("ask Why?").expect(1, &["Run: council fetch-models"]);
    }
}

#[test]
fn a_killed_download_resumes() {
    let (hub, user) = one_file(&[Fault::Hang]);
    let mut child = user.command("fetch-models").spawn().unwrap();
    let partial = user.path(&format!("{REPO}/blobs/{}.incomplete", sha256(&gguf(1, 7))));
    while partial.metadata().map_or(0, |file| file.len()) < 600_000 {
        assert!(child.try_wait().unwrap().is_none());
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    child.kill().unwrap();
    child.wait().unwrap();
    user.run("ask Why?").expect(1, &["Run: council fetch-models"]);
    user.run("fetch-models --dry-run").expect(0, &["download 400 kB"]);
    assert_fetches(&user);
    assert_eq!(hub.downloads(), [0, 600_000]);
}

#[test]
fn fetches_at_once_download_the_file_once() {
    let (hub, user) = one_file(&[Fault::Drop]);
    for child in [(); 3].map(|()| user.command("fetch-models").spawn().unwrap()) {
        finish(child).expect(0, &["is ready"]);
    }
    assert_eq!(hub.downloads(), [0, 600_000]);
}

#[test]
fn a_damaged_file_is_named_and_repaired() {
    let (_hub, user) = one_file(&[]);
    assert_fetches(&user);
    for (bytes, fault) in [
        (&b""[..], "it is empty"),
        (b"version https://git-lfs.github.com/spec/v1\nsize 1000000\n", "it is a Git LFS pointer"),
        (&gguf(1, 7)[..500_000], "it is cut short, at 500 kB of 800 kB"),
    ] {
        fs::write(installed(&user), bytes).unwrap();
        let named = format!("Model-Q8_0.gguf is unusable: {fault}");
        user.run("ask Why?").expect(1, &[&named, "Run: council fetch-models --cabinet tiny"]);
        assert_fetches(&user);
    }
    fs::write(installed(&user), gguf(1, 8)).unwrap();
    assert_fetches(&user);
}

#[test]
fn a_file_that_another_client_cached_is_used_offline_and_an_absent_one_is_not_sought() {
    let (hub, mut user) = one_file(&[]);
    user.env.push(("HF_HUB_OFFLINE", "1".into()));
    user.run("fetch-models").expect(1, &["HF_HUB_OFFLINE is set"]);
    let blob = format!("blobs/{}", sha256(&gguf(1, 7)));
    ["blobs", "refs", &format!("snapshots/{COMMIT}")]
        .iter()
        .for_each(|folder| fs::create_dir_all(user.path(REPO).join(folder)).unwrap());
    user.write(&format!("{REPO}/{blob}"), gguf(1, 7));
    user.write(&format!("{REPO}/refs/main"), COMMIT);
    std::os::unix::fs::symlink(format!("../../{blob}"), installed(&user)).unwrap();
    assert_fetches(&user);
    assert_eq!(hub.state.lock().unwrap().requests, 0);
}

#[test]
fn a_model_outlives_another_client_moving_the_branch_on() {
    let (_hub, mut user) = one_file(&[]);
    assert_fetches(&user);
    user.write(&format!("{REPO}/refs/main"), "f".repeat(40));
    user.env.push(("HF_HUB_OFFLINE", "1".into()));
    assert_fetches(&user);
}

#[test]
fn a_cache_copied_without_its_links_is_still_verified() {
    for (filler, downloads) in [(7, 0), (8, 1)] {
        let (hub, user) = one_file(&[]);
        fs::create_dir_all(installed(&user).parent().unwrap()).unwrap();
        fs::create_dir_all(user.path(REPO).join("refs")).unwrap();
        user.write(&format!("{REPO}/refs/main"), COMMIT);
        fs::write(installed(&user), gguf(1, filler)).unwrap();
        assert_fetches(&user);
        assert_eq!(hub.downloads().len(), downloads);
    }
}

#[test]
fn the_cache_goes_under_hf_home() {
    let (_hub, user) = one_file(&[]);
    finish(
        user.command("fetch-models").env("HF_HUB_CACHE", "").env("HF_HOME", user.path("elsewhere")).spawn().unwrap(),
    )
    .expect(0, &[]);
    assert!(user.path(&format!("elsewhere/{REPO}/refs/main")).exists());
}

#[test]
fn a_gated_repo_is_explained_and_the_token_goes_only_to_the_hub() {
    let (hub, mut user) = one_file(&[]);
    hub.state.lock().unwrap().token = Some("secret");
    user.run("fetch-models").expect(1, &["is gated", "accept its terms", "set HF_TOKEN"]);
    user.env.extend([("HF_TOKEN", "secret".into()), ("HF_HUB_DISABLE_IMPLICIT_TOKEN", "0".into())]);
    assert_fetches(&user);
    assert!(!hub.state.lock().unwrap().token_left_the_hub);
}

#[test]
fn an_expired_token_is_not_taken_for_a_gated_repo_and_can_be_left_out() {
    let (_hub, mut user) = one_file(&[]);
    user.write("token", "stale\n");
    let remedy = "HF_HUB_DISABLE_IMPLICIT_TOKEN=1";
    let refused = user.run("fetch-models").expect(1, &["(Invalid credentials): your token may have expired", remedy]);
    assert!(!refused.stderr.contains("gated"));
    user.env.push(("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1".into()));
    assert_fetches(&user);
}

#[test]
fn a_rate_limited_listing_says_what_to_do() {
    let (hub, user) = one_file(&[]);
    hub.state.lock().unwrap().is_limited = true;
    user.run("fetch-models").expect(1, &["Wait five minutes, or set HF_TOKEN"]);
}

#[test]
fn a_checksum_is_found_past_a_rename_and_before_storage_on_the_same_host() {
    let (hub, user) = one_file(&[]);
    hub.state.lock().unwrap().is_renamed = true;
    assert_fetches(&user);
    assert_eq!(hub.downloads(), [0]);
}

#[test]
fn a_renamed_moved_or_unpinned_file_is_explained() {
    let (hub, _) = one_file(&[]);
    user_of(&hub, "file = 'old.gguf'")
        .run("fetch-models")
        .expect(1, &["no file matches `old.gguf`", "Model-Q8_0.gguf, Model-Q4_0.gguf"]);
    user_of(&hub, &format!("file = '*q8_0*'\nsha256 = '{}'", "0".repeat(64)))
        .run("fetch-models")
        .expect(1, &["the config pins 0000"]);
    user_of(&hub, "file = '*q8_0*'")
        .run("fetch-models --cabinet gpt-oss")
        .expect(1, &["the hub has no ggml-org/gpt-oss-20b-GGUF"]);
    assert!(hub.downloads().is_empty());
}

#[test]
fn shards_are_fetched_and_sized_together_or_the_missing_one_is_named() {
    let (first, second) = (("q/m-00001-of-00002.gguf", &gguf(2, 1)[..]), ("q/m-00002-of-00002.gguf", &gguf(2, 2)[..]));
    user_of(&Hub::serve(&[first]), "file = '*.gguf'")
        .run("fetch-models")
        .expect(1, &["q/m-00002-of-00002.gguf is missing"]);
    let user = user_of(&Hub::serve(&[first, second]), "file = '*.gguf'");
    user.run("fetch-models").expect(0, &["download 2 MB"]);
    fs::remove_file(user.path(&format!("{REPO}/snapshots/{COMMIT}/{}", second.0))).unwrap();
    user.run("ask Why?").expect(1, &["q/m-00002-of-00002.gguf is missing", "Run: council fetch-models"]);
}

#[test]
fn too_little_disk_space_is_refused_before_any_download() {
    let (hub, user) = one_file(&[]);
    hub.state.lock().unwrap().claimed_size = Some(1 << 60);
    user.run("fetch-models").expect(1, &["of disk space is needed"]);
    assert!(hub.downloads().is_empty());
}

#[test]
fn a_listing_cannot_write_outside_the_cache() {
    let hub = Hub::serve(&[("../../../../evil.gguf", &gguf(1, 7))]);
    user_of(&hub, "file = '*.gguf'").run("fetch-models").expect(1, &["unsafe name"]);
}
