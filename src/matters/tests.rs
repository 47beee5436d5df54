use std::{fs, os::unix::fs::symlink, path::PathBuf};

use tempfile::TempDir;

use super::*;
use crate::{
    cabinet::{Home, HubCache},
    documents,
    domain::Refusal,
};

/// Its state is in `state/home`, and a client's files may go beside `state`.
fn matters() -> (TempDir, Matters) {
    let folder = tempfile::tempdir().unwrap();
    let home = Home::at(&folder.path().join("state/home"), HubCache(folder.path().join("hub")));
    (folder, Matters::new(&home))
}

fn paths<const N: usize>(paths: [PathBuf; N]) -> Contents {
    Contents { paths: paths.into(), ..Contents::default() }
}

fn facts(facts: &[&str]) -> Contents {
    Contents { facts: facts.iter().map(|fact| fact.to_string()).collect(), ..Contents::default() }
}

fn upload(name: &str, text: &str) -> Contents {
    Contents { uploads: vec![(name.into(), text.into())], ..Contents::default() }
}

#[track_caller]
fn refusal<T: std::fmt::Debug>(result: anyhow::Result<T>) -> String {
    result.unwrap_err().downcast::<Refusal>().unwrap().0
}

fn texts(matter: &Matter) -> Vec<String> {
    let all = matter.documents().unwrap().into_iter();
    all.map(|document| format!("{}: {}", document.name, document.passages[0].text.trim())).collect()
}

#[test]
fn a_name_is_only_text_and_its_case_and_spacing_do_not_count() {
    let (folder, matters) = matters();
    for name in ["../../runs", "/etc/x", "Café  Zoë", "a/b", "港 2024", ".hidden"] {
        let matter = matters.create(name, Contents::default()).unwrap();
        assert_eq!(matter.folder.parent().unwrap(), folder.path().join("state/home/matters"));
    }
    assert_eq!(matters.open(" CAFE\u{301} ZOË").unwrap().name, "Café Zoë");
    assert!(refusal(matters.create("café zoë", Contents::default())).contains("already a matter `Café Zoë`"));
    for name in ["", " ", "..", "a\x1b[2J", &"x".repeat(101)] {
        assert!(refusal(matters.create(name, Contents::default())).contains("a matter's name"));
    }
    assert_eq!(matters.list().unwrap().matters.len(), 6);
}

#[test]
fn a_refused_change_leaves_the_matter_as_it_was() {
    let (folder, matters) = matters();
    let before = matters.create("Mill", facts(&["One\nline.", "Two."])).unwrap();
    let absent = Contents { facts: vec!["Three.".into()], ..paths([folder.path().join("absent.txt")]) };
    assert!(refusal(matters.add("Mill", absent)).contains("absent.txt"));
    assert!(refusal(matters.add("Mill", facts(&["Three.", &"x".repeat(4000)]))).contains("4000 characters"));
    assert!(refusal(matters.add("Mill", upload("empty.txt", ""))).contains("empty.txt"));
    assert!(refusal(matters.remove("Mill", facts(&["1", "9"]))).contains("no fact `9`"));
    assert_eq!(matters.open("Mill").unwrap(), before);
    assert!(matters.remove("Mill", facts(&["2", "One line."])).unwrap().facts.is_empty());
    assert!(refusal(matters.create("Other", facts(&[" "]))).contains("empty"));
    assert!(matters.find("Other").unwrap().is_none());
}

#[test]
fn no_path_may_take_in_our_own_records() {
    let (folder, matters) = matters();
    let other = matters.create("Other", upload("note.txt", "Private.")).unwrap();
    matters.create("Mill", Contents::default()).unwrap();
    symlink(other.upload_path("note.txt"), folder.path().join("link.txt")).unwrap();
    for path in [folder.path().into(), other.folder.clone(), folder.path().join("link.txt")] {
        assert!(refusal(matters.add("Mill", paths([path]))).contains("council's own records"));
    }
}

#[test]
fn documents_are_read_as_they_are_now_and_each_has_a_name_of_its_own() {
    let (folder, matters) = matters();
    let lease = folder.path().join("lease.txt");
    fs::write(&lease, "Old.").unwrap();
    matters.create("Mill", paths([lease.clone()])).unwrap();
    for (name, text) in [("lease.txt", "First."), ("Lease.txt", "Capital."), ("lease.txt", "Second.")] {
        matters.add("Mill", upload(name, text)).unwrap();
    }
    fs::write(&lease, "New.").unwrap();
    let matter = matters.open("Mill").unwrap();
    assert_eq!(texts(&matter), ["lease.txt (uploaded): Second.", "Lease.txt: Capital.", "lease.txt: New."]);
    assert_eq!(matter.documents_after(documents::read(&[&lease]).unwrap()).unwrap().len(), 3);

    let matter = matters.remove("Mill", paths(["lease.txt".into()])).unwrap();
    assert_eq!(texts(&matter), ["Lease.txt: Capital.", "lease.txt: New."]);
    assert!(!matter.upload_path("lease.txt").exists());
    fs::remove_file(&lease).unwrap();
    assert!(refusal(matter.documents()).contains("remove it from the matter `Mill`"));
    assert_eq!(texts(&matters.remove("Mill", paths(["lease.txt".into()])).unwrap()), ["Lease.txt: Capital."]);
}

#[test]
fn a_matter_is_not_deleted_under_a_run_and_no_run_begins_in_a_deleted_one() {
    let (_folder, matters) = matters();
    let matter = matters.create("Mill", Contents::default()).unwrap();
    let lease = matters.lease(&matter.store(), "first").unwrap();
    assert!(matters.delete("mill").unwrap_err().to_string().contains("first is still running"));
    drop(lease);
    matters.delete("mill").unwrap();
    assert!(matters.lease(&matter.store(), "second").is_err() && !matter.folder.exists());
}

#[test]
fn a_matter_that_an_editor_saved_again_opens_the_same() {
    let (_folder, matters) = matters();
    let matter = matters.create("Mill", facts(&["Rent is £900."])).unwrap();
    let file = matter.folder.join("matter.json");
    fs::write(&file, format!("\u{feff}{}", fs::read_to_string(&file).unwrap().replace('\n', "\r\n"))).unwrap();
    assert_eq!(matters.open("Mill").unwrap(), matter);
}

#[test]
fn a_damaged_matter_is_reported_and_can_be_deleted() {
    let (_folder, matters) = matters();
    let matter = matters.create("Mill", Contents::default()).unwrap();
    matters.create("Harbour", Contents::default()).unwrap();
    fs::write(matter.folder.join("matter.json"), "{").unwrap();
    let listing = matters.list().unwrap();
    assert_eq!((listing.matters.len(), listing.unreadable.len()), (1, 1));
    matters.delete("Mill").unwrap();
    assert!(matters.list().unwrap().unreadable.is_empty());
}
