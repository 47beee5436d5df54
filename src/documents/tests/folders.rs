use std::{fs, os::unix::fs::symlink};

use tempfile::TempDir;

use super::*;
use crate::documents::{from_text, is_plain_text, limits, read_bytes, read_piped};

fn folder(files: &[(&str, &str)]) -> TempDir {
    let root = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = root.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    root
}

fn refusal(read: Result<Vec<Document>>) -> String {
    read.unwrap_err().downcast::<Refusal>().unwrap().0
}

#[test]
fn a_folder_is_read_in_order_of_name_without_its_clutter_or_its_loops() {
    let names = ["b.txt", "old/c.txt", "a.txt", ".DS_Store", ".git/HEAD", "~$b.docx", "old/Thumbs.db", "z/y/x.md"];
    let root = folder(&names.map(|name| (name, "Rent")));
    symlink(root.path(), root.path().join("old/loop")).unwrap();
    symlink(root.path().join("a.txt"), root.path().join("z/again.txt")).unwrap();
    let documents = read(&[root.path()]).unwrap();
    assert_eq!(self::names(&documents), ["a.txt", "b.txt", "old/c.txt", "z/y/x.md"]);
    assert_eq!(self::names(&read(&["a.txt", "~$b.docx"].map(|name| root.path().join(name))).unwrap()), ["a.txt"]);
}

#[test]
fn an_unreadable_file_in_a_folder_is_named_and_stops_nothing() {
    let root = folder(&[(".a.pdf.icloud", "stub"), ("b.pages/Index.zip", "x"), ("c.txt", ""), ("f.txt", "Rent")]);
    symlink("gone", root.path().join("d.txt")).unwrap();
    assert!(std::process::Command::new("mkfifo").arg(root.path().join("e")).status().unwrap().success());
    let documents = read(&[root.path()]).unwrap();
    assert_eq!(names(&documents), [".a.pdf.icloud", "b.pages", "c.txt", "d.txt", "e", "f.txt"]);
    for (document, cause) in documents.iter().zip(["iCloud", "Pages", "empty", "No such file", "not a regular file"]) {
        assert!(document.fault().unwrap().contains(cause) && document.passages.is_empty(), "{document:?}");
    }
    assert_eq!((text(&documents[5]).as_str(), documents[5].fault()), ("Rent\n", None));
}

#[test]
fn every_named_file_that_cannot_be_read_is_in_one_refusal() {
    let root = folder(&[("a.txt", ""), ("b.txt", "Rent"), ("c.pdf", "Sign in"), ("bare/.hidden", "x")]);
    let message = refusal(read(&["a.txt", "b.txt", "c.pdf", "d.txt", "bare"].map(|name| root.path().join(name))));
    assert_eq!(message.lines().count(), 4, "{message}");
    let causes = ["a.txt: it is empty", "c.pdf: it is corrupt", "d.txt: No such file", "bare: it is a folder with no"];
    assert!(message.lines().zip(causes).all(|(line, cause)| line.contains(cause)), "{message}");
    let uploads = refusal(read_bytes(["a.txt", "b.txt"].map(|name| (name.into(), Vec::new()))));
    assert_eq!(uploads, "cannot read a.txt: it is empty\ncannot read b.txt: it is empty");
}

#[test]
fn a_folder_with_nothing_to_read_or_too_much_is_refused() {
    assert_eq!(refusal(read(&[folder(&[("a.txt", "")]).path()])), "cannot read a.txt: it is empty");
    let names: Vec<_> = (0..=limits::FOLDER_ENTRIES).map(|number| format!("{number}.txt")).collect();
    let root = folder(&names.iter().map(|name| (name.as_str(), "")).collect::<Vec<_>>());
    assert!(refusal(read(&[root.path()])).contains("over the limit of 2000 files"));
}

#[test]
fn what_is_piped_is_known_by_its_content_and_a_message_is_only_text() {
    let pdf = b"%PDF-1.7 and no more";
    assert!(!is_plain_text(pdf) && is_plain_text(b"Rent"));
    assert!(refusal(read_piped(pdf.into())).starts_with("cannot read standard input: it is corrupt"));
    assert_eq!(names(&read_piped("Rent".into()).unwrap()), ["standard input"]);
    assert_eq!(text(&from_text("a.pdf", "%PDF-1.7").unwrap()), "%PDF-1.7\n");
}
